"""Top-N lists from scores."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rrecpy.data.rows import Rows, make_rows
from rrecpy.models.ranking import Ranker
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.simd import LANES, bits_at_least, lanes_at_least, load, lowest_bit, padded_zeros, store, zeros
from rrecpy.runtime.values import Array, frozen
from rrecpy.scorers.products import add_product_row
from rrecpy.splits.protocol import Listable

# Below this share of the items, scoring pairs costs less than scoring blocks.
_FEW_ITEMS = 1 / 8
_SPAN = 4 * LANES
_PRODUCT_USERS = 256
_TINY = float(np.finfo(float).tiny)


class Lists(NamedTuple):
    """A row for each of `users`: item positions from best to worst, and their scores. A short list ends in -1."""

    users: Array
    items: Array
    scores: Array


def empty_lists(users: Array, top_n: int, items: int) -> Lists:
    """Room for the lists of `users`, from so many `items`."""
    shape = len(users), min(top_n, items)
    require_memory(
        60.0 * shape[0] * shape[1], f"{shape[0]:,} lists of {shape[1]:,}", "Lower top_n, or list fewer users."
    )
    return Lists(users, np.full(shape, -1, np.int32), np.full(shape, -np.inf))


def shuffled_ties(seed: int, items: int) -> Array:
    """Each item's place among those of equal score. It is random, because low ids are often the popular ones."""
    return frozen(np.random.default_rng(seed).permutation(items), np.int32)


def best_lists(ranker: Ranker, listable: Listable, tie_ranks: Array, lists: Lists) -> None:
    """Fill `lists` with each user's best listable items."""

    def of_block(block: Array, place: slice) -> None:
        block = block if share == 1 else np.where(listable.items, block, np.nan)
        fill_lists(block, listable.hidden, tie_ranks, Lists(*(part[place] for part in lists)))

    def of_pairs(scored: Rows, place: slice) -> None:
        fill_lists_from_rows(scored, tie_ranks, lists.items[place], lists.scores[place])

    def of_product(users: Array, place: slice) -> None:
        assert ranker.product
        left, rows, right = ranker.product(users)
        rows, users, sums = frozen(rows, np.uint32), frozen(users, np.int64), padded_zeros(1, len(tie_ranks), float)[0]
        _fill_lists_from_product(
            left, rows, right, listable.hidden, tie_ranks, users, sums, lists.items[place], lists.scores[place]
        )

    share = listable.items.mean()
    if listable.pairs is None and share == 1 and ranker.product:
        ranker.scorer.map_blocks(of_product, lists.users, _PRODUCT_USERS * len(tie_ranks))
    elif listable.pairs is None and share > _FEW_ITEMS:
        ranker.map_blocks(of_block, lists.users)
    else:
        ranker.map_pairs(of_pairs, lists.users, listable)


def as_rows(items: Array) -> Rows:
    """The filled places of lists."""
    is_filled = items >= 0
    listed = items[is_filled]
    return make_rows(np.append(0, np.cumsum(np.count_nonzero(is_filled, axis=1))), listed, np.zeros(len(listed)))


def list_table(lists: Lists, users: pd.Index, items: pd.Index) -> pd.DataFrame:
    """user, rank, item and score, for each filled place."""
    rows, places = np.nonzero(lists.items >= 0)
    columns = users[rows], places + 1, items[lists.items[rows, places]], lists.scores[rows, places]
    return pd.DataFrame(dict(zip(("user", "rank", "item", "score"), columns, strict=True)), copy=False)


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
        least = candidates.dtype.type(-np.inf)
        for start in range(0, width, _SPAN):
            # A bit for each item that may enter. The last few are all tried.
            offers = ~np.uint64(0) >> np.uint64(_SPAN - min(_SPAN, width - start))
            if start + _SPAN <= width:
                offers = np.uint64(0)
                for part in range(0, _SPAN, LANES):
                    offers |= bits_at_least(load(candidates, start + part), least) << np.uint64(part)
            while offers:
                item = np.uint64(start) + lowest_bit(offers)
                offers &= offers - np.uint64(1)
                offer, score = np.int32(item), np.float64(candidates[item])
                is_candidate = (score >= scores[0]) & (seen_by[item] != row)
                if is_candidate and _is_worse(items[0], scores[0], offer, score, tie_ranks):
                    _sink(offer, score, len(items), items, scores, tie_ranks)
                    least = candidates.dtype.type(scores[0])
        _sort_heap(items, scores, tie_ranks)


@kernel
def _fill_lists_from_product(
    left: Rows,
    rows: Array,
    right: Rows,
    seen: Rows,
    tie_ranks: Array,
    users: Array,
    sums: Array,
    all_items: Array,
    all_scores: Array,
) -> None:
    """One row of `sums` serves all users, so it stays in the cache. Reading it puts it back to 0."""
    for row in range(len(users)):
        add_product_row(left, rows[row], right, sums)
        if 0 <= users[row] < len(seen.indptr) - 1:
            for entry in range(seen.indptr[users[row]], seen.indptr[users[row] + 1]):
                sums[seen.indices[entry]] = 0
        items, scores = all_items[row], all_scores[row]
        least = _TINY
        for start in range(0, len(sums), LANES):
            if lanes_at_least(load(sums, start), least):
                for item in range(np.uint64(start), np.uint64(start + LANES)):
                    offer, score = np.int32(item), sums[item]
                    if score >= least and _is_worse(items[0], scores[0], offer, score, tie_ranks):
                        _sink(offer, score, len(items), items, scores, tie_ranks)
                        least = max(least, scores[0])
            store(sums, start, zeros(sums))
        _sort_heap(items, scores, tie_ranks)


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


@inline
def _sort_heap(items: Array, scores: Array, tie_ranks: Array) -> None:
    for size in range(len(items) - 1, 0, -1):
        last, last_score = items[size], scores[size]
        items[size], scores[size] = items[0], scores[0]
        _sink(last, last_score, size, items, scores, tie_ranks)


@kernel
def fill_lists_from_rows(scored: Rows, tie_ranks: Array, all_items: Array, all_scores: Array) -> None:
    """List the best of each row's scored items, into lists that `empty_lists` made."""
    for row in range(len(all_items)):
        items, scores = all_items[row], all_scores[row]
        own = slice(scored.indptr[row], scored.indptr[row + 1])
        if _descends(scored.values[own]):  # As lists made elsewhere do.
            for place in range(min(len(items), own.stop - own.start)):
                items[place], scores[place] = scored.indices[own.start + place], scored.values[own.start + place]
            continue
        for entry in range(scored.indptr[row], scored.indptr[row + 1]):
            offer, score = np.int32(scored.indices[entry]), scored.values[entry]
            if score >= scores[0] and _is_worse(items[0], scores[0], offer, score, tie_ranks):
                _sink(offer, score, len(items), items, scores, tie_ranks)
        _sort_heap(items, scores, tie_ranks)


@inline
def _descends(values: Array) -> bool:
    before = np.inf
    for value in values:
        if not value < before:
            return False
        before = value
    return True
