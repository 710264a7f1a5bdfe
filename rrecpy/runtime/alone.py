"""Running users' own code as it would run in their script."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeVar

from rrecpy.runtime.progress import Bar
from rrecpy.runtime.threads import run_tasks, serial_map, thread_count

T = TypeVar("T")
R = TypeVar("R")


def run_tasks_some_alone(
    function: Callable[[T], R],
    tasks: Sequence[T],
    may_share: Sequence[bool],
    *,
    title: str,
    n_jobs: int | None,
    progress: bool | None,
) -> list[R]:
    """`run_tasks`, except for those that may not share the process, since many libraries keep global state.

    They go first, one at a time, on the calling thread and with BLAS as the user has set it.
    """
    __tracebackhide__ = True
    thread_count(n_jobs)
    alone, shared = ([task for task, may in zip(tasks, may_share, strict=True) if may == wanted] for wanted in (0, 1))
    with closing(Bar(title, progress)) as bar:

        def run(place: int) -> R:
            bar.show(place / len(alone))
            return function(alone[place])

        first = iter(serial_map(run, range(len(alone))))
    then = iter(run_tasks(function, shared, title=title, n_jobs=n_jobs, progress=progress) if shared else ())
    return [next(then if may else first) for may in may_share]
