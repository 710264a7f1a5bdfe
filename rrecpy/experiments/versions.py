"""Which code is running: rrecpy's own, and that of installed libraries."""

import platform
from importlib import import_module

from rrecpy.runtime.source import package_digest

_CORE = ("rrecpy", "numpy", "scipy", "pandas", "numba")


def versions() -> dict[str, str]:
    """The versions that every result depends on."""
    libraries = {name: import_module(name).__version__ for name in _CORE}
    return libraries | {"rrecpy_source": package_digest(), "python": platform.python_version()}
