"""ranx."""

import ranx
from ranx.statistical_tests import fisher_randomization_test

from ..folds import Run, Split, fold_by_fold
from ..lists import as_text, made_lists, user_ndcg
from ..workloads import DRAWS, LISTED

_METRICS = [f"{name}@{LISTED}" for name in ("ndcg", "precision", "recall", "map", "mrr", "hit_rate")]


@fold_by_fold
def six_metrics(split: Split) -> Run:
    truth = ranx.Qrels.from_df(as_text(split.test.frame()).assign(score=1), "user", "item")
    lists = as_text(made_lists(split)).assign(score=lambda frame: 1 / frame["rank"])
    return lambda: ranx.evaluate(truth, ranx.Run.from_df(lists, "user", "item"), _METRICS)[_METRICS[0]]


@fold_by_fold
def permutation(split: Split) -> Run:
    first, second = (user_ndcg(split, made_lists(split, seed)) for seed in (0, 1))
    return lambda: fisher_randomization_test(first, second, DRAWS)[0]
