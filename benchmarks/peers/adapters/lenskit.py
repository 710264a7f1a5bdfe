"""LensKit for Python."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import structlog
from lenskit.basic import BiasModel, UserTrainingHistoryLookup
from lenskit.data import Dataset, DatasetBuilder, ItemList
from lenskit.funksvd import FunkSVDScorer
from lenskit.knn import ItemKNNScorer, UserKNNScorer
from lenskit.training import TrainingOptions

from ..folds import Rows, Run, Split, fold_by_fold
from ..quality import factor_predictions, rmse

# Formatting a log line for each user or epoch would be charged to LensKit.
structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))

_FALLBACK_DAMPING = 5


def _dataset(train: Rows) -> Dataset:
    """A data set whose user and item numbers are our positions."""
    builder = DatasetBuilder()
    builder.add_entities("user", np.arange(train.shape[0]))
    builder.add_entities("item", np.arange(train.shape[1]))
    frame = train.frame().rename(columns={"user": "user_id", "item": "item_id"})
    builder.add_interactions("rating", frame, entities=["user", "item"], default=True)
    dataset = builder.build()
    dataset.interactions().matrix()  # built lazily, and not to be timed
    return dataset


def _neighbours(split: Split, scorer_class: type, threads: int, settings: dict[str, Any]) -> Run:
    """Call the scorer directly: `lenskit.batch.predict` makes the same calls, plus pipeline overhead."""
    dataset, test = _dataset(split.train), split.test
    history = UserTrainingHistoryLookup()
    history.train(dataset)
    queries = [
        (history(user), ItemList(item_nums=test.items[rows], vocabulary=dataset.items)) for user, rows in test.by_user()
    ]

    def run() -> float:
        scorer = scorer_class(**settings)
        scorer.train(dataset)
        with ThreadPoolExecutor(threads) as pool:
            spread = pool.map if threads > 1 else map
            scores = np.concatenate(list(spread(lambda query: scorer(*query).scores(), queries)))
        bias = BiasModel.learn(dataset, damping=_FALLBACK_DAMPING)
        fallback = bias.global_bias + bias.user_biases[test.users] + bias.item_biases[test.items]
        return rmse(split, np.where(np.isnan(scores), fallback, scores))

    return run


@fold_by_fold
def item_knn(split: Split, **settings: Any) -> Run:
    return _neighbours(split, ItemKNNScorer, os.cpu_count() or 1, settings)


@fold_by_fold
def user_knn(split: Split, **settings: Any) -> Run:
    return _neighbours(split, UserKNNScorer, 1, settings)  # it holds the GIL, so more threads gain nothing


@fold_by_fold
def funksvd(split: Split, **settings: Any) -> Run:
    dataset = _dataset(split.train)

    def run() -> float:
        model = FunkSVDScorer(**settings)
        model.train(dataset, TrainingOptions(rng=0))
        biases = model.bias.global_bias, model.bias.user_biases, model.bias.item_biases
        factors = model.user_embeddings, model.item_embeddings
        return rmse(split, factor_predictions(split.test, *biases, *factors))

    return run
