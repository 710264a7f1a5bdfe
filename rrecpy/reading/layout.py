"""Whether a table is long or wide, where only one reading is sensible."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rrecpy.reading.names import FEW_COLUMNS, ROLES, is_id, is_row_label, role_of, role_of_series
from rrecpy.reading.numbers import is_text, rough_numbers
from rrecpy.reading.options import Options
from rrecpy.reading.table import Table
from rrecpy.reading.timestamps import looks_like_times
from rrecpy.runtime.values import Array

_JUDGED_COLUMNS = 40
_USUAL_TOP_RATING = 10
# In fewer rows than this, a column of ratings often happens to ascend.
_TELLING_ROWS = 6


def infer_layout(table: Table, options: Options) -> str:
    """The layout that names or content show, or an error that asks for `layout=`."""
    if options.columns or _named_as_long(table):
        return "long"
    across = role_of_series([table.name(column) for column in table.columns[:_JUDGED_COLUMNS]])
    layout = {"item": "wide", "user": "wide_items"}[across] if across else _by_content(table, options)
    if layout is None:
        zeros = (_numbers(table) == 0).any() and not options.missing
        raise ValueError(
            f"Cannot tell whether these {len(table.columns)} columns are a long table or a matrix. Pass "
            "layout='long' if each row is a user, an item and a rating (user=, item= and rating= pick the "
            "columns), layout='wide' if each row is a user, or layout='wide_items' if each row is an item."
            + (" If 0 means 'not rated', pass missing=0 too." if zeros else "")
        )
    row_names = (table.cells.index.name, table.name(table.columns[0]))
    items_in_rows = "item" in map(role_of, row_names) or role_of(getattr(table.names, "name", "")) == "user"
    return "wide_items" if layout == "wide" and items_in_rows else layout


def with_labels_first(table: Table) -> Table:
    """The table with a matrix's column of user ids moved to the front, wherever it stood."""
    named = [column for column in table.columns if role_of(table.name(column)) == "user"]
    if len(named) != 1 or len(table.columns) < 5 or named[0] == table.columns[0] or _named_as_long(table):
        return table
    # An item may be called Player too, but its ratings have gaps or repeats.
    labels = table.cells[named[0]].dropna()
    are_ids = is_text(rough_numbers(labels)) or (labels.is_unique and 2 * len(labels) > len(table.cells))
    if _has_labelled_index(table) or has_row_labels(table) or len(table.name(named[0])) == 1 or not are_ids:
        return table
    return replace(table, cells=table.cells[named + [c for c in table.columns if c != named[0]]])


def has_row_labels(table: Table) -> bool:
    """Whether the first column of a matrix holds ids rather than ratings."""
    if _has_labelled_index(table):
        return False
    name = table.name(table.columns[0])
    if table.names is not None and (is_row_label(name) or role_of(name) in ("user", "item")):
        return True
    numbers = _numbers(table)
    first, rest = numbers[:, 0], numbers[:, 1:]
    if is_text(first):
        return True
    if len(first) < 3 or len(np.unique(first)) < len(first) or not _whole(first).all():
        return False
    highest = np.max(rest, initial=0, where=np.isfinite(rest))
    steps = np.diff(first)
    counting = bool((steps == 1).all() or ((steps > 0).all() and (table.written or len(first) >= _TELLING_ROWS)))
    if counting and table.written and table.names is not None and first[0] <= 1 and first[-1] <= len(first):
        return True
    return first.max() > max(_USUAL_TOP_RATING, highest if counting else 2 * highest)


