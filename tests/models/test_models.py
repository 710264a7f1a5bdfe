"""Using one trained model: ids, rounding, new users, and files."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import BUILT_IN, RANKERS, quick, table

import rrecpy as rr

DATA = rr.sample_ratings(150, 80, 4000)
FRAME = DATA.to_frame()[["user", "item", "rating"]]
SAVED = Path(__file__).parents[1] / "recorded" / "models"


def test_positions_are_never_taken_for_ids():
    model = rr.rrecsys(rr.define_data(table((10, 1, 5), (20, 1, 1), (20, 2, 2), (30, 2, 4))), "user_average")
    with pytest.warns(UserWarning, match="1 of 2 pairs have an unknown user, such as 0"):
        predictions = rr.predict(model, table((0, 1), (10, 2)).set_axis(["p", "q"]))
    assert predictions.to_dict() == {"p": 3, "q": 5}
    assert predictions.attrs["fallback"] == 1
    assert rr.predict(model, table(("10", "2"))).tolist() == [5]
    with pytest.warns(UserWarning, match="popular list"):
        assert rr.recommend(model, users=[0, 30]).groupby("user")["item"].agg(set).to_dict() == {0: {1, 2}, 30: {1}}


def test_a_list_is_never_padded():
    data = rr.define_data(table(("a", 1, 5), ("a", 2, 3), *(("b", item, 4) for item in (1, 2, 3, 4))))
    assert sorted(rr.recommend(rr.rrecsys(data, "popular"), 3)["item"]) == [3, 4]


def test_lists_rank_unclamped_scores():
    model = rr.rrecsys(DATA, "persmean")
    assert rr.recommend_hpr(model)["score"].max() > 5 == rr.predict(model).to_numpy().max()


def test_rounding_follows_the_scale():
    halves = rr.define_data(FRAME.assign(rating=FRAME["rating"] / 2))
    for data, step in ((DATA, 1), (halves, 0.5)):
        model = rr.rrecsys(data, "persmean")
        pd.testing.assert_frame_equal(rr.predict(model, round=True), (rr.predict(model) / step).round() * step)


@pytest.mark.parametrize(
    "name",
    ["item_average", "user_average", "persmean", "slope_one", "ibknn", "popular", "ease", "slim", "rp3beta", "puresvd"],
)
def test_history_equal_to_a_training_users_gives_their_scores(name):
    model = rr.rrecsys(DATA, name, seed=1)
    history = FRAME[FRAME["user"].isin([3, 9])]
    renamed = history.assign(user=history["user"] + 1000)
    np.testing.assert_allclose(rr.predict(model, history=renamed), rr.predict(model).loc[[3, 9]], atol=1e-6)
    assert (
        rr.recommend(model, 5, history=renamed)["item"].tolist()
        == rr.recommend(model, 5, users=[3, 9])["item"].tolist()
    )


@pytest.mark.parametrize(
    "name", sorted(set(BUILT_IN.index) - {"random", "global_average", "user_average", "item_average"})
)
def test_new_users_are_served_about_as_well_as_by_retraining(name):
    frame = rr.sample_ratings(500, 150, 22_000).to_frame()[["user", "item", "rating"]]
    is_new, is_test = frame["user"] > 400, (frame["user"] > 400) & (frame.index % 4 == 0)
    history, test = frame[is_new & ~is_test], frame[is_test]
    served, retrained = (rr.rrecsys(rr.define_data(rows), name, seed=1) for rows in (frame[~is_new], frame[~is_test]))
    test = test[test["user"].isin(history["user"])]
    if name in RANKERS:
        lists = rr.recommend(served, 10, history=history), rr.recommend(retrained, 10, users=history["user"].unique())
        hits = [len(each.merge(test, on=["user", "item"])) for each in lists]
        assert hits[0] > 0.9 * hits[1]
        assert lists[0].merge(history, on=["user", "item"]).empty
    else:
        predictions = rr.predict(served, test, history=history), rr.predict(retrained, test)
        errors = [np.sqrt(((each - test["rating"]) ** 2).mean()) for each in predictions]
        assert errors[0] < errors[1] + 0.025


def test_the_forms_of_one_users_history():
    model = rr.rrecsys(DATA, "ibknn", seed=1)
    ratings = {3: 5, 10: 1, 20: 4}
    expected = rr.recommend(model, history=table(*(("new", *entry) for entry in ratings.items())))
    for history in (ratings, pd.Series(ratings), pd.DataFrame({"item": ratings.keys(), "rating": ratings.values()})):
        pd.testing.assert_frame_equal(rr.recommend(model, history=history), expected)
    with pytest.warns(UserWarning, match="such as 999, are new"):
        pd.testing.assert_frame_equal(rr.recommend(model, history=ratings | {999: 3}), expected)
    for history, message in (
        ({}, "empty"),
        ({999: 3}, "knows no item"),
        ([3, 10], "needs the ratings"),
        ({3: 9}, "scale"),
    ):
        with pytest.raises(ValueError, match=message):
            rr.recommend(model, history=history)


def outputs(model):
    return (
        rr.predict(model).to_numpy(),
        rr.recommend(model, 4).to_numpy(float),
        rr.predict(model, FRAME[:50]).to_numpy(),
    )


def test_loaded_models_predict_bit_for_bit_in_a_new_process(tmp_path):
    models = {name: rr.rrecsys(DATA, quick(name), seed=1) for name in BUILT_IN.index}
    models["tuned"] = rr.rrecsys(DATA, rr.tune("ubknn", {"neigh": [2, 9]}, metric="MAE"))
    models |= {
        f"r_{name}": rr.rrecsys(DATA, name, convention="rrecsys") for name in ("ib", "ub", "funk", "slope", "pop")
    }
    for name, model in models.items():
        rr.save_model(model, tmp_path / name)
    script = (
        "import sys, pathlib, numpy, rrecpy, test_models\n"
        "for path in list(pathlib.Path(sys.argv[1]).iterdir()):\n"
        "    numpy.savez(path, *test_models.outputs(rrecpy.load_model(path)))"
    )
    subprocess.run(
        [sys.executable, "-c", script, tmp_path],
        check=True,
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    for name, model in models.items():
        for ours, theirs in zip(outputs(model), np.load(tmp_path / f"{name}.npz").values(), strict=True):
            np.testing.assert_array_equal(ours, theirs, err_msg=name)
        assert repr(rr.load_model(tmp_path / name)) == repr(model)


@pytest.mark.parametrize(
    "ids", [["007", "7", "NA", "=é\0"], [2**63 + 1, 2**63 + 2, 5, 6], pd.date_range("2020", periods=4)]
)
def test_saved_ids_are_exact(ids, tmp_path):
    model = rr.rrecsys(
        rr.define_data(pd.DataFrame({"user": ids, "item": ids[::-1], "rating": [1, 2, 3, 4]})), "persmean"
    )
    rr.save_model(model, tmp_path / "model")
    pd.testing.assert_frame_equal(rr.predict(rr.load_model(tmp_path / "model")), rr.predict(model))


def test_models_of_format_1_still_load():
    expected = json.loads((SAVED / "format-1.json").read_text())
    for name, recorded in expected.items():
        model = rr.load_model(SAVED / f"{name}.npz")
        np.testing.assert_allclose(
            rr.predict(model).iloc[0], np.array(recorded["first user"], float), atol=1e-6, err_msg=name
        )
        assert rr.recommend(model, users=model.data.users[0])["item"].tolist() == recorded["list"], name


def test_damaged_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "model"
    rr.save_model(rr.rrecsys(DATA, "als", k=2), path)
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (300, len(whole) // 2)]
    for content in (b"", b"user,item\n", whole[:-200], *flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            rr.load_model(path)
    arrays = dict(np.load(io.BytesIO(whole)))
    arrays["tree"] = np.frombuffer(arrays["tree"].tobytes().replace(b'"version": 1', b'"version": 2'), np.uint8)
    np.savez(tmp_path / "newer.npz", **arrays)
    with pytest.raises(ValueError, match="Upgrade rrecpy"):
        rr.load_model(tmp_path / "newer.npz")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_text("old")

    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="No space"):
        rr.save_model(rr.rrecsys(DATA, "popular"), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_users_function_cannot_be_saved(tmp_path):
    rr.register_algorithm("unsavable")(lambda train, rng: lambda users: np.ones((len(users), train.shape[1])))
    with pytest.raises(TypeError, match="Python function"):
        rr.save_model(rr.rrecsys(DATA, "unsavable"), tmp_path / "model")


def test_history_is_never_guessed_at():
    model = rr.rrecsys(rr.define_data(DATA, binary=True, positive_threshold=4), "ease", seed=1)
    expected = rr.recommend(model, history=[10])
    for history in ("10", 10, {10: 1, 20: 0}, pd.DataFrame({"movieId": [10]})):
        pd.testing.assert_frame_equal(rr.recommend(model, history=history), expected)
    for history, message in (({10: 5, 20: 1}, "only interactions"), ([(10, 5), (20, 4)], "could be")):
        with pytest.raises(ValueError, match=message):
            rr.recommend(model, history=history)
