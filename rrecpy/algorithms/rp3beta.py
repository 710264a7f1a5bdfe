"""RP3beta: a random walk of three steps, with popular items held back."""

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, NonNegative, Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.largest import largest_in_rows
from rrecpy.scorers.products import SparseLinearScorer, sparse_product


@register_algorithm(
    "rp3beta",
    task="ranking",
    reference="Paudel, Christoffel, Newell and Bernstein 2016",
    search={
        "neigh": Range(20, 1000),
        "beta": Range(0.0, 1.0, log=False),
        "power": Range(0.2, 1.5, log=False),
    },
)
def rp3beta(
    train: Ratings, rng: Generator, *, neigh: Count = 200, power: Positive = 1, beta: NonNegative = 0.5
) -> CoreScorer:
    """x_u W, where W_ji = sum over users v with both items of (n_j * n_v)^-`power`, over n_i^`beta`.

    The n are numbers of interactions; `power` is the paper's alpha. Each item j keeps its `neigh` largest weights.
    """
    items, rows, columns = len(train.items), train.rows, train.columns
    user_counts, item_counts = np.maximum(train.user_counts, 1.0), np.maximum(train.item_counts, 1.0)
    to_users = columns.with_values(columns.spread(item_counts**-power))
    to_items = rows.with_values(rows.spread(user_counts**-power) * (item_counts**-beta)[rows.indices])

    def walk(sources: Array) -> Array:
        block = sparse_product(to_users, sources, to_items, items)
        block[np.arange(len(sources)), sources] = 0
        return block

    return SparseLinearScorer(items, rows.pattern(), largest_in_rows(walk, np.arange(items), items, neigh, 0.0))
