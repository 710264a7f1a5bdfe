"""The choices that a convention makes. This is the standard one; others subclass it and join `CONVENTIONS`."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from rrecpy.algorithms.registry import Algorithm, configure
from rrecpy.data.ratings import Ratings
from rrecpy.metrics.auc import count_duels
from rrecpy.metrics.errors import USER_ERRORS, Predicted
from rrecpy.metrics.ranking import FOLD_METRICS, USER_METRICS, Judged
from rrecpy.models.model import Model, Ranking
from rrecpy.runtime.values import Array, ratio
from rrecpy.splits.seeding import Seeding


class Convention:
    """Which models are trained, who is averaged over, and what each metric's name means."""

    model: ClassVar[type[Model]] = Model
    # Shown in the corner of result tables.
    caption: ClassVar[str | None] = None
    auc_needs_threshold: ClassVar[bool] = True
    user_errors: ClassVar[Mapping[str, Callable[[Predicted], Array]]] = USER_ERRORS
    user_metrics: ClassVar[Mapping[str, Callable[[Judged], Array]]] = USER_METRICS
    fold_metrics: ClassVar[Mapping[str, Callable[[Judged], float]]] = FOLD_METRICS

    def configure(
        self, alg: Any, params: Mapping[str, Any], data: Ratings, keywords: tuple[str, ...] = ()
    ) -> Algorithm:
        """Check an algorithm and its parameters, for training on `data`. `keywords` are the caller's own."""
        algorithm = configure(alg, params, keywords=keywords, variant=self.model.variant)
        if data.binary and algorithm.spec.needs_ratings:
            message = (
                f"{algorithm.name} learns from differences in rating, and binary data have none. Try wals or ease."
            )
            warnings.warn(message, stacklevel=4)
        return algorithm

    def generators(
        self, seeding: Seeding, algorithm: Algorithm, data: Ratings, folds: int
    ) -> list[np.random.Generator]:
        """The random stream for training on each fold."""
        return [seeding.generator(number) for number in range(1, folds + 1)]

    def counts(self, sizes: Array) -> Array:
        """Whether each user counts in an average, given their number of test ratings or of relevant ones."""
        return sizes > 0

    def auc(self, model: Model, users: Array, test: Ratings, ranking: Ranking) -> Array:
        """Relevant against never-rated items, ties counting a half; NaN for a user with no such pair."""
        duels = count_duels(model, users, test.rows, ranking.positive_threshold, ranking)
        return ratio(duels.wins + duels.ties / 2, duels.pairs, np.nan)


CONVENTIONS: dict[str, Convention] = {Model.convention: Convention()}
