"""The evaluation model that every split returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from rrecpy.data.ratings import Ratings
from rrecpy.runtime.values import Array, frozen
from rrecpy.splits.fold import Fold
from rrecpy.splits.protocol import Protocol
from rrecpy.splits.seeding import Seeding


@dataclass(frozen=True, eq=False, repr=False)
class EvalModel:
    """A data set with its folds, as `eval_model` and the other splits return it.

    Attributes
    ----------
    data : Ratings
    partitions : int
        The number of folds in one repeat.
    deals : tuple of numpy.ndarray
        For each repeat: the partition, from 1, that tests each rating, or 0. With `by_event` it is for each event.
    method : str
        How the folds were made, in words.
    resplit : function
        Splits a training set in the same way, for tuning. It takes ``seed=`` and ``repeats=``.
    order : {"random", "user_time", "time"}
        Under "time", a fold trains only on earlier folds; otherwise on all that it does not test.
    new_users : bool
        Whether a fold's test users are left out of its training.
    deals_if_seen : tuple of numpy.ndarray
        Where repeated events can be tested, the newest events are held out and not the newest items.
    """

    data: Ratings
    partitions: int
    deals: tuple[Array, ...]
    method: str
    seeding: Seeding
    resplit: Callable[..., "EvalModel"]
    order: Literal["random", "user_time", "time"] = "random"
    by_event: bool = False
    new_users: bool = False
    protocol: Protocol = field(default_factory=Protocol)
    deals_if_seen: tuple[Array, ...] = ()

    def __post_init__(self) -> None:
        deals = tuple(frozen(deal, np.min_scalar_type(self.partitions)) for deal in self.deals)
        object.__setattr__(self, "deals", deals)
        for number in range(1, self.folds + 1):
            trains, tests = self._sides(number)
            if not tests.any():
                raise ValueError(f"Fold {number} ({self.method}) has no test rating. Use fewer or larger folds.")
            if not trains.any():
                raise ValueError(f"Fold {number} ({self.method}) has no training rating. Hold out less.")

    @property
    def folds(self) -> int:
        """The number of folds, which are numbered on through all repeats."""
        return self.partitions * self.repeats

    @property
    def repeats(self) -> int:
        """How many times the data were split."""
        return len(self.deals)

    @property
    def seed(self) -> int:
        """The seed that repeats this split and all training on it."""
        return self.seeding.seed

    @property
    def convention(self) -> str:
        """Whose algorithms and metrics evaluate this model: "standard" or "rrecsys"."""
        return self.seeding.convention

    @property
    def description(self) -> str:
        """The split and its protocol, in words."""
        return self.method + f", repeated {self.repeats} times" * (self.repeats > 1) + f"; {self.protocol}"

    @property
    def dealt(self) -> tuple[Array, ...]:
        """The deals under this protocol."""
        return self.deals_if_seen if self.protocol.seen and self.deals_if_seen else self.deals

    @property
    def tested_in(self) -> Array:
        """For each rating, the fold of the first repeat that tests it, from 1; 0 if none does."""
        return self._by_rating(self.dealt[0])

    def fold(self, number: int) -> Fold:
        """A fold, numbered from 1, with its `train`, `shown` and `test` data sets."""
        if not 1 <= number <= self.folds:
            raise ValueError(f"Folds are numbered from 1 to {self.folds}; there is no fold {number}.")
        known, test = map(self._part, self._sides(number))
        if self.by_event and not self.protocol.seen:
            test = test.where(known.rows.find(test.user_positions(), test.rows.indices) < 0)
        train, shown, places = known, None, None
        if self.new_users or self.order == "time":
            train, shown, test, places = _unmet_hidden(known, test, self.new_users)
        train = replace(train, resplit=Resplit(self.resplit, self.protocol.for_tuning(), self.order))
        key = self.seeding.negatives_key(number)
        return Fold(number, train, shown or train, test, self.protocol, self.data, places, key)

    def to_frame(self) -> pd.DataFrame:
        """A table of user, item, rating and the fold that tests it, which is empty if none does.

        With repeats, each rating has a row for each of them, and a column says which.
        """
        ratings, tables = self.data.to_frame()[["user", "item", "rating"]], []
        for repeat, deal in enumerate(map(self._by_rating, self.dealt)):
            folds = pd.Series(deal, dtype="int64" if deal.all() else "Int64") + repeat * self.partitions
            tables.append(ratings.assign(fold=folds.mask(deal == 0), repeat=repeat + 1))
        return pd.concat(tables, ignore_index=True) if self.repeats > 1 else tables[0].drop(columns="repeat")

    def _sides(self, number: int) -> tuple[Array, Array]:
        repeat, partition = divmod(number - 1, self.partitions)
        tests = self.dealt[repeat] == partition + 1
        return self.dealt[repeat] <= partition if self.order == "time" else ~tests, tests

    def _part(self, keep: Array) -> Ratings:
        if not self.by_event or self.data.events is None:
            return self.data.where(keep)
        events = self.data.events.where(keep)
        rows, timestamps = events.settled()
        return replace(self.data, rows=rows, timestamps=timestamps, events=events, notes=())

    def _by_rating(self, deal: Array) -> Array:
        """A pair is tested where it first occurs."""
        if not self.by_event or (events := self.data.events) is None:
            return deal
        return deal[events.starts][events.entries_in(self.data.rows)[events.starts] >= 0]

    def __repr__(self) -> str:
        shown = range(1, min(self.folds, 10) + 1)
        counts = pd.DataFrame([_counts(self.fold(number)) for number in shown], [f"{number}-fold" for number in shown])
        users, items = self.data.shape
        return (
            f"Evaluation model: {self.description}; seed {self.seed}; {self.convention} convention\n"
            f"{self.data.size:,} ratings by {users:,} users on {items:,} items\n"
            + counts.map("{:,}".format).to_string(col_space={name: len(name) + 2 for name in counts})
            + (f"\n... and {self.folds - len(shown):,} more folds" if self.folds > len(shown) else "")
        )


def checked_split(e: Any) -> EvalModel:
    """The first argument of a function that uses folds."""
    if not isinstance(e, EvalModel):
        raise TypeError(
            f"Expected an evaluation model, not {type(e).__name__}. Split the ratings first, as in "
            "e = eval_model(data) or e = crossfold(data)."
        )
    return e


@dataclass(frozen=True)
class Resplit:
    """How a training set was split off, so that tuning can split it again in the same way."""

    split: Callable[..., EvalModel]
    protocol: Protocol
    order: str

    def __call__(self, train: Ratings, *, seed: int, repeats: int) -> EvalModel:
        return replace(self.split(train, seed=seed, repeats=repeats), protocol=self.protocol)


def _counts(fold: Fold) -> dict[str, int]:
    train, test = fold.train, fold.test
    trained_items = np.pad(train.item_counts, (0, len(test.items) - len(train.items)))
    return {
        "train": train.size,
        **({} if fold.shown is train else {"shown": fold.shown.size}),
        "test": test.size,
        "test users": int(np.count_nonzero(test.user_counts)),
        "cold users": int(np.count_nonzero(test.user_counts[fold.activity == 0])),
        "cold items": int(np.count_nonzero(test.item_counts[trained_items == 0])),
    }


def _unmet_hidden(
    known: Ratings, test: Ratings, new_users: bool
) -> tuple[Ratings, Ratings | None, Ratings, tuple[Array, Array]]:
    """Train, shown and test sets, in which training has no place for the users and items that it has not met."""
    is_new = (test.user_counts > 0) & new_users
    train = known.where(~known.rows.spread(is_new)) if new_users else known
    if not train.size:
        raise ValueError("A fold has nothing left to train on. Use more partitions, sample_size= or a later cutoff.")
    users, items = np.flatnonzero(train.user_counts), np.flatnonzero(train.item_counts)
    unmet_users = np.flatnonzero((test.user_counts > 0) & (train.user_counts == 0))
    test_users = unmet_users if new_users else np.concatenate([users, unmet_users])
    test_items = np.concatenate([items, np.flatnonzero((test.item_counts > 0) & (train.item_counts == 0))])

    def places(users: Array, items: Array) -> tuple[Array, Array]:
        user_places, item_places = np.full(len(known.users), -1), np.full(len(known.items), -1)
        user_places[users], item_places[items] = np.arange(len(users)), np.arange(len(items))
        return user_places, item_places

    def among(part: Ratings, users: Array, items: Array) -> Ratings:
        return part.on_axes(known.users[users], known.items[items], *places(users, items))

    shown = among(known, test_users, items) if new_users else None
    return among(train, users, items), shown, among(test, test_users, test_items), places(test_users, test_items)
