"""The metrics that an experiment is asked for, and LensKit's names for their columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from rrecpy.evaluation.request import at_cutoffs, cutoffs_of
from rrecpy.metrics.errors import COUNTS
from rrecpy.metrics.registry import Metric, named_metrics, one_metric
from rrecpy.runtime.checks import listed

DEFAULT_METRICS = ("coverage", "rmse", "ndcg_predict")
KEYS = ("Algorithm", "DataSet", "Partition")
TIMES = ("BuildTime", "TestTime")
USER_COLUMNS = ("User", "TestTime", "TrainEvents", "TestEvents")
PREDICTION_COLUMNS = ("User", "Item", "Rating", "Prediction")
FAILURE_COLUMNS = ("Error", "Traceback")
_DEFAULT_LIST_METRICS = ("precision", "recall", "nDCG")


class Column(NamedTuple):
    """A metric, and its names in the summary and, if it is there, in the table of users."""

    metric: Metric
    overall: str
    per_user: str | None


class Layout(NamedTuple):
    """The parameters that vary, and for each further column of the summary and of the users, an outcome's key."""

    varied: list[str]
    overall: dict[str, str]
    per_user: dict[str, str]


def requested_columns(metrics: Any, top_n: Any) -> list[Column]:
    """The `metrics` argument, with each metric of lists once for each cut-off."""
    # The share of fallbacks is always there.
    named = list(
        named_metrics([each for each in listed(metrics) if not (isinstance(each, str) and each == "fallback")])
    )
    if not any("lists" in metric.needs and not metric.top_n for metric in named) and top_n is not None:
        named += named_metrics(_DEFAULT_LIST_METRICS)
    if not named:
        raise ValueError(f"metrics is empty. Leave it out, or choose from {', '.join(DEFAULT_METRICS)} and others.")
    return list(dict.fromkeys(column for each in at_cutoffs(named, cutoffs_of(top_n)) for column in _columns(each)))


def _columns(metric: Metric) -> list[Column]:
    name = None if metric.own else metric.column
    if name == "Coverage":
        return [Column(each, each.name, each.per_user and each.name) for each in (*COUNTS, metric)]
    if name in ("RMSE", "MAE"):
        return [Column(metric, f"{name}.ByUser", name), Column(one_metric(f"global{name}"), f"{name}.ByRating", None)]
    name = "nDCG" if name == "ndcg_predict" else metric.column
    return [Column(metric, name, None if metric.name == "users" else name)]


def layout_of(varied: Sequence[str], columns: Sequence[Column], shares: dict[str, str]) -> Layout:
    """The columns, if no two in a table would share a name. `shares` are those for fallbacks."""
    overall = [(each.overall, each.metric.column) for each in columns] + list(shares.items())
    per_user = [(each.per_user, each.metric.column) for each in columns if each.per_user] + list(shares.items())
    layout = Layout(list(dict.fromkeys(varied)), dict(overall), dict(per_user))
    tables = (*TIMES, *(name for name, _ in overall)), (*USER_COLUMNS, *(name for name, _ in per_user))
    for own in (*tables, PREDICTION_COLUMNS, FAILURE_COLUMNS):
        if len(repeated := (names := pd.Index([*KEYS, *layout.varied, *own]))[names.duplicated()]):
            raise ValueError(
                f"Two columns would be named {repeated[0]!r}. Rename the metric function or the parameter."
            )
    return layout
