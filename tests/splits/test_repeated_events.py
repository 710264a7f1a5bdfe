"""Logs in which a pair has several events: nothing from after a cutoff reaches training."""

import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from toys import table

import rrecpy as rr

SHOP = table(
    (1, "milk", 1, 10),
    (1, "tea", 1, 11),
    (2, "milk", 1, 12),
    (2, "jam", 1, 13),
    (3, "milk", 1, 14),
    (3, "tea", 1, 15),
    (1, "milk", 1, 30),
    (2, "tea", 1, 31),
)
READINGS = st.sampled_from(
    [
        *({"duplicates": rule} for rule in ("last", "first", "mean", "sum")),
        {"duplicates": "last", "binary": True, "positive_threshold": 3},
        {"duplicates": "sum", "binary": True, "positive_threshold": 4},
    ]
)


def events(times):
    return st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(2, 5), times), min_size=6, max_size=30)


def rows(data):
    return list(data.to_frame().sort_values(["user", "item"]).itertuples(index=False, name=None))


def test_a_repeat_purchase_stays_in_training_and_is_tested_only_with_seen():
    e = rr.time_split(rr.define_data(SHOP), 20)
    assert rows(e.fold(1).train) == rows(rr.define_data(SHOP[:6]))
    assert rows(e.fold(1).test) == [(2, "tea", 1, 31)]
    assert e.to_frame().dropna()["item"].tolist() == ["tea"]
    again = rr.with_protocol(e, seen=True)
    assert rows(again.fold(1).test) == [(1, "milk", 1, 30), (2, "tea", 1, 31)]
    assert rr.eval_rec(again, "popular", top_n=1, by="user")["TP"].tolist() == [1, 0]
    with pytest.raises(ValueError, match="seen=True"):
        rr.eval_rec(rr.time_split(rr.define_data(SHOP[:7]), 20), "popular")


@given(events(st.integers(0, 9)), events(st.integers(10, 19)), READINGS)
def test_training_is_what_was_known_whatever_follows(past, future, options):
    past = [*past, (9, 9, 5, 0)]
    fold = rr.time_split(rr.define_data(table(*future, *past), **options), 10, seed=1).fold(1)
    known = rr.define_data(table(*past), **options)
    assert rows(fold.train) == rows(known)
    assert not {row[:2] for row in rows(known)} & {row[:2] for row in rows(fold.test)}


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(2, 5)), min_size=10, max_size=40),
    st.integers(1, 2),
)
def test_each_user_trains_on_what_was_known_before_their_first_held_out_item(log, size):
    frame = table(*[(*event, time) for time, event in enumerate(log)])
    firsts = frame.drop_duplicates(["user", "item"])
    assume(firsts.groupby("user").size().max() > size)
    held = firsts.groupby("user").tail(size)
    fold = rr.holdout(rr.define_data(frame), size, order="time").fold(1)
    known = frame[frame["timestamp"] < frame["user"].map(held.groupby("user")["timestamp"].min())]
    assert rows(fold.train) == rows(rr.define_data(known))
    assert {row[:2] for row in rows(fold.test)} == set(zip(held["user"], held["item"], strict=True))


def test_subsets_given_splits_and_tuning_keep_the_events():
    seen = []

    @rr.register_algorithm("log_spy", task="ranking")
    def spy(train, rng, *, value=0):
        seen.append(rows(train))
        return lambda users: [[1.0] * train.shape[1]] * len(users)

    log = pd.concat([SHOP, table((3, "jam", 1, 40), (3, "milk", 1, 41), (4, "ice", 1, 1))])
    core = rr.k_core(rr.define_data(log), 2)
    for e in (rr.time_split(core, 40), rr.given_split(SHOP, table((3, "jam", 1, 40)))):
        rr.eval_rec(e, rr.tune(spy, {"value": [1]}, metric="recall"))
        assert seen[-2:] == [rows(rr.define_data(SHOP[:6])), rows(rr.define_data(SHOP))]


def test_sequences_have_no_common_clock():
    data = rr.define_data(SHOP[["user", "item"]], ordered=True)
    with pytest.raises(ValueError, match="no common clock"):
        rr.time_split(data, 3)
    assert rr.holdout(data, 1, order="time").fold(1).test.to_frame()["item"].tolist() == ["tea"] * 3


def test_with_seen_the_last_event_is_left_out():
    fold = rr.with_protocol(rr.holdout(rr.define_data(SHOP), 1, order="time"), seen=True).fold(1)
    assert rows(fold.train) == rows(rr.define_data(SHOP[:5]))
    assert rows(fold.test) == rows(rr.define_data(SHOP[5:]))
