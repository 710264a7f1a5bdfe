"""Comparing algorithms on the same users."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.algorithms.registry import Algorithm, find
from rrecpy.choosing.goals import ALL_METRICS, ERRORS, direction
from rrecpy.choosing.statistics import holm_adjusted_pairs, interval, pooled_values
from rrecpy.data.ids import made_distinct
from rrecpy.evaluation.list_views import ListRequest, measure
from rrecpy.evaluation.requests import ranking_for, require_ratings
from rrecpy.evaluation.runner import convention_of, run_folds
from rrecpy.evaluation.tables import labelled
from rrecpy.evaluation.trial import Trial
from rrecpy.metrics.errors import POOLED_ERRORS
from rrecpy.metrics.ranking import FOLD_METRICS
from rrecpy.runtime.checks import naming_mistakes, number, one_of, whole_number
from rrecpy.runtime.threads import run_task
from rrecpy.runtime.values import Array
from rrecpy.splits.folds import EvalModel


@naming_mistakes
def compare(
    e: EvalModel,
    algorithms: Sequence[str | Algorithm] | Mapping[str, str | Algorithm],
    *,
    metric: str,
    baseline: str | Algorithm | None = None,
    test: str = "t",
    confidence: float = 0.95,
    positive_threshold: float | None = None,
    top_n: int = 3,
    top_n_gen: str | None = None,
    alpha: float = 10,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Evaluate several algorithms on the same folds, and test their differences.

    The unit is the user: a user's values are averaged over folds, and ``mean`` is the mean over the n users. The
    interval is mean +- t * sd / sqrt(n). It covers which users happened to be in the data; it does not cover
    the split, the training seed, or other data sets. Intervals may overlap where the paired test finds a clear
    difference, so judge by ``p_value``, which is Holm-adjusted over all pairs of algorithms.

    Parameters
    ----------
    e : EvalModel
    algorithms : list or dict
        Names, or results of `algorithm` or `tune`. A dict's keys become the labels.
    metric : str
        MAE, RMSE, globalMAE, globalRMSE, AUC, or a metric of `eval_rec` that each user has, such as nDCG.
    baseline : str or Algorithm, optional
        The one of `algorithms` that the others are tested against; by default the best.
    test : {"t", "permutation"}
        The paired t test, or 9,999 random sign flips of the users' differences. Both are two-sided.
    confidence : float
    positive_threshold, top_n, top_n_gen, alpha, n_jobs, progress
        As in `eval_rec`.

    Returns
    -------
    pandas.DataFrame
        A row for each algorithm, in the order given: mean, low, high, difference from the baseline, p_value
        (empty for the baseline itself), and rank, where 1 is the best.

    References
    ----------
    Smucker, Allan and Carterette (2007). A comparison of statistical significance tests for information
    retrieval evaluation. CIKM.
    Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics.

    Examples
    --------
    >>> import rrecpy as rr
    >>> e = rr.eval_model(rr.sample_ratings(), seed=1)
    >>> table = rr.compare(e, ["popular", "ease"], metric="nDCG", top_n=10, positive_threshold=4)
    >>> table["rank"].to_dict(), bool(table.loc["popular", "p_value"] < 0.001)
    ({'popular': 2, 'ease': 1}, True)
    """
    convention, metric = convention_of(e), one_of("metric", metric, ALL_METRICS)
    test = one_of("test", test, ("t", "permutation"))
    if metric in FOLD_METRICS:
        raise ValueError(f"{metric} has no value for each user, so it cannot be tested. See it with eval_rec.")
    if not 0 < number("confidence", confidence) < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95; not {confidence!r}.")
    given = list(algorithms.values()) if isinstance(algorithms, Mapping) else algorithms
    if not pd.api.types.is_list_like(given) or len(given := list(given)) < 2:
        raise ValueError('compare needs a list of two or more algorithms, such as ["popular", "ease"].')
    configured = [convention.configure(each, {}, e.data) for each in given]
    names = list(algorithms) if isinstance(algorithms, Mapping) else [str(each) for each in given]
    labels = made_distinct(pd.Index(names)).rename("algorithm")
    reference = None if baseline is None else _position(baseline, labels, configured)

    if metric in ERRORS:
        for algorithm in configured:
            require_ratings(e.data, algorithm)
        per_user = _error_sums(metric)
    else:
        ranking, top_n = ranking_for(e.data, positive_threshold, top_n_gen), whole_number("top_n", top_n)
        per_user = _list_values(ListRequest([top_n], ranking, number("alpha", alpha, 0, above=True), [metric]))
        settings = {"top_n": top_n, "top_n_gen": top_n_gen, "alpha": alpha, "positive_threshold": positive_threshold}
        configured = [algorithm.aimed_at(**settings) for algorithm in configured]
    results = run_folds(e, configured, per_user, n_jobs, progress)
    values = _user_values([results[start : start + e.folds] for start in range(0, len(results), e.folds)], metric)

    means = values.mean(axis=0)
    ranks = pd.Series(-direction(metric) * means).rank(method="min").to_numpy(np.int64)
    reference = int(ranks.argmin()) if reference is None else reference
    rng = e.seeding.generator(e.folds + 1)
    p_values = run_task(lambda: holm_adjusted_pairs(values, test, rng), title="testing", n_jobs=1, progress=progress)
    low, high = interval(values, confidence)
    columns = {"mean": means, "low": low, "high": high, "difference": means - means[reference]}
    table = labelled(pd.DataFrame(columns | {"p_value": p_values[reference], "rank": ranks}, labels), e)
    table.attrs |= {
        "metric": metric,
        "baseline": labels[reference],
        "confidence": confidence,
        "users": len(values),
    }
    table.attrs["top_n"] = None if metric in (*ERRORS, "AUC") else top_n
    return table


