"""Unpacking within a limit, and choosing among the parts of a file."""

import re
from collections.abc import Sequence
from typing import IO

from rrecpy.runtime.checks import suggestion
from rrecpy.runtime.memory import require_memory

# Ratings pack to between a third and a twentieth of their size.
ALWAYS_ALLOWED, GREATEST_RATIO = 250_000_000, 100
_RATINGS_NAME = re.compile(r"(.*/)?([^/]*rating[^/]*|u\.data|[^/]*\.inter)", re.IGNORECASE)


def require_within_limit(size: int, file_size: int) -> None:
    """Refuse content of `size` bytes that is out of all proportion to its file, or to the memory."""
    remedy = "Save the ratings that you need as an uncompressed CSV file, with a row for each."
    if size > (limit := max(ALWAYS_ALLOWED, GREATEST_RATIO * file_size)):
        rule = f"{ALWAYS_ALLOWED / 1e6:.0f} MB or {GREATEST_RATIO} times its size, whichever is more"
        raise ValueError(f"This file expands past its limit of {limit / 1e6:,.0f} MB ({rule}). {remedy}")
    require_memory(size, "Unpacking this file", remedy)


def unpacked(stream: IO[bytes], file_size: int) -> bytes:
    """All of a compressed stream. A long one is measured first, which keeps none of it."""
    if len(content := stream.read(ALWAYS_ALLOWED + 1)) <= ALWAYS_ALLOWED:
        return content
    del content
    require_within_limit(stream.seek(max(ALWAYS_ALLOWED, GREATEST_RATIO * file_size) + 1), file_size)
    stream.seek(0)
    return stream.read()


def choose(names: Sequence[str], member: str | None, kind: str) -> str:
    """The part of a file that holds the ratings: as `member` says, the only one, or the one so named."""
    likely = list(names) if len(names) == 1 else list(filter(_RATINGS_NAME.fullmatch, names))
    found = likely if member is None else [name for name in names if member in (name, name.rpartition("/")[2])]
    if len(found) == 1:
        return found[0]
    problem = f"Cannot tell which {kind} holds the ratings."
    if member is not None:
        problem = f"member={member!r} does not pick out one {kind}.{suggestion(member, names)}"
    raise ValueError(f"{problem} Pass member= with one of: {', '.join(map(repr, names[:20])) or 'nothing'}.")
