"""The entries of a long table: one row for each rating."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rrecpy.data.ids import encode
from rrecpy.reading.entries import Entries
from rrecpy.reading.names import role_of
from rrecpy.reading.numbers import counted, refuse, shown, to_numbers
from rrecpy.reading.options import Options
from rrecpy.reading.roles import find_roles
from rrecpy.reading.table import Table, blank
from rrecpy.reading.timestamps import EARLIEST_EPOCH, to_times
from rrecpy.runtime.blocks import side_by_side
from rrecpy.runtime.values import Array

# In fewer rows than this, a table of ratings often repeats no id.
_TELLING_ROWS = 5


def long_entries(table: Table, options: Options) -> Entries:
    """The rows that hold a rating, with ids in ascending order."""
    roles = find_roles(table, options.columns)
    id_cells = dict(zip(("user", "item"), table.id_cells([roles["user"], roles["item"]]), strict=True))
    (user_positions, users), (item_positions, items) = side_by_side(
        lambda role: encode(id_cells[role], role, table.written), ["user", "item"]
    )
    if len(users) == len(items) == len(user_positions) >= _TELLING_ROWS:
        _require_evidence_of_ids(table, roles, options)
    values = _ratings(table, roles["rating"], options) if "rating" in roles else np.ones(len(table.cells))
    used = ", ".join(f"{role} = {table.title(column)}" for role, column in roles.items())
    ignored = table.listed([column for column in table.columns if column not in roles.values()], 5)
    notes = (*table.notes, f"Long table: {used}{f'; ignored {ignored}' if ignored else ''}.")
    entries = Entries(user_positions, item_positions, values, users, items, table.locate, notes=notes)
    if options.ordered and "timestamp" in roles:
        raise ValueError(
            f"The times in {table.title(roles['timestamp'])} already give the order, so ordered is not needed. "
            "To go by the order of the rows instead, pass timestamp=False too."
        )
    if options.ordered:
        entries = replace(entries, times=np.arange(len(values)))
    elif "timestamp" in roles:
        entries = replace(entries, times=to_times(table.cells[roles["timestamp"]], options.date_format, table.locate))
    if min(user_positions.min(), item_positions.min()) < 0:
        entries = _with_both_ids(entries, table, roles, options)
    entries = entries.dropping(np.isnan(entries.values), "left empty")
    if options.missing:
        entries = entries.dropping(options.is_missing(entries.values), "marked as missing")
    if len(entries.values) < len(values):
        entries = _without_unused_ids(entries, table.written)
    return _with_complete_times(entries, "timestamp" in options.columns)


def _ratings(table: Table, column: int, options: Options) -> Array:
    cells = table.cells[column]
    values = to_numbers(cells, options.missing, options.decimal)

    def describe(row: int) -> str:
        return f"{shown(cells.iloc[row])} at {table.locate(row)}"

    other_column = "pick another column with rating=, or pass rating=False if there are only interactions."
    refuse(
        np.isinf(values),
        f"The ratings in {table.title(column)} include text or infinity",
        describe,
        f"Correct them, name a mark for 'not rated' with missing=, {other_column}",
    )
    if options.maximum is None and (huge := values >= EARLIEST_EPOCH).any():
        refuse(
            huge & ~options.is_missing(values),
            f"The ratings in {table.title(column)} include what look like timestamps",
            describe,
            f"Declare maximum= if they are ratings; otherwise {other_column}",
        )
    return values


def _require_evidence_of_ids(table: Table, roles: dict[str, int], options: Options) -> None:
    """A table that repeats no id is usually a catalogue of items or users."""
    known = all(role in options.columns or role_of(table.name(roles[role])) for role in ("user", "item"))
    if not (known or options.layout or len(roles) == 4 or (table.names is None and not table.written)):
        raise ValueError(
            f"No id occurs twice in {table.title(roles['user'])} or in {table.title(roles['item'])}, so this may "
            "describe items or users and hold no ratings. If they are the users and the items, pass layout='long'."
        )


def _with_both_ids(entries: Entries, table: Table, roles: dict[str, int], options: Options) -> Entries:
    no_user, no_item = entries.user_positions < 0, entries.item_positions < 0
    empty = no_user & no_item & (blank(table.cells[roles["rating"]]) if "rating" in roles else True)
    if not options.drop_incomplete:
        matrix = "" if role_of(table.name(roles["item"])) else " If this is a matrix, pass layout='wide'."
        remedy = f"Fill them in, or pass drop_incomplete=True to leave those rows out.{matrix}"
        refuse((no_user | no_item) & ~empty, "Some rows have no user id or no item id", table.at, remedy)
    return entries.where(~empty).dropping((no_user | no_item)[~empty], "without a user or an item")


def _without_unused_ids(entries: Entries, written: bool) -> Entries:
    """As if the skipped rows had never been there."""

    def used(positions: Array, ids: pd.Index, what: str) -> tuple[Array, pd.Index]:
        compact, kept = encode(positions, what)
        renumbered, ids = encode(ids[kept.to_numpy(np.int64)], what, written)
        return renumbered[compact], ids

    user_positions, users = used(entries.user_positions, entries.users, "user")
    item_positions, items = used(entries.item_positions, entries.items, "item")
    return replace(entries, user_positions=user_positions, item_positions=item_positions, users=users, items=items)


def _with_complete_times(entries: Entries, asked_for: bool) -> Entries:
    """Splits by time need a time for every rating, so a column with gaps cannot be kept."""
    if entries.times is None or entries.times.dtype.kind == "i":
        return entries
    lacking = pd.isna(entries.times)
    if not lacking.any():
        # The gaps that made these floats may have been in skipped rows.
        return replace(entries, times=to_times(pd.Series(entries.times), None, entries.locate))
    if asked_for:
        remedy = "Fill them in, remove those rows, or pass timestamp=False."
        refuse(lacking, "Some ratings have no timestamp", lambda row: f"at {entries.locate(row)}", remedy)
    gaps = f"missing for {counted(int(lacking.sum()), 'rating')}, first at {entries.locate(int(lacking.argmax()))}"
    return replace(entries, times=None, notes=(*entries.notes, f"Left the timestamps out, because they are {gaps}."))
