"""The inverse of a large positive definite matrix, in place."""

import numpy as np

from rrecpy.runtime.simd import padded
from rrecpy.runtime.threads import parallel_map, serial_map
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import Diverged

_WIDTH = 2048  # A product of this many columns is still in the cache when it is subtracted.


def inversion_bytes(size: int, dtype: type) -> float:
    """The memory for a matrix with padded rows, and for inverting it."""
    return float(size) * (padded(size) + _tile(size)) * np.dtype(dtype).itemsize


def _tile(size: int) -> int:
    # Larger tiles pass over the matrix fewer times, but waste more work along its diagonal.
    return 256 if size < 8000 else 512


def negate_and_invert(matrix: Array) -> None:
    """Replace a positive definite matrix by minus its inverse, with the sweep operator (Goodnight 1979) on tiles.

    It takes as many operations as LAPACK's Cholesky inverse, but as matrix products that threads can share in a
    fixed way and that Ctrl-C can come between. Only the lower triangle is read, and kept up to date
    until the end.
    """
    import scipy.linalg

    tile = _tile(len(matrix))
    tiles = [slice(start, min(start + tile, len(matrix))) for start in range(0, len(matrix), tile)]

    def sweep(pivot: slice) -> None:
        column = np.concatenate([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
        root, failed = scipy.linalg.lapack.dpotrf(matrix[pivot, pivot].astype(np.float64), lower=True)
        if failed:
            raise Diverged("The regression has no stable solution with so small a penalty. Raise reg_coef.")
        inverse_root = scipy.linalg.lapack.dtrtri(root, lower=True)[0]
        inverse = (inverse_root.T @ inverse_root).astype(matrix.dtype)

        def update(rows: slice) -> None:
            multipliers = column[rows] @ inverse
            for start in range(0, rows.stop, _WIDTH):
                part = slice(start, min(start + _WIDTH, rows.stop))
                matrix[rows, part] -= multipliers @ column[part].T
            if rows.start > pivot.start:
                matrix[rows, pivot] = multipliers
            else:
                matrix[pivot, rows] = multipliers.T

        parallel_map(update, [rows for rows in reversed(tiles) if rows != pivot])
        matrix[pivot, pivot] = -inverse

    def mirror(rows: slice) -> None:
        for columns in tiles[: rows.start // tile]:
            matrix[columns, rows] = matrix[rows, columns].T

    serial_map(sweep, tiles)
    parallel_map(mirror, tiles)
