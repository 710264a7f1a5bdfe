"""Products of sparse rows, and the scorers that are nothing else: each item's score is a sum over the user's."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from rrecpy.algorithms.scorers.base import Scorer
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.simd import LANES, load, padded_zeros, store, zeros
from rrecpy.runtime.threads import parallel_map
from rrecpy.runtime.values import Array, frozen

# A dense matrix is read in strips of this many columns, so that a strip stays in the cache for all users.
_STRIP = 4 * LANES
_BLOCK_CELLS = 2**17


@inline
def add_product_row(left: Rows, row: int, right: Rows, sums: Array) -> None:
    """`sums += left[row] @ right`, adding in ascending order."""
    for entry in range(left.indptr[row], left.indptr[row + 1]):
        middle, weight = left.indices[entry], left.values[entry]
        for other in range(right.indptr[middle], right.indptr[middle + 1]):
            sums[right.indices[other]] += weight * right.values[other]


def sparse_product(left: Rows, rows: Array, right: Rows, columns: int, zero: float = 0.0) -> Array:
    """The dense block `left[rows] @ right`, with `zero` in place of 0."""
    block = np.empty((len(rows), columns))
    _fill_sparse_product(left, frozen(rows, np.uint32), right, zero, block)
    return block


def product_without_self(left: Rows, rows: Array, right: Rows, columns: int) -> Array:
    """`sparse_product` where rows and columns are the same things, and none is its own neighbour."""
    block = sparse_product(left, rows, right, columns)
    block[np.arange(len(rows)), rows] = 0
    return block


def co_occurrences(train: Ratings, dtype: type) -> Array:
    """For every two items, the number of users who have both, in padded rows."""
    items = len(train.items)
    require_memory(
        float(items) * items * np.dtype(dtype).itemsize,
        f"A dense {items:,} x {items:,} item matrix",
        "Use rp3beta, ibknn or wals, or keep only the commoner items: d[:, rr.col_ratings(d) >= 20].",
    )
    rows, counts = train.rows.pattern(), padded_zeros(items, items, dtype)
    columns, size = rows.transposed(items), max(1, _BLOCK_CELLS // items)

    def count(start: int) -> None:
        block = np.arange(start, min(start + size, items))
        counts[start : start + size, :items] = sparse_product(columns, block, rows, items)

    parallel_map(count, range(0, items, size))
    return counts


def dense_product(left: Rows, rows: Array, right: Array) -> Array:
    """The block `left[rows] @ right`, where `right` has padded rows."""
    block = np.empty((len(rows), right.shape[1]), right.dtype)
    _fill_dense_product(left, frozen(rows, np.uint32), frozen(right), block)
    return block


@dataclass(frozen=True, eq=False)
class _LinearScorer(Scorer):
    interactions: Rows

    def for_users(self, history: Ratings) -> Scorer:
        return replace(self, interactions=history.rows.pattern())


@dataclass(frozen=True, eq=False)
class SparseLinearScorer(_LinearScorer):
    """score(u, i) = the sum of weights[j, i] over u's items j. With no weight at all, there is no score."""

    weights: Rows

    def block(self, users: Array) -> Array:
        return sparse_product(self.interactions, users, self.weights, self.n_items, np.nan)


@dataclass(frozen=True, eq=False)
class DenseLinearScorer(_LinearScorer):
    """score(u, i) = the sum of weights[j, i] over u's items j, where the weights' rows are padded."""

    weights: Array

    block_cells: ClassVar[int] = 2**21

    def block(self, users: Array) -> Array:
        return dense_product(self.interactions, users, self.weights)[:, : self.n_items]


@kernel
def _fill_sparse_product(left: Rows, rows: Array, right: Rows, zero: float, block: Array) -> None:
    for place in range(len(rows)):
        sums = block[place]
        for column in range(len(sums)):
            sums[column] = 0
        add_product_row(left, rows[place], right, sums)
        if zero != 0:
            for column in range(len(sums)):
                sums[column] = zero if sums[column] == 0 else sums[column]


@kernel
def _fill_dense_product(left: Rows, rows: Array, right: Array, block: Array) -> None:
    last = right.shape[1] - LANES
    for a in range(0, right.shape[1], _STRIP):
        # The last strip may be narrow; it then computes its final lanes more than once.
        b, c, d = min(a + LANES, last), min(a + 2 * LANES, last), min(a + 3 * LANES, last)
        for place in range(len(rows)):
            sum_a = sum_b = sum_c = sum_d = zeros(right)
            for entry in range(left.indptr[rows[place]], left.indptr[rows[place] + 1]):
                weight, row = left.values[entry], right[left.indices[entry]]
                sum_a += weight * load(row, a)
                sum_b += weight * load(row, b)
                sum_c += weight * load(row, c)
                sum_d += weight * load(row, d)
            store(block[place], a, sum_a)
            store(block[place], b, sum_b)
            store(block[place], c, sum_c)
            store(block[place], d, sum_d)
