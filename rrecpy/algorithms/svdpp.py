"""SVD++: matrix factorisation in which a user is also described by which items they rated."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.funksvd import BIAS, KEEP_BIAS, KEEP_FACTORS, USER_BIAS_SHARE, new_states
from rrecpy.algorithms.parameters import Count, NonNegative, Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers.probing import Step, Training, cells, run, without
from rrecpy.algorithms.solvers.steps import random_factors
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows, make_rows
from rrecpy.runtime.draws import new_key, shuffled_ranks
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.simd import LANES, add_scaled, clear, copy_scaled, dot, load, padded_zeros, store
from rrecpy.runtime.threads import serial_map
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.hedged_factors import HedgedFactors
from rrecpy.scorers.products import dense_product
from rrecpy.scorers.rating_factors import Ridge, rating_factors, standardise

_PENALTY = 10
_TASK_RATINGS = 1_000_000


@register_algorithm(
    "svdpp",
    reference="Koren 2008",
    search={"k": Range(5, 128), "penalty": Range(2.0, 100.0), "learning_rate": Range(0.003, 0.03)},
    needs_ratings=True,
)
def svdpp(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 20,
    steps: Count = 20,
    learning_rate: Positive = 0.01,
    reg_coef: NonNegative = 0.02,
    penalty: NonNegative | None = None,
    tolerance: NonNegative = 0,
    min_steps: Count = 1,
) -> CoreScorer:
    """SVD++: matrix factorisation in which a user is also described by which items they rated.

    The model is mean + b_u + b_i + q_i . (p_u + sum of y_j over the user's n items / sqrt(n)), on standardised
    ratings. The descent goes user by user, and moves the y_j once for each user, by the sum of their gradients: so a
    pass costs as much as the ratings, not as their square. Regularisation is as in funksvd.

    Parameters
    ----------
    k : int
        The number of factors.
    steps : int
        The number of passes over the ratings.
    learning_rate : float
        The size of each update.
    penalty : float, optional
        The weight on the squared factors of every user and item. By default it is 10, and up to 2,000 training
        ratings are held back until the last sixth of the steps. The prediction is then bias + w * (model - bias): w is
        1 if the model clearly beats `bias` on those ratings, or else what suits them best; and it is scaled by n / 32
        for a user with n < 32 ratings. With a given penalty, the prediction is the model's own.
    reg_coef : float
        The further weight on those squares for each of the user's or item's ratings.
    tolerance : float
        Training stops once the loss changes by less than this.
    min_steps : int
        The fewest steps before `tolerance` applies.

    References
    ----------
    Koren 2008. Factorization meets the neighborhood: a multifaceted collaborative filtering model.
    """
    scale, strength = standardise(train), _PENALTY if penalty is None else penalty
    rows = _shuffled_within_rows(scale.rows, rng)
    p, q, y = (random_factors(rng, each, k, 0.03) for each in (train.user_counts, *[train.item_counts] * 2))
    states = new_states(train, learning_rate, reg_coef, strength, np.float32)
    scratch, rate = padded_zeros(3, k), np.float32(learning_rate)

    @contextmanager
    def stepper(held: Array, steps: int) -> Iterator[Step]:
        shown = without(rows, held)
        active = np.flatnonzero(shown.lengths())

        def step() -> float:
            groups = np.array_split(rng.permutation(active), train.size // _TASK_RATINGS + 1)
            squares = serial_map(lambda group: _descend(shown, group, p, q, y, *states, rate, scratch), groups)
            return math.sqrt(sum(squares) / len(shown.indices))

        yield step

    def predict(entries: Array) -> tuple[Array, Array, Array]:
        users, items = cells(rows, entries)
        tastes = p[users] + _implicit_parts(without(rows, entries), users, y)
        return users, items, states[0][users, BIAS] + states[1][items, BIAS] + np.einsum("ij,ij->i", tastes, q[items])

    probing = rng if penalty is None else None
    training = Training(stepper, predict, untrained_loss=1)
    losses, weight = run(training, train, scale, probing, steps, tolerance / scale.unit, min_steps)
    p += _implicit_parts(rows, np.arange(len(p)), y)
    ridge, terms = Ridge(strength, reg_coef, USER_BIAS_SHARE * strength), (states[0][:, BIAS], states[1][:, BIAS])
    scorer = rating_factors(train, scale, k, (p, q), terms, ridge, losses * scale.unit)
    scorer = replace(scorer, implicit_factors=y[:, :k] * scale.unit)
    return HedgedFactors.of(scorer, train, weight) if probing else scorer


def _implicit_parts(rows: Rows, users: Array, y: Array) -> Array:
    return dense_product(rows.with_values(rows.spread(np.maximum(rows.lengths(), 1) ** -0.5)), users, y)


def _shuffled_within_rows(rows: Rows, rng: Generator) -> Rows:
    order = np.zeros(len(rows.indices), np.uint32)
    shuffled_ranks(rows.indptr, new_key(rng), order)
    order += rows.spread(rows.indptr[:-1])
    return make_rows(rows.indptr, rows.indices[order], rows.values[order])


@kernel
def _descend(
    rows: Rows,
    users: Array,
    p: Array,
    q: Array,
    y: Array,
    user_states: Array,
    item_states: Array,
    rate: float,
    scratch: Array,
) -> float:
    implicit, taste, shift = scratch[0], scratch[1], scratch[2]
    squares = 0.0
    for user in users:
        first, stop = rows.indptr[user], rows.indptr[user + 1]
        norm, state = np.float32(1 / math.sqrt(stop - first)), user_states[user]
        clear(implicit)
        clear(shift)
        for entry in range(first, stop):
            add_scaled(implicit, norm, y[rows.indices[entry]])
        copy_scaled(taste, 1, implicit)
        add_scaled(taste, 1, p[user])
        for entry in range(first, stop):
            item, item_state = q[rows.indices[entry]], item_states[rows.indices[entry]]
            error = np.float32(rows.values[entry]) - item_state[BIAS] - state[BIAS] - dot(taste, item)
            state[BIAS] = state[KEEP_BIAS] * state[BIAS] + rate * error
            item_state[BIAS] = item_state[KEEP_BIAS] * item_state[BIAS] + rate * error
            _step(
                p[user],
                item,
                implicit,
                taste,
                shift,
                state[KEEP_FACTORS],
                item_state[KEEP_FACTORS],
                rate * error,
            )
            squares += error * error
        for entry in range(first, stop):
            row = y[rows.indices[entry]]
            copy_scaled(row, item_states[rows.indices[entry], KEEP_FACTORS], row)
            add_scaled(row, norm, shift)
    return squares


@inline
def _step(
    user: Array,
    item: Array,
    implicit: Array,
    taste: Array,
    shift: Array,
    keep_user: float,
    keep_item: float,
    step: float,
) -> None:
    """One rating's update. `shift` is how far the implicit part has moved, and `taste` is the user in all."""
    for start in range(0, len(user), LANES):
        q = load(item, start)
        store(item, start, keep_item * q + step * load(taste, start))
        p, moved = keep_user * load(user, start) + step * q, load(shift, start) + step * q
        store(user, start, p)
        store(shift, start, moved)
        store(taste, start, p + (moved + load(implicit, start)))
