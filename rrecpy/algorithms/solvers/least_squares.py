"""One half of alternating least squares: every row's factors, given the other side's, by conjugate gradients.

Row u minimises   sum over its entries of weight * (target - x . v_i)^2
                + sum over its empty cells of (missing[u] + other_missing[i]) * (x . v_i)^2
                + penalties[u] * sum over columns c of penalty_shape[c] * x[c]^2.
An entry's value is its target, with weight 1; or else its weight, with target 1. Empty cells enter through Gram
matrices, so a row costs only its entries (Hu, Koren and Volinsky 2008). A few iterations from the row's last
solution are as good as an exact solve (Takacs, Pilaszy and Tikk 2011).
"""

from typing import NamedTuple

import numpy as np

from rrecpy.algorithms.solvers.dense import inner_products, rotate
from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.simd import (
    LANES,
    add_four,
    add_scaled,
    dot,
    dot_four,
    fetch,
    load,
    padded_zeros,
    store,
    total,
    zeros,
)
from rrecpy.runtime.threads import parallel_map, portion, spans
from rrecpy.runtime.values import Array

WARM_ITERATIONS = 3
# Factors are fetched this many entries ahead: on a row's first pass, and on all if they cannot stay in the cache.
_AHEAD, _CACHED_ENTRIES = 8, 2000
_TASK_WORK = 2e6  # factor rows read x their width


class Side(NamedTuple):
    """The users or the items. A column whose `penalty_shape` is 0 is a constant, which is never changed."""

    rows: Rows
    factors: Array
    missing: Array
    penalties: Array
    penalty_shape: Array
    values_are_weights: bool = False


class _Empties(NamedTuple):
    """The Gram matrices of the empty cells, with each row's weight on each. One of them may be a `diagonal`."""

    grams: Array
    gram_weights: Array
    diagonal: Array
    diagonal_weights: Array
    # About what a row's entries add to the diagonal, in multiples of it; 0 where nothing is diagonal.
    entry_weights: Array


def make_side(rows: Rows, factors: Array, missing: Array | float, penalties: Array | float, shape: Array) -> Side:
    """A side whose arrays all have the factors' dtype and padding."""
    missing, penalties = (np.broadcast_to(each, len(factors)).astype(factors.dtype) for each in (missing, penalties))
    padded_shape = np.pad(shape, (0, factors.shape[1] - len(shape))).astype(factors.dtype)
    return Side(rows, factors, missing, penalties, padded_shape)


def exact_iterations(k: int) -> int:
    """Enough to reach rounding error; in exact arithmetic k would do."""
    return 4 * k + 10


def alternate(users: Side, items: Side, iterations: int, *, afresh: bool = False, turning: bool = False) -> float:
    """Solve for the users and then for the items. Returns the whole objective, per rating.

    `afresh` starts each row from 0. Then, as with a direct solve, equal rows get equal bits and empty ones stay 0.
    `turning` is as in `solve`.
    """
    for own, other in ((users, items), (items, users)):
        if afresh:
            own.factors[:] = 0
        with portion(0.5):
            objective = solve(own, other, iterations, turning=turning)
    penalty = users.penalties @ (np.square(users.factors) @ users.penalty_shape)
    return (objective + float(penalty)) / len(users.rows.values)


def solve(own: Side, other: Side, iterations: int, *, turning: bool = False) -> float:
    """Improve `own.factors` in place, and return the sum of the rows' objectives.

    `turning` first rotates the factors of both sides so that a Gram matrix is diagonal. That changes no score,
    and no penalty if all columns in use have the same; but it spares each iteration a product with that matrix,
    and the diagonal is a good preconditioner.
    """
    width, dtype = own.factors.shape[1], own.factors.dtype
    empties, tolerance = _empties(own, other, turning), (10 * np.finfo(dtype).eps) ** 2

    def solve_span(span: tuple[int, int]) -> float:
        return _solve_rows(own, other, empties, *span, iterations, tolerance, padded_zeros(5, width, dtype))

    costs = (own.rows.lengths() + 4 + len(empties.grams) * width / 2) * width
    return sum(parallel_map(solve_span, spans(costs, _TASK_WORK * WARM_ITERATIONS / iterations)))


def _empties(own: Side, other: Side, turning: bool) -> _Empties:
    (size, width), dtype = own.factors.shape, own.factors.dtype
    grams, weights = [], []
    if own.missing.any():
        grams.append(inner_products(other.factors, other.factors))
        weights.append(own.missing)
    if other.missing.any():
        grams.append(inner_products(other.factors * other.missing[:, None], other.factors))
        weights.append(np.ones_like(own.missing))
    diagonal, diagonal_weights, entry_weights = np.zeros(width, dtype), np.zeros(size, dtype), np.zeros(size, dtype)
    if turning and grams:
        k, turn = np.count_nonzero(own.penalty_shape), np.eye(width)
        values, axes = np.linalg.eigh(grams.pop(0)[:k, :k])
        diagonal[:k], turn[:k, :k], diagonal_weights = np.maximum(values[::-1], 0), axes[:, ::-1], weights.pop(0)
        rotate([own.factors, other.factors], turn)
        grams = [turn.T @ gram @ turn for gram in grams]
        share = 1 / len(other.factors) if own.missing.any() else 1 / other.missing.sum()
        entry_weights[:] = own.rows.lengths() * share
    dense = padded_zeros(len(grams) * width, width, dtype).reshape(len(grams), width, width)
    dense[:] = np.reshape(grams, dense.shape)
    return _Empties(
        dense, np.array(weights, dtype).reshape(len(grams), size), diagonal, diagonal_weights, entry_weights
    )


