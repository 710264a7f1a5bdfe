"""Which separator a text uses, and its rows split as pandas will split them."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile, islice

from rrecpy.reading.files.header import Row, names_ids, usual_width
from rrecpy.reading.files.text import HEAD_ROWS
from rrecpy.reading.numbers import NUMBER

SPACES = " "
# Parsers take one character, so a longer separator is replaced by this one.
STAND_IN = "\x1f"
_CANDIDATES = ("\t", "::", ";", "|", ",", SPACES)


def delimiter(sep: str) -> str:
    """The single character that parsers split on."""
    return sep if len(sep.encode()) == 1 else STAND_IN


def split_rows(lines: Iterable[str], sep: str) -> Iterator[tuple[int, Row]]:
    """Each row that is not a blank line: the number of lines before it, and its cells."""
    if sep == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif delimiter(sep) != sep:
        lines = (line.replace(sep, STAND_IN) for line in lines)
    # The csv module refuses very long cells, such as what follows a quote that is never closed.
    reader, before = csv.reader(lines, delimiter=delimiter(sep), skipinitialspace=True), 0
    with suppress(csv.Error):
        for cells in reader:
            if len(cells) > 1 or "".join(cells).strip(" \t"):
                yield before, [cell.strip() for cell in cells]
            before = reader.line_num


def find_separator(lines: list[str]) -> str:
    """The separator that makes the most sense of a file's first lines."""
    lines = list(islice(filter(str.strip, lines), 2 * HEAD_ROWS))
    splits = {sep: [row for _, row in islice(split_rows(lines, sep), HEAD_ROWS) if any(row)] for sep in _CANDIDATES}
    usable = {sep: rows for sep, rows in splits.items() if rows and (usual_width(rows) > 1 or _merit(rows)[0])}
    # Spaces also occur inside values and around other separators, so they count only as a last resort.
    if SPACES in usable and len(usable) > 1 and not _spaces_compete(usable):
        del usable[SPACES]
    if lines and not usable:
        remedy = "Ratings need a user and an item in each row; pass sep= if another separator is between them."
        raise ValueError(f"Found only one column, starting with {lines[0].strip()[:60]!r}. {remedy}")
    best = max(usable, key=lambda sep: _merit(usable[sep]), default=",")
    # Jester's ratings have two tabs between values.
    doubled = best == "\t" and all(len(row) == 5 and all(row[:3:2]) and not any(row[1::2]) for row in usable[best])
    return 2 * best if doubled else best


def _merit(rows: list[Row]) -> tuple[bool, int, int]:
    width = usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    numbers = sum(bool(NUMBER.fullmatch(cell)) for row in regular for cell in row[:50])
    return any(map(names_ids, rows[:30])), numbers, len(regular)


def _spaces_compete(usable: dict[str, list[Row]]) -> bool:
    """Whether spaces give a regular table, while other marks are decimal commas or parts of ids."""
    rows, rivals = usable[SPACES], {sep: split for sep, split in usable.items() if sep != SPACES}
    named = any(_merit(split)[0] for split in rivals.values())
    if "\t" in rivals or named or usual_width(rows) < 3 or not _is_regular(rows):
        return False
    regular = {sep for sep, split in rivals.items() if _is_regular(split)}
    commas = [cell for row in rows[len(rows) // 2 :] for cell in row if "," in cell]
    decimal_commas = all(NUMBER.fullmatch(cell) and not cell.endswith(",") for cell in commas)
    return _merit(rows)[0] or not regular or (regular == {","} and decimal_commas)


def _is_regular(rows: list[Row]) -> bool:
    """Whether, below any titles, rows are equally wide and no cell ends inside a pair of quotes."""
    width = usual_width(rows)
    table = list(dropwhile(lambda row: len(row) != width, rows))
    cut = any(' "' in cell and cell.rpartition(' "')[2].count('"') % 2 == 0 for row in table for cell in row)
    return all(len(row) == width for row in table) and (width > 2 or not cut)
