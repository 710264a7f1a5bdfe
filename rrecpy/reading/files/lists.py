"""Lines that each hold a user and then that user's items: adjacency lists, and NCF's candidates."""

import re

import numpy as np
import pandas as pd

from rrecpy.reading.files.header import names_ids
from rrecpy.reading.names import USUAL_TOP_RATING
from rrecpy.reading.options import Options
from rrecpy.reading.table import Table

NCF_PAIR = r"(?m)^ *\((\w+), ?(\w+)\)(?=\s)"
_INTEGERS = re.compile(r"\d+(([ \t,])\d+(\2\d+)*\2?)?\s*")


def read_lists(content: bytes, options: Options) -> Table:
    """A row for each item of each line. NCF's lines start with (user,item)."""
    text = re.sub(NCF_PAIR, r"\1 \2", content.decode())
    lines = (text if options.sep else text.replace(",", " ")).split("\n")
    rows = [[] if line.startswith("#") else line.strip().rstrip(options.sep).split(options.sep) for line in lines]
    if options.header or (options.header is None and names_ids(rows[0])):
        rows[0] = []
    numbers = np.repeat(np.arange(len(rows)), [max(len(row) - 1, 0) for row in rows])
    users = pd.Categorical([row[0].removesuffix(":") if row else None for row in rows])[numbers]
    items = pd.Series([item for row in rows for item in row[1:]], dtype=object)
    cells, names = pd.DataFrame({0: users, 1: items}), pd.Index(["user", "item"])
    return Table(cells, names, lambda row: f"line {numbers[row] + 1}", written=True, notes=("Adjacency lists.",))


def are_adjacency_lists(head: list[str]) -> bool:
    """Whether lines of whole numbers vary in length as no table's do. Where they only might, this asks."""
    lines = [line for line in head if line.strip() and not line.startswith("#")]
    # A matrix's gaps show as doubled separators, or at least its rows have equally many of them.
    if not all(map(_INTEGERS.fullmatch, lines)) or len({len(re.findall("[ \t,]", line)) for line in lines}) < 2:
        return False
    rows = [re.findall(r"\d+", line) for line in lines]
    users, widths = pd.Index([float(row[0]) for row in rows]), set(map(len, rows))
    items = [set(row[1:]) for row in rows]
    are_ids = any(float(item) > USUAL_TOP_RATING for row in items for item in row)
    if len(widths) < 2 or not are_ids or (len(widths) < 5 and not users.is_unique):
        return False
    if not users.is_unique and all(float(row[0]) == len(row) - 1 for row in rows):  # As in CiteULike's users.dat.
        remedy = "Put the user in its place, and pass format='adjacency'."
        raise ValueError(f"Each line starts with the number of its items, not with a user. {remedy}")
    seldom_repeat = sum(map(len, items)) > 0.75 * sum(len(row) - 1 for row in rows)
    if len(widths) > 2 and seldom_repeat and users.is_unique and (users.is_monotonic_increasing or len(rows) > 100):
        return True
    remedy = "If each is a user and then their items, pass format='adjacency'; if they are a table, pass its layout=."
    raise ValueError(f"The lines hold from {min(widths)} to {max(widths)} numbers. {remedy}")
