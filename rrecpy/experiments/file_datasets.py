"""The data sets of an experiment file: read, filtered, split and given their protocol."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from rrecpy.data.k_core import k_core
from rrecpy.data.ratings import Ratings
from rrecpy.data.sample import sample_ratings
from rrecpy.experiments.blame import blaming
from rrecpy.experiments.file_keys import (
    arguments_of,
    existing_path,
    path_at,
    require_known,
    typed,
)
from rrecpy.reading.define import define_data, keywords
from rrecpy.reading.movielens import load_movielens
from rrecpy.reading.read import read_candidates, read_ratings, read_table
from rrecpy.splits.eval_model import EvalModel
from rrecpy.splits.given import given_split
from rrecpy.splits.holdouts import crossfold, holdout
from rrecpy.splits.kfold import eval_model
from rrecpy.splits.temporal import time_split
from rrecpy.splits.with_protocol import with_protocol

READ_OPTIONS = (*keywords(read_ratings), *keywords(define_data))
SPLITS: dict[str, Callable[..., EvalModel]] = {
    split.__name__: split for split in (crossfold, eval_model, holdout, time_split, given_split)
}
_STEPS = ("k_core", *SPLITS, "with_protocol")


def dataset_of(key: str, table: Any, folder: Path, seed: int) -> EvalModel:
    """The evaluation model that the table at `key` stands for."""
    table = {"path": table} if isinstance(table, str) else typed(key, table, dict)
    require_known(key, table, ("path", "movielens", "sample", *READ_OPTIONS, *_STEPS))
    name, *others = [name for name in SPLITS if name in table] or ["crossfold"]
    if others:
        raise ValueError(f"{key} has both {name} and {others[0]}. Give each split a data set of its own.")
    split, split_key = SPLITS[name], f"{key}.{name}"
    arguments = {"seed": seed} | arguments_of(split_key, table.get(name, {}), split, skip=1)
    options = {option: table[option] for option in READ_OPTIONS if option in table}
    data = _ratings(key, table, options, folder)
    if "k_core" in table:
        sizes = table["k_core"] if isinstance(table["k_core"], dict) else {"users": table["k_core"]}
        sizes = arguments_of(f"{key}.k_core", sizes, k_core, skip=1)
        with blaming(f"{key}.k_core"):
            data = k_core(data, **sizes)
    for part in ("test", "validation"):
        if part in arguments:
            arguments[part] = _read(f"{split_key}.{part}", arguments[part], options, folder)
    rules = dict(arguments_of(f"{key}.with_protocol", table.get("with_protocol", {}), with_protocol, skip=1))
    for place, given, part, read in (
        (split_key, arguments, "folds", read_table),
        (f"{key}.with_protocol", rules, "candidates", _candidates),
    ):
        if isinstance(given.get(part), str):
            path = existing_path(f"{place}.{part}", given[part], folder)
            with blaming(f"{place}.{part}"):
                given[part] = read(path)
            data = replace(data, sources=(*data.sources, str(path)))
    with blaming(split_key):
        e = split(data, **arguments)
    with blaming(f"{key}.with_protocol"):
        return with_protocol(e, **rules) if rules else e


def _candidates(path: Path) -> pd.DataFrame:
    """A column headed item, or what `read_candidates` reads."""
    with suppress(ValueError):
        if list((table := read_table(path)).columns) == ["item"]:
            return table
    return read_candidates(path)


def _ratings(key: str, table: dict[str, Any], options: dict[str, Any], folder: Path) -> Ratings:
    if "sample" in table:
        require_known(key, table, ("sample", *_STEPS))
        arguments = arguments_of(f"{key}.sample", table["sample"], sample_ratings)
        with blaming(f"{key}.sample"):
            return sample_ratings(**arguments)
    if "movielens" in table:
        require_known(key, table, ("movielens", "path", *_STEPS))
        path = path_at(f"{key}.path", table["path"], folder) if "path" in table else None
        with blaming(f"{key}.movielens"):
            return load_movielens(table["movielens"], path)
    if "path" not in table:
        raise ValueError(f'{key}.path is missing. Name the ratings file, as in path = "ratings.csv".')
    return _read(f"{key}.path", table["path"], options, folder)


def _read(key: str, name: Any, options: dict[str, Any], folder: Path) -> Ratings:
    path = existing_path(key, name, folder)
    with blaming(f"{key.removesuffix('.path')}, reading {name}"):
        return read_ratings(path, **options)
