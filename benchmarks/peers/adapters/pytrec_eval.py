"""pytrec_eval."""

from collections import defaultdict
from statistics import fmean
from typing import Any

import pandas as pd
from pytrec_eval import RelevanceEvaluator

from ..folds import Run, Split, fold_by_fold
from ..lists import as_text, made_lists
from ..workloads import LISTED

_METRICS = {"recip_rank", *(f"{name}_{LISTED}" for name in ("ndcg_cut", "P", "recall", "map_cut", "success"))}


def _nested(frame: pd.DataFrame) -> dict[str, dict[str, Any]]:
    by_user: dict[str, dict[str, Any]] = defaultdict(dict)
    for user, item, score in zip(*(frame[name].tolist() for name in ("user", "item", "score")), strict=True):
        by_user[user][item] = score
    return by_user


@fold_by_fold
def six_metrics(split: Split) -> Run:
    evaluator = RelevanceEvaluator(_nested(as_text(split.test.frame()).assign(score=1)), _METRICS)
    lists = as_text(made_lists(split)).assign(score=lambda frame: 1 / frame["rank"])

    def run() -> float:
        by_user = evaluator.evaluate(_nested(lists)).values()
        return {name: fmean(each[name] for each in by_user) for name in _METRICS}[f"ndcg_cut_{LISTED}"]

    return run
