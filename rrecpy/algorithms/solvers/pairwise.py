"""Stochastic descent on triples of a user, an item that they have, and a random one that they lack.

So that threads can share a large step with a fixed result, users are cut into G groups and items into 2G classes.
Each step pairs the classes at random, and draws an interaction's negative item from its own item's pair. Different
groups can then work on different pairs at once. G depends only on the size of the data.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.draws import new_key, random_below
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.simd import LANES, dot, load, padded_zeros, prefetch, store, total, zeros
from rrecpy.runtime.threads import parallel_map, portion, serial_map, spans
from rrecpy.runtime.values import Array, frozen

UNTRAINED_LOSS = math.log(2)
# Triples whose slopes are worked out together, so that the processor need not wait for each in turn.
BATCH = 8
_NO_ITEM = 2**32 - 1
_MOST_TRIES = 200  # Past these, the user has next to every item, and the interaction waits for another step.
_MOST_GROUPS, _LEAST_TASK, _LEAST_POOL = 8, 40_000, 200
_TASK_SAMPLES, _TURN = 200_000, 64


def make_rates(learning_rate: float, regs: list[float], moves_negative: bool) -> Array:
    """For the user, the positive and the negative item: the learning rate, and what an update keeps."""
    rates = learning_rate * np.array([1, 1, moves_negative])
    return np.array([rates, 1 - rates * regs], np.float32)


class _Negatives(NamedTuple):
    """One step's pairs of classes, and a negative item for each interaction."""

    pairs: Array
    items: Array


