"""Drawing, for each user, items that they never rated."""

import numpy as np

from rrecpy.data.rows import Rows, make_rows
from rrecpy.runtime.draws import random_bits
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.threads import parallel_map, spans
from rrecpy.runtime.values import Array, frozen

_DRAWS_PER_TASK = 2**17


def draw_negatives(rated: Rows, is_tested: Array, weights: Array, count: int, key: int) -> Rows:
    """For each tested user, `count` items outside their row of `rated`, or all there are; unsorted.

    Items are drawn without replacement, in proportion to their whole-number `weights`.
    """
    available = np.count_nonzero(weights) - rated.sums(weights[rated.indices] > 0).astype(np.int64)
    sizes = np.minimum(count, available) * is_tested
    require_memory(60.0 * sizes.sum(), f"A sample of {sizes.sum():,} negatives", "Draw fewer.")
    indptr, drawn = np.append(0, np.cumsum(sizes)), np.empty(sizes.sum(), np.uint32)
    # A Fenwick tree: node n sums the weights of the last n & -n items up to n.
    totals, nodes = np.append(0, np.cumsum(weights)), np.arange(2 ** len(weights).bit_length() + 1)
    tree = totals[np.minimum(nodes, len(weights))] - totals[np.minimum(nodes - (nodes & -nodes), len(weights))]
    weights = frozen(weights, np.int64)
    parallel_map(
        lambda span: _draw(*span, rated, weights, tree.copy(), key, indptr, drawn),
        spans(sizes + rated.lengths() * is_tested, max(_DRAWS_PER_TASK, len(tree))),
    )
    return make_rows(indptr, drawn, np.ones(len(drawn)))


@kernel
def _draw(
    first: int, stop: int, rated: Rows, weights: Array, tree: Array, key: int, indptr: Array, drawn: Array
) -> None:
    for user in range(first, stop):
        own, theirs = rated.indices[rated.indptr[user] : rated.indptr[user + 1]], drawn[indptr[user] : indptr[user + 1]]
        if len(theirs):
            for item in own:
                _add(tree, item, -weights[item])
            for turn in range(len(theirs)):
                theirs[turn] = _item_at(tree, np.int64(random_bits(key, (user << 32) + turn) % np.uint64(tree[-1])))
                _add(tree, theirs[turn], -weights[theirs[turn]])
            for item in own:
                _add(tree, item, weights[item])
            for item in theirs:
                _add(tree, item, weights[item])


@inline
def _add(tree: Array, item: int, amount: int) -> None:
    node = np.int64(item) + 1
    while node < len(tree):
        tree[node] += amount
        node += node & -node


@inline
def _item_at(tree: Array, offset: np.int64) -> int:
    """The item in whose weight `offset` falls, with all weights laid end to end."""
    item, step = 0, len(tree) >> 1
    while step:
        passes = tree[item + step] <= offset
        offset -= tree[item + step] * passes
        item += step * passes
        step >>= 1
    return item
