"""Splits in which the user, or a stratified deal, says which fold tests each rating."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from rrecpy.data import ids
from rrecpy.data.ratings import Ratings, Scale
from rrecpy.data.rows import from_scipy
from rrecpy.reading.roles import id_columns
from rrecpy.runtime.checks import whole_number
from rrecpy.runtime.values import Array
from rrecpy.splits.folds import EvalModel
from rrecpy.splits.seeding import seeded


def eval_model(data: Ratings, folds: Any = 5, *, seed: Any = None, convention: str = "standard") -> EvalModel:
    """Split ratings into folds, stratified by user.

    Each user's ratings are shuffled and dealt to the folds, so that the user's counts in any two folds differ
    by at most 1, and so do the folds' sizes. Every rating is tested once, by a model trained on the other folds.

    Parameters
    ----------
    data : Ratings
    folds : int or pandas.DataFrame
        The number of folds, or a table of user, item and fold with a row for every rating. Its fold labels are
        numbered from 1 in sorted order; a rating with an empty label is only ever trained on.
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
    if hasattr(folds, "columns"):
        tested_in, count = _given_folds(data, folds)
        return EvalModel(data, count, tested_in, f"{count} given folds", seeding)
    count = whole_number("folds", folds, 2)
    if count > data.size:
        raise ValueError(f"folds={count} is more than the {data.size:,} ratings. Use fewer folds.")
    return EvalModel(data, count, seeding.deal(data, count), f"{count} folds, stratified by user", seeding)


def given_split(train: Any, test: Any, *, seed: Any = None, convention: str = "standard") -> EvalModel:
    """Evaluate on your own training and test sets.

    The two are aligned by id. Users and items that only the test set has stay in it, and count as cold.

    Parameters
    ----------
    train, test : Ratings or table
        No pair of user and item may be in both.
    seed, convention
        As in `eval_model`.

    Returns
    -------
    EvalModel
        With one fold.

    Examples
    --------
    >>> import rrecpy as rr
    >>> table = rr.sample_ratings().to_frame()
    >>> rr.given_split(table[table.index % 5 > 0], table[::5]).folds
    1
    """
    train, test = (seeded(part, 0, "standard")[0] for part in (train, test))
    if train.binary and not test.binary:
        raise ValueError("The training set is binary and the test set is not. Define both in the same way.")
    users, items = ids.union(train.users, test.users), ids.union(train.items, test.items)
    (train_users, train_items), (test_users, test_items) = (_cells(part, users, items) for part in (train, test))
    cells = (np.concatenate([train_users, test_users]), np.concatenate([train_items, test_items]))
    origins = np.arange(len(cells[0]), dtype=np.float64)
    merged = from_scipy(scipy.sparse.csr_array((origins, cells), shape=(len(users), len(items))))
    if repeated := len(origins) - len(merged.values):
        first = pd.MultiIndex.from_arrays(cells).duplicated().argmax()
        raise ValueError(
            f"{repeated:,} pairs are in both the training set and the test set, the first being user "
            f"{users[cells[0][first]]}, item {items[cells[1][first]]}. Remove them from one of the two."
        )
    origin = merged.values.astype(np.int64)
    is_timed = train.timestamps is not None and test.timestamps is not None
    both = replace(
        train,
        rows=merged.with_values(np.concatenate([train.rows.values, test.rows.values])[origin]),
        users=users,
        items=items,
        timestamps=np.concatenate([train.timestamps, test.timestamps])[origin] if is_timed else None,  # type: ignore[arg-type]
        declared=_shared_scale(train, test),
        notes=(),
        sources=train.sources + test.sources,
    )
    both, seeding = seeded(both, seed, convention)
    return EvalModel(both, 1, origin >= train.size, "a given split", seeding, _order_of(train, test))


def _cells(data: Ratings, users: pd.Index, items: pd.Index) -> tuple[Array, Array]:
    """The position on the given axes of each rating's user and item."""
    return (
        data.rows.spread(ids.positions(users, data.users, "user").astype(np.int32)),
        ids.positions(items, data.items, "item").astype(np.int32)[data.rows.indices],
    )


def _order_of(train: Ratings, test: Ratings) -> Any:
    """Tuning should split by time if the user did: that is, if no user trains on what follows their test."""
    if train.timestamps is None or test.timestamps is None:
        return "random"
    last = train.to_frame().groupby("user")["timestamp"].max()
    first = test.to_frame().groupby("user")["timestamp"].min()
    return "random" if (last.reindex(first.index) > first).any() else "user_time"


def _shared_scale(train: Ratings, test: Ratings) -> Scale:
    parts = {}
    for name, ours in vars(train.declared).items():
        theirs = getattr(test.declared, name)
        if None not in (ours, theirs) and ours != theirs:
            raise ValueError(f"The training set declares {name}={ours:g} and the test set {theirs:g}. Use one.")
        parts[name] = theirs if ours is None else ours
    scale = Scale(**parts)
    for part in (train, test):
        low, high = part.rows.values.min(), part.rows.values.max()
        if (scale.minimum is not None and low < scale.minimum) or (scale.maximum is not None and high > scale.maximum):
            raise ValueError(
                f"One set has ratings from {low:g} to {high:g}, outside the scale that the other declares. "
                "Declare the same minimum= and maximum= for both."
            )
    return scale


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