class Descent:
    """Passes over the interactions, which are shuffled once within the blocks of a user group and an item class."""

    def __init__(self, train: Ratings, factors: tuple[Array, Array], rates: Array, rng: np.random.Generator) -> None:
        self.rows, self.factors, self.rates, self.rng = train.rows, factors, rates, rng
        known = np.flatnonzero(train.item_counts)
        groups = 1
        while groups < min(_MOST_GROUPS, math.sqrt(train.size / _LEAST_TASK) / 2, len(known) / _LEAST_POOL / 2):
            groups *= 2
        # Dealt in order of popularity, so that the classes are alike.
        known = known[np.argsort(train.item_counts[known], kind="stable")].astype(np.uint32)
        self.members = [known[first :: 2 * groups] for first in range(2 * groups)]
        self.classes = np.zeros(len(train.items), np.uint8)
        self.classes[known] = np.arange(len(known)) % (2 * groups)

        user_groups = (self.rows.indptr[:-1].astype(np.int64) * groups // train.size).astype(np.uint8)
        blocks = self.rows.spread(user_groups) * np.uint8(2 * groups) + self.classes[self.rows.indices]
        order = rng.permutation(train.size).astype(np.uint32)
        order = order[np.argsort(blocks[order], kind="stable")]
        self.starts = np.append(0, np.cumsum(np.bincount(blocks, minlength=2 * groups * groups)))
        self.users, self.items, self.entries = train.user_positions()[order], self.rows.indices[order], order
        self.spans = spans(self.rows.lengths(), _TASK_SAMPLES)
        self.negatives, draws = self._plan_draws()
        with portion(0):
            parallel_map(operator.call, draws)

    def step(self) -> float:
        """Visit each interaction once, and return the mean log loss. Spare threads draw for the next step."""
        current, (self.negatives, draws) = self.negatives, self._plan_draws()
        jobs: list[Callable[[], Any]] = [partial(self._rounds, current), *draws]
        return parallel_map(operator.call, jobs)[0] / len(self.users)

    def _plan_draws(self) -> tuple[_Negatives, list[Callable[[], Any]]]:
        pairs, key = self.rng.permutation(len(self.members)).reshape(-1, 2), new_key(self.rng)
        pool = np.concatenate([self.members[each] for each in pairs.ravel()])
        sizes = np.array([len(self.members[first]) + len(self.members[second]) for first, second in pairs])
        bounds = np.empty((len(self.members), 2), np.uint32)
        bounds[pairs] = np.column_stack([np.cumsum(sizes) - sizes, sizes])[:, None]
        negatives = np.empty_like(self.items)

        def draw(start: int, stop: int) -> None:
            is_own = np.zeros(len(self.classes), bool)
            _draw(self.rows, start, stop, self.classes, bounds, pool, key, is_own, negatives)

        return _Negatives(pairs, negatives), [partial(draw, *span) for span in self.spans]

    def _rounds(self, negatives: _Negatives) -> float:
        groups = len(negatives.pairs)

        def descend(shift: int, group: int) -> float:
            blocks = 2 * groups * group + negatives.pairs[(group + shift) % groups]
            ends = self.starts[blocks[:, None] + (0, 1)]
            triples = np.empty((np.diff(ends).sum(), 3), np.uint32)
            _merge(self.users, self.items, self.entries, negatives.items, ends, triples)
            return _descend(triples, *self.factors, self.rates, np.empty(BATCH, np.float32))

        return sum(serial_map(lambda shift: sum(parallel_map(partial(descend, shift), range(groups))), range(groups)))


def fit_users(rows: Rows, is_known: Array, item_factors: Array, learning_rate: float, reg: float, steps: int) -> Array:
    """Factors for new users, with the items' held still. A user's draws depend on their own items alone."""
    factors = padded_zeros(len(rows.indptr) - 1, item_factors.shape[1], item_factors.dtype)
    pool, rates = np.flatnonzero(is_known).astype(np.uint32), (learning_rate, 1 - learning_rate * reg)

    def fit(span: tuple[int, int]) -> None:
        _fit_users(rows, *span, pool, np.zeros(len(is_known), bool), frozen(item_factors), *rates, steps, factors)

    parallel_map(fit, spans(rows.lengths() * steps + 1, _TASK_SAMPLES))
    return factors


@inline
def _mark(rows: Rows, user: int, is_own: Array, value: bool) -> None:
    for entry in range(rows.indptr[user], rows.indptr[user + 1]):
        is_own[rows.indices[entry]] = value


@inline
def _lacking_item(pool: Array, first: int, size: int, is_own: Array, key: int, number: int) -> int:
    counter = number * _MOST_TRIES
    while True:
        item = pool[np.uint64(first) + random_below(key, counter, size)]
        if not is_own[item]:
            return item
        counter += 1
        if counter == (number + 1) * _MOST_TRIES:
            return np.uint32(_NO_ITEM)  # type: ignore[return-value]


@inline
def _odds_against(margin: float) -> float:
    return math.exp(min(-margin, np.float32(60)))  # type: ignore[arg-type]


@kernel
def _draw(
    rows: Rows,
    start: int,
    stop: int,
    classes: Array,
    bounds: Array,
    pool: Array,
    key: int,
    is_own: Array,
    negatives: Array,
) -> None:
    """For each interaction, an item that its user lacks, from the part of the pool that `bounds` gives its class."""
    for user in range(start, stop):
        _mark(rows, user, is_own, True)
        for entry in range(rows.indptr[user], rows.indptr[user + 1]):
            own = bounds[classes[rows.indices[entry]]]
            negatives[entry] = _lacking_item(pool, own[0], own[1], is_own, key, np.int64(entry))
        _mark(rows, user, is_own, False)


@kernel
def _merge(users: Array, items: Array, entries: Array, negatives: Array, ends: Array, triples: Array) -> None:
    """The triples of two blocks, in turns: a long run of one class would leave its items ahead of the other's."""
    size, turns = np.uint64(0), len(triples) // _TURN + 1
    for turn in range(turns):
        for block in range(2):
            first, length = ends[block, 0], ends[block, 1] - ends[block, 0]
            for at in range(np.uint64(first + length * turn // turns), np.uint64(first + length * (turn + 1) // turns)):
                triples[size, 0], triples[size, 1], triples[size, 2] = users[at], items[at], negatives[entries[at]]
                size += np.uint64(1)


@kernel
def _descend(triples: Array, user_factors: Array, item_factors: Array, rates: Array, slopes: Array) -> float:
    loss, odds = 0.0, 1.0
    for first in range(0, len(triples), BATCH):
        batch, coming = triples[first : first + BATCH], triples[first + BATCH : first + 2 * BATCH]
        for place in range(len(batch)):
            margins = zeros(user_factors)
            if batch[place, 2] != _NO_ITEM:
                p, q, other = _rows_of(batch[place], user_factors, item_factors)
                for start in range(0, len(p), LANES):
                    margins += load(p, start) * (load(q, start) - load(other, start))
            slopes[place] = total(margins)
        for place in range(len(batch)):
            if place < len(coming) and coming[place, 2] != _NO_ITEM:
                p, q, other = _rows_of(coming[place], user_factors, item_factors)
                for start in range(0, len(p), LANES):
                    prefetch(p, start), prefetch(q, start), prefetch(other, start)
            against = _odds_against(slopes[place])
            slopes[place] = against / (np.float32(1) + against)
            # The logarithm of a running product saves one for each sample.
            odds *= 1.0 + against * (batch[place, 2] != _NO_ITEM)
            if odds > 1e200:
                loss, odds = loss + math.log(odds), 1.0
        for place in range(len(batch)):
            if batch[place, 2] != _NO_ITEM:
                p, q, other = _rows_of(batch[place], user_factors, item_factors)
                _update(p, q, other, slopes[place], rates)
    return loss + math.log(odds)


@inline
def _rows_of(triple: Array, user_factors: Array, item_factors: Array) -> tuple[Array, Array, Array]:
    return user_factors[triple[0]], item_factors[triple[1]], item_factors[triple[2]]


@inline
def _update(user: Array, item: Array, negative: Array, slope: float, rates: Array) -> None:
    steps, keeps = (
        (slope * rates[0, 0], slope * rates[0, 1], slope * rates[0, 2]),
        (rates[1, 0], rates[1, 1], rates[1, 2]),
    )
    for start in range(0, len(user), LANES):
        p, q, other = load(user, start), load(item, start), load(negative, start)
        store(user, start, keeps[0] * p + steps[0] * (q - other))
        store(item, start, keeps[1] * q + steps[1] * p)
        store(negative, start, keeps[2] * other - steps[2] * p)


@kernel
def _fit_users(
    rows: Rows,
    start: int,
    stop: int,
    pool: Array,
    is_own: Array,
    item_factors: Array,
    rate: float,
    keep: float,
    steps: int,
    factors: Array,
) -> None:
    for user in range(start, stop):
        items, p = rows.indices[rows.indptr[user] : rows.indptr[user + 1]], factors[user]
        _mark(rows, user, is_own, True)
        for number in range(steps * len(items) if len(items) < len(pool) else 0):
            negative = _lacking_item(pool, 0, len(pool), is_own, 0, number)
            if negative != _NO_ITEM:
                q, other = item_factors[items[random_below(1, number, len(items))]], item_factors[negative]
                against = _odds_against(dot(p, q) - dot(p, other))
                step = rate * against / (1 + against)
                for at in range(0, len(p), LANES):
                    store(p, at, keep * load(p, at) + step * (load(q, at) - load(other, at)))
        _mark(rows, user, is_own, False)
