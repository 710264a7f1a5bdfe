"""Ratings as a list of cells, on their way from a table to sorted rows with each pair once."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from rrecpy.data.events import Events, repeated
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import make_rows
from rrecpy.reading.numbers import counted, shown
from rrecpy.reading.options import Options
from rrecpy.reading.sorting import sort_pairs
from rrecpy.runtime.blocks import take
from rrecpy.runtime.values import Array, frozen


class Entries(NamedTuple):
    """Positions and values in the input's order. `locate` says in words where an entry came from."""

    down: Array
    across: Array
    values: Array
    users: pd.Index
    items: pd.Index
    locate: Callable[[int], str]
    notes: list[str]
    times: Array | None = None


def surviving(values: Array, reasons: dict[str, Array], options: Options, notes: list[str]) -> Array:
    """Where there is a rating and none of the `reasons` to skip it. What is skipped is counted in `notes`."""
    keep = np.ones(len(values), bool)
    reasons = reasons | {"left empty": np.isnan(values), "marked as missing": options.is_missing(values)}
    for why, skip in reasons.items():
        if skip.any() and (count := int(np.count_nonzero(skip & keep))):
            notes += [f"Skipped {counted(count, 'rating')} {why}."] if why else []
            keep &= ~skip
    return keep


def to_ratings(entries: Entries, options: Options) -> Ratings:
    """Sorted rows with each pair once. Timed repeats are kept as events too."""
    order, items, indptr = sort_pairs(entries.down, entries.across, len(entries.users), len(entries.items))
    rows = make_rows(indptr, items, take(entries.values, order))
    times = None if entries.times is None else take(entries.times, order)
    data = Ratings(rows, entries.users, entries.items, times, options.scale, ordered=options.ordered)
    data = replace(data, notes=(*entries.notes,))
    if not (repeats := repeated(rows)).any():
        return data
    # Without timestamps, the order of the input says which of a pair's ratings is the last.
    times = order if times is None else times
    if (early := repeats[1:] & (times[1:] < times[:-1])).any():
        pairs = np.cumsum(~repeats, dtype=np.int32)
        moving = np.flatnonzero(np.isin(pairs, pairs[1:][early], kind="table"))
        sources, times = moving[np.lexsort((times[moving], pairs[moving]))], times.copy()
        order[moving], times[moving] = order[sources], times[sources]
        rows = rows.with_values(take(entries.values, order))
    events = Events(rows, frozen(times), options.duplicates or "last")
    how = f"took the {events.merge} for each pair" if options.duplicates else _unasked(entries, events, order, options)
    rows, times = events.settled()
    notes = (*data.notes, f"Merged {counted(int(repeats.sum()), 'repeated rating')}: {how}.")
    data = replace(data, rows=rows, notes=notes)
    return data if entries.times is None else replace(data, timestamps=times, events=events)


def _unasked(entries: Entries, events: Events, order: Array, options: Options) -> str:
    """Why a pair's last rating may stand without a rule from the caller, or the error that asks for one."""
    values, sizes = events.rows.values, events.sizes()
    meaning = values >= options.least if options.binary else values
    ends = events.starts + sizes - 1
    differs = meaning != np.repeat(meaning[ends], sizes)
    how = "kept the newest" if differs.any() else "they agreed"
    if entries.times is not None:
        differs &= events.timestamps == np.repeat(events.timestamps[ends], sizes)
    if not differs.any():
        return how
    clashes = np.flatnonzero(differs)
    pairs = np.unique(np.searchsorted(ends, clashes))
    first, last = int(order[clashes[0]]), int(order[ends[pairs[0]]])
    raise ValueError(
        f"Repeated with different ratings{'' if entries.times is None else ' at the same time'}: "
        f"{counted(len(pairs), 'pair')}, such as user {shown(entries.users[entries.down[first]])} and item "
        f"{shown(entries.items[entries.across[first]])} ({shown(entries.values[first])} and "
        f"{shown(entries.values[last])}) at {entries.locate(first)} and {entries.locate(last)}. Say which "
        "rating counts with duplicates='last', duplicates='first', duplicates='mean' or duplicates='sum'."
    )
