"""The fold job, and the runner that spreads jobs over threads."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rrecpy.algorithms.registry import Algorithm
from rrecpy.evaluation.convention import CONVENTIONS, Convention
from rrecpy.evaluation.trial import Trial
from rrecpy.runtime.threads import portion, run_tasks
from rrecpy.splits.folds import EvalModel

R = TypeVar("R")


class Job(NamedTuple):
    """One algorithm on one fold, with its own random stream, so that it gives one result wherever it runs."""

    algorithm: Algorithm
    fold: int
    rng: np.random.Generator


def convention_of(e: Any) -> Convention:
    """The convention of the first argument of an evaluating function."""
    if not isinstance(e, EvalModel):
        raise TypeError(f"Expected an evaluation model, not {type(e).__name__}. Make one with e = eval_model(data).")
    return CONVENTIONS[e.convention]


def plan(e: EvalModel, algorithm: Algorithm) -> list[Job]:
    """A job for each fold."""
    generators = convention_of(e).generators(e.seeding, algorithm, e.data, e.folds)
    return [Job(algorithm, number, rng) for number, rng in enumerate(generators, 1)]


def run_job(e: EvalModel, job: Job, measure: Callable[[Trial], R]) -> R:
    """Train on the fold, and measure. Only the result outlives the call: the fold and the model do not."""
    __tracebackhide__ = True
    fold, started = e.fold(job.fold), time.perf_counter()
    with portion(0.7):
        model = convention_of(e).model.train(job.algorithm, fold.train, job.rng, e.seed, e.seeding.tie_seed(job.fold))
    with portion(0.3):
        return measure(Trial(fold, model, started, time.perf_counter()))


def run_folds(
    e: EvalModel,
    algorithms: Sequence[Algorithm],
    measure: Callable[[Trial], R],
    n_jobs: int | None,
    progress: bool | None,
) -> list[R]:
    """`measure` of each algorithm on each fold, in that order."""
    __tracebackhide__ = True
    jobs = [job for algorithm in algorithms for job in plan(e, algorithm)]
    title = algorithms[0].name if len(algorithms) == 1 else f"{len(algorithms)} algorithms"
    return run_tasks(partial(run_job, e, measure=measure), jobs, title=title, n_jobs=n_jobs, progress=progress)
