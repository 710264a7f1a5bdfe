"""What is known of a metric by its name: which evaluation gives it, and which way is better."""

from rrecpy.metrics.errors import POOLED_ERRORS, USER_ERRORS
from rrecpy.metrics.ranking import FOLD_METRICS, USER_METRICS

ERRORS = (*USER_ERRORS, *POOLED_ERRORS)
LIST_METRICS = (*USER_METRICS, "AUC")
ALL_METRICS = (*ERRORS, *LIST_METRICS, *FOLD_METRICS)


def direction(metric: str) -> int:
    """1 if more is better, -1 if less is."""
    return -1 if metric in (*ERRORS, "FP", "FN", "popularity", "gini") else 1
