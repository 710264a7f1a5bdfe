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
    fetch,
    load,
    padded_zeros,
    store,
)
from rrecpy.runtime.threads import parallel_map, spans
from rrecpy.runtime.values import Array

WARM_ITERATIONS = 3
# Factors are fetched this many entries ahead: on a row's first pass, and on all if they cannot stay in the cache.
_AHEAD, _CACHED_ENTRIES = 12, 2000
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


def alternate(users: Side, items: Side, iterations: int, *, afresh: bool = False) -> float:
    """Solve for the users and then for the items. Returns the whole objective, per rating.

    `afresh` starts each row from 0. Then, as with a direct solve, equal rows get equal bits and empty ones stay 0.
    """
    for own, other in ((users, items), (items, users)):
        if afresh:
            own.factors[:] = 0
        objective = solve(own, other, iterations)
    penalty = users.penalties @ (np.square(users.factors) @ users.penalty_shape)
    return (objective + float(penalty)) / len(users.rows.values)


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
    span = slice(own.rows.indptr[row], own.rows.indptr[row + 1])
    columns, values, factors = own.rows.indices[span], own.rows.values[span], other.factors
    weight, lacking = point.dtype.type(1) - own.missing[row], 0.0
    for at in range(0, len(columns) - 3, 4):
        if at + _AHEAD + 4 <= len(columns) and (with_values or len(columns) > _CACHED_ENTRIES):
            for ahead in range(at + _AHEAD, at + _AHEAD + 4):
                fetch(factors[columns[ahead]])
        a, b, c, d = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
        rows = (factors[a], factors[b], factors[c], factors[d])
        scores = dot_four(point, rows)
        pull_a, lack_a = _pull(weight - other.missing[a], scores[0], values[at], with_values)
        pull_b, lack_b = _pull(weight - other.missing[b], scores[1], values[at + 1], with_values)
        pull_c, lack_c = _pull(weight - other.missing[c], scores[2], values[at + 2], with_values)
        pull_d, lack_d = _pull(weight - other.missing[d], scores[3], values[at + 3], with_values)
        add_four(result, (pull_a, pull_b, pull_c, pull_d), rows)
        lacking += (lack_a + lack_b) + (lack_c + lack_d)
    for at in range(len(columns) // 4 * 4, len(columns)):
        a = columns[at]
        pull_a, lack_a = _pull(weight - other.missing[a], dot(point, factors[a]), values[at], with_values)
        add_scaled(result, pull_a, factors[a])
        lacking += lack_a
    return lacking


@inline
def _pull(weight: float, score: float, value: float, with_values: int) -> tuple[float, float]:
    """An entry's coefficient in the gradient, and the rest of its squared error. The Gram matrices have counted it
    as an empty cell, so `weight` is 1 less that cell's weight."""
    if not with_values:
        return weight * score, 0.0
    return weight * score - type(score)(value), value * (value - score)
