"""Scores that are a weighted sum of other scorers'."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.models.lists import empty_lists, fill_lists
from rrecpy.models.model import at_least, score_pairs
from rrecpy.runtime.jit import kernel
from rrecpy.runtime.values import Array, frozen, lazy, ratio, stored
from rrecpy.scorers.base import BlockScorer, CoreScorer

_BEST = 100


@dataclass(frozen=True, eq=False)
class _Blended(CoreScorer):
    members: tuple[CoreScorer, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        # Blocks are cut as the most demanding member needs them.
        for name, pick in (("is_thread_safe", all), ("block_cells", max), ("least_block_users", max)):
            vars(self)[name] = pick(getattr(member, name) for member in self.members)

    def check(self, users: int) -> None:
        if len(self.members) != len(self.weights) or not np.isfinite(self.weights).all():
            raise ValueError("a blend should have a weight for each member")
        for member in self.members:
            member.check(users)

    def _sum(self, scores: Any) -> Any:
        return sum(weight * each for weight, each in zip(self.weights, scores, strict=True))


@stored("blended ratings")
@dataclass(frozen=True, eq=False)
class BlendedRatings(_Blended):
    """The weighted mean of the members' predictions. What one of them cannot score, the blend cannot either."""

    def block(self, users: Array) -> Array:
        return self._sum(member.block(users) for member in self.members)

    def pairs(self, users: Array, items: Array) -> Array:
        return self.timed_pairs(users, items, None)

    def timed_pairs(self, users: Array, items: Array, times: Array | None) -> Array:
        """`pairs`, for members that use the time."""
        return self._sum(score_pairs(member, users, items, times) for member in self.members)

    def unknown_pairs(self, users: Array, items: Array) -> Array:
        return self._sum(member.unknown_pairs(users, items) for member in self.members)

    def for_users(self, history: Ratings) -> CoreScorer:
        return replace(self, members=tuple(member.for_users(history) for member in self.members))


@stored("blended ranking")
@dataclass(frozen=True, eq=False)
class BlendedRanking(_Blended):
    """The weighted sum of the members' ranking scores, each scaled for the user by those of their unseen items."""

    min_ratings: tuple[float | None, ...]
    seen: Rows

    def block(self, users: Array) -> Array:
        scores = self._sum(self.scaled_blocks(users))
        # A row of zeros comes from members that had nothing to say.
        scores[~scores.any(axis=1)] = np.nan
        return scores

    def scaled_blocks(self, users: Array) -> Iterator[Array]:
        """Each member's scores, with a user's mean at 0 and the mean of their best unseen at 1."""
        for ranker in self._rankers:
            block, best = frozen(ranker(users)), empty_lists(users, _BEST, self.n_items // 10 + 1)
            fill_lists(block, self.seen, self.item_order, best)
            is_scored = np.isfinite(best.scores)
            tops = ratio(np.where(is_scored, best.scores, 0).sum(axis=1), is_scored.sum(axis=1), np.nan)
            scaled = np.empty(block.shape, np.float32)
            _scale_rows(block, tops, scaled)
            yield scaled

    def for_users(self, history: Ratings) -> CoreScorer:
        members = zip(self.members, self.min_ratings, strict=True)
        return replace(
            self, members=tuple(each.for_users(at_least(history, least)) for each, least in members), seen=history.rows
        )

    def check(self, users: int) -> None:
        super().check(users)
        self.seen.check(users, self.n_items)

    @lazy
    def item_order(self) -> Array:
        """For ties that do not matter."""
        return frozen(np.arange(self.n_items), np.int32)

    @lazy
    def _rankers(self) -> list[BlockScorer]:
        return [member.ranker() for member in self.members]


@kernel
def _scale_rows(block: Array, tops: Array, scaled: Array) -> None:
    """An item without a finite score counts as the lowest one, or as 0 if that is lower."""
    for row in range(len(block)):
        scores, lowest, total, squares, count = block[row], 0.0, 0.0, 0.0, 0
        for item in range(len(scores)):
            is_finite = abs(scores[item]) < np.inf
            score = np.float64(scores[item]) if is_finite else 0.0
            lowest, total, squares, count = min(lowest, score), total + score, squares + score**2, count + is_finite
        mean = (total + lowest * (len(scores) - count)) / len(scores)
        variance = (squares + lowest**2 * (len(scores) - count)) / len(scores) - mean**2
        # For a user who has most good items, the best that are left can lie at the mean or below it.
        spread = np.sqrt(max(variance, 0.0)) / 2
        spread = tops[row] - mean if tops[row] - mean > spread else spread
        scale = 1 / spread if spread > 1e-6 * abs(mean) else 0.0
        for item in range(len(scores)):
            scaled[row, item] = ((scores[item] if abs(scores[item]) < np.inf else lowest) - mean) * scale
