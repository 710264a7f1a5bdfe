"""Whether a table is long or wide. The first rule that applies decides; docs/input.md lists them by number."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rrecpy.reading.names import FEW_COLUMNS, TELLING_ROWS, USUAL_TOP_RATING, is_a, is_id, role_of, role_of_series
from rrecpy.reading.numbers import is_text, to_numbers
from rrecpy.reading.options import Options
from rrecpy.reading.table import Table
from rrecpy.reading.timestamps import looks_like_times
from rrecpy.runtime.values import Array

_JUDGED_COLUMNS = 40
_ASK = "ask"


def infer_layout(table: Table, options: Options) -> str:
    """The layout that names or content show, or an error that asks for `layout=`."""
    if options.columns or _named_as_long(table):  # Rule 1
        return "long"
    numbers = _numbers(table)
    lists = table.written and table.names is None and _whole(numbers).all()
    doubtful = lists and len(table.columns) > 2 and _like_lists(numbers, options)
    if doubtful or (layout := _by_rules(table, numbers, options)) == _ASK:
        raise ValueError(
            f"Cannot tell whether these {len(table.columns)} columns are a long table or a matrix. Pass "
            "layout='long' if each row is a user, an item and a rating (user=, item= and rating= pick the "
            "columns), layout='wide' if each row is a user, or layout='wide_items' if each row is an item."
            + (" If 0 means 'not rated', pass missing=0 too." if (numbers == 0).any() and not options.missing else "")
            + (" If each row is a user and that user's items, pass format='adjacency' instead." if lists else "")
        )
    row_names = (table.cells.index.name, table.name(table.columns[0]))
    items_in_rows = "item" in map(role_of, row_names) or role_of(getattr(table.names, "name", "")) == "user"
    return "wide_items" if layout == "wide" and items_in_rows else layout


def _by_rules(table: Table, numbers: Array, options: Options) -> str:
    width, across = len(table.columns), role_of_series(list(map(table.name, table.columns[:_JUDGED_COLUMNS])))
    # Rule 2: names such as item1, item2, item3, or the named axis of a pivot.
    if across or (width > 1 and getattr(table.names, "name", None) is not None):
        return "wide_items" if across == "user" else "wide"
    # Rule 3: a matrix holds no text.
    if any(map(is_text, numbers.T[1:])):
        return _as_records(table, numbers)
    # Rule 4: an index of labels.
    if _has_labelled_index(table):
        return "wide" if width == 1 or _matrix_like(numbers, options) else _ASK
    # Rule 5: an unnamed first column labels a matrix, or numbers the rows of a saved table.
    if width > 2 and table.names is not None and not table.name(table.columns[0]):
        rest, numbered = replace(table, cells=table.cells[table.columns[1:]]), not is_text(numbers[:, 0])
        if _matrix_like(numbers[:, 1:], options):
            return _ASK if numbered and width in (4, 5) and _counts_up(rest) else "wide"
        return _by_rules(rest, numbers[:, 1:], options) if numbered else _ASK
    # Rule 6: ids in the first column, beside like columns.
    labelled = has_row_labels(table)
    if width > 1 and labelled and _matrix_like(numbers[:, 1:], options):
        return _beside_labels(table, numbers)
    # Rule 7: unlike columns are records.
    if width == 1 or labelled or not _matrix_like(numbers, options):
        return _as_records(table, numbers)
    # Rule 8: five or more like columns are a matrix. Rule 9 is for fewer.
    return "wide" if width > 4 else _few_like_columns(table, numbers, options)


def _named_as_long(table: Table) -> bool:
    """Whether usual names mark the user and the item or, among few columns, the rating or any two roles."""
    names = [table.name(column) for column in table.columns]
    # Among a pivot's many titles, some will read like Player or Game; among items a to z, like u, i and r.
    if len(names) > _JUDGED_COLUMNS and (_has_labelled_index(table) or table.cells.iloc[:, 0].is_unique):
        names = names[:2] + [name for name in names[2:] if is_id(name) or role_of(name) == name.lower()]
    if sum(len(name) == 1 and name.isalpha() and not role_of(name) for name in names) > 2:
        names = [name for name in names if len(name) > 1]
    roles = set(map(role_of, names)) - {None}
    if {"user", "item"} <= roles or len(table.columns) > FEW_COLUMNS or ("rating" not in roles and len(roles) < 2):
        return {"user", "item"} <= roles
    # Stars is a film, if the index holds the labels and every cell could be a rating.
    could_be_matrix = _has_labelled_index(table) and not roles & {"user", "item"}
    return not could_be_matrix or bool((np.abs(_numbers(table)) > USUAL_TOP_RATING).any())


def _beside_labels(table: Table, numbers: Array) -> str:
    """A matrix, unless the second column could hold items."""
    width, labels, bare = len(table.columns), table.cells.iloc[:, 0].dropna(), table.records and table.names is None
    if not _whole(numbers[:, 1]).all():
        return "wide" if width > 4 or labels.is_unique else _ASK
    if width > 4:
        return _ASK if 2 * labels.nunique() <= len(labels) else "wide"
    if width == 2 or not labels.is_unique or bare:
        return "long"
    return "wide" if width == 4 and table.names is not None else _ASK


def _few_like_columns(table: Table, numbers: Array, options: Options) -> str:
    """Up to four columns of small numbers: a matrix of few items or a long table of few ids."""
    width, ids, bare = len(table.columns), numbers[:, :2], table.records and table.names is None
    if not _whole(ids).all():
        # A long table that lacks an id or two must not pass for a matrix.
        few_gaps = np.isnan(ids).mean() < 0.3 and _whole(ids[~np.isnan(ids)]).all()
        doubtful = bare or _counts_up(table) or not _one_scale(numbers, options)
        return _ASK if width > 2 and few_gaps and not np.isnan(numbers[:, 2]).any() and doubtful else "wide"
    if width > 2 and not table.records and np.nanmax(numbers) <= 1:
        return _ASK if width == 3 and _counts_up(table) and numbers[:, 2].all() else "wide"
    if _counts_up(table):
        return "long" if np.nanmax(numbers) > 1 else _ASK
    # Numbers above the columns are item ids, unless they are what is left of 0, 1, 2.
    numbered = table.names is not None and table.names.dtype.kind in "iu" and table.names.min() > 0
    gaps = table.names is None and not bare and np.isnan(numbers[:, 2:3]).any()
    unsorted_gaps = gaps and (np.diff(ids[:, 0]) < 0).any()
    if ((numbered or unsorted_gaps) and ids.max() <= (options.maximum or 5)) or _zeros_as_gaps(numbers, options):
        return "wide"
    return "long" if bare and (width < 4 or np.nanmax(numbers) > USUAL_TOP_RATING) else _ASK


def _zeros_as_gaps(numbers: Array, options: Options) -> bool:
    """Whether zeros are strewn over a few columns, in a way that ids counted from 0 do not explain."""
    ids, zeros = numbers[:, :2], numbers == 0
    if numbers.shape[1] == 2:
        return options.maximum is not None or zeros.mean() >= 0.5
    if (options.minimum or 0) > 0 and not options.missing:
        return bool(zeros[:, 2].any() and zeros[:, :2].any())
    unlike_ids = any(side.max() > len(np.unique(side)) for side in ids.T) and (np.diff(ids[:, 0]) < 0).any()
    strewn = zeros.mean() >= 0.25 and zeros[:, 2].any() and zeros.any(axis=0).sum() >= (3 if len(zeros.T) == 3 else 2)
    return bool(unlike_ids and strewn and np.nanmax(numbers[:, 2:]) > 1 and ids.max() <= (options.maximum or 5))


def _as_records(table: Table, numbers: Array) -> str:
    """Long, unless further columns make it doubtful that the third is the rating."""
    if len(table.columns) <= 4:
        return "long"
    is_plain = looks_like_times(table.sample(table.columns[3])) or all(map(is_text, numbers.T[3:]))
    return "long" if is_plain and not is_text(numbers[:, 2]) else _ASK


def with_labels_first(table: Table) -> Table:
    """The table with a matrix's column of user ids moved to the front, wherever it stood."""
    named = [column for column in table.columns if role_of(table.name(column)) == "user"]
    if len(named) != 1 or len(table.columns) < 5 or named[0] == table.columns[0] or _named_as_long(table):
        return table
    # An item may be called Player too, but its ratings have gaps or repeats.
    labels = table.cells[named[0]].dropna()
    are_ids = is_text(to_numbers(labels)) or (labels.is_unique and 2 * len(labels) > len(table.cells))
    if _has_labelled_index(table) or has_row_labels(table) or len(table.name(named[0])) == 1 or not are_ids:
        return table
    return replace(table, cells=table.cells[named + [c for c in table.columns if c != named[0]]])


