"""Ordering millions of pairs by user and then by item."""

import numpy as np

from rrecpy.runtime.blocks import in_blocks, side_by_side
from rrecpy.runtime.values import Array

KEY_BITS = 63


def sort_pairs(users: Array, items: Array, user_count: int, item_count: int) -> tuple[Array, Array, Array]:
    """The stable order that sorts pairs of positions, the items in that order, and where each user starts.

    NumPy sorts numbers far faster than it finds their order, so a pair and its place are packed into one number.
    """
    size, place_bits, item_bits = len(users), len(users).bit_length(), (item_count - 1).bit_length()
    if user_count.bit_length() + item_bits + place_bits > KEY_BITS:
        order = np.lexsort((items, users))  # A pair does not fit.
        return order, items[order], np.searchsorted(users[order], np.arange(user_count + 1))
    keys, sorted_items = np.empty(size, np.int64), np.empty(size, np.uint32)

    def pack(block: slice) -> None:
        pairs = (users[block].astype(np.int64) << item_bits) | items[block]
        keys[block] = (pairs << place_bits) | np.arange(block.start, block.stop)

    def unpack(block: slice) -> None:
        sorted_items[block] = (keys[block] >> place_bits) & ((1 << item_bits) - 1)
        keys[block] &= (1 << place_bits) - 1

    in_blocks(pack, size)
    if (keys[1:] < keys[:-1]).any():
        keys.partition(size // 2)
        side_by_side(np.ndarray.sort, np.split(keys, [size // 2]))
    starts = np.searchsorted(keys, np.arange(user_count + 1, dtype=np.int64) << (item_bits + place_bits))
    in_blocks(unpack, size)
    return keys, sorted_items, starts
