"""Splits that hold out some of each user's ratings: LensKit's crossfold, and a single holdout."""

import warnings
from typing import Any, Literal

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.runtime.checks import one_of, whole_number
from rrecpy.runtime.values import Array
from rrecpy.splits.folds import EvalModel
from rrecpy.splits.seeding import ranks_within_users, seeded


def crossfold(
    data: Ratings,
    partitions: int = 5,
    *,
    split: str = "users",
    holdout: float = 10,
    retain: int | None = None,
    order: str = "random",
    sample_size: int | None = None,
    seed: Any = None,
    convention: str = "standard",
) -> EvalModel:
    """Split as Java LensKit's crossfold does.

    With ``split="users"`` the users are dealt to the partitions. A fold tests some ratings of its own users, and
    trains on everything else. With ``split="ratings"`` the ratings themselves are dealt, and all are tested.

    Parameters
    ----------
    data : Ratings
    partitions : int
        The number of folds.
    split : {"users", "ratings"}
    holdout : int or float
        How many of a test user's n ratings to test: min(holdout, n), or for a fraction floor(n * holdout + 0.5).
    retain : int, optional
        Instead of `holdout`: train on this many of a test user's ratings, and test the rest.
    order : {"random", "time"}
        "time" holds out each user's newest ratings. Equal times fall by the seed.
    sample_size : int, optional
        Test only this many users in each fold. If there are too few, it warns and deals them all.
    seed, convention
        As in `eval_model`.

    Returns
    -------
    EvalModel

    References
    ----------
    Ekstrand, Ludwig, Konstan and Riedl (2011). Rethinking the recommender research ecosystem. RecSys.

    Examples
    --------
    >>> import rrecpy as rr
    >>> e = rr.crossfold(rr.sample_ratings(), 5, holdout=1, seed=1)
    >>> e.to_frame()["fold"].value_counts().tolist()
    [120, 120, 120, 120, 120]
    """
    data, seeding = seeded(data, seed, convention)
    partitions, rng = whole_number("partitions", partitions), seeding.generator()
    if one_of("split", split, ("users", "ratings")) == "ratings":
        if (holdout, retain, order, sample_size) != (10, None, "random", None):
            raise ValueError('holdout, retain, order and sample_size apply to split="users" only. Drop them.')
        _require_enough(partitions, data.size, "ratings")
        tested_in = rng.permutation(data.size) % partitions + 1
        return EvalModel(data, partitions, tested_in, f"{partitions} partitions of the ratings", seeding)

    users = rng.permutation(np.flatnonzero(data.user_counts))
    _require_enough(partitions, len(users), "users")
    if sample_size is not None:
        wanted = partitions * whole_number("sample_size", sample_size)
        if wanted > len(users):
            message = f"{partitions} samples of {sample_size} need more than the {len(users)} users: all are dealt."
            warnings.warn(message, stacklevel=2)
        users = users[:wanted]
    fold_of_user = np.zeros(len(data.users), np.min_scalar_type(partitions))
    fold_of_user[users] = np.arange(len(users)) % partitions + 1
    if retain is None:
        held, rule = _held_counts("holdout", holdout, data.user_counts), f"holdout {holdout}"
    else:
        held, rule = data.user_counts - whole_number("retain", retain, 0), f"retain {retain}"
    is_tested, split_order = _last_ratings(data, held, order, rng)
    method = f"{partitions} partitions of {len(users):,} users, {rule}, {order} order"
    return EvalModel(data, partitions, data.rows.spread(fold_of_user) * is_tested, method, seeding, split_order)


def holdout(
    data: Ratings, size: float = 0.2, *, order: str = "random", seed: Any = None, convention: str = "standard"
) -> EvalModel:
    """Hold out some ratings of every user, as a single test set.

    Parameters
    ----------
    data : Ratings
    size : int or float
        How many of a user's n ratings to test: min(size, n), or for a fraction floor(n * size + 0.5).
    order : {"random", "time"}
        "time" holds out each user's newest ratings. Equal times fall by the seed.
    seed, convention
        As in `eval_model`.

    Returns
    -------
    EvalModel
        With one fold.

    Examples
    --------
    >>> import rrecpy as rr
    >>> leave_last_out = rr.holdout(rr.sample_ratings(), 1, order="time")
    >>> int(leave_last_out.to_frame()["fold"].count())
    600
    """
    data, seeding = seeded(data, seed, convention)
    held = _held_counts("size", size, data.user_counts)
    is_tested, split_order = _last_ratings(data, held, order, seeding.generator())
    return EvalModel(data, 1, is_tested, f"holdout of {size} per user, {order} order", seeding, split_order)


def required_timestamps(data: Ratings) -> Array:
    """The data's timestamps, for a split by time."""
    if data.timestamps is None:
        raise ValueError("A split by time needs timestamps, and the data have none. Name their column: timestamp=.")
    return data.timestamps


def _require_enough(partitions: int, available: int, what: str) -> None:
    if partitions > available:
        raise ValueError(f"partitions={partitions} is more than the {available:,} {what}. Use fewer partitions.")


def _held_counts(name: str, amount: Any, counts: Array) -> Array:
    if not isinstance(amount, float | np.floating):
        return np.minimum(whole_number(name, amount), counts)
    if not 0 < amount < 1:
        raise ValueError(f"{name}={amount!r} must be a fraction between 0 and 1, or an int for a number of ratings.")
    return np.floor(counts * amount + 0.5).astype(np.int64)


def _last_ratings(
    data: Ratings, held: Array, order: str, rng: np.random.Generator
) -> tuple[Array, Literal["random", "user_time"]]:
    """Whether each rating is among the last `held` of its user, in the given order."""
    ranks = ranks_within_users(data, rng)
    first_held = data.rows.spread(data.user_counts - held)
    if one_of("order", order, ("random", "time")) == "random":
        return ranks >= first_held, "random"
    times, starts = required_timestamps(data), data.rows.indptr
    # Sorting user by user stays in the cache, and is several times quicker than one sort of all.
    for user in np.flatnonzero(data.user_counts > 1):
        own = slice(starts[user], starts[user + 1])
        ranks[own][np.lexsort((ranks[own], times[own]))] = np.arange(data.user_counts[user])
    return ranks >= first_held, "user_time"
