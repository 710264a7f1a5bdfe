"""Delimited text, parsed by pandas in pieces on every core, with ids kept as they were written."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import pandas as pd

from rrecpy.data.files.header import HEAD_ROWS, Row, find_start, names_ids, usual_width
from rrecpy.data.files.hints import Hints
from rrecpy.data.files.separator import SPACES, STAND_IN, delimiter, find_separator, split_rows
from rrecpy.data.numbers import GROUPED, refuse
from rrecpy.data.table import EMPTY, Table, blank
from rrecpy.runtime.threads import run_tasks

PIECE_BYTES = 1 << 22
# Left to choose among all code pages, the detector often takes a few Western accents for another script.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_PLAIN_NUMBER = re.compile(r"(-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d+)?)?")


def read_delimited(content: bytes, hints: Hints) -> Table:
    """The table in a text file."""
    content, notes = _as_utf8(content, hints.encoding)
    lines = list(islice(_lines(content), 2 * HEAD_ROWS))
    if not any(map(str.strip, lines)):
        raise ValueError(EMPTY)
    sep = SPACES if hints.sep == r"\s+" else hints.sep or find_separator(lines)
    if b"\\" in content and re.search(rb'\\""(%s|\r?$)' % re.escape(sep.encode()), content, re.MULTILINE):
        # Quotes inside values are escaped with a backslash here, where the standard doubles them.
        content = re.sub(rb'\\([\\"])', lambda found: b'""' if found[1] == b'"' else b"\\", content)
    head = list(islice(split_rows(_lines(content), sep), HEAD_ROWS))
    start = find_start([cells for *_, cells in head], hints)
    body = [cells for *_, cells in head[start.row :]]
    if not any(map(any, body)):
        raise ValueError(EMPTY)
    skipped = head[start.row][0]
    names = _with_corner(start.names, body, next(islice(_lines(content), skipped, None)))
    width = usual_width(body) if names is None else len(names)
    text = _Text(content, sep, skipped, max(width, *map(len, body)), _has_long_decimals(body))
    as_text = set(range(text.width)) if hints.options.decimal == "," else _text_columns(body, sep)
    cells, padded = text.parse(as_text)
    for column in range(width, text.width):
        refuse(~blank(cells.pop(column)), _too_many(width), lambda row: f"at {text.locate(row)}", _QUOTE_THEM)

    def exact(columns: list[int]) -> pd.DataFrame:
        safe = all(
            column in as_text or (cells[column].dtype == np.int64 and not padded) for column in columns
        )
        return text.checked_ids((cells if safe else text.parse(as_text | set(columns))[0])[columns])

    header = None if names is None else pd.Index(names)
    return Table(cells, header, text.locate, True, True, exact=exact, notes=(*notes, *start.notes))


_QUOTE_THEM = "Put quotes around values that contain the separator, or pass the right one as sep=."


def _too_many(width: int) -> str:
    return f"Some rows have more than the table's {width} values"


@dataclass(frozen=True)
class _Text:
    """UTF-8 text whose rows start after `skipped` lines."""

    content: bytes
    sep: str
    skipped: int
    width: int
    long_decimals: bool

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Each row with its line number. This is slow, and serves only to explain errors."""
        for before, _, cells in split_rows(islice(_lines(self.content), self.skipped, None), self.sep):
            yield self.skipped + before + 1, cells

    def locate(self, row: int) -> str:
        found = next(islice(self.rows(), row, None), None)
        return f"data row {row + 1}" if found is None else f"line {found[0]}"

    def parse(self, as_text: set[int]) -> tuple[pd.DataFrame, bool]:
        """The cells, and whether some number may have lost a leading zero or sign."""
        start = sum(len(line.encode()) for line in islice(_lines(self.content), self.skipped))
        try:
            pieces = run_tasks(
                lambda span: self._parse_piece(self.content[span[0] : span[1]], as_text),
                pairwise(self._cuts(start)),
                title="Reading",
                n_jobs=None,
                progress=None,
            )
        except pd.errors.ParserError as error:
            raise self._explained(error) from None
        frames, padded = zip(*pieces, strict=True)
        return pd.concat(frames, ignore_index=True), any(padded)

    def checked_ids(self, ids: pd.DataFrame) -> pd.DataFrame:
        """Id columns, unless a stray quote has swallowed lines into one."""
        if b'"' not in self.content:
            return ids
        for column in ids.select_dtypes(object):
            distinct = ids[column].dropna().unique()
            refuse(
                ids[column].isin([text for text in distinct if "\n" in text]).to_numpy(),
                "Some ids run over several lines, as after a quote that is not closed",
                lambda row: f"at {self.locate(row)}",
                "Close or remove the quote.",
            )
            if any(STAND_IN in text for text in distinct):
                ids = ids.copy()
                ids[column] = ids[column].str.replace(self._stand_in().decode(), self.sep)
        return ids

    def _cuts(self, start: int) -> Iterator[int]:
        """Offsets of line starts about a piece apart, none of them inside quotes."""
        end, quotes, quoted = start, 0, b'"' in self.content
        yield start
        while 0 < (cut := self.content.find(b"\n", end + PIECE_BYTES) + 1) < len(self.content):
            quotes += self.content.count(b'"', end, cut) if quoted else 0
            end = cut
            if quotes % 2 == 0:
                yield cut
        yield len(self.content)

    def _stand_in(self) -> bytes:
        # Replacing is quicker when lengths are equal, and the parser skips the spaces.
        return STAND_IN.encode().ljust(len(self.sep.encode()))

    def _parse_piece(self, piece: bytes, as_text: set[int]) -> tuple[pd.DataFrame, bool]:
        mark = delimiter(self.sep)
        if mark != self.sep:
            piece = piece.replace(self.sep.encode(), self._stand_in())
        # pandas takes the width from the first row, and silently makes an index of any cells too many there.
        piece = mark.join("0" * self.width).encode() + b"\n" + piece
        frame = pd.read_csv(
            io.BytesIO(piece),
            sep=r"\s+" if self.sep == SPACES else mark,
            header=None,
            dtype=dict.fromkeys(as_text, object),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            low_memory=False,
            float_precision="round_trip" if self.long_decimals else None,
        )
        return frame[1:], _has_padded_integers(piece, mark)

    def _explained(self, error: Exception) -> ValueError:
        rows = [(line, len(cells)) for line, cells in self.rows()]
        if long := [line for line, width in rows if width > self.width]:
            return ValueError(
                f"{_too_many(self.width)}: {len(long):,} in all, the first at line {long[0]}. {_QUOTE_THEM}"
            )
        where = f" at or just after line {rows[-1][0]}" if rows else ""
        return ValueError(f"A quote opens{where} and is never closed. Close or remove it. ({error})")


