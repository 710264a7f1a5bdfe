"""Where a table starts among a file's first rows, and whether it starts with names."""

import re
from collections import Counter

from rrecpy.reading.names import is_a, role_of
from rrecpy.reading.numbers import NOT_GIVEN, NUMBER, counted, shown
from rrecpy.reading.options import Options
from rrecpy.reading.table import EMPTY

Row = list[str]


def names_ids(row: Row) -> bool:
    """Whether a row names both a user and an item column, and holds no value."""
    return {"user", "item"} <= set(map(role_of, row[:50])) and not any(map(NUMBER.fullmatch, row))


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells in a row; of equally common ones, that of the lowest row."""
    return Counter(len(row) for row in reversed(rows) if any(row)).most_common(1)[0][0]


def find_start(rows: list[Row], options: Options) -> tuple[int, Row | None, tuple[str, ...]]:
    """The position of the first row of data, the names above it if any, and a note on skipped titles and comments."""
    if not (filled := [index for index, row in enumerate(rows) if any(row)]):
        raise ValueError(EMPTY)
    width = usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    # A header is one short above rows that end in a separator, or above R's row names.
    one_short = not any(row[-1] for row in regular) or len({row[0] for row in regular}) == len(regular)
    widths = {width, width - one_short}
    # A single row that starts with a lone # may be a header; several are comments.
    marked = [index for index in filled if rows[index][0] in ("#", "%")]
    comments = marked if len(marked) > 1 else []
    untitled = [index for index in filled if index not in comments and not _is_title(rows[index], widths)] or filled
    named = [index for index in filled[:30] if names_ids(rows[index]) and options.header is not False]
    # A title such as "User ratings, by movie" can pass for names, but is seldom as wide as the table.
    first = min(named, key=lambda index: len(rows[index]) not in widths) if named else untitled[0]
    if first > untitled[0] and sum(bool(NUMBER.fullmatch(cell)) for cell in rows[untitled[0]]) >= 2:
        first = untitled[0]  # Names below data are a repeated header, which is reported where it stands.
    body = [rows[index] for index in filled if index > first]
    if rows[first][0] in ("#", "%") and len(rows[first]) == width + 1:
        rows = [*rows[:first], rows[first][1:]]  # Names in a comment, as NumPy's savetxt writes them.
    has_header = _is_header(rows[first], body, options) if options.header is None else options.header
    titles = [" ".join(filter(None, rows[index])) for index in filled if index < first]
    notes = (f"Skipped {counted(len(titles), 'line')} above the table, from {shown(titles[0])}.",) if titles else ()
    return first + has_header, rows[first] if has_header else None, notes


def _is_title(row: Row, widths: set[int]) -> bool:
    cells = list(filter(None, row))
    fits = len(row) in widths or (not row[-1] and len(row) - 1 in widths)
    if row[0].startswith(("#", "%")) and (not fits or len(row[0].split()) > 1):
        return True
    if NUMBER.fullmatch(cells[0]) or (any(map(NUMBER.fullmatch, row[1:3])) and len(row) <= max(widths)):
        return False
    is_prose = len(row) < max(widths) and " " in row[0] and len(row) < 4
    return len(cells) == 1 or not fits or is_prose


def _is_header(row: Row, body: list[Row], options: Options) -> bool:
    marks = NOT_GIVEN | set(options.missing)
    columns = [[cells[at] for cells in body if at < len(cells)] for at in range(min(len(row), 50))]
    words = [cell.lower() not in marks and not NUMBER.fullmatch(cell) for cell in row]
    chosen = [name for name in options.columns.values() if isinstance(name, str | list)]
    if chosen or names_ids(row) or _numbers_the_columns(row, body):
        return True
    if any(word and cell in column for word, cell, column in zip(words, row, columns, strict=False)):
        return False
    given = [[bool(NUMBER.fullmatch(cell)) for cell in column if cell.lower() not in marks] for column in columns]
    numeric = [at for at, are_numbers in enumerate(given) if row[at] and 2 * sum(are_numbers) > len(are_numbers)]
    has_role = any(role_of(cell) and len(cell) > 1 for cell in row) and not any(map(NUMBER.fullmatch, row))
    words_above_numbers = bool(numeric) and all(words[at] for at in numeric)
    return words_above_numbers or has_role or _labels_a_matrix(row, body, options.layout)


def _numbers_the_columns(row: Row, body: list[Row]) -> bool:
    """Whether the row is the 0, 1, 2 that pandas writes above unnamed columns."""
    if len(row) < 2 or row != [str(position) for position in range(len(row))]:
        return False
    if len(row) > 3 or any(cells[0] and not NUMBER.fullmatch(cells[0]) for cells in body):
        return True
    # In a file sorted by user, the same user's other ratings follow.
    if len(row) == 3 and not any(cells[0] == "0" for cells in body[:1]):
        remedy = "Pass header=False if it is a rating, or header=True."
        raise ValueError(f"The first row is 0, 1, 2, which could be a rating or the columns' numbers. {remedy}")
    return False


def _labels_a_matrix(row: Row, body: list[Row], layout: str | None) -> bool:
    """Whether the row holds a corner and then item ids, numbers among them."""
    while len(row) > 1 and not row[0] and not any(cells[0] for cells in body):
        row, body = row[1:], [cells[1:] or [""] for cells in body]
    corner, labels = row[0], [cell for cell in row[1:] if cell]
    if layout == "long" or not labels or not body:
        return False
    if corner and (is_a("row label", corner) or role_of(corner) in ("user", "item")) and len(corner) > 1:
        return not any(cells[0] == corner for cells in body)
    if len(row) > 4 and "user" in map(role_of, labels) and len(set(row)) == len(row):
        return True
    if corner.isdecimal() and all(len(cells) > len(row) and not cells[0].isdecimal() for cells in body):
        return True  # R leaves the corner out.
    if len(set(labels)) < len(row[1:]) - (not row[-1]) or not all(map(str.isdecimal, labels)):
        return False
    firsts = [cells[0] for cells in body]
    if not corner:
        return all(firsts) and len(set(firsts)) == len(firsts)
    ids = list(map(int, labels))
    values = [float(cell.replace(",", ".")) for cells in body for cell in cells[1:50] if NUMBER.fullmatch(cell)]
    highest, guessing = max(values, default=0), layout is None and len(row) < 5
    counts_up = len(ids) > 3 and ids == list(range(ids[0], ids[0] + len(ids)))
    if not guessing and ((counts_up and not corner.isdecimal()) or (max(ids) > 2 * highest and highest <= 100)):
        return True
    stars = all(re.fullmatch(r"(\d([.,]\d+)?|10|NA)?", cell) for cell in firsts) and 0 < highest <= 10
    if stars and corner.isdecimal() and (min(int(corner), *ids) > 10 or (counts_up and ids[0] == int(corner) + 1)):
        remedy = "Pass header=True, layout='wide' if it names the items of a matrix, or header=False."
        raise ValueError(f"The first row, {', '.join(row[:5])}, could hold item ids or ratings. {remedy}")
    return False