def has_row_labels(table: Table) -> bool:
    """Whether the first column holds ids: it is so named, is text, counts rows, or is distinct and above the scale."""
    if _has_labelled_index(table):
        return False
    name, numbers = table.name(table.columns[0]), _numbers(table)
    first, rest = numbers[:, 0], numbers[:, 1:]
    if is_text(first) or (table.names is not None and (is_a("row label", name) or role_of(name) in ("user", "item"))):
        return True
    if len(first) < 3 or len(np.unique(first)) < len(first) or not _whole(first).all():
        return False
    highest, steps = np.max(rest, initial=0, where=np.isfinite(rest)), np.diff(first)
    counting = bool((steps == 1).all() or ((steps > 0).all() and (table.written or len(first) >= TELLING_ROWS)))
    named = table.names is not None and not name.lstrip("0").isdecimal()  # A number above a column is an item's id.
    if counting and table.written and named and first[0] <= 1 and first[-1] <= len(first):
        return True
    return first.max() > max(USUAL_TOP_RATING, highest if counting else 2 * highest)


def _has_labelled_index(table: Table) -> bool:
    return table.cells.index.name is not None or table.cells.index.dtype.kind in "OU"


def _numbers(table: Table) -> Array:
    numbers = np.column_stack(list(map(table.numbers, table.columns[:_JUDGED_COLUMNS])))
    filled = ~np.isnan(numbers).all(axis=1)
    return numbers[filled] if table.written and filled.any() else numbers


