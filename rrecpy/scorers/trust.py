"""How far to follow a model away from the baseline, judged on ratings that neither of them has seen."""

import numpy as np

from rrecpy.runtime.values import Array

# A weight that is fitted to n ratings adds about 1 / 2n to the RMSE, relatively.
PROBE_RATINGS = 2000
# Above 0, so that a model always keeps its own order among items that the baseline ties.
_LEAST_TRUST = 0.02
_CAUTION = 3


def trust(errors: Array, departures: Array, *, most: float = 1, repeats: float = 1) -> float:
    """The w up to `most` for which baseline + w * departure predicts best, given the baseline's `errors`.

    The least-squares w is multiplied by 1 - 3 / z^2, where z is w over its standard error (Breiman's garrote).
    That leaves clear evidence as it is, and ignores what chance could have given. `repeats` is how many of
    the ratings share each piece of that chance.
    """
    products = errors * departures
    agreement, size = products.sum(), np.square(departures).sum()
    if not agreement > 0:
        return _LEAST_TRUST
    chance = _CAUTION * repeats * np.square(products).sum() / agreement
    return float(np.clip((agreement - chance) / size, _LEAST_TRUST, most))
