"""Scores that are an inner product of latent factors, plus biases."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import kernel
from rrecpy.runtime.simd import LANES, load, padded_copy, total, widen, zeros
from rrecpy.runtime.threads import parallel_map
from rrecpy.runtime.values import Array, frozen, lazy, stored
from rrecpy.scorers.base import CoreScorer, diverged
from rrecpy.scorers.bias import unless_cold

_PAIR_WORK = 2**21  # multiplications in one task


@stored("factors")
@dataclass(frozen=True, eq=False)
class FactorScorer(CoreScorer):
    """score(u, i) = user_terms[u] + item_terms[i] + user_factors[u] . item_factors[i].

    Factor rows are padded: only their first `k` columns are in use. A cold user's or item's term is NaN.
    """

    k: int
    user_factors: Array
    item_factors: Array
    user_terms: Array
    item_terms: Array

    # BLAS rearranges all the item factors for each block.
    least_block_users: ClassVar[int] = 128

    def __post_init__(self) -> None:
        if not (np.isfinite(self.user_factors).all() and np.isfinite(self.item_factors).all()):
            raise diverged("some factors are not finite")

    def pairs(self, users: Array, items: Array) -> Array:
        predictions = self.user_terms[users] + self.item_terms[items]
        factors = frozen(self.user_factors), frozen(self.item_factors)
        users, items, size = frozen(users, np.uint32), frozen(items, np.uint32), _PAIR_WORK // self.k + 1
        parts = [slice(start, start + size) for start in range(0, len(users), size)]
        parallel_map(lambda part: _add_products(*factors, users[part], items[part], predictions[part]), parts)
        return predictions

    def block(self, users: Array) -> Array:
        return self._product(self._item_side, users)

    @lazy
    def _item_side(self) -> Array:
        return self._items_as_columns(np.float64)

    def _items_as_columns(self, dtype: type) -> Array:
        # With the terms as two more factors, a block is a single matrix product.
        parts = [self.item_factors[:, : self.k].T, np.ones((1, self.n_items)), self.item_terms[None]]
        return np.ascontiguousarray(np.concatenate(parts, dtype=dtype))

    def _product(self, item_side: Array, users: Array) -> Array:
        parts = [self.user_factors[users, : self.k], self.user_terms[users, None], np.ones((len(users), 1))]
        return np.concatenate(parts, axis=1, dtype=item_side.dtype) @ item_side

    def with_users(self, history: Ratings, factors: Array, terms: Array | None = None) -> "FactorScorer":
        """This scorer for the users of `history`, given their factors and terms."""
        return replace(
            self,
            user_factors=padded_copy(factors[:, : self.k], self.item_factors.dtype),
            user_terms=unless_cold(np.zeros(len(factors)) if terms is None else terms, history.user_counts),
        )


@stored("ranking factors")
@dataclass(frozen=True, eq=False)
class RankingFactors(FactorScorer):
    """Factors whose scores are only an order, for which the factors' own precision is enough."""

    @lazy
    def _item_side(self) -> Array:
        return self._items_as_columns(self.item_factors.dtype.type)

    def pairs(self, users: Array, items: Array) -> Array:
        # From blocks, so that the scores of pairs and of lists round alike.
        return CoreScorer.pairs(self, users, items)


@stored("ridge")
@dataclass(frozen=True)
class Ridge:
    """How a new user's factors follow from their ratings: by regression on the factors of their items.

    For a user with n ratings the weight on the squared factors is `penalty` + n * `per_rating`, and on the squared
    bias `bias_penalty` + n * `per_rating`, with ratings measured in `unit`. Factors that are several `samples`
    side by side are fitted sample by sample.
    """

    penalty: float
    per_rating: float = 0.0
    bias_penalty: float | None = None
    unit: float = 1.0
    samples: int = 1
    sign: Literal["any", "nonnegative"] = "any"


