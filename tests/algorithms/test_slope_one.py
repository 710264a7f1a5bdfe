"""Slope One's ways to the same sums, against its definition."""

import tracemalloc

import numpy as np
import pytest
from toys import continuous, dense

import rrecpy as rr


def by_definition(matrix, profiles):
    differences = matrix[:, :, None] - matrix[:, None, :]
    counts, sums = np.isfinite(differences).sum(axis=0), np.nansum(differences, axis=0)
    rated = np.isfinite(profiles).astype(float)
    with np.errstate(invalid="ignore"):
        return (rated @ sums.T + np.nan_to_num(profiles) @ counts) / (rated @ counts)


@pytest.mark.parametrize(
    ("users", "items", "density"), [(90, 19, 0.2), (25, 25, 0.3), (12, 70, 0.2), (170, 150, 0), (150, 170, 0)]
)
def test_blocks_and_pairs_on_every_shape(users, items, density):
    data = continuous(users, items, density)
    scorer, expected = rr.rrecsys(data, "slope_one").scorer, by_definition(dense(data), dense(data))
    for some in (np.array([3]), np.array([5, 3]), np.arange(users)):
        np.testing.assert_allclose(scorer.block(some), expected[some], atol=1e-12)
    np.testing.assert_allclose(scorer.pairs(*np.indices(data.shape).reshape(2, -1)), expected.ravel(), atol=1e-12)
    history = continuous(7, items, seed=1)
    served = scorer.for_users(history).block(np.arange(7))
    np.testing.assert_allclose(served, by_definition(dense(data), dense(history)), atol=1e-12)


def test_on_tall_data_a_block_holds_nothing_for_each_training_user():
    scorer = rr.rrecsys(continuous(20_000, 20, 0.2), "slope_one").scorer
    scorer.block(np.arange(200))
    tracemalloc.start()
    scorer.block(np.arange(200, 232))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000
