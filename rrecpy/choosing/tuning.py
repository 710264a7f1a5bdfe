"""An algorithm that tunes itself on whatever it is trained on."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from rrecpy.algorithms.parameters import Range
from rrecpy.algorithms.registry import Algorithm, configure
from rrecpy.choosing.goals import ALL_METRICS, ERRORS, direction
from rrecpy.choosing.searches import Space, search_grid, search_ranges
from rrecpy.data.ratings import Ratings
from rrecpy.evaluation.predictions import eval_pred
from rrecpy.evaluation.recommendations import eval_rec
from rrecpy.models.model import fit
from rrecpy.runtime.checks import import_extra, number, one_of, whole_number
from rrecpy.runtime.threads import portion
from rrecpy.scorers.base import CoreScorer, Diverged, Tuning, diverged
from rrecpy.splits.folds import EvalModel
from rrecpy.splits.holdouts import holdout, required_timestamps
from rrecpy.splits.kfold import eval_model
from rrecpy.splits.temporal import time_split

_VALIDATION_SHARE = 0.2
_TOP_N = 10


def tune(
    name: str | Algorithm,
    grid: Mapping[str, Any] | None = None,
    *,
    metric: str,
    trials: int = 20,
    folds: int = 1,
    top_n: int | None = None,
    positive_threshold: float | None = None,
    **params: Any,
) -> Algorithm:
    """Make an algorithm that chooses its own parameters each time it is trained.

    It holds out a fifth of its training set, picks the parameters that score best there, and trains with them on
    the whole training set. So evaluating it is nested cross-validation: no test rating affects a choice. Where the
    outer split is by time, the inner one is too. See the choices with ``by="tuning"``, or a model's ``trials``.

    Parameters
    ----------
    name : str or Algorithm
    grid : dict, optional
        For each parameter a list of values, all of whose combinations are tried; or a `Range`, which makes it a
        seeded Optuna search (the "tune" extra). By default, the algorithm's own ranges.
    metric : str
        A column of `eval_pred` or `eval_rec`, such as "globalRMSE" or "nDCG".
    trials : int
        The length of an Optuna search. Its first trial is the algorithm's defaults.
    folds : int
        Above 1, score by that many inner folds instead of one holdout, unless the split is by time.
    top_n, positive_threshold : optional
        For a metric of lists. By default those of the evaluation that runs it, or else 10 and every rating.
    **params
        Parameters to keep fixed.

    Returns
    -------
    Algorithm
        Accepted wherever a name is.

    References
    ----------
    Cawley and Talbot (2010). On over-fitting in model selection and subsequent selection bias in performance
    evaluation. JMLR.

    Examples
    --------
    >>> import rrecpy as rr
    >>> tuned = rr.tune("ibknn", {"neigh": [1, 30]}, metric="globalRMSE")
    >>> e = rr.eval_model(rr.sample_ratings(), folds=2, seed=1)
    >>> rr.eval_pred(e, tuned, by="tuning").query("chosen")["neigh"].tolist()
    [30, 30]
    """
    base = configure(name, params, keywords=("metric", "trials", "folds", "top_n", "positive_threshold"))
    metric = one_of("metric", metric, ALL_METRICS)
    if metric in ERRORS and base.spec.task == "ranking":
        raise ValueError(
            f'{base.name} predicts no ratings, so it has no {metric}. Tune it for a metric such as "nDCG".'
        )
    own = {
        "top_n": None if top_n is None else whole_number("top_n", top_n),
        "positive_threshold": None if positive_threshold is None else number("positive_threshold", positive_threshold),
    }
    space, counts = _checked_space(base, grid), (whole_number("trials", trials), whole_number("folds", folds))
    search = Search(base, space, metric, *counts).aimed_at(own)
    return Algorithm(replace(base.spec, name=f"tuned {base!r}", train=search, search={}, tunes=base.name))


def _checked_space(base: Algorithm, grid: Mapping[str, Any] | None) -> Space:
    fixed = dict(base.given)
    if grid is None:
        grid = {name: values for name, values in base.spec.search.items() if name not in fixed}
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError(f"{base!r} has nothing to tune. Use it as it is, or pass a grid such as {{'k': [10, 40]}}.")
    space: dict[str, Range | tuple[Any, ...]] = {}
    for name, values in grid.items():
        if name in fixed:
            raise ValueError(f"{name} is both fixed and in the grid. Leave out one of the two.")
        if isinstance(values, Range):
            with warnings.catch_warnings():
                # In a notebook, importing Optuna asks for ipywidgets, for a bar that is never shown.
                warnings.filterwarnings("ignore", "IProgress not found")
                import_extra("optuna", "tune")
            tried = [values.low, values.high]
        elif not (pd.api.types.is_list_like(values) and (tried := list(values))):
            raise ValueError(f"The grid's {name} must be a list of values or a Range, not {values!r}.")
        converted = tuple(configure(base, {name: value}).params[name] for value in tried)
        # The parameter's own type says whether the search is over whole numbers.
        space[name] = replace(values, low=converted[0], high=converted[1]) if isinstance(values, Range) else converted
    return tuple(space.items())


@dataclass(frozen=True)
class Search:
    """The training function of a tuned algorithm."""

    base: Algorithm
    space: Space
    metric: str
    trials: int
    folds: int
    list_settings: tuple[tuple[str, Any], ...] = ()

    def aimed_at(self, settings: Mapping[str, Any]) -> "Search":
        """This search, with these keywords for `eval_rec` wherever it has none yet."""
        given = {name: value for name, value in settings.items() if value is not None and self.metric not in ERRORS}
        return replace(self, list_settings=tuple(sorted((given | dict(self.list_settings)).items())))

    def __call__(self, train: Ratings, rng: np.random.Generator) -> CoreScorer:
        seed, sign = int(rng.integers(2**31)), direction(self.metric)
        inner = _inner_split(train, self.folds, seed)

        def gain(params: dict[str, Any]) -> float:
            try:
                return sign * self._score(inner, configure(self.base, params))
            except Diverged:
                return math.nan

        with portion(0.9):
            if any(isinstance(values, Range) for _, values in self.space):
                defaults = {name: self.base.params[name] for name, _ in self.space}
                tried, gains = search_ranges(self.space, gain, defaults, self.trials, seed)
            else:
                tried, gains = search_grid(self.space, gain)
        if np.isnan(gains).all():
            raise diverged(f"none of the {len(tried)} trials of {self.base.name} gave a {self.metric}")
        best = int(np.nanargmax(gains))
        chosen = configure(self.base, tried[best])
        tuning = Tuning(self.metric, tried, [sign * each for each in gains], best, dict(chosen.params))
        return replace(fit(chosen, train, rng), tuning=tuning)

    def _score(self, inner: EvalModel, algorithm: Algorithm) -> float:
        if self.metric in ERRORS:
            table = eval_pred(inner, algorithm)
        else:
            settings = {"top_n": _TOP_N, "positive_threshold": inner.data.minimum} | dict(self.list_settings)
            table = eval_rec(inner, algorithm, metrics=[self.metric], **cast(Any, settings))
        return float(table.at["Average", self.metric])


def _inner_split(train: Ratings, folds: int, seed: int) -> EvalModel:
    if train.split_order == "time":
        times = np.sort(required_timestamps(train))
        later = times[times > times[0]]
        if not len(later):
            raise ValueError("Tuning splits the training set by time, and it has only one. Use a later cutoff.")
        return time_split(train, max(later[0], times[int(len(times) * (1 - _VALIDATION_SHARE))]), seed=seed)
    if train.user_counts.max() < 2:
        raise ValueError("Tuning holds out some of each user's training ratings, and no user has two. Use more data.")
    if train.split_order == "random" and folds > 1:
        return eval_model(train, folds, seed=seed)
    # A fifth of two ratings rounds to none.
    share = _VALIDATION_SHARE if train.user_counts.max() > 2 else 0.4
    return holdout(train, share, order="time" if train.split_order == "user_time" else "random", seed=seed)
