"""cmfrec."""

from typing import Any

import numpy as np
from cmfrec import CMF
from scipy import sparse

from ..folds import Run, Split, fold_by_fold
from ..quality import rmse


@fold_by_fold
def als(split: Split, **settings: Any) -> Run:
    train, test = split.train, split.test
    matrix = sparse.coo_matrix((train.ratings.astype(np.float32), (train.users, train.items)), train.shape)

    def run() -> float:
        # What it would precompute serves new users only.
        model = CMF(precompute_for_predictions=False, **settings).fit(matrix)
        return rmse(split, model.predict(test.users, test.items))

    return run
