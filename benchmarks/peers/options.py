"""The command line."""

import argparse
import os
from datetime import datetime
from pathlib import Path

import psutil

from .cases import CASES
from .report import CSV_NAME, SIDES
from .workloads import WORKLOADS

_LARGE = [name for name, case in CASES.items() if case.is_large]
_USUAL = [name for name, case in CASES.items() if case.by_default and not case.is_large]


def _fits(workload: str, case: str) -> bool:
    if WORKLOADS[workload].case or CASES[case].is_large:
        return WORKLOADS[workload].case == case
    return CASES[case].has_ratings or WORKLOADS[workload].metric != "RMSE"


def _absolute(text: str) -> Path:
    return Path(text).expanduser().resolve()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.peers", description="Time rrecpy and its peers on the same folds."
    )
    add = parser.add_argument
    files = ", ".join(dict.fromkeys(case.file for case in CASES.values() if case.file))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "rrecpy-peers")
    memory = 0.75 * psutil.virtual_memory().total / 2**30
    add("--data", type=_absolute, required=True, help=f"folder with {files}")
    add("--workloads", nargs="+", choices=WORKLOADS, help="default: all that fit the cases")
    add("--cases", nargs="+", choices=CASES, help=f"default: {' '.join(_USUAL)}, or the workloads' own")
    add("--large", dest="cases", action="store_const", const=_LARGE, help=f"short for --cases {' '.join(_LARGE)}")
    add("--only", choices=SIDES, help="measure one side only")
    add("--against", type=_absolute, help="with --only: an earlier run's folder, to supply the other side")
    add("--slow", action="store_true", help="also run the peers that take minutes (svdpp's on larger cases)")
    add("--repeats", type=int, default=5, help="runs behind a quick workload's median (default: %(default)s)")
    add("--timeout", type=float, default=600, help="seconds for each process (default: %(default)s)")
    add("--memory", type=float, default=memory, help="GB for each process (default: %(default).0f)")
    add("--output", type=_absolute, help="folder for the results (default: a new one in the cache)")
    add("--cache", type=_absolute, default=str(cache), help="for peers' environments (default: %(default)s)")
    add("--python", help="Python 3.12.5 or later, to make those environments from")
    return parser


def parse() -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args()
    if min(options.repeats, options.timeout, options.memory) <= 0:
        parser.error("--repeats, --timeout and --memory must be above 0")
    if options.against and not (options.only and (options.against / CSV_NAME).is_file()):
        parser.error(f"--against needs --only, and a folder that holds {CSV_NAME}")
    if options.against and options.against == options.output:
        parser.error("--output would overwrite the run that --against reads: choose another folder")
    cases = options.cases or (_USUAL + _LARGE if options.workloads else _USUAL)
    options.pairs = [
        (case, workload)
        for case in dict.fromkeys(cases)
        for workload in dict.fromkeys(options.workloads or WORKLOADS)
        if _fits(workload, case)
    ]
    if not options.pairs:
        parser.error("none of these workloads runs on these cases: leave out --cases")
    for name, _ in options.pairs:
        if not (path := options.data / CASES[name].file).exists():
            parser.error(f"case {name} needs {path}: correct --data, or choose others with --cases")
    options.output = options.output or options.cache / "runs" / f"{datetime.now():%Y%m%d-%H%M%S}"
    return options