def _whole(numbers: Array) -> Array:
    return np.isfinite(numbers) & (numbers == np.round(numbers)) & (numbers >= 0)


def _matrix_like(numbers: Array, options: Options) -> bool:
    """Whether the columns all hold one kind of value, or the first two have too many gaps or fractions for ids."""
    ids = numbers[:, :2]
    gappy = numbers.shape[1] > 4 and (np.isnan(ids) | (ids == 0)).mean(axis=0).min() >= 0.2
    return bool(_one_scale(numbers, options) or gappy or (~_whole(ids) & ~np.isinf(ids)).mean() >= 0.2)


def _one_scale(numbers: Array, options: Options) -> bool:
    tops = np.max(np.abs(numbers), axis=0, initial=0, where=np.isfinite(numbers) & ~options.is_missing(numbers))
    if tops.max() <= max(USUAL_TOP_RATING, options.maximum or 0):
        return True
    lowest = np.median(tops) if len(tops) > FEW_COLUMNS else tops.min()
    return len(tops) > 1 and tops.max() <= 2 * lowest and (len(tops) > 4 or tops.max() <= 100)


def _like_lists(numbers: Array, options: Options) -> bool:
    """Whether rows of whole numbers could each be a user and equally many items, all of one range above the scale."""
    tops = numbers[:, 1:].max(axis=0)
    each_user_once = len(np.unique(numbers[:, 0])) == len(numbers) >= TELLING_ROWS
    distinct = np.diff(np.sort(numbers[:, 1:])).all() if len(tops) > 3 else each_user_once
    return bool(distinct and tops.min() > max(USUAL_TOP_RATING, options.maximum or 0, tops.max() / 10))


def _counts_up(table: Table) -> bool:
    """Whether the first two columns number users and items from 0 or 1, with each pair once."""
    pairs = pd.DataFrame({side: to_numbers(table.cells.iloc[:, side]) for side in (0, 1)})
    gapless = all(ids.min() <= 1 and ids.max() - ids.min() + 1 == ids.nunique() for _, ids in pairs.items())
    return gapless and (not pairs[0].is_unique or pairs[0].hasnans) and not pairs.dropna().duplicated().any()
