"""Ratings as a list of cells, on their way from a table to sorted rows with each pair once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rrecpy.data.events import Events, merged_sums
from rrecpy.data.rows import Rows, make_rows
from rrecpy.reading.numbers import shown
from rrecpy.reading.options import Options
from rrecpy.reading.sorting import sort_pairs
from rrecpy.runtime.blocks import take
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


def to_rows(entries: Entries, options: Options) -> tuple[Rows, Array | None, Events | None, tuple[str, ...]]:
    """Sorted rows with each pair once, their timestamps, all the events if timed ones repeat, and a note."""
    order, items, indptr = sort_pairs(
        entries.user_positions, entries.item_positions, len(entries.users), len(entries.items)
    )
    values, events, notes = take(entries.values, order), None, []
    last = np.append(items[1:] != items[:-1], True)
    last[indptr[1:] - 1] = True
    if not last.all():
        if entries.times is not None:
            by_time = order[np.lexsort((entries.times[order], np.cumsum(last) - last))]
            rows = make_rows(indptr, items, entries.values[by_time])
            events = Events(rows, entries.times[by_time], options.duplicates or "last")
        involved = np.flatnonzero(~last | np.append(False, ~last[:-1]))
        winners, merged, how = _merge(entries, order[involved], last[involved], options)
        survivors, dropped = involved[last[involved]], involved[~last[involved]]
        order[survivors], values[survivors] = winners, merged
        order, items, values = order[last], items[last], values[last]
        indptr -= np.searchsorted(dropped, indptr)
        notes.append(f"Merged {counted(len(dropped), 'repeated rating')}: {how}.")
    times = None if entries.times is None else take(entries.times, order)
    return make_rows(indptr, items, values), times, events, (*notes,)


def _merge(entries: Entries, repeated: Array, last: Array, options: Options) -> tuple[Array, Array, str]:
    """For each run of entries of one pair, which ends at `last`: its newest entry and its one value."""
    ends = np.flatnonzero(last)
    starts = np.append(0, ends[:-1] + 1)
    pair = np.repeat(np.arange(len(ends)), ends + 1 - starts)
    if entries.times is not None:
        repeated = repeated[np.lexsort((entries.times[repeated], pair))]
    winners, values = repeated[ends], entries.values[repeated]
    if options.duplicates in ("mean", "sum"):
        sums = merged_sums(values, starts)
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
