"""Matrix factorisation of ratings by alternating least squares."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, NonNegative, Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers.least_squares import WARM_ITERATIONS, alternate, make_side
from rrecpy.algorithms.solvers.probing import Step, Training, cells, run, without
from rrecpy.algorithms.solvers.steps import random_factors
from rrecpy.data.ratings import Ratings
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.hedged_factors import HedgedFactors
from rrecpy.scorers.rating_factors import Ridge, rating_factors, standardise

_PENALTY = 8


@register_algorithm(
    "als",
    reference="Zhou, Wilkinson, Schreiber and Pan 2008",
    search={"k": Range(5, 128), "reg_coef": Range(0.005, 0.2), "penalty": Range(1.0, 100.0)},
    needs_ratings=True,
)
def als(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 40,
    steps: Count = 10,
    reg_coef: NonNegative = 0.04,
    penalty: Positive | None = None,
    tolerance: NonNegative = 0,
    min_steps: Count = 1,
) -> CoreScorer:
    """Matrix factorisation of the ratings by alternating least squares.

    The model is mean + b_u + b_i + p_u . q_i, fitted to standardised ratings. The squared bias and factors of a user
    or item with n ratings weigh `penalty` + n * `reg_coef`.

    Parameters
    ----------
    k : int
        The number of factors.
    steps : int
        How many times all users and then all items are solved for.
    penalty : float, optional
        The weight on the squared factors of every user and item. By default it is 8, and up to 2,000 training
        ratings are held back until the last sixth of the steps. The prediction is then bias + w * (model - bias): w is
        1 if the model clearly beats `bias` on those ratings, or else what suits them best; and it is scaled by n / 32
        for a user with n < 32 ratings. With a given penalty, the prediction is the model's own.
    reg_coef : float
        The further weight on those squares for each of the user's or item's ratings.
    tolerance : float
        Training stops once the loss changes by less than this.
    min_steps : int
        The fewest steps before `tolerance` applies.

    References
    ----------
    Zhou, Wilkinson, Schreiber and Pan 2008. Large-scale parallel collaborative filtering for the Netflix Prize.
    """
    scale, strength = standardise(train), _PENALTY if penalty is None else penalty
    p, q = (random_factors(rng, counts, k, 0.1, spare=2) for counts in (train.user_counts, train.item_counts))
    # Each side's bias is a factor that meets a constant 1 on the other side.
    p[:, k + 1] = q[:, k] = 1

    @contextmanager
    def stepper(held: Array, steps: int) -> Iterator[Step]:
        rows = without(scale.rows, held)
        users, items = (
            make_side(own, factors, 0, strength + reg_coef * own.lengths(), np.arange(k + 2) != constant)
            for own, factors, constant in ((rows, p, k + 1), (rows.transposed(len(q)), q, k))
        )
        # Steps that come before the probe joins in need not be as exact.
        yield lambda: alternate(users, items, WARM_ITERATIONS - bool(len(held)))

    def predict(entries: Array) -> tuple[Array, Array, Array]:
        users, items = cells(scale.rows, entries)
        return users, items, np.einsum("ij,ij->i", p[users], q[items])

    probing = rng if penalty is None else None
    losses, weight = run(Training(stepper, predict), train, scale, probing, steps, tolerance, min_steps)
    ridge = Ridge(strength, reg_coef, strength)
    scorer = rating_factors(train, scale, k, (p, q), (p[:, k], q[:, k + 1]), ridge, losses)
    return HedgedFactors.of(scorer, train, weight) if probing else scorer