def _as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text in UTF-8 with no byte-order mark, and a note if the encoding was a guess."""
    notes = []
    if encoding is None:
        from charset_normalizer import from_bytes

        # Of pure ASCII, the start tells as much as the whole.
        evidence = content[:4096] if content.isascii() else content
        encoding = getattr(
            from_bytes(evidence, cp_isolation=_ENCODINGS, threshold=1).best(), "encoding", "utf_8"
        )
        if not encoding.startswith("utf"):
            notes.append(f"Decoded as {encoding}; pass encoding= if the ids look wrong.")
    try:
        if not (codecs.lookup(encoding).name == "utf-8" and content.isascii()):
            content = content.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"Cannot read the file as {encoding} text ({error}). Pass the right encoding=."
        ) from None
    if b"\0" in content:
        raise ValueError("The file is not text, xlsx, Parquet or R data. If it is text, pass its encoding=.")
    if b"\r" in content and content.count(b"\r") != content.count(b"\r\n"):
        content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.removesuffix(b"\x1a"), notes


def _lines(content: bytes) -> Iterator[str]:
    return map(bytes.decode, io.BytesIO(content))


def _with_corner(names: Row | None, body: list[Row], first_line: str) -> Row | None:
    """R writes no name above its row names, which it puts in quotes."""
    if names is None or any(len(row) != len(names) + 1 for row in body) or not any(row[-1] for row in body):
        return names
    are_row_names = len({row[0] for row in body}) == len(body)
    return ["", *names] if are_row_names and (first_line.startswith('"') or not names_ids(names)) else names


def _text_columns(body: list[Row], sep: str) -> set[int]:
    """The columns that the first rows already show not to be plain numbers."""
    # Where semicolons separate, a point may be a thousands separator.
    return {
        column
        for row in body
        for column, cell in enumerate(row)
        if not _PLAIN_NUMBER.fullmatch(cell) or (sep == ";" and GROUPED["."].fullmatch(cell))
    }


def _has_long_decimals(body: list[Row]) -> bool:
    """Whether numbers have more digits than the parser's quick conversion gets exactly right."""
    return any(
        len(cell) > 15 and "." in cell and _PLAIN_NUMBER.fullmatch(cell) for row in body for cell in row
    )


def _has_padded_integers(piece: bytes, mark: str) -> bool:
    """Whether any cell starts like 007, +7 or -0, which parse to integers that print otherwise."""
    text = np.frombuffer(piece + b"\n", np.uint8)
    digit = text - np.uint8(ord("0")) < 10
    before, first = text[:-2], text[1:-1]
    starts = (before == ord(mark)) | (before <= ord('"'))
    zero = first == ord("0")
    if b"+" in piece and (starts & (first == ord("+"))).any():
        return True
    if (
        b"-" in piece
        and (starts & (first == ord("-")) & (text[2:] == ord("0")))[:-1][text[3:] != ord(".")].any()
    ):
        return True
    # A zero after a space inside a cell is the hour of a date, or the like.
    padded = np.flatnonzero(starts & zero & digit[2:])
    return bool(((before[padded] != ord(" ")) | (mark == SPACES) | ~digit[padded - 1]).any())
