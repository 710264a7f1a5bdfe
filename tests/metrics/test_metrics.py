"""Metrics against trec_eval, pair-by-pair counts, and values worked out here."""

from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from hypothesis import assume, given
from hypothesis import strategies as st
from toys import rating_tables, table

import rrecpy as rr

E = rr.eval_model(rr.sample_ratings(120, 90, 2500), 3, seed=1)
TREC = {"precision": "P", "recall": "recall", "nDCG": "ndcg_cut", "MAP": "map_cut", "hit_rate": "success"}


@rr.register_algorithm("given_scores", task="ranking")
def given_scores(train, rng, *, matrix):
    return lambda users: np.asarray(matrix)[users]


def evaluate(train, test, matrix, **options):
    return rr.eval_rec(rr.given_split(table(*train), table(*test), seed=0), "given_scores", matrix=matrix, **options)


def assert_equals_trec_eval(e, alg, top_n, threshold, **params):
    options = {"positive_threshold": threshold, "top_n": top_n, **params}
    listed = rr.eval_rec(e, alg, by="list", **options)
    frame = e.to_frame()
    is_warm = frame.groupby("user")["fold"].transform("nunique") > 1
    relevant = frame[is_warm & (frame["rating"] >= threshold)]
    qrels = {
        f"{f} {u}": dict.fromkeys(map(str, rows["item"]), 1) for (f, u), rows in relevant.groupby(["fold", "user"])
    }
    run = {query: {} for query in qrels}
    for row in listed.itertuples():
        run.get(f"{row.fold} {row.user}", {})[str(row.item)] = float(-row.rank)
    wanted = {f"{measure}.{top_n}" for measure in TREC.values()} | {"recip_rank"}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, wanted).evaluate(
        {query: ranked for query, ranked in run.items() if ranked}
    )
    ours = rr.eval_rec(e, alg, by="user", metrics=[*TREC, "MRR"], **options)
    assert sorted(f"{row.fold} {row.user}" for row in ours.itertuples()) == sorted(qrels)
    for row in ours.to_dict("records"):
        expected = theirs.get(f"{row['fold']} {row['user']}", {})
        for name, key in (
            {name: f"{measure}_{top_n}" for name, measure in TREC.items()} | {"MRR": "recip_rank"}
        ).items():
            assert row[name] == pytest.approx(expected[key] if expected else 0, abs=1e-9)
    by_fold = rr.eval_rec(e, alg, metrics=[*TREC, "MRR"], **options)
    np.testing.assert_allclose(by_fold.iloc[:-1], ours.groupby("fold")[[*TREC, "MRR"]].mean(), atol=1e-12)


@pytest.mark.parametrize("top_n", [1, 5, 30])
@pytest.mark.parametrize("alg", ["ease", "ibknn", "popular"])
def test_list_metrics_equal_trec_eval(alg, top_n):
    assert_equals_trec_eval(E, alg, top_n, 4)


def has_relevant_in_each_fold(e):
    frame = e.to_frame()
    return frame[frame.duplicated("user", keep=False)].query("rating >= 3")["fold"].nunique() == e.folds


def scores_with_ties_and_gaps(shape, seed):
    return np.random.default_rng(seed).choice([np.nan, -np.inf, 0, 1, 2, 2.5], shape)


@given(rating_tables(), st.integers(1, 25), st.integers(0, 99))
def test_lists_are_the_best_unseen_items_and_score_as_in_trec_eval(frame, top_n, seed):
    e = rr.eval_model(rr.define_data(frame), 2, seed=seed)
    assume(has_relevant_in_each_fold(e))
    matrix = scores_with_ties_and_gaps(e.data.shape, seed)
    assert_equals_trec_eval(e, "given_scores", top_n, 3, matrix=matrix)
    listed = rr.eval_rec(e, "given_scores", matrix=matrix, positive_threshold=3, top_n=top_n, by="list").query(
        "fold == 1"
    )
    train, test = attrgetter("train", "test")(e.fold(1))
    for user in np.flatnonzero((train.user_counts > 0) & (test.user_counts > 0)):
        unseen = matrix[user][train.to_sparse()[[user]].toarray()[0] == 0]
        best = sorted(unseen[~np.isnan(unseen)], reverse=True)[:top_n]
        assert listed.loc[listed["user"] == e.data.users[user], "score"].tolist() == best


