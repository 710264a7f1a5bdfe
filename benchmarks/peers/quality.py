"""Vectorised scoring and metrics for the peers whose own would be slower."""

import numpy as np
from scipy import sparse

from .folds import Rows, Split
from .workloads import TOP_N

# Small enough for the gathered factor rows to stay in cache.
_PAIRS_PER_BLOCK = 2048


def rmse(split: Split, predictions: np.ndarray) -> float:
    """Global RMSE, with predictions clamped to the rating scale as rrecpy's are."""
    scale = split.train.ratings.min(), split.train.ratings.max()
    return float(np.sqrt(np.mean((np.clip(predictions, *scale) - split.test.ratings) ** 2)))


def factor_predictions(
    test: Rows,
    mean: float,
    user_biases: np.ndarray,
    item_biases: np.ndarray,
    user_factors: np.ndarray,
    item_factors: np.ndarray,
) -> np.ndarray:
    predictions = mean + user_biases[test.users] + item_biases[test.items]
    user_factors, item_factors = np.ascontiguousarray(user_factors), np.ascontiguousarray(item_factors)
    for start in range(0, len(predictions), _PAIRS_PER_BLOCK):
        block = slice(start, start + _PAIRS_PER_BLOCK)
        predictions[block] += np.einsum(
            "ij,ij->i", user_factors.take(test.users[block], 0), item_factors.take(test.items[block], 0)
        )
    return predictions


def ndcg(lists: np.ndarray, relevant: sparse.csr_matrix) -> float:
    """Mean nDCG of one list for each row of `relevant`. A negative item is an empty place."""
    discounts = 1 / np.log2(np.arange(TOP_N) + 2)
    rows = np.arange(len(lists))[:, None]
    hits = relevant[rows, np.maximum(lists, 0)].toarray() * (lists >= 0)
    ideal = discounts.cumsum()[np.minimum(np.diff(relevant.indptr), TOP_N) - 1]
    return float(np.mean(hits @ discounts / ideal))
