"""A file's bytes as UTF-8 with line feeds, copied only if they are not that already."""

import math
import mmap
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rrecpy.data.blocks import in_blocks

Content = bytes | mmap.mmap
# In order of preference. Ids are too unlike prose for the detector's own ranking, which takes a few Western
# accents for another script, and UTF-8 symbols for Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


class Text(NamedTuple):
    """The bytes, whether they hold any quote, and a note if their encoding was a guess."""

    content: Content
    quoted: bool
    notes: tuple[str, ...] = ()

    def lines(self) -> Iterator[str]:
        """Each line with its ending."""
        start = 0
        while start < len(self.content):
            end = self.content.find(b"\n", start) + 1 or len(self.content)
            yield self.content[start:end].decode()
            start = end


class _Survey(NamedTuple):
    beyond_ascii: bool
    nul: bool
    quote: bool
    lone_return: bool


def as_text(content: Content, encoding: str | None) -> Text:
    """Decode a file and even out its line ends."""
    found, notes = _survey(content), []
    if found.beyond_ascii or encoding is not None:
        if encoding is None:
            from charset_normalizer import from_bytes

            matches = from_bytes(bytes(content), cp_isolation=_ENCODINGS, threshold=math.inf)
            encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")
            if not encoding.startswith("utf"):
                notes.append(f"Decoded as {encoding}; pass encoding= if the ids look wrong.")
        try:
            content = str(content, encoding).removeprefix("\ufeff").encode()
        except (UnicodeError, LookupError) as error:
            raise ValueError(f"Cannot read the file as {encoding} ({error}). Pass the right encoding=.") from None
        found = _survey(content)
    if found.nul:
        raise ValueError(
            "The file holds NUL bytes, so it is damaged, or in a format other than text, xlsx, Parquet and "
            "R data, or UTF-16 without a byte-order mark. For that, pass encoding='utf-16-le'."
        )
    if found.lone_return:
        content = bytes(content).replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # DOS programs end a file with Ctrl-Z.
    return Text(content[:-1] if content[-1:] == b"\x1a" else content, found.quote, (*notes,))


def _survey(content: Content) -> _Survey:
    everything = np.frombuffer(content, np.uint8)

    def survey(block: slice) -> _Survey:
        part, after = everything[block], everything[block.start + 1 : block.stop + 1]
        returns = part[: len(after)] == ord("\r")
        lone_return = returns.any() and (returns & (after != ord("\n"))).any()
        return _Survey(part.max(initial=0) > 127, part.min(initial=1) == 0, ord('"') in part, bool(lone_return))

    return _Survey(*map(any, zip(*in_blocks(survey, len(everything), 1 << 20), strict=True)))
