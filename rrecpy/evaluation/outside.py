"""Lists and predictions that were made elsewhere, standing where an algorithm does."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rrecpy.algorithms.registry import Algorithm, Spec, configure
from rrecpy.data.matching import matched
from rrecpy.data.rows import Rows, make_rows
from rrecpy.evaluation.fitted import Fitted
from rrecpy.metrics.registry import Metric
from rrecpy.models.lists import Lists, empty_lists, fill_lists_from_rows, shuffled_ties
from rrecpy.models.model import Model
from rrecpy.models.ranking import Ranker, Ranking
from rrecpy.reading.names import role_of
from rrecpy.reading.sorting import sort_pairs
from rrecpy.runtime.checks import warn
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import CoreScorer
from rrecpy.splits.eval_model import EvalModel
from rrecpy.splits.fold import Fold
from rrecpy.splits.protocol import rows_of

SOLE_LABEL = "data"
_NUMBERS = ("rank", "score", "prediction", "fallback")
_NAMES = (*_NUMBERS, "fold", "dataset")


class Results(NamedTuple):
    """One fold's rows, on the axes of its test set. `columns` follow the entries of `rows`."""

    rows: Rows
    columns: dict[str, Array]

    def lookup(self, name: str, users: Array, items: Array, otherwise: float) -> Array:
        """A column's value for each pair."""
        if name not in self.columns:
            return np.full(len(users), otherwise)
        return np.append(self.columns[name], otherwise)[self.rows.find(users, items)]


@dataclass(frozen=True, eq=False)
class Outside:
    """A checked table, by fold. It takes the place of an algorithm's training function."""

    folds: dict[int, Results]

    def __call__(self, train: Any, rng: Any) -> None:
        raise TypeError("A table of results cannot be trained.")

    def obstacle(self, metric: Metric) -> str | None:
        """Why the table cannot have that metric, if it cannot."""
        has = next(iter(self.folds.values())).columns
        if "predictions" in metric.needs and "prediction" not in has:
            return f"{metric.name} needs a column prediction in the table. Add it, or measure lists with eval_rec."
        if {"lists", "scores"} & set(metric.needs) and not {"rank", "score"} & set(has):
            return f"{metric.name} needs a column rank or score in the table. Add one, or measure it with eval_pred."
        return (
            f"{metric.name} needs a model, and a table has none. Drop one of them." if "model" in metric.needs else None
        )


@dataclass(frozen=True, eq=False)
class OutsideFold(Fitted):
    """A fold whose evidence comes from a table."""

    results: Results
    tie_seed: int

    def lists(self, top_n: int, ranking: Ranking) -> tuple[Lists, Array]:
        users, width = self.ranked_users(), len(self.fold.train.items)
        lists, offered = empty_lists(users, top_n, width), self._offered(ranking)
        fill_lists_from_rows(
            rows_of(offered, users, width), shuffled_ties(self.tie_seed, width), lists.items, lists.scores
        )
        if {"rank", "score"} <= set(self.results.columns):
            listed = np.repeat(users, lists.items.shape[1]), lists.items.ravel()
            lists.scores[:] = self.results.lookup("score", *listed, np.nan).reshape(lists.items.shape)
        return lists, self.results.lookup("fallback", users, lists.items[:, 0], 0) > 0

    def _predict(self) -> tuple[Array, Array]:
        train, test = self.fold.train, self.fold.test
        pairs = test.user_positions(), test.rows.indices
        predictions = np.clip(self.results.lookup("prediction", *pairs, np.nan), train.minimum, train.maximum)
        if (gaps := np.isnan(predictions)).any():
            baseline = Model.train(configure("bias", {}), train, np.random.default_rng(0), 0, 0)
            baseline = baseline if self.fold.shown is train else baseline.for_users(self.fold.shown)
            predictions[gaps] = baseline.predict_pairs(pairs[0][gaps], pairs[1][gaps])[0]
        return predictions, gaps | (self.results.lookup("fallback", *pairs, 0) > 0)

    def _rankers(self, users: Array, ranking: Ranking) -> Any:
        offered, width = self._offered(ranking), len(self.fold.train.items)
        if lacking := (self.fold.listable.counts(users) - offered.lengths()[users]).sum():
            raise ValueError(
                f"AUC ranks every candidate, and the table lacks {lacking:,} of them in fold {self.fold.number}. "
                "Score them all, or use a metric of lists."
            )
        matrix = offered.to_scipy(width)
        yield slice(None), Ranker(CoreScorer(width), lambda some: matrix[some].toarray(), partial(_values_at, offered))

    def _offered(self, ranking: Ranking) -> Rows:
        if ranking.top_n_gen:
            raise ValueError("A table's lists are already ordered. Drop top_n_gen=.")
        columns = self.results.columns
        rows = self.results.rows.with_values(-columns["rank"] if "rank" in columns else columns["score"])
        return rows.where(columns["listable"]) if "listable" in columns else rows


def _values_at(rows: Rows, users: Array, items: Array) -> Array:
    return rows.values[rows.find(users, items)]


def is_table(given: Any) -> bool:
    """Whether it is a pandas, Polars or Arrow table."""
    return isinstance(given, pd.DataFrame) or hasattr(given, "to_pandas")


