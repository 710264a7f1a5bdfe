"""Choosing the k largest of many numbers, without sorting them.

Counting how many numbers exceed a bound takes one instruction for 16 of them, so halving the range until
exactly k remain is several times quicker than a heap, and has no branch that depends on the data.
"""

from collections.abc import Callable

import numpy as np

from rrecpy.data.rows import Rows, make_rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.simd import LANES, lanes_above, load
from rrecpy.runtime.threads import parallel_map
from rrecpy.runtime.values import Array

# After this many halvings the k-th place is probably tied, which halving alone is slow to find.
_PLAIN_HALVINGS = 10
_BLOCK_CELLS = 2**17


@inline
def _count_above(values: Array, size: int, bound: float) -> int:
    count = 0
    for start in range(0, size, LANES):
        count += lanes_above(load(values, start), bound)
    return count


@inline
def cut(values: Array, size: int, k: int, low: float, high: float) -> tuple[float, int]:
    """(bound, ties): the `k` largest of `values[:size]` are those above `bound` and the first `ties` equal to it.

    All must lie in (`low`, `high`], and `values` needs `LANES` spare places.
    """
    if size <= k:
        return low, 0
    for spare in range(LANES):
        values[size + spare] = -np.inf
    halvings = 0
    while True:
        middle = (low + high) / 2
        above = _count_above(values, size, middle)
        if above == k:
            return middle, 0
        low, high = (middle, high) if above > k else (low, middle)
        halvings += 1
        if halvings >= _PLAIN_HALVINGS:
            candidate = low
            for place in range(size):
                candidate = max(candidate, values[place] if values[place] <= high else low)
            high = candidate
            if _count_above(values, size, np.nextafter(high, -np.inf)) >= k:
                return high, k - _count_above(values, size, high)


def largest_in_rows(block_of: Callable[[Array], Array], rows: Array, columns: int, k: int, floor: float) -> Rows:
    """For each of `rows`, the `k` largest values above `floor` in its row of `block_of(rows)`.

    Ties go to the lower column, and each row's columns are ascending. Only small blocks are ever held.
    """
    k = min(k, columns)
    require_memory(24.0 * len(rows) * k, f"{k:,} neighbours for each of {len(rows):,} rows", "Lower neigh.")
    size = max(1, _BLOCK_CELLS // columns)

    def select(start: int) -> tuple[Array, Array, Array]:
        block = block_of(rows[start : start + size])
        kept = Rows(*(np.zeros(len(block) * k + 1, dtype) for dtype in (np.uint32, np.uint32, np.float64)))
        _keep_largest(block, k, floor, np.empty(columns + LANES), np.empty(columns + LANES, np.uint32), kept)
        lengths = np.diff(kept.indptr[: len(block) + 1])
        return lengths, kept.indices[: kept.indptr[len(block)]], kept.values[: kept.indptr[len(block)]]

    lengths, indices, values = map(np.concatenate, zip(*parallel_map(select, range(0, len(rows), size)), strict=True))
    return make_rows(np.concatenate([[0], np.cumsum(lengths)]), indices, values)


@inline
def _collect(row: Array, floor: float, values: Array, columns: Array) -> int:
    """Copy the numbers above `floor`, with their columns, skipping stretches that have none."""
    size = np.uint64(0)
    for start in range(0, len(row), LANES):
        if start + LANES > len(row) or lanes_above(load(row, start), floor):
            for column in range(np.uint64(start), np.uint64(min(start + LANES, len(row)))):
                values[size], columns[size] = row[column], column
                size += np.uint64(row[column] > floor)
    return int(np.int64(size))


@kernel
def _keep_largest(block: Array, k: int, floor: float, values: Array, columns: Array, kept: Rows) -> None:
    stored = np.uint64(0)
    for row in range(len(block)):
        size = _collect(block[row], floor, values, columns)
        low, high = np.inf, -np.inf
        for place in range(size):
            low, high = min(low, values[place]), max(high, values[place])
        bound, ties = cut(values, size, k, np.nextafter(low, -np.inf), high)
        for place in range(size):
            is_tied = (values[place] == bound) & (ties > 0)
            ties -= is_tied
            kept.indices[stored], kept.values[stored] = columns[place], values[place]
            stored += np.uint64((values[place] > bound) | is_tied)
        kept.indptr[row + 1] = stored
