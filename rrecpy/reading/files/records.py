"""A rating on each line, in the field's own spellings: JSON Lines, Netflix's blocks and Amazon's CSV."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.reading.files.delimited import parse_csv
from rrecpy.reading.files.text import HEAD_ROWS
from rrecpy.reading.names import ROLES, role_of
from rrecpy.reading.numbers import refuse
from rrecpy.reading.options import Options
from rrecpy.reading.table import Table

_ASIN, _REVIEWER = r"B[0-9A-Z]{9}|\d{9}[\dX]", r"A[0-9A-Z]{8,}"
_NOT_RECORDS = "Give a JSON object for each rating. For other JSON, pass what json.load returns to define_data."


def read_json(content: bytes, options: Options) -> Table:
    """Objects, one on each line or all in one array. Prose and nested values are not kept."""
    records = _records(content)
    first = list(islice(records, HEAD_ROWS))
    cells = [cell for record in first for cell in record.items()]
    prose = {key for key, value in cells if len(str(value)) > 80 and not role_of(key)}
    nested = {key for key, value in cells if isinstance(value, dict | list)}
    keys = [key for key in dict(cells) if key not in nested and (key not in prose or key in options.columns.values())]
    if len(keys) < 2:
        raise ValueError(f"The JSON has no users and items. {_NOT_RECORDS}")
    frame = pd.DataFrame([tuple(map(record.get, keys)) for record in chain(first, records)], dtype=object)
    # Integers with gaps would become floats, which cannot hold long ids.
    frame = frame.apply(lambda cells: cells if cells.hasnans else cells.infer_objects())
    return Table(frame, pd.Index(keys), lambda row: f"record {row + 1}", notes=("JSON records.",))


def _records(content: bytes) -> Iterator[dict[str, Any]]:
    for number, line in enumerate([content] if content[:100].lstrip().startswith(b"[") else io.BytesIO(content), 1):
        try:
            found = json.loads(line.decode()) if line.strip() else []
            # Unpacking raises a TypeError for anything but an object.
            yield from ({**record} for record in found) if isinstance(found, list) else [{**found}]
        except (ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"Line {number} is not JSON for ratings ({error}). {_NOT_RECORDS}") from None


def read_netflix(content: bytes, options: Options) -> Table:
    """Blocks of "customer,rating,date" under a line "movie:". The probe and qualifying sets lack ratings."""
    marked = content.replace(b":", b",,,1")  # A fourth cell marks the movies' lines, so all ids parse as numbers.
    try:
        rows = parse_csv(marked, 4, {2: "category"}, skip_blank_lines=False, skipinitialspace=True)
    except pd.errors.ParserError as error:
        raise ValueError(f"These are not Netflix's blocks ({error}). Correct that line.") from None
    is_movie, used = rows[3].notna().to_numpy(), np.flatnonzero(rows[3].isna() & rows[0].notna())
    blocks = np.cumsum(is_movie)[used] - 1
    remedy = "Start each block with a line such as '1:'."
    refuse(blocks < 0, "Some ratings are of no movie", lambda row: f"line {used[row] + 1}", remedy)
    cells = rows.iloc[used, :3].reset_index(drop=True).dropna(axis=1, thresh=min(len(used), 1))
    names = ["item", "user", *(["timestamp"] if "-" in str(cells.iloc[:1, 1:2].to_numpy()) else ROLES[2:])]
    cells = pd.concat([pd.Series(rows[0][is_movie].to_numpy()[blocks]), cells], axis=1, ignore_index=True)
    return Table(cells, pd.Index(names), lambda row: f"line {used[row] + 1}", True, notes=("Netflix's blocks.",))


def with_amazon_names(table: Table, options: Options) -> Table:
    """Amazon's files have no header. Those of 2018 start with the item, those of 2014 with the user."""
    is_bare = table.names is None and table.columns in ([0, 1, 2], [0, 1, 2, 3])
    if not is_bare or options.user is not None or options.item is not None:
        return table

    def holds(column: int, pattern: str) -> bool:
        return bool(table.sample(column).astype(str).str.strip().str.fullmatch(pattern).mean() > 0.9)

    declared = options.format == "amazon" and not holds(0, _REVIEWER)
    if not declared and not (holds(0, _ASIN) and holds(1, _REVIEWER)):
        return table
    names = pd.Index(["item", "user", "rating", "timestamp"])
    return replace(table, names=names, notes=(*table.notes, "Amazon's order: the item comes first."))
