"""An experiment: checked as a whole, and then run."""

import math
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rrecpy.evaluation.requests import ranking_for
from rrecpy.evaluation.runner import plan
from rrecpy.experiments.blame import blaming
from rrecpy.experiments.cluster import run_on_cluster
from rrecpy.experiments.entries import Entry, by_label, entries_of, labelled_algorithms
from rrecpy.experiments.jobs import Failure, Task, attempt
from rrecpy.experiments.manifest import manifest_of
from rrecpy.experiments.measuring import Outcome, Request
from rrecpy.experiments.metrics import DEFAULT_METRICS, Metric, requested_metrics
from rrecpy.experiments.outputs import checked_paths, write_outputs
from rrecpy.experiments.result import ExperimentResult, Layout, layout_of
from rrecpy.experiments.resume import data_digest, job_keys, load_job, save_job, split_digest
from rrecpy.models.model import Ranking
from rrecpy.runtime.checks import number, refuse_unknown
from rrecpy.runtime.threads import run_tasks, thread_count
from rrecpy.splits.folds import EvalModel


class Experiment(NamedTuple):
    """What is left to do once every argument has been checked."""

    datasets: dict[str, EvalModel]
    pairings: list[tuple[str, Entry, Request]]
    metrics: tuple[Metric, ...]
    layout: Layout
    paths: dict[str, Path]


def checked_experiment(
    datasets: Any,
    algorithms: Any,
    inputs: Iterable[Path] = (),
    *,
    metrics: Any = DEFAULT_METRICS,
    top_n: Any = None,
    positive_threshold: Any = None,
    top_n_gen: Any = None,
    alpha: Any = 10,
    output: Any = None,
    user_output: Any = None,
    predict_output: Any = None,
    resume: Any = None,
) -> Experiment:
    """Check the arguments of `train_test`. `inputs` are files to protect, besides those of the ratings."""
    datasets, algorithms = _labelled_datasets(datasets), labelled_algorithms(algorithms)
    metrics, alpha = requested_metrics(metrics, top_n), number("alpha", alpha, 0, above=True)
    rankings = _rankings(datasets, metrics, positive_threshold, top_n_gen)
    longest = max(metric.top_n or 0 for metric in metrics) or None
    pairings = []
    for dataset, e in datasets.items():
        threshold = rankings[dataset].positive_threshold
        aim = {"top_n": longest, "top_n_gen": rankings[dataset].top_n_gen, "alpha": alpha}
        aim["positive_threshold"] = threshold if math.isfinite(threshold) else None
        for label, given in algorithms.items():
            with blaming(f"algorithms.{label}"):
                for entry in entries_of(label, given, e):
                    applying, predicts = _applying(metrics, entry, dataset, e, predict_output is not None)
                    fills_gaps = not entry.algorithm.spec.leaves_gaps
                    request = Request(applying, predicts, fills_gaps, rankings[dataset], alpha)
                    aimed = entry._replace(algorithm=entry.algorithm.aimed_at(**aim))
                    pairings.append((dataset, aimed, request))
    layout = layout_of([name for _, entry, _ in pairings for name in entry.varied], metrics)
    paths = checked_paths(
        {"output": output, "user_output": user_output, "predict_output": predict_output, "resume": resume},
        [*inputs, *(source for e in datasets.values() for source in e.data.sources)],
    )
    return Experiment(datasets, pairings, metrics, layout, paths)


def run_experiment(
    experiment: Experiment, n_jobs: int | None, scheduler: Any, progress: bool | None
) -> ExperimentResult:
    """Run the jobs that the resume folder lacks, and write the outputs unless every job failed."""
    n_jobs = None if n_jobs is None else thread_count(n_jobs)
    datasets, folder = experiment.datasets, experiment.paths.get("resume")
    tasks = [
        Task(dataset, datasets[dataset], entry, request, job)
        for dataset, entry, request in experiment.pairings
        for job in plan(datasets[dataset], entry.algorithm)
    ]
    digests = {label: (data_digest(e.data), split_digest(e)) for label, e in datasets.items()}
    keys = job_keys(tasks, digests) if folder else [None] * len(tasks)
    kept = [load_job(folder, key) if folder and key else None for key in keys]
    missing = [place for place, outcome in enumerate(kept) if outcome is None]

    def keep(index: int, outcome: Outcome) -> None:
        if folder and (key := keys[missing[index]]):
            try:
                save_job(folder, key, outcome)
            except OSError as error:
                warnings.warn(f"A job could not be kept in {folder} ({error.strerror}).", stacklevel=1)

    def work(index: int) -> Outcome | Failure:
        task = tasks[missing[index]]
        if isinstance(result := attempt(task.e, task.job, task.request), Outcome):
            keep(index, result)
        return result

    if scheduler is not None and missing:
        fresh = iter(run_on_cluster(scheduler, [tasks[place] for place in missing], keep, n_jobs, progress))
    else:
        fresh = iter(run_tasks(work, range(len(missing)), title="experiment", n_jobs=n_jobs, progress=progress))
    results = [outcome or next(fresh) for outcome in kept]
    manifest = manifest_of(tasks, results, experiment.metrics, digests, len(tasks) - len(missing))
    result = ExperimentResult(tasks, results, experiment.layout, manifest)
    if any(isinstance(each, Outcome) for each in results):
        write_outputs(result, experiment.paths)
    return result


def failure_report(result: ExperimentResult) -> str:
    """A line for each algorithm and data set with a failed job, giving the first error."""
    return "\n".join(
        f"{algorithm} failed in {len(rows)} of its jobs on {dataset}: {rows['Error'].iloc[0]}"
        for (algorithm, dataset), rows in result.failures.groupby(["Algorithm", "DataSet"], sort=False)
    )


def _labelled_datasets(datasets: Any) -> dict[str, EvalModel]:
    pairs = list(datasets.items()) if isinstance(datasets, Mapping) else [("data", datasets)]
    for _, e in pairs:
        if not isinstance(e, EvalModel):
            raise TypeError(
                f"datasets must be evaluation models by label, and has a {type(e).__name__}. Split the ratings "
                'and label each split, as in {"ml": crossfold(data, seed=1)}.'
            )
    return by_label("datasets", pairs)


def _rankings(
    datasets: dict[str, EvalModel], metrics: tuple[Metric, ...], threshold: Any, top_n_gen: Any
) -> dict[str, Ranking]:
    thresholds = dict.fromkeys(datasets, threshold)
    if isinstance(threshold, Mapping):
        thresholds = {str(label): value for label, value in threshold.items()}
        refuse_unknown("positive_threshold", thresholds, datasets)
    needed = top_n_gen == "mf" or any(not each.function and not each.reads_predictions for each in metrics)
    rankings = {}
    for label, e in datasets.items():
        with blaming(f"Lists on {label}"):
            rankings[label] = ranking_for(e.data, thresholds.get(label), top_n_gen, needed=needed)
    return rankings


def _applying(
    metrics: tuple[Metric, ...], entry: Entry, dataset: str, e: EvalModel, writes_predictions: bool
) -> tuple[tuple[Metric, ...], bool]:
    """The metrics that an algorithm can have on a data set, and whether to predict ratings."""
    if not e.data.binary and entry.algorithm.spec.task == "rating":
        return metrics, writes_predictions or any(metric.reads_predictions for metric in metrics)
    if applying := tuple(metric for metric in metrics if not metric.reads_predictions):
        return applying, False
    cause = f"{dataset} is binary" if e.data.binary else f"{entry.algorithm.name} only ranks items"
    raise ValueError(f"{cause}, so there are no predicted ratings to measure. Give top_n to measure its lists.")
