"""myFM."""

import os

import numpy as np
from myfm import MyFMRegressor
from scipy import sparse

from ..folds import Rows, Run, Split, fold_by_fold
from ..quality import rmse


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
