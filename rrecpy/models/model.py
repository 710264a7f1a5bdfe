"""A trained model: a scorer, plus the rules for falling back, clamping and listing that all algorithms share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from rrecpy.algorithms.registry import Algorithm, Spec, configure, find
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.models import views
from rrecpy.models.lists import Lists, fill_lists
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.values import Array, frozen, lazy, stored
from rrecpy.scorers.base import BlockScorer, CoreScorer, FunctionScorer, diverged


class Ranking(NamedTuple):
    """What lists are ordered by: the algorithm's own score (None), predicted ratings, or neighbour counts."""

    top_n_gen: str | None = None
    positive_threshold: float = -np.inf


def fit(algorithm: Algorithm, data: Ratings, rng: np.random.Generator) -> CoreScorer:
    """Train an algorithm."""
    params = dict(algorithm.params)
    if algorithm.spec.task == "ranking":
        data = _at_least(data, min_rating := params.pop("min_rating"))
        if not data.size:
            raise ValueError(f"min_rating={min_rating:g} leaves no rating to train on. Lower it.")
    scorer = algorithm.spec.train(data, rng, **params)
    if isinstance(scorer, CoreScorer):
        return scorer
    if not callable(scorer):
        raise TypeError(
            f"{algorithm.name} returned {type(scorer).__name__}. It must return a scorer: a function from an array "
            "of user positions to an array of users x items."
        )
    return FunctionScorer(len(data.items), scorer)


def _at_least(data: Ratings, min_rating: float | None) -> Ratings:
    return data if min_rating is None else data.where(data.rows.values >= min_rating)


