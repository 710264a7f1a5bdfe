"""The methods of `Rows`, which users' own algorithms call, let nothing unsound reach a kernel."""

import numpy as np
import pytest

from rrecpy.reading.define import define_data

ROWS = define_data([(1, "a", 5), (1, "c", 2), (2, "b", 4)]).rows
ONE = np.ones(1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ROWS.with_values(ONE),
        lambda: ROWS.with_values(np.ones((3, 1))),
        lambda: ROWS.adjusted(row_offsets=ONE),
        lambda: ROWS.adjusted(row_scales=ONE),
        lambda: ROWS.adjusted(column_offsets=ONE),
        lambda: ROWS.sums(ONE),
        lambda: ROWS.column_totals(2),
        lambda: ROWS.find(np.array([2]), np.array([0])),
        lambda: ROWS.find(np.array([0, 1]), np.array([0])),
        lambda: ROWS.to_scipy(2),
        lambda: ROWS.transposed(2),
        lambda: ROWS.where(np.array([True])),
        lambda: ROWS.where(np.ones(4, bool)),
        lambda: ROWS.moved(np.array([0, 5]), np.arange(3), 2),
        lambda: ROWS._replace(values=ONE).adjusted(),
        lambda: ROWS._replace(indptr=np.array([0, 9, 3], np.uint32)).sums(ROWS.values),
        lambda: ROWS._replace(indices=np.array([0, -5, 1])).column_totals(3),
    ],
)
def test_wrong_lengths_and_positions_are_refused(call):
    with pytest.raises(ValueError, match=r"must|out of range"):
        call()


def test_sound_calls_pass():
    assert ROWS.find([0, -1, 1, 1], [2, 0, -1, 99]).tolist() == [1, -1, -1, -1]
    assert ROWS.adjusted(row_offsets=np.array([1, 2]), column_offsets=np.arange(3)).values.tolist() == [4, -1, 1]
    assert ROWS.where(np.array([2, 0, 1], np.uint8).view(bool)).values.tolist() == [5, 4]
