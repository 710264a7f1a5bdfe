"""myFM."""

import os

import numpy as np
from myfm import MyFMRegressor, RelationBlock
from scipy import sparse

from ..folds import Rows, Run, Split, fold_by_fold
from ..quality import rmse

_DAY = 86_400


def _one_hot(rows: Rows) -> sparse.csr_matrix:
    columns = np.column_stack([rows.users, rows.items + rows.shape[0]]).ravel()
    starts = np.arange(0, len(columns) + 1, 2)
    return sparse.csr_matrix((np.ones(len(columns)), columns, starts), (len(rows.users), sum(rows.shape)))


@fold_by_fold
def gibbs(split: Split, rank: int, n_iter: int) -> Run:
    train, test = _one_hot(split.train), _one_hot(split.test)

    def run() -> float:
        model = MyFMRegressor(rank=rank)
        model.fit(train, split.train.ratings, n_iter=n_iter, group_shapes=list(split.train.shape))
        return rmse(split, model.predict(test, n_workers=os.cpu_count()))

    return run


def _with_implicit(interactions: sparse.csr_matrix) -> sparse.csr_matrix:
    """For each row, its own feature, and one for each of its entries over the root of their number."""
    scales = sparse.diags(np.maximum(interactions.getnnz(axis=1), 1) ** -0.5)
    return sparse.hstack([sparse.identity(interactions.shape[0]), scales @ interactions], format="csr")


@fold_by_fold
def gibbs_with_relations(split: Split, rank: int, n_iter: int) -> Run:
    """With implicit features for users and items, and a feature for each day."""
    interactions, days = split.train.interactions(np.float64), np.unique(split.train.times // _DAY)
    by_user, by_item = _with_implicit(interactions), _with_implicit(interactions.T.tocsr())

    def features(rows: Rows) -> tuple[sparse.csr_matrix, list[RelationBlock]]:
        on_day = sparse.csr_matrix((rows.times // _DAY)[:, None] == days, dtype=np.float64)
        return on_day, [RelationBlock(rows.users, by_user), RelationBlock(rows.items, by_item)]

    (train, train_blocks), (test, test_blocks) = features(split.train), features(split.test)
    groups = [len(days), *interactions.shape, *interactions.shape[::-1]]

    def run() -> float:
        model = MyFMRegressor(rank=rank)
        model.fit(train, split.train.ratings, X_rel=train_blocks, n_iter=n_iter, group_shapes=groups)
        return rmse(split, model.predict(test, X_rel=test_blocks, n_workers=os.cpu_count()))

    return run
