"""A factor model that is drawn toward the baseline where it has not earned full trust."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.runtime.simd import padded_zeros
from rrecpy.runtime.values import Array, lazy, require_shape, stored
from rrecpy.scorers.damped_biases import DampedBiases, damped_biases
from rrecpy.scorers.factors import FactorScorer
from rrecpy.scorers.rating_factors import RatingFactors
from rrecpy.scorers.trust import ENOUGH_RATINGS, acquaintance


@stored("hedged factors")
@dataclass(frozen=True, eq=False)
class HedgedFactors(RatingFactors):
    """prediction = bias + w * (model - bias), where w is `trust`, or less for a user with under `enough` ratings."""

    biases: DampedBiases = field(kw_only=True)
    trust: float = field(kw_only=True)
    enough: int = field(kw_only=True)
    user_counts: Array = field(kw_only=True)

    @classmethod
    def of(cls, model: RatingFactors, train: Ratings, trust: float, enough: int = ENOUGH_RATINGS, **more: Any) -> Self:
        """`model`, hedged with the baseline of `train`."""
        own = {each.name: getattr(model, each.name) for each in fields(model)} | more
        return cls(**own, biases=damped_biases(train), trust=trust, enough=enough, user_counts=train.user_counts)

    def pairs(self, users: Array, items: Array) -> Array:
        predictions = super().pairs(users, items)
        if self._is_plain:
            return predictions
        baselines = self.biases.pairs(users, items)
        return baselines + self._weights[users] * (predictions - baselines)

    def block(self, users: Array) -> Array:
        return super().block(users) if self._is_plain else self._as_factors.block(users)

    def for_users(self, history: Ratings) -> FactorScorer:
        counts = history.rows.sums(np.isfinite(self.item_terms)[history.rows.indices]).astype(np.int64)
        return RatingFactors.for_users(
            replace(self, biases=self.biases.for_users(history), user_counts=counts), history
        )

    def check(self, users: int) -> None:
        super().check(users)
        if not isinstance(self.biases, DampedBiases) or self.enough < 1:
            raise ValueError("its baseline is missing")
        self.biases.check(users)
        require_shape(self.user_counts, (users,), np.int64)

    @lazy
    def _weights(self) -> Array:
        return self.trust * acquaintance(self.user_counts, self.enough)

    @lazy
    def _is_plain(self) -> bool:
        return bool((self._weights[self.user_counts > 0] == 1).all())

    @lazy
    def _as_factors(self) -> FactorScorer:
        """The same scores as one product, with a factor more for how far the items' terms are from the baseline's."""
        k, weights, biases = self.k, self._weights, self.biases
        p, q = (padded_zeros(len(each), k + 1, np.float64) for each in (self.user_terms, self.item_terms))
        p[:, :k], p[:, k] = self.user_factors[:, :k] * weights[:, None], 1 - weights
        q[:, :k], q[:, k] = self.item_factors[:, :k], np.nan_to_num(biases.item_terms - self.item_terms)
        user_terms = biases.user_terms + weights * (self.user_terms - biases.user_terms)
        return FactorScorer(self.n_items, k + 1, p, q, user_terms, self.item_terms)
