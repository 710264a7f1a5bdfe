"""Bayesian matrix factorisation with biases, by Gibbs sampling."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, NonNegative
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers.normal_equations import accumulate, row_spans
from rrecpy.algorithms.solvers.steps import iterate, random_factors, require_factor_memory
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.simd import add_scaled, clear, copy_scaled, dot, padded_copy, padded_zeros
from rrecpy.runtime.threads import parallel_map
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.rating_factors import Ridge, rating_factors, standardise

_BURN_IN = 0.1  # The share of the steps that is discarded.
# The model holds at most this many pairs of factor matrices, each the mean of a run of consecutive samples.
# Factors may be averaged only over short runs, because the chain is free to rotate them.
_MOST_RUNS = 10
_NOISE_SHAPE = 20  # Of the gamma prior on a user's share of the noise precision; worth 40 ratings.
_START_SPREAD = 0.2  # From a smaller start the priors close in on 0, and weak factors take long to escape.


class _Side(NamedTuple):
    """`activity` is the logarithm of a row's number of ratings, less its mean. A rating's noise has the
    precision of the chain's, times the squares of its user's and its item's `roots`."""

    rows: Rows
    factors: Array
    biases: Array
    activity: Array
    roots: Array


class _Prior(NamedTuple):
    """A row's factors are normal around mean + slope * activity, with this precision; and so is its bias."""

    mean: Array
    slope: Array
    precision: Array
    bias_mean: float
    bias_slope: float
    bias_precision: float


@register_algorithm("bayesian_mf", reference="Salakhutdinov and Mnih 2008", needs_ratings=True)
def bayesian_mf(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 32,
    steps: Count = 100,
    tolerance: NonNegative = 0,
    min_steps: Count = 1,
) -> CoreScorer:
    """The posterior mean of mean + b_u + b_i + p_u . q_i. The priors and the noise are sampled too: nothing to tune.

    Beyond the paper, a prior's mean is linear in the logarithm of the user's or item's number of ratings, so that a
    rare item is drawn toward other rare items; and each user has a noise level of their own.
    """
    burn_in = int(steps * _BURN_IN)
    run_length = math.ceil((steps - burn_in) / _MOST_RUNS)
    require_factor_memory(sum(train.shape), k * min(steps, _MOST_RUNS))
    scale = standardise(train)
    users, items = (_new_side(rows, k, rng) for rows in (scale.rows, scale.rows.transposed(len(train.items))))
    chain = _Chain(users, items, k, rng, burn_in, run_length)
    losses = iterate(chain.step, steps, tolerance / scale.unit, max(min_steps, burn_in + 1)) * scale.unit
    # Side by side, the runs are one wide factor model. A last, shorter run counts as much as the others.
    p, q, user_biases, item_biases = zip(*(run.whitened(k) for run in chain.runs), strict=True)
    factors = padded_copy(np.hstack(p) / len(p)), padded_copy(np.hstack(q))
    biases = np.mean(user_biases, axis=0), np.mean(item_biases, axis=0)
    ridge = Ridge(1 / chain.noise, 0, chain.prior.bias_precision / chain.noise, samples=len(p))
    return rating_factors(train, scale, k * len(p), factors, biases, ridge, losses)


class _Run:
    """The sums of consecutive samples, and the users' prior at their start."""

    def __init__(self, sample: tuple[Array, ...], prior: _Prior) -> None:
        self.sums, self.prior, self.length = [np.zeros_like(part) for part in sample], prior, 0

    def add(self, sample: tuple[Array, ...]) -> None:
        for total, part in zip(self.sums, sample, strict=True):
            total += part
        self.length += 1

    def whitened(self, k: int) -> tuple[Array, ...]:
        """The mean sample, turned so that the users' prior is standard normal: a new user is then a ridge fit."""
        (p, q, user_biases, item_biases), prior = (total / self.length for total in self.sums), self.prior
        root = np.linalg.cholesky(prior.precision[:, :k])
        shifted_biases = user_biases - prior.bias_mean, item_biases + q @ prior.mean + prior.bias_mean
        return (p - prior.mean)[:, :k] @ root, q[:, :k] @ np.linalg.inv(root).T, *shifted_biases


