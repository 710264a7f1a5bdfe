"""SLIM: a sparse, non-negative item x item regression."""

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, NonNegative, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.simd import LANES, load, padded_zeros, store, widen
from rrecpy.runtime.threads import parallel_map, portion, spans
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.largest import Selection, keep_largest, select_in_tasks
from rrecpy.scorers.products import SparseLinearScorer, add_product_row

_TASK_CELLS = 4e6
_ROWS_AT_ONCE = 64


@register_algorithm(
    "slim",
    task="ranking",
    reference="Ning and Karypis 2011",
    search={"reg_coef": Range(5.0, 2000.0), "l1_coef": Range(0.05, 20.0)},
)
def slim(
    train: Ratings,
    rng: Generator,
    *,
    reg_coef: NonNegative = 200,
    l1_coef: NonNegative = 0.5,
    neigh: Count = 400,
    steps: Count = 100,
    tolerance: NonNegative = 1e-5,
    min_steps: Count = 1,
) -> CoreScorer:
    """SLIM: each item as a sparse, non-negative sum of the others.

    With X the matrix of interactions, user u's scores are x_u W. Column i of W minimises
    |x_i - X w|^2 / 2 + reg_coef |w|^2 / 2 + l1_coef |w|_1, with w >= 0 and w_i = 0, by coordinate descent.

    Parameters
    ----------
    reg_coef : float
        The penalty on squared weights.
    l1_coef : float
        The penalty on the sum of the weights. More of it leaves fewer weights above 0.
    neigh : int
        Only this many other items, those with the largest cosine to i, may have a weight (the paper's fsSLIM).
    steps : int
        The most sweeps over an item's weights.
    tolerance : float
        An item is done once a sweep moves no weight by this much.
    min_steps : int
        The fewest sweeps.

    References
    ----------
    Ning and Karypis (2011). SLIM: sparse linear methods for top-N recommender systems. ICDM.
    """
    items, interactions = len(train.items), train.rows.pattern()
    gram = _empty_gram(train, neigh)
    sides, inverse_norms = (train.columns.pattern(), interactions), np.maximum(train.item_counts, 1) ** -0.5

    def count(rows: Array, selection: Selection) -> None:
        _count_and_select(*sides, rows, inverse_norms, float(l1_coef), gram, np.zeros(items), selection)

    with portion(0.2):
        candidates = select_in_tasks(count, np.arange(items), items, neigh, 0.0, _ROWS_AT_ONCE)
    weights, lengths = np.zeros(len(candidates.values)), candidates.lengths()
    settings = float(reg_coef), float(l1_coef), steps, min_steps, float(tolerance)

    def regress(span: tuple[int, int]) -> None:
        longest = int(lengths[slice(*span)].max())
        scratch = padded_zeros(1, longest, np.float64)[0], padded_zeros(longest, longest), np.empty(longest, bool)
        _regress_items(gram, candidates, *span, *settings, *scratch, weights)

    parallel_map(regress, spans(np.square(lengths), _TASK_CELLS))
    by_source = candidates.with_values(weights).where(weights > 0).transposed(items)
    return SparseLinearScorer(items, interactions, by_source)


def _empty_gram(train: Ratings, neigh: int) -> Array:
    """Room for how many users have both of two items. Reading it takes most of the time, so it is narrow."""
    items = len(train.items)
    dtype = np.promote_types(np.min_scalar_type(train.item_counts.max()), np.uint16)
    require_memory(
        float(items) * (items * dtype.itemsize + 36 * min(neigh, items)) + 28 * train.size,
        f"A dense {items:,} x {items:,} item matrix",
        "Use rp3beta, ibknn or wals, or keep only the commoner items: d[:, rr.col_ratings(d) >= 20].",
    )
    return np.empty((items, items), dtype)


@kernel
def _count_and_select(
    columns: Rows,
    rows: Rows,
    items: Array,
    inverse_norms: Array,
    l1_coef: float,
    gram: Array,
    sums: Array,
    selection: Selection,
) -> None:
    """Fill the rows of `items` in `gram`, and keep their nearest others."""
    for number in range(len(items)):
        counts = gram[items[number]]
        add_product_row(columns, items[number], rows, sums)
        for other in range(len(sums)):
            counts[other] = np.int32(sums[other])
            # An item that co-occurs at most l1_coef times gets no weight anyway.
            sums[other] = sums[other] * inverse_norms[other] if sums[other] > l1_coef else 0.0
        sums[items[number]] = 0
        keep_largest(sums, number, selection)
        for other in range(len(sums)):
            sums[other] = 0


@inline
def _add_widened(target: Array, factor: float, row: Array) -> None:
    for start in range(0, len(target), LANES):
        store(target, start, load(target, start) + factor * widen(load(row, start)))


@kernel
def _regress_items(
    gram: Array,
    candidates: Rows,
    start: int,
    stop: int,
    reg_coef: float,
    l1_coef: float,
    steps: int,
    min_steps: int,
    tolerance: float,
    residuals: Array,
    local_gram: Array,
    is_copied: Array,
    all_weights: Array,
) -> None:
    # `residuals` holds each candidate's inner product with what the weights leave unexplained.
    for item in range(start, stop):
        own = slice(candidates.indptr[item], candidates.indptr[item + 1])
        others, weights = candidates.indices[own], all_weights[own]
        for place in range(len(others)):
            residuals[place], is_copied[place] = gram[item, others[place]], False
        for step in range(steps):
            largest_move = 0.0
            for place in range(len(others)):
                if weights[place] == 0 and residuals[place] <= l1_coef:
                    continue
                if not is_copied[place]:  # Most candidates never get a weight, and their rows are never needed.
                    is_copied[place], counts, copy = True, gram[others[place]], local_gram[place]
                    for other in range(len(others)):
                        copy[other] = counts[others[other]]
                square = local_gram[place, place]
                weight = max(0.0, (residuals[place] + square * weights[place] - l1_coef) / (square + reg_coef))
                _add_widened(residuals, weights[place] - weight, local_gram[place])
                largest_move, weights[place] = max(largest_move, abs(weight - weights[place])), weight
            if largest_move < tolerance and step + 1 >= min_steps:
                break
