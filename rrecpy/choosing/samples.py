"""Each user's values under several algorithms, which is what `compare` tests."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rrecpy.algorithms.registry import Algorithm, find
from rrecpy.data.ids import made_distinct
from rrecpy.evaluation.measuring import Evidence, Outcome
from rrecpy.evaluation.outside_tables import SOLE_LABEL, is_table
from rrecpy.evaluation.request import (
    at_cutoffs,
    check_alpha,
    checked_algorithm,
    checked_request,
    require_measurable,
    require_ranking_if_narrowed,
)
from rrecpy.evaluation.runner import plan, run_plans
from rrecpy.evaluation.views import caption_of, groups_for
from rrecpy.metrics.registry import Metric, directed, named_metrics
from rrecpy.runtime.checks import refuse_unknown
from rrecpy.splits.eval_model import EvalModel, checked_split

KEYS = ["fold", "user", "known", "tested"]


class Sample(NamedTuple):
    """One data set. Each algorithm's table has the same rows: one for each fold, from 0, and test user.

    The columns are `KEYS` (with the user's numbers of known and of tested ratings), and for each metric
    ("value", its column) and ("fallback", its column).
    """

    tables: dict[str, pd.DataFrame]
    metrics: list[Metric]
    about: dict[str, Any]  # protocol, caption, repeats, seed, threshold and convention
    algorithms: list[Algorithm] = []  # noqa: RUF012


def labelled_splits(datasets: Any, positive_threshold: Any) -> dict[str, tuple[EvalModel, Any]]:
    """Each evaluation model and its threshold, by label. A single one is labelled "data"."""
    pairs = list(datasets.items()) if isinstance(datasets, Mapping) else [(SOLE_LABEL, datasets)]
    splits = {label: checked_split(e) for label, e in by_label("datasets", pairs).items()}
    thresholds = dict.fromkeys(splits, positive_threshold)
    if isinstance(positive_threshold, Mapping):
        thresholds = {str(label): value for label, value in positive_threshold.items()}
        refuse_unknown("positive_threshold", thresholds, splits)
    return {label: (e, thresholds.get(label)) for label, e in splits.items()}


def by_label(argument: str, pairs: Sequence[tuple[Any, Any]]) -> dict[str, Any]:
    """The values by their labels as text, which must be distinct."""
    if not pairs:
        raise ValueError(f"{argument} is empty. Give at least one.")
    labelled = {}
    for label, value in pairs:
        if str(label) in labelled:
            raise ValueError(f"{argument} has {str(label)!r} twice. Drop one, or give each its own label.")
        labelled[str(label)] = value
    return labelled


def label_of(algorithm: Any) -> str:
    """An algorithm as it was written."""
    return "table" if is_table(algorithm) else find(algorithm).name if callable(algorithm) else str(algorithm)


def evaluated_samples(
    datasets: Any,
    algorithms: Any,
    metric: Any,
    top_n: int,
    settings: dict[str, Any],
    check: Callable[[Sample], Any],
    n_jobs: int | None,
    progress: bool | None,
) -> dict[str, Sample]:
    """Train every algorithm once on each fold. `check` sees each sample, still without tables, before that."""
    given = list(algorithms.values()) if isinstance(algorithms, Mapping) else algorithms
    if is_table(given) or not pd.api.types.is_list_like(given) or len(given := list(given)) < 2:
        raise ValueError('compare needs a list of two or more algorithms, such as ["popular", "ease"].')
    labels = made_distinct(pd.Index(list(algorithms) if isinstance(algorithms, Mapping) else map(label_of, given)))
    metrics, samples, plans = testable(at_cutoffs(map(directed, named_metrics(metric)), [top_n])), {}, []
    for label, (e, threshold) in labelled_splits(datasets, settings["positive_threshold"]).items():
        configured = [checked_algorithm(e, each, {}, dataset=label) for each in given]
        request = checked_request(e, metrics, threshold, settings["top_n_gen"], settings["alpha"])
        require_measurable(e, configured, request)
        require_ranking_if_narrowed(e, request)
        if settings["groups"] is not None:
            groups_for(e, settings["groups"])
        about = {"protocol": e.description, "caption": caption_of(e), "repeats": e.repeats, "seed": e.seed}
        about["threshold"] = request.ranking.positive_threshold
        samples[label] = Sample(dict.fromkeys(labels), metrics, about | {"convention": e.convention}, configured)
        check(samples[label])
        plans += [plan(e, algorithm, request) for algorithm in configured]
    check_alpha(settings["alpha"], configured, metrics)
    results = iter(run_plans(plans, _user_table, n_jobs, progress))
    for sample in samples.values():
        for label in labels:
            sample.tables[label] = pd.concat([table for _, table in next(results)], ignore_index=True)
    return samples


def testable(metrics: list[Metric]) -> list[Metric]:
    """The metrics, once each, if all have a value for each user."""
    if not metrics:
        raise ValueError('metric is empty. Name one, such as "nDCG@10".')
    for metric in metrics:
        if not metric.can_be_tested:
            raise ValueError(untestable(metric))
    return list(dict.fromkeys(metrics))


def untestable(metric: Metric) -> str:
    """The message for a metric with one value for each fold."""
    return f"{metric.name} has no value for each user, so it cannot be tested. See it with eval_rec."


def _user_table(evidence: Evidence, outcome: Outcome) -> pd.DataFrame:
    fold, users = evidence.fold, outcome.users
    keys = fold.number - 1, fold.test.users[users], fold.activity[users], fold.test.user_counts[users]
    columns: dict[Any, Any] = dict(zip(KEYS, keys, strict=True))
    for metric in evidence.request.metrics:
        if metric.column not in outcome.per_user:
            raise ValueError(untestable(metric))
        columns["value", metric.column] = outcome.per_user[metric.column]
        columns["fallback", metric.column] = outcome.per_user.get(evidence.request.fallback_of(metric) or "", np.nan)
    return pd.DataFrame(columns)
