"""Which code is running: rrecpy's own, and that of installed libraries."""

import platform
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

from rrecpy.runtime.source import package_digest

_CORE = ("rrecpy", "numpy", "scipy", "pandas", "numba")


def versions() -> dict[str, str]:
    """The versions that every result depends on."""
    libraries = {name: import_module(name).__version__ for name in _CORE}
    return libraries | {"rrecpy_source": package_digest(), "python": platform.python_version()}


@cache
def library_version(module: str) -> str | None:
    """What identifies the installed code of a module, beyond `versions`; None if it is the user's own."""
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None)
    is_standard = package in sys.stdlib_module_names and (
        file is None or Path(file).is_relative_to(sysconfig.get_path("stdlib")) or not file.endswith(".py")
    )
    if package in _CORE or is_standard:
        return ""
    file = getattr(sys.modules.get(module), "__file__", None) or file
    if package == "__main__" or not {"site-packages", "dist-packages"} & set(Path(file or "").parts):
        return None
    # RECORD has a hash of every installed file, so it also tells two builds of one version apart.
    owners = [metadata.distribution(name) for name in sorted(_distributions().get(package, []))]
    return "".join(owner.version + (owner.read_text("RECORD") or "") for owner in owners) or None


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
