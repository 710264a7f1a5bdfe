"""Matrix factorisation by stochastic gradient descent, on all factors at once."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, Flag, NonNegative, Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers.probing import Step, Training, run
from rrecpy.algorithms.solvers.steps import random_factors
from rrecpy.algorithms.solvers.strata import Passes, Strata, next_block, shuffled
from rrecpy.data.ratings import Ratings
from rrecpy.runtime.jit import kernel
from rrecpy.runtime.rounds import finish
from rrecpy.runtime.simd import LANES, load, multiply_add, prefetch, store, total, width_of, zeros
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.hedged_factors import HedgedFactors
from rrecpy.scorers.rating_factors import Ridge, rating_factors, standardise

# The columns of a user's or item's state: its bias, and what an update keeps of the bias and of the factors.
BIAS, KEEP_BIAS, KEEP_FACTORS = range(3)
# A user's bias shows in a few ratings and changes no list. An item's decides lists, and if it were held back as
# little, items that a few people loved would head them all.
USER_BIAS_SHARE, _ITEM_BIAS_SHARE = 0.25, 2
_PENALTY = 8
_AHEAD = 24  # How many ratings ahead factors are fetched.


@register_algorithm(
    "funksvd",
    reference="Funk 2006; Koren, Bell and Volinsky 2009",
    search={"k": Range(5, 128), "penalty": Range(2.0, 100.0), "learning_rate": Range(0.003, 0.03)},
    needs_ratings=True,
)
def funksvd(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 40,
    steps: Count = 60,
    learning_rate: Positive = 0.01,
    reg_coef: NonNegative = 0.03,
    penalty: NonNegative | None = None,
    biases: Flag = True,
    tolerance: NonNegative = 0,
    min_steps: Count = 1,
) -> CoreScorer:
    """Matrix factorisation of the ratings by stochastic gradient descent.

    The model is mean + b_u + b_i + p_u . q_i, fitted to standardised ratings in a shuffled order. The squared factors
    of a user or item with n ratings weigh `penalty` + n * `reg_coef`. A user's bias takes a quarter of `penalty`, and
    an item's twice it.

    Parameters
    ----------
    k : int
        The number of factors.
    steps : int
        The number of passes over the ratings.
    learning_rate : float
        The size of each update.
    penalty : float, optional
        The weight on the squared factors of every user and item. By default it is 8, and up to 2,000 training
        ratings are held back until the last sixth of the steps. The prediction is then bias + w * (model - bias): w is
        1 if the model clearly beats `bias` on those ratings, or else what suits them best; and it is scaled by n / 32
        for a user with n < 32 ratings. With a given penalty, the prediction is the model's own.
    reg_coef : float
        The further weight on those squares for each of the user's or item's ratings.
    biases : bool
        Whether to fit b_u and b_i. Without them, the prediction is the model's own.
    tolerance : float
        Training stops once the loss changes by less than this.
    min_steps : int
        The fewest steps before `tolerance` applies.

    References
    ----------
    Funk 2006. Netflix update: try this at home.
    Koren, Bell and Volinsky 2009. Matrix factorization techniques for recommender systems.
    """
    scale, strength = standardise(train), _PENALTY if penalty is None else penalty
    strata = shuffled(train, scale.rows, rng, np.float32)
    p, q = random_factors(rng, train.user_counts, k, 0.05), random_factors(rng, train.item_counts, k, 0.05)
    states = new_states(train, learning_rate, reg_coef, strength, np.float32)
    descend = descent(strata, (p, q), states, (learning_rate, learning_rate * biases, 0), np.zeros(1, np.float32))

    @contextmanager
    def stepper(held: Array, steps: int) -> Iterator[Step]:
        ratings, strata.values[held] = strata.values[held], np.nan
        yield strata.passes(descend, steps, tolerance > 0, len(held)).__next__
        strata.values[held] = ratings

    def predict(entries: Array) -> tuple[Array, Array, Array]:
        users, items = strata.users[entries], strata.items[entries]
        return users, items, states[0][users, BIAS] + states[1][items, BIAS] + np.einsum("ij,ij->i", p[users], q[items])

    probing = rng if penalty is None and biases else None
    training = Training(stepper, predict, untrained_loss=1)
    losses, weight = run(training, train, scale, probing, steps, tolerance / scale.unit, min_steps)
    ridge = Ridge(strength, reg_coef, USER_BIAS_SHARE * strength if biases else None)
    terms = states[0][:, BIAS], states[1][:, BIAS]
    scorer = rating_factors(train, scale, k, (p, q), terms, ridge, losses * scale.unit)
    return HedgedFactors.of(scorer, train, weight) if probing else scorer


def new_states(
    train: Ratings, learning_rate: float, reg_coef: float, penalty: float, dtype: type
) -> tuple[Array, Array]:
    """The users' and the items' states, with biases of 0. The penalty is spread over each one's ratings."""
    states: tuple[Array, Array] = np.zeros((len(train.users), 4), dtype), np.zeros((len(train.items), 4), dtype)
    sides = zip(states, (train.user_counts, train.item_counts), (USER_BIAS_SHARE, _ITEM_BIAS_SHARE), strict=True)
    for state, counts, bias_share in sides:
        for column, share in ((KEEP_BIAS, bias_share), (KEEP_FACTORS, 1)):
            state[:, column] = np.maximum(0, 1 - learning_rate * (reg_coef + share * penalty / np.maximum(counts, 1)))
    return states