@kernel
def _solve_rows(
    own: Side, other: Side, empties: _Empties, start: int, stop: int, iterations: int, tolerance: float, scratch: Array
) -> float:
    gradient, direction, curvature, ridge, scales = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    objective = 0.0
    for row in range(start, stop):
        solution = own.factors[row]
        _set_diagonals(own, empties, row, ridge, scales)
        objective += _half_gradient(own, other, empties, row, ridge, solution, 1, gradient)
        size = _scaled_square(gradient, scales)
        negligible, keep = tolerance * size + 1e-36, size - size
        for _ in range(iterations):
            if size <= negligible:
                break
            for at in range(0, len(direction), LANES):
                store(direction, at, keep * load(direction, at) + load(scales, at) * load(gradient, at))
            length = size / _half_gradient(own, other, empties, row, ridge, direction, 0, curvature)
            add_scaled(solution, -length, direction)
            add_scaled(gradient, -length, curvature)
            objective -= length * size
            size, last_size = _scaled_square(gradient, scales), size
            keep = size / last_size
    return objective


@inline
def _set_diagonals(own: Side, empties: _Empties, row: int, ridge: Array, scales: Array) -> None:
    """The part of the row's Hessian that is diagonal, and the preconditioner, which is 0 for a constant."""
    penalty, weight, guess = own.penalties[row], empties.diagonal_weights[row], empties.entry_weights[row]
    one = ridge.dtype.type(1)
    for at in range(0, len(ridge), LANES):
        shape, diagonal = load(own.penalty_shape, at), load(empties.diagonal, at)
        store(ridge, at, penalty * shape + weight * diagonal)
        store(scales, at, shape / (load(ridge, at) + guess * diagonal + one * 1e-20) if guess else shape)


@inline
def _scaled_square(vector: Array, scales: Array) -> float:
    squares = zeros(vector)
    for at in range(0, len(vector), LANES):
        squares += load(vector, at) * load(scales, at) * load(vector, at)
    return total(squares)


@inline
def _half_gradient(
    own: Side, other: Side, empties: _Empties, row: int, ridge: Array, point: Array, with_values: int, result: Array
) -> float:
    """Half the gradient of the row's objective at `point`, into `result`; returns the objective.

    Without the values, the gradient is the Hessian's product with `point`.
    """
    for start in range(0, len(point), LANES):
        store(result, start, load(ridge, start) * load(point, start))
    for index in range(len(empties.grams)):
        gram, weight = empties.grams[index], empties.gram_weights[index, row]
        for c in range(0, len(point), 4):
            factors = (weight * point[c], weight * point[c + 1], weight * point[c + 2], weight * point[c + 3])
            add_four(result, factors, (gram[c], gram[c + 1], gram[c + 2], gram[c + 3]))
    constant = _add_entries(own, other, row, point, with_values, result)
    return dot(result, point) + constant


@inline
def _add_entries(own: Side, other: Side, row: int, point: Array, with_values: int, result: Array) -> float:
    """The entries' part of the gradient, four at a time. Returns what `result . point` lacks of the objective."""
    first, last = np.int64(own.rows.indptr[row]), np.int64(own.rows.indptr[row + 1])
    columns, factors, lacking = own.rows.indices, other.factors, 0.0
    is_fetching = with_values or last - first > _CACHED_ENTRIES
    for at in range(first, last - 3, 4):
        if is_fetching and at + _AHEAD + 4 <= len(columns):
            for ahead in range(at + _AHEAD, at + _AHEAD + 4):
                fetch(factors[columns[np.uint64(ahead)]])
        a, b, c, d = np.uint64(at), np.uint64(at + 1), np.uint64(at + 2), np.uint64(at + 3)
        rows = (factors[columns[a]], factors[columns[b]], factors[columns[c]], factors[columns[d]])
        scores = dot_four(point, rows)
        pull_a, lack_a = _pull(own, other, row, a, scores[0], with_values)
        pull_b, lack_b = _pull(own, other, row, b, scores[1], with_values)
        pull_c, lack_c = _pull(own, other, row, c, scores[2], with_values)
        pull_d, lack_d = _pull(own, other, row, d, scores[3], with_values)
        add_four(result, (pull_a, pull_b, pull_c, pull_d), rows)
        lacking += (lack_a + lack_b) + (lack_c + lack_d)
    for at in range(last - (last - first) % 4, last):
        if is_fetching and at + _AHEAD < len(columns):
            fetch(factors[columns[np.uint64(at + _AHEAD)]])
        a = np.uint64(at)
        pull_a, lack_a = _pull(own, other, row, a, dot(point, factors[columns[a]]), with_values)
        add_scaled(result, pull_a, factors[columns[a]])
        lacking += lack_a
    return lacking


@inline
def _pull(own: Side, other: Side, row: int, entry: int, score: float, with_values: int) -> tuple[float, float]:
    """An entry's coefficient in the gradient, and the rest of its squared error."""
    value, one = own.rows.values[entry], type(score)(1)
    weight = type(score)(value) if own.values_are_weights else one
    # The Gram matrices have counted it as an empty cell.
    pull = (weight - own.missing[np.uint64(row)] - other.missing[own.rows.indices[entry]]) * score
    if not with_values:
        return pull, 0.0
    return pull - type(score)(value), value * ((1.0 if own.values_are_weights else value) - score)