class _Chain:
    """The sampler's state, and the runs of samples kept so far."""

    def __init__(self, users: _Side, items: _Side, k: int, rng: Generator, burn_in: int, run_length: int) -> None:
        self.users, self.items, self.k, self.rng, self.run_length = users, items, k, rng, run_length
        self.noise = 1.0  # A precision.
        self.kept = -burn_in
        self.runs: list[_Run] = []

    def step(self) -> float:
        """Sample everything once, and return the sample's training RMSE."""
        self._sample(self.items, self.users)
        squares, counts = self._sample(self.users, self.items), self.users.rows.lengths()
        self.noise = self.rng.gamma(1 + counts.sum() / 2, 1 / (1 + np.square(self.users.roots) @ squares / 2))
        weights = self.rng.gamma(_NOISE_SHAPE + counts / 2, 1 / (_NOISE_SHAPE + self.noise * squares / 2))
        self.users.roots[:] = np.sqrt(weights)
        if self.kept >= 0:
            sample = self.users.factors, self.items.factors, self.users.biases, self.items.biases
            if self.kept % self.run_length == 0:
                self.runs.append(_Run(sample, self.prior))
            self.runs[-1].add(sample)
        self.kept += 1
        return math.sqrt(squares.sum() / counts.sum())

    def _sample(self, own: _Side, other: _Side) -> Array:
        """Sample one side, and return each row's sum of squared errors."""
        k, is_active = self.k, own.rows.lengths() > 0
        activity = own.activity[is_active]
        mean, slope, precision = _sample_prior(own.factors[is_active, :k], activity, self.rng)
        bias_prior = (part.item() for part in _sample_prior(own.biases[is_active, None], activity, self.rng))
        lines = padded_copy(np.array([mean, slope]))
        self.prior = prior = _Prior(lines[0], lines[1], padded_copy(precision), *bias_prior)
        normals = self.rng.standard_normal((len(own.biases), k + 1), np.float32)

        weighted = other._replace(factors=padded_copy(other.factors * other.roots[:, None]))
        squares = np.empty(len(own.biases))

        def sample_span(span: tuple[int, int]) -> None:
            _sample_rows(own, weighted, prior, self.noise, normals, *span, padded_zeros(2 * k + 3, k), squares)

        parallel_map(sample_span, row_spans(own.rows, k))
        return np.maximum(squares, 0)


def _new_side(rows: Rows, k: int, rng: Generator) -> _Side:
    counts = rows.lengths()
    activity = np.log(np.maximum(counts, 1))
    activity -= activity[counts > 0].mean()
    return _Side(
        rows,
        random_factors(rng, counts, k, _START_SPREAD),
        np.zeros(len(counts), np.float32),
        activity,
        np.ones(len(counts), np.float32),
    )


def _sample_prior(rows: Array, activity: Array, rng: Generator) -> tuple[Array, Array, Array]:
    """Sample the mean, slope and precision of `rows`, which are normal around mean + slope * activity.

    The mean and precision have the paper's normal-Wishart prior, with mean 0, strength 2 and identity scale. The
    slope's prior is the mean's. `activity` sums to 0.
    """
    design, (count, k) = np.array([np.ones(len(activity)), activity]), rows.shape
    strengths = 2 + np.square(design).sum(axis=1, keepdims=True)
    line, wide = design @ rows / strengths, rows.astype(np.float64)
    scatter = np.eye(k) + wide.T @ wide - line.T @ (strengths * line)
    # Bartlett's decomposition of the Wishart distribution.
    triangle = np.tril(rng.standard_normal((k, k)), -1) + np.diag(np.sqrt(rng.chisquare(k + count - np.arange(k))))
    root = np.linalg.cholesky(np.linalg.inv(scatter)) @ triangle
    mean, slope = line + np.linalg.solve(root.T, rng.standard_normal((k, 2))).T / np.sqrt(strengths)
    return mean, slope, root @ root.T


@kernel
def _sample_rows(
    own: _Side,
    other: _Side,
    prior: _Prior,
    shared_noise: float,
    normals: Array,
    start: int,
    stop: int,
    scratch: Array,
    squared_errors: Array,
) -> None:
    """Sample each row's factors given its bias, then its bias. The other side's factors come times their roots."""
    k = len(prior.precision)
    sums, system, right = scratch[: k + 2], scratch[k + 2 : 2 * k + 2], scratch[2 * k + 2]
    for row in range(start, stop):
        noise, factors = shared_noise * own.roots[row] ** 2, own.factors[row]
        count, targets, squares = accumulate(own.rows, row, other.factors, other.biases, other.roots, k, sums)
        copy_scaled(right, noise, sums[k])
        add_scaled(right, -noise * own.biases[row], sums[k + 1])
        for index in range(k):
            copy_scaled(system[index], noise, sums[index])
            add_scaled(system[index], 1, prior.precision[index])
            add_scaled(right, prior.mean[index] + prior.slope[index] * own.activity[row], prior.precision[index])
        _sample_normal(system, right, normals[row], factors)

        left_over, precision = targets - dot(factors, sums[k + 1]), prior.bias_precision + noise * count
        expected = prior.bias_mean + prior.bias_slope * own.activity[row]
        mean = (prior.bias_precision * expected + noise * left_over) / precision
        own.biases[row] = bias = mean + normals[row, k] / math.sqrt(precision)
        squared_errors[row] = squares - 2 * dot(factors, sums[k]) - 2 * bias * left_over + count * bias * bias
        for index in range(k):
            squared_errors[row] += factors[index] * dot(factors, sums[index])


@inline
def _sample_normal(precision: Array, right: Array, normals: Array, sample: Array) -> None:
    """Draw from the normal with this precision and mean precision^-1 right, by elimination, which spoils both."""
    k = len(precision)
    for pivot in range(k):
        row = precision[pivot]
        inverse, value = np.float32(-1) / row[pivot], right[pivot]
        for below in range(pivot + 1, k):
            add_scaled(precision[below], inverse * row[below], row)
        add_scaled(right, inverse * value, row)
        normals[pivot] = value + math.sqrt(row[pivot]) * normals[pivot]
    clear(sample)
    for pivot in range(k - 1, -1, -1):
        value = normals[pivot]
        for later in range(k - 1, pivot, -1):
            value -= precision[pivot, later] * sample[later]
        sample[pivot] = value / precision[pivot, pivot]
