"""The sparse rows that kernels read, and the ways to rearrange them."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from rrecpy.runtime.jit import kernel
from rrecpy.runtime.values import Array, frozen


class Rows(NamedTuple):
    """Compressed sparse rows. Positions are unsigned, which spares kernels the test for negative ones."""

    indptr: Array
    indices: Array
    values: Array

    def with_values(self, values: Array) -> "Rows":
        """The same cells with other values."""
        return Rows(self.indptr, self.indices, frozen(values, np.float64))

    def pattern(self) -> "Rows":
        """The same cells, each holding 1."""
        return self.with_values(np.ones(len(self.values)))

    def lengths(self) -> Array:
        """The number of entries in each row."""
        return np.diff(self.indptr).astype(np.int64)

    def sums(self, values: Array) -> Array:
        """The sum in each row of `values`, which has one number for each entry."""
        sums = np.empty(len(self.indptr) - 1)
        _sum_rows(self.indptr, frozen(values, np.float64), sums)
        return sums

    def spread(self, per_row: Array) -> Array:
        """One value for each row, repeated for each of that row's entries."""
        return np.repeat(per_row, self.lengths())

    def to_scipy(self, columns: int) -> scipy.sparse.csr_array:
        """A SciPy matrix that shares these arrays."""
        parts = (self.values, self.indices.view(np.int32), self.indptr.view(np.int32))
        return scipy.sparse.csr_array(parts, shape=(len(self.indptr) - 1, columns))

    def transposed(self, columns: int) -> "Rows":
        """The columns as rows, each in ascending order."""
        return from_scipy(self.to_scipy(columns).tocsc())

    def where(self, keep: Array) -> "Rows":
        """The entries for which `keep` is true."""
        size = np.count_nonzero(keep)
        # The kernel writes every entry and advances only past those kept, so it needs one spare place.
        kept = Rows(np.zeros_like(self.indptr), np.empty(size + 1, np.uint32), np.empty(size + 1))
        _copy_kept(self, frozen(keep, np.bool_), kept)
        return make_rows(kept.indptr, kept.indices[:size], kept.values[:size])


def make_rows(indptr: Array, indices: Array, values: Array) -> Rows:
    """Rows with the array types that kernels are compiled for."""
    return Rows(_positions(indptr), _positions(indices), frozen(values, np.float64))


def from_scipy(matrix: Any) -> Rows:
    """The rows of a CSR matrix, or the columns of a CSC one."""
    return make_rows(matrix.indptr, matrix.indices, matrix.data)


def _positions(values: Array) -> Array:
    return frozen(values.view(np.uint32) if values.dtype == np.int32 else values, np.uint32)


@kernel
def _sum_rows(indptr: Array, values: Array, sums: Array) -> None:
    for row in range(len(sums)):
        total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += values[entry]
        sums[row] = total


@kernel
def _copy_kept(rows: Rows, keep: Array, kept: Rows) -> None:
    size = np.uint64(0)
    for row in range(len(rows.indptr) - 1):
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            kept.indices[size] = rows.indices[entry]
            kept.values[size] = rows.values[entry]
            size += np.uint64(keep[entry])
        kept.indptr[row + 1] = size
