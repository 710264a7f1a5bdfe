"""Averages, Slope One, kNN and the linear rankers against their formulas, written out on dense arrays."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from toys import continuous, dense, scores, table

import rrecpy as rr
from rrecpy.scorers.largest import largest_in_rows

DATA = continuous()
RATINGS = dense(DATA)
HAS = ~np.isnan(RATINGS)


def persmean(ratings, damping=0):
    mean, has = np.nanmean(ratings), ~np.isnan(ratings)
    items = mean + np.nansum(ratings - mean, axis=0) / (has.sum(axis=0) + damping)
    return items + (np.nansum(ratings - items, axis=1) / (has.sum(axis=1) + damping))[:, None]


def assert_predicts(data, name, expected, **params):
    ratings = dense(data)
    expected = np.clip(np.where(np.isnan(expected), persmean(ratings), expected), 1, 5)
    model = rr.rrecsys(data, name, **params)
    users, items = np.nonzero(np.isnan(ratings))
    pairs = table(*zip(data.users[users], data.items[items], strict=True))
    np.testing.assert_allclose(rr.predict(model, pairs), expected[users, items], atol=1e-10)
    np.testing.assert_allclose(rr.predict(model).to_numpy()[users, items], expected[users, items], atol=1e-10)


def test_averages():
    zeros = np.zeros(DATA.shape)
    assert_predicts(DATA, "global_average", zeros + np.nanmean(RATINGS))
    assert_predicts(DATA, "user_average", zeros + np.nanmean(RATINGS, axis=1, keepdims=True))
    assert_predicts(DATA, "item_average", zeros + np.nanmean(RATINGS, axis=0))
    assert_predicts(DATA, "persmean", persmean(RATINGS, 7), damping=7)


@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
def test_slope_one(shape):
    data = continuous(*shape, density=0.2)
    ratings = dense(data)
    expected = np.full(shape, np.nan)
    for user, item in np.argwhere(np.isnan(ratings)):
        estimates = ratings[user] + ratings[:, [item]] - ratings
        expected[user, item] = np.nan if np.isnan(estimates).all() else np.nanmean(estimates)
    assert_predicts(data, "slope_one", expected)


def similarities(rows, sim_funct, least_shared):
    has = ~np.isnan(rows)
    shared = has.astype(float) @ has.T
    if sim_funct in ("pearson", "residual"):
        rows = rows - np.nanmean(rows, axis=1, keepdims=True)
    if sim_funct in ("adjcos", "residual"):
        rows = rows - np.nansum(rows, axis=0) / (has.sum(axis=0) + 100 * (sim_funct == "residual"))
    unit = np.nan_to_num(rows) / np.sqrt(np.nansum(rows**2, axis=1, keepdims=True))
    sizes = has.sum(axis=1)
    result = shared / (sizes + sizes[:, None] - shared) if sim_funct == "jaccard" else unit @ unit.T
    np.fill_diagonal(result, 0)
    return np.maximum(result, 0) * (shared >= least_shared)


def strongest(weights, count):
    kept = np.zeros_like(weights)
    best = np.argsort(-weights, kind="stable")[:count]
    kept[best] = weights[best]
    return kept


@pytest.mark.parametrize("name", ["ibknn", "ubknn"])
@pytest.mark.parametrize("sim_funct", ["cos", "adjcos", "pearson", "residual", "jaccard", None])
@pytest.mark.parametrize(("neigh", "least_shared"), [(3, 1), (50, 1), (4, 5)])
def test_knn(name, sim_funct, neigh, least_shared):
    turn = np.transpose if name == "ibknn" else np.asarray
    rows, params = turn(RATINGS), {"neigh": neigh, "sim_funct": sim_funct, "co_rated_threshold": least_shared}
    has, means = ~np.isnan(rows), np.nanmean(rows, axis=1)
    weights = similarities(rows, sim_funct or "residual", least_shared)
    expected = np.full(rows.shape, np.nan)
    for target, other in np.argwhere(~has):
        if (used := strongest(weights[target] * has[:, other], neigh)).any():
            expected[target, other] = means[target] + used @ np.nan_to_num(rows[:, other] - means) / used.sum()
    assert_predicts(DATA, name, turn(expected), **params)

    nearest = np.array([strongest(row, neigh) for row in similarities(rows, sim_funct or "cos", least_shared)])
    model = rr.rrecsys(DATA, name, **params)
    votes, counts = turn(nearest @ has), turn((nearest > 0).astype(float) @ (rows >= 3))
    np.testing.assert_allclose(scores(model), np.where(HAS | (votes == 0), np.nan, votes), atol=1e-12)
    by_count = scores(model, rr.recommend_mf, positive_threshold=3)
    np.testing.assert_array_equal(by_count, np.where(HAS | (counts == 0), np.nan, counts))
    np.testing.assert_allclose(model.neighbours["similarity"], [s for row in nearest for s in np.sort(row)[::-1] if s])


def test_a_neighbour_without_the_item_is_not_in_the_denominator():
    shared = [(user, item, rating) for user in "abc" for item, rating in (("x", 2), ("y", 4))]
    model = rr.rrecsys(rr.define_data(table(*shared, ("b", "z", 5), ("c", "w", 5)), minimum=1, maximum=5), "ubknn")
    assert rr.predict(model, table(("a", "z")))[0] == pytest.approx(3 + 5 - 11 / 3)


def test_knn_on_very_sparse_data_forgets_each_target():
    data = rr.sample_ratings(400, 2000, 2000, seed=3)
    model = rr.rrecsys(data, "ibknn", sim_funct="cos")
    pairs = rr.recommend(model, 1)[["user", "item"]]
    one_by_one = [rr.predict(model, pairs[index : index + 1]).item() for index in range(60)]
    assert rr.predict(model, pairs)[:60].tolist() == one_by_one


@given(
    st.lists(st.sampled_from([-2.0, 0.0, 1e-300, 0.5, 1.0, 1 + 2e-16, 7.0]) | st.floats(-9, 9), min_size=1),
    st.integers(1, 20),
)
def test_selection_equals_a_stable_sort(values, k):
    kept = largest_in_rows(lambda rows: np.array([values]), np.arange(1), len(values), k, -np.inf)
    assert kept.indices.tolist() == sorted(np.argsort(-np.array(values), kind="stable")[:k])


@pytest.mark.parametrize(
    ("users", "items", "tolerance"),
    [(200, 40, 1e-10), (700, 600, 1e-10), (300, 600, 1e-10), (1200, 1100, 1e-5), (300, 1100, 1e-5)],
)
def test_ease_equals_the_closed_form(users, items, tolerance):
    data = rr.sample_ratings(users, items, 4000)
    has = (data.to_sparse().toarray() > 0).astype(float)
    inverse = np.linalg.inv(has.T @ has + 20 * np.eye(items))
    expected = has @ (np.eye(items) - inverse / np.diag(inverse))
    np.testing.assert_allclose(rr.predict(rr.rrecsys(data, "ease", reg_coef=20)), expected, atol=tolerance)


@pytest.mark.parametrize("k", [3, 20])
def test_puresvd_equals_the_truncated_svd(k):
    leading = np.linalg.svd(HAS.astype(float))[2][:k]
    np.testing.assert_allclose(rr.predict(rr.rrecsys(DATA, "puresvd", k=k)), HAS @ leading.T @ leading, atol=1e-5)


def test_slim_equals_scikit_learns_elastic_net():
    from sklearn.linear_model import ElasticNet

    has, reg_coef, l1_coef = HAS.astype(float), 3.0, 1.5
    strength = reg_coef + l1_coef
    net = ElasticNet(strength / len(has), l1_ratio=l1_coef / strength, positive=True, fit_intercept=False, tol=1e-12)
    weights = [
        net.fit(has * (np.arange(has.shape[1]) != item), has[:, item]).coef_.copy() for item in range(has.shape[1])
    ]
    model = rr.rrecsys(DATA, "slim", reg_coef=reg_coef, l1_coef=l1_coef, tolerance=1e-12, steps=1000)
    np.testing.assert_allclose(rr.predict(model).fillna(0), has @ np.transpose(weights), atol=1e-8)


def test_rp3beta_equals_the_random_walk():
    walk = ((HAS / HAS.sum(axis=0)) ** 0.7).T @ (HAS / HAS.sum(axis=1, keepdims=True)) ** 0.7 / HAS.sum(axis=0) ** 0.4
    np.fill_diagonal(walk, 0)
    expected = HAS @ np.array([strongest(row, 6) for row in walk])
    model = rr.rrecsys(DATA, "rp3beta", neigh=6, power=0.7, beta=0.4)
    np.testing.assert_allclose(rr.predict(model).fillna(0), expected, atol=1e-12)


def test_rp3beta_equals_irspacks():
    irspack = pytest.importorskip("irspack", reason="irspack is a test dependency only on x86-64 Linux")
    theirs = irspack.RP3betaRecommender(
        scipy.sparse.csr_matrix(HAS.astype(float)), alpha=1, beta=0.4, n_threads=1
    ).learn()
    expected = np.where(HAS, np.nan, theirs.get_score(np.arange(len(HAS))))
    np.testing.assert_allclose(scores(rr.rrecsys(DATA, "rp3beta", beta=0.4)), expected, atol=1e-9)
