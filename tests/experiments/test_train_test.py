"""The tables of an experiment, and the checks before it."""

import numpy as np
import pandas as pd
import pytest

import rrecpy as rr

KEYS = ["Algorithm", "DataSet", "Partition"]


def test_columns_and_units_are_lenskits(e):
    result = rr.train_test({"d": e}, {"Mean": "persmean"})
    counts = ["NAttempted", "NGood", "Coverage"]
    metrics = ["NUsers", *counts, "RMSE.ByUser", "RMSE.ByRating", "nDCG"]
    assert list(result.summary) == [*KEYS, "BuildTime", "TestTime", *metrics, "fallback"]
    assert list(result.users) == [
        *KEYS,
        "User",
        "TestTime",
        "TrainEvents",
        "TestEvents",
        *counts,
        "RMSE",
        "nDCG",
        "fallback",
    ]
    assert list(result.predictions) == [*KEYS, "User", "Item", "Rating", "Prediction"]
    assert result.summary["Partition"].tolist() == [0, 1, 2]
    assert (result.summary.dtypes[["BuildTime", "TestTime", "NUsers", "NGood"]] == np.int64).all()
    seconds = result.users.groupby("Partition")["TestTime"].sum()
    np.testing.assert_allclose(1000 * seconds, result.summary["TestTime"], atol=0.5001)
    events = result.users["TrainEvents"] + result.users["TestEvents"]
    assert events.tolist() == rr.row_ratings(e.data)[result.users["User"]].tolist()


@pytest.mark.parametrize("convention", ["standard", "rrecsys"])
def test_numbers_are_those_of_eval_pred_and_eval_rec(data, convention):
    e, funk = rr.eval_model(data, 3, seed=5, convention=convention), rr.algorithm("funk", k=3)
    names = ["nDCG", "MAP", "gini", "AUC"]
    result = rr.train_test(e, [funk], metrics=["mae", "rmse", *names], top_n=[2, 7], positive_threshold=4)
    errors = rr.eval_pred(e, funk).iloc[:-1]
    columns = ["MAE.ByUser", "RMSE.ByUser", "MAE.ByRating", "RMSE.ByRating"]
    np.testing.assert_array_equal(result.summary[columns], errors.iloc[:, :4])
    np.testing.assert_array_equal(result.predictions["Prediction"], rr.eval_pred(e, funk, by="rating")["prediction"])
    for top_n in (2, 7):
        lists = rr.eval_rec(e, funk, positive_threshold=4, top_n=top_n, metrics=names).iloc[:-1]
        np.testing.assert_array_equal(result.summary[[f"{name}@{top_n}" for name in names[:3]] + ["AUC"]], lists)
    by_user = rr.eval_rec(e, funk, positive_threshold=4, top_n=7, by="user")
    judged = result.users.dropna(subset="nDCG@7")
    np.testing.assert_array_equal(judged[["User", "nDCG@7"]], by_user[["user", "nDCG"]])


def test_one_training_serves_every_metric(e):
    trainings = []

    @rr.register_algorithm("counted")
    def counted(train, rng):
        trainings.append(train.size)
        return lambda users: np.full((len(users), len(train.items)), 3.0)

    result = rr.train_test(e, ["counted"], metrics=["rmse", "MRR@2"], top_n=[1, 5], positive_threshold=4)
    assert len(trainings) == e.folds
    assert list(result.summary)[7:-2] == [
        "MRR@2",
        *(f"{m}@{n}" for m in ("precision", "recall", "nDCG") for n in (1, 5)),
    ]


def test_a_split_by_time_reports_the_right_ids(data):
    e = rr.time_split(data, ["2020-02-01", "2021-01-01"], seed=1)
    result = rr.train_test(e, ["persmean"])
    expected = rr.eval_pred(e, "persmean", by="rating").iloc[:, 1:5]
    np.testing.assert_array_equal(result.predictions[["User", "Item", "Rating", "Prediction"]], expected)
    assert (result.users["TrainEvents"] == 0).any()


def test_a_grid_adds_the_parameters_that_vary(e):
    grid = [rr.algorithm("ibknn", neigh=n, sim_funct=s, co_rated_threshold=2) for n in (2, 9) for s in ("cos", None)]
    result = rr.train_test(e, {"Mean": "persmean", "kNN": grid})
    for table in (result.summary, result.users, result.predictions):
        assert list(table)[:5] == [*KEYS, "neigh", "sim_funct"] and "co_rated_threshold" not in table
    assert result.summary["neigh"].isna().tolist() == [True] * 3 + [False] * 12
    chosen = result.summary.query("neigh == 9 and sim_funct == 'cos'")
    np.testing.assert_array_equal(chosen["RMSE.ByRating"], rr.eval_pred(e, grid[2])["globalRMSE"].iloc[:-1])
    assert len(result.averages) == 5


def test_rankers_and_binary_data_have_only_list_metrics(data, e):
    clicks = rr.eval_model(rr.define_data(data.to_frame(), binary=True), 3, seed=1)
    result = rr.train_test({"r": e, "b": clicks}, ["ibknn", "popular"], top_n=5, positive_threshold={"r": 4})
    has_errors = result.summary["RMSE.ByRating"].notna()
    assert result.summary.loc[has_errors, KEYS[:2]].drop_duplicates().to_numpy().tolist() == [["ibknn", "r"]]
    assert result.summary["nDCG@5"].notna().all() and len(result.summary) == 12
    assert len(result.predictions) == data.size
    assert "nan" not in repr(result).lower()
    with pytest.raises(ValueError, match=r"b is binary.*top_n"):
        rr.train_test({"b": clicks}, ["ibknn"])


