"""Matching ids, and describing, subsetting and exporting a data set."""

import numpy as np
import pandas as pd
import pytest

from rrecpy.data import describe
from rrecpy.data.ids import positions, union
from rrecpy.reading.define import define_data
from rrecpy.reading.roles import id_columns
from rrecpy.runtime.text_safety import spreadsheet_safe

DATA = define_data([(10, "a", 5, 100), (10, "b", 0, 200), (20, "b", 4, 300), (30, "c", 3, 400)])


@pytest.mark.parametrize(
    ("known", "ids", "expected"),
    [
        ([10, 20, 30], np.array([0, 1, 30, 10]), [-1, -1, 2, 0]),
        ([30, 10], ["10", "010", "x", "30"], [1, -1, -1, 0]),
        (["10", "010", "x"], np.array([10, 0]), [0, -1]),
        ([10, 20], np.array([20.0, 10.5]), [1, -1]),
        (["10", "20"], pd.Series([20.0]), [1]),
        ([10, 20], [20, "10", 20.0], [1, 0, 1]),
        ([2**62, 2**62 + 1], np.array([2**62 + 1, 2**63], np.uint64), [1, -1]),
        (["a", "b"], pd.Series(["b", "z"], dtype="category"), [1, -1]),
        ([10, 20], pd.Series([20], dtype="Int32"), [1]),
        (["a", "b"], np.array(["b", "7", "a", "b"]), [1, -1, 0, 1]),
        (["a", "7"], pd.Series(["a", 7], dtype=object), [0, 1]),
        (pd.CategoricalIndex(["b", "a"]), ["a", "z"], [1, -1]),
        ([10, 20], [], []),
    ],
)
def test_positions(known, ids, expected):
    found = positions(pd.Index(known), ids, "user")
    assert (found.tolist(), found.dtype) == (expected, np.int64)


@pytest.mark.parametrize("ids", [[1, None], ["a", ""], pd.Series(["a", None]), pd.Categorical(["a", None])])
def test_an_empty_id_is_an_error(ids):
    with pytest.raises(ValueError, match="item ids are empty"):
        positions(pd.Index([ids[0]]), ids, "item")


def test_union():
    assert union(pd.Index([10, 2]), pd.Index([3, 2])).tolist() == [2, 3, 10]
    assert union(pd.Index([10, 2]), pd.Index(["3", "2"])).tolist() == [2, 3, 10]
    assert union(pd.Index([10, 2]), pd.Index(["02", "2"])).tolist() == ["02", "10", "2"]


@pytest.mark.parametrize(
    "table",
    [
        np.array([[1, 2]]),
        [(1, 2)],
        pd.DataFrame({"fold": [9], "movieId": [2], "userId": [1]}),
        pd.DataFrame({"a": [1], "b": [2], "fold": [9]}),
    ],
)
def test_id_columns(table):
    assert [column.tolist() for column in id_columns(table)] == [[1], [2]]


def test_counts_and_averages():
    emptied = define_data(DATA, missing=3)
    assert describe.row_ratings(emptied).to_dict() == {10: 2, 20: 1, 30: 0}
    assert describe.col_ratings(emptied).to_dict() == {"a": 1, "b": 2, "c": 0}
    assert describe.row_averages(emptied).to_dict() == {10: 2.5, 20: 4, 30: 3}
    assert describe.col_averages(emptied, damping=2).tolist() == pytest.approx([3 + 2 / 3, 3 - 2 / 4, 3])
    assert (describe.num_ratings(emptied), describe.sparsity(emptied)) == (3, pytest.approx(6 / 9))
    with pytest.raises(ValueError, match="damping"):
        describe.row_averages(DATA, -1)
    with pytest.raises(TypeError, match="define_data"):
        describe.row_averages(DATA.to_frame())


def test_subsets_keep_ids_and_times():
    by_id = pd.Series({30: True, 20: False, 10: True})
    for subset in (DATA[by_id, 1:], DATA[::2, [False, True, True]]):
        assert subset.to_frame().to_numpy().tolist() == [[10, "b", 0, 200], [30, "c", 3, 400]]
        assert subset.shape == (2, 2)


@pytest.mark.parametrize(
    ("users", "message"),
    [
        ([0, 1], "ids or positions"),
        (10, "ids or positions"),
        ([True, False], "has 2 values"),
        (pd.Series([True, False, True]), "selects by id"),
        (slice(0, 0), "No ratings are left"),
    ],
)
def test_doubtful_subsets_are_refused(users, message):
    with pytest.raises((TypeError, ValueError), match=message):
        DATA[users, :]


def test_repr_remarks_on_counts():
    assert "look like counts" in repr(define_data(DATA.to_frame().assign(rating=[1, 2, 3, 900])))
    assert "look like counts" not in repr(DATA)


def test_text_is_made_inert_and_numbers_are_not():
    frame = pd.DataFrame({"=id": ["=1+1", "-a", "b", None], "mixed": [-1, "@x", "+y", 2], "score": -1.5})
    frame = frame.assign(kind=pd.Categorical(["=k"] * 4)).set_index(["kind", "score"])
    before = frame.copy()
    assert spreadsheet_safe(frame).to_csv().splitlines() == [
        "kind,score,'=id,mixed",
        "'=k,-1.5,'=1+1,-1",
        "'=k,-1.5,'-a,'@x",
        "'=k,-1.5,b,'+y",
        "'=k,-1.5,,2",
    ]
    pd.testing.assert_frame_equal(frame, before)
