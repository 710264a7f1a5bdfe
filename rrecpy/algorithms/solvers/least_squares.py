"""One half of alternating least squares: every row's factors, given the other side's, by conjugate gradients.

Row u minimises   sum over its entries of (value - x . v_i)^2
                + sum over its empty cells of (missing[u] + other_missing[i]) * (x . v_i)^2
                + penalties[u] * sum over columns c of penalty_shape[c] * x[c]^2.
Empty cells enter through Gram matrices, so a row costs only its entries (Hu, Koren and Volinsky 2008). A few
iterations from the row's last solution are as good as an exact solve (Takacs, Pilaszy and Tikk 2011).
"""

from typing import NamedTuple

import numpy as np

from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.simd import (
    LANES,
    add_four,
    add_scaled,
    copy_scaled,
    dot,
    dot_four,
    load,
    padded_zeros,
    store,
)
from rrecpy.runtime.threads import parallel_map, spans
from rrecpy.runtime.values import Array

WARM_ITERATIONS = 3
_TASK_WORK = 2e6  # factor rows read x their width


class Side(NamedTuple):
    """The users or the items. A column whose `penalty_shape` is 0 is a constant, which is never changed."""

    rows: Rows
    factors: Array
    missing: Array
    penalties: Array
    penalty_shape: Array


def make_side(rows: Rows, factors: Array, missing: Array | float, penalties: Array | float, shape: Array) -> Side:
    """A side whose arrays all have the factors' dtype and padding."""
    per_row = (np.broadcast_to(values, len(factors)).astype(factors.dtype) for values in (missing, penalties))
    padded_shape = np.pad(shape, (0, factors.shape[1] - len(shape))).astype(factors.dtype)
    return Side(rows, factors, *per_row, padded_shape)  # type: ignore[call-arg]


def exact_iterations(k: int) -> int:
    """Enough to reach rounding error; in exact arithmetic k would do."""
    return 4 * k + 10


def alternate(users: Side, items: Side, iterations: int) -> float:
    """Solve for the users and then for the items. Returns the whole objective, per rating."""
    solve(users, items, iterations)
    penalty = users.penalties @ (np.square(users.factors) @ users.penalty_shape)
    return (solve(items, users, iterations) + float(penalty)) / len(users.rows.values)


def solve(own: Side, other: Side, iterations: int) -> float:
    """Improve `own.factors` in place, and return the sum of the rows' objectives."""
    width, dtype = own.factors.shape[1], own.factors.dtype
    grams, weights = [], []
    if own.missing.any():
        grams.append(other.factors.T @ other.factors)
        weights.append(own.missing)
    if other.missing.any():
        grams.append((other.factors.T * other.missing) @ other.factors)
        weights.append(np.ones_like(own.missing))
    empties = padded_zeros(len(grams) * width, width, dtype).reshape(len(grams), width, width)
    empties[:] = np.reshape(grams, empties.shape)
    gram_weights = np.array(weights, dtype).reshape(len(grams), len(own.factors))
    tolerance = (10 * np.finfo(dtype).eps) ** 2

    def solve_span(span: tuple[int, int]) -> float:
        scratch = padded_zeros(4, width, dtype)
        scratch[3] = own.penalty_shape > 0
        return _solve_rows(own, other, empties, gram_weights, *span, iterations, tolerance, scratch)

    costs = (own.rows.lengths() + len(grams) * width / 2) * width
    return sum(parallel_map(solve_span, spans(costs, _TASK_WORK * WARM_ITERATIONS / iterations)))


@kernel
def _solve_rows(
    own: Side,
    other: Side,
    grams: Array,
    gram_weights: Array,
    start: int,
    stop: int,
    iterations: int,
    tolerance: float,
    scratch: Array,
) -> float:
    gradient, direction, curvature, is_free = scratch[0], scratch[1], scratch[2], scratch[3]
    objective = 0.0
    for row in range(start, stop):
        solution = own.factors[row]
        objective += _half_gradient(own, other, grams, gram_weights, row, solution, 1, is_free, gradient)
        copy_scaled(direction, 1, gradient)
        size = dot(gradient, gradient)
        negligible = tolerance * size + 1e-36
        for _ in range(iterations):
            if size <= negligible:
                break
            _half_gradient(own, other, grams, gram_weights, row, direction, 0, is_free, curvature)
            length = size / dot(direction, curvature)
            add_scaled(solution, -length, direction)
            add_scaled(gradient, -length, curvature)
            objective -= length * size
            size, last_size = dot(gradient, gradient), size
            copy_scaled(direction, size / last_size, direction)
            add_scaled(direction, 1, gradient)
    return objective


@inline
def _half_gradient(
    own: Side,
    other: Side,
    grams: Array,
    gram_weights: Array,
    row: int,
    point: Array,
    with_values: int,
    is_free: Array,
    result: Array,
) -> float:
    """Half the gradient of the row's objective at `point`, into `result`; returns the objective.

    Without the values, the gradient is the Hessian's product with `point`.
    """
    for start in range(0, len(point), LANES):
        store(result, start, own.penalties[row] * load(own.penalty_shape, start) * load(point, start))
    for index in range(len(grams)):
        gram, weight = grams[index], gram_weights[index, row]
        for c in range(0, len(point), 4):
            factors = (weight * point[c], weight * point[c + 1], weight * point[c + 2], weight * point[c + 3])
            add_four(result, factors, (gram[c], gram[c + 1], gram[c + 2], gram[c + 3]))
    constant = _add_entries(own, other, row, point, with_values, result)
    objective = dot(result, point) + constant
    for start in range(0, len(point), LANES):
        store(result, start, load(result, start) * load(is_free, start))
    return objective


@inline
def _add_entries(own: Side, other: Side, row: int, point: Array, with_values: int, result: Array) -> float:
    """The entries' part of the gradient, four at a time. Returns what `result . point` lacks of the objective."""
    rows, factors = own.rows, other.factors
    confidence, real = point.dtype.type(1) - own.missing[row], point.dtype.type
    entry, stop = np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    constant = real(0)
    while entry + four <= stop:
        a, b, c, d = (
            rows.indices[entry],
            rows.indices[entry + one],
            rows.indices[entry + two],
            rows.indices[entry + three],
        )
        others = (factors[a], factors[b], factors[c], factors[d])
        scores = dot_four(point, others)
        errors = (
            (confidence - other.missing[a]) * scores[0],
            (confidence - other.missing[b]) * scores[1],
            (confidence - other.missing[c]) * scores[2],
            (confidence - other.missing[d]) * scores[3],
        )
        if with_values:
            values = (
                real(rows.values[entry]),
                real(rows.values[entry + one]),
                real(rows.values[entry + two]),
                real(rows.values[entry + three]),
            )
            errors = (
                errors[0] - values[0],
                errors[1] - values[1],
                errors[2] - values[2],
                errors[3] - values[3],
            )
            constant += (values[0] * (values[0] - scores[0]) + values[1] * (values[1] - scores[1])) + (
                values[2] * (values[2] - scores[2]) + values[3] * (values[3] - scores[3])
            )
        add_four(result, errors, others)
        entry += four
    while entry < stop:
        a = rows.indices[entry]
        score, value = dot(point, factors[a]), real(rows.values[entry] * with_values)
        add_scaled(result, (confidence - other.missing[a]) * score - value, factors[a])
        constant += value * (value - score)
        entry += one
    return constant
