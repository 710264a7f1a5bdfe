"""Saved models: a NumPy .npz archive of arrays, with a JSON tree that says how they make up the model.

The tree names classes and their fields, so both are part of the format. To rename or add one, raise
`FORMAT_VERSION` and migrate older trees in `load_model`; the models in tests/recorded/models must keep loading.
"""

import dataclasses
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from rrecpy.data.ratings import Ratings, Scale
from rrecpy.data.rows import Rows
from rrecpy.models.model import Model
from rrecpy.models.newcomers import checked_model
from rrecpy.runtime.files import replacing
from rrecpy.runtime.values import Array, frozen
from rrecpy.scorers.base import CoreScorer, FunctionScorer, Tuning
from rrecpy.scorers.rating_factors import Ridge

FORMAT = "rrecpy model"
FORMAT_VERSION = 1
_TREE = "tree"


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a trained model to a file, whole or not at all.

    The file holds no pickle, and every later version of rrecpy opens it. It includes the training ratings and
    their ids, which lists and fallbacks need: share it only with those who may see them.

    Parameters
    ----------
    model : Model
        Of a built-in algorithm, tuned or not.
    path : path

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import rrecpy as rr
    >>> model = rr.rrecsys(rr.sample_ratings(), "als", k=5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rr.save_model(model, pathlib.Path(folder, "als.npz"))
    ...     loaded = rr.load_model(pathlib.Path(folder, "als.npz"))
    >>> rr.recommend(loaded).equals(rr.recommend(model))
    True
    """
    writer = _Writer()
    tree = {"format": FORMAT, "version": FORMAT_VERSION, "model": writer.encode(checked_model(model))}
    contents: dict[str, Any] = {_TREE: np.frombuffer(json.dumps(tree).encode(), np.uint8)} | writer.arrays
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **contents)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save_model` wrote. It predicts and recommends exactly as the original did.

    Parameters
    ----------
    path : path

    Returns
    -------
    Model

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import rrecpy as rr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rr.save_model(rr.rrecsys(rr.sample_ratings(), "popular"), pathlib.Path(folder, "popular.npz"))
    ...     rr.load_model(pathlib.Path(folder, "popular.npz")).algorithm
    'popular'
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            # Checksums first: NumPy would act on a damaged array header before the archive could object.
            if zipfile.ZipFile(file).testzip() is not None:
                raise ValueError("a checksum is wrong")
            file.seek(0)
            archive = np.load(file, allow_pickle=False)
            tree = json.loads(archive[_TREE].tobytes())
            if tree["format"] != FORMAT:
                raise ValueError("it has another format")
            if tree["version"] <= FORMAT_VERSION:
                return checked_model(_Reader(archive).decode(tree["model"]))
        except (
            ValueError,
            TypeError,
            LookupError,
            OSError,
            EOFError,
            RuntimeError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise ValueError(
                f"{path} is damaged, or is not a model that save_model wrote ({error}). Restore a copy, or train again."
            ) from None
    raise ValueError(
        f"{path} has format version {tree['version']}, from a newer rrecpy; this one reads up to version "
        f"{FORMAT_VERSION}. Upgrade rrecpy."
    )


def _classes() -> dict[str, type]:
    """All that a file may name, which is why loading one runs no code of its choosing."""
    found: list[type] = [Ratings, Scale, Rows, Ridge, Tuning, Model, CoreScorer]
    for kind in found:
        found.extend(kind.__subclasses__())
    return {
        kind.__name__: kind for kind in found if kind.__module__.startswith("rrecpy.") and kind is not FunctionScorer
    }


class _Writer:
    """Arrays and objects that are used twice are stored once, and load as one."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.classes = _classes()
        self.seen: dict[int, tuple[str, Any]] = {}

    def encode(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) in self.seen:
            return {"same": self.seen[id(value)][0]}
        key = str(len(self.seen))
        self.seen[id(value)] = key, value  # Holding the value keeps its id from being reused.
        return {"key": key} | self._node(value, key)

    def _node(self, value: Any, key: str) -> dict[str, Any]:
        if isinstance(value, np.ndarray) and value.dtype != object:
            self.arrays[key] = value
            return {"array": "writable" if value.flags.writeable else "frozen"}
        if isinstance(value, pd.Index):
            is_plain = isinstance(value.dtype, np.dtype) and value.dtype != object
            return {"index": self.encode(value.to_numpy() if is_plain else value.tolist())}
        if self.classes.get(type(value).__name__) is type(value):
            names = (
                Rows._fields
                if isinstance(value, Rows)
                else [field.name for field in dataclasses.fields(cast(Any, value)) if field.metadata.get("saved", True)]
            )
            return {
                "class": type(value).__name__,
                "fields": {name: self.encode(getattr(value, name)) for name in names},
            }
        if isinstance(value, Mapping):
            return {"dict": {name: self.encode(each) for name, each in value.items()}}
        if isinstance(value, list | tuple):
            return {"list" if isinstance(value, list) else "tuple": [self.encode(each) for each in value]}
        if isinstance(value, CoreScorer):
            raise TypeError(
                "A model of your own algorithm holds a Python function, which no file without pickle can store. "
                "Keep its data, parameters and seed, and train it again."
            )
        raise TypeError(f"A saved model cannot hold {value!r}. Use numbers or text for ids and parameters.")


class _Reader:
    def __init__(self, archive: Any) -> None:
        self.archive, self.classes = archive, _classes()
        self.seen: dict[str, Any] = {}

    def decode(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "same" in node:
            return self.seen[node["same"]]
        self.seen[node["key"]] = self._value(node)
        return self.seen[node["key"]]

    def _value(self, node: dict[str, Any]) -> Any:
        if "array" in node:
            array = self.archive[node["key"]]
            return frozen(array) if node["array"] == "frozen" else array
        if "index" in node:
            return pd.Index(self.decode(node["index"]), tupleize_cols=False)
        if "class" in node:
            return self.classes[node["class"]](**{name: self.decode(each) for name, each in node["fields"].items()})
        if "dict" in node:
            return {name: self.decode(each) for name, each in node["dict"].items()}
        return list(map(self.decode, node["list"])) if "list" in node else tuple(map(self.decode, node["tuple"]))
