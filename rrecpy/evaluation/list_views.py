"""The `by=` views of lists: what each takes from a fold, for every cut-off, and how it joins the folds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rrecpy.evaluation.tables import fold_table, list_table, with_fold
from rrecpy.evaluation.trial import Measures, Trial
from rrecpy.metrics.ranking import FOLD_METRICS, USER_METRICS, Judged
from rrecpy.models.lists import Lists
from rrecpy.models.model import Ranking
from rrecpy.runtime.checks import one_of
from rrecpy.runtime.values import ratio
from rrecpy.splits.folds import EvalModel

_DEFAULT_USER_METRICS = ("TP", "FP", "TN", "FN", "precision", "recall", "F1", "nDCG", "rankscore")
_DEFAULT_METRICS = (*_DEFAULT_USER_METRICS, "item_coverage", "user_coverage", "users", "Time")


class ListRequest(NamedTuple):
    """What to measure of a trained model's lists."""

    cutoffs: list[int]
    ranking: Ranking
    alpha: float
    metrics: list[str]


def metric_names(metrics: Any, by: str) -> list[str]:
    """The columns that a view was asked for, or its default ones."""
    if metrics is None:
        return list(_DEFAULT_USER_METRICS if by == "user" else _DEFAULT_METRICS)
    if by not in ("fold", "user"):
        raise ValueError(f'by="{by}" has fixed columns. Drop metrics=, or use by="fold" or by="user".')
    known = [*USER_METRICS, "AUC", *(() if by == "user" else (*FOLD_METRICS, "users", "Time"))]
    given = list(metrics) if pd.api.types.is_list_like(metrics) else [metrics]
    if not given:
        raise ValueError(f"metrics is empty. Leave it out, or choose from {', '.join(known)}.")
    return list(dict.fromkeys(one_of(f"A metric by {by}", name, known) for name in given))


def measure(trial: Trial, request: ListRequest) -> list[Measures]:
    """The requested metrics at each cut-off."""
    auc = trial.measure_auc(request.ranking) if "AUC" in request.metrics else None
    if auc is not None and set(request.metrics) <= {"AUC", "users", "Time"}:
        return [auc] * len(request.cutoffs)
    measures = [trial.measure_lists(lists, judged, request.metrics) for lists, judged in _judged(trial, request)]
    if auc is not None:
        measures = [Measures(each.users, each.per_user | auc.per_user, each.overall | auc.overall) for each in measures]
    return measures


def _judged(trial: Trial, request: ListRequest) -> list[tuple[Lists, Judged]]:
    """Shorter lists are the beginnings of the longest."""
    lists = trial.recommend(max(request.cutoffs), request.ranking)
    return [(lists, trial.judge(lists, top_n, request.ranking, request.alpha)) for top_n in request.cutoffs]


def _fold_rows(trial: Trial, request: ListRequest) -> list[dict[str, float]]:
    return [each.overall | {"Time": trial.seconds()} for each in measure(trial, request)]


def _user_rows(trial: Trial, request: ListRequest) -> list[pd.DataFrame]:
    return [trial.user_table(each)[["fold", "user", *request.metrics]] for each in measure(trial, request)]


def _list_rows(trial: Trial, request: ListRequest) -> list[pd.DataFrame]:
    lists, test = trial.recommend(max(request.cutoffs), request.ranking), trial.fold.test
    table = with_fold(list_table(lists, test.users[lists.users], test.items), trial)
    return [table[table["rank"] <= top_n] for top_n in request.cutoffs]


def _item_rows(trial: Trial, request: ListRequest) -> list[pd.DataFrame]:
    items = trial.fold.train.items
    return [
        pd.DataFrame(
            {
                "TP_count": np.bincount(judged.items[judged.hits], minlength=len(items)),
                "rec_counts": judged.list_counts,
                "popularity": judged.item_counts,
            },
            items,
        )
        for _, judged in _judged(trial, request)
    ]


def _rank_rows(trial: Trial, request: ListRequest) -> list[pd.Series]:
    means = []
    for _, judged in _judged(trial, request):
        is_filled = judged.items >= 0
        totals = (judged.item_counts[judged.items] * is_filled).sum(axis=0)
        means.append(pd.Series(ratio(totals, is_filled.sum(axis=0), np.nan), pd.Index(judged.ranks, name="rank")))
    return means


def _stack(tables: list[pd.DataFrame], e: EvalModel, request: ListRequest) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)


def _add_items(tables: list[pd.DataFrame], e: EvalModel, request: ListRequest) -> pd.DataFrame:
    total: Any = sum(table.reindex(e.data.items.rename("item"), fill_value=0) for table in tables)
    return total.assign(rec_counts=total["rec_counts"] / e.folds, popularity=total["popularity"] / e.folds)


def _average_ranks(means: list[pd.Series], e: EvalModel, request: ListRequest) -> pd.DataFrame:
    return pd.concat(means, axis=1).mean(axis=1).to_frame("rec_popularity")


class View(NamedTuple):
    """`of_fold` gives a result for each cut-off; `combine` makes a table of all folds' results for one."""

    of_fold: Callable[[Trial, ListRequest], list[Any]]
    combine: Callable[[list[Any], EvalModel, ListRequest], pd.DataFrame]


VIEWS = {
    "fold": View(_fold_rows, lambda rows, e, request: fold_table(rows, request.metrics)),
    "user": View(_user_rows, _stack),
    "item": View(_item_rows, _add_items),
    "rank": View(_rank_rows, _average_ranks),
    "list": View(_list_rows, _stack),
}
