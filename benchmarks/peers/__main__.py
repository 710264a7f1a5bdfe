"""Measure each chosen workload on each chosen case, and keep the report up to date."""

import sys
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from . import report
from .cases import CASES
from .launch import Limits, launch
from .libraries import interpreter
from .options import parse
from .workloads import WORKLOADS


def _library(name: str, side: str) -> str:
    return WORKLOADS[name].call(side).library


def _measure(case: str, name: str, side: str, options: Namespace, scratch: Path) -> report.Record:
    if side == "peer" and case in WORKLOADS[name].slow_cases and not options.slow:
        return {"problem": "not run without --slow"}
    folds = scratch / f"{case}.npz"
    if not folds.exists():
        CASES[case].folds(options.data).save(folds)
    library = _library(name, side)
    return launch(
        interpreter(library, options.cache, options.python),
        [name, side, str(folds), str(options.repeats)],
        Limits(options.timeout, options.memory),
        options.output / "logs" / f"{case}.{name}.{library}.log",
    )


def _run(options: Namespace) -> report.Measurements:
    sides = [options.only] if options.only else report.SIDES
    # Install first, so that a set-up fault shows at once and not minutes in.
    for library in sorted({_library(name, side) for _, name in options.pairs for side in sides}):
        interpreter(library, options.cache, options.python)
    (options.output / "logs").mkdir(parents=True, exist_ok=True)
    preamble = report.describe_machine()
    earlier = report.read(options.against) if options.against else {}
    if earlier:
        preamble += f" Only the {options.only} side is from this run, so the ratios are a rough guide."
    measurements: report.Measurements = {}
    with TemporaryDirectory() as scratch:
        for case, name in options.pairs:
            both = measurements[case, name] = earlier.get((case, name), {})
            for side in sides:
                result = both[side] = _measure(case, name, side, options, Path(scratch))
                report.write(measurements, preamble, options.output)
                outcome = result.get("problem") or f"{result['seconds']:.4f} s, {result['quality']:.4f}"
                print(f"{case} {name} {_library(name, side)}: {outcome}", file=sys.stderr)
    return measurements


def main() -> int:
    options = parse()
    try:
        measurements = _run(options)
    except KeyboardInterrupt:
        print(f"Stopped. What had finished is in {options.output}", file=sys.stderr)
        return 130
    print((options.output / report.MARKDOWN_NAME).read_text(encoding="utf-8"))
    print(f"Tables and logs are in {options.output}", file=sys.stderr)
    return int(any("problem" in sides.get("rrecpy", {}) for sides in measurements.values()))


if __name__ == "__main__":
    sys.exit(main())
