"""One metric, on one split, has one value everywhere; and that value is the algorithm's own."""

import numpy as np
import pandas as pd
import pytest

import rrecpy as rr

DATA = rr.sample_ratings(120, 80, 1500, seed=2)
E = rr.eval_model(DATA, 3, seed=1)
GENRES = pd.Series([f"{item % 3}|{item % 5}b" for item in DATA.items], DATA.items)


@rr.register_metric("worst_error", higher_is_better=False)
def worst_error(predictions):
    return (predictions["prediction"] - predictions["rating"]).abs().groupby(predictions["user"]).max()


def top_score(lists):
    return lists.groupby("user")["score"].max()


@rr.register_algorithm("mute")
def mute(train, rng, *, speaks=False):
    return lambda users: np.full((len(users), train.shape[1]), 1.0 if speaks else np.nan)


@pytest.mark.parametrize(
    "metric",
    [
        "nDCG@10",
        "novelty@4",
        "tail_recall@20",
        "globalRMSE",
        "globalMAE",
        "AUC",
        "worst_error",
        top_score,
        rr.diversity(GENRES),
    ],
    ids=lambda metric: getattr(metric, "__name__", str(metric)),
)
def test_every_function_gives_the_same_value(metric, tmp_path):
    names, options = ["bias", "ibknn"], {"positive_threshold": 5, "top_n": 3}
    averages = [rr.eval_rec(E, name, metrics=[metric], **options).iat[-1, 0] for name in names]
    compared = rr.compare(E, names, metric=metric, **options)
    np.testing.assert_allclose(compared["mean"], averages, rtol=1e-12)
    result = rr.train_test(E, names, metrics=[metric], user_output=tmp_path / "users.csv", **options)
    np.testing.assert_allclose(result.averages[compared.attrs["metrics"][0]], averages, rtol=1e-12)
    for finished in (result, tmp_path / "users.csv", tmp_path / "users.manifest.json"):
        pd.testing.assert_frame_equal(rr.compare(finished, metric=metric), compared, rtol=1e-9)
    tuned = rr.tune("ibknn", {"neigh": [2, 9]}, metric=metric, top_n=3, positive_threshold=5, split=lambda train: E)
    assert (
        rr.rrecsys(DATA, tuned, seed=1).trials.iat[1, -2]
        == rr.eval_rec(E, "ibknn", neigh=9, metrics=[metric], **options).iat[-1, 0]
    )
    assert compared.attrs["metrics"][0] in repr(compared)


def test_eval_pred_takes_any_metric():
    table = rr.eval_pred(E, "bias", metrics=[worst_error, "nDCG@2"], positive_threshold=4)
    assert table["nDCG@2"].equals(rr.eval_rec(E, "bias", positive_threshold=4, top_n=2)["nDCG"])
    assert list(table) == ["worst_error", "nDCG@2"]


def test_scoring_nothing_is_an_error_a_failure_and_a_failed_trial():
    for call in (
        lambda: rr.eval_pred(E, mute),
        lambda: rr.eval_pred(E, mute, by="rating"),
        lambda: rr.eval_rec(E, mute, positive_threshold=4),
        lambda: rr.get_auc(E, mute, positive_threshold=4),
        lambda: rr.compare(E, [mute, "bias"], metric="RMSE"),
        lambda: rr.rrecsys(DATA, rr.tune(mute, {"speaks": [False]}, metric="RMSE")),
    ):
        with pytest.raises(ValueError, match="no number would be its own"):
            call()
    with pytest.warns(UserWarning, match="mute failed in 3"):
        assert rr.train_test(E, [mute, "bias"]).averages["Algorithm"].tolist() == ["bias"]
    trials = rr.rrecsys(DATA, rr.tune(mute, {"speaks": [False, True]}, metric="RMSE")).trials
    assert trials["chosen"].tolist() == [False, True] and trials["fallback"].tolist() == [1, 0]


def test_every_table_shows_the_share_of_fallbacks():
    share = rr.eval_pred(E, "slope_one").at["Average", "fallback"]
    assert share > 0
    assert rr.compare(E, ["slope_one", "bias"], metric="RMSE")["fallback"].tolist() == [pytest.approx(share), 0]
    assert rr.train_test(E, ["slope_one"]).averages.at[0, "fallback"] == pytest.approx(share)
    assert rr.eval_pred(E, "slope_one", metrics="MAE").at["Average", "fallback"] == share


def test_alpha_is_never_swallowed():
    options = {"positive_threshold": 4, "alpha": 0.5}
    with pytest.raises(ValueError, match="power="):
        rr.eval_rec(E, "rp3beta", metrics="nDCG", **options)
    with pytest.raises(ValueError, match="delta="):
        rr.compare(E, ["popular", "wals"], metric="nDCG", **options)
    with pytest.raises(ValueError, match="Drop it"):
        rr.train_test(E, ["popular"], top_n=3, **options)
    with pytest.raises(TypeError, match="power="):
        rr.algorithm("rp3beta", alpha=1)
    with pytest.warns(UserWarning, match="changes no model.*power="):
        rr.eval_rec(E, "rp3beta", **options)


