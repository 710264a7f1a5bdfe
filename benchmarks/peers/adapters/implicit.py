"""implicit, with its batch `recommend`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.nearest_neighbours import CosineRecommender
from threadpoolctl import threadpool_limits

from ..folds import Run, Split, fold_by_fold
from ..quality import ndcg
from ..workloads import TOP_N

# implicit runs its own threads, and its documentation asks that BLAS add none.
threadpool_limits(1, "blas")


def _ndcg(split: Split, new_model: Callable[[], Any], dtype: type) -> Run:
    train, users = split.train.interactions(dtype), np.unique(split.test.users)
    history, relevant = train[users], split.test.interactions()[users]

    def run() -> float:
        model = new_model()
        model.fit(train, show_progress=False)
        lists, _ = model.recommend(users, history, N=TOP_N)
        return ndcg(lists, relevant)

    return run


@fold_by_fold
def als(split: Split, **settings: Any) -> Run:
    return _ndcg(split, lambda: AlternatingLeastSquares(random_state=0, **settings), np.float32)


@fold_by_fold
def bpr(split: Split, **settings: Any) -> Run:
    return _ndcg(split, lambda: BayesianPersonalizedRanking(random_state=0, **settings), np.float32)


@fold_by_fold
def cosine_knn(split: Split, **settings: Any) -> Run:
    return _ndcg(split, lambda: CosineRecommender(**settings), np.float64)
