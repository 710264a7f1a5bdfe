"""Splits that hold out some of each user's ratings: LensKit's crossfold, and a single holdout."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.runtime.checks import flag, naming_mistakes, one_of, warn, whole_number
from rrecpy.runtime.values import Array
from rrecpy.splits.eval_model import EvalModel
from rrecpy.splits.seeding import ranks_within_users, seeded

_ORDERS = ("random", "time")


@naming_mistakes
def crossfold(
    data: Ratings,
    partitions: int = 5,
    *,
    split: str = "users",
    holdout: float = 10,
    retain: int | None = None,
    order: str = "random",
    sample_size: int | None = None,
    new_users: bool = False,
    repeats: int = 1,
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
    new_users : bool
        Whether to leave a fold's test users out of its training. The trained model is then shown their untested
        ratings, as with ``history=``. This is recommenderlab's given-n, and Mult-VAE's strong generalisation.
    repeats, seed, convention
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
    partitions, dealers = whole_number("partitions", partitions), seeding.dealers(repeats)
    if flag("new_users", new_users):
        seeding.require_standard("new_users=True")
    settings = {"partitions": partitions, "split": split, "holdout": holdout, "retain": retain, "order": order}
    resplit = partial(crossfold, **settings, new_users=new_users)  # type: ignore[arg-type]
    if one_of("split", split, ("users", "ratings")) == "ratings":
        if (holdout, retain, order, sample_size, new_users) != (10, None, "random", None, False):
            raise ValueError(
                'holdout, retain, order, sample_size and new_users apply to split="users" only. Drop them.'
            )
        _require_enough(partitions, data.size, "ratings")
        deals = [rng.permutation(data.size) % partitions + 1 for rng in dealers]
        return EvalModel(data, partitions, tuple(deals), f"{partitions} partitions of the ratings", seeding, resplit)

    users = np.flatnonzero(data.user_counts)
    _require_enough(partitions, count := len(users), "users")
    if sample_size is not None and partitions * whole_number("sample_size", sample_size) > count:
        warn(f"{partitions} samples of {sample_size} need more than the {count} users: all are dealt.")
    elif sample_size is not None:
        count, left = partitions * int(sample_size), count - int(sample_size) * new_users
        resplit = partial(resplit, sample_size=max(1, min(sample_size, left // partitions)))
    order = one_of("order", order, _ORDERS)

    def held(counts: Array) -> Array:
        return (
            _held_counts("holdout", holdout, counts) if retain is None else counts - whole_number("retain", retain, 0)
        )

    def fold_of_user(rng: np.random.Generator) -> Array:
        folds = np.zeros(len(data.users), np.min_scalar_type(partitions))
        folds[rng.permutation(users)[:count]] = np.arange(count) % partitions + 1
        return folds

    rule = f"holdout {holdout}" if retain is None else f"retain {retain}"
    method = f"{partitions} partitions of {count:,}{' new' * new_users} users, {rule}, {order} order"
    dealt = _dealt(data, held, fold_of_user, order, dealers)
    return EvalModel(data, partitions, method=method, seeding=seeding, resplit=resplit, new_users=new_users, **dealt)


@naming_mistakes
def holdout(
    data: Ratings,
    size: float = 0.2,
    *,
    order: str = "random",
    repeats: int = 1,
    seed: Any = None,
    convention: str = "standard",
) -> EvalModel:
    """Hold out some ratings of every user, as a single test set.

    Parameters
    ----------
    data : Ratings
    size : int or float
        How many of a user's n ratings to test: min(size, n), or for a fraction floor(n * size + 0.5).
    order : {"random", "time"}
        "time" holds out each user's newest ratings. Equal times fall by the seed.
    repeats, seed, convention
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
    order, everyone = one_of("order", order, _ORDERS), np.ones(len(data.users), np.uint8)
    dealt = _dealt(data, partial(_held_counts, "size", size), lambda _: everyone, order, seeding.dealers(repeats))
    method, resplit = f"holdout of {size} per user, {order} order", partial(holdout, size=size, order=order)
    return EvalModel(data, 1, method=method, seeding=seeding, resplit=resplit, **dealt)


def required_timestamps(data: Ratings) -> Array:
    """The data's timestamps, for a split by time."""
    if data.timestamps is None:
        raise ValueError(
            "A split by time needs timestamps, and the data have none. Name their column with timestamp=, "
            "or pass ordered=True if each user's items come in time order."
        )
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


def _dealt(
    data: Ratings,
    held: Callable[[Array], Array],
    fold_of_user: Callable[[np.random.Generator], Array],
    order: str,
    dealers: list[np.random.Generator],
) -> dict[str, Any]:
    """The fields of an evaluation model that tests `held` of each user's count, in their fold."""
    folds, events = [fold_of_user(rng) for rng in dealers], data.events if order == "time" else None

    def deals(part: Ratings) -> tuple[Array, ...]:
        return tuple(
            _last_ratings(part, held(part.user_counts), *each, order) for each in zip(folds, dealers, strict=True)
        )

    fields = {"deals": deals(data), "order": "user_time" if order == "time" else order, "by_event": events is not None}
    if events is not None:
        fields["deals_if_seen"] = deals(replace(data, rows=events.rows, timestamps=events.timestamps, events=None))
    return fields


def _last_ratings(data: Ratings, held: Array, fold_of_user: Array, rng: np.random.Generator, order: str) -> Array:
    """The deal in which each user's fold tests their last `held` ratings, in the given order."""
    ranks, first_held = ranks_within_users(data, rng), data.rows.spread(data.user_counts - held)
    if order == "random":
        return data.rows.spread(fold_of_user) * (ranks >= first_held)
    times, starts, events = required_timestamps(data), data.rows.indptr, data.events
    if events is not None:
        entries = events.entries_in(data.rows)
        times = events.timestamps[events.starts][entries[events.starts] >= 0]
    # Sorting user by user stays in the cache, and is several times quicker than one sort of all.
    for user in np.flatnonzero(data.user_counts > 1):
        own = slice(starts[user], starts[user + 1])
        ranks[own][np.lexsort((ranks[own], times[own]))] = np.arange(data.user_counts[user])
    if events is None:
        return data.rows.spread(fold_of_user) * (ranks >= first_held)
    # Pairs go by their first event. The first that is held out is the user's cutoff, for repeats of other pairs too.
    cutoff_entries = np.full(len(data.users), -1)
    cutoff_entries[data.user_positions()[ranks == first_held]] = np.flatnonzero(ranks == first_held)
    cutoffs = events.rows.spread(cutoff_entries)
    is_late = (cutoffs >= 0) & (events.timestamps >= times[cutoffs])
    is_first = (entries >= 0) & (events.timestamps == times[entries])
    return events.rows.spread(fold_of_user) * np.where(is_first, (ranks >= first_held)[entries], is_late)
