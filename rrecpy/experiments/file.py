"""The experiment file: TOML whose keys are the arguments of the functions that it stands for."""

import inspect
import runpy
import tomllib
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from rrecpy.algorithms.parameters import Range
from rrecpy.algorithms.registry import Algorithm, find
from rrecpy.choosing.tuning import tune
from rrecpy.data.ratings import Ratings
from rrecpy.data.sample import sample_ratings
from rrecpy.experiments.blame import blaming
from rrecpy.experiments.experiment import Experiment, checked_experiment
from rrecpy.experiments.outputs import TABLES
from rrecpy.reading.define import define_data, keywords
from rrecpy.reading.files.text import decoded
from rrecpy.reading.movielens import load_movielens
from rrecpy.reading.read import read_ratings
from rrecpy.runtime.checks import suggestion, whole_number
from rrecpy.splits.folds import EvalModel
from rrecpy.splits.holdouts import crossfold, holdout
from rrecpy.splits.kfold import eval_model, given_split
from rrecpy.splits.temporal import time_split

_SETTINGS = keywords(checked_experiment)
_TOP_KEYS = (*_SETTINGS, "seed", "code", "datasets", "algorithms")
READ_OPTIONS = (*keywords(read_ratings), *keywords(define_data))
_SPLITS: dict[str, Callable[..., EvalModel]] = {
    split.__name__: split for split in (crossfold, eval_model, holdout, time_split, given_split)
}
_KINDS: dict[type, str] = {dict: "a table", str: "text in quotes", list: "a list"}


def read_experiment(file: Path, resume: Path | None = None) -> Experiment:
    """Read the file and its data, and check all of it. `resume` takes the place of the file's own."""
    if not file.is_file():
        raise FileNotFoundError(f"There is no experiment file {file}. Write one, or name another with -f.")
    with blaming(str(file)):
        document, folder = _document(file), file.absolute().parent
        settings = {key: document[key] for key in _SETTINGS if key in document}
        settings |= {key: _path(key, document[key], folder) for key in (*TABLES, "resume") if key in document}
        settings |= {"resume": resume} if resume else {}
        code = [_path("code", each, folder) for each in _listed(document.get("code", []))]
        functions = {name: value for path in code for name, value in _run(path).items()}
        if "metrics" in settings:
            settings["metrics"] = [_metric(name, functions) for name in _listed(settings["metrics"])]
        algorithms = _algorithms(document["algorithms"])
        # A fixed default makes a file mean one experiment, which can then be repeated and resumed.
        seed = whole_number("seed", document.get("seed", 0), 0)
        datasets = {
            label: _dataset(f"datasets.{label}", table, folder, seed)
            for label, table in _typed("datasets", document["datasets"], dict).items()
        }
        return checked_experiment(datasets, algorithms, [file, *code], **settings)


def _document(file: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(decoded(file.read_bytes())[0])
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"not valid TOML: {error}. Put text in quotes, give each key once, and write paths with /."
        ) from None
    _require_known("", document, _TOP_KEYS)
    for key in ("datasets", "algorithms"):
        if key not in document:
            raise ValueError(f"{key} is missing. Add at least one table [{key}.LABEL].")
    return document


def _run(path: Path) -> dict[str, Any]:
    """The names that a Python file defines. Running it also registers its algorithms."""
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        raise ValueError(f"code: running {path} raised {type(error).__name__}: {error}") from error


def _metric(name: Any, functions: dict[str, Any]) -> Any:
    is_own = inspect.isfunction(functions.get(_typed("Each of metrics", name, str)))
    return {name: functions[name]} if is_own else name


def _algorithms(tables: Any) -> Any:
    if isinstance(tables, list):
        return [_typed("Each of algorithms", name, str) for name in tables]
    return {
        label: _grid(f"algorithms.{label}", label, {"name": table} if isinstance(table, str) else table)
        for label, table in _typed("algorithms", tables, dict).items()
    }


def _grid(key: str, label: str, table: Any) -> list[Algorithm]:
    """An algorithm for each combination of the values in lists. Each data set's convention checks them later."""
    params = dict(_typed(key, table, dict))
    with blaming(f"{key}.name"):
        spec = find(_typed("It", params.pop("name", label), str))
    search = _search(f"{key}.tune", params.pop("tune")) if "tune" in params else None
    for name, values in params.items():
        if name in _TOP_KEYS and name not in spec.parameters:
            _require_known(key, [name], spec.parameters)
        if values == []:
            raise ValueError(f"{key}.{name} is an empty list. Give at least one value.")
    combinations = product(*map(_listed, params.values()))
    grid = [Algorithm(spec, tuple(zip(params, values, strict=True))) for values in combinations]
    with blaming(f"{key}.tune"):
        return grid if search is None else [tune(algorithm, **search) for algorithm in grid]


