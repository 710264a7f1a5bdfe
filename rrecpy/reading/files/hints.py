"""What the caller said about a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rrecpy.reading.options import Options
from rrecpy.runtime.checks import suggestion

_RATINGS_NAME = re.compile(r"(.*/)?([^/]*rating[^/]*|u\.data|[^/]*\.inter)", re.IGNORECASE)


@dataclass(frozen=True)
class Hints:
    """The keywords of `read_ratings`. None leaves a matter to be worked out."""

    sep: str | None
    encoding: str | None
    header: bool | None
    member: str | None
    options: Options
    format: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.header, bool | None):
            raise ValueError(
                f"header must be True (the table starts with names) or False, not {self.header!r}. "
                "Titles above the table are skipped anyway."
            )
        if self.sep is not None and (not isinstance(self.sep, str) or not self.sep.strip('"\r\n')):
            raise ValueError(f"sep must be the text between two values, such as ';', not {self.sep!r}.")

    def choose(self, names: Sequence[str], kind: str) -> str:
        """The part of a file that holds the ratings: as `member` says, the only one, or the one so named."""
        if self.member is not None:
            found = [name for name in names if self.member in (name, name.rpartition("/")[2])]
        else:
            found = list(names) if len(names) == 1 else list(filter(_RATINGS_NAME.fullmatch, names))
        if len(found) == 1:
            return found[0]
        problem = f"Cannot tell which {kind} holds the ratings."
        if self.member is not None:
            problem = f"member={self.member!r} does not pick out one {kind}.{suggestion(self.member, names)}"
        listed = ", ".join(map(repr, names[:20])) or "nothing"
        raise ValueError(f"{problem} Pass member= with one of: {listed}.")
