"""An experiment: checked as a whole, and then run."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from rrecpy.choosing.samples import labelled_splits
from rrecpy.evaluation.measuring import NothingScored, require_scores
from rrecpy.evaluation.request import (
    Request,
    check_alpha,
    checked_request,
    obstacle,
    require_ranking_if_narrowed,
    share_columns,
)
from rrecpy.evaluation.runner import plan
from rrecpy.experiments.blame import blaming
from rrecpy.experiments.cluster import run_on_cluster
from rrecpy.experiments.columns import DEFAULT_METRICS, Column, Layout, layout_of, requested_columns
from rrecpy.experiments.entries import Entry, entries_of, labelled_algorithms
from rrecpy.experiments.jobs import Failure, Finished, Task, attempt
from rrecpy.experiments.manifest import manifest_of
from rrecpy.experiments.outputs import checked_paths, write_outputs
from rrecpy.experiments.result import ExperimentResult
from rrecpy.experiments.resume import data_digest, job_keys, load_job, save_job, split_digest
from rrecpy.metrics.errors import FALLBACK
from rrecpy.runtime.alone import run_tasks_some_alone
from rrecpy.runtime.checks import warn
from rrecpy.runtime.files import sweep_leftovers
from rrecpy.runtime.threads import thread_count
from rrecpy.splits.eval_model import EvalModel


class Experiment(NamedTuple):
    """What is left to do once every argument has been checked. `inputs` are the files that it read."""

    datasets: dict[str, EvalModel]
    pairings: list[tuple[str, Entry, Request]]
    columns: list[Column]
    layout: Layout
    paths: dict[str, Path]
    inputs: list[Any]


def checked_experiment(
    datasets: Any,
    algorithms: Any,
    inputs: Iterable[Path] = (),
    *,
    metrics: Any = DEFAULT_METRICS,
    top_n: Any = None,
    positive_threshold: Any = None,
    top_n_gen: Any = None,
    alpha: Any = None,
    output: Any = None,
    user_output: Any = None,
    predict_output: Any = None,
    paper_output: Any = None,
    resume: Any = None,
) -> Experiment:
    """Check the arguments of `train_test`. `inputs` are files to protect, besides those of the ratings."""
    splits, algorithms = labelled_splits(datasets, positive_threshold), labelled_algorithms(algorithms)
    columns, pairings = requested_columns(metrics, top_n), []
    for dataset, (e, threshold) in splits.items():
        with blaming(f"Measuring {dataset}"):
            whole = checked_request(e, [column.metric for column in columns], threshold, top_n_gen, alpha)
            require_ranking_if_narrowed(e, whole)
        if predict_output is not None and FALLBACK not in whole.metrics:
            whole = whole._replace(metrics=(*whole.metrics, FALLBACK))
        for label, given in algorithms.items():
            with blaming(f"algorithms.{label}"):
                pairings += [
                    (dataset, entry, _applying(whole, e, entry, dataset))
                    for entry in entries_of(label, given, e, dataset)
                ]
    check_alpha(alpha, [entry.algorithm for _, entry, _ in pairings], whole.metrics)
    shares = share_columns(each for _, _, request in pairings for each in request.metrics)
    layout = layout_of([name for _, entry, _ in pairings for name in entry.varied], columns, shares)
    can_compare = len(pairings) >= 2 * len(splits) and any(column.metric.can_be_tested for column in columns)
    if paper_output is not None and not can_compare:
        raise ValueError(
            "paper_output compares two or more algorithms by a metric that each user has. Add what is missing."
        )
    sources: list[Any] = [*inputs, *(source for e, _ in splits.values() for source in e.data.sources)]
    outputs = {"output": output, "user_output": user_output, "predict_output": predict_output}
    paths = checked_paths(outputs | {"paper_output": paper_output, "resume": resume}, sources)
    return Experiment({label: e for label, (e, _) in splits.items()}, pairings, columns, layout, paths, sources)


def run_experiment(
    experiment: Experiment, n_jobs: int | None, scheduler: Any, progress: bool | None
) -> ExperimentResult:
    """Run the jobs that the resume folder lacks, and write the outputs unless every job failed."""
    n_jobs = None if n_jobs is None else thread_count(n_jobs)
    datasets, folder = experiment.datasets, experiment.paths.get("resume")
    tasks = [
        Task(dataset, entry, job)
        for dataset, entry, request in experiment.pairings
        for job in plan(datasets[dataset], entry.algorithm, request)
    ]
    digests = {label: (data_digest(e.data), split_digest(e)) for label, e in datasets.items()}
    keys = job_keys(tasks, digests) if folder else [None] * len(tasks)
    kept = [load_job(folder, key) if folder and key else None for key in keys]
    missing = [place for place, finished in enumerate(kept) if finished is None]
    if folder:
        sweep_leftovers(folder)

    def keep(index: int, finished: Finished) -> None:
        if folder and (key := keys[missing[index]]):
            try:
                save_job(folder, key, finished)
            except OSError as error:
                warn(f"A job could not be kept in {folder} ({error.strerror}).")

    def work(index: int) -> Finished | Failure:
        if isinstance(result := attempt(tasks[missing[index]].job), Finished):
            keep(index, result)
        return result

    if scheduler is not None and missing:
        fresh = run_on_cluster(scheduler, [tasks[place] for place in missing], keep, n_jobs, progress)
    else:
        may_share = [tasks[place].job.algorithm.spec.parallel for place in missing]
        fresh = run_tasks_some_alone(
            work, range(len(missing)), may_share, title="experiment", n_jobs=n_jobs, progress=progress
        )
    remaining = iter(fresh)
    results = _failing_unscored(tasks, [finished or next(remaining) for finished in kept])
    reused = sum(each is not None and each is result for each, result in zip(kept, results, strict=True))
    result = ExperimentResult(
        tasks, results, experiment.layout, manifest_of(tasks, results, experiment.columns, digests, reused)
    )
    if any(isinstance(each, Finished) for each in results):
        write_outputs(result, experiment.paths, experiment.inputs)
    return result


def failure_report(result: ExperimentResult) -> str:
    """A line for each algorithm and data set with a failed job, giving the first error; and any for the files."""
    lines = [
        f"{algorithm} failed in {len(rows)} of its jobs on {dataset}: {rows['Error'].iloc[0]}"
        for (algorithm, dataset), rows in result.failures.groupby(["Algorithm", "DataSet"], sort=False)
    ]
    return "\n".join([*lines, *result.manifest["output_problems"]])


def _applying(whole: Request, e: EvalModel, entry: Entry, dataset: str) -> Request:
    """The part of the request that an algorithm can have on a data set."""
    reasons = [obstacle(e, entry.algorithm, metric, dataset) for metric in whole.metrics]
    metrics = tuple(metric for metric, reason in zip(whole.metrics, reasons, strict=True) if not reason)
    if not metrics:
        raise ValueError(reasons[0])
    return whole._replace(metrics=metrics, fills_gaps=not entry.algorithm.spec.leaves_gaps)


def _failing_unscored(tasks: list[Task], results: list[Finished | Failure]) -> list[Finished | Failure]:
    """The results, with failures for an algorithm that scored nothing in any fold of a data set."""
    for _, group in groupby(range(len(tasks)), lambda place: id(tasks[place].entry)):
        finished = {place: each.outcome for place in group if isinstance(each := results[place], Finished)}
        try:
            if finished:
                require_scores(tasks[min(finished)].entry.label, list(finished.values()))
        except NothingScored as error:
            results = [Failure.of(error) if place in finished else each for place, each in enumerate(results)]
    return results
