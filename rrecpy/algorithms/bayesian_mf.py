"""Bayesian matrix factorisation with biases, by Gibbs sampling."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, NonNegative
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.scorers.base import Scorer
from rrecpy.algorithms.scorers.factors import Ridge, rating_factors
from rrecpy.algorithms.solvers.normal_equations import accumulate, row_spans
from rrecpy.algorithms.training import iterate, random_factors, standardise
from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.jit import inline, kernel
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.simd import add_scaled, clear, copy_scaled, dot, padded_copy, padded_zeros
from rrecpy.runtime.threads import parallel_map
from rrecpy.runtime.values import Array

_BURN_IN = 0.1  # The share of the steps that is discarded.
_MOST_SAMPLES = 128  # Longer chains are thinned, since the model holds every sample that it averages.


class _Side(NamedTuple):
    rows: Rows
    factors: Array
    biases: Array


class _Prior(NamedTuple):
    """A side's factors are normal with this mean and precision (padded), and so are its biases."""

    mean: Array
    precision: Array
    bias_mean: float
    bias_precision: float


@register_algorithm("bayesian_mf", reference="Salakhutdinov and Mnih 2008", needs_ratings=True)
def bayesian_mf(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 16,
    steps: Count = 200,
    tolerance: NonNegative = 0,
    min_steps: Count = 1,
) -> Scorer:
    """The posterior mean of mean + b_u + b_i + p_u . q_i. The priors and the noise are sampled too: nothing to tune."""
    kept_steps = range(steps - 1, int(steps * _BURN_IN) - 1, -math.ceil(steps * (1 - _BURN_IN) / _MOST_SAMPLES))
    what = f"{len(kept_steps)} samples of {k} factors"
    require_memory(12.0 * sum(train.shape) * k * len(kept_steps), what, "Lower k or steps, or use als.")
    scale = standardise(train)
    users, items = (
        _Side(rows, random_factors(rng, rows.lengths(), k, 0.1), np.zeros(len(rows.indptr) - 1, np.float32))
        for rows in (scale.rows, scale.rows.transposed(len(train.items)))
    )
    chain = _Chain(users, items, k, rng, kept_steps)
    losses = iterate(chain.step, steps, tolerance / scale.unit, min_steps) * scale.unit
    if not chain.count:  # It stopped during the burn-in.
        chain.keep()
    # Side by side, the samples are one wide factor model.
    width = chain.count * k
    factors = chain.user_samples, chain.item_samples
    if chain.count < len(kept_steps):
        factors = padded_copy(factors[0][:, :width]), padded_copy(factors[1][:, :width])
    factors[0][:] /= chain.count
    biases = chain.user_biases / chain.count, chain.item_biases / chain.count
    ridge = Ridge(1 / chain.noise, 0, chain.prior.bias_precision / chain.noise, samples=chain.count)
    return rating_factors(train, scale, width, factors, biases, ridge, losses)


