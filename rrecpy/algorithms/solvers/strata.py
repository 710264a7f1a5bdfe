"""Ratings in an order that lets threads run stochastic gradient descent at once, with a fixed result.

Users and items are each cut into G groups, which cuts the ratings into G x G blocks. The G blocks on one wrapped
diagonal share no user and no item, so they can run side by side (Gemulla, Nijkamp, Haas and Sismanis 2011).
G depends only on the number of ratings. Small blocks also keep their factors in the cache.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.draws import new_key, random_below
from rrecpy.runtime.jit import kernel
from rrecpy.runtime.threads import parallel_map
from rrecpy.runtime.values import Array, frozen


class Strata(NamedTuple):
    """Ratings by block: that of user group a and item group b runs from `starts[a, b]` to `starts[a, b + 1]`."""

    starts: Array
    users: Array
    items: Array
    values: Array

    def sweep(self, descend: Callable[[int, int], float]) -> float:
        """Call `descend(start, stop)` on every block, and add up what it returns."""
        groups, starts = len(self.starts), self.starts.tolist()
        total = 0.0
        for shift in range(groups):
            blocks = [starts[group][(group + shift) % groups :] for group in range(groups)]
            total += sum(parallel_map(lambda block: descend(block[0], block[1]), blocks))
        return total


def in_given_order(train: Ratings, dtype: DTypeLike) -> Strata:
    """A single block, by user and then by item."""
    parts = train.user_positions(), train.rows.indices, train.rows.values.astype(dtype)
    return Strata(np.array([[0, train.size]]), *map(frozen, parts))


def shuffled(train: Ratings, rows: Rows, rng: np.random.Generator, dtype: DTypeLike, least_block: int) -> Strata:
    """The cells of `train`, with the values of `rows`, shuffled within blocks of at least about `least_block`."""
    groups = 1
    while train.size >= least_block * (2 * groups) ** 2:
        groups *= 2
    user_starts = np.searchsorted(_group_of(train.user_counts, groups), np.arange(groups + 1))
    item_groups, key = _group_of(train.item_counts, groups), new_key(rng)
    starts = np.zeros((groups, groups + 1), np.int64)
    users, items, values = (np.empty(train.size, kind) for kind in (np.uint32, np.uint32, dtype))

    def deal(group: int) -> None:
        filled = np.zeros(groups, np.int64)
        _deal(
            rows,
            *user_starts[group : group + 2],
            item_groups,
            key,
            starts[group],
            filled,
            users,
            items,
            values,
        )

    parallel_map(deal, range(groups))
    return Strata(starts, frozen(users), frozen(items), frozen(values))


def _group_of(counts: Array, groups: int) -> Array:
    """Runs of positions that hold equal shares of the ratings."""
    return np.minimum((np.cumsum(counts) - counts) * groups // counts.sum(), groups - 1).astype(np.uint16)


@kernel
def _deal(
    rows: Rows,
    first_user: int,
    stop_user: int,
    item_groups: Array,
    key: int,
    starts: Array,
    filled: Array,
    users: Array,
    items: Array,
    values: Array,
) -> None:
    """Deal a user group's ratings to its blocks, each to a random place among those dealt so far."""
    starts[0] = rows.indptr[first_user]
    for entry in range(rows.indptr[first_user], rows.indptr[stop_user]):
        starts[item_groups[rows.indices[entry]] + 1] += 1
    for group in range(len(filled)):
        starts[group + 1] += starts[group]
    for user in range(first_user, stop_user):
        for entry in range(rows.indptr[user], rows.indptr[user + 1]):
            group = item_groups[rows.indices[entry]]
            last = np.uint64(starts[group] + filled[group])
            filled[group] += 1
            place = np.uint64(starts[group] + random_below(key, entry, filled[group]))
            users[last], items[last], values[last] = users[place], items[place], values[place]
            users[place], items[place], values[place] = user, rows.indices[entry], rows.values[entry]
