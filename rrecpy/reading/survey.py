"""Survey exports: the time of each response, maybe who gave it, and a column for each item."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from rrecpy.reading.names import USUAL_TOP_RATING, is_a, is_id, role_of
from rrecpy.reading.numbers import is_text, to_numbers
from rrecpy.reading.options import Options
from rrecpy.reading.roles import find_column
from rrecpy.reading.table import Table, blank
from rrecpy.reading.timestamps import looks_like_dates

# Google Forms names a grid's columns "Question [Row]".
_GRID = re.compile(r"(.*?)\s*\[(.+)\]", re.DOTALL)
_RESPONDENT = re.compile(r"\b(name|e-?mail|nickname|username)\b", re.IGNORECASE)


def survey_matrix(table: Table, options: Options) -> Table | None:
    """A survey as a matrix whose first column holds the users; None for any other table."""
    if table.names is None or options.layout not in (None, "wide") or set(options.columns) - {"user"}:
        return None
    # Microsoft Forms numbers its responses before it times them.
    dated = [column for column in table.columns[:2] if looks_like_dates(table.sample([column])[column])]
    if not dated or not (items := _items(table, [c for c in table.columns if c > dated[0]], options)):
        return None
    answered = ~blank(table.cells[dated[0]])
    labels = [c for c in table.columns if role_of(table.name(c)) == "user" or _RESPONDENT.search(table.name(c))]
    labels = [c for c in labels if c not in items and not (blank(table.cells[c]) & answered).any()]
    labels = [c for c in labels if 2 * table.cells[c].nunique() > answered.sum()]
    label = find_column(table, "user", options.user) if options.user is not None else next(iter(labels), None)
    items = {column: name for column, name in items.items() if column != label}
    users = pd.Series(np.cumsum(answered), table.cells.index).where(answered)
    cells = pd.concat([users if label is None else table.id_cells([label])[0], table.cells[list(items)]], axis=1)
    names = pd.Index(["response" if label is None else table.name(label), *items.values()])
    note = f"Survey; ignored {table.listed([c for c in table.columns if c != label and c not in items], 5)}."
    cells.columns = pd.RangeIndex(len(names))
    return replace(table, cells=cells, names=names, exact=None, notes=(*table.notes, note))


def _items(table: Table, columns: list[int], options: Options) -> dict[int, str]:
    """The columns that hold ratings, with their items: a grid's rows, or else the questions answered in stars."""
    grid = {column: found for column in columns if (found := _GRID.fullmatch(table.name(column)))}
    named = {role_of(table.name(column)): column for column in table.columns if column not in grid}
    # A row that names its item is one rating of a long table.
    if "item" in named and ("user" in named or is_text(to_numbers(table.sample([named["item"]])[named["item"]]))):
        return {}
    if len({found[1] for found in grid.values()}) < len(grid):
        distinct = len({found[2] for found in grid.values()}) == len(grid)
        return {column: found[2 if distinct else 0].strip() for column, found in grid.items()}
    roles = [role_of(table.name(column)) for column in table.columns]
    if "rating" in roles or {"user", "item"} <= set(roles):
        return {}
    tops, questions = {}, [c for c in columns if not is_id(table.name(c)) and not is_a("no role", table.name(c))]
    for column, cells in table.sample(questions).items():
        numbers = to_numbers(cells)
        if np.isfinite(numbers).any() or not (is_text(numbers) or _RESPONDENT.search(table.name(column))):
            tops[column] = np.max(numbers, initial=0, where=np.isfinite(numbers) & ~options.is_missing(numbers))
    items = {c: table.name(c) for c, top in tops.items() if top <= max(USUAL_TOP_RATING, options.maximum or 0)}
    return items if len(items) >= max(3, 0.75 * len(tops)) else {}
