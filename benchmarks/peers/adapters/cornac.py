"""Cornac."""

from typing import Any

from cornac.data import Dataset
from cornac.models import MF

from ..folds import Run, Split, fold_by_fold
from ..quality import factor_predictions, rmse


@fold_by_fold
def mf(split: Split, **settings: Any) -> Run:
    train = split.train
    ids = ({position: position for position in range(size)} for size in train.shape)
    dataset = Dataset(*train.shape, *ids, (train.users, train.items, train.ratings))

    def run() -> float:
        model = MF(**settings).fit(dataset)  # a seed would limit it to one thread
        biases = model.global_mean, model.u_biases, model.i_biases
        return rmse(split, factor_predictions(split.test, *biases, model.u_factors, model.i_factors))

    return run