def descent(
    strata: Strata, factors: tuple[Array, Array], states: tuple[Array, Array], rates: tuple[float, ...], mean: Array
) -> Callable[[Passes], None]:
    """`rates` are those of the factors, the biases and `mean[0]`. A mean that moves needs a single block."""
    arguments = (
        *strata[1:],
        *factors,
        *(each.reshape(-1) for each in states),
        np.array(rates, mean.dtype),
        mean,
        width_of(factors[0]),
    )
    return lambda passes: _descend(passes, *arguments)


@kernel
def _descend(
    passes: Passes,
    users: Array,
    items: Array,
    ratings: Array,
    user_factors: Array,
    item_factors: Array,
    user_states: Array,
    item_states: Array,
    rates: Array,
    mean: Array,
    width: tuple[int, ...],
) -> None:
    rate, bias_rate, mean_rate = rates[0], rates[1], rates[2]
    # Rows are found by sizes that the compiler knows, which spares a tenth of the instructions.
    size, last = len(width) * LANES, np.uint64(len(ratings) - 1)
    task, start, stop = next_block(passes)
    while task >= 0:
        squares, offset = rates.dtype.type(0), mean[0]
        for entry in range(start, stop):
            ahead = min(entry + np.uint64(_AHEAD), last)
            user, item = np.int64(users[ahead]), np.int64(items[ahead])
            for lane in range(0, size, LANES):
                prefetch(user_factors, user * size + lane)
                prefetch(item_factors, item * size + lane)
            if math.isnan(ratings[entry]):  # Held back.
                continue
            user, item = np.int64(users[entry]), np.int64(items[entry])
            p, q, u, i = user * size, item * size, 4 * user, 4 * item
            products = zeros(user_factors)
            for lane in range(0, size, LANES):
                products += load(user_factors, p + lane) * load(item_factors, q + lane)
            user_bias, item_bias = user_states[u + BIAS], item_states[i + BIAS]
            error = ratings[entry] - user_bias - item_bias - total(products) - offset
            offset = multiply_add(mean_rate, error, offset)
            user_states[u + BIAS] = multiply_add(user_states[u + KEEP_BIAS], user_bias, bias_rate * error)
            item_states[i + BIAS] = multiply_add(item_states[i + KEEP_BIAS], item_bias, bias_rate * error)
            keep_user, keep_item, step = user_states[u + KEEP_FACTORS], item_states[i + KEEP_FACTORS], rate * error
            for lane in range(0, size, LANES):
                old_p, old_q = load(user_factors, p + lane), load(item_factors, q + lane)
                store(user_factors, p + lane, keep_user * old_p + step * old_q)
                store(item_factors, q + lane, keep_item * old_q + step * old_p)
            squares = multiply_add(error, error, squares)
        if mean_rate:
            mean[0] = offset
        passes.squares[task] = squares
        finish(passes.board)
        task, start, stop = next_block(passes)
