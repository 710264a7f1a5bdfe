"""A digest of any value, functions included, that is the same in every process and changes when the value does.

Pickle cannot serve: it stores functions by name, and its bytes vary with the identity and history of objects.
"""

import copyreg
import dis
import hashlib
import os
import sys
from collections.abc import Iterator
from functools import cached_property, reduce
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numba.extending import is_jitted

from rrecpy.algorithms.registry import Spec, own_algorithms
from rrecpy.experiments.versions import library_version
from rrecpy.runtime.checks import plain

_ATOMS = (type(None), type(...), bool, int, float, complex, bytes)
# Code that uses these can reach values that it does not name.
_DYNAMIC = {"globals", "eval", "exec", "__import__"}
# What Python keeps in a class or a module for itself: descriptions, places and caches.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__annotations__", "__firstlineno__"),
    *("__slotnames__", "_abc_impl", "__dataclass_fields__", "__orig_bases__", "__parameters__"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *("__annotate__", "__annotate_func__", "__annotations_cache__"),
}
_CODE_PARTS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_flags"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_exceptiontable"),
)
_HEAP_TYPE = 1 << 9


class Fingerprint(NamedTuple):
    """`digest` stands for the value unless there is an `obstacle`. `named` are the user's algorithms that it names."""

    digest: str
    obstacle: str | None
    named: list[Spec]


def fingerprint(value: Any) -> Fingerprint:
    """Digest `value` and all that it refers to."""
    walk = _Walk()
    own = walk.digest(value)
    digest = walk.digest((own, _surroundings(sorted(walk.texts))))
    return Fingerprint(digest.hex(), walk.obstacle, list(walk.named.values()))


def file_digest(path: str | os.PathLike[str]) -> str:
    """The SHA-256 of a file."""
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _surroundings(texts: list[str]) -> list[bytes]:
    """The environment variables that the texts name, and the files: alone, or in a folder that another names."""
    variables = [repr((name, os.environ[name])) for name in sorted(set(texts).intersection(os.environ))]
    paths = [os.path.expanduser(text) for text in texts if "\0" not in text]
    folders = {path if os.path.isdir(path) else os.path.dirname(path) for path in paths if os.path.exists(path)}
    names = [text.lstrip("/\\") for text in texts if not (os.path.isabs(text) and os.path.exists(text))]
    paths += [os.path.join(folder, name) for folder in sorted(folders - {""}) for name in names]
    files = [file_digest(path) for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]
    return [each.encode() for each in variables + files]


class _Walk:
    def __init__(self) -> None:
        self.obstacle: str | None = None
        self.named: dict[str, Spec] = {}
        self.texts: set[str] = set()
        self._registered = own_algorithms()
        # Holding each value keeps its id from being used again.
        self._seen: dict[int, tuple[Any, bytes]] = {}
        self._depth = 0

    def digest(self, value: Any) -> bytes:
        if type(value) in _ATOMS:
            return hashlib.sha256(repr(value).encode()).digest()
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        # Until it is done, a value that refers to itself finds its depth here.
        self._seen[id(value)] = value, b"%32d" % self._depth
        self._depth += 1
        digest = hashlib.sha256(type(value).__name__.encode())
        try:
            for part in self._parts(value):
                digest.update(part if isinstance(part, memoryview) else self.digest(part))
        except Exception as error:
            self.obstacle = self.obstacle or f"{type(value).__name__}: {error}"
        self._depth -= 1
        self._seen[id(value)] = value, digest.digest()
        return digest.digest()

    def _parts(self, value: Any) -> Any:
        """The values that make up `value`. A memoryview among them is digested as it is."""
        kind = type(value)
        if kind is str or isinstance(value, PurePath):
            return self._text(str(value))
        if kind in (list, tuple):
            return value
        if kind in (dict, MappingProxyType):
            return value.items()
        if kind in (set, frozenset):
            return sorted(map(self.digest, value))
        if kind is np.ndarray or isinstance(value, pd.Index | pd.Series | pd.DataFrame):
            return _table_parts(value)
        if kind is CodeType:
            return [getattr(value, name) for name in _CODE_PARTS]
        if isinstance(value, FunctionType):
            return _function_parts(value)
        if isinstance(value, type):
            return _class_parts(value)
        if isinstance(value, ModuleType):
            return _module_parts(value)
        return _object_parts(value)

    def _text(self, text: str) -> Iterator[Any]:
        """Text may name a registered algorithm, to train or to fall back on."""
        self.texts.add(text)
        yield repr(text).encode()
        if (spec := self._registered.get(plain(text))) is not None:
            self.named[spec.name] = spec
            yield spec


