"""Cross-validation, in which a stratified deal, or the user's table, says which fold tests each rating."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.data import ids
from rrecpy.data.ratings import Ratings
from rrecpy.reading.roles import id_columns
from rrecpy.runtime.checks import naming_mistakes, whole_number
from rrecpy.runtime.values import Array
from rrecpy.splits.eval_model import EvalModel
from rrecpy.splits.given import split_like
from rrecpy.splits.seeding import seeded


@naming_mistakes
def eval_model(
    data: Ratings, folds: Any = 5, *, repeats: int = 1, seed: Any = None, convention: str = "standard"
) -> EvalModel:
    """Split ratings into folds, stratified by user.

    Each user's ratings are shuffled and dealt to the folds, so that the user's counts in any two folds differ
    by at most 1, and so do the folds' sizes. Every rating is tested once, by a model trained on the other folds.

    Parameters
    ----------
    data : Ratings
    folds : int or pandas.DataFrame
        The number of folds, or a table of user, item and fold with a row for every rating. Its fold labels are
        numbered from 1 in sorted order; a rating with an empty label is only ever trained on.
    repeats : int
        Split this many times. The folds are numbered on, and each has its own seeds.
    seed : int or RStream, optional
        Fixes the folds and all training on them. By default one is drawn, and kept in the result's ``seed``.
    convention : {"standard", "rrecsys"}
        "rrecsys" replays that R package: its folds for ``set.seed(seed)``, its algorithms and its metrics.

    Returns
    -------
    EvalModel
        For `eval_pred`, `eval_rec`, `get_auc`, `compare` and `train_test`.

    Examples
    --------
    >>> import rrecpy as rr
    >>> e = rr.eval_model(rr.sample_ratings(), folds=5, seed=42)
    >>> e.to_frame()["fold"].value_counts().tolist()
    [6000, 6000, 6000, 6000, 6000]
    """
    data, seeding = seeded(data, seed, convention)
    dealers = seeding.dealers(repeats)
    if hasattr(folds, "columns"):
        tested_in, count = _given_folds(data, folds)
        like = (partial(eval_model, folds=count),) if tested_in.all() else split_like(data, tested_in == 1)
        return EvalModel(data, count, (tested_in,) * len(dealers), f"{count} given folds", seeding, *like)
    count = whole_number("folds", folds, 2)
    if count > data.size:
        raise ValueError(f"folds={count} is more than the {data.size:,} ratings. Use fewer folds.")
    deals = tuple(seeding.deal(data, count, rng) for rng in dealers)
    return EvalModel(
        data, count, deals, f"{count} folds, stratified by user", seeding, partial(eval_model, folds=count)
    )


def _given_folds(data: Ratings, table: Any) -> tuple[Array, int]:
    """Each rating's fold number, and the number of folds."""
    names = [name for name in table.columns if str(name).lower() == "fold"]
    if not names:
        raise ValueError(f"The folds table needs the columns user, item and fold; it has {list(table.columns)}.")
    labels, distinct = pd.factorize(pd.Series(table[names[0]]), sort=True)
    user_ids, item_ids = id_columns(table)
    users, items = ids.positions(data.users, user_ids, "user"), ids.positions(data.items, item_ids, "item")
    entries = data.rows.find(users, items)
    # A folds table may list more than the data hold: a threshold or a subset may have dropped ratings.
    entries, labels = entries[entries >= 0], labels[entries >= 0] + 1
    tested_in = np.full(data.size, -1)
    tested_in[entries] = labels
    for problem, remedy, faulty in (
        (
            "have no row in",
            "Give each a row; an empty fold keeps it for training",
            np.flatnonzero(tested_in < 0),
        ),
        (
            "have two different folds in",
            "Give each one fold",
            np.unique(entries[tested_in[entries] != labels]),
        ),
    ):
        if len(faulty):
            user, item = (
                data.users[data.user_positions()[faulty[0]]],
                data.items[data.rows.indices[faulty[0]]],
            )
            raise ValueError(
                f"{len(faulty):,} ratings {problem} the folds table, the first being user {user}, item {item}. "
                f"{remedy}."
            )
    if not len(distinct):
        raise ValueError("The fold column is empty, so nothing would be tested. Label the test ratings.")
    return tested_in, len(distinct)