class _Chain:
    """The sampler's state, and the samples kept so far."""

    def __init__(self, users: _Side, items: _Side, k: int, rng: Generator, kept_steps: range) -> None:
        self.users, self.items, self.k, self.rng, self.kept_steps = users, items, k, rng, kept_steps
        self.noise, self.steps, self.count = 1.0, 0, 0  # `noise` is a precision.
        self.user_samples, self.item_samples = (
            padded_zeros(len(s.biases), k * len(kept_steps)) for s in (users, items)
        )
        self.user_biases, self.item_biases = np.zeros(len(users.biases)), np.zeros(len(items.biases))

    def step(self) -> float:
        """Sample everything once, and return the sample's training RMSE."""
        self._sample(self.items, self.users)
        squares, size = self._sample(self.users, self.items), len(self.users.rows.values)
        self.noise = self.rng.gamma(1 + size / 2, 1 / (1 + squares / 2))
        if self.steps in self.kept_steps:
            self.keep()
        self.steps += 1
        return math.sqrt(squares / size)

    def keep(self) -> None:
        """Store the sample, turned so that the users' prior is standard normal: a new user is then a ridge fit."""
        k, prior = self.k, self.prior
        columns = slice(self.count * k, (self.count + 1) * k)
        root = np.linalg.cholesky(prior.precision[:, :k])
        self.user_samples[:, columns] = (self.users.factors - prior.mean)[:, :k] @ root
        self.item_samples[:, columns] = self.items.factors[:, :k] @ np.linalg.inv(root).T
        self.user_biases += self.users.biases - prior.bias_mean
        self.item_biases += self.items.biases + self.items.factors @ prior.mean + prior.bias_mean
        self.count += 1

    def _sample(self, own: _Side, other: _Side) -> float:
        k, is_active = self.k, own.rows.lengths() > 0
        mean, precision = _normal_wishart(own.factors[is_active, :k], self.rng)
        bias_mean, bias_precision = _normal_wishart(own.biases[is_active, None], self.rng)
        self.prior = prior = _Prior(
            padded_copy(mean[None])[0], padded_copy(precision), bias_mean.item(), bias_precision.item()
        )
        normals = self.rng.standard_normal((len(own.biases), k + 1), np.float32)

        def sample_span(span: tuple[int, int]) -> float:
            return _sample_rows(own, other, prior, self.noise, normals, *span, padded_zeros(2 * k + 3, k))

        return max(0.0, sum(parallel_map(sample_span, row_spans(own.rows, k))))


def _normal_wishart(rows: Array, rng: Generator) -> tuple[Array, Array]:
    """Sample the mean and precision of `rows`, under the paper's prior: mean 0, strength 2, identity scale."""
    count, k = rows.shape
    average, strength = rows.mean(axis=0, dtype=np.float64), 2
    centred = rows - average
    scatter = np.eye(k) + centred.T @ centred + strength * count / (strength + count) * np.outer(average, average)
    # Bartlett's decomposition of the Wishart distribution.
    triangle = np.tril(rng.standard_normal((k, k)), -1) + np.diag(np.sqrt(rng.chisquare(k + count - np.arange(k))))
    root = np.linalg.cholesky(np.linalg.inv(scatter)) @ triangle
    deviation = np.linalg.solve(root.T, rng.standard_normal(k)) / math.sqrt(strength + count)
    return count * average / (strength + count) + deviation, root @ root.T


@kernel
def _sample_rows(
    own: _Side,
    other: _Side,
    prior: _Prior,
    noise: float,
    normals: Array,
    start: int,
    stop: int,
    scratch: Array,
) -> float:
    """Sample each row's factors given its bias, then its bias. Returns the sum of the squared errors."""
    k = len(prior.precision)
    sums, system, right = scratch[: k + 2], scratch[k + 2 : 2 * k + 2], scratch[2 * k + 2]
    squared_errors = 0.0
    for row in range(start, stop):
        count, factors = own.rows.indptr[row + 1] - own.rows.indptr[row], own.factors[row]
        targets, squares = accumulate(own.rows, row, other.factors, other.biases, k, sums)
        copy_scaled(right, noise, sums[k])
        add_scaled(right, -noise * own.biases[row], sums[k + 1])
        for index in range(k):
            copy_scaled(system[index], noise, sums[index])
            add_scaled(system[index], 1, prior.precision[index])
            add_scaled(right, prior.mean[index], prior.precision[index])
        _sample_normal(system, right, normals[row], factors)

        left_over, precision = targets - dot(factors, sums[k + 1]), prior.bias_precision + noise * count
        mean = (prior.bias_precision * prior.bias_mean + noise * left_over) / precision
        own.biases[row] = bias = mean + normals[row, k] / math.sqrt(precision)
        squared_errors += squares - 2 * dot(factors, sums[k]) - 2 * bias * left_over + count * bias * bias
        for index in range(k):
            squared_errors += factors[index] * dot(factors, sums[index])
    return squared_errors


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
