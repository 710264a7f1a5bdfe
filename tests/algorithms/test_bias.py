"""`bias` against a ridge regression solved outright, and against data whose damping is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import dense, rating_tables, table

import rrecpy as rr


def ridge_terms(ratings, user_damping, item_damping):
    users, items = np.nonzero(~np.isnan(ratings))
    design = np.hstack([np.eye(ratings.shape[0])[users], np.eye(ratings.shape[1])[items]])
    penalties = np.repeat([user_damping, item_damping], ratings.shape)
    offsets = ratings[users, items] - np.nanmean(ratings)
    return np.split(np.linalg.solve(design.T @ design + np.diag(penalties), design.T @ offsets), [len(ratings)])


def additive(user_spread, item_spread, size=30_000, seed=0):
    rng = np.random.default_rng(seed)
    users, items = np.divmod(rng.choice(2000 * 2000, size, replace=False), 2000)
    ratings = rng.normal(0, user_spread, 2000)[users] + rng.normal(0, item_spread, 2000)[items] + rng.normal(size=size)
    return rr.define_data(pd.DataFrame({"user": users, "item": items, "rating": ratings}))


@pytest.mark.filterwarnings("ignore:bias learns")  # Ratings that are all 1 are read as binary.
@given(rating_tables(), st.sampled_from([0.5, 3, 25]))
def test_a_given_damping_is_the_ridge_regression(frame, damping):
    data = rr.define_data(frame)
    users, items = ridge_terms(dense(data), damping, damping)
    scorer = rr.rrecsys(data, "bias", damping=damping).scorer
    expected = frame["rating"].mean() + users[:, None] + items
    np.testing.assert_allclose(scorer.block(np.arange(len(users))), expected, atol=1e-5)


def test_the_default_is_the_ridge_regression_at_its_own_dampings():
    data = rr.sample_ratings(150, 100, 3000)
    scorer = rr.rrecsys(data, "bias").scorer
    users, items = ridge_terms(dense(data), scorer.damping, scorer.item_damping)
    np.testing.assert_allclose(scorer.user_terms, users, atol=0.01)
    np.testing.assert_allclose(scorer.item_terms, data.rows.values.mean() + items, atol=0.01)


def test_each_damping_is_the_noise_over_the_variance_of_the_true_biases():
    scorer = rr.rrecsys(additive(0.5, 1), "bias").scorer
    assert (scorer.damping, scorer.item_damping, scorer.noise) == pytest.approx((4, 1, 1), rel=0.12)


def test_pure_noise_leaves_the_global_mean():
    scorer = rr.rrecsys(additive(0, 0), "bias").scorer
    assert max(scorer.user_terms.std(), scorer.item_terms.std()) < 0.04  # Undamped, they spread by 0.27.


def test_an_unknown_user_or_item_has_no_bias():
    data = rr.sample_ratings(40, 30, 400)
    (users, items), mean = ridge_terms(dense(data), 2, 2), data.rows.values.mean()
    e = rr.given_split(data.to_frame(), table((1, 999, 3, 0), (999, 1, 3, 0), (999, 999, 3, 0)))
    predictions = rr.eval_pred(e, "bias", damping=2, by="rating")["prediction"]
    np.testing.assert_allclose(predictions, [mean + users[0], mean + items[0], mean], atol=1e-5)


def test_no_damping_fits_additive_ratings_exactly():
    ratings = np.add.outer([0.0, 1, 2], [1.0, 2, 1.5, 3])
    ratings[0, 1] = np.nan
    model = rr.rrecsys(rr.define_data(ratings, layout="wide"), "bias", damping=0)
    assert rr.predict(model).iloc[0, 1] == pytest.approx(2, abs=1e-4)
