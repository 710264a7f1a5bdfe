"""The ease family against its formula, through the item matrix and through the user matrix."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import rating_tables

import rrecpy as rr
from rrecpy.algorithms import ease

FAMILY = {"reg_coef": 7, "dropout": 0.3, "slack": 0.1, "item_power": 0.25, "user_power": 0.4}
SETTINGS = [{"reg_coef": 7}, *({"reg_coef": 7, name: FAMILY[name]} for name in list(FAMILY)[1:]), FAMILY]


def binary(data):
    return (data.to_sparse().toarray() != 0).astype(float)


def slow_weights(has, reg_coef, dropout=0, slack=0, item_power=0, user_power=0):
    counts = has.sum(axis=0)
    penalties = reg_coef + counts * dropout / (1 - dropout)
    inverse = np.linalg.inv(has.T @ (has / np.maximum(has.sum(axis=1), 1)[:, None] ** user_power) + np.diag(penalties))
    weights = np.eye(len(counts)) - inverse * np.maximum(penalties, (1 - slack) / np.diag(inverse))
    return weights * (np.maximum(counts, 1)[:, None] / np.maximum(counts, 1)) ** item_power


@pytest.mark.parametrize("params", SETTINGS, ids=str)
@pytest.mark.parametrize(("users", "items", "tolerance"), [(90, 40, 1e-10), (70, 150, 1e-10), (300, 1100, 1e-5)])
def test_the_family_equals_its_formula(users, items, tolerance, params):
    data = rr.sample_ratings(users, items, 4 * (users + items))
    model, weights = rr.rrecsys(data, "ease", **params), slow_weights(binary(data), **params)
    expected = binary(data) @ weights
    np.testing.assert_allclose(rr.predict(model), expected, atol=tolerance)
    np.testing.assert_allclose(model.scorer.item_weights(np.array([7, 2])), weights[[7, 2]], atol=tolerance)
    rows, columns = np.random.default_rng(0).integers((users, items), size=(900, 2)).T
    pairs = pd.DataFrame({"user": data.users[rows], "item": data.items[columns]})
    np.testing.assert_allclose(rr.predict(model, pairs), expected[rows, columns], atol=tolerance)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(rating_tables(), st.sampled_from(SETTINGS))
def test_any_small_table_equals_the_formula(table, params):
    data = rr.define_data(table)
    expected = binary(data) @ slow_weights(binary(data), **params)
    np.testing.assert_allclose(rr.predict(rr.rrecsys(data, "ease", **params)), expected, atol=1e-10)


@pytest.mark.parametrize("shape", [(90, 40), (70, 150)])
def test_a_saved_model_scores_new_users(shape, tmp_path):
    data = rr.sample_ratings(*shape, 900)
    rr.save_model(rr.rrecsys(data, "ease", **FAMILY), tmp_path / "ease.npz")
    scores = rr.predict(rr.load_model(tmp_path / "ease.npz"), history=list(data.items[[3, 8, 20]]))
    np.testing.assert_allclose(scores.iloc[0], slow_weights(binary(data), **FAMILY)[[3, 8, 20]].sum(axis=0), atol=1e-10)


@pytest.mark.parametrize("shape", [(90, 40), (70, 150)])
def test_trials_share_the_lower_gram_and_get_their_own_results(shape, monkeypatch):
    data, made, compute = rr.sample_ratings(*shape, 900), [], ease.lower_gram
    monkeypatch.setattr(ease, "lower_gram", lambda *arguments: made.append(1) or compute(*arguments))
    trials = [{"reg_coef": each} for each in (1, 3, 9, 27, 81)]
    for number, params in enumerate([*trials, *SETTINGS, FAMILY | {"reg_coef": 2}, FAMILY | {"reg_coef": 3}]):
        expected = binary(data) @ slow_weights(binary(data), **params)
        np.testing.assert_allclose(rr.predict(rr.rrecsys(data, "ease", **params)), expected, atol=1e-10)
        assert number >= len(trials) or len(made) <= 2


@pytest.mark.parametrize("shape", [(2500, 30_000), (2500, 2500), (30_000, 2500)])
def test_the_memory_estimate_is_near_the_peak(shape, monkeypatch):
    data, estimates = rr.sample_ratings(*shape, 100_000), []
    rr.rrecsys(data, "ease")
    monkeypatch.setattr(ease, "require_memory", lambda size, *_: estimates.append(size))
    data = replace(data)
    tracemalloc.start()
    rr.rrecsys(data, "ease", n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 / 1.3 < estimates[0] / peak < 1.3


@pytest.mark.parametrize(("name", "shape"), [("ease", (90, 40)), ("ease", (70, 150)), ("rp3beta", (70, 150))])
def test_pairs_need_no_block(name, shape, monkeypatch):
    scorer = rr.rrecsys(rr.sample_ratings(*shape, 500), name).scorer
    users, items = np.random.default_rng(0).integers(shape, size=(400, 2)).T
    expected = scorer.block(np.arange(shape[0]))[users, items]
    monkeypatch.setattr(type(scorer), "block", None)
    np.testing.assert_allclose(scorer.ranking_pairs(users, items), expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(90, 40), (70, 150)])
def test_check_finds_any_array_that_is_too_short(shape):
    scorer = rr.rrecsys(rr.sample_ratings(*shape, 500), "ease").scorer
    scorer.check(shape[0])
    for name, value in vars(scorer).items():
        if isinstance(value, np.ndarray):
            with pytest.raises(ValueError, match="shape"):
                replace(scorer, **{name: value[:-1]}).check(shape[0])


@pytest.mark.parametrize("params", [{"dropout": 1}, {"slack": -0.1}, {"item_power": 30}, {"user_power": -1}], ids=str)
def test_impossible_settings_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        rr.rrecsys(rr.sample_ratings(20, 20, 100), "ease", **params)


def test_a_penalty_too_small_to_solve_with_is_named():
    twins = rr.define_data(np.ones((9, 6)), layout="wide")
    with pytest.raises(ValueError, match="Raise reg_coef"):
        rr.rrecsys(twins, "ease", reg_coef=1e-30)
