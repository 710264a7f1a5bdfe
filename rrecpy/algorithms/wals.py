"""Weighted alternating least squares for interactions, where an empty cell is a weak 0."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, NonNegative, Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers.least_squares import (
    WARM_ITERATIONS,
    alternate,
    exact_iterations,
    make_side,
    solve,
)
from rrecpy.algorithms.solvers.steps import iterate, random_factors
from rrecpy.data.ratings import Ratings
from rrecpy.runtime.simd import padded_zeros
from rrecpy.runtime.values import Array, stored
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.factors import RankingFactors, ranking_terms

Scheme = Literal["uni", "uo", "io", "co"]


@stored("weighted factors")
@dataclass(frozen=True, eq=False)
class WeightedFactors(RankingFactors):
    """A new user's factors are the exact solution of the same least squares, given the items'."""

    user_weight: float
    weight_per_interaction: float
    item_weights: Array
    reg_coef: float

    def for_users(self, history: Ratings) -> CoreScorer:
        history = history.where(np.isfinite(self.item_terms)[history.rows.indices])
        missing = _user_weights(history, self.user_weight, self.weight_per_interaction)
        factors, shape = padded_zeros(len(history.users), self.k), np.ones(self.k)
        users = make_side(history.rows.pattern(), factors, missing, self.reg_coef, shape)
        items = make_side(users.rows, self.item_factors.copy(), self.item_weights, 0, shape)
        solve(users, items, exact_iterations(self.k))
        return self.with_users(history, factors)


@register_algorithm(
    "wals",
    task="ranking",
    reference="Pan, Zhou, Cao, Liu, Lukose, Scholz and Yang 2008",
    search={"k": Range(8, 128), "reg_coef": Range(0.5, 50.0), "delta": Range(0.02, 1.0)},
)
def wals(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 64,
    steps: Count = 10,
    reg_coef: Positive | None = None,
    scheme: Scheme = "uni",
    delta: Positive = 0.25,
    tolerance: NonNegative = 0,
    min_steps: Count = 1,
) -> CoreScorer:
    """p_u . q_i, fitted to 1 with weight 1 at interactions, and to 0 elsewhere with a weight that averages `delta`.

    That weight is uniform ("uni"), proportional to the user's interactions ("uo") or to the users that the item
    lacks ("io"), or the mean of those two ("co").

    `reg_coef` weighs the squared factors. It acts as a threshold on singular values, so by default it follows those
    of noise: the fourth root of (interactions per user x interactions per item).
    """
    uniform, by_user, by_item = {"uni": (1, 0, 0), "uo": (0, 1, 0), "io": (0, 0, 1), "co": (0, 0.5, 0.5)}[scheme]
    active_users = np.count_nonzero(train.user_counts)
    if reg_coef is None:
        reg_coef = (train.size**2 / active_users / np.count_nonzero(train.item_counts)) ** 0.25
    weights = delta * uniform, delta * by_user * active_users / train.size
    lacking = active_users - train.item_counts
    item_weights = delta * by_item * lacking / (lacking[train.item_counts > 0].mean() or 1)

    rows, shape = train.rows.pattern(), np.ones(k)
    start = random_factors(rng, train.item_counts, k, 0.1)
    users = make_side(rows, padded_zeros(len(train.users), k), _user_weights(train, *weights), reg_coef, shape)
    items = make_side(rows.transposed(len(train.items)), start, item_weights, reg_coef, shape)
    losses = iterate(lambda: alternate(users, items, WARM_ITERATIONS), steps, tolerance, min_steps)
    state = (users.factors, items.factors, *ranking_terms(train), *weights, item_weights, reg_coef)
    return WeightedFactors(len(train.items), k, *state, losses=losses)


def _user_weights(data: Ratings, constant: float, per_interaction: float) -> Array:
    """An empty cell never counts for more than an interaction."""
    return constant + np.minimum(per_interaction * data.user_counts, 1)
