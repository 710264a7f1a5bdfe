"""train_test against the outputs of Java LensKit's evaluator."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rrecpy as rr
from rrecpy.cli import main

ROOT = Path(__file__).parents[2]
RECORDED = ROOT / "tests" / "recorded"
ALGORITHMS = {
    "PersMean": "persmean",
    "ItemItem": "lenskit_itemitem",
    "FunkSVD": rr.algorithm("lenskit_funksvd", k=40, steps=125, learning_rate=0.002, shuffle=False),
}
MEASURED = ["RMSE.ByUser", "RMSE.ByRating", "nDCG"]


def run_on(folds, minimum):
    return rr.train_test(rr.eval_model(rr.define_data(folds, minimum=minimum, maximum=5), folds), ALGORITHMS)


def assert_metrics_match(summary, recorded, itemitem_tolerance):
    ours = summary.assign(fold=summary["Partition"] + 1).set_index(["Algorithm", "fold"])
    theirs = recorded.set_index(["algorithm", "fold"]).loc[ours.index]
    assert len(ours) == len(recorded)
    for name in ("NUsers", "NAttempted", "NGood"):
        assert ours[name].tolist() == theirs[name].tolist()
    np.testing.assert_allclose(ours["Coverage"], theirs["Coverage"], rtol=0, atol=1e-11)
    for label, tolerance in (("PersMean", 1e-9), ("FunkSVD", 1e-9), ("ItemItem", itemitem_tolerance)):
        differences = (ours.loc[label, MEASURED] - theirs.loc[label, MEASURED]).abs()
        # nDCG jumps where the last bit decides between two predictions that are otherwise equal.
        assert (differences <= [tolerance, tolerance, max(tolerance, 1e-4)]).all(axis=None), differences


@pytest.mark.parametrize(("name", "minimum"), [("small", 1), ("half", 0.5), ("cold", 1)])
def test_synthetic_metrics_and_gaps(name, minimum):
    result = run_on(pd.read_csv(RECORDED / "data" / f"{name}.csv"), minimum)
    assert_metrics_match(result.summary, pd.read_csv(RECORDED / "lenskit" / f"{name}-metrics.csv"), 1e-3)
    recorded = pd.read_csv(RECORDED / "lenskit" / f"{name}-predictions.csv").set_index(["user", "item"])
    ours = result.predictions.pivot(index=["User", "Item"], columns="Algorithm", values="Prediction")
    recorded = recorded.loc[ours.index]
    assert ours["ItemItem"].isna().tolist() == recorded["ItemItem"].isna().tolist()
    np.testing.assert_allclose(ours["FunkSVD"], recorded["FunkSVD"], rtol=0, atol=1e-9)


def test_movielens_metrics(shared):
    result = run_on(pd.read_csv(shared / "data/ml-100k/folds.csv.gz"), 1)
    assert_metrics_match(result.summary, pd.read_csv(shared / "reference/lenskit/ml100k-metrics.csv"), 3e-4)


def test_the_example_lands_among_lenskits_own_runs(shared, tmp_path):
    shutil.copy(ROOT / "examples/eval.toml", tmp_path)
    shutil.copy(shared / "data/ml-100k/u.data", tmp_path)
    assert main(["eval", "-f", str(tmp_path / "eval.toml")]) == 0
    ours = pd.read_csv(tmp_path / "eval-results.csv")
    theirs = pd.read_csv(shared / "reference/lenskit/ml100k-example-runs.csv")
    assert list(ours.columns) == [*theirs.columns.drop("Run"), "fallback"]
    assert set(ours["NAttempted"]) == set(theirs["NAttempted"])
    mine, recorded = (table.groupby("Algorithm")[["Coverage", *MEASURED]] for table in (ours, theirs))
    standard_error = recorded.std() * np.sqrt(1 / 5 + 1 / 15)
    assert ((mine.mean() - recorded.mean()).abs() <= 3 * standard_error).all(axis=None)


def test_the_published_split_keeps_its_unseen_items(shared):
    train, test = (rr.read_ratings(shared / "data/ml-100k" / name) for name in ("u1.base", "u1.test"))
    e = rr.given_split(train, test, seed=1)
    assert repr(e).split()[-1] == "32"
    result = rr.train_test({"u1": e}, ["persmean", "lenskit_itemitem"])
    assert result.summary["NAttempted"].tolist() == [20_000, 20_000]
    unseen = result.predictions[~result.predictions["Item"].isin(train.items)]
    assert unseen["Item"].nunique() == 32
    assert unseen.groupby("Algorithm")["Prediction"].count().to_dict() == {"persmean": 32, "lenskit_itemitem": 0}
