"""Delimited text as a table, with ids kept as they were written."""

import re
from itertools import islice

import numpy as np
import pandas as pd

from rrecpy.reading.files.header import HEAD_ROWS, Row, find_start, names_ids, usual_width
from rrecpy.reading.files.hints import Hints
from rrecpy.reading.files.pieces import QUOTE_THEM, Body, too_many
from rrecpy.reading.files.separator import SPACES, STAND_IN, find_separator, split_rows
from rrecpy.reading.files.text import Content, Text, as_text
from rrecpy.reading.numbers import GROUPED, refuse
from rrecpy.reading.table import EMPTY, Table, blank

# Files with tabs often quote nothing, so a cell such as "Heroes" (live) owns its quotes.
_QUOTED_WORDS = re.compile(rb'"(?<![^\t\n]")[^"\t\n]+"(?!") *[^\s][^\t\r\n]*')
_PLAIN_NUMBER = re.compile(r"(-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]+)?)?")


def read_delimited(content: Content, hints: Hints) -> Table:
    """The table in a text file."""
    text, sep = _with_separator(as_text(content, hints.encoding), hints.sep)
    head = list(islice(split_rows(text.lines(), sep), HEAD_ROWS))
    start = find_start([cells for _, cells in head], hints)
    rows = [cells for _, cells in head[start.row :]]
    if not any(map(any, rows)):
        raise ValueError(EMPTY)
    skipped = head[start.row][0]
    names = _with_corner(start.names, rows, next(islice(text.lines(), skipped, None)))
    width = usual_width(rows) if names is None else len(names)
    body = Body(text, sep, skipped, max(width, *map(len, rows)), _has_long_decimals(rows))
    textual = set(range(body.width)) if hints.options.decimal == "," else _text_columns(rows, sep)
    cells, padded = body.parse(textual)
    for column in range(width, body.width):
        refuse(~blank(cells.pop(column)), too_many(width), lambda row: f"at {body.locate(row)}", QUOTE_THEM)

    def exact(columns: list[int]) -> list[pd.Series]:
        kept = all(column in textual or (cells[column].dtype == np.int64 and not padded) for column in columns)
        source = cells if kept else body.parse(textual | set(columns))[0]
        return [_checked_ids(source[column], body) for column in columns]

    header, notes = None if names is None else pd.Index(names), (*text.notes, *start.notes)
    return Table(cells, header, body.locate, written=True, records=True, exact=exact, notes=notes)


def _with_separator(text: Text, sep: str | None) -> tuple[Text, str]:
    """The separator, and the text with whatever parsers cannot take rewritten."""
    lines = list(islice(filter(str.strip, text.lines()), 2 * HEAD_ROWS))
    if not lines:
        raise ValueError(EMPTY)
    sep = {r"\s+": SPACES, r"\t": "\t"}.get(sep, sep) if sep else find_separator(lines)
    content = text.content
    if len(sep.encode()) > 2:
        content, sep = bytes(content).replace(sep.encode(), STAND_IN.encode()), STAND_IN
    escaped_end = rb'\\""(%s|\r?$)' % re.escape(sep.encode())
    if text.quoted and content.find(b"\\") >= 0 and re.search(escaped_end, content, re.MULTILINE):
        # Quotes inside values are escaped with a backslash here, where the standard doubles them.
        content = re.sub(rb'\\([\\"])', lambda found: b'""' if found[1] == b'"' else b"\\", content)
    if text.quoted and sep == "\t":
        content = _QUOTED_WORDS.sub(lambda cell: b'"%s"' % cell[0].replace(b'"', b'""'), content)
    return text._replace(content=content), sep


def _with_corner(names: Row | None, rows: list[Row], first_line: str) -> Row | None:
    """R writes no name above its row names, which it puts in quotes."""
    if names is None or any(len(row) != len(names) + 1 for row in rows) or not any(row[-1] for row in rows):
        return names
    are_row_names = len({row[0] for row in rows}) == len(rows)
    return ["", *names] if are_row_names and (first_line.startswith('"') or not names_ids(names)) else names


def _text_columns(rows: list[Row], sep: str) -> set[int]:
    """The columns that the first rows already show not to be plain numbers."""
    # Where semicolons separate, a point may be a thousands separator.
    return {
        column
        for row in rows
        for column, cell in enumerate(row)
        if not _PLAIN_NUMBER.fullmatch(cell) or (sep == ";" and GROUPED["."].fullmatch(cell))
    }


def _has_long_decimals(rows: list[Row]) -> bool:
    """Whether numbers have more digits than the parser's quick conversion gets exactly right."""
    return any(len(cell) > 15 and "." in cell and _PLAIN_NUMBER.fullmatch(cell) for row in rows for cell in row)


def _checked_ids(ids: pd.Series, body: Body) -> pd.Series:
    """Ids with any separator inside their quotes restored, unless a stray quote swallowed lines into one."""
    if not body.text.quoted or ids.dtype.kind != "O":
        return ids
    codes, distinct = pd.factorize(ids)
    texts = [text.replace(f"{STAND_IN} ", body.sep) for text in distinct.tolist()]
    refuse(
        np.array([*("\n" in text for text in texts), False])[codes],
        "Some ids run over several lines, as after a quote that is not closed",
        lambda row: f"at {body.locate(row)}",
        "Close or remove the quote.",
    )
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object)))
