"""From a table or matrix in memory to a data set."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from rrecpy.data.ids import encode
from rrecpy.data.ratings import Ratings, Scale
from rrecpy.data.rows import make_rows


def define_data(
    data: Any,
    *,
    minimum: Any = None,
    maximum: Any = None,
    precision: Any = None,
    binary: bool = False,
    positive_threshold: Any = None,
    layout: Any = None,
    duplicates: Any = None,
) -> Ratings:
    """Make a data set from a long table or a matrix."""
    if isinstance(data, Ratings):
        data = data.to_frame()
    frame = pd.DataFrame(data.toarray() if scipy.sparse.issparse(data) else data)
    if layout == "wide" or frame.shape[1] > 4:
        frame = frame.stack().dropna().reset_index()
        frame = frame[frame.iloc[:, 2] != 0]
    frame = frame.drop(columns="fold", errors="ignore")
    frame = frame.drop_duplicates(list(frame.columns[:2]), keep="last")
    (u, users), (i, items) = encode(frame.iloc[:, 0], "user"), encode(frame.iloc[:, 1], "item")
    order = np.lexsort((i, u))
    values = frame.iloc[:, 2].to_numpy(float)[order] if frame.shape[1] > 2 else np.ones(len(u))
    times = frame.iloc[:, 3].to_numpy()[order] if frame.shape[1] > 3 else None
    rows = make_rows(np.searchsorted(u[order], np.arange(len(users) + 1)), i[order], values)
    scale = Scale(minimum, maximum, precision)
    result = Ratings(rows, users, items, times, scale, bool((values == 1).all()))
    if binary:
        result = result.where(values > 0 if positive_threshold is None else values >= positive_threshold)
        return Ratings(result.rows.pattern(), users, items, result.timestamps, scale, True)
    return result
