"""Lines that each hold a user and then that user's items."""

import numpy as np
import pandas as pd

from rrecpy.reading.files.hints import Hints
from rrecpy.reading.files.text import Content, decoded
from rrecpy.reading.table import Table


def read_lists(content: Content, hints: Hints) -> Table:
    """Adjacency lists, and NCF's lists, which start with (user,item)."""
    text = decoded(bytes(content), hints.encoding)[0].translate(str.maketrans("(),", "   "))
    lines = [line.split() for line in text.splitlines()]
    numbers = np.repeat(np.arange(len(lines)), [len(line[1:]) for line in lines])
    users = np.array([line[0] if line else "" for line in lines], object)[numbers]
    items = np.array([item for line in lines for item in line[1:]], object)
    cells = pd.DataFrame({0: users, 1: items}, dtype=object)
    return Table(cells, pd.Index(["user", "item"]), lambda row: f"line {numbers[row] + 1}", written=True)
