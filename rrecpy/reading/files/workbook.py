"""The cells in use on one sheet of an xlsx workbook."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.reading.files.archives import choose, require_within_limit
from rrecpy.reading.files.header import Row, find_start, names_ids
from rrecpy.reading.files.text import HEAD_ROWS
from rrecpy.reading.options import Options
from rrecpy.reading.table import Table
from rrecpy.runtime.checks import import_extra
from rrecpy.runtime.values import Array

_LONGEST_GAP = 100


def read_workbook(content: bytes, options: Options) -> Table:
    """The table on the only sheet, or on the one whose header names users and items."""
    book = import_extra("openpyxl", "excel").load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    heads = {sheet.title: _head(_grid(sheet, HEAD_ROWS, len(content))) for sheet in book.worksheets}
    filled = [name for name, head in heads.items() if head or name == options.member]
    likely = [name for name in filled if options.member is None and any(map(names_ids, heads[name]))]
    name = choose(likely or filled or list(heads)[:1], options.member, "sheet")
    grid = _grid(book[name], None, len(content))
    start, header, notes = find_start(_head(grid), options)
    named = dict(zip(grid.columns, header or (), strict=False))
    names = None if header is None else pd.Index([named.get(column, "") for column in range(max(named) + 1)])
    table = Table(grid.iloc[start:].reset_index(drop=True), names, written=True, records=True)
    notes = (f"Read sheet {name!r}.", *notes)
    return replace(table, locate=lambda row: f"row {grid.index[start + row] + 1} of sheet {name!r}", notes=notes)


def _grid(sheet: Any, last_row: int | None, file_size: int) -> pd.DataFrame:
    sheet.reset_dimensions()  # The size that a sheet declares counts stray and merely formatted cells.
    rows = {}
    for number, row in enumerate(sheet.iter_rows(max_row=last_row)):
        if cells := {at: cell.value for at, cell in enumerate(row) if cell.value is not None and cell.data_type != "e"}:
            rows[number] = cells
    index, columns = _spanned(list(rows)), _spanned(sorted(set().union(*rows.values())))
    require_within_limit(8 * len(index) * len(columns), file_size)
    return pd.DataFrame([rows.get(number, {}) for number in index], index, columns, dtype=object)


def _spanned(used: list[int]) -> Array:
    """The positions up to the last one used, without long gaps."""
    gaps = np.diff(used, prepend=-1).astype(int)
    return np.flatnonzero(np.repeat(gaps <= _LONGEST_GAP, gaps) | np.isin(np.arange(gaps.sum()), used))


def _head(grid: pd.DataFrame) -> list[Row]:
    return [[str(cell).strip() for cell in row] for row in grid.iloc[:HEAD_ROWS].to_numpy(object, na_value="")]
