"""What an evaluation makes of the scores of a user's own algorithm."""

import numpy as np
import pytest

import rrecpy as rr

DATA = rr.sample_ratings(60, 50, 900)
E = rr.eval_model(DATA, 2, seed=1)


def test_a_scorer_of_the_wrong_shape_is_named():
    rr.register_algorithm("flat")(lambda train, rng: lambda users: np.ones(train.shape[1]))
    with pytest.raises(ValueError, match=r"must return numbers of shape \(\d+, 50\)"):
        rr.eval_pred(E, "flat")


def test_a_named_fallback_fills_the_gaps():
    rr.register_algorithm("shy", fallback="user_average")(
        lambda train, rng: lambda users: np.tile([np.nan, 3], (len(users), 25))
    )
    shy, average = (rr.eval_pred(E, name, by="rating") for name in ("shy", "user_average"))
    is_gap = shy["item"].isin(DATA.items[::2])
    assert shy["fallback"].equals(is_gap)
    assert shy["prediction"].equals(average["prediction"].where(is_gap, 3))
    assert rr.eval_pred(E, "shy")["fallback"].iloc[:2].tolist() == is_gap.groupby(shy["fold"]).mean().tolist()
