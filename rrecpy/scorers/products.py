"""Products of sparse rows, and the scorers that are nothing else: each item's score is a sum over the user's."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.simd import LANES, load, padded_zeros, prefetch, store, zeros
from rrecpy.runtime.threads import parallel_map
from rrecpy.runtime.values import Array, frozen, stored
from rrecpy.scorers.base import CoreScorer

# A dense matrix is read in strips of this many columns, so that a strip stays in the cache for all users.
_STRIP = 4 * LANES
_BLOCK_CELLS = 2**17


@inline
def fetch_ahead(left: Rows, entry: int, right: Rows) -> None:
    """Start loading the row of `right` that will be needed two entries of `left` from now."""
    start = right.indptr[left.indices[np.uint64(min(entry + 2, len(left.indices) - 1))]]
    for line in range(4):
        prefetch(right.indices, start + 16 * line)
        prefetch(right.values, start + 16 * line)
        prefetch(right.values, start + 16 * line + 8)


@inline
def add_product_row(left: Rows, row: int, right: Rows, sums: Array) -> None:
    """`sums += left[row] @ right`, adding in ascending order."""
    for entry in range(left.indptr[row], left.indptr[row + 1]):
        fetch_ahead(left, entry, right)
        middle, weight = left.indices[entry], left.values[entry]
        for other in range(right.indptr[middle], right.indptr[middle + 1]):
            sums[right.indices[other]] += weight * right.values[other]


def product_costs(left: Rows, right: Rows) -> Array:
    """The number of additions in each row of `left @ right`."""
    costs = np.zeros(len(left.indptr) - 1)
    _count_additions(left, right, costs)
    return costs


def sparse_product(left: Rows, rows: Array, right: Rows, columns: int, zero: float = 0.0) -> Array:
    """The dense block `left[rows] @ right`, with `zero` in place of 0."""
    block = np.empty((len(rows), columns))
    _fill_sparse_product(left, frozen(rows, np.uint32), right, zero, block)
    return block


def require_item_square(items: int, dtype: type) -> None:
    """Refuse a dense item x item matrix that cannot fit."""
    require_memory(
        float(items) * items * np.dtype(dtype).itemsize,
        f"A dense {items:,} x {items:,} item matrix",
        "Use rp3beta, ibknn or wals, or keep only the commoner items: d[:, rr.col_ratings(d) >= 20].",
    )


def gram_matrix(rows: Rows, transposed: Rows, dtype: type) -> Array:
    """The inner product of every two rows, in padded rows."""
    size = len(rows.indptr) - 1
    gram, step = padded_zeros(size, size, dtype), max(1, _BLOCK_CELLS // size)

    def fill(start: int) -> None:
        block = np.arange(start, min(start + step, size))
        gram[start : start + step, :size] = sparse_product(rows, block, transposed, size)

    parallel_map(fill, range(0, size, step))
    return gram


def dense_product(left: Rows, rows: Array, right: Array) -> Array:
    """The block `left[rows] @ right`, where `right` has padded rows."""
    block = np.empty((len(rows), right.shape[1]), right.dtype)
    _fill_dense_product(left, frozen(rows, np.uint32), frozen(right), block)
    return block


@dataclass(frozen=True, eq=False)
class _LinearScorer(CoreScorer):
    interactions: Rows

    def for_users(self, history: Ratings) -> CoreScorer:
        return replace(self, interactions=history.rows.pattern())


@stored("sparse weights")
@dataclass(frozen=True, eq=False)
class SparseLinearScorer(_LinearScorer):
    """score(u, i) = the sum of weights[j, i] over u's items j. With no weight at all, there is no score."""

    weights: Rows

    def block(self, users: Array) -> Array:
        return sparse_product(self.interactions, users, self.weights, self.n_items, np.nan)


@stored("dense weights")
@dataclass(frozen=True, eq=False)
class DenseLinearScorer(_LinearScorer):
    """score(u, i) = the sum of weights[j, i] over u's items j, where the weights' rows are padded."""

    weights: Array

    block_cells: ClassVar[int] = 2**21

    def block(self, users: Array) -> Array:
        return dense_product(self.interactions, users, self.weights)[:, : self.n_items]


@kernel
def _count_additions(left: Rows, right: Rows, costs: Array) -> None:
    for row in range(len(costs)):
        additions = 0
        for middle in left.indices[left.indptr[row] : left.indptr[row + 1]]:
            additions += right.indptr[middle + 1] - right.indptr[middle]
        costs[row] = additions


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