def _table_parts(table: Any) -> list[Any]:
    if isinstance(table, pd.DataFrame):
        return [table.columns, *(column for _, column in table.items())]
    if isinstance(table, pd.Series):
        order = table.dtype if isinstance(table.dtype, pd.CategoricalDtype) else str(table.dtype)
        return [table.name, table.index, order, table.to_numpy()]
    if isinstance(table, pd.Index):
        return [list(table.names), table.to_numpy()]
    if not table.dtype.hasobject:
        cells: Any = np.ascontiguousarray(table).reshape(-1).view(np.uint8).data
    else:
        cells = table.ravel().tolist()
        if all(type(cell) is str for cell in cells):
            cells = repr(cells).encode()
    return [str(table.dtype).encode(), table.shape, cells]


def _function_parts(function: FunctionType) -> list[Any]:
    module = function.__globals__.get("__name__") or "__main__"
    is_of_module = getattr(sys.modules.get(module), "__dict__", None) is function.__globals__
    version = library_version(module) if is_of_module else None
    name = f"{module}.{function.__code__.co_qualname}".encode()
    if version is not None and _lookup(module, function.__code__.co_qualname) is function:
        return [name, version.encode()]
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    state = [function.__defaults__, function.__kwdefaults__, held, vars(function)]
    if version is not None:
        return [name, version.encode(), function.__code__, *state]
    return [function.__code__, *state, *_references(function.__code__, function.__globals__)]


def _references(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The globals that code reads and the modules that it imports, in its inner functions too."""
    if "import_module" in code.co_names:
        raise TypeError(f"{code.co_name} uses import_module()")
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            if step.argval in namespace:
                yield namespace[step.argval]
            elif step.argval in _DYNAMIC:
                raise TypeError(f"{code.co_name} uses {step.argval}()")
        elif step.opname == "IMPORT_NAME":
            level, names = (earlier.argval for earlier in steps[place - 2 : place])
            yield __import__(step.argval, namespace, None, names, level)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _references(constant, namespace)


def _class_parts(kind: type) -> list[Any]:
    version = library_version(kind.__module__)
    is_fixed = not kind.__flags__ & _HEAP_TYPE or _lookup(kind.__module__, kind.__qualname__) is kind
    if version is not None and is_fixed:
        return [f"{kind.__module__}.{kind.__qualname__}".encode(), version.encode()]
    return [kind.__name__.encode(), type(kind), kind.__bases__, _members(kind)]


def _module_parts(module: ModuleType) -> list[Any]:
    if (version := library_version(module.__name__)) is not None:
        return [module.__name__.encode(), version.encode()]
    file = getattr(module, "__file__", None)
    return [file and file_digest(file).encode(), _members(module)]


def _members(owner: Any) -> list[tuple[bytes, Any]]:
    return [(name.encode(), value) for name, value in sorted(vars(owner).items()) if name not in _BOOKKEEPING]


def _object_parts(value: Any) -> list[Any]:
    if is_jitted(value):
        return [value.py_func, value.targetoptions]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if not isinstance(recipe, str):
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]
    # It is pickled by name, as compiled and cached functions are.
    module = sys.modules.get(getattr(value, "__module__", None) or type(value).__module__)
    return [recipe.encode(), getattr(value, "__wrapped__", module)]


def _lookup(module: str, name: str) -> Any:
    return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
