"""Scoring settings on a part of the training set, held out as the test set was."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from rrecpy.algorithms.registry import Algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.evaluation.fitted import Fitted
from rrecpy.evaluation.measuring import Evidence, NobodyCounts, NothingScored, measure, require_scores
from rrecpy.evaluation.request import Request, at_cutoffs, checked_request, require_measurable
from rrecpy.evaluation.runner import fit_fold
from rrecpy.metrics.registry import Metric
from rrecpy.runtime.checks import warn
from rrecpy.runtime.threads import parallel_map, serial_map
from rrecpy.scorers.base import Diverged
from rrecpy.splits.eval_model import EvalModel, Resplit
from rrecpy.splits.fold import Fold
from rrecpy.splits.holdouts import holdout
from rrecpy.splits.protocol import Protocol

R = TypeVar("R")
_TOP_N = 10
# A share of fallbacks above this makes a number more the fallback's than the algorithm's.
MOSTLY = 0.5
_SLACK = 0.01
_REMEDY = "Use more data, or say how to split it, as in tune(..., split=lambda train: rr.holdout(train, 1, seed=1))."


class Score(NamedTuple):
    """A trial's mean value and share of fallbacks, or NaN and the reason that it has none."""

    value: float
    fallback: float
    failure: ValueError | None = None


@dataclass(frozen=True)
class Goal:
    """What an algorithm that chooses for itself aims at, and the `eval_rec` keywords by which it is measured."""

    metric: Metric
    list_settings: tuple[tuple[str, Any], ...]

    def aimed_at(self, settings: Mapping[str, Any]) -> Self:
        """This goal, with these keywords wherever it has none yet."""
        ranks = self.metric.needs != ("predictions",)
        given = {name: value for name, value in settings.items() if value is not None and ranks}
        return replace(self, list_settings=tuple(sorted((given | dict(self.list_settings)).items())))

    @property
    def sign(self) -> int:
        """1 if more is better, -1 if less is."""
        return 1 if self.metric.higher_is_better else -1

    def request(self, e: EvalModel) -> Request:
        """What to measure of each trial."""
        settings = {"top_n": _TOP_N, "positive_threshold": e.data.minimum} | dict(self.list_settings)
        return checked_request(e, at_cutoffs([self.metric], [settings.pop("top_n")]), **settings)  # type: ignore[list-item]


@dataclass(frozen=True, eq=False)
class Validation:
    """The inner folds. They are made once, so trials share their candidates and all that is derived from them."""

    e: EvalModel
    folds: list[Fold]

    @classmethod
    def of(cls, train: Ratings, seed: int, count: int = 1, split: Callable[[Ratings], Any] | None = None) -> Self:
        """`count` folds, split as `train` itself was; or all those that the user's `split` makes."""
        if split is not None:
            if not isinstance(e := split(train), EvalModel):
                raise TypeError(f"split= must return an evaluation model, as holdout does; not {type(e).__name__}.")
            return cls(e, [e.fold(number) for number in range(1, e.folds + 1)])
        outer = train.resplit or Resplit(_fifth_of_each, Protocol(), "user_time" if train.ordered else "random")
        in_order = "random" if outer.order == "random" else "time"
        fifth = replace(outer, split=partial(_fifth_of_each, order=in_order))
        try:
            return cls._first_folds(outer if train.resplit else fifth, train, seed, count)
        except ValueError as error:
            if train.resplit is None or outer.order == "time" or train.user_counts.max() < 2:
                raise ValueError(f"Tuning cannot split the training set. {error} {_REMEDY}") from None
        warn("The training set is too small to be split as the data were, so tuning holds out a fifth of each user.")
        return cls._first_folds(fifth, train, seed, count)

    @classmethod
    def _first_folds(cls, resplit: Resplit, train: Ratings, seed: int, count: int) -> Self:
        e = resplit(train, seed=seed, repeats=1)
        e = resplit(train, seed=seed, repeats=math.ceil(count / e.folds)) if e.folds < count else e
        return cls(e, [e.fold(number) for number in range(1, min(count, e.folds) + 1)])

    def fit(self, algorithm: Algorithm, request: Request, then: Callable[[Fitted], R]) -> list[R]:
        """`then` of each fold, trained with the same random streams for every algorithm."""
        require_measurable(self.e, [algorithm], request)
        algorithm, mapper = request.aim(algorithm), parallel_map if algorithm.spec.parallel else serial_map
        return mapper(
            lambda fold: then(fit_fold(self.e, fold, algorithm, self.e.seeding.generator(fold.number))), self.folds
        )

    def score(self, algorithm: Algorithm, request: Request) -> Score:
        """Train and measure."""
        return scored(repr(algorithm), request, lambda then: self.fit(algorithm, request, then))


def scored(name: str, request: Request, in_each_fold: Callable[[Callable[[Fitted], Any]], Sequence[Any]]) -> Score:
    """The request's first metric. A trial that diverges or scores nothing has failed."""
    try:
        outcomes = in_each_fold(lambda fitted: measure(Evidence(fitted, request)))
        require_scores(name, outcomes)
    except (Diverged, NothingScored) as error:
        return Score(math.nan, 1.0 if isinstance(error, NothingScored) else math.nan, error.with_traceback(None))
    except NobodyCounts as error:
        raise ValueError(f"Tuning has nobody to validate on. {error} {_REMEDY}") from None
    metric = request.metrics[0]
    columns = metric.column, request.fallback_of(metric)
    return Score(*(float(np.mean([each.overall.get(key or "", math.nan) for each in outcomes])) for key in columns))  # type: ignore[arg-type]


def best_of(scores: Sequence[Score], goal: Goal, name: str) -> int:
    """The place of the best score, the earliest among equals. A score that is mostly the fallback's must not win."""
    gains = np.array([goal.sign * score.value for score in scores])
    if np.isnan(gains).all():
        failure = scores[0].failure or ValueError("The metric was NaN.")
        raise type(failure)(f"None of the {len(scores)} trials of {name} gave a {goal.metric.column}. {failure}")
    fallbacks = np.array([0.0 if np.isnan(score.fallback) else score.fallback for score in scores])
    most = max(MOSTLY, fallbacks[gains == gains].min() + _SLACK)
    return int(np.nanargmax(np.where(fallbacks <= most, gains, np.nan)))


def _fifth_of_each(train: Ratings, *, order: str, seed: int, repeats: int) -> EvalModel:
    """A fifth of two ratings would round to none."""
    return holdout(train, 0.2 if train.user_counts.max() > 2 else 0.4, order=order, repeats=repeats, seed=seed)
