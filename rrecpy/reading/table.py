"""Any tabular input as one kind of table, before its meaning is known."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.reading.names import FEW_COLUMNS, role_of
from rrecpy.reading.numbers import to_numbers
from rrecpy.runtime.values import Array

EMPTY = (
    "There are no ratings in the input. Give a table with a row for each rating (user, item, rating) "
    "or a matrix of users by items; sample_ratings() makes data to try things on."
)
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class Table:
    """Cells, with what is known about where they came from."""

    cells: pd.DataFrame  # Its columns are labelled by their positions in the input.
    names: pd.Index | None = None  # The header, by the same positions.
    locate: Callable[[int], str] = "row {} (counting from 0)".format  # Where a row is, such as "line 7".
    written: bool = False  # The cells were typed into a file, so spaces and the type of an id mean nothing.
    records: bool = False  # The input is by its nature more likely a list of records than a matrix.
    first_id: int = 0  # Of the rows and columns of a matrix without labels.
    exact: Callable[[list[int]], list[pd.Series]] | None = None  # Whole ids, where `cells` may hold 007 as 7.
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> list[int]:
        """The positions of the columns in use."""
        return self.cells.columns.tolist()

    def name(self, column: int) -> str:
        """The column's header as text, empty if it has none."""
        return "" if self.names is None else str(self.names[column]).strip()

    def title(self, column: int) -> str:
        """How messages refer to a column."""
        return repr(self.name(column)) if self.name(column) else f"column {column}"

    def listed(self, columns: list[int], most: int = 15) -> str:
        """The titles of several columns."""
        more = f" and {len(columns) - most} more" if len(columns) > most else ""
        return ", ".join(map(self.title, columns[:most])) + more

    def where(self, keep: Array) -> "Table":
        """The rows to `keep`, which messages still find in the input."""
        rows = np.flatnonzero(keep)
        kept = replace(self, cells=self.cells.iloc[rows], locate=lambda row: self.locate(int(rows[row])))
        return replace(kept, exact=lambda columns: [ids.iloc[rows] for ids in self.id_cells(columns)])

    def id_cells(self, columns: list[int]) -> list[pd.Series]:
        """The columns as they must be to serve as ids."""
        return [self.cells[column] for column in columns] if self.exact is None else self.exact(columns)

    def sample(self, column: int) -> pd.Series:
        """Cells from all over a column, enough to tell what it holds."""
        return self.cells[column].iloc[:: max(1, len(self.cells) // _SAMPLE_ROWS)]

    def numbers(self, column: int) -> Array:
        """The column's sample as numbers."""
        return to_numbers(self.sample(column))

    def is_blank(self, column: int) -> bool:
        """Whether a column has neither a name nor a value."""
        return not self.name(column) and all(blank(rows[column]).all() for rows in (self.cells.head(), self.cells))

    def trimmed(self) -> "Table":
        """Without the empty margins that spreadsheets and trailing separators leave."""
        columns = self.columns
        for end in (-1, 0):
            while self.written and columns and self.is_blank(columns[end]):
                columns.pop(end)
        return self if columns == self.columns else replace(self, cells=self.cells[columns])


@dataclass(frozen=True)
class Sparse:
    """A SciPy matrix, with the labels of its rows and columns where it has any."""

    matrix: Any
    first_id: int = 0
    labels: tuple[Any, ...] = (None, None)
    notes: tuple[str, ...] = ()


def blank(cells: pd.Series) -> Array:
    """Where cells are missing or hold only spaces."""
    if cells.dtype.kind not in "OU":
        return cells.isna().to_numpy()
    codes, distinct = pd.factorize(cells)
    return np.array([*(not str(value).strip() for value in distinct.tolist()), True])[codes]


def as_table(data: Any) -> Table:
    """A pandas, Polars or Arrow table, an array, a dict of columns or a list of rows as a `Table`."""
    if isinstance(data, Iterator) and not hasattr(data, "read"):
        data = list(data)
    elif isinstance(data, Mapping) and data and all(isinstance(key, tuple) and len(key) == 2 for key in data):
        data = [(*pair, rating) for pair, rating in data.items()]
    frame = _with_ids_as_columns(_as_frame(data))
    # Unnamed columns count from 0; a pivot's ids may too, but its axis has a name.
    unnamed = frame.columns.equals(pd.RangeIndex(frame.shape[1])) and frame.columns.name is None
    names = None if unnamed else frame.columns
    if isinstance(names, pd.MultiIndex):
        varying = [level for level in range(names.nlevels) if names.get_level_values(level).nunique() > 1]
        if len(varying) > 1:
            raise ValueError("The columns have several levels. Select those of the ratings first.")
        names = names.get_level_values(varying[0] if varying else -1)
    records = isinstance(data, list | tuple) and all(isinstance(row, tuple) for row in data[:1])
    cells = frame.copy(deep=False)
    cells.columns = pd.RangeIndex(frame.shape[1])
    return Table(cells, names, records=records)


def _as_frame(data: Any) -> pd.DataFrame:
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, pd.DataFrame | pd.Series):
        return pd.DataFrame(data, copy=False)
    if library == "polars" and hasattr(data, "lazy"):
        return pd.DataFrame({column.name: _from_polars(column) for column in data.lazy().collect()})
    if library == "pyarrow" and hasattr(data, "schema"):
        # Integers with gaps would otherwise become floats, which cannot hold long ids.
        return data.to_pandas(integer_object_nulls=True)
    if library == "xarray":
        return data.to_pandas().rename_axis(index=None, columns=None)
    if isinstance(data, np.ndarray) and data.ndim != (1 if data.dtype.names else 2):
        raise ValueError(f"An array of ratings needs two dimensions; this one has shape {data.shape}.")
    if isinstance(data, Mapping) and any(isinstance(row, Mapping) for row in data.values()):
        return pd.DataFrame.from_dict(dict(data), orient="index").rename_axis("user")
    if not isinstance(data, Mapping | list | tuple | np.ndarray):
        raise TypeError(f"Expected a table or a matrix, not {type(data).__name__}. To read a file, call read_ratings.")
    try:
        return pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        forms = "equally long columns by name, {user: {item: rating}}, or a list of (user, item), rated or not"
        raise ValueError(f"This {type(data).__name__} is not a table ({error}). Give {forms}.") from None


def _from_polars(column: Any) -> Any:
    # Polars's own to_pandas needs pyarrow, and its to_numpy turns integers with gaps into floats.
    as_objects = column.dtype.is_nested() or (column.dtype.is_integer() and column.null_count())
    return pd.Series(column.to_list(), dtype=object) if as_objects else column.to_numpy()


def _with_ids_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A long table whose index holds users, items or times, with those as columns."""
    if frame.shape[1] > FEW_COLUMNS or frame.columns.name is not None:
        return frame
    in_columns = {role_of(name) for name in frame.columns}
    levels = [name for name in frame.index.names if role_of(name) not in {None, *in_columns}]
    if levels and {"user", "item"} <= in_columns | set(map(role_of, levels)):
        return frame.reset_index(levels)
    return frame.reset_index() if frame.index.nlevels > 1 and not {"user", "item"} <= in_columns else frame
