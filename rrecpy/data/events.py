"""Every event of a log in which pairs repeat, so that a split by time can see the ratings as they once stood."""

from dataclasses import dataclass, replace

import numpy as np

from rrecpy.data.rows import Rows
from rrecpy.runtime.values import Array, lazy


@dataclass(frozen=True, eq=False)
class Events:
    """A cell of `rows` occurs once for each of its events, oldest first, with the value as it was given.

    Attributes
    ----------
    merge : {"last", "first", "mean", "sum"}
        How a pair's events make its rating.
    least : float or None
        For binary data, the lowest such rating that is an interaction.
    """

    rows: Rows
    timestamps: Array
    merge: str = "last"
    least: float | None = None

    @lazy
    def starts(self) -> Array:
        """Where each pair's events begin."""
        is_start = np.append(True, self.rows.indices[1:] != self.rows.indices[:-1])[: len(self.timestamps)]
        is_start[self.rows.indptr[:-1][self.rows.lengths() > 0]] = True
        return np.flatnonzero(is_start)

    def where(self, keep: Array) -> "Events":
        """The events for which `keep` is true."""
        return replace(self, rows=self.rows.where(keep), timestamps=self.timestamps[keep])

    def entries_in(self, rows: Rows) -> Array:
        """For each event, its pair's entry in `rows`, or -1."""
        return rows.find(self.rows.spread(np.arange(len(self.rows.indptr) - 1)), self.rows.indices)

    def settled(self) -> tuple[Rows, Array]:
        """The ratings that these events add up to, and their timestamps."""
        sizes = np.diff(self.starts, append=len(self.timestamps))
        chosen, values = self.starts if self.merge == "first" else self.starts + sizes - 1, self.rows.values.copy()
        if self.merge in ("mean", "sum") and len(chosen):
            values[chosen] = merged_sums(values, self.starts) / (sizes if self.merge == "mean" else 1)
        keep = np.zeros(len(values), bool)
        keep[chosen] = True if self.least is None else values[chosen] >= self.least
        rows = self.rows.with_values(values).where(keep)
        return rows if self.least is None else rows.pattern(), self.timestamps[keep]


def merged_sums(values: Array, starts: Array) -> Array:
    """The sum of each run. Adding in ascending order makes it independent of the order of the input."""
    runs = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))
    return np.add.reduceat(values[np.lexsort((values, runs))], starts)
