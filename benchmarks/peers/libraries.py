"""The peers' pinned releases, and the virtual environments that hold them."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Library:
    distribution: str
    version: str
    environment: str = "others"


PEERS = {
    "lenskit": Library("lenskit", "2026.4.0", environment="lenskit"),  # alone, as it brings PyTorch
    "surprise": Library("scikit-surprise", "1.1.5"),
    "cornac": Library("cornac", "3.0.1"),
    "cmfrec": Library("cmfrec", "3.5.1.post14"),
    "myfm": Library("myfm", "0.5.0"),
    "irspack": Library("irspack", "0.5.2"),
    "implicit": Library("implicit", "0.7.3"),
    "recometrics": Library("recometrics", "0.1.6.post13"),
    # Apart, as RecTools holds NumPy back.
    "ranx": Library("ranx", "0.3.21", environment="evaluators"),
    "rectools": Library("rectools", "0.19.0", environment="evaluators"),
    "pytrec_eval": Library("pytrec-eval-terrier", "0.5.11", environment="evaluators"),
}
_WORKER_NEEDS = ["numpy", "pandas", "scipy", "threadpoolctl"]
_VERSION_CHECK = "import sys; sys.exit(sys.version_info < (3, 12, 5))"


def _base_python(chosen: str | None) -> str:
    for name in [chosen] if chosen else [sys.executable, "python3.13", "python3.12"]:
        path = shutil.which(name)
        if path and subprocess.run([path, "-c", _VERSION_CHECK], capture_output=True).returncode == 0:
            return path
    raise SystemExit("The peers' environments need Python 3.12.5 or later: give one with --python.")


def _installer(python: Path) -> list[str | Path]:
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    return [uv, "pip", "install", "--python", python] if uv else [python, "-m", "pip", "install"]


def interpreter(library: str, cache: Path, base_python: str | None) -> Path:
    """The Python that has `library`, installing its environment if that is missing or out of date."""
    if library not in PEERS:
        return Path(sys.executable)
    name = PEERS[library].environment
    pins = [f"{peer.distribution}=={peer.version}" for peer in PEERS.values() if peer.environment == name]
    requirements = pins + _WORKER_NEEDS
    folder = cache / name
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    receipt = folder / "installed.txt"
    if python.exists() and receipt.exists() and receipt.read_text().split() == requirements:
        return python
    create: list[str | Path] = [_base_python(base_python), "-m", "venv", "--clear", folder]
    print(f"Installing {', '.join(pins)} in {folder}", file=sys.stderr)
    for command in (create, [*_installer(python), *requirements]):
        if subprocess.run(command).returncode:
            raise SystemExit(f"Could not make {folder}; see above. Some peers need a C and a C++ compiler.")
    receipt.write_text("\n".join(requirements))
    return python
