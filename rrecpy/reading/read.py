"""From a file to a data set."""

import os
from dataclasses import replace
from typing import IO, Any

from rrecpy.data.ratings import Ratings
from rrecpy.reading.define import define_data, from_table, keywords
from rrecpy.reading.files.formats import read_table
from rrecpy.reading.files.hints import Hints
from rrecpy.reading.options import checked_options
from rrecpy.runtime.checks import refuse_unknown


def read_ratings(
    path: str | os.PathLike[str] | IO[Any],
    *,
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
    checked = checked_options(**options)
    data = from_table(read_table(path, Hints(sep, encoding, header, member, checked)), checked)
    if isinstance(path, str | os.PathLike):
        return replace(data, sources=(os.path.abspath(os.path.expanduser(path)),))
    return data
