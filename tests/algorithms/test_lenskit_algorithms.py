"""persmean, lenskit_itemitem and lenskit_funksvd against Java LensKit's predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rrecpy as rr

RECORDED = Path(__file__).parents[1] / "recorded"


def assert_predictions_match(folds, minimum, recorded):
    e = rr.eval_model(rr.define_data(folds, minimum=minimum, maximum=5), folds)

    def gaps(alg, column, **params):
        both = rr.eval_pred(e, alg, by="rating", **params).merge(recorded, on=["fold", "user", "item"])
        assert len(both) == len(recorded)
        return (both["prediction"] - both[column]).abs().dropna()

    assert gaps("persmean", "PersMean").max() < 1e-9
    assert gaps("lenskit_funksvd", "FunkSVD", k=40, steps=125, learning_rate=0.002, shuffle=False).max() < 1e-9
    assert (gaps("lenskit_itemitem", "ItemItem") < 1e-6).mean() >= 0.985
    unpredicted = recorded["ItemItem"].isna().groupby(recorded["fold"]).mean()
    np.testing.assert_allclose(rr.eval_pred(e, "lenskit_itemitem")["fallback"].iloc[:-1], unpredicted, atol=1e-12)


@pytest.mark.parametrize(("name", "minimum"), [("small", 1), ("half", 0.5), ("cold", 1)])
def test_synthetic(name, minimum):
    recorded = pd.read_csv(RECORDED / "lenskit" / f"{name}-predictions.csv")
    assert_predictions_match(pd.read_csv(RECORDED / "data" / f"{name}.csv"), minimum, recorded)


def test_movielens(shared):
    recorded = pd.read_csv(shared / "reference/lenskit/ml100k-predictions.csv.gz")
    assert_predictions_match(pd.read_csv(shared / "data/ml-100k/folds.csv.gz"), 1, recorded)
