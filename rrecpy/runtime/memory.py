"""Refusing work that cannot fit, before anything is allocated."""

from pathlib import Path

# One request may take this share of the memory; folds that run side by side need the rest.
SHARE = 0.5
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_limit() -> float:
    """The bytes that one piece of work may take."""
    import psutil

    total = psutil.virtual_memory().total
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        total = min(total, int(limit))
    return SHARE * total


def require_memory(size: float, what: str, alternative: str) -> None:
    """Raise MemoryError, with the estimate and the alternative, if `size` bytes are past the limit."""
    if size > 1e8 and size > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs about {size / 1e9:,.1f} GB; the limit is {limit / 1e9:,.1f} GB, "
            f"half of this machine's memory. {alternative}"
        )