@given(rating_tables(), st.integers(0, 99), st.sampled_from([np.float32, np.float64]))
def test_auc_equals_a_count_of_pairs(frame, seed, dtype):
    e = rr.eval_model(rr.define_data(frame), 2, seed=seed)
    assume(has_relevant_in_each_fold(e))
    matrix, rated = scores_with_ties_and_gaps(e.data.shape, seed).astype(dtype), e.data.to_sparse().toarray() > 0
    assume(not rated.all(axis=1).any())
    ours = rr.get_auc(e, "given_scores", matrix=matrix, positive_threshold=3, by="user")
    for fold, user, auc in ours.itertuples(index=False):
        test, row = e.fold(fold).test, e.data.users.get_loc(user)
        order = [(0, 0) if np.isnan(score) else (1, score) for score in matrix[row]]
        positives = np.flatnonzero(test.to_sparse().toarray()[row] >= 3)
        outcomes = [
            (order[i] > order[j]) + (order[i] == order[j]) / 2 for i in positives for j in np.flatnonzero(~rated[row])
        ]
        assert auc == pytest.approx(np.mean(outcomes), abs=1e-12)


def test_every_column_on_a_worked_example():
    train = [("a", 0, 5), ("b", 0, 5), ("b", 1, 2), ("c", 5, 3)]
    test = [("a", 2, 5), ("a", 4, 4), ("a", 1, 1), ("b", 3, 5), ("c", 0, 1)]
    gap = np.nan
    matrix = [[9, 3, 2, 1, 0, 0], [9, 9, gap, gap, gap, 1], [6, 5, 4, 3, 2, 9]]  # Lists: 1 2 3; 5; 0 1 2.
    extra = ["MAP", "MRR", "hit_rate", "AUC", "popularity", "novelty", "gini"]
    row = evaluate(train, test, matrix, positive_threshold=4, alpha=2).loc["Average"].drop("Time").to_dict()
    row |= evaluate(train, test, matrix, positive_threshold=4, metrics=extra).loc["Average"].to_dict()
    list_counts = np.array([1, 2, 2, 1, 0, 1])
    assert row == pytest.approx(
        {
            "TP": 1 / 2,
            "FP": (2 + 1) / 2,
            "FN": 1,
            "TN": (1 + 2) / 2,
            "precision": 1 / 6,
            "recall": 1 / 4,
            "F1": 0.2,
            "nDCG": 1 / np.log2(3) / (1 + 1 / np.log2(3)) / 2,
            "rankscore": 2**-0.5 / (1 + 2**-0.5) / 2,
            "item_coverage": 5 / 6,
            "user_coverage": 7 / 9,
            "users": 2,
            "fallback": 0,
            "MAP": 1 / 8,
            "MRR": 1 / 4,
            "hit_rate": 1 / 2,
            "AUC": (2.5 / 4 + 1 / 3) / 2,
            "popularity": (1 / 3 + 1) / 2,
            "novelty": ((1 + 2 + 2) / 3 + 1) / 2,
            "gini": np.abs(list_counts - list_counts[:, None]).sum() / (2 * 6 * 7),
        }
    )
    by_item = evaluate(train, test, matrix, positive_threshold=4, by="item")
    assert by_item["TP_count"].tolist() == [0, 0, 1, 0, 0, 0]
    assert by_item["rec_counts"].tolist() == list_counts.tolist()
    assert evaluate(train, test, matrix, positive_threshold=4, by="rank")["rec_popularity"].tolist() == [4 / 3, 0.5, 0]


