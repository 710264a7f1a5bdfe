"""Ratings as a list of cells, on their way from a table to sorted rows with each pair once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rrecpy.data.events import Events, repeated
from rrecpy.data.rows import Rows, make_rows
from rrecpy.reading.numbers import counted, shown
from rrecpy.reading.options import Options
from rrecpy.reading.sorting import sort_pairs
from rrecpy.runtime.blocks import take
from rrecpy.runtime.values import Array, frozen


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

    def dropping(self, drop: Array, why: str) -> "Entries":
        """Without the entries to `drop`, and with a note that counts them."""
        count = int(np.count_nonzero(drop))
        notes = (*self.notes, f"Skipped {counted(count, 'rating')} {why}.")
        return replace(self.where(~drop), notes=notes) if count else self


def to_rows(entries: Entries, options: Options) -> tuple[Rows, Array | None, Events | None, tuple[str, ...]]:
    """Sorted rows with each pair once, their timestamps, all the events if timed ones repeat, and a note."""
    order, items, indptr = sort_pairs(
        entries.user_positions, entries.item_positions, len(entries.users), len(entries.items)
    )
    timed = entries.times is not None
    rows = make_rows(indptr, items, take(entries.values, order))
    # Without timestamps, the order of the input says which of a pair's ratings is the last.
    times = order if entries.times is None else take(entries.times, order)
    repeats = repeated(rows)
    if not repeats.any():
        return rows, times if timed else None, None, ()
    if (early := repeats[1:] & (times[1:] < times[:-1])).any():
        pairs = np.cumsum(~repeats, dtype=np.int32)
        moving = np.flatnonzero(np.isin(pairs, pairs[1:][early], kind="table"))
        order[moving] = order[moving[np.lexsort((times[moving], pairs[moving]))]]
        rows, times = rows.with_values(take(entries.values, order)), take(entries.times, order)
    events = Events(rows, frozen(times), options.duplicates or "last")
    how = f"took the {events.merge} for each pair" if options.duplicates else _unasked(entries, events, order, options)
    rows, times = events.settled()
    note = f"Merged {counted(int(repeats.sum()), 'repeated rating')}: {how}."
    return (rows, times, events, (note,)) if timed else (rows, None, None, (note,))


def _unasked(entries: Entries, events: Events, order: Array, options: Options) -> str:
    """Why a pair's last rating may stand without a rule from the caller, or the error that asks for one."""
    values, sizes = events.rows.values, events.sizes()
    meaning = values >= options.least if options.binary else values
    ends = events.starts + sizes - 1
    differs = meaning != np.repeat(meaning[ends], sizes)
    if not differs.any():
        return "they agreed"
    if entries.times is not None:
        differs &= events.timestamps == np.repeat(events.timestamps[ends], sizes)
    if not differs.any():
        return "kept the newest"
    clashes = np.flatnonzero(differs)
    pairs, firsts = np.unique(np.searchsorted(ends, clashes), return_index=True)
    earlier, later = order[clashes[firsts[:3]]], order[ends[pairs[:3]]]
    examples = [
        f"user {shown(entries.users[entries.user_positions[first]])} and item "
        f"{shown(entries.items[entries.item_positions[first]])} "
        f"({shown(entries.values[first])} and {shown(entries.values[second])})"
        for first, second in zip(earlier, later, strict=True)
    ]
    examples[0] += f" at {entries.locate(int(earlier[0]))} and {entries.locate(int(later[0]))}"
    raise ValueError(
        f"Repeated with different ratings{'' if entries.times is None else ' at the same time'}: "
        f"{counted(len(pairs), 'pair')}{', such as' if len(pairs) > 3 else ','} {'; '.join(examples)}. Say which "
        "rating counts with duplicates='last', duplicates='first', duplicates='mean' or duplicates='sum'."
    )
