"""Matrix factorisation of ratings by alternating least squares."""

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, NonNegative, Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers.least_squares import WARM_ITERATIONS, alternate, make_side
from rrecpy.algorithms.solvers.steps import iterate, random_factors
from rrecpy.data.ratings import Ratings
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.rating_factors import Ridge, rating_factors, standardise


@register_algorithm(
    "als",
    reference="Zhou, Wilkinson, Schreiber and Pan 2008",
    search={"k": Range(5, 128), "reg_coef": Range(0.005, 0.2), "penalty": Range(1.0, 30.0)},
    needs_ratings=True,
)
def als(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 40,
    steps: Count = 10,
    reg_coef: NonNegative = 0.04,
    penalty: Positive = 8,
    tolerance: NonNegative = 0,
    min_steps: Count = 1,
) -> CoreScorer:
    """mean + b_u + b_i + p_u . q_i, fitted to standardised ratings.

    The squared parameters of a user or item with n ratings weigh `penalty` + n * `reg_coef`.
    """
    scale = standardise(train)
    sides = []
    # Each side's bias is a factor that meets a constant 1 on the other side.
    for rows, constant in ((scale.rows, k + 1), (scale.rows.transposed(len(train.items)), k)):
        counts = rows.lengths()
        factors = random_factors(rng, counts, k, 0.1, spare=2)
        factors[:, constant] = 1
        sides.append(make_side(rows, factors, 0, penalty + reg_coef * counts, np.arange(k + 2) != constant))
    users, items = sides
    losses = iterate(lambda: alternate(users, items, WARM_ITERATIONS), steps, tolerance, min_steps)
    biases = users.factors[:, k], items.factors[:, k + 1]
    ridge = Ridge(penalty, reg_coef, penalty)
    return rating_factors(train, scale, k, (users.factors, items.factors), biases, ridge, losses)
