"""Users' own scorers."""

import numpy as np
import pytest

import rrecpy as rr

DATA = rr.sample_ratings(80, 200, 1500)
E = rr.holdout(DATA, 2, seed=1)


class Pairs(rr.Scorer):
    asked = 0

    def __init__(self, train):
        self.n_items, self.means = train.shape[1], rr.col_averages(train).to_numpy()

    def pairs(self, users, items):
        Pairs.asked += len(users)
        return self.means[items]


@rr.register_algorithm("by_pairs")
def by_pairs(train, rng):
    return Pairs(train)


def asked_by(call):
    Pairs.asked = 0
    call()
    return Pairs.asked


def test_only_the_pairs_that_matter_are_scored():
    tested, options = E.fold(1).test.size, {"positive_threshold": 1}
    assert asked_by(lambda: rr.eval_pred(E, by_pairs)) == tested
    for evaluate in (rr.eval_rec, rr.get_auc):
        assert 0 < asked_by(lambda: evaluate(rr.with_protocol(E, negatives=9), by_pairs, **options)) <= tested + 9 * 80  # noqa: B023
    assert 0 < asked_by(lambda: rr.recommend(rr.rrecsys(DATA, by_pairs), items=DATA.items[:9])) <= 9 * 80
    ours, built_in = (rr.eval_rec(E, name, by="list", **options) for name in (by_pairs, "item_average"))
    np.testing.assert_allclose(ours["score"], built_in["score"])


def test_what_a_scorer_lacks_is_named():
    with pytest.raises(ValueError, match=r"by_pairs cannot score users.*for_users"):
        rr.eval_pred(rr.crossfold(DATA, 2, new_users=True), by_pairs)
    rr.register_algorithm("hollow")(lambda train, rng: rr.Scorer())
    with pytest.raises(TypeError, match="defines block or pairs"):
        rr.eval_pred(E, "hollow")
    with pytest.raises(TypeError, match="@register_algorithm"):
        rr.eval_pred(E, lambda train, rng: None)


@pytest.mark.parametrize("name", ["funk", "IB", "most_popular"])
def test_a_built_in_keeps_its_short_names(name):
    with pytest.raises(ValueError, match="built-in"):
        rr.register_algorithm(name)(by_pairs)


def test_ials_suggests_wals():
    with pytest.raises(ValueError, match="Did you mean 'wals'"):
        rr.algorithm("iALS")
