"""The rrecsys convention against what R printed."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rrecpy as rr

RECORDED = Path(__file__).parent / "recorded"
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
