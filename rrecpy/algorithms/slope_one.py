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
from rrecpy.algorithms.scorers.base import Scorer, group_pairs
from rrecpy.algorithms.scorers.bias import ratio
from rrecpy.algorithms.scorers.products import add_product_row, dense_product, sparse_product
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import kernel
from rrecpy.runtime.simd import clear, padded, padded_copy
from rrecpy.runtime.threads import parallel_map, spans
from rrecpy.runtime.values import Array, lazy

_TASK_ADDITIONS = 2e6


class _Rectangles(NamedTuple):
    """From a target along `left` and back along `right` to another of its kind; `closing` has the fourth side."""

    left: Rows
    left_ones: Rows
    right_ones: Rows
    right_negated: Rows
    closing: Rows
    others: int


def _rectangles(left: Rows, right: Rows, closing: Rows, others: int) -> _Rectangles:
    return _Rectangles(left, left.pattern(), right.pattern(), right.with_values(-right.values), closing, others)


@dataclass(frozen=True, eq=False)
class SlopeOne(Scorer):
    """`extra_weight` is added to every divisor; it is 0 in the published model."""

    train: Ratings
    profiles: Ratings
    extra_weight: float = 0.0

    block_cells: ClassVar[int] = 1  # The least number of users: a block also needs users x all users.

    def for_users(self, history: Ratings) -> Scorer:
        return replace(self, profiles=history)

    @lazy
    def _via_users(self) -> _Rectangles:
        return _rectangles(self.profiles.rows, self.train.columns, self.train.columns, len(self.train.users))

    @lazy
    def _via_items(self) -> _Rectangles:
        return _rectangles(self.train.columns, self.train.rows, self.profiles.rows, self.n_items)

    def pairs(self, users: Array, items: Array) -> Array:
        through_users = np.square(self.train.item_counts, dtype=np.float64).sum()
        through_items = np.square(self.train.user_counts, dtype=np.float64).sum()
        if through_users < through_items:
            paths, pairs = self._via_users, group_pairs(users, items)
        else:
            paths, pairs = self._via_items, group_pairs(items, users)
        sums = np.empty((2, len(users)))
        additions = paths.left.sums(paths.right_ones.lengths()[paths.left.indices])[: len(pairs.indptr) - 1]
        costs = (additions + paths.others / 8) * (pairs.lengths() > 0)

        def add(span: tuple[int, int]) -> None:
            _sum_rectangles(paths, pairs, *span, np.zeros((2, padded(paths.others))), sums)

        parallel_map(add, spans(costs + pairs.sums(paths.closing.lengths()[pairs.indices]), _TASK_ADDITIONS))
        return ratio(sums[0], sums[1] + self.extra_weight, np.nan)

    def block(self, users: Array) -> Array:
        paths, items = self._via_users, np.arange(self.n_items)
        shared = sparse_product(paths.left_ones, users, paths.right_ones, paths.others)
        gaps = sparse_product(paths.left, users, paths.right_ones, paths.others)
        gaps += sparse_product(paths.left_ones, users, paths.right_negated, paths.others)
        shared, gaps = padded_copy(shared.T, np.float64), padded_copy(gaps.T, np.float64)
        sums = dense_product(paths.closing, items, shared) + dense_product(paths.right_ones, items, gaps)
        counts = dense_product(paths.right_ones, items, shared)
        return ratio(sums, counts + self.extra_weight, np.nan).T[: len(users)]


@register_algorithm("slope_one", reference="Lemire and Maclachlan 2005", needs_ratings=True)
def slope_one(train: Ratings, rng: Generator) -> Scorer:
    """The user's ratings plus the items' mean differences, weighted by how many users rated both."""
    return SlopeOne(len(train.items), train, train)


@kernel
def _sum_rectangles(paths: _Rectangles, pairs: Rows, start: int, stop: int, scratch: Array, sums: Array) -> None:
    """For each pair, the sum of its rectangles' estimates, and their number."""
    shared, gaps, closing = scratch[0], scratch[1], paths.closing
    for target in range(start, stop):
        if pairs.indptr[target] == pairs.indptr[target + 1]:
            continue
        add_product_row(paths.left_ones, target, paths.right_ones, shared)
        add_product_row(paths.left, target, paths.right_ones, gaps)
        add_product_row(paths.left_ones, target, paths.right_negated, gaps)
        for pair in range(pairs.indptr[target], pairs.indptr[target + 1]):
            estimates = count = 0.0
            for entry in range(closing.indptr[pairs.indices[pair]], closing.indptr[pairs.indices[pair] + 1]):
                other = closing.indices[entry]
                estimates += gaps[other] + shared[other] * closing.values[entry]
                count += shared[other]
            sums[0, np.uint64(pairs.values[pair])], sums[1, np.uint64(pairs.values[pair])] = estimates, count
        clear(shared)
        clear(gaps)
