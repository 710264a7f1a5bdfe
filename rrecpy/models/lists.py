"""Top-N lists from blocks of scores."""

from typing import NamedTuple

import numpy as np

from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.simd import LANES, lanes_at_least, load
from rrecpy.runtime.values import Array, frozen


class Lists(NamedTuple):
    """A row for each of `users`: item positions from best to worst, and their scores. A short list ends in -1."""

    users: Array
    items: Array
    scores: Array


def fill_lists(block: Array, seen: Rows, tie_ranks: Array, lists: Lists) -> None:
    """List the best items of each row of `block` that the user has not `seen`. NaN is never listed.

    Of equal scores, the item with the lower tie rank comes first.
    """
    seen_by = np.full(block.shape[1], -1, np.int32)
    _fill_lists(frozen(block), seen, tie_ranks, frozen(lists.users, np.int64), seen_by, lists.items, lists.scores)


@kernel
def _fill_lists(
    block: Array,
    seen: Rows,
    tie_ranks: Array,
    users: Array,
    seen_by: Array,
    all_items: Array,
    all_scores: Array,
) -> None:
    width = block.shape[1]
    for row in range(len(users)):
        if 0 <= users[row] < len(seen.indptr) - 1:
            for entry in range(seen.indptr[users[row]], seen.indptr[users[row] + 1]):
                seen_by[seen.indices[entry]] = row
        # The list is a heap with its worst entry first. It starts as placeholders that any item beats.
        candidates, items, scores = block[row], all_items[row], all_scores[row]
        for place in range(len(items)):
            items[place], scores[place] = -1, -np.inf
        for start in range(0, width, LANES):
            if start + LANES <= width and not lanes_at_least(load(candidates, start), scores[0]):
                continue
            for item in range(np.uint64(start), np.uint64(min(start + LANES, width))):
                offer, score = np.int32(item), np.float64(candidates[item])
                is_candidate = (score >= scores[0]) & (seen_by[item] != row)
                if is_candidate and _is_worse(items[0], scores[0], offer, score, tie_ranks):
                    _sink(offer, score, len(items), items, scores, tie_ranks)
        for size in range(len(items) - 1, 0, -1):
            last, last_score = items[size], scores[size]
            items[size], scores[size] = items[0], scores[0]
            _sink(last, last_score, size, items, scores, tie_ranks)


@inline
def _is_worse(item: int, score: float, other: int, other_score: float, tie_ranks: Array) -> bool:
    if score != other_score:
        return score < other_score
    return other >= 0 and (item < 0 or tie_ranks[item] > tie_ranks[other])


@inline
def _sink(item: int, score: float, size: int, items: Array, scores: Array, tie_ranks: Array) -> None:
    """Replace the heap's first entry, and move the newcomer down to where it belongs."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _is_worse(items[child + 1], scores[child + 1], items[child], scores[child], tie_ranks)
        if not _is_worse(items[child], scores[child], item, score, tie_ranks):
            break
        items[place], scores[place] = items[child], scores[child]
        place = child
    items[place], scores[place] = item, score
