"""Groups of users, by their activity or as the user says."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rrecpy.data import ids
from rrecpy.runtime.checks import one_of
from rrecpy.runtime.values import Array

_MOST_GROUPS = 100


class Groups(NamedTuple):
    """The labels, and either the most known ratings in each group but the last, or the `codes` of some `users`."""

    labels: pd.Index
    bounds: Array | None = None
    users: pd.Index | None = None
    codes: Array | None = None

    def of(self, users: pd.Index, activity: Array) -> Array:
        """The place among `labels` of each test user's group."""
        if self.bounds is not None:
            return np.searchsorted(self.bounds, activity)
        assert self.users is not None and self.codes is not None
        codes = np.append(self.codes, -1)[ids.positions(self.users, users, "user")]
        if len(lacking := users[codes < 0]):
            raise ValueError(
                f"{len(lacking):,} test users have no group, such as {lacking[0]} (those in groups= are like "
                f'{self.users[0]}). Give each one, as with groups.reindex(d.users).fillna("other").'
            )
        return codes


def checked_groups(groups: Any, activity: Array) -> Groups:
    """The `groups` argument. `activity` is the number of known ratings of each test user in the first fold."""
    if isinstance(groups, str):
        one_of("groups, unless it is a Series by user id,", groups, ("activity",))
        warm = activity[activity > 0] if activity.any() else activity
        bounds = np.unique(np.quantile(warm, [0.25, 0.5, 0.75], method="lower"))
        bounds = np.append([0] * int(activity.min() == 0 < warm.min()), bounds[bounds < warm.max()]).astype(np.int64)
        labels = [f"up to {high}" if low < 0 else f"{low + 1} to {high}" for low, high in pairwise([-1, *bounds])]
        return Groups(pd.Index([*labels, f"over {bounds[-1]}" if len(bounds) else "all"], name="group"), bounds)
    groups = pd.Series(groups) if isinstance(groups, dict) else groups
    if not isinstance(groups, pd.Series) or groups.empty:
        raise TypeError(f'groups must be "activity" or a Series by user id, not {type(groups).__name__}.')
    places, users = ids.encode(groups.index, "user")
    codes, labels = pd.factorize(groups, sort=True)
    if len(users) < len(places):
        raise ValueError("groups must have each user id once in its index. Set it with .set_index(), without repeats.")
    if len(labels) > _MOST_GROUPS:
        raise ValueError(f"groups has {len(labels):,} values; the limit is {_MOST_GROUPS}. Bin them, as with pd.qcut.")
    return Groups(pd.Index(labels.tolist(), name="group", tupleize_cols=False), None, users, codes[np.argsort(places)])
