"""Logs in which pairs repeat keep every event, and their ratings at any time follow from those."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rrecpy.reading.define import define_data

COLUMNS = ["user", "item", "rating", "timestamp"]
LOGS = st.lists(
    st.tuples(st.integers(1, 2), st.integers(1, 3), st.sampled_from([-1, 0, 1, 2.5, 4.1]), st.integers(0, 9)),
    min_size=1,
    max_size=25,
)


def expected(log, rule, threshold):
    """Each pair's rating and time, worked out one event at a time."""
    pairs = {}
    for user, item, rating, time in sorted(log, key=lambda event: event[3]):
        if rating != -1:
            pairs.setdefault((user, item), []).append((rating, time))
    result = {}
    for pair, events in pairs.items():
        rating, time = events[0 if rule == "first" else -1]
        total = sum(rating for rating, _ in events)
        rating = {"sum": total, "mean": total / len(events)}.get(rule, rating)
        if threshold is None or rating >= threshold:
            result[pair] = (round(rating, 9) if threshold is None else 1, time)
    return result


def held(data, rows, times):
    pairs = zip(rows.spread(data.users), data.items[rows.indices], strict=True)
    return dict(zip(pairs, zip(rows.values.round(9), times, strict=True), strict=True))


@pytest.mark.parametrize("rule", ["last", "first", "mean", "sum"])
@pytest.mark.parametrize("threshold", [None, 2.01])
@pytest.mark.parametrize("how", ["at once", "ordered", "redefined"])
@given(log=LOGS)
def test_ratings_at_any_time(rule, threshold, how, log):
    log = [(9, 9, 4.1, 0), (9, 9, 4.1, 1), *log]
    if how == "ordered":
        log = [(*event[:3], place) for place, event in enumerate(event for event in log if event[2] != -1)]
    frame = pd.DataFrame(log, columns=COLUMNS)
    options = {"missing": -1, "duplicates": rule, "binary": threshold is not None, "positive_threshold": threshold}
    if how == "ordered":
        data = define_data(frame[COLUMNS[:3]], ordered=True, **options)
    else:
        data = define_data(frame if how == "at once" else define_data(frame, duplicates="last", minimum=-1), **options)
    assert held(data, data.rows, data.timestamps) == expected(log, rule, threshold)
    for cut in (0, 3, 7):
        earlier = data.events.where(data.events.timestamps <= cut)
        assert held(data, *earlier.settled()) == expected([e for e in log if e[3] <= cut], rule, threshold)


def test_earlier_events_count_for_the_scale_and_for_being_binary():
    data = define_data([(1, 1, 9, 100), (1, 1, 1, 200)])
    assert not data.binary
    with pytest.raises(ValueError, match="9 at user 1 and item 1"):
        define_data(data, maximum=5)


def test_a_log_without_repeats_or_without_times_keeps_no_events():
    assert define_data([(1, 1, 5, 100), (1, 2, 1, 200)]).events is None
    assert define_data([(1, 1, 5), (1, 1, 5)]).events is None


def test_ordered_needs_rows_without_times():
    timed = pd.DataFrame([(1, "b", 5, 200), (1, "a", 1, 100)], columns=COLUMNS)
    with pytest.raises(ValueError, match="timestamp=False"):
        define_data(timed, ordered=True)
    data = define_data(timed, ordered=True, timestamp=False)
    assert data.timestamps.tolist() == [1, 0] and define_data(data, binary=True).ordered
    for unordered in (np.eye(6), define_data(timed)):
        with pytest.raises(ValueError, match="order"):
            define_data(unordered, ordered=True)
