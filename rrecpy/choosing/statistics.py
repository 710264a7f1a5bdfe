"""Intervals and paired tests for a mean over folds, with the user as the unit."""

import numpy as np

from rrecpy.runtime.threads import portion
from rrecpy.runtime.values import Array, ratio

_RESAMPLES = 9999
_BATCH_CELLS = 2**20


def fold_values(values: Array, weights: Array, folds: Array, power: int) -> Array:
    """Each fold's (sum(weight * value^power) / sum(weight))^(1 / power); NaN for one without weight."""
    return ratio(np.bincount(folds, weights * values**power), np.bincount(folds, weights), np.nan) ** (1 / power)


def pseudo_values(values: Array, weights: Array, folds: Array, users: Array, power: int) -> tuple[Array, float]:
    """For each user, the mean of `fold_values` plus the number of users times their influence on it.

    That is the delta method: the mean of these is the metric, and their spread gives its standard error. With one
    fold, or the same users in all, they are just each user's mean. Also the degrees of freedom, which are few
    where a few users carry much of the weight, as those of a small fold do (Satterthwaite 1946).
    """
    means = fold_values(values, weights, folds, power)
    mean, own = np.nanmean(means), np.nan_to_num(means)[folds]
    linear = own + ratio(values**power - own**power, power * own ** (power - 1), 0.0)
    shares = ratio(weights, np.bincount(folds, weights)[folds], 0.0) / np.count_nonzero(means == means)
    influence = np.bincount(users, shares * (linear - mean))
    squares = np.bincount(users, shares) ** 2
    return mean + len(influence) * influence, max(squares.sum() ** 2 / (squares @ squares) - 1, 1.0)


def half_width(values: Array, freedom: float, confidence: float) -> Array:
    """Half of Student's interval for each column's mean."""
    from scipy.special import stdtrit

    return stdtrit(freedom, (1 + confidence) / 2) * values.std(axis=0, ddof=1) / np.sqrt(len(values))


def holm_adjusted_pairs(values: Array, freedom: float, test: str, rng: np.random.Generator) -> Array:
    """The two-sided p-value for every two columns, as a square table with NaN on its diagonal."""
    first, second = np.triu_indices(values.shape[1], 1)
    differences = values[:, first] - values[:, second]
    raw = _t_test(differences, freedom) if test == "t" else _sign_flips(values, first, second, rng)
    # Differences that are only rounding are none.
    raw[np.abs(differences).max(axis=0) <= 1e-12 * np.abs(values).max()] = 1
    order = np.argsort(raw)
    adjusted = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)))
    table = np.full((values.shape[1],) * 2, np.nan)
    table[first[order], second[order]] = table[second[order], first[order]] = adjusted
    return table


def _t_test(differences: Array, freedom: float) -> Array:
    from scipy.special import stdtr

    errors = differences.std(axis=0, ddof=1) / np.sqrt(len(differences))
    return 2 * stdtr(freedom, -ratio(np.abs(differences.mean(axis=0)), errors, np.inf))


def _sign_flips(values: Array, first: Array, second: Array, rng: np.random.Generator) -> Array:
    """One set of flips serves every pair. Drawing them as bits is many times quicker than SciPy's test."""
    values = values - values[:, :1]
    totals, flipped, batch = values.sum(axis=0), [], max(1, _BATCH_CELLS // len(values))
    for start in range(0, _RESAMPLES, batch):
        with portion(batch / _RESAMPLES):
            draws = rng.integers(256, size=(min(batch, _RESAMPLES - start), -(-len(values) // 8)), dtype=np.uint8)
            flipped.append(np.unpackbits(draws, axis=1, count=len(values)).astype(np.float64) @ values)
    sums = totals - 2 * np.concatenate(flipped)
    observed = np.abs(totals[first] - totals[second]) - 1e-12 * np.abs(values).sum()
    return (1 + (np.abs(sums[:, first] - sums[:, second]) >= observed).sum(axis=0)) / (_RESAMPLES + 1)