def _named_as_long(table: Table) -> bool:
    names = [table.name(column) for column in table.columns]
    # Among a pivot's many titles, some will read like Player or Game.
    if len(names) > _JUDGED_COLUMNS and (_has_labelled_index(table) or table.cells.iloc[:, 0].is_unique):
        names = [name for place, name in enumerate(names) if place < 2 or is_id(name) or name.lower() in ROLES]
    # Among items called a to z, the letters u, i and r are items too.
    if sum(len(name) == 1 and name.isalpha() and not role_of(name) for name in names) > 2:
        names = [name for name in names if len(name) > 1]
    roles = set(map(role_of, names)) - {None}
    if {"user", "item"} <= roles:
        return True
    if len(table.columns) > FEW_COLUMNS or ("rating" not in roles and len(roles) < 2):
        return False
    # So is a film called Stars, where the index holds the labels and every cell could be a rating.
    could_be_matrix = _has_labelled_index(table) and not roles & {"user", "item"}
    return not could_be_matrix or bool((np.abs(_numbers(table)) > _USUAL_TOP_RATING).any())


def _has_labelled_index(table: Table) -> bool:
    index = table.cells.index
    return index.name is not None or (index.dtype.kind in "OU" and not index.empty)


def _numbers(table: Table) -> Array:
    sample = table.sample(table.columns[:_JUDGED_COLUMNS])
    numbers = np.column_stack([rough_numbers(cells) for _, cells in sample.items()])
    filled = ~np.isnan(numbers).all(axis=1)
    return numbers[filled] if table.written and filled.any() else numbers


def _whole(numbers: Array) -> Array:
    return np.isfinite(numbers) & (numbers == np.round(numbers)) & (numbers >= 0)


def _by_content(table: Table, options: Options) -> str | None:
    width, numbers = len(table.columns), _numbers(table)
    if width == 1:
        return "wide" if _has_labelled_index(table) else "long"
    if getattr(table.names, "name", None) is not None:
        return "wide"  # Only a pivot names its axis of columns.
    if any(map(is_text, numbers.T[1:])):
        return _long_if_plain(table, numbers)
    if _has_labelled_index(table):
        return "wide" if _matrix_like(numbers, options) else None
    if width > 2 and table.names is not None and not table.name(table.columns[0]):
        # An empty corner is above a matrix's row labels, or above the row numbers of a saved long table.
        rest = replace(table, cells=table.cells[table.columns[1:]])
        numbered = not is_text(numbers[:, 0])
        if _matrix_like(numbers[:, 1:], options):
            return None if numbered and width in (4, 5) and _counts_up(rest) else "wide"
        return _by_content(rest, options) if numbered else None
    if has_row_labels(table):
        return _with_row_labels(table, numbers, options)
    if not _matrix_like(numbers, options):
        return _long_if_plain(table, numbers)
    return "wide" if width > 4 else _of_few_like_columns(table, numbers, options)


def _of_few_like_columns(table: Table, numbers: Array, options: Options) -> str | None:
    """Up to four columns of small numbers: a matrix of few items, or a long table of few ids."""
    width, ids = len(table.columns), numbers[:, :2]
    bare_records = table.records and table.names is None
    if not _whole(ids).all():
        # A long table that lacks an id or two must not pass for a matrix.
        few_gaps = np.isnan(ids).mean() < 0.3 and _whole(ids[~np.isnan(ids)]).all()
        could_be_long = width > 2 and few_gaps and not np.isnan(numbers[:, 2]).any()
        doubtful = bare_records or _counts_up(table) or not _one_scale(numbers, options)
        return None if could_be_long and doubtful else "wide"
    if width > 2 and not table.records and np.nanmax(numbers) <= 1:
        # Only a table of two users and two items could be long, and it would list interactions.
        return None if width == 3 and _counts_up(table) and numbers[:, 2].all() else "wide"
    if _counts_up(table):
        return "long" if np.nanmax(numbers) > 1 else None
    # Numbers above the columns are item ids, unless they are what is left of 0, 1, 2.
    numbered = table.names is not None and table.names.dtype.kind in "iu" and table.names.min() > 0
    bare_array = table.names is None and not table.records
    gaps = bare_array and np.isnan(numbers[:, 2:3]).any() and (np.diff(ids[:, 0]) < 0).any()
    if ((numbered or gaps) and np.nanmax(ids) <= (options.scale.maximum or 5)) or _zeros_as_gaps(numbers, options):
        return "wide"
    return "long" if bare_records and (width < 4 or np.nanmax(numbers) > _USUAL_TOP_RATING) else None