@stored("model")
@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained algorithm, as `rrecsys` and `load_model` return it. Use it with `predict` and `recommend`.

    Attributes
    ----------
    algorithm : str
    task : {"rating", "ranking"}
    params : dict
        Every parameter, with defaults and tuned values.
    data : Ratings
        The training set.
    seed : int
    convention : str
    """

    algorithm: str
    task: str
    params: Mapping[str, Any]
    data: Ratings
    scorer: CoreScorer
    fallback: str
    seed: int
    tie_seed: int
    newcomers: Ratings | None = None

    convention: ClassVar[str] = "standard"

    @staticmethod
    def variant(spec: Spec) -> Spec:
        """This convention's version of an algorithm."""
        return spec

    @classmethod
    def train(cls, algorithm: Algorithm, data: Ratings, rng: np.random.Generator, seed: int, tie_seed: int) -> Self:
        """Fit `algorithm` to `data`."""
        __tracebackhide__ = True
        scorer, spec = fit(algorithm, data, rng), algorithm.spec
        params = dict(algorithm.params) | (scorer.tuning.params if scorer.tuning else {}) | dict(algorithm.given)
        return cls(spec.name, spec.task, params, data, scorer, spec.fallback, seed, tie_seed)

    @property
    def factors(self) -> views.Factors:
        """The latent factors, as two tables: ``users`` and ``items``."""
        return views.factors(self.algorithm, self.scorer, self.data)

    @property
    def neighbours(self) -> pd.DataFrame:
        """Each item's or user's nearest neighbours: item (or user), rank, neighbour, similarity."""
        return views.neighbours(self.algorithm, self.scorer, self.data)

    @property
    def history(self) -> pd.DataFrame:
        """The training loss after each step."""
        return views.history(self.algorithm, self.scorer)

    @property
    def trials(self) -> pd.DataFrame:
        """What `tune` tried: the parameters, the score, and whether it was chosen."""
        return views.trials(self.algorithm, self.scorer)

    def __dir__(self) -> list[str]:
        # Tab completion leaves out what only the package calls, all of which takes positions rather than ids.
        return [
            *("algorithm", "task", "params", "data", "seed", "convention"),
            *("factors", "neighbours", "history", "trials"),
        ]

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.params.items() if value is not None)
        users, items = self.data.shape
        return (
            f"Model: {self.algorithm}({params})\n"
            f"trained on {self.data.size:,} ratings by {users:,} users on {items:,} items; "
            f"seed {self.seed}; {self.convention} convention"
        )

    @property
    def profiles(self) -> Ratings:
        """The ratings of the users that positions refer to."""
        return self.data if self.newcomers is None else self.newcomers

    def for_users(self, history: Ratings) -> Self:
        """This model for other users, whose ratings are on the same item axis."""
        scorer = self.scorer.for_users(_at_least(history, self._min_rating))
        return replace(self, scorer=scorer, newcomers=history)

    def predict_pairs(self, users: Array, items: Array) -> tuple[Array, Array]:
        """The final predictions, and whether each is a fallback. A position off the axes is an unknown id."""
        users, items = (np.asarray(each, np.int64) for each in (users, items))
        users, items = (
            np.where(each < size, each, -1) for each, size in zip((users, items), self.profiles.shape, strict=True)
        )
        predictions = _score_pairs(self.scorer, users, items)
        fell_back = np.isnan(predictions)
        if self.task == "rating" and fell_back.any():
            predictions[fell_back] = self._fall_back(users[fell_back], items[fell_back])
        return self._finish_pairs(predictions), fell_back

    def predict_block(self, users: Array) -> Array:
        """The final predictions of `users` for every item."""
        return self._clamp(self._filled_block(users))

    def rounded(self, predictions: Array) -> Array:
        """Pairs' or blocks' predictions on the steps of the rating scale."""
        if self.task == "ranking":
            raise ValueError(
                f"{self.algorithm} gives scores, not ratings, so there is nothing to round to. Drop round=."
            )
        low, step = self.data.minimum, self.data.precision
        return self._clamp(np.round(low + np.round((predictions - low) / step) * step, 10)) if step else predictions

    def lists(self, users: Array, top_n: int, ranking: Ranking) -> Lists:
        """The best unseen items for each of `users`."""
        shape = len(users), min(top_n, len(self.data.items))
        require_memory(
            60.0 * shape[0] * shape[1],
            f"{shape[0]:,} lists of {shape[1]:,}",
            "Lower top_n, or list fewer users.",
        )
        lists = Lists(users, np.empty(shape, np.int32), np.empty(shape))
        seen, tie_ranks = self._excluded(ranking), self._tie_ranks

        def fill(block: Array, place: slice) -> None:
            fill_lists(block, seen, tie_ranks, Lists(*(part[place] for part in lists)))

        self.map_scores(fill, users, ranking, for_lists=True)
        return lists

    def map_scores(
        self, work: Callable[[Array, slice], None], users: Array, ranking: Ranking, *, for_lists: bool
    ) -> None:
        """Call `work` with each block of ranking scores, and that block's place among `users`.

        In lists, popularity stands in for a user with no ratings. Otherwise the algorithm answers for itself.
        """
        score = self._ranker(ranking)
        is_cold = self._is_cold(users) if for_lists else self._is_unknown(users)
        stand_in = self._popularity if for_lists else np.full(len(self.data.items), np.nan)

        def score_block(block_users: Array, place: slice) -> None:
            if not (cold := is_cold[place]).any():
                return work(score(block_users), place)
            block = np.tile(stand_in, (len(block_users), 1))
            if not cold.all():
                block[~cold] = score(block_users[~cold])
            return work(block, place)

        is_own = score == self.scorer.block or ranking.top_n_gen == "hpr"
        self.scorer.map_blocks(score_block, users, None if is_own else CoreScorer.block_cells)

    def _ranker(self, ranking: Ranking) -> BlockScorer:
        if ranking.top_n_gen == "mf":
            return self.scorer.counter(ranking.positive_threshold)
        return self.scorer.block if ranking.top_n_gen == "hpr" else self.scorer.ranker()

    def _excluded(self, ranking: Ranking) -> Rows:
        return self.profiles.rows

    def _is_unknown(self, users: Array) -> Array:
        return (users < 0) | (users >= len(self.profiles.users))

    def _is_cold(self, users: Array) -> Array:
        counts = np.append(_at_least(self.profiles, self._min_rating).user_counts, 0)
        return counts[np.minimum(users, len(counts) - 1)] == 0

    @lazy
    def _popularity(self) -> Array:
        return _at_least(self.data, self._min_rating).item_counts.astype(np.float64)

    @lazy
    def _tie_ranks(self) -> Array:
        return frozen(np.random.default_rng(self.tie_seed).permutation(len(self.data.items)), np.int32)

    @property
    def _min_rating(self) -> float | None:
        return self.params.get("min_rating") if self.task == "ranking" else None

    def _finish_pairs(self, predictions: Array) -> Array:
        return self._clamp(predictions)

    def _clamp(self, predictions: Array, adjust_bound: Callable[[float], float] = float) -> Array:
        if self.task == "ranking":
            return predictions
        if np.isinf(predictions).any():
            raise diverged(f"{self.algorithm} predicts infinite ratings")
        return np.clip(predictions, adjust_bound(self.data.minimum), adjust_bound(self.data.maximum))

    def _filled_block(self, users: Array) -> Array:
        block = np.array(self.scorer.block(users), np.float64)
        if self.task == "rating":
            rows, items = np.nonzero(np.isnan(block))
            block[rows, items] = self._fall_back(users[rows], items)
        return block

    def _fall_back(self, users: Array, items: Array) -> Array:
        predictions = np.full(len(users), np.nan)
        for name in (self.fallback, "persmean"):
            if (gaps := np.isnan(predictions)).any():
                predictions[gaps] = _score_pairs(self._baseline(name), users[gaps], items[gaps])
        return predictions

    @lazy
    def _baselines(self) -> dict[str, CoreScorer]:
        return {}

    def _baseline(self, name: str) -> CoreScorer:
        if name not in self._baselines:
            if find(name).task == "ranking":
                raise ValueError(f"{self.algorithm} falls back on {name}, which predicts no ratings. Name another.")
            scorer = fit(configure(name, {}, variant=self.variant), self.data, np.random.default_rng(self.tie_seed))
            self._baselines[name] = scorer if self.newcomers is None else scorer.for_users(self.newcomers)
        return self._baselines[name]


def _score_pairs(scorer: CoreScorer, users: Array, items: Array) -> Array:
    is_known = (users >= 0) & (items >= 0)
    if is_known.all() and len(users):
        return scorer.pairs(users, items)
    scores = np.empty(len(users))
    scores[~is_known] = scorer.unknown_pairs(users[~is_known], items[~is_known])
    if is_known.any():
        scores[is_known] = scorer.pairs(users[is_known], items[is_known])
    return scores
