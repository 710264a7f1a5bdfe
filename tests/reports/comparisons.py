"""Tables in `compare`'s shape, with values that a test chooses."""

import numpy as np
import pandas as pd


def comparison(means, *, p_values=None, lower_is_better=False, attrs=(), **columns):
    """`means` has a key for each row: the algorithm, or a tuple that ends with it. `levels` names the rest."""
    levels = columns.pop("levels", [])
    table = pd.Series(means, dtype=float).rename_axis([*levels, "algorithm"]).to_frame("mean")
    blocks = table["mean"].groupby(levels or np.zeros(len(table)), sort=False)
    rank = blocks.rank(method="min", ascending=lower_is_better)
    p_values = np.where(rank == 1, np.nan, 0.01) if p_values is None else p_values
    table = table.assign(low=table["mean"] - 0.01, high=table["mean"] + 0.02, p_value=p_values, rank=rank)
    table = table.assign(**{"fallback": 0.0} | columns)
    table.attrs = {"confidence": 0.95, "test": "t", "baseline": None, "metrics": ["nDCG@10"]} | dict(attrs)
    return table


def grid(algorithms, **levels):
    """A comparison with every combination of the levels' labels, and distinct means."""
    keys = pd.MultiIndex.from_product([*levels.values(), algorithms])
    means = np.random.default_rng(0).permutation(len(keys)) / len(keys)
    return comparison(dict(zip(keys, means, strict=True)), levels=list(levels))
