"""Algorithms without latent tastes: averages, popularity and chance."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import NonNegative
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.runtime.draws import new_key, random_bits
from rrecpy.runtime.jit import kernel
from rrecpy.runtime.values import Array, stored
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.bias import BiasScorer, fit_biases, item_means, user_means


@register_algorithm("global_average", needs_ratings=True)
def global_average(train: Ratings, rng: Generator) -> CoreScorer:
    """The mean of all training ratings."""
    mean = float(train.rows.values.mean())
    return fit_biases(train, np.full(len(train.items), mean), unknown_item=mean)


@stored("user means")
@dataclass(frozen=True, eq=False)
class UserMeans(BiasScorer):
    """Each user's mean, for every item."""

    def for_users(self, history: Ratings) -> BiasScorer:
        return replace(self, user_terms=user_means(history))


@register_algorithm("user_average", needs_ratings=True)
def user_average(train: Ratings, rng: Generator) -> CoreScorer:
    """The mean of the user's training ratings."""
    return UserMeans(len(train.items), user_means(train), np.zeros(len(train.items)), None, np.nan, 0.0)


@register_algorithm("item_average", needs_ratings=True)
def item_average(train: Ratings, rng: Generator) -> CoreScorer:
    """The mean of the item's training ratings."""
    return fit_biases(train, item_means(train))


@register_algorithm(
    "persmean",
    reference="Ekstrand, Riedl and Konstan 2011",
    search={"damping": [0, 1, 2, 5, 10, 25]},
    needs_ratings=True,
)
def persmean(train: Ratings, rng: Generator, *, damping: NonNegative = 0) -> CoreScorer:
    """m_i + b_u, as in LensKit: the item's mean, plus the user's mean offset from their items' means.

    Both means count `damping` more ratings with an offset of 0. It predicts for cold users and items too.
    """
    mean = float(train.rows.values.mean())
    return fit_biases(train, item_means(train, damping, cold=mean), damping, unknown_item=mean)


@register_algorithm("popular", task="ranking")
def popular(train: Ratings, rng: Generator) -> CoreScorer:
    """The item's number of training ratings."""
    return fit_biases(train, train.item_counts.astype(np.float64), unknown_item=0.0)


@stored("random")
@dataclass(frozen=True, eq=False)
class RandomScorer(CoreScorer):
    """A uniform score that is fixed by the key, the user and the item."""

    key: int

    def block(self, users: Array) -> Array:
        scores = np.empty((len(users), self.n_items))
        _fill_uniform(self.key, users.astype(np.int64), scores)
        return scores

    def for_users(self, history: Ratings) -> CoreScorer:
        return self


@register_algorithm("random", task="ranking")
def random(train: Ratings, rng: Generator) -> CoreScorer:
    """A random order for each user: the floor for every metric."""
    return RandomScorer(len(train.items), new_key(rng))


@kernel
def _fill_uniform(key: int, users: Array, scores: Array) -> None:
    for row in range(len(users)):
        for item in range(scores.shape[1]):
            scores[row, item] = np.int64(random_bits(key, (users[row] << 32) + item) >> np.uint64(11)) * 2.0**-53
