"""The shapes that result tables share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rrecpy.algorithms.registry import Algorithm
from rrecpy.evaluation.runner import convention_of
from rrecpy.evaluation.trial import Trial
from rrecpy.models.lists import Lists
from rrecpy.splits.folds import EvalModel


def fold_table(rows: Sequence[Mapping[str, float]], columns: Sequence[str]) -> pd.DataFrame:
    """A row for each fold, and their Average."""
    values = np.array([[row[name] for name in columns] for row in rows], np.float64)
    labels = [f"{number}-fold" for number in range(1, len(rows) + 1)]
    return pd.DataFrame(np.vstack([values, values.mean(axis=0)]), [*labels, "Average"], list(columns))


def list_table(lists: Lists, users: pd.Index, items: pd.Index) -> pd.DataFrame:
    """user, rank, item and score, for each filled place."""
    rows, places = np.nonzero(lists.items >= 0)
    columns = users[rows], places + 1, items[lists.items[rows, places]], lists.scores[rows, places]
    return pd.DataFrame(dict(zip(("user", "rank", "item", "score"), columns, strict=True)))


def with_fold(table: pd.DataFrame, trial: Trial) -> pd.DataFrame:
    """`table` with the fold's number as its first column."""
    table.insert(0, "fold", trial.fold.number)
    return table


def tuning_table(trial: Trial) -> pd.DataFrame:
    """What `tune` tried in this fold."""
    if trial.model.scorer.tuning is None:
        raise ValueError(f'by="tuning" needs a tuned algorithm, such as tune({trial.model.algorithm!r}, metric=...).')
    return with_fold(trial.model.trials, trial)


def labelled(table: pd.DataFrame, e: EvalModel, algorithm: Algorithm | None = None) -> pd.DataFrame:
    """`table`, saying in its `attrs` what produced it."""
    table.columns = table.columns.rename(convention_of(e).caption)
    table.attrs = {"convention": e.convention, "seed": e.seed} | ({"algorithm": repr(algorithm)} if algorithm else {})
    return table