def _with_row_labels(table: Table, numbers: Array, options: Options) -> str | None:
    width, labels = len(table.columns), table.cells.iloc[:, 0].dropna()
    if not _matrix_like(numbers[:, 1:], options):
        return _long_if_plain(table, numbers)
    could_be_items = _whole(numbers[:, 1]).all()
    distinct = labels.nunique()
    if width > 4:
        return None if could_be_items and distinct <= len(labels) / 2 else "wide"
    if not could_be_items:
        return "wide" if distinct == len(labels) else None
    if width == 2 or distinct < len(labels) or (table.records and table.names is None):
        return "long"
    return "wide" if width == 4 and table.names is not None else None


def _long_if_plain(table: Table, numbers: Array) -> str | None:
    """Long, unless further columns make it doubtful that the third is the rating."""
    if len(table.columns) <= 4:
        return "long"
    fourth = table.columns[3]
    is_plain = looks_like_times(table.sample([fourth])[fourth]) or all(map(is_text, numbers.T[3:]))
    if is_plain and not is_text(numbers[:, 2]):
        return "long"
    return None


def _matrix_like(numbers: Array, options: Options) -> bool:
    """Whether the columns all hold one kind of value, or the would-be ids cannot be ids."""
    if _one_scale(numbers, options):
        return True
    # Ids may start at 0, but then the first user's rows are not spread among everyone else's.
    no_id = ~_whole(numbers[:, :2]) & ~np.isinf(numbers[:, :2])
    return bool(no_id.mean() >= 0.2 or (numbers.shape[1] > 4 and _gappy(numbers[:, :2])))


def _gappy(numbers: Array) -> bool:
    return bool((np.isnan(numbers) | (numbers == 0)).mean(axis=0).min() >= 0.2)


def _one_scale(numbers: Array, options: Options) -> bool:
    rated = np.isfinite(numbers) & ~options.is_missing(numbers)
    tops = np.max(np.abs(numbers), axis=0, initial=0, where=rated)
    if tops.max() <= max(_USUAL_TOP_RATING, options.scale.maximum or 0):
        return True
    lowest = np.median(tops) if len(tops) > FEW_COLUMNS else tops.min()
    return len(tops) > 1 and tops.max() <= 2 * lowest and (len(tops) > 4 or tops.max() <= 100)


def _zeros_as_gaps(numbers: Array, options: Options) -> bool:
    """Whether zeros are strewn over the table, in a way that ids counted from 0 do not explain."""
    ids, rest = numbers[:, :2], numbers[:, 2:]
    if not rest.size:
        # Two columns of ids have no ratings to declare a scale for.
        return options.scale.maximum is not None or (ids == 0).mean() >= 0.5
    if (options.scale.minimum or 0) > 0 and not options.missing and (rest[:, 0] == 0).any():
        return bool((ids == 0).any())
    skips = any(column.max() > len(np.unique(column)) for column in ids.T)
    unsorted = (np.diff(ids[:, 0]) < 0).any()
    zeros = numbers == 0
    # A fourth column of small numbers is itself unlike a long table's, so it takes less to rule that out.
    strewn = zeros.any(axis=0).sum() >= (3 if rest.shape[1] == 1 else 2) and zeros[:, 2].any() and zeros.mean() >= 0.25
    on_scale = np.nanmax(rest) > 1 and ids.max() <= (options.scale.maximum or 5)
    return bool(skips and unsorted and strewn and on_scale)


def _counts_up(table: Table) -> bool:
    """Whether the first two columns number users and items from 0 or 1, with each pair once."""
    pairs = pd.DataFrame({side: rough_numbers(table.cells.iloc[:, side]) for side in (0, 1)})
    gapless = all(ids.min() <= 1 and ids.max() - ids.min() + 1 == ids.nunique() for _, ids in pairs.items())
    repeats_a_user = not pairs[0].is_unique or pairs[0].hasnans
    return gapless and repeats_a_user and not pairs.dropna().duplicated().any()
