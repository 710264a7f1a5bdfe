import datetime
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import rating_tables, table

import rrecpy as rr

DATA = rr.sample_ratings(50, 80, 900)
FRAME = DATA.to_frame()
SIZES = FRAME.groupby("user").size()


def pairs(data):
    return set(map(tuple, data.to_frame()[["user", "item", "rating"]].to_numpy()))


def held_out(e):
    return e.to_frame().groupby("user")["fold"].count()


@given(rating_tables(), st.integers(2, 7), st.integers(0, 999))
def test_stratified_folds_are_even_and_test_everything_once(frame, folds, seed):
    e = rr.eval_model(rr.define_data(frame), folds, seed=seed)
    counts = pd.crosstab(e.to_frame()["user"], e.to_frame()["fold"])
    assert list(counts.columns) == list(range(1, folds + 1))
    assert np.ptp(counts.to_numpy(), axis=1).max() <= 1
    assert np.ptp(counts.sum().to_numpy()) <= 1
    train, test = attrgetter("train", "test")(e.fold(folds))
    assert not pairs(train) & pairs(test)
    assert pairs(train) | pairs(test) == pairs(e.data)


def test_each_rating_is_as_likely_in_any_fold():
    data = rr.define_data(table(*((user, item, 3 + item % 2) for user in (1, 2) for item in range(4))))
    folds = np.array([rr.eval_model(data, 3, seed=seed).tested_in for seed in range(900)])
    assert all(np.abs((folds == fold).mean(axis=0) - 1 / 3).max() < 0.06 for fold in (1, 2, 3))


def test_a_drawn_seed_repeats_the_split():
    e = rr.eval_model(DATA)
    assert rr.eval_model(DATA, seed=e.seed).to_frame().equals(e.to_frame())
    assert not rr.eval_model(DATA, seed=e.seed + 1).to_frame().equals(e.to_frame())


@pytest.mark.parametrize("split", [rr.eval_model, rr.crossfold, rr.holdout])
def test_folds_come_back_from_their_table(split):
    frame = split(DATA, seed=1).to_frame()
    shuffled = frame.sample(frac=1, random_state=0).assign(fold=lambda rows: rows["fold"] - 1).astype({"item": str})
    pd.testing.assert_frame_equal(rr.eval_model(DATA, shuffled).to_frame(), frame)


def test_a_folds_table_must_cover_each_rating_once():
    frame = rr.eval_model(DATA, seed=1).to_frame()
    with pytest.raises(ValueError, match="3 ratings have no row"):
        rr.eval_model(DATA, frame[3:])
    with pytest.raises(ValueError, match="two different folds"):
        rr.eval_model(DATA, pd.concat([frame, frame[:1].assign(fold=9)]))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, np.minimum(SIZES, 10)),
        ({"holdout": 0.25}, np.floor(SIZES / 4 + 0.5)),
        ({"retain": 12}, np.maximum(SIZES - 12, 0)),
    ],
)
def test_crossfold_by_users(options, expected):
    e = rr.crossfold(DATA, 4, seed=1, **options)
    assert held_out(e).tolist() == expected.tolist()
    assert e.to_frame().groupby("user")["fold"].nunique().max() == 1
    assert e.fold(2).train.size + e.fold(2).test.size == DATA.size


def test_crossfold_by_samples_and_by_ratings():
    assert rr.crossfold(DATA, 3, sample_size=7).to_frame().groupby("fold")["user"].nunique().tolist() == [7, 7, 7]
    with pytest.warns(UserWarning, match="all are dealt"):
        assert rr.crossfold(DATA, 5, sample_size=11).to_frame().groupby("fold")["user"].nunique().tolist() == [10] * 5
    assert rr.crossfold(DATA, 4, split="ratings").to_frame()["fold"].value_counts().tolist() == [225] * 4


@given(rating_tables(least=20), st.integers(0, 99))
def test_time_order_holds_out_the_newest(frame, seed):
    e = rr.holdout(rr.define_data(frame), 0.4, order="time", seed=seed)
    train, test = attrgetter("train", "test")(e.fold(1))
    last, first = (
        train.to_frame().groupby("user")["timestamp"].max(),
        test.to_frame().groupby("user")["timestamp"].min(),
    )
    assert (last[first.index] <= first).all()
    assert held_out(e).tolist() == np.floor(frame.groupby("user").size() * 0.4 + 0.5).tolist()


