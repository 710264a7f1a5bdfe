"""Time reading and defining ratings, relative to pandas.read_csv on the same rows as a clean CSV.

python benchmarks/reading.py [--rows 10000000] [--repeats 3] [--without-pyarrow] [--text-ids]
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def best_times(calls: dict[str, Callable[[], Any]], repeats: int) -> dict[str, tuple[float, float]]:
    """Each call's shortest wall and processor time. Calls take turns, so that a busy spell does not hit just one."""
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            wall, processor = time.perf_counter(), time.process_time()
            call()
            times[name].append((time.perf_counter() - wall, time.process_time() - processor))
    return {name: (min(run[0] for run in runs), min(run[1] for run in runs)) for name, runs in times.items()}


def shuffled_ratings(rows: int, text_ids: bool) -> Any:
    """Half-star ratings with timestamps, in random order, about 140 for each user."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    users, items = rows // 140 + 1, 20_000
    user, item = np.divmod(rng.choice(users * items, rows, replace=False), items)
    if text_ids:
        user = np.array([f"U{number:07X}" for number in range(users)], dtype=object)[user]
        item = np.array([f"B{number:07X}" for number in range(items)], dtype=object)[item]
    rating, timestamp = rng.integers(1, 11, rows) / 2, rng.integers(800_000_000, 1_700_000_000, rows)
    return pd.DataFrame({"userId": user, "movieId": item, "rating": rating, "timestamp": timestamp})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--without-pyarrow", action="store_true")
    parser.add_argument("--text-ids", action="store_true")
    arguments = parser.parse_args()
    if arguments.without_pyarrow:
        sys.modules["pyarrow"] = None  # type: ignore[assignment]

    import pandas as pd

    import rrecpy as rr

    with tempfile.TemporaryDirectory() as folder:
        clean, colons = Path(folder, "ratings.csv"), Path(folder, "ratings.dat")
        shuffled_ratings(arguments.rows, arguments.text_ids).to_csv(clean, index=False)
        colons.write_bytes(clean.read_bytes().partition(b"\n")[2].replace(b",", b"::"))
        frame = pd.read_csv(clean)
        rr.eval_model(rr.define_data(frame[:1000]), 5, seed=0)  # Compiles outside the timings.
        calls: dict[str, Callable[[], Any]] = {
            "pandas.read_csv": lambda: pd.read_csv(clean),
            "read_ratings, CSV": lambda: rr.read_ratings(clean),
            "read_ratings, ::": lambda: rr.read_ratings(colons),
            "define_data": lambda: rr.define_data(frame),
            "define_data and eval_model": lambda: rr.eval_model(rr.define_data(frame), 5, seed=0),
        }
        times = best_times(calls, arguments.repeats)
    print(f"{arguments.rows:,} shuffled rows, pandas {pd.__version__}")
    for name, (wall, processor) in times.items():
        print(f"{name:28}{wall:6.2f} s{wall / times['pandas.read_csv'][0]:7.2f}x{processor:7.2f} s of processor time")


if __name__ == "__main__":
    main()
