"""rrecsys's metrics, and who it averages them over."""

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from rrecpy.algorithms.registry import Algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.evaluation.convention import Convention
from rrecpy.metrics import errors, ranking
from rrecpy.metrics.auc import count_duels
from rrecpy.metrics.errors import Predicted
from rrecpy.metrics.ranking import Judged, normalised_gain, true_positives
from rrecpy.models.model import Model, Ranking
from rrecpy.replay.factors import draws
from rrecpy.replay.model import BY_MATRIX, RrecsysModel
from rrecpy.replay.seeding import RSeeding
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.values import Array, ratio
from rrecpy.splits.seeding import Seeding


def _false_positives(lists: Judged) -> Array:
    return lists.top_n - true_positives(lists)


def _true_negatives(lists: Judged) -> Array:
    """The training items count too."""
    return len(lists.item_counts) - _false_positives(lists) - lists.relevant


def _recall(lists: Judged) -> Array:
    """A user with nothing to find has found it all."""
    return ratio(true_positives(lists), lists.relevant, 1.0)


def _ndcg(lists: Judged) -> Array:
    """Disliked test items are hits too, and the ideal list is all hits."""
    require_memory(32.0 * lists.top_n, f"An ideal list of {lists.top_n:,}", "Lower top_n.")
    ideal_hits = np.full(len(lists.tested), lists.top_n)
    return normalised_gain(lists.tested, lambda ranks: 1 / np.maximum(1, np.log2(ranks)), ideal_hits)


def _rankscore(lists: Judged) -> Array:
    """The ideal list has only as many hits as this one."""
    return normalised_gain(lists.tested, ranking.half_life(lists.alpha), lists.tested.sum(axis=1))


class RrecsysConvention(Convention):
    """Every user counts in every average, whether or not they have anything to test."""

    model: ClassVar[type[Model]] = RrecsysModel
    caption: ClassVar[str | None] = "rrecsys"
    auc_needs_threshold: ClassVar[bool] = False
    user_errors: ClassVar[Mapping[str, Callable[[Predicted], Array]]] = {
        "MAE": lambda predicted: np.nan_to_num(errors.mae(predicted)),
        "RMSE": lambda predicted: np.nan_to_num(errors.rmse(predicted)),
    }
    user_metrics: ClassVar[Mapping[str, Callable[[Judged], Array]]] = ranking.USER_METRICS | {
        "FP": _false_positives,
        "TN": _true_negatives,
        "recall": _recall,
        "nDCG": _ndcg,
        "rankscore": _rankscore,
    }
    fold_metrics: ClassVar[Mapping[str, Callable[[Judged], float]]] = ranking.FOLD_METRICS | {
        "item_coverage": lambda lists: 100 * ranking.item_coverage(lists),
        "user_coverage": lambda lists: 100 * ranking.user_coverage(lists),
    }

    def generators(
        self, seeding: Seeding, algorithm: Algorithm, data: Ratings, folds: int
    ) -> list[np.random.Generator]:
        assert isinstance(seeding, RSeeding)
        if needed := draws(algorithm.name, data.shape, algorithm.params):
            return seeding.branches(needed, folds)
        return super().generators(seeding, algorithm, data, folds)

    def counts(self, sizes: Array) -> Array:
        return np.ones(len(sizes), bool)

    def auc(self, model: Model, users: Array, test: Ratings, ranking: Ranking) -> Array:
        """Every test item is positive, a tie scores 0, and a user with no pair scores a half."""
        duels = count_duels(model, users, test.rows, -np.inf, BY_MATRIX)
        return ratio(duels.wins, duels.pairs, 0.5)
