"""From a file to a data set."""

import os
from dataclasses import replace
from typing import IO, Any

import pandas as pd

from rrecpy.data.ids import encode
from rrecpy.data.ratings import Ratings
from rrecpy.reading.define import define_data, from_table, keywords
from rrecpy.reading.files.formats import parse_file
from rrecpy.reading.files.hints import Hints
from rrecpy.reading.names import role_of
from rrecpy.reading.numbers import refuse
from rrecpy.reading.options import Options, checked_options
from rrecpy.reading.roles import find_roles
from rrecpy.reading.table import Table
from rrecpy.runtime.checks import naming_mistakes, one_of, refuse_unknown


def read_ratings(
    path: str | os.PathLike[str] | IO[Any],
    *,
    format: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    member: str | None = None,
    **options: Any,
) -> Ratings:
    """Read ratings from delimited text, xlsx, Parquet, or R's .rda and .rds, compressed or not.

    The format, separator, header, encoding and columns are worked out from the content. Where a file is
    ambiguous, the error names the keyword that settles it.

    Parameters
    ----------
    path : path or open file
    sep : str, optional
        The separator. By default one of comma, tab, semicolon, bar, "::" and " " (any run of spaces).
    encoding : str, optional
        By default UTF-8, UTF-16, UTF-32 or Windows-1252.
    header : bool, optional
        Whether the table starts with a row of names.
    member : str, optional
        The file in a zip, the sheet in a workbook, or the object in an .rda file, if there are several.
    **options
        Those of `define_data`: minimum, maximum, precision, binary, positive_threshold, layout, user, item,
        rating, timestamp, missing, duplicates, decimal and date_format.

    Returns
    -------
    Ratings
        Its `repr` shows how the file was read and counts whatever was dropped.

    Examples
    --------
    >>> import io
    >>> import rrecpy as rr
    >>> file = io.StringIO("User-ID;ISBN;Book-Rating\\n7;0155061224;4,5\\n9;155061224;3\\n")
    >>> rr.read_ratings(file).to_frame()
       user        item  rating
    0     7  0155061224     4.5
    1     9   155061224     3.0
    """
    refuse_unknown("read_ratings", options, keywords(read_ratings) + keywords(define_data))
    format = None if format is None else one_of("format", format, ["adjacency"])
    checked = checked_options(**options)
    data = from_table(parse_file(path, Hints(sep, encoding, header, member, checked, format)), checked)
    if isinstance(path, str | os.PathLike):
        return replace(data, sources=(os.path.abspath(os.path.expanduser(path)),))
    return data


@naming_mistakes
def read_candidates(path: str | os.PathLike[str] | IO[Any]) -> pd.DataFrame:
    """Read the items that each user is to rank, for `with_protocol(e, candidates=...)`.

    Parameters
    ----------
    path : path or open file
        A table of users and items, or NCF's `.negative` lists (He et al. 2017), in which a line holds
        "(user,test item)" and then the sampled items. The test item is a candidate too.

    Returns
    -------
    pandas.DataFrame
        The columns user and item, in the order of the file.

    Examples
    --------
    >>> import io
    >>> import rrecpy as rr
    >>> rr.read_candidates(io.StringIO("(0,25)\\t1064\\t174\\n"))
       user  item
    0     0    25
    1     0  1064
    2     0   174
    """
    table = parse_file(path, Hints(None, None, None, None, Options(), "candidates")).trimmed()
    return pd.DataFrame({role: _ids(table, at, role) for role, at in find_roles(table, {}, ("user", "item")).items()})


def read_table(path: str | os.PathLike[str] | IO[Any]) -> pd.DataFrame:
    """A table under its own header, with user and item ids as `read_ratings` would give them."""
    table = parse_file(path, Hints(None, None, True, None, Options())).trimmed()
    roles = {column: role_of(table.name(column)) for column in table.columns}
    columns = {at: _ids(table, at, role) if role in ("user", "item") else table.cells[at] for at, role in roles.items()}
    return pd.DataFrame(columns).set_axis(list(map(table.name, table.columns)), axis=1)


def _ids(table: Table, column: int, role: str) -> pd.Index:
    positions, ids = encode(table.id_cells([column])[0], role, table.written)
    refuse(positions < 0, f"Some rows have no {role} id", lambda row: f"at {table.locate(row)}", "Fill them in.")
    return ids.take(positions)
