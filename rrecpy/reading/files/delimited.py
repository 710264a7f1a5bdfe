"""Delimited text as a table, with ids kept as they were written."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.reading.files.archives import require_within_limit
from rrecpy.reading.files.header import Row, find_start, names_ids, usual_width
from rrecpy.reading.files.separator import SPACES, STAND_IN, delimiter, find_separator, split_rows
from rrecpy.reading.files.text import HEAD_ROWS, head, lines
from rrecpy.reading.numbers import GROUPED, refuse
from rrecpy.reading.options import Options
from rrecpy.reading.table import EMPTY, Table, blank
from rrecpy.runtime.jit import kernel
from rrecpy.runtime.values import Array

_MANY_COLUMNS = 20
THREADED_BYTES = 10 << 20
# Files with tabs often quote nothing, so a cell such as "Heroes" (live) owns its quotes.
_QUOTED_WORDS = re.compile(rb'"(?<![^\t\n]")[^"\t\n]+"(?!") *[^\s][^\t\r\n]*')
_UNCLOSED = re.compile(rb'"(?<![^\t\n]")(?!(?:[^"\n]|"")*+" *(?![^\t\r\n]))[^\t\r\n]*')
_PLAIN_NUMBER = re.compile(r"(?!-0$)(-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]+)?)?")
# Before version 3.1, pandas gets the last bit of a long decimal right only when asked, and has no threads.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def read_delimited(content: bytes, options: Options) -> Table:
    """The table in a text."""
    sep = {r"\s+": SPACES, r"\t": "\t"}.get(options.sep or "", options.sep) or find_separator(head(content))
    quoted, mark = b'"' in content, delimiter(sep)
    content = content if mark == sep else content.replace(sep.encode(), mark.encode())
    content = _with_standard_quotes(content, mark) if quoted else content
    top = head(content)
    split = list(islice(split_rows(top, mark), HEAD_ROWS))
    start, names, notes = find_start([cells for _, cells in split], options)
    rows = [cells for _, cells in split[start:]]
    if not any(map(any, rows)):
        raise ValueError(EMPTY)
    skipped = split[start][0]
    names = _with_corner(names, rows, top[skipped])
    width, widest = usual_width(rows) if names is None else len(names), max(map(len, rows))
    body = memoryview(content)[len("".join(top[:skipped]).encode()) :]

    def numbered_rows() -> Iterator[tuple[int, Row]]:
        """This reads the text again, so it serves only to explain errors."""
        return ((skipped + at + 1, cells) for at, cells in split_rows(islice(lines(content), skipped, None), mark))

    def locate(row: int) -> str:
        return next((f"line {line}" for line, _ in islice(numbered_rows(), row, None)), f"data row {row + 1}")

    def parse(as_text: set[int]) -> pd.DataFrame:
        dialect = {"sep": r"\s+" if mark == SPACES else mark, "skipinitialspace": b" " in content}
        try:
            cells = parse_csv(body, max(width, widest), dict.fromkeys(as_text, str), **dialect)
        except pd.errors.ParserError as error:
            raise _unsplittable(numbered_rows(), width, str(error)) from None
        if not all(blank(cells.pop(column)).all() for column in range(width, widest)):
            raise _unsplittable(numbered_rows(), width)
        return cells

    def exact(columns: list[int]) -> list[pd.Series]:
        numeric = [cells[column] for column in columns if column not in textual]
        lossy = any(ids.dtype != np.int64 for ids in numeric)
        lossy = lossy or (bool(numeric) and _has_padded_integers(np.frombuffer(body, np.uint8), ord(mark)))
        source = parse(textual | set(columns)) if lossy else cells
        return [_unquoted(source[column], sep, table) if quoted else source[column] for column in columns]

    if any(any(row[width:]) for row in rows):
        raise _unsplittable(numbered_rows(), width)
    # Where semicolons separate, a point may be a thousands separator.
    grouped = {at for row in rows for at, cell in enumerate(row) if sep == ";" and GROUPED["."].fullmatch(cell)}
    spelled = {at for row in rows for at, cell in enumerate(row) if not _PLAIN_NUMBER.fullmatch(cell)}
    textual = set(range(widest)) if options.decimal == "," else grouped | spelled
    cells, header = parse(textual), None if names is None else pd.Index(names)
    table = Table(cells, header, locate, written=True, records=True, exact=exact, notes=notes)
    return table


def parse_csv(body: bytes | memoryview, width: int, types: dict[int, Any], **dialect: Any) -> pd.DataFrame:
    """Rows without a header, in which only an empty cell is missing."""
    if width > _MANY_COLUMNS:  # One long row must not widen millions of short ones.
        require_within_limit(8 * width * bytes(body).count(b"\n"), len(body))
    cells = {"names": range(width), "dtype": types or None, "keep_default_na": False, "na_values": [""]}
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        if len(body) < THREADED_BYTES or _EXACT:
            return pd.read_csv(io.BytesIO(body), **cells, **dialect, **_EXACT)
        # pandas uses every core only on a file, which it maps. Nobody can rewrite a private copy meanwhile.
        with TemporaryDirectory() as folder:
            (copy := Path(folder, "rows")).write_bytes(body)
            return pd.read_csv(copy, **cells, **dialect)


def _with_standard_quotes(content: bytes, mark: str) -> bytes:
    if b"\\" in content and re.search(rb'\\""(%s|\r?$)' % re.escape(mark.encode()), content, re.MULTILINE):
        # Quotes inside values are escaped with a backslash here, where the standard doubles them.
        content = re.sub(rb'\\([\\"])', lambda found: b'""' if found[1] == b'"' else b"\\", content)
    if mark != "\t":
        return content
    content = _QUOTED_WORDS.sub(_quoted, content)
    # Where every line is a whole row, no cell runs over lines, so an unclosed quote is text too.
    if _UNCLOSED.search(content) and len({line.count(b"\t") for line in io.BytesIO(content) if line.strip()}) == 1:
        return _UNCLOSED.sub(_quoted, content)
    return content


def _quoted(cell: re.Match[bytes]) -> bytes:
    return b'"%s"' % cell[0].replace(b'"', b'""')


def _with_corner(names: Row | None, rows: list[Row], first_line: str) -> Row | None:
    """R writes no name above its row names, which it puts in quotes."""
    if names is None or any(len(row) != len(names) + 1 for row in rows) or not any(row[-1] for row in rows):
        return names
    are_row_names = len({row[0] for row in rows}) == len(rows)
    return ["", *names] if are_row_names and (first_line.startswith('"') or not names_ids(names)) else names


def _unquoted(ids: pd.Series, sep: str, table: Table) -> pd.Series:
    """Ids with any separator inside their quotes restored, unless a stray quote swallowed lines into one."""
    if ids.dtype.kind != "O":
        return ids
    codes, distinct = pd.factorize(ids)
    texts = [text.replace(STAND_IN, sep) for text in distinct.tolist()]
    broken = np.array([*("\n" in text for text in texts), False])[codes]
    refuse(broken, "Some ids run over several lines, as after an open quote", table.locate, "Close or remove it.")
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object)))


def _unsplittable(rows: Iterator[tuple[int, Row]], width: int, cause: str = "") -> ValueError:
    line, long = 1, []
    for line, cells in rows:
        long += [line] * any(cells[width:])
    if not long and "EOF inside string" in cause:
        return ValueError(f"A quote opens at or just after line {line} and is never closed. Close or remove it.")
    where = f"{len(long):,} in all, the first at line {long[0]}" if long else cause.strip()
    remedy = "Quote values that hold the separator, or pass the right sep=. For users' lists, pass format='adjacency'."
    return ValueError(f"Some rows have more than the table's {width} values: {where}. {remedy}")


@kernel
def _has_padded_integers(text: Array, mark: int) -> bool:
    """Whether any cell starts like 007, +7 or -0, which parse to integers that print otherwise."""
    found, before, first, second, third = False, text[:-3], text[1:], text[2:], text[3:]
    for at in range(len(before)):
        # Line ends, spaces and quotes all come at or before the quote in ASCII. 07: is an hour.
        starts = (before[at] == np.uint8(mark)) | (before[at] <= ord('"'))
        zero = (first[at] == ord("0")) & (second[at] >= ord("0")) & (second[at] <= ord("9")) & (third[at] != ord(":"))
        minus_zero = (first[at] == ord("-")) & (second[at] == ord("0")) & (third[at] != ord("."))
        found |= starts & (zero | minus_zero | (first[at] == ord("+")))
    return found
