"""Who counts in a fold's list metrics, and what may be listed for them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from rrecpy.data.joins import entries_in
from rrecpy.data.rows import Rows, make_rows
from rrecpy.runtime.values import Array


@dataclass(frozen=True, eq=False)
class Protocol:
    """The keywords of `with_protocol`. Candidates are `items`, as ids, or `pairs`, on the axes of the whole data."""

    items: pd.Index | None = None
    pairs: Rows | None = None
    negatives: int | None = None
    sampling: str = "uniform"
    seen: bool = False
    cold_users: bool = False

    @property
    def candidates(self) -> str:
        """In words, how the items to rank are narrowed; empty if they are not."""
        parts = [
            f"{self.negatives:,} sampled{' popular' * (self.sampling == 'popular')} negatives"
            if self.negatives
            else "",
            "" if self.pairs is None else "given candidates",
            "" if self.items is None else f"{len(self.items):,} candidate items",
        ]
        return ", ".join(filter(None, parts))

    def for_tuning(self) -> "Protocol":
        """Given candidates were made for the test items and may hold them, so tuning draws as many of its own."""
        if self.pairs is None:
            return self
        lengths = self.pairs.lengths()
        return replace(self, pairs=None, negatives=int(np.median(lengths[lengths > 0])))

    def __str__(self) -> str:
        ranked = self.candidates or f"all {'' if self.seen else 'unseen '}items"
        return f"ranking {ranked}" + ", seen ones included" * self.seen + ", cold users counted" * self.cold_users


class Listable(NamedTuple):
    """What may be listed: each user's `pairs` if given, else those of `items` (a mask) that are not `hidden`."""

    hidden: Rows
    items: Array
    pairs: Rows | None = None

    def allows(self, rows: Rows, users: Array | None = None) -> Array:
        """Whether each entry may be listed, where row n is that of ``users[n]``, by default n."""
        if self.pairs is not None:
            return entries_in(self.pairs, rows, users) >= 0
        return np.append(self.items, False).take(rows.indices, mode="clip") & (entries_in(self.hidden, rows, users) < 0)

    def counts(self, users: Array) -> Array:
        """How many items may be listed for each user."""
        if self.pairs is not None:
            return self.pairs.lengths()[users]
        hidden = self.hidden.lengths() if self.items.all() else self.hidden.sums(self.items[self.hidden.indices])
        return np.count_nonzero(self.items) - np.append(hidden, 0).astype(np.int64)[np.minimum(users, len(hidden))]

    def of(self, users: Array) -> Rows:
        """A row for each user, with the items that may be listed."""
        if self.pairs is not None:
            return self.pairs.take(users, len(self.items))
        items = np.flatnonzero(self.items)
        size = len(users) * len(items)
        rows = make_rows(np.arange(len(users) + 1) * len(items), np.tile(items, len(users)), np.ones(size))
        return rows.where(self.allows(rows, users))
