"""The evaluation model that every split returns, and its folds."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import from_scipy
from rrecpy.runtime.values import Array, frozen
from rrecpy.splits.seeding import Seeding


class Fold(NamedTuple):
    """A training set and its test set.

    A position means the same id in both. The test set may have further users and items after the training
    set's: those that a split by time has not seen yet.
    """

    number: int
    train: Ratings
    test: Ratings


@dataclass(frozen=True, eq=False, repr=False)
class EvalModel:
    """A data set with its folds, as `eval_model` and the other splits return it.

    Attributes
    ----------
    data : Ratings
    folds : int
        The number of folds.
    tested_in : numpy.ndarray
        For each rating, the fold that tests it, from 1; 0 if it is only ever trained on.
    method : str
        How the folds were made, in words.
    order : {"random", "user_time", "time"}
        Under "time", a fold trains only on earlier folds; otherwise on all that it does not test.
    """

    data: Ratings
    folds: int
    tested_in: Array
    method: str
    seeding: Seeding
    order: Literal["random", "user_time", "time"] = "random"

    def __post_init__(self) -> None:
        object.__setattr__(self, "tested_in", frozen(self.tested_in, np.min_scalar_type(self.folds)))
        for number in range(1, self.folds + 1):
            if not (self.tested_in == number).any():
                raise ValueError(f"Fold {number} ({self.method}) has no test rating. Use fewer or larger folds.")
            if not self._trains(number).any():
                raise ValueError(f"Fold {number} ({self.method}) has no training rating. Hold out less.")

    @property
    def seed(self) -> int:
        """The seed that repeats this split and all training on it."""
        return self.seeding.seed

    @property
    def convention(self) -> str:
        """Whose algorithms and metrics evaluate this model: "standard" or "rrecsys"."""
        return self.seeding.convention

    def fold(self, number: int) -> Fold:
        """The training and test sets of a fold, numbered from 1."""
        if not 1 <= number <= self.folds:
            raise ValueError(f"Folds are numbered from 1 to {self.folds}; there is no fold {number}.")
        train = replace(self.data.where(self._trains(number)), split_order=self.order)
        test = self.data.where(self.tested_in == number)
        return Fold(number, *(_hide_the_future(train, test) if self.order == "time" else (train, test)))

    def to_frame(self) -> pd.DataFrame:
        """A table of user, item, rating and the fold that tests it, which is empty if none does."""
        folds = pd.Series(self.tested_in, dtype="int64")
        if not folds.all():
            folds = folds.astype("Int64").mask(folds == 0)
        return self.data.to_frame()[["user", "item", "rating"]].assign(fold=folds)

    def _trains(self, number: int) -> Array:
        return self.tested_in < number if self.order == "time" else self.tested_in != number

    def _counts(self, number: int) -> dict[str, int]:
        trains, tests = self._trains(number), self.tested_in == number
        train, test = self.data.rows.where(trains), self.data.rows.where(tests)
        train_items, test_items = (rows.column_totals(len(self.data.items))[0] for rows in (train, test))
        return {
            "train": len(train.values),
            "test": len(test.values),
            "test users": int(np.count_nonzero(test.lengths())),
            "cold users": int(np.count_nonzero(test.lengths()[train.lengths() == 0])),
            "cold items": int(np.count_nonzero(test_items[train_items == 0])),
        }

    def __repr__(self) -> str:
        shown = range(1, min(self.folds, 10) + 1)
        counts = pd.DataFrame([self._counts(number) for number in shown], [f"{number}-fold" for number in shown])
        users, items = self.data.shape
        return (
            f"Evaluation model: {self.method}; seed {self.seed}; {self.convention} convention\n"
            f"{self.data.size:,} ratings by {users:,} users on {items:,} items\n"
            + counts.map("{:,}".format).to_string(col_space={name: len(name) + 2 for name in counts})
            + (f"\n... and {self.folds - len(shown):,} more folds" if self.folds > len(shown) else "")
        )


def _hide_the_future(train: Ratings, test: Ratings) -> tuple[Ratings, Ratings]:
    """Drop from the training set's axes the users and items that it has not seen, and put them last in the test's."""
    axes = []
    for trained, tested in ((train.user_counts, test.user_counts), (train.item_counts, test.item_counts)):
        seen = np.flatnonzero(trained)
        axes.append((seen, np.concatenate([seen, np.flatnonzero((tested > 0) & (trained == 0))])))
    (seen_users, test_users), (seen_items, test_items) = axes
    return _take(train, seen_users, seen_items), _take(test, test_users, test_items)


def _take(data: Ratings, users: Array, items: Array) -> Ratings:
    entries = data.rows.with_values(np.arange(data.size)).to_scipy(len(data.items))[users][:, items]
    moved = from_scipy(entries.sorted_indices())
    origin = moved.values.astype(np.int64)
    return replace(
        data,
        rows=moved.with_values(data.rows.values[origin]),
        users=data.users[users],
        items=data.items[items],
        timestamps=None if data.timestamps is None else data.timestamps[origin],
    )
