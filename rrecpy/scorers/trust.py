"""How far to follow a model away from the baseline, judged on ratings that neither of them has seen."""

import math

import numpy as np

from rrecpy.runtime.values import Array

# A weight that is fitted to n ratings adds about 1 / 2n to the RMSE, relatively.
PROBE_RATINGS = 2000
# The weight stays above 0, so that a model keeps its own order among items that the baseline ties. At the least, its
# departures are this share of their full size or of the baseline's errors, whichever is smaller.
_LEAST_SHARE = 0.02
# A probe is mostly of users with many ratings, and says little of those with fewer than this.
ENOUGH_RATINGS = 32


def acquaintance(counts: Array, enough: int = ENOUGH_RATINGS) -> Array:
    """The share of the trust that holds for users with so many ratings."""
    return np.minimum(counts / enough, 1)


def _caution(count: int) -> float:
    """The squared standard score that evidence must pass. With few ratings, a mistake costs more."""
    return 2.25 + 500 / max(count, 1)


def is_clearly_better(errors: Array, baseline_errors: Array) -> bool:
    """Whether the squared errors are lower than the baseline's by more than chance would give."""
    gains = np.square(baseline_errors) - np.square(errors)
    return bool(gains.sum() > math.sqrt(_caution(len(gains)) * np.square(gains).sum()))


def trust(errors: Array, departures: Array, *, most: float = 1, repeats: float = 1) -> float:
    """The w up to `most` for which baseline + w * departure predicts best, given the baseline's `errors`.

    The least-squares w is multiplied by 1 - caution / z^2, where z is w over its standard error (Breiman's garrote).
    That leaves clear evidence as it is, and ignores what chance could have given. `repeats` is how many of
    the ratings share each piece of that chance.
    """
    products = errors * departures
    agreement, size = products.sum(), np.square(departures).sum()
    least = _LEAST_SHARE * (math.sqrt(min(np.square(errors).sum() / size, 1)) if size else 1)
    if not agreement > 0:
        return least
    chance = _caution(len(errors)) * repeats * np.square(products).sum() / agreement
    return float(np.clip((agreement - chance) / size, least, most))