@pytest.mark.parametrize("name", ["ibknn", "ubknn"])
def test_predictions_on_binary_data_are_the_ranking_scores(name):
    model = rr.rrecsys(rr.define_data(DATA, binary=True), name)
    listed = rr.recommend(model, 5)
    np.testing.assert_allclose(rr.predict(model, listed[["user", "item"]]), listed["score"], rtol=1e-6)
    np.testing.assert_allclose(
        rr.predict(model).stack().loc[list(zip(listed["user"], listed["item"], strict=True))],
        listed["score"],
        rtol=1e-6,
    )


@pytest.mark.parametrize(
    "groups", ["activity", pd.Series(DATA.users % 3, DATA.users.astype(str))], ids=["activity", "given"]
)
def test_a_groups_value_is_the_mean_over_its_users(groups):
    options = {"positive_threshold": 4, "groups": groups}
    rows = rr.eval_rec(E, "ease", by="user", **options)
    table = rr.eval_rec(E, "ease", **options)
    expected = rows.groupby(["group", "fold"])["nDCG"].mean().groupby("group").mean()
    averages = table.xs("Average", level="fold")["nDCG"]
    assert len(averages) > 2 and averages.to_dict() == pytest.approx(expected.to_dict())
    compared = rr.compare(E, ["ease", "popular"], metric="nDCG", **options)
    assert compared.xs("ease", level="algorithm")["mean"].to_dict() == pytest.approx(expected.to_dict())
    finished = rr.train_test(E, ["ease", "popular"], top_n=3, positive_threshold=4)
    pd.testing.assert_frame_equal(rr.compare(finished, metric="nDCG", groups=groups), compared)
    errors = rr.eval_pred(E, "bias", groups=groups).xs("Average", level="fold")["globalRMSE"]
    pooled = rr.compare(E, ["bias", "persmean"], metric="globalRMSE", groups=groups).xs("bias", level="algorithm")
    np.testing.assert_allclose(pooled["mean"], errors)


def test_activity_is_that_of_the_training_set():
    rows = rr.eval_pred(E, "bias", groups="activity", by="user").query("fold == 2")
    known = rr.row_ratings(E.fold(2).train)[rows["user"]].groupby(rows["group"].to_numpy()).agg(["min", "max"])
    for label, (low, high) in known.iterrows():
        bounds = [int(word) for word in label.split() if word.isdecimal()]
        assert (
            low > bounds[0]
            if label.startswith("over")
            else high <= bounds[-1] and (len(bounds) == 1 or low >= bounds[0])
        )
    with pytest.raises(ValueError, match="test users have no group"):
        rr.eval_pred(E, "bias", groups=pd.Series({DATA.users[0]: "a"}))


def test_a_table_as_a_parameter_is_brief_in_labels():
    rr.register_algorithm("informed")(lambda train, rng, *, side=None: lambda users: np.ones((len(users), 80)))
    grid = [rr.algorithm("informed", side=DATA.to_frame()) for _ in range(2)]
    assert repr(grid[0]) == "informed(side=<DataFrame 1500 x 4>)"
    assert rr.train_test(E, {"a": grid}).averages["side"].tolist() == [
        "<DataFrame 1500 x 4> 1",
        "<DataFrame 1500 x 4> 2",
    ]


def test_a_trial_that_is_mostly_fallback_is_not_chosen():
    @rr.register_algorithm("sulky")
    def sulky(train, rng, *, items=1):
        return lambda users: np.tile(np.where(np.arange(80) < items, 1.0, np.nan), (len(users), 1))

    trials = rr.rrecsys(DATA, rr.tune(sulky, {"items": [5, 80]}, metric="RMSE"), seed=1).trials
    assert trials["RMSE"].idxmin() == 0 and trials["chosen"].tolist() == [False, True]
    with pytest.warns(UserWarning, match="is a fallback's"):
        rr.compare(E, [rr.algorithm(sulky, items=5), "bias"], metric="RMSE")


def test_auc_shows_the_share_of_users_without_scores():
    e = rr.with_protocol(rr.holdout(DATA, 8, seed=1), cold_users=True)
    cold = e.fold(1).train.user_counts == 0
    assert rr.get_auc(e, "als", positive_threshold=1).at["Average", "fallback"] == pytest.approx(cold.mean()) != 0


def test_own_metrics_see_the_users_that_are_measured():
    def listed_users(lists, test):
        return float(set(lists["user"]) == set(test.to_frame()["user"]))

    def served_users(model, test):
        return float(set(rr.recommend(model)["user"]) == set(test.users))

    assert rr.eval_rec(rr.holdout(DATA, 8, seed=1), "als", metrics=listed_users).iat[0, 0] == 1
    assert rr.eval_rec(rr.crossfold(DATA, 2, retain=3, new_users=True), "als", metrics=served_users).iat[0, 0] == 1


def test_a_direction_is_never_guessed_in_silence():
    with pytest.warns(UserWarning, match="A higher top_score is taken to be better"):
        rr.tune("ease", metric=top_score)
    metric = rr.calibration(GENRES)
    result = rr.train_test(E, ["random", "ease"], metrics=[metric], top_n=5, positive_threshold=4)
    with pytest.raises(ValueError, match="as the function itself"):
        rr.compare(result.users, metric="calibration")
    for table in (rr.compare(result), rr.compare(result.users, metric=metric)):
        assert table["rank"].idxmin() == table["mean"].idxmin()
