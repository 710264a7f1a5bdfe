"""rrecpy, through its public functions only."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

import rrecpy as rr

from ..folds import Folds, Rows, Run
from ..lists import as_text, made_lists
from ..workloads import LISTED, TOP_N, Call, Metric

_given: dict[str, np.ndarray] = {}


@cache
def _register_given_factors() -> None:
    @rr.register_algorithm("given_factors", task="ranking")
    def given_factors(train: Any, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
        user_factors, item_factors = _given["users"], _given["items"]
        return lambda users: user_factors[users] @ item_factors.T


def _eval_model(folds: Folds, binary: bool) -> Any:
    def define(rows: Rows) -> Any:
        return rr.define_data(rows.frame(), binary=binary)

    if folds.tested == 1:
        (split,) = folds.splits()
        return rr.given_split(define(split.train), define(split.test), seed=0)
    assignment = folds.rows().frame()[["user", "item"]].assign(fold=folds.fold)
    return rr.eval_model(define(folds.rows()), folds=assignment, seed=0)


def _outside(folds: Folds, name: str) -> Run:
    (split,) = folds.splits()
    train, test = (rr.define_data(as_text(rows.frame()[["user", "item"]])) for rows in (split.train, split.test))
    model, lists = rr.given_split(train, test, seed=0), as_text(made_lists(split))
    if name == "six_metrics":
        metrics = ["precision", "recall", "nDCG", "MAP", "MRR", "hit_rate"]
        return lambda: rr.eval_rec(model, lists, top_n=LISTED, metrics=metrics).loc["Average", "nDCG"]
    # The time includes measuring both tables, which the peer is spared.
    tables = {"first": lists, "second": as_text(made_lists(split, seed=1))}
    return lambda: rr.compare(model, tables, metric=f"nDCG@{LISTED}", test="permutation")["p_value"].min()


def prepare(folds: Folds, call: Call, metric: Metric) -> Run:
    name, settings = call.name, call.settings
    if name in ("six_metrics", "permutation"):
        return _outside(folds, name)
    model = _eval_model(folds, binary=metric != "RMSE")
    if metric == "RMSE":
        return lambda: rr.eval_pred(model, name, **settings).loc["Average", "globalRMSE"]
    if metric == "nDCG":
        settings = {"metrics": ["nDCG"], "top_n": TOP_N, **settings}
        return lambda: rr.eval_rec(model, name, **settings).loc["Average", "nDCG"]
    # rrecpy numbers the ids that occur, in ascending order.
    _given["users"] = folds.user_factors[np.unique(folds.users)]
    _given["items"] = folds.item_factors[np.unique(folds.items)]
    _register_given_factors()
    return lambda: rr.get_auc(model, name).loc["Average", "AUC"]
