"""From a file to a data set."""

from typing import Any

import pandas as pd

from rrecpy.data.define import define_data
from rrecpy.data.ratings import Ratings


def read_ratings(path: Any, **options: Any) -> Ratings:
    """Read a clean delimited file."""
    first = str(pd.read_csv(path, sep="\x1f", header=None, nrows=1).iloc[0, 0])
    sep = "," if "," in first else r"\s+"
    return define_data(pd.read_csv(path, sep=sep, header=0 if first[0].isalpha() else None), **options)