def table_algorithm(e: EvalModel, table: Any, dataset: str | None = None) -> Algorithm:
    """Check a table of results against the folds that they are for."""
    e.seeding.require_standard("a table of results")
    table = _named_columns(table if isinstance(table, pd.DataFrame) else table.to_pandas())
    if dataset is not None and "dataset" in table:
        labels = table["dataset"].astype(str)
        if (labels == dataset).any():
            table = table[labels == dataset]
        elif labels.nunique() > 1 or dataset != SOLE_LABEL:
            raise ValueError(f"The table's column dataset has no {dataset!r}. Use the labels of the data sets there.")
    users = matched(e.data.users, table["user"], "user", "the table")
    items = matched(e.data.items, table["item"], "item", "the table")
    numbers, is_known = _fold_numbers(e, table), (users >= 0) & (items >= 0)
    columns = {name: _numbers(table[name], name) for name in _NUMBERS if name in table}
    folds, counts = {}, Counter[str]()
    for number in range(1, e.folds + 1):
        own = np.flatnonzero(is_known & (numbers == number))
        if not len(own):
            raise ValueError(f"The table has no known pair for fold {number}. Give results for folds 1 to {e.folds}.")
        fold = e.fold(number)
        folds[number] = _results(fold, users[own], items[own], {name: each[own] for name, each in columns.items()})
        counts.update(_counts(fold, folds[number], users[own]))
    if counts["hidden"]:
        warn(
            f"{counts['hidden']:,} listed items are hidden by the protocol ({e.protocol}): left out, so later "
            "ones move up. Were the lists made for these folds?"
        )
    if counts["unpredicted"]:
        warn(
            f"{counts['unpredicted']:,} test ratings have no row in the table: they get the fallback. "
            "Was it made for these folds?"
        )
    if counts["other candidates"] and not counts["others listed"]:
        warn("The table lists only test items, so it cannot miss. Score every candidate, not just the test pairs.")
    return Algorithm(Spec("table", "rating" if "prediction" in columns else "ranking", Outside(folds)))


def _results(fold: Fold, users: Array, items: Array, columns: dict[str, Array]) -> Results:
    order, sorted_items, starts = sort_pairs(users, items, *fold.whole.shape)
    users, rows = users[order], make_rows(starts, sorted_items, np.zeros(len(order)))
    _refuse_repeats(fold, "an item", users, rows.indices)
    if "rank" in columns:
        ranks, distinct = pd.factorize(columns["rank"][order])
        _refuse_repeats(fold, "a rank", users, sort_pairs(users, ranks, len(fold.whole.users), len(distinct))[1])
    moved, origins = fold.moved(rows)
    columns = {name: values[order[origins]] for name, values in columns.items()}
    if {"rank", "score"} & set(columns):
        columns["listable"] = fold.listable.holds(moved.spread(np.arange(len(fold.test.users))), moved.indices)
    return Results(moved, columns)


def _counts(fold: Fold, results: Results, users: Array) -> dict[str, int]:
    """Signs that a table was not made for this fold. Rows for users whom it does not test are not looked at."""
    test, is_tested = fold.test, fold.test.user_counts > 0
    entries = results.rows.find(test.user_positions(), test.rows.indices)
    counts = {"unpredicted": np.count_nonzero(entries < 0) * ("prediction" in results.columns)}
    if (listable := results.columns.get("listable")) is not None:
        given = is_tested[users] if fold.places is None else np.append(is_tested, False)[fold.places[0][users]]
        listed = results.rows.sums(listable)[is_tested].sum()
        counts["hidden"] = given.sum() - listed
        counts["others listed"] = listed - listable[entries[entries >= 0]].sum()
        counts["other candidates"] = fold.listable.counts(np.flatnonzero(is_tested)).sum() > test.size
    return {name: int(count) for name, count in counts.items()}


def _refuse_repeats(fold: Fold, what: str, users: Array, values: Array) -> None:
    if len(repeated := np.flatnonzero((values[1:] == values[:-1]) & (users[1:] == users[:-1]))):
        raise ValueError(
            f"The table repeats {what} for one user, {len(repeated):,} times in fold {fold.number}; first for user "
            f"{fold.whole.users[users[repeated[0]]]}. Keep one row for each, from one algorithm and one top_n."
        )


def _named_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that matter, under their own names."""
    table = table.reset_index() if any(name not in (None, *table.columns) for name in table.index.names) else table
    names = [key if (key := str(name).strip().lower()) in _NAMES else role_of(name) for name in table.columns]
    table = table.set_axis(names, axis=1).loc[:, [name in ("user", "item", *_NAMES) for name in names]]
    missing = [name for name in ("user", "item") if name not in table]
    if missing or not table.columns.isin(_NUMBERS[:3]).any() or not table.columns.is_unique:
        problem = f"no column {missing[0]}" if missing else "none of those" if table.columns.is_unique else "one twice"
        raise ValueError(
            "A table of results needs the columns user and item, and rank or score for lists, or prediction for "
            f"ratings; this one has {problem}. Rename its columns."
        )
    return table


def _fold_numbers(e: EvalModel, table: pd.DataFrame) -> Array:
    if "fold" not in table:
        if e.folds > 1:
            raise ValueError(f"The split has {e.folds} folds, so the table needs a column fold, from 1 to {e.folds}.")
        return np.ones(len(table))
    numbers = pd.to_numeric(table["fold"], errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(odd := table["fold"][~np.isin(numbers, np.arange(1, e.folds + 1))]):
        raise ValueError(f"The table's column fold has {odd.iloc[0]}. Number the folds from 1 to {e.folds}.")
    return numbers


def _numbers(column: pd.Series, name: str) -> Array:
    """Only a prediction may be empty: that is a rating which the model could not score."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    is_odd = (~np.isfinite(values) & column.notna()) if name in ("prediction", "fallback") else np.isnan(values)
    if is_odd.any():
        raise ValueError(
            f"The table's column {name} has {is_odd.sum():,} cells that are not numbers, such as "
            f"{column[is_odd].iloc[0]!r}. Correct them, or drop those rows."
        )
    return values
