"""Reading the table that `compare` returns."""

from typing import Any

import numpy as np
import pandas as pd

# A label for each index level but the algorithm.
Key = tuple[Any, ...]


def blocks_of(table: Any, reader: str) -> dict[Key, pd.DataFrame]:
    """The rows of each data set, metric and group, indexed by algorithm alone, in the table's order."""
    has_columns = isinstance(table, pd.DataFrame) and {"mean", "low", "high", "p_value", "rank"} <= set(table.columns)
    if not (has_columns and len(table) and table.index.names[-1] == "algorithm" and table.index.is_unique):
        raise ValueError(f"{reader} takes the table that compare returns, or some of its rows, indexed as they were.")
    table = table.assign(fallback=table.get("fallback", 0.0))
    if table.index.nlevels == 1:
        return {(): table}
    places: dict[Key, list[int]] = {}
    for place, labels in enumerate(table.index):
        places.setdefault(labels[:-1], []).append(place)
    by_algorithm = table.set_axis(table.index.get_level_values("algorithm"))
    return {key: by_algorithm.iloc[rows] for key, rows in places.items()}


def only_metric(table: pd.DataFrame) -> str:
    """The name of the metric, with its cut-off, of a table that has no index level for it."""
    about = table.attrs
    return about.get("metric", "mean") + (f"@{about['top_n']}" if about.get("top_n") else "")


def percent(share: float) -> str:
    """A share to two significant digits, so that a small one never reads as none."""
    return np.format_float_positional(100 * share, precision=2, fractional=False, trim="-") + "%"
