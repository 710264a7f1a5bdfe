"""Training that holds a few ratings back until its last steps, to learn how far the model can be trusted.

How much of what factors fit is noise depends on the data, and no fixed penalty suits them all. A second training
on a validation split would double the time; this takes none.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.solvers.steps import iterate
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.threads import portion
from rrecpy.runtime.values import Array
from rrecpy.scorers.damped_biases import damped_biases
from rrecpy.scorers.rating_factors import Standardised
from rrecpy.scorers.trust import ENOUGH_RATINGS, PROBE_RATINGS, acquaintance, is_clearly_better, trust

Step = Callable[[], float]

_MOST_HELD = 1 / 5  # Of the ratings.
# A baseline that has seen the rest of a larger probe would have an unfair lead, so it is then fitted again.
_SMALL_PROBE = 1 / 25


class Training(NamedTuple):
    """A model in training, on standardised ratings whose entries are numbered in any order.

    `stepper(held, steps)` gives the function that takes one of `steps` steps without the entries `held`, and returns
    the loss. `predict(entries)` gives their users, their items and the model's present predictions. The probe joins
    the other ratings for the `last_share` of the steps. A user with fewer than `enough` ratings gets less trust.
    """

    stepper: Callable[[Array, int], AbstractContextManager[Step]]
    predict: Callable[[Array], tuple[Array, Array, Array]]
    untrained_loss: float = np.inf
    last_share: float = 1 / 6
    enough: int = ENOUGH_RATINGS


def run(
    training: Training,
    train: Ratings,
    scale: Standardised,
    rng: Generator | None,
    steps: int,
    tolerance: float,
    min_steps: int,
) -> tuple[Array, float]:
    """Train, and return the losses and the trust. Without an `rng` to draw a probe, the trust is 1."""
    losses, weight, limit = np.empty(0), 1.0, training.untrained_loss
    if rng is not None and steps > 1:
        held = rng.choice(train.size, min(PROBE_RATINGS, int(train.size * _MOST_HELD)), replace=False)
        held.sort()
        last = min(max(1, round(steps * training.last_share)), steps - 1)
        with portion(1 - last / steps), training.stepper(held, steps - last) as step:
            losses = iterate(step, steps - last, tolerance, min_steps - 1, untrained_loss=limit)
        del step  # It may hold a copy of the ratings.
        weight = _trust(train, scale, training.enough, *training.predict(held))
    else:
        last = steps
    with portion(last / steps), training.stepper(np.empty(0, np.int64), last) as step:
        return iterate(step, last, tolerance, min_steps, untrained_loss=limit, earlier=losses), weight


def _trust(train: Ratings, scale: Standardised, enough: int, users: Array, items: Array, predictions: Array) -> float:
    entries = train.rows.find(users, items)
    own_errors = scale.unit * (scale.rows.values[entries] - predictions)
    if len(entries) < _SMALL_PROBE * train.size:
        errors = damped_biases(train).left_out_errors(train, users, items, entries)
        is_warm = (train.user_counts[users] > 1) & (train.item_counts[items] > 1)
    else:
        shown = train.where(np.bincount(entries, minlength=train.size) == 0)
        errors = train.rows.values[entries] - damped_biases(shown).pairs(users, items)
        is_warm = (shown.user_counts[users] > 0) & (shown.item_counts[items] > 0)
    # The other pairs stand for those that the fallback predicts.
    errors, departures = (
        errors[is_warm],
        ((errors - own_errors) * acquaintance(train.user_counts[users], enough))[is_warm],
    )
    # A model that is clearly the better one stays as it is: the baseline's bold item terms make poor lists.
    return 1.0 if is_clearly_better(errors - departures, errors) else trust(errors, departures)


def without(rows: Rows, entries: Array) -> Rows:
    """`rows`, less those entries."""
    if not len(entries):
        return rows
    keep = np.ones(len(rows.indices), bool)
    keep[entries] = False
    return rows.where(keep)


def cells(rows: Rows, entries: Array) -> tuple[Array, Array]:
    """The row and the column of each entry."""
    return np.searchsorted(rows.indptr, entries, side="right") - 1, rows.indices[entries]
