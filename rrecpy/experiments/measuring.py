"""What an experiment measures of one trained model, under LensKit's column names."""

import time
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rrecpy.data import ids
from rrecpy.evaluation.tables import list_table
from rrecpy.evaluation.trial import Measures, Trial, means
from rrecpy.experiments.metrics import Metric, inputs_of
from rrecpy.metrics.errors import Predicted, ndcg_predict
from rrecpy.models.lists import Lists
from rrecpy.models.model import Ranking
from rrecpy.runtime.values import Array, ratio


class Request(NamedTuple):
    """The metrics that apply to an algorithm on a data set, and how to predict and list for them."""

    metrics: tuple[Metric, ...]
    predicts: bool
    fills_gaps: bool
    ranking: Ranking
    alpha: float


class Outcome(NamedTuple):
    """A finished job, as numbers alone. `per_user` follows `users`, and `predictions` the test set's entries."""

    build_seconds: float
    test_seconds: float
    overall: dict[str, float]
    users: Array
    per_user: dict[str, Array]
    predictions: Array


def measure(trial: Trial, request: Request) -> Outcome:
    """Every requested metric, from one set of predictions and one of lists."""
    test = trial.fold.test
    predicted = trial.predict(request.fills_gaps) if request.predicts else None
    longest = max((metric.top_n or 0 for metric in request.metrics), default=0)
    lists = trial.recommend(longest, request.ranking) if longest else None
    users = trial.test_users()
    overall: dict[str, float] = {}
    per_user = {}
    for measures in _measures(trial, request, predicted, lists):
        overall |= {name: float(value) for name, value in measures.overall.items()}
        for name, values in measures.per_user.items():
            of_everyone = np.full(len(test.users), np.nan)
            of_everyone[measures.users] = values
            per_user[name] = of_everyone[users]
    seconds = trial.trained - trial.started, time.perf_counter() - trial.trained
    return Outcome(*seconds, overall, users, per_user, predicted.predictions if predicted else np.empty(0))


def _measures(trial: Trial, request: Request, predicted: Predicted | None, lists: Lists | None) -> Iterator[Measures]:
    built_in: dict[int | None, list[str]] = {}
    for metric in request.metrics:
        if metric.function is None:
            built_in.setdefault(metric.top_n, []).append(metric.name)
    for name in built_in.pop(None, []):
        if name == "AUC":
            yield _renamed(trial.measure_auc(request.ranking), {name: name})
        elif predicted is not None:
            yield _OF_PREDICTIONS[name](trial, predicted)
    for top_n, names in built_in.items():
        assert lists is not None and top_n is not None
        judged = trial.judge(lists, top_n, request.ranking, request.alpha)
        columns = {name: Metric(name, top_n).column for name in names}
        yield _renamed(trial.measure_lists(lists, judged, names), columns)
    for metric in request.metrics:
        if metric.function is not None:
            inputs = inputs_of(metric.function)
            given = {name: _input(kind, trial, predicted, lists, metric) for name, kind in inputs.items()}
            yield _own_measures(trial, metric.column, metric.function(**given))


def _renamed(measures: Measures, columns: dict[str, str]) -> Measures:
    return Measures(
        measures.users,
        {columns[name]: values for name, values in measures.per_user.items()},
        {column: measures.overall[name] for name, column in columns.items()},
    )


def _coverage(trial: Trial, predicted: Predicted) -> Measures:
    attempted, good = trial.fold.test.user_counts, predicted.counts
    return Measures(
        np.arange(len(attempted)),
        {"NAttempted": attempted, "NGood": good, "Coverage": ratio(good, attempted, np.nan)},
        {
            "NUsers": int(np.count_nonzero(attempted)),
            "NAttempted": attempted.sum(),
            "NGood": good.sum(),
            "Coverage": good.sum() / attempted.sum(),
        },
    )


def _error(name: str) -> Callable[[Trial, Predicted], Measures]:
    def of(trial: Trial, predicted: Predicted) -> Measures:
        users, per_user, overall = trial.measure_errors(predicted)
        both = {f"{name}.ByUser": overall[name], f"{name}.ByRating": overall[f"global{name}"]}
        return Measures(users, {name: per_user[name]}, both)

    return of


def _ndcg(trial: Trial, predicted: Predicted) -> Measures:
    per_user = {"nDCG": ndcg_predict(predicted)}
    return Measures(np.arange(len(trial.fold.test.users)), per_user, means(per_user))


_OF_PREDICTIONS = {"coverage": _coverage, "rmse": _error("RMSE"), "mae": _error("MAE"), "ndcg_predict": _ndcg}


def _input(kind: str, trial: Trial, predicted: Predicted | None, lists: Lists | None, metric: Metric) -> Any:
    """Each call makes a new table, so that a metric function may change what it gets."""
    test = trial.fold.test
    if kind == "predictions" and predicted is not None:
        return test.to_frame().assign(prediction=predicted.predictions.copy())
    if kind == "lists" and lists is not None:
        cut = Lists(lists.users, lists.items[:, : metric.top_n], lists.scores[:, : metric.top_n])
        return list_table(cut, test.users[lists.users], test.items)
    return {"train": trial.fold.train, "test": test, "model": trial.model}[kind]


def _own_measures(trial: Trial, column: str, value: Any) -> Measures:
    if isinstance(value, Real | np.bool_):
        return Measures(np.empty(0, np.int64), {}, {column: float(value)})
    if isinstance(value, pd.Series) and value.index.name == "user" and value.index.is_unique:
        users = ids.positions(trial.fold.test.users, value.index, "user")
        if (users >= 0).all() and trial.convention.counts(trial.fold.test.user_counts)[users].all():
            per_user = {column: value.to_numpy(np.float64, na_value=np.nan)}
            return Measures(users, per_user, means(per_user))
    raise TypeError(
        f"The metric {column} returned a {type(value).__name__} that fits no column. Return one number, or a "
        'Series with at most one for each test user, in an index named "user", as groupby("user") gives.'
    )
