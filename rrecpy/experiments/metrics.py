"""The metrics that an experiment is asked for, and the columns that each fills."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from rrecpy.evaluation.requests import cutoffs_of
from rrecpy.metrics.ranking import FOLD_METRICS, USER_METRICS
from rrecpy.runtime.checks import one_of

# LensKit's columns in the summary, and for each user.
_RATING_METRICS = {
    "coverage": (("NUsers", "NAttempted", "NGood", "Coverage"), ("NAttempted", "NGood", "Coverage")),
    "rmse": (("RMSE.ByUser", "RMSE.ByRating"), ("RMSE",)),
    "mae": (("MAE.ByUser", "MAE.ByRating"), ("MAE",)),
    "ndcg_predict": (("nDCG",), ("nDCG",)),
}
_LIST_METRICS = (*USER_METRICS, *FOLD_METRICS, "users")
_DEFAULT_LIST_METRICS = ("precision", "recall", "nDCG")
DEFAULT_METRICS = ("coverage", "rmse", "ndcg_predict")
# What a metric function can ask for, by the names of its parameters.
INPUTS = ("predictions", "lists", "train", "test", "model")


class Metric(NamedTuple):
    """A built-in metric or, with `function`, the user's. `top_n` is the cut-off of one that reads lists."""

    name: str
    top_n: int | None = None
    function: Callable[..., Any] | None = None

    @property
    def column(self) -> str:
        """The name with its cut-off."""
        return self.name if self.top_n is None else f"{self.name}@{self.top_n}"

    @property
    def columns(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those that it fills in the summary, and those that it may fill for each user."""
        if self.function is None and self.name in _RATING_METRICS:
            return _RATING_METRICS[self.name]
        return (self.column,), (self.column,)

    @property
    def reads_predictions(self) -> bool:
        """Whether it needs predicted ratings, which rankers and binary data lack."""
        if self.function is None:
            return self.name in _RATING_METRICS
        return "predictions" in inputs_of(self.function).values()


def requested_metrics(metrics: Any, top_n: Any) -> tuple[Metric, ...]:
    """The `metrics` argument, with each metric of lists once for each cut-off."""
    cutoffs = [] if top_n is None else cutoffs_of(top_n)
    chosen, uses_cutoffs = [], False
    for metric in _parsed(metrics):
        if metric.top_n is not None or not _reads_lists(metric):
            chosen.append(metric)
            continue
        if not cutoffs:
            other = ' LensKit\'s nDCG of predictions is "ndcg_predict".' if metric.name == "nDCG" else ""
            raise ValueError(f"The metric {metric.name} measures lists. Give their length as top_n.{other}")
        chosen += [metric._replace(top_n=cutoff) for cutoff in cutoffs]
        uses_cutoffs = True
    if not uses_cutoffs:
        chosen += [Metric(name, cutoff) for name in _DEFAULT_LIST_METRICS for cutoff in cutoffs]
    if not chosen:
        raise ValueError(f"metrics is empty. Leave it out, or choose from {', '.join(_RATING_METRICS)}.")
    return tuple(metric for place, metric in enumerate(chosen) if metric not in chosen[:place])


def inputs_of(function: Callable[..., Any]) -> dict[str, str]:
    """What to pass to each parameter of a metric function. A sole one of another name gets the predictions."""
    parameters = inspect.signature(function).parameters.values()
    inputs = {each.name: each.name for each in parameters if each.name in INPUTS}
    others = [
        each.name
        for each in parameters
        if each.name not in INPUTS and each.default is each.empty and each.kind is not each.VAR_KEYWORD
    ]
    by_keyword = all(each.kind not in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) for each in parameters)
    if not by_keyword or len(others) != (0 if inputs else 1):
        raise TypeError(
            f"A metric function names what it needs in its parameters, from: {', '.join(INPUTS)}. "
            f"This one takes {inspect.signature(function)}."
        )
    return inputs or {others[0]: "predictions"}


def _parsed(metrics: Any) -> Iterator[Metric]:
    if isinstance(metrics, Mapping):
        for label, function in metrics.items():
            if not callable(function):
                raise TypeError(f"A dict in metrics labels your own functions, and {function!r} is not one.")
            yield Metric(str(label), function=function)
    elif pd.api.types.is_list_like(metrics):
        for each in metrics:
            yield from _parsed(each)
    elif callable(metrics):
        if not (name := getattr(metrics, "__name__", "")).isidentifier():
            raise ValueError('A metric function has no name for its column. Pass it as {"Name": function}.')
        yield Metric(name, function=metrics)
    else:
        yield _built_in(metrics)


def _built_in(given: Any) -> Metric:
    name, at, cutoff = str(given).partition("@")
    name = one_of("Each of metrics", name, (*_RATING_METRICS, *_LIST_METRICS, "AUC"))
    if at and (name not in _LIST_METRICS or not cutoff.isdecimal() or not int(cutoff)):
        raise ValueError(f'In metrics, {given!r} is not a metric of lists with a cut-off, like "nDCG@10".')
    return Metric(name, int(cutoff) if at else None)


def _reads_lists(metric: Metric) -> bool:
    if metric.function is None:
        return metric.name in _LIST_METRICS
    return "lists" in inputs_of(metric.function).values()