@stored("rating factors")
@dataclass(frozen=True, eq=False)
class RatingFactors(FactorScorer):
    """Factors that predict ratings. With `implicit_factors`, a new user starts from their items' (as in SVD++)."""

    ridge: Ridge
    implicit_factors: Array | None = field(default=None, kw_only=True)

    def for_users(self, history: Ratings) -> FactorScorer:
        history = history.where(np.isfinite(self.item_terms)[history.rows.indices])
        factors, terms = np.zeros((len(history.users), self.k)), np.zeros(len(history.users))
        for user in np.flatnonzero(history.user_counts):
            own = slice(*history.rows.indptr[user : user + 2])
            items, ratings = history.rows.indices[own], history.rows.values[own]
            if self.implicit_factors is not None:
                factors[user] = self.implicit_factors[items].sum(axis=0) / np.sqrt(len(items))
            fitted, terms[user] = self._regress(items, ratings - self.item_factors[items, : self.k] @ factors[user])
            factors[user] += fitted
        return self.with_users(history, factors, terms)

    def _regress(self, items: Array, ratings: Array) -> tuple[Array, float]:
        ridge, count = self.ridge, len(items)
        width = self.k // ridge.samples
        design = self.item_factors[items, : self.k].astype(np.float64).reshape(count, ridge.samples, width)
        design, weights = design.transpose(1, 0, 2), np.full(width, ridge.penalty)
        if ridge.bias_penalty is not None:
            design = np.concatenate([design, np.ones((ridge.samples, count, 1))], axis=2)
            weights = np.append(weights, ridge.bias_penalty)
        weights = np.maximum(weights + count * ridge.per_rating, 1e-6)
        targets = (ratings - self.item_terms[items]) / ridge.unit
        if ridge.sign == "nonnegative":
            from scipy.optimize import nnls

            fit = nnls(np.vstack([design[0], np.diag(np.sqrt(weights))]), np.pad(targets, (0, width)))[0][None]
        else:
            transposed = design.transpose(0, 2, 1)
            fit = np.linalg.solve(transposed @ design + np.diag(weights), transposed @ targets[:, None])[..., 0]
        fit = fit * (ridge.unit / ridge.samples)
        return fit[:, :width].ravel(), fit[:, width:].sum()


class Standardised(NamedTuple):
    """Ratings as (rating - centre) / unit, so that one set of defaults serves every rating scale."""

    rows: Rows
    centre: float
    unit: float


def standardise(train: Ratings, centre: float | None = None) -> Standardised:
    """Shift the ratings by `centre`, their mean by default, and scale them to a root mean square of 1."""
    centre = float(train.rows.values.mean()) if centre is None else centre
    values = train.rows.values - centre
    unit = math.sqrt(values @ values / len(values)) or 1.0
    values *= 1 / unit
    return Standardised(train.rows.with_values(values), centre, unit)


def rating_factors(
    train: Ratings,
    scale: Standardised,
    k: int,
    factors: tuple[Array, Array],
    biases: tuple[Array, Array],
    ridge: Ridge,
    losses: Array,
) -> RatingFactors:
    """The scorer of a model that was fitted to standardised ratings. It takes over the padded `factors`."""
    user_factors, item_factors = factors
    user_terms = unless_cold(biases[0], train.user_counts) * scale.unit
    item_terms = unless_cold(biases[1], train.item_counts) * scale.unit + scale.centre
    user_factors *= scale.unit
    user_factors[:, k:] = item_factors[:, k:] = 0
    ridge = replace(ridge, unit=scale.unit)
    return RatingFactors(len(train.items), k, *factors, user_terms, item_terms, ridge, losses=losses)


def ranking_terms(train: Ratings, item_biases: Array | None = None) -> tuple[Array, Array]:
    """The user and item terms of a ranker."""
    item_biases = np.zeros(len(train.items)) if item_biases is None else item_biases
    return unless_cold(np.zeros(len(train.users)), train.user_counts), unless_cold(item_biases, train.item_counts)


@kernel
def _add_products(user_factors: Array, item_factors: Array, users: Array, items: Array, sums: Array) -> None:
    for pair in range(len(users)):
        user, item = user_factors[users[pair]], item_factors[items[pair]]
        products = zeros(sums)
        for start in range(0, len(user), LANES):
            products += widen(load(user, start)) * widen(load(item, start))
        sums[pair] += total(products)
