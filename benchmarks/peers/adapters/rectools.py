"""RecTools."""

from rectools.metrics import MAP, MRR, NDCG, HitRate, Precision, Recall, calc_metrics

from ..folds import Run, Split, fold_by_fold
from ..lists import as_text, made_lists
from ..workloads import LISTED

_NAMES = {"user": "user_id", "item": "item_id"}


@fold_by_fold
def six_metrics(split: Split) -> Run:
    truth, lists = (as_text(each).rename(columns=_NAMES) for each in (split.test.frame(), made_lists(split)))
    metrics = {kind.__name__: kind(k=LISTED) for kind in (Precision, Recall, MAP, MRR, HitRate)}
    metrics["nDCG"] = NDCG(k=LISTED, divide_by_achievable=True)
    return lambda: calc_metrics(metrics, lists, truth)["nDCG"]
