"""Writing a table as CSV or Parquet."""

import csv
import gzip
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.runtime.checks import import_extra
from rrecpy.runtime.text_safety import spreadsheet_safe

SUFFIXES = (".csv", ".csv.gz", ".parquet")
_CSV_ROWS = 100_000


def write_table(table: pd.DataFrame, path: Path, suffix: str) -> None:
    """Write `table` in the format of one of `SUFFIXES`. In CSV, text stays text for a spreadsheet."""
    if suffix == ".parquet":
        import_extra("pyarrow", "parquet")
        table.to_parquet(path, index=False)
        return
    # DataFrame.to_csv formats every cell, which takes several times as long: most columns have few values.
    with gzip.open(path, "wb", compresslevel=1) if suffix == ".csv.gz" else open(path, "wb") as file:
        file.write(f"{','.join(_fields(table.columns.to_series()))}\n".encode())
        for start in range(0, len(table), _CSV_ROWS):
            columns = [_fields(column) for _, column in table.iloc[start : start + _CSV_ROWS].items()]
            file.write(("\n".join(map(",".join, zip(*columns, strict=True))) + "\n").encode())


def _fields(column: pd.Series) -> list[str]:
    codes, distinct = pd.factorize(column)
    if column.dtype.kind in "biuf":
        texts = list(map(repr, distinct.tolist()))
    else:
        texts = list(map(_quoted, spreadsheet_safe(pd.DataFrame({"cell": distinct}))["cell"]))
    return np.array([*texts, ""], object)[codes].tolist()


def _quoted(cell: Any) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([cell])
    return line.getvalue().removesuffix("\r\n")
