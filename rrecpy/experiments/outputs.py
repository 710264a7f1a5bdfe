"""An experiment's files: checked before any training, and written whole."""

import csv
import gzip
import io
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.experiments.blame import blaming
from rrecpy.experiments.fingerprint import file_digest
from rrecpy.experiments.result import ExperimentResult
from rrecpy.runtime.checks import import_extra
from rrecpy.runtime.files import replacing
from rrecpy.runtime.text_safety import spreadsheet_safe

# Each argument, and the result's table that it receives.
TABLES = {"output": "summary", "user_output": "users", "predict_output": "predictions"}
_SUFFIXES = (".csv", ".csv.gz", ".parquet")
_CSV_ROWS = 100_000


def checked_paths(given: Mapping[str, Any], inputs: Iterable[str | Path]) -> dict[str, Path]:
    """The path for each of `TABLES` and `resume` that was given, and for the manifest beside the first table."""
    paths: dict[str, Path] = {}
    for key, path in given.items():
        if path is not None:
            with blaming(key):
                paths[key] = Path(path).expanduser().absolute()
                if key in TABLES and _suffix(paths[key]) == ".parquet":
                    import_extra("pyarrow", "parquet")
    if first := next((paths[key] for key in TABLES if key in paths), None):
        paths["manifest"] = first.with_name(f"{first.name[: -len(_suffix(first))]}.manifest.json")
    taken = [(Path(path), "an input") for path in inputs]
    for key, path in paths.items():
        with blaming(key):
            for other, role in taken:
                # Only the resume folder may have others inside it.
                if (key != "resume" and _holds(path, other)) or (role != "resume" and _holds(other, path)):
                    raise ValueError(f"{path} would replace or clash with {role}, {other}. Choose another path.")
            _require_writable(path, is_folder=key == "resume")
        taken.append((path, key))
    return paths


def write_outputs(result: ExperimentResult, paths: Mapping[str, Path]) -> None:
    """Write the tables and the manifest. No file is replaced until all are written, and the manifest goes last."""
    if "manifest" not in paths:
        return
    with ExitStack() as stack:
        manifest = stack.enter_context(replacing(paths["manifest"]))
        for key, table in TABLES.items():
            if key in paths:
                temporary = stack.enter_context(replacing(paths[key]))
                _write_table(getattr(result, table), temporary, _suffix(paths[key]))
                result.manifest["outputs"][key] = {"path": str(paths[key]), "sha256": file_digest(temporary)}
        manifest.write_text(json.dumps(result.manifest, indent=2) + "\n")


def _suffix(path: Path) -> str:
    for suffix in _SUFFIXES:
        if path.name.lower().endswith(suffix):
            return suffix
    raise ValueError(f"{path.name!r} does not say which format to write. End it in {', '.join(_SUFFIXES)}.")


def _holds(outer: Path, inner: Path) -> bool:
    """Whether `inner` is `outer`, under any name, or lies in it."""
    is_same = outer.exists() and inner.exists() and outer.samefile(inner)
    return is_same or inner.resolve().is_relative_to(outer.resolve())


def _require_writable(path: Path, is_folder: bool) -> None:
    if path.exists() and path.is_dir() != is_folder:
        raise ValueError(f"{path} is a {'file' if is_folder else 'folder'}. Choose another path.")
    folder = next(each for each in (path, *path.parents)[0 if is_folder else 1 :] if os.path.exists(each))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(f"Cannot write in {folder} ({error.strerror}). Choose another path.") from error


def _write_table(table: pd.DataFrame, path: Path, suffix: str) -> None:
    if suffix == ".parquet":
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
