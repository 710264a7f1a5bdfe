"""A model that was trained on a fold, and what can be measured of it."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from rrecpy.evaluation.convention import CONVENTIONS, Convention
from rrecpy.metrics.errors import POOLED_ERRORS, Predicted
from rrecpy.metrics.ranking import Judged
from rrecpy.models.lists import Lists
from rrecpy.models.model import Model, Ranking
from rrecpy.runtime.values import Array
from rrecpy.splits.folds import Fold


class Measures(NamedTuple):
    """Each metric's value for every one of `users` (positions in the test set), and the fold's own value."""

    users: Array
    per_user: dict[str, Array]
    overall: dict[str, float]


@dataclass(frozen=True, eq=False)
class Trial:
    """`started` and `trained` are readings of `time.perf_counter`."""

    fold: Fold
    model: Model
    started: float
    trained: float

    @property
    def convention(self) -> Convention:
        """The convention that the model was trained under."""
        return CONVENTIONS[self.model.convention]

    def seconds(self) -> float:
        """The time since training began."""
        return time.perf_counter() - self.started

    def predict(self, fill_gaps: bool = True) -> Predicted:
        """Predict every test rating."""
        test = self.fold.test
        predictions, fell_back = self.model.predict_pairs(test.user_positions(), test.rows.indices)
        return Predicted(test.rows, predictions if fill_gaps else np.where(fell_back, np.nan, predictions), fell_back)

    def measure_errors(self, predicted: Predicted) -> Measures:
        """MAE and RMSE, by user and pooled, and the share of fallbacks."""
        users = self.test_users()
        per_user = {name: metric(predicted)[users] for name, metric in self.convention.user_errors.items()}
        pooled = {name: metric(predicted) for name, metric in POOLED_ERRORS.items()}
        return Measures(users, per_user, means(per_user) | pooled | {"fallback": float(predicted.fell_back.mean())})

    def recommend(self, top_n: int, ranking: Ranking) -> Lists:
        """A list for every test user."""
        return self.model.lists(self.test_users(), top_n, ranking)

    def judge(self, lists: Lists, top_n: int, ranking: Ranking, alpha: float) -> Judged:
        """Look up the first `top_n` items of each list in the test set."""
        train, test, items = self.fold.train, self.fold.test, lists.items[:, :top_n]
        entries = test.rows.find(np.repeat(lists.users, items.shape[1]), items.ravel()).reshape(items.shape)
        tested = entries >= 0
        hits = tested & (test.rows.values[entries] >= ranking.positive_threshold)
        trained = np.pad(train.user_counts, (0, len(test.users) - len(train.users)))
        per_user = self._relevant(ranking)[lists.users], len(train.items) - trained[lists.users]
        return Judged(top_n, alpha, items, hits, tested, *per_user, train.item_counts, len(train.users))

    def measure_lists(self, lists: Lists, judged: Judged, names: Collection[str]) -> Measures:
        """Those of `names` that are metrics of lists, and `users`: how many users the averages are over."""
        convention = self.convention
        counts = convention.counts(judged.relevant)
        self._require_users(counts)
        per_user = {
            name: convention.user_metrics[name](judged)[counts] for name in names if name in convention.user_metrics
        }
        overall = {name: convention.fold_metrics[name](judged) for name in names if name in convention.fold_metrics}
        return Measures(lists.users[counts], per_user, means(per_user) | overall | {"users": int(counts.sum())})

    def measure_auc(self, ranking: Ranking) -> Measures:
        """AUC, for the same users as `measure_lists`."""
        counts = self.convention.counts(self._relevant(ranking))
        self._require_users(counts)
        users = np.flatnonzero(counts)
        per_user = {"AUC": self.convention.auc(self.model, users, self.fold.test, ranking)}
        if np.isnan(per_user["AUC"]).all():
            raise ValueError(
                f"In fold {self.fold.number}, no user has both a relevant item and one that they never rated, so "
                "there is no AUC. Use eval_pred, or data with unrated items."
            )
        return Measures(users, per_user, means(per_user) | {"users": len(users)})

    def user_table(self, measures: Measures) -> pd.DataFrame:
        """fold, user and each metric."""
        return pd.DataFrame(
            {"fold": self.fold.number, "user": self.fold.test.users[measures.users]} | measures.per_user
        )

    def test_users(self) -> Array:
        """The positions of the users who are tested in this fold."""
        return np.flatnonzero(self.convention.counts(self.fold.test.user_counts))

    def _relevant(self, ranking: Ranking) -> Array:
        rows = self.fold.test.rows
        return rows.sums(rows.values >= ranking.positive_threshold).astype(np.int64)

    def _require_users(self, counts: Array) -> None:
        if not counts.any():
            raise ValueError(
                f"No user has a relevant test rating in fold {self.fold.number}, whose highest is "
                f"{self.fold.test.rows.values.max():g}. Lower positive_threshold, or use fewer folds."
            )


def means(per_user: dict[str, Array]) -> dict[str, float]:
    """Each metric's mean over the users for whom it is defined."""
    return {
        name: float(np.nansum(values) / (np.count_nonzero(values == values) or np.nan))
        for name, values in per_user.items()
    }
