"""The area under the ROC curve, by exact counts of pairs."""

from typing import NamedTuple

import numpy as np

from rrecpy.data.rows import Rows
from rrecpy.models.model import Model, Ranking
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.simd import LANES, lanes_above, lanes_at_least, load, padded
from rrecpy.runtime.values import Array, frozen


class Duels(NamedTuple):
    """For each user, the pairs of a positive and a never-rated item: all, those the positive wins, and the ties."""

    pairs: Array
    wins: Array
    ties: Array


def count_duels(model: Model, users: Array, test: Rows, threshold: float, ranking: Ranking) -> Duels:
    """Positives are test items rated at least `threshold`. An item without a score loses to any with one."""
    counts = np.zeros((len(users), 3), np.int64)

    def count(block: Array, place: slice) -> None:
        negatives = np.full(padded(block.shape[1]), np.nan, block.dtype)
        _count(
            frozen(block),
            frozen(users[place], np.int64),
            model.data.rows,
            test,
            threshold,
            negatives,
            counts[place],
        )

    model.map_scores(count, users, ranking, for_lists=False)
    return Duels(*counts.T)


@kernel
def _count(
    block: Array, users: Array, train: Rows, test: Rows, threshold: float, negatives: Array, counts: Array
) -> None:
    for row in range(len(users)):
        user, scores = users[row], block[row]
        for item in range(len(scores)):
            negatives[item] = scores[item]
        size = len(scores) - _blank(train, user, len(scores), negatives) - _blank(test, user, len(scores), negatives)
        unscored = size - _compare(negatives, -np.inf)[1]
        for entry in range(test.indptr[user], test.indptr[user + 1]):
            if test.values[entry] >= threshold and test.indices[entry] < len(scores):
                score = scores[test.indices[entry]]
                above, at_least = _compare(negatives, np.float64(score))
                counts[row, 0] += size
                counts[row, 1] += 0 if np.isnan(score) else size - at_least
                counts[row, 2] += unscored if np.isnan(score) else at_least - above


@inline
def _blank(rows: Rows, user: int, items: int, negatives: Array) -> int:
    """Set the user's items to NaN, which no comparison counts. Returns how many they are."""
    blanked = 0
    if user < len(rows.indptr) - 1:
        for entry in range(rows.indptr[user], rows.indptr[user + 1]):
            if rows.indices[entry] < items:
                negatives[rows.indices[entry]] = np.nan
                blanked += 1
    return blanked


@inline
def _compare(negatives: Array, score: float) -> tuple[int, int]:
    above = at_least = 0
    for start in range(0, len(negatives), LANES):
        lanes = load(negatives, start)
        above += lanes_above(lanes, score)
        at_least += lanes_at_least(lanes, score)
    return above, at_least
