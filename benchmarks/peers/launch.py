"""Run one measurement in a process of its own, within a time and a memory limit."""

import json
import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

_CHECKOUT = Path(__file__).resolve().parents[2]
# These would hold BLAS to an older CPU's kernels, or a library to fewer cores.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "_NUM_THREADS")
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Limits:
    seconds: float
    gigabytes: float


def _watch(process: subprocess.Popen, limits: Limits) -> str | None:
    """Wait for the process to end, or name the limit that it has passed."""
    deadline, usage = time.monotonic() + limits.seconds, psutil.Process(process.pid)
    while process.poll() is None:
        if time.monotonic() > deadline:
            return f"over the time limit of {limits.seconds:g} s"
        with suppress(psutil.NoSuchProcess):
            if usage.memory_info().rss > limits.gigabytes * 2**30:
                return f"over the memory limit of {limits.gigabytes:.3g} GB"
        time.sleep(_POLL_SECONDS)
    return None


def launch(python: Path, arguments: list[str], limits: Limits, log: Path) -> dict[str, Any]:
    """The worker's figures, or only a `problem` that says why there are none."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith(_UNSET)}
    environment["TQDM_DISABLE"] = "1"
    with TemporaryDirectory() as scratch, log.open("w") as output:
        result = Path(scratch, "result.json")
        command = [str(python), "-m", f"{__package__}.worker", *arguments, str(result)]
        process = subprocess.Popen(command, cwd=_CHECKOUT, env=environment, stdout=output, stderr=output)
        try:
            passed_limit = _watch(process, limits)
        finally:
            process.kill()
            process.wait()
        if passed_limit:
            return {"problem": passed_limit}
        if process.returncode:
            last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
            return {"problem": f"failed with status {process.returncode}: {last_line[:160]}"}
        return json.loads(result.read_text())