def test_one_perfect_and_one_empty_list():
    train = [("a", 0), ("b", 0), *(("c", item) for item in range(12))]
    matrix = [-np.arange(12.0), np.full(12, np.nan), np.zeros(12)]
    row = evaluate(train, [("a", 1), ("a", 1), ("b", 1)], matrix, top_n=10).loc["Average"]
    assert row[["precision", "recall", "nDCG", "TP"]].tolist() == [0.05, 0.5, 0.5, 0.5]


def test_a_constant_scorer_gains_nothing_from_low_ids():
    frame = table(*((user, item) for user in range(40) for item in (range(4) if user else range(200))))
    data = rr.define_data(frame)
    models = [rr.rrecsys(data, "given_scores", matrix=np.ones(data.shape), seed=seed) for seed in range(60)]
    assert 80 < np.mean([rr.recommend(model, 1, users=[1])["item"][0] for model in models]) < 120
    assert rr.get_auc(E, "global_average", positive_threshold=4)["AUC"].eq(0.5).all()


def test_errors_follow_from_the_predictions():
    rows = rr.eval_pred(E, "ibknn", by="rating")
    rows = rows.assign(absolute=(rows["prediction"] - rows["rating"]).abs()).eval("squared = absolute ** 2")
    users, folds = (rows.groupby(keys)[["absolute", "squared"]].mean() for keys in (["fold", "user"], "fold"))
    users = pd.DataFrame({"MAE": users["absolute"], "RMSE": users["squared"] ** 0.5})
    pd.testing.assert_frame_equal(rr.eval_pred(E, "ibknn", by="user").drop(columns="fallback"), users.reset_index())
    expected = users.groupby("fold").mean().assign(globalMAE=folds["absolute"], globalRMSE=folds["squared"] ** 0.5)
    np.testing.assert_allclose(rr.eval_pred(E, "ibknn")[expected.columns], [*expected.to_numpy(), expected.mean()])


@pytest.mark.parametrize("by", ["fold", "user", "item", "rank", "list"])
def test_several_cutoffs_equal_separate_calls(by):
    options = {"positive_threshold": 4, "by": by, "metrics": ["nDCG", "AUC"] if by in ("fold", "user") else None}
    both = rr.eval_rec(E, "wals", top_n=[7, 2], **options)
    for top_n in (7, 2):
        part = both[both["top_n"] == top_n].drop(columns="top_n") if "top_n" in both else both.loc[top_n]
        np.testing.assert_array_equal(part, rr.eval_rec(E, "wals", top_n=top_n, **options))


def test_single_lists():
    assert rr.eval_ndcg([3, 1, 2], [1, 2, 8, 9]) == pytest.approx((1 / np.log2(3) + 0.5) / (1.5 + 1 / np.log2(3)))
    assert rr.eval_ndcg([3, 1, 2], [1], convention="rrecsys") == pytest.approx(1 / (2 + 1 / np.log2(3)))
    assert rr.rank_score([3, 1], [1, 2], 1) == pytest.approx(0.5 / 1.5)
    assert rr.rank_score([3, 1], [1, 2], 1, convention="rrecsys") == 0.5
    assert rr.eval_ndcg([], [1]) == rr.eval_ndcg([1], []) == 0
    assert rr.eval_ndcg([1], ["1"]) == rr.rank_score(["1"], {1.0}) == 1
    assert rr.eval_ndcg([1, 2], {1: 0, 2: 3}) == pytest.approx(1 / np.log2(3))
    assert rr.eval_ndcg([1], [1, 2], top_n=2) == pytest.approx(1 / (1 + 1 / np.log2(3)))
    assert rr.eval_ndcg([3, 1], [1], top_n=1) == rr.rank_score([3, 1], [1], top_n=1) == 0
    with pytest.raises(ValueError, match="twice"):
        rr.eval_ndcg([1, 1], [1])
