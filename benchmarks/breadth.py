"""Milliseconds for every public function and both commands, on 30,000 and on a million synthetic ratings.

python benchmarks/breadth.py
"""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd

import rrecpy as rr

Calls = dict[str, Callable[[], Any]]
LISTS = {"positive_threshold": 4, "top_n": 10}


def data_calls(d: rr.Ratings, file: Path) -> Calls:
    frame = d.to_frame()
    train, test, folds = (
        rr.define_data(frame[frame.index % 5 > 0]),
        rr.define_data(frame[::5]),
        rr.eval_model(d).to_frame(),
    )
    alone = (rr.summary, rr.row_averages, rr.col_averages, rr.row_ratings, rr.col_ratings, rr.num_ratings, rr.sparsity)
    alone += (rr.eval_model, rr.crossfold, rr.holdout, rr.histogram, rr.data_chart, repr)
    return {function.__name__: partial(function, d) for function in alone} | {
        "sample_ratings": partial(rr.sample_ratings, *d.shape, d.size),
        "read_ratings": partial(rr.read_ratings, file),
        "define_data": partial(rr.define_data, frame),
        "d[rows, columns]": lambda: d[rr.row_ratings(d) > 30, rr.col_ratings(d) > 10],
        "eval_model, as rrecsys": partial(rr.eval_model, d, convention="rrecsys"),
        "eval_model, given folds": partial(rr.eval_model, d, folds),
        "holdout by time": partial(rr.holdout, d, order="time"),
        "time_split": partial(rr.time_split, d, "2022-01-01"),
        "given_split": partial(rr.given_split, train, test),
    }


def evaluation_calls(d: rr.Ratings, folder: Path) -> Calls:
    """With the cheapest algorithms, so that all else shows."""
    e, pair = rr.eval_model(d, seed=1), ["persmean", "item_average"]
    outputs = {name: folder / f"{name}.csv" for name in ("output", "user_output", "predict_output")}
    calls: Calls = {
        f"eval_pred by {by}": partial(rr.eval_pred, e, "persmean", by=by) for by in ("fold", "user", "rating")
    }
    for by in ("fold", "user", "item", "rank", "list"):
        calls[f"eval_rec by {by}"] = partial(rr.eval_rec, e, "popular", by=by, **LISTS)
    return calls | {
        "get_auc": partial(rr.get_auc, e, "popular", positive_threshold=4),
        "eval_chart": partial(rr.eval_chart, calls["eval_rec by item"]()),
        "compare": partial(rr.compare, e, pair, metric="RMSE"),
        "compare, permutation": partial(rr.compare, e, pair, metric="RMSE", test="permutation"),
        "compare_chart": partial(rr.compare_chart, rr.compare(e, pair, metric="RMSE")),
        "tune, 6 trials": partial(rr.eval_pred, e, rr.tune("persmean", metric="RMSE")),
        "train_test": partial(rr.train_test, {"sample": e}, ["persmean"]),
        "train_test, three files": partial(rr.train_test, {"sample": e}, ["persmean"], **outputs),
    }


def model_calls(d: rr.Ratings, folder: Path) -> Calls:
    pairs, calls = d.to_frame()[::50], {}
    for name in ("als", "ibknn"):
        model, file = rr.rrecsys(d, name), folder / name
        calls |= {
            f"rrecsys {name}": partial(rr.rrecsys, d, name),
            f"predict {name}, 2% of ratings": partial(rr.predict, model, pairs),
            f"predict {name}, matrix": partial(rr.predict, model),
            f"recommend {name}": partial(rr.recommend, model, 10),
            f"recommend {name}, new user": partial(rr.recommend, model, 10, history={1: 5, 2: 3}),
            f"save_model {name}": partial(rr.save_model, model, file),
            f"load_model {name}": partial(rr.load_model, file),
        }
    return calls | {
        "recommend_hpr ibknn": partial(rr.recommend_hpr, model),
        "recommend_mf ibknn": partial(rr.recommend_mf, model, positive_threshold=4),
    }


def command_calls(file: Path) -> Calls:
    experiment = file.with_name("eval.toml")
    experiment.write_text(f'[datasets.sample]\npath = "{file.name}"\n[algorithms.mean]\nname = "persmean"\n')
    run = partial(subprocess.run, check=True, capture_output=True)
    commands = {"demo": [file], "eval": ["-f", experiment]}
    return {
        f"rrecpy {name}": partial(run, [sys.executable, "-m", "rrecpy", name, *rest]) for name, rest in commands.items()
    }


def main() -> None:
    matplotlib.use("agg")
    matplotlib.rcParams["figure.max_open_warning"] = 0
    times = {}
    for d in (rr.sample_ratings(), rr.sample_ratings(6000, 3700, 1_000_000)):
        with tempfile.TemporaryDirectory() as name:
            folder, file = Path(name), Path(name, "ratings.csv")
            d.to_frame().to_csv(file, index=False)
            calls = data_calls(d, file) | evaluation_calls(d, folder) | model_calls(d, folder) | command_calls(file)
            times[f"{d.size:,}"] = {
                name: 1000 * min(timeit.repeat(call, number=1, repeat=2)) for name, call in calls.items()
            }
    print(pd.DataFrame(times).round(1).to_string())


if __name__ == "__main__":
    main()
