"""Plain SciPy and NumPy, where no library has the algorithm."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse
from scipy.sparse.linalg import svds
from threadpoolctl import threadpool_limits

from ..folds import Run, Split, fold_by_fold
from ..quality import ndcg
from ..workloads import TOP_N

_USERS_PER_BLOCK = 128


@fold_by_fold
def graph_filter(split: Split, order: int, flatness: float, k: int, weight: float, beta: float) -> Run:
    train, users = split.train.interactions(), np.unique(split.test.users)
    relevant = split.test.interactions()[users]

    def run() -> float:
        user_counts, item_counts = (np.maximum(train.getnnz(axis), 1).astype(np.float32) for axis in (1, 0))
        forth = (sparse.diags(user_counts**-0.5) @ train @ sparse.diags(item_counts**-0.5)).tocsr()
        back, boosts = forth.T.tocsr(), item_counts[:, None] ** beta
        vectors = svds(forth, k, return_singular_vectors="vh", random_state=0)[2]
        points = np.round(chebyshev.chebpts2(order + 1), 12)
        heights = 0.5 - 0.5 * np.sign(points) * np.abs(points) ** flatness
        series = chebyshev.chebtrim(chebyshev.chebfit(chebyshev.chebpts1(order + 1), heights, order), 1e-9).tolist()

        def best(block: np.ndarray) -> np.ndarray:
            own = train[block].T.tocsr()
            signal = own.toarray() / boosts
            scores = series[0] * signal + vectors.T @ (weight * (own.T.multiply(1 / boosts.T) @ vectors.T).T)
            previous, current = None, signal
            for coefficient in series[1:]:
                moved = current - 2 * (back @ (forth @ current))
                previous, current = current, moved if previous is None else 2 * moved - previous
                if abs(coefficient) > 1e-9:
                    scores += coefficient * current
            scores[own.nonzero()] = -np.inf
            costs = np.ascontiguousarray((scores * -boosts).T)
            listed = np.argpartition(costs, TOP_N)[:, :TOP_N]
            return np.take_along_axis(listed, np.take_along_axis(costs, listed, 1).argsort(), 1)

        vectors = np.asfortranarray(vectors)
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(os.cpu_count()) as pool:
            lists = pool.map(best, np.split(users, range(_USERS_PER_BLOCK, len(users), _USERS_PER_BLOCK)))
            return ndcg(np.vstack(list(lists)), relevant)

    return run


@fold_by_fold
def cubic_product(split: Split) -> Run:
    """As many operations as inverting the smaller Gram matrix takes. It has no quality."""
    size = round(min(split.train.shape) / 2 ** (1 / 3))
    left, right = np.random.default_rng(0).random((2, size, size), np.float32)
    return lambda: (left @ right)[0, 0] * np.nan
