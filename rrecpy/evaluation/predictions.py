"""Evaluating predicted ratings."""

from typing import Any

import pandas as pd

from rrecpy.algorithms.registry import Algorithm
from rrecpy.evaluation.requests import require_ratings
from rrecpy.evaluation.runner import convention_of, run_folds
from rrecpy.evaluation.tables import fold_table, labelled, tuning_table, with_fold
from rrecpy.evaluation.trial import Trial
from rrecpy.runtime.checks import one_of
from rrecpy.splits.folds import EvalModel


def eval_pred(
    e: EvalModel,
    alg: str | Algorithm,
    *,
    by: str = "fold",
    n_jobs: int | None = None,
    progress: bool | None = None,
    **params: Any,
) -> pd.DataFrame:
    """Train on each fold, and measure the errors of the predicted test ratings.

    With d = prediction - rating, MAE = mean(|d|) and RMSE = sqrt(mean(d^2)). ``MAE`` and ``RMSE`` are computed for
    each user with a test rating and then averaged; ``globalMAE`` and ``globalRMSE`` pool all test ratings.
    Predictions are clamped to the rating scale.

    Parameters
    ----------
    e : EvalModel
        From `eval_model` or another split.
    alg : str or Algorithm
        A name from `list_algorithms` whose task is "rating", or the result of `algorithm` or `tune`.
    by : {"fold", "user", "rating", "tuning"}
        A row for each fold and their Average; for each fold and user; for each test rating, with its prediction;
        or for each fold and trial of `tune`.
    n_jobs : int, optional
        The number of threads; every core by default. It never changes the result.
    progress : bool, optional
        Whether to show a bar. By default, for long work in a terminal or a notebook.
    **params
        The algorithm's parameters.

    Returns
    -------
    pandas.DataFrame
        MAE, RMSE, globalMAE, globalRMSE; fallback, the share of test ratings that the algorithm could not score
        and a baseline filled; and Time, in seconds.

    References
    ----------
    Herlocker, Konstan, Terveen and Riedl (2004). Evaluating collaborative filtering recommender systems. TOIS.

    Examples
    --------
    >>> import rrecpy as rr
    >>> e = rr.eval_model(rr.sample_ratings(), folds=2, seed=42)
    >>> table = rr.eval_pred(e, "ibknn", neigh=5)
    >>> list(table.index), list(table.columns)
    (['1-fold', '2-fold', 'Average'], ['MAE', 'RMSE', 'globalMAE', 'globalRMSE', 'fallback', 'Time'])
    """
    algorithm = convention_of(e).configure(alg, params, e.data, ("by", "n_jobs", "progress"))
    require_ratings(e.data, algorithm)
    by = one_of("by", by, ("fold", *_VIEWS))
    if by == "fold":
        rows = run_folds(e, [algorithm], _fold_row, n_jobs, progress)
        return labelled(fold_table(rows, list(rows[0])), e, algorithm)
    return labelled(pd.concat(run_folds(e, [algorithm], _VIEWS[by], n_jobs, progress), ignore_index=True), e, algorithm)


def _fold_row(trial: Trial) -> dict[str, float]:
    return trial.measure_errors(trial.predict()).overall | {"Time": trial.seconds()}


def _user_rows(trial: Trial) -> pd.DataFrame:
    return trial.user_table(trial.measure_errors(trial.predict()))


def _rating_rows(trial: Trial) -> pd.DataFrame:
    table = trial.fold.test.to_frame()[["user", "item", "rating"]]
    return with_fold(table.assign(prediction=trial.predict().predictions), trial)


_VIEWS = {"user": _user_rows, "rating": _rating_rows, "tuning": tuning_table}
