"""Refusing work that cannot fit, before anything is allocated."""

from rrecpy.runtime.cgroups import memory_limit
from rrecpy.runtime.threads import jobs_at_once

# The shares of the memory for one piece of work, and for that piece in all the folds that run at once.
_SHARE, _SHARE_OF_ALL = 0.5, 0.8


def total_memory() -> float:
    """The bytes that the machine, or the container or batch job, has."""
    import psutil

    return min(psutil.virtual_memory().total, memory_limit())


def require_memory(size: float, what: str, alternative: str) -> None:
    """Raise MemoryError, with the estimate and the alternative, if `size` bytes are past the limit."""
    if size < 1e8:
        return
    total, jobs, need = total_memory(), jobs_at_once(), f"{what} needs about {size / 1e9:,.1f} GB"
    if size > _SHARE * total:
        raise MemoryError(
            f"{need}; the limit is {_SHARE * total / 1e9:,.1f} GB, half of this machine's memory. {alternative}"
        )
    if size * jobs > _SHARE_OF_ALL * total:
        raise MemoryError(
            f"{need} for each of the {jobs} folds that run at once, and this machine has {total / 1e9:,.1f} GB. "
            f"Pass n_jobs={int(_SHARE_OF_ALL * total // size)}, or: {alternative}"
        )
