"""What iterative algorithms share: the loop over steps, early stopping, and ratings in a standard unit."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.simd import padded_zeros
from rrecpy.runtime.threads import portion
from rrecpy.runtime.values import Array

# A loss this many times that of the untrained model is on its way to infinity.
_DIVERGED = 10


def iterate(
    step: Callable[[], float],
    steps: int,
    tolerance: float,
    min_steps: int,
    *,
    untrained_loss: float = math.inf,
) -> Array:
    """Call `step` up to `steps` times, and return the training loss that each call reported.

    It stops early once it has taken `min_steps` and the loss changes by less than `tolerance`.
    """
    losses: list[float] = []
    while len(losses) < steps:
        with portion(1 / steps):
            losses.append(step())
        if not math.isfinite(losses[-1]) or losses[-1] > _DIVERGED * untrained_loss > 0:
            raise diverged(f"its loss was {losses[-1]:.3g} at step {len(losses)}")
        if len(losses) >= max(min_steps, 2) and abs(losses[-1] - losses[-2]) < tolerance:
            break
    return np.array(losses)


class Diverged(ValueError):
    """Training has blown up."""


def diverged(evidence: str) -> Diverged:
    """The error, with its remedies."""
    return Diverged(
        f"Training diverged: {evidence}. Lower learning_rate or raise the regularisation. If the ratings are "
        "counts, take their logarithm, or define the data with binary=True and use a ranker such as wals."
    )


class Standardised(NamedTuple):
    """Ratings as (rating - centre) / unit, so that one set of defaults serves every rating scale."""

    rows: Rows
    centre: float
    unit: float


def standardise(train: Ratings, centre: float | None = None) -> Standardised:
    """Shift the ratings by `centre`, their mean by default, and scale them to a root mean square of 1."""
    centre = float(train.rows.values.mean()) if centre is None else centre
    values = train.rows.values - centre
    unit = math.sqrt(values @ values / len(values)) or 1.0
    values *= 1 / unit
    return Standardised(train.rows.with_values(values), centre, unit)


def require_factor_memory(rows: int, k: int) -> None:
    """Refuse factors that cannot fit, with the working copies and the k x k matrices that go with them."""
    require_memory(24.0 * k * (rows + k), f"A model of {rows:,} x {k:,} factors", "Lower k.")


def random_factors(rng: np.random.Generator, counts: Array, k: int, spread: float, spare: int = 0) -> Array:
    """Padded rows of `k` random factors with standard deviation `spread`, and `spare` more columns of 0.

    Rows with a count of 0 stay 0 and draw nothing, so that cold users and items do not affect the others.
    """
    require_factor_memory(len(counts), k)
    factors = padded_zeros(len(counts), k + spare)
    uniform = rng.random((np.count_nonzero(counts), k), np.float32)
    factors[counts > 0, :k] = (uniform - 0.5) * (spread * math.sqrt(12))
    return factors
