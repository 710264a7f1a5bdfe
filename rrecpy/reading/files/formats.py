"""Unpacking a file and handing it to the library for its format, which its first bytes tell."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import warnings
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from rrecpy.reading.files.delimited import read_delimited
from rrecpy.reading.files.header import HEAD_ROWS, find_start, names_ids
from rrecpy.reading.files.hints import Hints
from rrecpy.reading.files.lists import read_lists
from rrecpy.reading.files.text import Content
from rrecpy.reading.table import EMPTY, Table, as_table
from rrecpy.runtime.checks import import_extra

_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
# Mapping a large file spares a copy that would take a good part of the time to parse it.
_MAPPED_FROM = 1 << 24
_R_STARTS = (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0\0", b"A\n2\n", b"A\n3\n")
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "This is an old or encrypted Excel file. Save it as .xlsx or .csv.",
    b"%%MatrixMarket": "This is a Matrix Market file. Use define_data(scipy.io.mmread(path)).",
    b'{"': "This is JSON. Load it with pandas.read_json and pass the frame to define_data.",
    b'[{"': "This is JSON. Load it with pandas.read_json and pass the frame to define_data.",
}


def parse_file(path: Any, hints: Hints) -> Table:
    """The table in a file, given as a path or already open."""
    if isinstance(path, str | os.PathLike):
        file = Path(path).expanduser()
        if file.is_dir():
            raise IsADirectoryError(f"{file} is a folder. Give the path of the ratings file in it.")
        return _parse(_content(file), hints)
    if not hasattr(path, "read"):
        raise TypeError(f"Expected a path, not {type(path).__name__}. For data in memory, call define_data.")
    content = path.read()
    if isinstance(content, str):
        return _parse(content.encode(), replace(hints, encoding="utf-8"))
    return _parse(content, hints)


def _content(file: Path) -> Content:
    with file.open("rb") as stream:
        if file.stat().st_size > _MAPPED_FROM:
            with suppress(OSError):  # Not every file system can map a file.
                return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        return stream.read()


def _parse(content: Content, hints: Hints) -> Table:
    opening = content[:40]
    try:
        for start, opener in _COMPRESSIONS.items():
            if opening.startswith(start):
                with opener(io.BytesIO(content)) as stream:
                    return _parse(stream.read(), hints)
        if opening.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return _zip(bytes(content), hints)
    # XML parsers raise a kind of SyntaxError for a broken workbook.
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, SyntaxError) as error:
        raise ValueError(f"The compressed file is damaged or incomplete ({error}). Get it again.") from error
    if hints.format == "adjacency" or (hints.format == "candidates" and opening.startswith(b"(")):
        return read_lists(content, hints)
    if opening.startswith(b"PAR1") and content[-4:] == b"PAR1":
        return as_table(import_extra("pyarrow.parquet", "parquet").ParquetFile(io.BytesIO(content)).read())
    if opening.startswith(_R_STARTS):
        return _r_object(bytes(content), hints)
    for start, advice in _FOREIGN.items():
        if b"".join(opening.split()).startswith(start):
            raise ValueError(advice)
    return read_delimited(content, hints)


def _zip(content: bytes, hints: Hints) -> Table:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return _workbook(content, hints)
        files = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        clutter = (".", "readme", "licen")
        name = hints.choose([name for name in files if not Path(name).name.lower().startswith(clutter)], "file")
        table = _parse(archive.read(name), replace(hints, member=None))
    return replace(table, notes=(f"Read {name!r} from the zip.", *table.notes))


def _workbook(content: bytes, hints: Hints) -> Table:
    import_extra("openpyxl", "excel")
    sheets = pd.read_excel(io.BytesIO(content), None, header=None, dtype=object, na_filter=False)
    heads = {
        name: [[str(cell).strip() for cell in row] for row in grid[:HEAD_ROWS].to_numpy()]
        for name, grid in sheets.items()
        if not grid.empty
    }
    if not heads:
        raise ValueError(EMPTY)
    likely = [name for name, head in heads.items() if hints.member is None and any(map(names_ids, head))]
    name = hints.choose(likely or list(heads), "sheet")
    start = find_start(heads[name], hints)
    return Table(
        sheets[name][start.row :].reset_index(drop=True),
        None if start.names is None else pd.Index(start.names),
        lambda row: f"row {start.row + row + 1} of sheet {name!r}",
        written=True,
        records=True,
        notes=(f"Read sheet {name!r}.", *start.notes),
    )


def _r_object(content: bytes, hints: Hints) -> Table:
    rdata = import_extra("rdata", "r")
    with warnings.catch_warnings():
        # It warns of each R class that it reads as the parent class, such as a tibble as a data frame.
        warnings.simplefilter("ignore", UserWarning)
        is_workspace = content.startswith(b"RD")
        parsed = rdata.parser.parse_data(content, extension=".rda" if is_workspace else ".rds")
        found = rdata.conversion.convert(parsed)
    objects = found if is_workspace else {"": found}
    tables = {str(name): value for name, value in objects.items() if getattr(value, "ndim", 0) == 2}
    if not tables:
        raise ValueError("The R file holds no matrix or data frame. In R, save one: saveRDS(as.matrix(x), f).")
    value = tables[hints.choose(list(tables), "object")]
    if isinstance(value, pd.DataFrame):
        return as_table(value)
    # R counts from 1, and a matrix's unlabelled users and items are known there by those numbers.
    return replace(as_table(value), first_id=1)
