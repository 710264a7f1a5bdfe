"""Intervals and paired tests on a table with a row for each user and a column for each algorithm."""

import numpy as np

from rrecpy.runtime.threads import portion
from rrecpy.runtime.values import Array

_RESAMPLES = 9999
_BATCH_CELLS = 2**21


def interval(values: Array, confidence: float) -> tuple[Array, Array]:
    """Student's interval for each column's mean."""
    from scipy.special import stdtrit

    half = stdtrit(len(values) - 1, (1 + confidence) / 2) * values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return values.mean(axis=0) - half, values.mean(axis=0) + half


def pooled_values(totals: Array, weights: Array, root: bool) -> Array:
    """For a pooled metric, sum(totals) / sum(weights) or its root: a value for each user, by the delta method.

    Their mean is the pooled metric, and their spread gives its standard error with the user as the unit.
    """
    pooled = totals.sum() / weights.sum()
    influence = (totals - pooled * weights) / weights.mean()
    return np.sqrt(pooled) + influence / (2 * np.sqrt(pooled) or 1) if root else pooled + influence


def holm_adjusted_pairs(values: Array, test: str, rng: np.random.Generator) -> Array:
    """The two-sided p-value for every two columns, as a square table with NaN on its diagonal."""
    first, second = np.triu_indices(values.shape[1], 1)
    differences = values[:, first] - values[:, second]
    raw = np.ones(len(first))
    # Differences that are only rounding are none.
    differs = np.abs(differences).max(axis=0) > 1e-12 * np.abs(values).max()
    if differs.any():
        raw[differs] = _t_test(differences[:, differs]) if test == "t" else _sign_flips(differences[:, differs], rng)
    order = np.argsort(raw)
    adjusted = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)))
    table = np.full((values.shape[1],) * 2, np.nan)
    table[first[order], second[order]] = table[second[order], first[order]] = adjusted
    return table


def _t_test(differences: Array) -> Array:
    from scipy.stats import ttest_1samp

    return ttest_1samp(differences, 0).pvalue


def _sign_flips(differences: Array, rng: np.random.Generator) -> Array:
    from scipy.stats import permutation_test

    batch = max(1, _BATCH_CELLS // len(differences))

    def sums(signs: Array, axis: int) -> Array:
        with portion(batch / _RESAMPLES):
            return np.moveaxis(signs, axis, -1) @ differences

    # SciPy flips the signs of a sample of ones, so that one set of flips serves every pair.
    options = {"permutation_type": "samples", "vectorized": True, "n_resamples": _RESAMPLES, "batch": batch}
    return permutation_test((np.ones(len(differences)),), sums, random_state=rng, **options).pvalue
