"""Set the two sides' measurements against each other, as CSV and Markdown."""

import os
import platform
import re
from datetime import UTC, datetime
from math import inf, isnan, nan
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from .cases import CASES
from .workloads import LISTED, QUALITY_TOLERANCE, TOP_N, WORKLOADS

Record = dict[str, Any]
# (case, workload) -> side -> what was measured
Measurements = dict[tuple[str, str], dict[str, Record]]

SIDES = ("rrecpy", "peer")
CSV_NAME = "results.csv"
MARKDOWN_NAME = "results.md"
_FIELDS = ("seconds", "quality", "peak_mb", "idle_mb", "cores", "runs", "problem", "software")
_LEGEND = (
    "Pairs of figures read rrecpy / peer. Ratio is the peer's time over rrecpy's. Quality is met when "
    f"rrecpy's is no worse by more than {QUALITY_TOLERANCE}. RMSE is global and nDCG is at {TOP_N} "
    f"(at {LISTED} for lists made elsewhere). Peak is "
    "the whole process, imports included. Cores is CPU time over elapsed time."
)


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    vectors = next((f" with {name}" for name in ("avx512f", "avx2") if name in text), "")
    return (
        f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC; {model[1] if model else platform.machine()}{vectors}, "
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}; "
        f"load at the start {psutil.getloadavg()[0]:.1f}."
    )


def _compare(case: str, name: str, sides: dict[str, Record]) -> Record:
    workload = WORKLOADS[name]
    row: Record = {"case": case, "workload": name, "peer": workload.peer.library, "metric": workload.metric}
    row |= {"ratio": None, "target": workload.target, "time_met": None, "quality_met": None}
    ours, peer = (sides.get(side, {}) for side in SIDES)
    if "seconds" in ours and "seconds" in peer:
        ratio = peer["seconds"] / ours["seconds"]
        loss = (ours["quality"] - peer.get("quality", nan)) * (1 if workload.metric == "RMSE" else -1)
        row |= {
            "ratio": ratio,
            "time_met": ratio >= workload.target
            and (ours.get("peak_mb") or 0) * 2**20 <= (workload.most_gb or inf) * 1e9,
            "quality_met": None if workload.metric == "p" or isnan(loss) else loss <= QUALITY_TOLERANCE,
        }
    return row | {f"{side}_{field}": sides.get(side, {}).get(field) for field in _FIELDS for side in SIDES}


def _cells(row: Record) -> dict[str, str]:
    def show(column: str, spec: str) -> str:
        return "-" if row[column] is None else format(row[column], spec)

    def pair(field: str, spec: str) -> str:
        return " / ".join(show(f"{side}_{field}", spec) for side in SIDES)

    verdicts = {True: "yes", False: "**no**", None: "-"}
    problems = (f"{side}: {row[f'{side}_problem']}" for side in SIDES if row[f"{side}_problem"])
    return {
        "workload": row["workload"],
        "peer": row["peer"],
        "seconds": pair("seconds", ".4f"),
        "ratio": show("ratio", ".2f"),
        "target": show("target", ".3g") + (f" in {gb:g} GB" if (gb := WORKLOADS[row["workload"]].most_gb) else ""),
        "time met": verdicts[row["time_met"]],
        "quality": f"{row['metric']} {pair('quality', '.4f')}",
        "quality met": verdicts[row["quality_met"]],
        "peak MB": pair("peak_mb", ".0f"),
        "cores": pair("cores", ".1f"),
        "note": "; ".join(problems).replace("|", r"\|"),
    }


def _table(rows: list[dict[str, str]]) -> str:
    widths = [max(len(column), *(len(row[column]) for row in rows)) for column in rows[0]]
    lines = [list(rows[0]), ["-" * width for width in widths], *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _markdown(rows: list[Record], preamble: str) -> str:
    parts = ["# rrecpy and its peers", preamble, _LEGEND]
    for case in dict.fromkeys(row["case"] for row in rows):
        parts += [f"## {CASES[case].title}", _table([_cells(row) for row in rows if row["case"] == case])]
    software = dict.fromkeys(row[f"{side}_software"] for side in SIDES for row in rows)
    parts += ["## Software", "\n".join(f"- {line}" for line in software if line)]
    return "\n\n".join(parts) + "\n"


def write(measurements: Measurements, preamble: str, folder: Path) -> None:
    rows = [_compare(case, name, sides) for (case, name), sides in measurements.items()]
    texts = {CSV_NAME: pd.DataFrame(rows).to_csv(index=False), MARKDOWN_NAME: _markdown(rows, preamble)}
    for name, text in texts.items():
        # Renamed into place, so that a stopped run leaves whole files.
        partial = folder / f"{name}.partial"
        partial.write_text(text, encoding="utf-8", newline="")
        partial.replace(folder / name)


def read(folder: Path) -> Measurements:
    def side_of(row: Record, side: str) -> Record:
        return {field: row[f"{side}_{field}"] for field in _FIELDS if pd.notna(row[f"{side}_{field}"])}

    rows = pd.read_csv(folder / CSV_NAME).to_dict("records")
    return {(row["case"], row["workload"]): {side: side_of(row, side) for side in SIDES} for row in rows}