def test_equal_times_fall_by_the_seed():
    data = rr.define_data(table(*((1, item, 2 + item % 2, 10**9) for item in range(6))))
    assert len({rr.holdout(data, 1, order="time", seed=seed).tested_in.argmax() for seed in range(60)}) == 6


@pytest.mark.parametrize("as_dates", [False, True])
@pytest.mark.parametrize("cutoffs", [["2021-01-01", "2022-01-01T01:00+01:00"], [1609459200, datetime.date(2022, 1, 1)]])
def test_time_split(cutoffs, as_dates):
    frame = FRAME.copy()
    frame.loc[0, "timestamp"] = 1609459200  # Exactly at a cutoff: tested, not trained on.
    times, frame["timestamp"] = (
        frame["timestamp"],
        pd.to_datetime(frame["timestamp"], unit="s") if as_dates else frame["timestamp"],
    )
    e = rr.time_split(rr.define_data(frame), cutoffs)
    for number, start, stop in ((1, 1609459200, 1640995200), (2, 1640995200, np.inf)):
        train, test = attrgetter("train", "test")(e.fold(number))
        assert pairs(train) == pairs(rr.define_data(frame[times < start]))
        assert pairs(test) == pairs(rr.define_data(frame[(times >= start) & (times < stop)]))


def test_items_first_seen_later_are_not_candidates():
    past = [("a", "x", 5, 1), ("b", "y", 4, 1), ("b", "z", 2, 1)]
    e = rr.time_split(rr.define_data(table(*past, ("a", "new", 5, 9), ("a", "y", 5, 9), ("c", "x", 5, 9))), 5)
    e = rr.with_protocol(e, cold_users=True)
    lists = rr.eval_rec(e, "random", positive_threshold=4, top_n=9, by="list")
    assert lists.groupby("user")["item"].agg(set).to_dict() == {"a": {"y", "z"}, "c": {"x", "y", "z"}}
    assert rr.eval_rec(e, "random", positive_threshold=4, top_n=9, by="user")["recall"].tolist() == [0.5, 1]
    assert rr.eval_pred(e, "global_average", by="rating")["prediction"].tolist() == pytest.approx([11 / 3] * 3)


def test_given_split_aligns_ids_and_counts_the_cold():
    e = rr.given_split(table((1, 10, 5), (2, 20, 3)), table(("1", "20", 4), ("3", "30", 1)))
    assert e.data.shape == (3, 3)
    assert repr(e).splitlines()[-1].split() == ["1-fold", "2", "2", "2", "1", "1"]
    with pytest.raises(ValueError, match=r"1 pairs are in both.*user 2, item 20"):
        rr.given_split(table((1, 10, 5), (2, 20, 3)), table((2, 20, 4), (1, 20, 2)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rr.eval_model(DATA, 1), "folds must be a whole number of at least 2"),
        (lambda: rr.eval_model(DATA, 2.5), "folds must be a whole number"),
        (lambda: rr.eval_model(DATA, 901), "Use fewer folds"),
        (lambda: rr.eval_model(DATA, seed=rr.RStream(1)), 'needs convention="rrecsys"'),
        (lambda: rr.eval_model(DATA, convention="recsys"), "Did you mean 'rrecsys'"),
        (lambda: rr.crossfold(DATA, 51), "fewer partitions"),
        (lambda: rr.crossfold(DATA, split="ratings", holdout=5), 'split="users" only'),
        (lambda: rr.holdout(DATA, 1.5), "fraction between 0 and 1"),
        (lambda: rr.holdout(DATA, 900), "no training rating"),
        (lambda: rr.holdout(rr.define_data(FRAME.iloc[:, :3]), order="time"), "needs timestamps"),
        (lambda: rr.time_split(DATA, "1999-01-01"), "The ratings run from"),
        (lambda: rr.time_split(DATA, "01/02/2021"), "Write dates as"),
        (lambda: rr.time_split(DATA, ["2022-01-01", "2021-01-01"]), "ascending"),
    ],
)
def test_bad_splits_say_what_to_do(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 4, 20), (40, 30, 1100), (50, 50, 20)])
def test_samples_have_exactly_the_size_asked_for(shape):
    frame = rr.sample_ratings(*shape).to_frame()
    assert len(frame.drop_duplicates(["user", "item"])) == shape[2]
    assert frame.equals(rr.sample_ratings(*shape).to_frame())
