"""One fold: what is trained on, shown, tested and listable."""

from dataclasses import dataclass

import numpy as np

from rrecpy.data import ids
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows, from_scipy, no_rows
from rrecpy.runtime.values import Array, lazy
from rrecpy.splits.negatives import draw_negatives
from rrecpy.splits.protocol import Listable, Protocol

# Popular sampling weighs a training rating so much that an item with none is drawn only for want of others.
_RATING_WEIGHT = 2**30


@dataclass(frozen=True, eq=False, repr=False)
class Fold:
    """A fold, as ``e.fold(number)`` returns it.

    A position means the same id in `shown` and `test`, and the same item in `train`. The test set may have further
    users and items after theirs: those that training has not met.

    Attributes
    ----------
    number : int
    train, test : Ratings
    shown : Ratings
        What the trained model knows of the test users. It is `train` itself, unless they are new users.
    """

    number: int
    train: Ratings
    shown: Ratings
    test: Ratings
    protocol: Protocol
    whole: Ratings
    places: tuple[Array, Array] | None  # Where the users and items of `whole` are in `test`, if they have moved.
    key: int

    @lazy
    def activity(self) -> Array:
        """For each user of `test`, how many of their ratings the model knows."""
        return np.pad(self.shown.user_counts, (0, len(self.test.users) - len(self.shown.users)))

    @lazy
    def is_candidate(self) -> Array:
        """For each item of `test`, whether the protocol lets it be ranked and be relevant."""
        if self.protocol.items is None:
            return np.ones(len(self.test.items), bool)
        return ids.positions(self.protocol.items, self.test.items, "item") >= 0

    @lazy
    def listable(self) -> Listable:
        """What may be listed for each test user."""
        protocol, width = self.protocol, len(self.train.items)
        listable = Listable(no_rows() if protocol.seen else self.shown.rows, self.is_candidate[:width])
        if protocol.pairs is not None:
            others = self.moved(protocol.pairs)[0]
        elif protocol.negatives:
            weights = self.train.item_counts * _RATING_WEIGHT * (protocol.sampling == "popular") + 1
            weights = np.pad(weights * listable.items, (0, len(self.test.items) - width))
            rated, is_tested = self._ever_rated(), self.test.user_counts > 0
            others = draw_negatives(rated, is_tested, weights, protocol.negatives, self.key)
        else:
            return listable
        pairs = self._joined(others, self.test.rows)
        return listable._replace(pairs=pairs.where(listable.allows(pairs)))

    def moved(self, rows: Rows) -> tuple[Rows, Array]:
        """Rows on the axes of the whole data, on those of `test`; and where each entry came from."""
        if self.places is None:
            return rows, np.arange(len(rows.indices))
        return rows.moved(*self.places, len(self.test.users))

    def _ever_rated(self) -> Rows:
        rated = self.moved(self.whole.rows)[0]
        return rated if self.whole.events is None else self._joined(rated, self.moved(self.whole.events.rows)[0])

    def _joined(self, a: Rows, b: Rows) -> Rows:
        first, second = (each.pattern().to_scipy(len(self.test.items)).sorted_indices() for each in (a, b))
        return from_scipy((first + second).sorted_indices())

    def __repr__(self) -> str:
        shown = "" if self.shown is self.train else f", shown {self.shown.size:,}"
        return f"Fold {self.number}: train {self.train.size:,}{shown} and test {self.test.size:,} ratings"
