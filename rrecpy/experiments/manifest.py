"""The record of what an experiment ran on, for repeating it and for checking its outputs."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from rrecpy.experiments.entries import untuned
from rrecpy.experiments.jobs import Failure, Task
from rrecpy.experiments.measuring import Outcome
from rrecpy.experiments.metrics import Metric
from rrecpy.experiments.versions import versions

FORMAT = 1


def manifest_of(
    tasks: Sequence[Task],
    results: Sequence[Outcome | Failure],
    metrics: Sequence[Metric],
    digests: dict[str, tuple[str, str]],
    reused: int,
) -> dict[str, Any]:
    """Plain values that JSON can hold. Writing the outputs fills in their hashes."""
    failures = [
        {"algorithm": task.entry.label, "dataset": task.dataset, "partition": task.job.fold - 1}
        | {"varied": repr(task.entry.varied), "error": result.error, "traceback": result.traceback}
        for task, result in zip(tasks, results, strict=True)
        if isinstance(result, Failure)
    ]
    firsts = [task for task in tasks if task.job.fold == 1]
    return {
        "format": FORMAT,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(),
        "datasets": {task.dataset: _dataset(task, *digests[task.dataset]) for task in firsts},
        "algorithms": [_algorithm(task) for task in firsts],
        "metrics": [metric.column for metric in metrics],
        "jobs": {"run": len(tasks) - reused - len(failures), "reused": reused, "failed": len(failures)},
        "failures": failures,
        "outputs": {},
    }


def _dataset(task: Task, data_hash: str, split_hash: str) -> dict[str, Any]:
    e, (top_n_gen, threshold) = task.e, task.request.ranking
    return {
        "files": list(e.data.sources),
        "users": len(e.data.users),
        "items": len(e.data.items),
        "ratings": e.data.size,
        "data_hash": data_hash,
        "split": e.method,
        "split_hash": split_hash,
        "seed": e.seed,
        "convention": e.convention,
        "positive_threshold": None if threshold == float("-inf") else threshold,
        "top_n_gen": top_n_gen,
        "alpha": task.request.alpha,
    }


def _algorithm(task: Task) -> dict[str, Any]:
    algorithm = task.job.algorithm
    params = {
        name: value if value is None or type(value) in (bool, int, float, str) else repr(value)
        for name, value in untuned(algorithm).params.items()
    }
    return {
        "label": task.entry.label,
        "dataset": task.dataset,
        "algorithm": repr(algorithm),
        "params": params,
        "tuning": None if untuned(algorithm) is algorithm else repr(algorithm.spec.train),
    }
