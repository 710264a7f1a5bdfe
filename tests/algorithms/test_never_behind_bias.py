"""By default no neighbour or factor model predicts much worse than `bias`, whatever the data."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rrecpy as rr
from rrecpy.algorithms.solvers.probing import Training, cells, run
from rrecpy.scorers.rating_factors import standardise
from rrecpy.scorers.trust import trust

NAMES = ["ibknn", "ubknn", "funksvd", "als", "svdpp", "bayesian_mf"]
# Users, items, draws, the spread of the biases, that of the noise, and what turns the sum into a rating.
FAMILIES = {
    "dense noise": (120, 80, 9000, 0, 1, np.asarray),
    "sparse noise": (2000, 3000, 8000, 0, 1, np.asarray),
    "biases alone": (60, 40, 3000, 0.8, 0.8, np.asarray),
    "hardly any noise": (800, 800, 6000, 1, 0.1, lambda values: 50 * values - 300),
    "books": (1500, 20_000, 8000, 0.4, 0.8, lambda values: np.clip(np.round(8 + 2 * values), 1, 10)),
    "counts": (300, 600, 8000, 0.4, 0.8, lambda values: np.ceil(np.exp(3 + values))),
    "tiny": (30, 30, 300, 0.4, 0.8, lambda values: np.clip(np.round(3.4 + values), 1, 5)),
}


@cache
def folds(family):
    users, items, draws, spread, noise, scale = FAMILIES[family]
    rng, activity, popularity = np.random.default_rng(7), np.arange(users) + 20.0, np.arange(items) + 20.0
    user, item = (rng.choice(len(odds), draws, p=odds / odds.sum()) for odds in (1 / activity, 1 / popularity))
    values = rng.normal(0, spread, users)[user] + rng.normal(0, spread, items)[item] + rng.normal(0, noise, draws)
    frame = pd.DataFrame({"user": user, "item": item, "rating": scale(values)}).drop_duplicates(["user", "item"])
    return rr.eval_model(rr.define_data(frame), 3, seed=1)


def rmse(e, name, **params):
    return rr.eval_pred(e, name, **params).at["Average", "globalRMSE"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("family", FAMILIES)
def test_synthetic(family, name):
    assert rmse(folds(family), name) <= 1.003 * rmse(folds(family), "bias")


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_thinned_movielens(shared, share):
    frame = pd.read_csv(shared / "data/ml-100k/folds.csv.gz").sample(frac=share, random_state=1)
    e = rr.holdout(rr.define_data(frame), seed=1)
    assert max(rmse(e, name) for name in NAMES) <= 1.003 * rmse(e, "bias")


@pytest.mark.parametrize(("name", "plain"), [("ibknn", {"shrink": 20}), ("als", {"penalty": 8})])
def test_a_given_setting_is_the_plain_model_which_fits_noise(name, plain):
    e = folds("dense noise")
    assert rmse(e, name, **plain) > 1.01 * rmse(e, name)


@pytest.mark.parametrize("new_users", [False, True])
def test_users_with_few_ratings_among_many_with_more(shared, new_users):
    e = rr.crossfold(rr.read_ratings(shared / "data/ml-100k/u.data"), 2, retain=3, new_users=new_users, seed=1)
    assert max(rmse(e, name) for name in NAMES) <= 1.003 * rmse(e, "bias")


def test_a_hedged_model_lies_between_its_factors_and_bias():
    data = rr.sample_ratings(200, 60, 5000)
    scorer, users = replace(rr.rrecsys(data, "als", k=3, seed=1).scorer, trust=0.6), np.arange(200)
    own = scorer.user_terms[:, None] + scorer.item_terms + scorer.user_factors @ scorer.item_factors.T
    bias, weights = rr.rrecsys(data, "bias").scorer.block(users), 0.6 * np.minimum(data.user_counts / 32, 1)
    expected = bias + weights[:, None] * (own - bias)
    np.testing.assert_allclose(scorer.block(users), expected, atol=1e-6)
    np.testing.assert_allclose(scorer.pairs(users, users % 60), expected[users, users % 60], atol=1e-6)


def test_the_probe_is_held_back_and_then_learned():
    data, calls = rr.sample_ratings(100, 100, 3000), []
    scale = standardise(data)

    @contextmanager
    def stepper(held, steps):
        calls.append((len(set(held)), steps))
        yield lambda: 1.0

    def perfect(entries):
        calls.append("judged")
        return *cells(data.rows, entries), scale.rows.values[entries]

    losses, weight = run(Training(stepper, perfect), data, scale, np.random.default_rng(0), 12, 0, 1)
    assert (calls, len(losses), weight) == ([(600, 10), "judged", (0, 2)], 12, 1)


@given(st.floats(0.3, 1), st.integers(0, 100))
def test_trust_finds_the_share_that_is_real(share, seed):
    departures, noise = np.random.default_rng(seed).normal(size=(2, 20_000))
    assert trust(share * departures + noise, departures) == pytest.approx(share, abs=0.03)
