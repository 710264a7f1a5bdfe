"""The rrecsys convention against what R printed."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rrecpy as rr

RECORDED = Path(__file__).parents[1] / "recorded"
CASES = json.loads((RECORDED / "rrecsys" / "synthetic.json").read_text())


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)


def replay(case, path):
    data = rr.read_ratings(path, **case["define"])
    stream = rr.RStream(case["seed"], sample_kind=case["sample_kind"])
    e = rr.eval_model(data, case["folds"], seed=stream, convention="rrecsys")
    for call in case["calls"]:
        evaluate = getattr(rr, call["function"])
        for view in ("item", "rank"):
            if f"by_{view}" in call:
                # A copy, so that only the call below moves the stream on.
                table = evaluate(copy.deepcopy(e), call["alg"], by=view, **call["params"])
                for column, values in call[f"by_{view}"].items():
                    assert_close(table[column], values)
        table = evaluate(e, call["alg"], **call["params"])
        for column, values in call["per_fold"].items():
            assert_close(table[column], [*values, np.mean(values)])
        for column, value in call.get("last_fold", {}).items():
            assert_close(table[column].iloc[-2], value)


@pytest.mark.parametrize("case", CASES, ids=lambda case: "{function}-{alg}".format(**case["calls"][0]))
def test_synthetic_cases(case):
    replay(case, RECORDED / "data" / Path(case["data"]).name)


def test_movielens_cases(shared):
    for case in json.loads((shared / "reference" / "rrecsys" / "movielens.json").read_text()):
        replay(case, shared / case["data"])


def assert_folds_are_rs(ratings_file, folds_file):
    e = rr.eval_model(rr.read_ratings(ratings_file), 5, seed=42, convention="rrecsys")
    expected = pd.read_csv(folds_file).sort_values(["user", "item"], ignore_index=True)
    pd.testing.assert_frame_equal(e.to_frame(), expected, check_dtype=False)


@pytest.mark.parametrize("name", ["small.csv", "half.csv"])
def test_folds_are_rs(name):
    assert_folds_are_rs(RECORDED / "data" / name, RECORDED / "data" / name)


def test_movielens_folds_are_rs(shared):
    assert_folds_are_rs(shared / "data/ml-100k/u.data", shared / "data/ml-100k/folds.csv.gz")


SMALL = rr.read_ratings(RECORDED / "data" / "small.csv")


def test_a_plain_seed_starts_each_call_afresh_and_a_stream_goes_on():
    def errors(e):
        return rr.eval_pred(e, "funk")["RMSE"].tolist()

    plain, streamed = (rr.eval_model(SMALL, 3, seed=seed, convention="rrecsys") for seed in (5, rr.RStream(5)))
    assert errors(plain) == errors(plain) == errors(streamed) != errors(streamed)


def test_shuffles_of_long_lists_take_two_words_for_an_index():
    uniforms, length = iter(rr.RStream(3).runif(200)), 70_000
    pool, expected = list(range(length)), []
    while len(expected) < 20:
        index = (int(next(uniforms) * 65536) * 65536 + int(next(uniforms) * 65536)) % 2**17
        if index < len(pool):
            expected.append(pool[index])
            pool[index] = pool[-1]
            pool.pop()
    assert rr.RStream(3).shuffles(np.array([length]))[:20].tolist() == expected


def test_results_say_their_convention():
    e = rr.eval_model(SMALL, seed=1, convention="rrecsys")
    table = rr.eval_pred(e, "ibknn")
    assert table.attrs["convention"] == "rrecsys"
    assert all("rrecsys" in repr(each) for each in (e, table, rr.rrecsys(SMALL, "ibknn", convention="rrecsys")))
    assert rr.eval_pred(rr.eval_model(SMALL), "ibknn").attrs["convention"] == "standard"


def test_ratings_that_rrecsys_would_drop_ask_for_the_scale():
    doubled = SMALL.to_frame().assign(rating=lambda rows: 2 * rows["rating"])
    with pytest.raises(ValueError, match="minimum= and maximum="):
        rr.eval_model(rr.define_data(doubled), convention="rrecsys")
    e = rr.eval_model(rr.define_data(doubled, minimum=1, maximum=10), convention="rrecsys")
    assert rr.eval_pred(e, "slope", by="rating")["prediction"].max() > 5


def test_matrices_keep_ratings_and_round_to_halves_except_for_funksvd():
    rated = SMALL.to_sparse().toarray()
    model, funk = (rr.rrecsys(SMALL, name, seed=1, convention="rrecsys") for name in ("itemAverage", "funk"))
    means = np.round(2 * rated.sum(axis=0) / np.maximum((rated > 0).sum(axis=0), 1)) / 2
    assert_close(rr.predict(model, round=True), np.where(rated > 0, rated, means))
    assert rr.predict(funk, round=True).equals(rr.predict(funk))
    assert rr.predict(funk).to_numpy().min() == 0.5


def test_frequency_lists_fill_up_with_rated_items():
    model = rr.rrecsys(SMALL, "ubknn", convention="rrecsys")
    rated = SMALL.to_frame().query("user == 1")["item"].tolist()
    listed = rr.recommend_mf(model, SMALL.shape[1], positive_threshold=3, users=1)["item"].tolist()
    assert listed[-len(rated) :] == rated


@pytest.mark.parametrize("name", ["bpr", "ease", "als"])
def test_algorithms_that_rrecsys_cannot_run_work_under_its_metrics(name):
    table = rr.eval_rec(rr.eval_model(SMALL, seed=1, convention="rrecsys"), name, positive_threshold=3)
    assert table["users"].eq(SMALL.shape[0]).all()
    assert table[["TP", "FP", "TN", "FN"]].sum(axis=1).tolist() == pytest.approx([SMALL.shape[1]] * 6)


def test_wals_ties_are_exact_as_after_a_direct_solve():
    cells = SMALL.to_sparse().toarray()
    data = rr.define_data(np.column_stack([cells, cells[:, 0], np.zeros(len(cells))]), layout="wide", binary=True)
    items = rr.rrecsys(data, "wals", scheme="uni", seed=1, convention="rrecsys").factors.items.to_numpy()
    assert items[0].tolist() == items[-2].tolist() != items[-1].tolist() == [0] * 5


def test_binary_data_keep_their_declared_scale():
    data = rr.define_data(SMALL, binary=True, positive_threshold=3, minimum=1, maximum=5)
    with pytest.warns(UserWarning, match="binary data"):
        assert rr.predict(rr.rrecsys(data, "funk", seed=1, convention="rrecsys")).to_numpy().min() == 1
