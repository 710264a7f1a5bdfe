"""Take one measurement in this process: `worker WORKLOAD LIBRARY FOLDS REPEATS RESULT`."""

import json
import platform
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_info

from .folds import Folds, Run
from .libraries import PEERS
from .workloads import WORKLOADS, Workload

# A run this long gains nothing from a full warm-up or from repeats.
SLOW_SECONDS = 2.0
WARM_UP_SHAPE = (300, 500)


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    quality: float


def _variants(workload: Workload, library: str) -> list[Callable[[Folds], Run]]:
    module = import_module(f"{__package__}.adapters.{library}")
    if library not in PEERS:
        return [partial(module.prepare, workload=workload)]
    adapter = getattr(module, workload.peer.name)
    return [partial(adapter, **workload.peer.settings, **variant) for variant in workload.peer_variants]


def _time(run: Run) -> Timing:
    started, cpu_started = time.perf_counter(), time.process_time()
    quality = float(run())
    return Timing(time.perf_counter() - started, time.process_time() - cpu_started, quality)


def _timings(prepare: Callable[[Folds], Run], folds: Folds, repeats: int, compiles: bool) -> list[Timing]:
    """Every run gets new inputs, so that none profits from what an earlier one cached on them."""
    # A small input might not reach every kernel that has to be compiled.
    prepare(folds if compiles else folds.corner(*WARM_UP_SHAPE))()
    first = _time(prepare(folds))
    if first.seconds >= SLOW_SECONDS:
        return [first]
    kept = [first] if compiles else []  # else it was the full warm-up
    return kept + [_time(prepare(folds)) for _ in range(repeats - len(kept))]


def _peak_megabytes() -> float | None:
    """Linux only. `getrusage` will not do: its peak starts from the parent's."""
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024 if status.exists() else None


def _software(library: str) -> str:
    names = [PEERS[library].distribution] if library in PEERS else [library, "numba"]
    versions = [f"{name} {metadata.version(name)}" for name in [*names, "numpy", "scipy"]]
    blas = {
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')} kernel)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    return ", ".join([*versions, f"Python {platform.python_version()}", *sorted(blas)])


def measure(workload: Workload, library: str, folds: Folds, repeats: int) -> dict[str, Any]:
    variants = _variants(workload, library)
    idle = _peak_megabytes()
    attempts = [_timings(prepare, folds, repeats, compiles=library not in PEERS) for prepare in variants]
    timings = min(attempts, key=lambda runs: statistics.median(run.seconds for run in runs))
    seconds, cpu_seconds, quality = map(statistics.median, zip(*timings, strict=True))
    return {
        "seconds": seconds,
        "cores": cpu_seconds / seconds,
        "quality": quality,
        "runs": len(timings),
        "peak_mb": _peak_megabytes(),
        "idle_mb": idle,
        "software": _software(library),
    }


if __name__ == "__main__":
    name, library, folds_file, repeats, result_file = sys.argv[1:]
    result = measure(WORKLOADS[name], library, Folds.load(Path(folds_file)), int(repeats))
    Path(result_file).write_text(json.dumps(result))
