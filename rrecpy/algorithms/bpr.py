"""Bayesian personalised ranking."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, Flag, NonNegative, Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers.pairwise import UNTRAINED_LOSS, Descent, fit_users, make_rates
from rrecpy.algorithms.solvers.steps import iterate, random_factors
from rrecpy.data.ratings import Ratings
from rrecpy.runtime.values import stored
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.factors import RankingFactors, ranking_terms


@stored("pairwise factors")
@dataclass(frozen=True, eq=False)
class PairwiseFactors(RankingFactors):
    """A new user's factors come from the same descent, with the items' held still."""

    learning_rate: float
    reg_u: float
    steps: int

    def for_users(self, history: Ratings) -> CoreScorer:
        is_known = np.isfinite(self.item_terms)
        history = history.where(is_known[history.rows.indices])
        factors = fit_users(history.rows, is_known, self.item_factors, self.learning_rate, self.reg_u, self.steps)
        return self.with_users(history, factors)


@register_algorithm(
    "bpr",
    task="ranking",
    reference="Rendle, Freudenthaler, Gantner and Schmidt-Thieme 2009",
    search={
        "k": Range(16, 256),
        "learning_rate": Range(0.01, 0.2),
        **dict.fromkeys(("reg_u", "reg_i", "reg_j"), Range(0.0003, 0.05)),
    },
)
def bpr(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 64,
    steps: Count = 100,
    learning_rate: Positive = 0.03,
    reg_u: NonNegative = 0.01,
    reg_i: NonNegative = 0.01,
    reg_j: NonNegative = 0.01,
    update_j: Flag = True,
    random_init: Flag = True,
    tolerance: NonNegative = 0,
    min_steps: Count = 1,
) -> CoreScorer:
    """DOC"""
    source = rng if random_init else np.random.default_rng(0)
    factors = (
        random_factors(source, train.user_counts, k, 0.01),
        random_factors(source, train.item_counts, k, 0.01),
    )
    rates = make_rates(learning_rate, (reg_u, reg_i, reg_j), update_j)
    losses = iterate(Descent(train, factors, rates, rng).step, steps, tolerance, min_steps, untrained_loss=UNTRAINED_LOSS)
    state = (*factors, *ranking_terms(train), learning_rate, reg_u, steps)
    return PairwiseFactors(len(train.items), k, *state, losses=losses)
