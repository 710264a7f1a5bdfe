"""Running an experiment's jobs on a Dask cluster."""

import asyncio
import inspect
import pickle
import secrets
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from rrecpy.algorithms.registry import register_algorithm
from rrecpy.evaluation.runner import Job
from rrecpy.experiments.fingerprint import fingerprint
from rrecpy.experiments.jobs import Failure, Task, attempt
from rrecpy.experiments.measuring import Outcome
from rrecpy.experiments.versions import versions
from rrecpy.runtime.checks import import_extra
from rrecpy.runtime.progress import Bar
from rrecpy.runtime.threads import run_task

_POLL_SECONDS = 0.05


@dataclass(frozen=True, repr=False)
class _Parcel:
    """A pickled value. Dask takes it for small, and so spreads jobs instead of keeping them beside their data."""

    content: bytes


def run_on_cluster(
    scheduler: Any,
    tasks: Sequence[Task],
    keep: Callable[[int, Outcome], None],
    n_jobs: int | None,
    progress: bool | None,
) -> list[Outcome | Failure]:
    """Each task's result. `keep` gets an outcome as it arrives, if the worker ran this process's code."""
    distributed = import_extra("distributed", "dask")
    results: dict[int, Outcome | Failure] = {}
    differing: set[str] = set()
    with _connected(distributed, scheduler) as client, closing(Bar("experiment on Dask", progress)) as bar:
        waiting = {future: place for place, future in enumerate(_submit(client, tasks, n_jobs))}
        try:
            while waiting:
                bar.show(len(results) / len(tasks))
                # distributed.wait would need the client to be the default one.
                time.sleep(_POLL_SECONDS)
                for future in [future for future in waiting if future.done()]:
                    place = waiting.pop(future)
                    results[place], theirs = _fetch(future)
                    others = {f"{name} {used}" for name, used in theirs.items() if versions()[name] != used}
                    differing |= others
                    if isinstance(result := results[place], Outcome) and not others:
                        keep(place, result)
        finally:
            for future in waiting:
                future.release()
    if differing:
        warnings.warn(
            f"Workers run other code than this process ({', '.join(sorted(differing))}). Their results may differ "
            "from local ones, and are not kept for resume. Install the same versions everywhere.",
            stacklevel=4,
        )
    return [results[place] for place in range(len(tasks))]


@contextmanager
def _connected(distributed: Any, scheduler: Any) -> Iterator[Any]:
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    if not scheduler or not (isinstance(scheduler, str) or hasattr(scheduler, "scheduler_address")):
        raise TypeError(
            f'scheduler must be a Dask client, a cluster, or an address like "tcp://host:8786"; not {scheduler!r}.'
        )
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). Check the address, or leave it out to run here."
        ) from error
    with client:
        yield client


def _submit(client: Any, tasks: Sequence[Task], n_jobs: int | None) -> list[Any]:
    import cloudpickle

    def send(kind: str, value: Any) -> Any:
        # As a task, not scattered: the scheduler can then replace a copy that dies with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"rrecpy-{kind}-{secrets.token_hex(16)}"
            return client.submit(_Parcel, cloudpickle.dumps(value), key=key)

    data, code = {}, {}
    for task in tasks:
        if id(task.e) not in data:
            data[id(task.e)] = send("data", task.e)
        if id(task.entry) not in code:
            work = task.job.algorithm, task.request
            try:
                code[id(task.entry)] = send("algorithm", (*work, fingerprint(work).named))
            except (TypeError, pickle.PicklingError) as error:
                raise TypeError(
                    f"{task.entry.label} or a metric cannot be sent to the workers ({error}). Create that object "
                    "inside the function that uses it."
                ) from error
    return [
        client.submit(
            _work,
            data[id(task.e)],
            code[id(task.entry)],
            pickle.dumps((task.job.fold, task.job.rng)),
            n_jobs or 1,
            key=f"rrecpy-job-{secrets.token_hex(16)}",
        )
        for task in tasks
    ]


def _work(data: _Parcel, code: _Parcel, fold: bytes, n_jobs: int) -> tuple[Outcome | Failure, dict[str, str]]:
    """Unpickling for each job means that a retry starts from the same random state as the first try."""
    e, (algorithm, request, named) = pickle.loads(data.content), pickle.loads(code.content)
    for spec in named:
        settings = {name: getattr(spec, name) for name in inspect.signature(register_algorithm).parameters}
        register_algorithm(**settings)(spec.train)
    job = Job(algorithm, *pickle.loads(fold))
    return run_task(lambda: attempt(e, job, request), title="", n_jobs=n_jobs, progress=False), versions()


def _fetch(future: Any) -> tuple[Outcome | Failure, dict[str, str]]:
    try:
        return future.result()
    except (Exception, asyncio.CancelledError) as error:
        return Failure.of(error), {}
    finally:
        future.release()
