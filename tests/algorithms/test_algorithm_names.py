"""The names by which algorithms are found."""

import pytest

import rrecpy as rr


@pytest.mark.parametrize(
    ("given", "full"),
    [
        ("funk", "funksvd"),
        ("IB", "ibknn"),
        ("itemAver", "item_average"),
        ("slopeOne", "slope_one"),
        ("mostPopular", "popular"),
        ("p", "popular"),
        ("SVD_pp", "svdpp"),
    ],
)
def test_names(given, full):
    assert rr.algorithm(given).name == full
