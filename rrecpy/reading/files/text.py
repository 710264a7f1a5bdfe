"""A file's bytes as UTF-8 with line feeds, copied only if they are not that already."""

import mmap
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rrecpy.runtime.blocks import in_blocks

Content = bytes | mmap.mmap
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


def decoded(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that it was in."""
    from charset_normalizer import from_bytes

    # Ids are not prose, so the library gets no sample to judge: it goes by the byte-order mark and what decodes.
    encoding = encoding or (
        from_bytes(content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False)[0].encoding
    )
    try:
        return str(content, encoding).removeprefix("\ufeff"), encoding
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"Cannot read the file as {encoding} ({error}). Pass the right encoding=.") from None


def as_text(content: Content, encoding: str | None) -> Text:
    """Decode a file and even out its line ends."""
    notes = []
    if encoding or np.frombuffer(content, np.uint8).max(initial=0) > 127:
        text, used = decoded(bytes(content), encoding)
        content = text.encode()
        if not encoding and not used.startswith("utf"):
            notes.append(f"Decoded as {used}; pass encoding= if the ids look wrong.")
    if content.find(b"\0") >= 0:
        raise ValueError(
            "The file holds NUL bytes, so it is damaged, or in a format other than text, xlsx, Parquet and "
            "R data, or UTF-16 without a byte-order mark. For that, pass encoding='utf-16-le'."
        )
    if content.find(b"\r") >= 0 and _has_lone_return(content):
        content = bytes(content).replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # DOS programs end a file with Ctrl-Z.
    return Text(content[:-1] if content[-1:] == b"\x1a" else content, content.find(b'"') >= 0, (*notes,))


def _has_lone_return(content: Content) -> bool:
    """Parsers take Windows line ends as they are, which spares a copy."""
    cells = np.frombuffer(content, np.uint8)
    own, after = cells[:-1], cells[1:]
    return any(in_blocks(lambda at: ((own[at] == ord("\r")) & (after[at] != ord("\n"))).any(), len(own), 1 << 20))