def _search(key: str, table: Any) -> dict[str, Any]:
    """The arguments of `tune`. A table in its grid is a `Range`."""
    search = dict(_arguments(key, table, tune, skip=1))
    for name, values in _typed(f"{key}.grid", search.get("grid", {}), dict).items():
        if isinstance(values, dict):
            search["grid"][name] = Range(**_arguments(f"{key}.grid.{name}", values, Range))
    return search


def _dataset(key: str, table: Any, folder: Path, seed: int) -> EvalModel:
    table = {"path": table} if isinstance(table, str) else _typed(key, table, dict)
    _require_known(key, table, ("path", "movielens", "sample", *READ_OPTIONS, *_SPLITS))
    name, *others = [name for name in _SPLITS if name in table] or ["crossfold"]
    if others:
        raise ValueError(f"{key} has both {name} and {others[0]}. Give each split a data set of its own.")
    split, split_key = _SPLITS[name], f"{key}.{name}"
    arguments = {"seed": seed} | _arguments(split_key, table.get(name, {}), split, skip=1)
    options = {option: table[option] for option in READ_OPTIONS if option in table}
    data = _ratings(key, table, options, folder)
    if split is given_split:
        arguments["test"] = _read(f"{split_key}.test", arguments["test"], options, folder)
    if isinstance(arguments.get("folds"), str):
        path = _existing(f"{split_key}.folds", arguments["folds"], folder)
        with blaming(f"{split_key}.folds"):
            arguments["folds"] = _folds(path)
        data = replace(data, sources=(*data.sources, str(path)))
    with blaming(split_key):
        return split(data, **arguments)


def _ratings(key: str, table: dict[str, Any], options: dict[str, Any], folder: Path) -> Ratings:
    if "sample" in table:
        _require_known(key, table, ("sample", *_SPLITS))
        arguments = _arguments(f"{key}.sample", table["sample"], sample_ratings)
        with blaming(f"{key}.sample"):
            return sample_ratings(**arguments)
    if "movielens" in table:
        _require_known(key, table, ("movielens", "path", *_SPLITS))
        path = _path(f"{key}.path", table["path"], folder) if "path" in table else None
        with blaming(f"{key}.movielens"):
            return load_movielens(table["movielens"], path)
    if "path" not in table:
        raise ValueError(f'{key}.path is missing. Name the ratings file, as in path = "ratings.csv".')
    return _read(f"{key}.path", table["path"], options, folder)


def _read(key: str, name: Any, options: dict[str, Any], folder: Path) -> Ratings:
    path = _existing(key, name, folder)
    with blaming(f"{key.removesuffix('.path')}, reading {name}"):
        return read_ratings(path, **options)


def _folds(path: Path) -> pd.DataFrame:
    """Ids are read as text, which keeps their leading zeros."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    return table.apply(lambda column: pd.to_numeric(column) if column.name.lower() == "fold" else column)


def _arguments(key: str, table: Any, function: Callable[..., Any], skip: int = 0) -> dict[str, Any]:
    """`table`, if it holds the parameters of `function` after the first `skip`."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    parameters = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
    _require_known(key, _typed(key, table, dict), [each.name for each in parameters])
    for each in parameters:
        if each.default is each.empty and each.name not in table:
            raise ValueError(f"{key}.{each.name} is missing. Add it.")
    return table


def _require_known(key: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = " It belongs at the top of the file, before any [table]." if name in _TOP_KEYS else ""
            raise ValueError(
                f"{key}{'.' * bool(key)}{name} is not a known key.{hint or suggestion(name, known)} "
                f"Known there: {', '.join(known) or 'none'}."
            )


def _typed(key: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{key} must be {_KINDS[kind]}, not {value!r}.")
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _path(key: str, name: Any, folder: Path) -> Path:
    return folder / Path(_typed(key, name, str)).expanduser()


def _existing(key: str, name: Any, folder: Path) -> Path:
    if not (path := _path(key, name, folder)).exists():
        raise FileNotFoundError(f"{key}: there is no file {path}. Paths start from the experiment file's folder.")
    return path
