"""Surprise. Its `test` is a Python loop over each pair's history, so NumPy applies the fitted arrays."""

from typing import Any

import numpy as np
from surprise import SlopeOne, SVDpp, Trainset

from ..folds import Rows, Run, Split, fold_by_fold
from ..quality import factor_predictions, rmse


def _trainset(train: Rows, stretch: int = 1) -> Trainset:
    """A training set whose inner ids are our positions."""
    users, items = map(range, train.shape)
    ratings = train.ratings * stretch
    by_user: dict[int, list] = {user: [] for user in users}
    by_item: dict[int, list] = {item: [] for item in items}
    for user, item, rating in zip(train.users.tolist(), train.items.tolist(), ratings.tolist(), strict=True):
        by_user[user].append((item, rating))
        by_item[item].append((user, rating))
    ids = ({position: position for position in positions} for positions in (users, items))
    return Trainset(by_user, by_item, *train.shape, len(ratings), (ratings.min(), ratings.max()), *ids)


@fold_by_fold
def slope_one(split: Split) -> Run:
    stretch = 2  # SlopeOne truncates ratings to integers, which would lose half stars
    trainset, history, test = _trainset(split.train, stretch), split.train.interactions(), split.test
    test_users = test.by_user()

    def run() -> float:
        model = SlopeOne().fit(trainset)
        predictions = np.asarray(model.user_mean)[test.users]
        for user, rows in test_users:
            rated = history.indices[history.indptr[user] : history.indptr[user + 1]]
            pairs = test.items[rows, None] * trainset.n_items + rated
            shared = model.freq.take(pairs) > 0
            total = np.where(shared, model.dev.take(pairs), 0).sum(axis=1)
            predictions[rows] += total / np.maximum(shared.sum(axis=1), 1)
        return rmse(split, predictions / stretch)

    return run


@fold_by_fold
def svdpp(split: Split, **settings: Any) -> Run:
    trainset, history = _trainset(split.train), split.train.interactions()

    def run() -> float:
        model = SVDpp(random_state=0, **settings).fit(trainset)
        counts = np.maximum(history.getnnz(axis=1), 1)
        user_factors = model.pu + history @ model.yj / np.sqrt(counts)[:, None]
        item_factors = model.qi * (history.getnnz(axis=0) > 0)[:, None]  # unseen items are still noise
        biases = trainset.global_mean, model.bu, model.bi
        return rmse(split, factor_predictions(split.test, *biases, user_factors, item_factors))

    return run
