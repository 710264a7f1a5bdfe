"""Weighted Slope One.

prediction(u, i) = sum over u's items j of c_ij * (dev_ij + r_uj), over the sum of c_ij; c_ij users rated both
items, and dev_ij is their mean of r_i - r_j. Written out, that is the mean of r_uj + r_vi - r_vj over every user v
and item j that close a rectangle of ratings with (u, i). So users and items can trade places, and either way the
sums are a few sparse products, with no item x item table to keep.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.registry import register_algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.simd import multiply_add, padded_copy
from rrecpy.runtime.threads import parallel_map, spans
from rrecpy.runtime.values import Array, lazy, ratio, stored
from rrecpy.scorers.base import CoreScorer, group_pairs
from rrecpy.scorers.products import dense_product, fetch_ahead, product_costs

_TASK_ADDITIONS = 2e6


class _Rectangles(NamedTuple):
    """From a target along `left` and back along `right` to one of its `others`; `closing` has the fourth side."""

    left: Rows
    right: Rows
    closing: Rows
    others: int


@stored("slope one")
@dataclass(frozen=True, eq=False)
class SlopeOne(CoreScorer):
    """`extra_weight` is added to every divisor; it is 0 in the published model."""

    train: Ratings
    profiles: Ratings
    extra_weight: float = 0.0

    block_cells: ClassVar[int] = 1  # The least number of users: a block also needs users x all users.

    def check(self, users: int) -> None:
        if len(self.profiles.users) != users or len(self.train.items) != self.n_items or not self.extra_weight >= 0:
            raise ValueError("Slope One's ratings do not fit the model")

    def for_users(self, history: Ratings) -> CoreScorer:
        return replace(self, profiles=history)

    @lazy
    def _via_users(self) -> _Rectangles:
        return _Rectangles(self.profiles.rows, self.train.columns, self.train.columns, len(self.train.users))

    @lazy
    def _via_items(self) -> _Rectangles:
        return _Rectangles(self.train.columns, self.train.rows, self.profiles.rows, self.n_items)

    def pairs(self, users: Array, items: Array) -> Array:
        through_users = np.square(self.train.item_counts, dtype=np.float64).sum()
        through_items = np.square(self.train.user_counts, dtype=np.float64).sum()
        if through_users < through_items:
            paths, pairs = self._via_users, group_pairs(users, items)
        else:
            paths, pairs = self._via_items, group_pairs(items, users)
        sums = np.empty((2, len(users)))
        additions = product_costs(paths.left, paths.right)[: len(pairs.indptr) - 1]
        costs = (additions + paths.others / 8) * (pairs.lengths() > 0)

        def add(span: tuple[int, int]) -> None:
            _sum_rectangles(paths, pairs, *span, np.zeros(paths.others, np.int32), np.zeros(paths.others), sums)

        parallel_map(add, spans(costs + product_costs(pairs, paths.closing), _TASK_ADDITIONS))
        return ratio(sums[0], sums[1] + self.extra_weight, np.nan)

    def block(self, users: Array) -> Array:
        paths, items = self._via_users, np.arange(self.n_items)
        shared, gaps = np.zeros((len(users), paths.others), np.int32), np.zeros((len(users), paths.others))
        _fill_overlaps(paths, users.astype(np.int64), shared, gaps)
        shared, gaps = padded_copy(shared.T, np.float64), padded_copy(gaps.T, np.float64)
        sums = dense_product(paths.closing, items, shared) + dense_product(self._raters, items, gaps)
        counts = dense_product(self._raters, items, shared)
        return ratio(sums, counts + self.extra_weight, np.nan).T[: len(users)]

    @lazy
    def _raters(self) -> Rows:
        return self.train.columns.pattern()


@register_algorithm("slope_one", reference="Lemire and Maclachlan 2005", needs_ratings=True)
def slope_one(train: Ratings, rng: Generator) -> CoreScorer:
    """The user's ratings plus the items' mean differences, weighted by how many users rated both.

    The prediction for user u and item i is sum(c_ij * (r_uj + dev_ij)) / sum(c_ij), over the items j that u rated.
    c_ij users rated both items, and dev_ij is their mean of r_i - r_j. This is Weighted Slope One.

    References
    ----------
    Lemire and Maclachlan (2005). Slope One predictors for online rating-based collaborative filtering. SDM.
    """
    return SlopeOne(len(train.items), train, train)


@inline
def _add_overlaps(paths: _Rectangles, target: int, shared: Array, gaps: Array) -> None:
    """For each other, the number of ratings that it shares with the target, and the sum of their differences."""
    left, right = paths.left, paths.right
    for entry in range(left.indptr[target], left.indptr[target + 1]):
        fetch_ahead(left, entry, right)
        middle, rating = left.indices[entry], left.values[entry]
        for onward in range(right.indptr[middle], right.indptr[middle + 1]):
            other = right.indices[onward]
            gaps[other] += rating - right.values[onward]
            shared[other] += 1


@kernel
def _fill_overlaps(paths: _Rectangles, targets: Array, shared: Array, gaps: Array) -> None:
    for row in range(len(targets)):
        _add_overlaps(paths, targets[row], shared[row], gaps[row])


@kernel
def _sum_rectangles(
    paths: _Rectangles, pairs: Rows, start: int, stop: int, shared: Array, gaps: Array, sums: Array
) -> None:
    """For each pair, the sum of its rectangles' estimates, and their number."""
    closing = paths.closing
    for target in range(start, stop):
        if pairs.indptr[target] == pairs.indptr[target + 1]:
            continue
        _add_overlaps(paths, target, shared, gaps)
        for pair in range(pairs.indptr[target], pairs.indptr[target + 1]):
            estimates, count = 0.0, 0
            for entry in range(closing.indptr[pairs.indices[pair]], closing.indptr[pairs.indices[pair] + 1]):
                other = closing.indices[entry]
                estimates += multiply_add(shared[other], closing.values[entry], gaps[other])
                count += shared[other]
            sums[0, np.uint64(pairs.values[pair])], sums[1, np.uint64(pairs.values[pair])] = estimates, count
        for other in range(paths.others):
            shared[other], gaps[other] = 0, 0
