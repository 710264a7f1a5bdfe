"""Ratings as a list of cells, on their way from a table to sorted rows with each pair once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rrecpy.data.numbers import shown
from rrecpy.data.options import Options
from rrecpy.data.rows import Rows, make_rows
from rrecpy.runtime.values import Array


@dataclass(frozen=True)
class Entries:
    """Positions and values in the input's order. `locate` says in words where an entry came from."""

    user_positions: Array
    item_positions: Array
    values: Array
    users: pd.Index
    items: pd.Index
    locate: Callable[[int], str]
    times: Array | None = None
    notes: tuple[str, ...] = ()

    def where(self, keep: Array) -> "Entries":
        """The entries for which `keep` is true, among the same users and items."""
        if keep.all():
            return self
        return replace(
            self,
            user_positions=self.user_positions[keep],
            item_positions=self.item_positions[keep],
            values=self.values[keep],
            times=None if self.times is None else self.times[keep],
            locate=lambda entry: self.locate(int(np.flatnonzero(keep)[entry])),
        )

    def noting(self, *notes: str) -> "Entries":
        """The same entries with more to tell."""
        return replace(self, notes=(*self.notes, *notes))

    def dropping(self, drop: Array, why: str) -> "Entries":
        """Without the entries to `drop`, and with a note that counts them."""
        count = int(np.count_nonzero(drop))
        return self.where(~drop).noting(f"Skipped {counted(count, 'rating')} {why}.") if count else self


def counted(count: int, noun: str) -> str:
    """A count with its noun, in the plural where needed."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_positive(values: Array, options: Options) -> Array:
    """Which values binary data keep."""
    return values > 0 if options.positive_threshold is None else values >= options.positive_threshold


def to_rows(entries: Entries, options: Options) -> tuple[Rows, Array | None, tuple[str, ...]]:
    """Sorted rows with each pair once, their timestamps, and a note on any repeats."""
    item_bits = len(entries.items).bit_length()
    keys = entries.user_positions.astype(np.int64)
    keys <<= item_bits
    keys |= entries.item_positions
    keys, order = _sorted(keys, item_bits + len(entries.users).bit_length())
    values, notes = entries.values[order], []
    if (repeats := keys[1:] == keys[:-1]).any():
        involved = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        last = np.append(~repeats, True)
        winners, merged, note = _merge(entries, order[involved], last[involved], options)
        survivors = involved[last[involved]]
        order[survivors], values[survivors] = winners, merged
        keys, order, values = keys[last], order[last], values[last]
        notes.append(f"Merged {counted(len(last) - len(keys), 'repeated rating')}: {note}.")
    indptr = np.searchsorted(keys, np.arange(len(entries.users) + 1, dtype=np.int64) << item_bits)
    keys &= (1 << item_bits) - 1
    return make_rows(indptr, keys, values), None if entries.times is None else entries.times[order], (*notes,)


def _sorted(keys: Array, bits: int) -> tuple[Array, Array]:
    """The keys, which are overwritten, in ascending order, and the stable order that sorts them.

    NumPy sorts numbers many times faster than it finds their order, so each key carries its own position
    in its low bits. Keys too long for that are sorted by their low part first and then by the rest.
    """
    position_bits = len(keys).bit_length()
    room = 63 - position_bits
    if bits > room:
        by_low = _sorted(keys & ((1 << room) - 1), room)[1]
        order = by_low[_sorted(keys[by_low] >> room, bits - room)[1]]
        return keys[order], order
    order = np.arange(len(keys), dtype=np.int64)
    keys <<= position_bits
    keys |= order
    keys.sort()
    np.bitwise_and(keys, (1 << position_bits) - 1, out=order)
    keys >>= position_bits
    return keys, order


def _merge(entries: Entries, repeated: Array, last: Array, options: Options) -> tuple[Array, Array, str]:
    """For each run of entries of one pair, which ends at `last`: its newest entry and its one value."""
    ends = np.flatnonzero(last)
    starts = np.append(0, ends[:-1] + 1)
    pair = np.repeat(np.arange(len(ends)), ends + 1 - starts)
    if entries.times is not None:
        repeated = repeated[np.lexsort((entries.times[repeated], pair))]
    winners, values = repeated[ends], entries.values[repeated]
    if options.duplicates in ("mean", "sum"):
        # Adding in ascending order makes the result independent of the order of the input.
        sums = np.add.reduceat(values[np.lexsort((values, pair))], starts)
        merged = sums if options.duplicates == "sum" else sums / (ends + 1 - starts)
        return winners, merged, f"took the {options.duplicates} for each pair"
    meaning = is_positive(values, options) if options.binary else values
    differs = meaning != meaning[ends][pair]
    if not differs.any():
        return winners, values[ends], "they agreed"
    if entries.times is not None:
        differs &= entries.times[repeated] == entries.times[winners][pair]
    if differs.any() and options.duplicates is None:
        _, firsts = np.unique(pair[differs], return_index=True)
        raise _conflict(entries, repeated[differs][firsts], winners[pair[differs][firsts]])
    return winners, values[ends], "kept the last" if entries.times is None else "kept the newest"


def _conflict(entries: Entries, earlier: Array, later: Array) -> ValueError:
    examples = [
        f"user {shown(entries.users[entries.user_positions[first]])} and item "
        f"{shown(entries.items[entries.item_positions[first]])} "
        f"({shown(entries.values[first])} and {shown(entries.values[second])})"
        for first, second in zip(earlier[:3], later[:3], strict=True)
    ]
    examples[0] += f" at {entries.locate(int(earlier[0]))} and {entries.locate(int(later[0]))}"
    return ValueError(
        f"Repeated with different ratings{'' if entries.times is None else ' at the same time'}: "
        f"{counted(len(earlier), 'pair')}{', such as' if len(earlier) > 3 else ','} {'; '.join(examples)}. "
        "Say which rating counts with duplicates='last', duplicates='mean' or duplicates='sum'."
    )
