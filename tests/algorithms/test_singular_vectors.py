"""The truncated SVD against LAPACK's, on spectra that are hard for an iterative solver."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import rrecpy as rr
from rrecpy.algorithms.solvers import singular


def interactions(matrix):
    return rr.define_data(matrix.astype(float), layout="wide", binary=True)


def normalised(matrix, power):
    return matrix / np.outer(np.maximum(matrix.sum(axis=1), 1), np.maximum(matrix.sum(axis=0), 1)) ** power


def noise(users, items, density, seed=0):
    return np.random.default_rng(seed).random((users, items)) < density


def assert_leading(matrix, k, power):
    """Where values tie the vectors are arbitrary, but not how much of the matrix each carries."""
    vectors, target = singular.right_vectors(interactions(matrix), k, power)[:, :k], normalised(matrix, power)
    values = np.linalg.svd(target, compute_uv=False)[:k]
    np.testing.assert_allclose(np.linalg.norm(target @ vectors, axis=0), values, atol=1e-4 * values[0])
    np.testing.assert_allclose(vectors.T @ vectors, np.diag(values > 1e-6), atol=1e-3)


@pytest.mark.parametrize("power", [0, 0.5])
@pytest.mark.parametrize(
    "matrix",
    [
        noise(400, 300, 0.05),
        noise(300, 500, 0.9),
        np.kron(noise(10, 12, 0.5), np.ones((30, 30))),
        np.ones((200, 200)),
        np.eye(300),
        scipy.linalg.block_diag(*[noise(5, 4, 0.6, seed) for seed in range(70)]),
        np.pad(noise(200, 250, 0.1), 30),
    ],
    ids=["flat", "one giant value", "low rank", "rank one", "all tied", "many components", "cold rows"],
)
def test_hard_spectra(matrix, power):
    assert_leading(matrix, 20, power)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(40, 300), st.integers(40, 300), st.floats(0.005, 0.5), st.integers(1, 40), st.sampled_from([0, 0.5]))
def test_any_shape(users, items, density, k, power):
    assert_leading(noise(users, items, density), k, power)


@pytest.mark.parametrize("k", [20, 70])
def test_puresvd_equals_lapack_where_it_iterates(k):
    data = rr.sample_ratings(500, 400, 20_000)
    has = (data.to_sparse() != 0).toarray().astype(float)
    leading = np.linalg.svd(has, full_matrices=False)[2][:k]
    np.testing.assert_allclose(rr.predict(rr.rrecsys(data, "puresvd", k=k)), has @ leading.T @ leading, atol=2e-4)


@pytest.mark.parametrize("name", ["puresvd", "graph_filter"])
def test_trials_share_vectors_and_their_order_changes_nothing(name, monkeypatch):
    def scores(data, k):
        return rr.predict(rr.rrecsys(data, name, k=k))

    alone, counts, compute = scores(rr.sample_ratings(300, 200, 9000), 10), [], singular._right_vectors
    monkeypatch.setattr(singular, "_right_vectors", lambda *given: counts.append(given[1]) or compute(*given))
    data = rr.sample_ratings(300, 200, 9000)
    for k in (60, 25, 40, 10):
        last = scores(data, k)
    pd.testing.assert_frame_equal(last, alone, check_exact=True)
    assert counts == [64, 32]