def _position(baseline: Any, labels: pd.Index, configured: list[Algorithm]) -> int:
    matches = [place for place, label in enumerate(labels) if label in (baseline, str(baseline))]
    if not matches:
        wanted = find(baseline) if isinstance(baseline, str) else None
        matches = [
            place
            for place, each in enumerate(configured)
            if each == baseline or each.name == getattr(wanted, "name", None)
        ]
    if len(matches) != 1:
        raise ValueError(
            f"baseline={baseline!r} must name exactly one of the algorithms: {', '.join(map(repr, labels))}."
        )
    return matches[0]


# What each fold reports: for every user a total and its weight, whose ratio over all folds is the user's value.


def _frame(trial: Trial, users: Array, totals: Array, weights: Any) -> pd.DataFrame:
    return pd.DataFrame({"total": totals, "weight": weights}, trial.fold.test.users[users]).dropna()


def _error_sums(metric: str) -> Callable[[Trial], pd.DataFrame]:
    def sums(trial: Trial) -> pd.DataFrame:
        predicted = trial.predict()
        measures = trial.measure_errors(predicted)
        if metric not in POOLED_ERRORS:
            return _frame(trial, measures.users, measures.per_user[metric], 1)
        counts = predicted.counts[measures.users]
        means = measures.per_user["MAE"] if metric == "globalMAE" else measures.per_user["RMSE"] ** 2
        return _frame(trial, measures.users, means * counts, counts)

    return sums


def _list_values(request: ListRequest) -> Callable[[Trial], pd.DataFrame]:
    def values(trial: Trial) -> pd.DataFrame:
        (measures,) = measure(trial, request)
        return _frame(trial, measures.users, measures.per_user[request.metrics[0]], 1)

    return values


def _user_values(folds_by_algorithm: list[list[pd.DataFrame]], metric: str) -> Array:
    """A row for each user and a column for each algorithm."""
    columns = []
    for folds in folds_by_algorithm:
        totals, weights = pd.concat(folds).groupby(level=0).sum().to_numpy(np.float64).T
        is_pooled = metric in POOLED_ERRORS
        columns.append(pooled_values(totals, weights, root=metric == "globalRMSE") if is_pooled else totals / weights)
    if len(columns[0]) < 2:
        raise ValueError("A comparison needs at least two test users. Use more data, or a lower positive_threshold.")
    return np.column_stack(columns)