def test_own_metrics(e):
    def squared(predictions):
        predictions["prediction"] -= predictions["rating"]
        return (predictions["prediction"] ** 2).groupby(predictions["user"]).mean() ** 0.5

    def fame(lists, train):
        return rr.col_ratings(train)[lists["item"]].mean()

    own = [squared, fame, {"Top": lambda table: table["prediction"].max()}]
    result = rr.train_test(e, ["ibknn"], metrics=[*own, "rmse", "popularity"], top_n=[1, 4], positive_threshold=1)
    np.testing.assert_allclose(result.summary["squared"], result.summary["RMSE.ByUser"])
    np.testing.assert_allclose(result.users["squared"], result.users["RMSE"])
    np.testing.assert_allclose(result.summary[["fame@1", "fame@4"]], result.summary[["popularity@1", "popularity@4"]])
    assert result.summary["Top"].tolist() == result.predictions.groupby("Partition")["Prediction"].max().tolist()
    assert "Top" not in result.users


def test_a_metric_of_the_wrong_shape_is_reported(e):
    with pytest.warns(UserWarning, match="The metric Raw returned a Series"):
        result = rr.train_test(e, ["persmean"], metrics={"Raw": lambda table: table["prediction"]})
    assert result.summary.empty and result.users.empty and result.predictions.empty
    assert "3 failed" in repr(result)


def test_a_failing_algorithm_keeps_the_others(e, tmp_path):
    algorithms = {"Wild": rr.algorithm("funk", learning_rate=50), "Mean": "persmean"}
    with pytest.warns(UserWarning, match="Wild failed in 3 of its jobs on d: .*Training diverged"):
        result = rr.train_test({"d": e}, algorithms, output=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["Algorithm"].tolist() == ["Mean"] * 3
    assert result.failures[KEYS].to_numpy().tolist() == [["Wild", "d", partition] for partition in range(3)]
    assert result.failures["Traceback"].str.contains("funksvd").all()
    before = (tmp_path / "out.csv").read_bytes()
    with pytest.warns(UserWarning, match="Wild failed"):
        rr.train_test(e, {"Wild": algorithms["Wild"]}, output=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == before


def test_tuning_aims_at_the_experiments_lists(e):
    tuned, options = rr.tune("ibknn", {"neigh": [1, 2, 4, 30]}, metric="nDCG"), {"top_n": 1, "positive_threshold": 5}
    result = rr.train_test(e, [tuned], **options)
    np.testing.assert_array_equal(result.summary["nDCG@1"], rr.eval_rec(e, tuned, **options)["nDCG"].iloc[:-1])
    assert "('positive_threshold', 5.0), ('top_n', 1)" in result.manifest["algorithms"][0]["tuning"]


def test_threads_change_nothing(e, assert_same_tables):
    algorithms = [rr.algorithm("funk", k=3), rr.algorithm("bpr", k=3), "ubknn"]
    assert_same_tables(*(rr.train_test(e, algorithms, top_n=3, positive_threshold=4, n_jobs=n) for n in (1, 3)))


def two_tables(a, b):
    return 0


@pytest.mark.parametrize(
    ("algorithms", "options", "message"),
    [
        (["popular"], {}, r"algorithms.popular: popular only ranks.*top_n"),
        ({"A": "ibkn_"}, {"top_n": 3}, "need positive_threshold"),
        ({"A": "svddp"}, {}, "algorithms.A: There is no algorithm 'svddp'"),
        ([], {}, "algorithms is empty"),
        (["ibknn", "ibknn"], {}, "'ibknn' twice"),
        ({"A": ["ibknn", "ubknn"]}, {}, "its own label"),
        ({"A": ["ibknn", "ibknn"]}, {}, "same parameters"),
        (["ibknn"], {"metrics": ["rmes"]}, "Did you mean 'RMSE'"),
        (["ibknn"], {"metrics": ["ndcg"]}, "top_n.*ndcg_predict"),
        (["ibknn"], {"metrics": ["rmse@3"]}, "cut-off"),
        (["ibknn"], {"metrics": []}, "metrics is empty"),
        (["ibknn"], {"metrics": [lambda table: 0]}, "no name"),
        (["ibknn"], {"metrics": [two_tables]}, r"This one takes \(a, b\)"),
        (["ibknn"], {"metrics": ["rmse", {"RMSE": lambda table: 0}]}, "Two columns would be named 'RMSE'"),
        (["ibknn"], {"top_n": 3, "positive_threshold": {"dta": 3}}, "Did you mean 'data'"),
        (["ibknn"], {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments(e, algorithms, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rr.train_test(e, algorithms, **options)


def test_unsplit_ratings_are_refused(data):
    with pytest.raises(TypeError, match="crossfold"):
        rr.train_test({"d": data}, ["persmean"])


def test_an_algorithm_that_exits_is_one_more_failure(e):
    @rr.register_algorithm("quitter", task="rating")
    def quitter(train, rng):
        raise SystemExit("no licence")

    with pytest.warns(UserWarning, match="quitter failed.*no licence"):
        result = rr.train_test(e, ["quitter", "persmean"])
    assert result.summary["Algorithm"].tolist() == ["persmean"] * 3


def test_a_misspelt_keyword_and_an_empty_grid_are_named(e):
    with pytest.raises(TypeError, match=r"'topN'\..{,20}top_n"):
        rr.train_test(e, ["persmean"], topN=3)
    with pytest.raises(ValueError, match=r"algorithms\.kNN: The list is empty"):
        rr.train_test(e, {"kNN": []})
