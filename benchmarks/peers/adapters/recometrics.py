"""recometrics."""

import numpy as np
from recometrics import calc_reco_metrics

from ..folds import Run, Split, fold_by_fold

_AUC_ONLY = {"roc_auc": True, "precision": False, "average_precision": False, "ndcg": False}


@fold_by_fold
def auc(split: Split) -> Run:
    inputs = split.train.interactions(), split.test.interactions(), split.user_factors, split.item_factors

    def run() -> float:
        by_user = calc_reco_metrics(*inputs, as_df=False, break_ties_with_noise=False, **_AUC_ONLY)
        return float(np.nanmean(by_user["ROC_AUC"]))

    return run
