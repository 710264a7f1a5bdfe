"""What the factor and graph rankers must reach on published splits."""

import pytest

import rrecpy as rr


@pytest.mark.parametrize(
    ("name", "least"), [("wals", 0.145), ("rp3beta", 0.17), ("bpr", 0.14), ("graph_filter", 0.185)]
)
def test_defaults_on_gowalla(shared, name, least):
    train, test = (
        rr.read_ratings(shared / f"data/gowalla/{part}.txt.gz", format="adjacency") for part in ("train", "test")
    )
    table = rr.eval_rec(rr.given_split(train, test, seed=1), name, top_n=20, metrics=["recall"])
    assert table.at["Average", "recall"] >= least


def test_wals_equals_the_published_ials_on_the_split_of_ncf(shared):
    folder = shared / "data/ncf-ml-1m"
    train, test = (
        rr.read_ratings(folder / f"ml-1m.{part}.rating.gz", binary=True, timestamp=False) for part in ("train", "test")
    )
    candidates = rr.read_candidates(folder / "ml-1m.test.negative.gz")
    e = rr.with_protocol(rr.given_split(train, test, seed=1), candidates=candidates)
    table = rr.eval_rec(e, "wals", k=192, steps=12, reg_coef=0.007, reg_power=1, delta=0.3 / 1.3, top_n=10)
    assert table.loc["Average", ["recall", "nDCG"]].tolist() == pytest.approx([0.730, 0.453], abs=0.005)
