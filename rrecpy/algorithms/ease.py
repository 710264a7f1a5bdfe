"""EASE: a dense item x item regression with a closed form."""

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.simd import padded_copy, padded_zeros
from rrecpy.runtime.threads import parallel_map, portion, serial_map
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.products import DenseLinearScorer, dense_product, gram_matrix, require_item_square

_TILE = 256
_FLOAT32_CONDITION = 2e4  # Up to this condition number, float32 keeps about four digits of the weights.
_FEW_ITEMS = 1000  # Up to here, float64 takes no time worth saving.


@register_algorithm("ease", task="ranking", reference="Steck 2019", search={"reg_coef": Range(10.0, 5000.0)})
def ease(train: Ratings, rng: Generator, *, reg_coef: Positive = 400) -> CoreScorer:
    """x_u B, where B_ij = -P_ij / P_jj off the diagonal and P is the inverse of X'X + `reg_coef` I."""
    (users, items), interactions = train.shape, train.rows.pattern()
    # The condition number is at most the largest row sum of X'X, over reg_coef.
    largest_row_sum = interactions.with_values(interactions.spread(train.user_counts)).column_totals(items)[1].max()
    dtype = np.float32 if items > _FEW_ITEMS and largest_row_sum < _FLOAT32_CONDITION * reg_coef else np.float64
    require_item_square(items, dtype)
    columns, diagonal = interactions.transposed(items), np.diag_indices(items)
    if users >= items:
        weights = _negated_inverse(columns, interactions, reg_coef, dtype)
    else:
        # With fewer users than items, invert XX' instead: P is (I - X'(XX' + reg_coef I)^-1 X) / reg_coef (Woodbury).
        half = _times(columns, _negated_inverse(interactions, columns, reg_coef, dtype))
        weights = _times(columns, padded_copy(half[:, :users].T, dtype))
        weights[diagonal] += 1
    weights[:, :items] *= -1 / weights[diagonal]
    weights[diagonal] = 0
    return DenseLinearScorer(items, interactions, weights)


def _negated_inverse(rows: Rows, transposed: Rows, reg_coef: float, dtype: type) -> Array:
    """-(rows @ transposed + reg_coef I)^-1, in padded rows."""
    with portion(0.1):
        gram = gram_matrix(rows, transposed, dtype)
    gram[np.diag_indices(len(gram))] += reg_coef
    with portion(0.8):
        _negate_and_invert(gram[:, : len(gram)])
    return gram


def _times(left: Rows, right: Array) -> Array:
    """left @ right, in padded rows."""
    rows = np.arange(len(left.indptr) - 1)
    product = padded_zeros(len(rows), right.shape[1], right.dtype)

    def fill(start: int) -> None:
        product[start : start + _TILE] = dense_product(left, rows[start : start + _TILE], right)

    parallel_map(fill, range(0, len(rows), _TILE))
    return product


def _negate_and_invert(matrix: Array) -> None:
    """Replace a positive definite matrix by minus its inverse, with the sweep operator (Goodnight 1979) on tiles.

    It takes as many operations as LAPACK's Cholesky inverse, but as matrix products that threads can share in a
    fixed way and that Ctrl-C can come between. Only the lower triangle is kept up to date until the end.
    """
    import scipy.linalg

    tiles = [slice(start, min(start + _TILE, len(matrix))) for start in range(0, len(matrix), _TILE)]

    def sweep(pivot: slice) -> None:
        column = np.concatenate([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
        root = scipy.linalg.cholesky(matrix[pivot, pivot].astype(np.float64), lower=True, check_finite=False)
        inverse_root = scipy.linalg.lapack.dtrtri(root, lower=True)[0]
        inverse = (inverse_root.T @ inverse_root).astype(matrix.dtype)

        def update(rows: slice) -> None:
            multipliers = column[rows] @ inverse
            matrix[rows, : rows.stop] -= multipliers @ column[: rows.stop].T
            if rows.start > pivot.start:
                matrix[rows, pivot] = multipliers
            else:
                matrix[pivot, rows] = multipliers.T

        parallel_map(update, [rows for rows in reversed(tiles) if rows != pivot])
        matrix[pivot, pivot] = -inverse

    def mirror(rows: slice) -> None:
        for columns in tiles[: rows.start // _TILE]:
            matrix[columns, rows] = matrix[rows, columns].T

    serial_map(sweep, tiles)
    parallel_map(mirror, tiles)
