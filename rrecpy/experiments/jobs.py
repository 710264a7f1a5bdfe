"""An experiment's unit of work, and its two ends: an outcome or a failure."""

import traceback
from typing import NamedTuple

from rrecpy.evaluation.runner import Job, run_job
from rrecpy.experiments.entries import Entry
from rrecpy.experiments.measuring import Outcome, Request, measure
from rrecpy.splits.folds import EvalModel


class Task(NamedTuple):
    """A job, with what to measure and where its rows belong."""

    dataset: str
    e: EvalModel
    entry: Entry
    request: Request
    job: Job


class Failure(NamedTuple):
    """An error as text, which keeps no fold alive and can travel from any worker."""

    error: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """What to report of `error`."""
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def attempt(e: EvalModel, job: Job, request: Request) -> Outcome | Failure:
    """Run a job. Its error must not end the others."""
    try:
        return run_job(e, job, lambda trial: measure(trial, request))
    except (Exception, SystemExit) as error:
        return Failure.of(error)
