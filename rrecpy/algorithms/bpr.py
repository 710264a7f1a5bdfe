"""Bayesian personalised ranking."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, Flag, NonNegative, Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers.steps import iterate, random_factors
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.draws import new_key, random_below
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.simd import LANES, fetch, load, padded_zeros, store, total, zeros
from rrecpy.runtime.threads import parallel_map, portion, serial_map, spans
from rrecpy.runtime.values import Array, stored
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.factors import RankingFactors, ranking_terms

_NO_ITEM = 2**32 - 1
_TASK_SAMPLES = 200_000
_AHEAD = 6  # How many samples ahead factors are fetched.


@stored("pairwise factors")
@dataclass(frozen=True, eq=False)
class PairwiseFactors(RankingFactors):
    """A new user's factors come from the same descent, with the items' held still."""

    learning_rate: float
    reg_u: float
    steps: int

    def for_users(self, history: Ratings) -> CoreScorer:
        is_known = np.isfinite(self.item_terms)
        history = history.where(is_known[history.rows.indices])
        factors = padded_zeros(len(history.users), self.k), self.item_factors.copy()
        if history.size:
            rates = _rates(self.learning_rate, (self.reg_u, 0, 0), (True, False, False))
            step = _descent(history.rows, is_known, factors, rates, np.random.default_rng(0))
            iterate(step, self.steps, 0, 1)
        return self.with_users(history, factors[0])


@register_algorithm(
    "bpr",
    task="ranking",
    reference="Rendle, Freudenthaler, Gantner and Schmidt-Thieme 2009",
    search={
        "k": Range(16, 128),
        "learning_rate": Range(0.01, 0.1),
        **dict.fromkeys(("reg_u", "reg_i", "reg_j"), Range(0.001, 0.05)),
    },
)
def bpr(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 64,
    steps: Count = 100,
    learning_rate: Positive = 0.03,
    reg_u: NonNegative = 0.01,
    reg_i: NonNegative = 0.01,
    reg_j: NonNegative = 0.01,
    update_j: Flag = True,
    random_init: Flag = True,
    tolerance: NonNegative = 0,
    min_steps: Count = 1,
) -> CoreScorer:
    """p_u . q_i, fitted so that sigmoid(p_u . (q_i - q_j)) is high for each interaction i and a random other item j.

    A step visits each interaction once. Without `random_init` the start is the same for every seed: it is not
    constant, because equal factors would stay equal for ever.
    """
    source = rng if random_init else np.random.default_rng(0)
    factors = (
        random_factors(source, train.user_counts, k, 0.01),
        random_factors(source, train.item_counts, k, 0.01),
    )
    rates = _rates(learning_rate, (reg_u, reg_i, reg_j), (True, True, update_j))
    step = _descent(train.rows, train.item_counts > 0, factors, rates, rng)
    losses = iterate(step, steps, tolerance, min_steps, untrained_loss=math.log(2))
    state = (*factors, *ranking_terms(train), learning_rate, reg_u, steps)
    return PairwiseFactors(len(train.items), k, *state, losses=losses)


def _rates(learning_rate: float, regs: tuple[float, ...], moves: tuple[bool, ...]) -> Array:
    """For the user, the positive and the negative item: the learning rate, and what an update keeps."""
    rates = learning_rate * np.array(moves)
    return np.array([rates, 1 - rates * regs], np.float32)


def _descent(
    rows: Rows, is_known: Array, factors: tuple[Array, Array], rates: Array, rng: Generator
) -> Callable[[], float]:
    """A function that makes one pass over the interactions, in one shuffled order, and returns the mean log loss."""
    size, pool = len(rows.indices), np.flatnonzero(is_known).astype(np.uint32)
    order = rng.permutation(size).astype(np.uint32)
    users, items = rows.spread(np.arange(len(factors[0]), dtype=np.uint32))[order], rows.indices[order]
    user_spans, parts = (
        spans(rows.lengths(), _TASK_SAMPLES),
        [slice(at, at + _TASK_SAMPLES) for at in range(0, size, _TASK_SAMPLES)],
    )

    def draw() -> Array:
        negatives, key, is_own = np.empty(size, np.uint32), new_key(rng), np.zeros(len(is_known), bool)
        with portion(0):
            serial_map(lambda span: _draw(rows, *span, pool, key, is_own, negatives), user_spans)
        return negatives.take(order)

    drawn = draw()

    def descend() -> float:
        return sum(serial_map(lambda part: _descend(users[part], items[part], drawn[part], *factors, rates), parts))

    def step() -> float:
        nonlocal drawn
        # The descent cannot be shared, but a second thread can draw the next step's negatives meanwhile.
        jobs: list[Callable[[], Any]] = [descend, draw]
        loss, drawn = parallel_map(lambda job: job(), jobs)
        return loss / size

    return step


@kernel
def _draw(rows: Rows, start: int, stop: int, pool: Array, key: int, is_own: Array, negatives: Array) -> None:
    """For each interaction, an item of the pool that its user does not have."""
    counter = np.int64(start) << 32
    for user in range(start, stop):
        first, last = rows.indptr[user], rows.indptr[user + 1]
        for entry in range(first, last):
            is_own[rows.indices[entry]] = True
            negatives[entry] = _NO_ITEM
        filled = np.uint64(first)
        while filled < last and last - first < len(pool):
            counter += 1
            negatives[filled] = item = pool[random_below(key, counter, len(pool))]
            filled += np.uint64(not is_own[item])
        for own in range(first, last):
            is_own[rows.indices[own]] = False


@kernel
def _descend(
    users: Array, items: Array, negatives: Array, user_factors: Array, item_factors: Array, rates: Array
) -> float:
    loss, odds = 0.0, 1.0
    for sample in range(len(users)):
        ahead = min(sample + _AHEAD, len(users) - 1)
        if negatives[ahead] != _NO_ITEM:
            fetch(user_factors[users[ahead]])
            fetch(item_factors[items[ahead]])
            fetch(item_factors[negatives[ahead]])
        if negatives[sample] == _NO_ITEM:
            continue
        p, q, other = (
            user_factors[users[sample]],
            item_factors[items[sample]],
            item_factors[negatives[sample]],
        )
        margins = zeros(p)
        for start in range(0, len(p), LANES):
            margins += load(p, start) * (load(q, start) - load(other, start))
        against = math.exp(min(-total(margins), np.float32(60)))
        _step(p, q, other, against / (np.float32(1) + against), rates)
        # The logarithm of a running product saves one for each sample.
        odds *= 1.0 + against
        if odds > 1e200:
            loss, odds = loss + math.log(odds), 1.0
    return loss + math.log(odds)


@inline
def _step(user: Array, item: Array, negative: Array, slope: float, rates: Array) -> None:
    steps, keeps = (
        (slope * rates[0, 0], slope * rates[0, 1], slope * rates[0, 2]),
        (rates[1, 0], rates[1, 1], rates[1, 2]),
    )
    for start in range(0, len(user), LANES):
        p, q, other = load(user, start), load(item, start), load(negative, start)
        store(user, start, keeps[0] * p + steps[0] * (q - other))
        store(item, start, keeps[1] * q + steps[1] * p)
        store(negative, start, keeps[2] * other - steps[2] * p)
