"""Ratings and their folds as plain arrays, which every library's environment can load."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

Run = Callable[[], float]
_COLUMNS = ("users", "items", "ratings", "times")


@dataclass(frozen=True)
class Rows:
    """Ratings by user and item position."""

    users: np.ndarray
    items: np.ndarray
    ratings: np.ndarray
    times: np.ndarray  # all 0 where the case has none
    shape: tuple[int, int]

    def where(self, keep: np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[keep] for name in _COLUMNS})

    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame({"user": self.users, "item": self.items, "rating": self.ratings})
        return frame.assign(timestamp=self.times) if self.times.any() else frame

    def interactions(self, dtype: type = np.float32) -> sparse.csr_matrix:
        return sparse.csr_matrix((np.ones(len(self.users), dtype), (self.users, self.items)), self.shape)

    def by_user(self) -> list[tuple[int, slice]]:
        """Each user with their rows, which are consecutive."""
        users, starts, counts = np.unique(self.users, return_index=True, return_counts=True)
        return list(zip(users.tolist(), map(slice, starts, starts + counts), strict=True))


@dataclass(frozen=True)
class Split:
    train: Rows
    test: Rows
    user_factors: np.ndarray
    item_factors: np.ndarray


@dataclass(frozen=True)
class Folds:
    """Ratings sorted by user. Folds 1 to `tested` each serve once as the test set."""

    users: np.ndarray
    items: np.ndarray
    ratings: np.ndarray
    times: np.ndarray
    fold: np.ndarray
    tested: int
    user_factors: np.ndarray
    item_factors: np.ndarray

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(**{**stored, "tested": int(stored["tested"])})

    def rows(self) -> Rows:
        return Rows(self.users, self.items, self.ratings, self.times, (len(self.user_factors), len(self.item_factors)))

    def splits(self) -> list[Split]:
        rows = self.rows()
        tests = (self.fold == number for number in range(1, self.tested + 1))
        return [Split(rows.where(~t), rows.where(t), self.user_factors, self.item_factors) for t in tests]

    def corner(self, users: int, items: int) -> Self:
        """One split of the first users and items only."""
        keep = (self.users < users) & (self.items < items)
        columns = {name: getattr(self, name)[keep] for name in (*_COLUMNS, "fold")}
        factors = {"user_factors": self.user_factors[:users], "item_factors": self.item_factors[:items]}
        return type(self)(**columns, **factors, tested=1)


def fold_by_fold(adapter: Callable[..., Run]) -> Callable[..., Run]:
    """Turn an adapter for one split into one that runs every fold in turn and averages the quality."""

    @wraps(adapter)
    def prepare(folds: Folds, **settings: Any) -> Run:
        runs = [adapter(split, **settings) for split in folds.splits()]
        return lambda: float(np.mean([run() for run in runs]))

    return prepare
