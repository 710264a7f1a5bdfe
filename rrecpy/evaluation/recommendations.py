"""Evaluating top-N lists and rankings."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from rrecpy.algorithms.registry import Algorithm
from rrecpy.evaluation.list_views import VIEWS, ListRequest, metric_names
from rrecpy.evaluation.requests import cutoffs_of, ranking_for
from rrecpy.evaluation.runner import convention_of, run_folds
from rrecpy.evaluation.tables import labelled, tuning_table
from rrecpy.runtime.checks import number, one_of
from rrecpy.splits.folds import EvalModel

_KEYWORDS = ("positive_threshold", "top_n", "top_n_gen", "alpha", "metrics", "by", "n_jobs", "progress")


def eval_rec(
    e: EvalModel,
    alg: str | Algorithm,
    *,
    positive_threshold: float | None = None,
    top_n: int | Sequence[int] = 3,
    top_n_gen: str | None = None,
    alpha: float = 10,
    metrics: str | Sequence[str] | None = None,
    by: str = "fold",
    n_jobs: int | None = None,
    progress: bool | None = None,
    **params: Any,
) -> pd.DataFrame:
    """Train on each fold, list the best items for each test user, and measure the lists.

    Every item outside a user's training ratings is a candidate. A hit is a listed item whose test rating is at
    least `positive_threshold`. With R such relevant items, precision = hits / top_n, recall = hits / R, and
    nDCG = the sum over hits of 1 / log2(rank + 1), over the best possible sum. These, MAP, MRR and hit_rate equal
    trec_eval's. Averages are over the users with a relevant item, whom ``users`` counts.

    Parameters
    ----------
    e : EvalModel
        From `eval_model` or another split.
    alg : str or Algorithm
        A name from `list_algorithms`, or the result of `algorithm` or `tune`.
    positive_threshold : float
        The lowest relevant rating. Binary data need none.
    top_n : int or list of int
        The list length. Several lengths share one training, and add a first index level or column, top_n.
    top_n_gen : {"hpr", "mf"}, optional
        Rank by predicted rating, or by how many neighbours like the item, not by the algorithm's own score.
    alpha : float
        The half-life of rankscore, in which a hit gains 2^(-(rank - 1) / alpha).
    metrics : list of str, optional
        The columns to return: any of the default ones, and AUC, MAP, MRR, hit_rate, novelty, popularity and gini.
    by : {"fold", "user", "item", "rank", "list", "tuning"}
        A row for each fold and their Average; each fold and user; each item (TP_count summed over folds, and
        rec_counts and popularity averaged); each rank (rec_popularity); each listed item; or each trial of `tune`.
    n_jobs, progress
        As in `eval_pred`.
    **params
        The algorithm's parameters.

    Returns
    -------
    pandas.DataFrame
        By default TP, FP, TN, FN, precision, recall, F1, nDCG, rankscore, item_coverage, user_coverage, users, and
        Time in seconds.

    References
    ----------
    Jarvelin and Kekalainen (2002). Cumulated gain-based evaluation of IR techniques. TOIS.
    Breese, Heckerman and Kadie (1998). Empirical analysis of predictive algorithms for collaborative filtering. UAI.

    Examples
    --------
    >>> import rrecpy as rr
    >>> e = rr.eval_model(rr.sample_ratings(), folds=5, seed=42)
    >>> table = rr.eval_rec(e, "popular", positive_threshold=4, top_n=[1, 10], metrics=["recall", "nDCG"])
    >>> bool(table.loc[(1, "Average"), "recall"] < table.loc[(10, "Average"), "recall"])
    True
    """
    algorithm = convention_of(e).configure(alg, params, e.data, _KEYWORDS)
    by = one_of("by", by, (*VIEWS, "tuning"))
    ranking, cutoffs = ranking_for(e.data, positive_threshold, top_n_gen), cutoffs_of(top_n)
    settings = {"top_n_gen": top_n_gen, "alpha": alpha, "positive_threshold": positive_threshold}
    algorithm = algorithm.aimed_at(top_n=max(cutoffs), **settings)
    if by == "tuning":
        tables = run_folds(e, [algorithm], tuning_table, n_jobs, progress)
        return labelled(pd.concat(tables, ignore_index=True), e, algorithm)
    request = ListRequest(cutoffs, ranking, number("alpha", alpha, 0, above=True), metric_names(metrics, by))
    view = VIEWS[by]
    results = run_folds(e, [algorithm], lambda trial: view.of_fold(trial, request), n_jobs, progress)
    tables = [view.combine([fold[index] for fold in results], e, request) for index in range(len(request.cutoffs))]
    if not pd.api.types.is_list_like(top_n):
        return labelled(tables[0], e, algorithm)
    table = pd.concat(tables, keys=request.cutoffs, names=["top_n", "fold" if by == "fold" else tables[0].index.name])
    if by in ("user", "list"):
        table = table.reset_index("top_n").reset_index(drop=True)
    return labelled(table, e, algorithm)


def get_auc(
    e: EvalModel,
    alg: str | Algorithm,
    *,
    positive_threshold: float | None = None,
    by: str = "fold",
    n_jobs: int | None = None,
    progress: bool | None = None,
    **params: Any,
) -> pd.DataFrame:
    """Train on each fold, and measure the area under each user's ROC curve.

    AUC is the share of pairs of a relevant test item and an item that the user never rated, in which the relevant
    one scores higher. A tie counts a half. Every pair is counted; none is sampled.

    Parameters
    ----------
    e, alg, positive_threshold, n_jobs, progress, **params
        As in `eval_rec`.
    by : {"fold", "user"}

    Returns
    -------
    pandas.DataFrame
        With the column AUC.

    References
    ----------
    Hanley and McNeil (1982). The meaning and use of the area under a ROC curve. Radiology.

    Examples
    --------
    >>> import rrecpy as rr
    >>> e = rr.eval_model(rr.sample_ratings(), seed=42)
    >>> float(rr.get_auc(e, "global_average", positive_threshold=4).loc["Average", "AUC"])
    0.5
    """
    convention = convention_of(e)
    algorithm = convention.configure(alg, params, e.data, ("positive_threshold", "by", "n_jobs", "progress"))
    view = VIEWS[one_of("by", by, ("fold", "user"))]
    ranking = ranking_for(e.data, positive_threshold, needed=convention.auc_needs_threshold)
    request, algorithm = (
        ListRequest([1], ranking, 1, ["AUC"]),
        algorithm.aimed_at(positive_threshold=positive_threshold),
    )
    results = run_folds(e, [algorithm], lambda trial: view.of_fold(trial, request)[0], n_jobs, progress)
    return labelled(view.combine(results, e, request), e, algorithm)
