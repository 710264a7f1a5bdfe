"""From a table or matrix in memory to a data set."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import scipy.sparse

from rrecpy.data.ratings import Ratings, Scale
from rrecpy.reading.entries import Entries, counted, is_positive, to_rows
from rrecpy.reading.layout import infer_layout, with_labels_first
from rrecpy.reading.long import long_entries
from rrecpy.reading.numbers import refuse, shown
from rrecpy.reading.options import Options, checked_options
from rrecpy.reading.table import EMPTY, Table, as_table
from rrecpy.reading.wide import sparse_entries, wide_entries
from rrecpy.runtime.checks import naming_mistakes
from rrecpy.runtime.values import Array


@naming_mistakes
def define_data(
    data: Any,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    precision: float | None = None,
    binary: bool = False,
    positive_threshold: float | None = None,
    layout: str | None = None,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    timestamp: str | int | None = None,
    missing: Any = None,
    duplicates: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    ordered: bool = False,
) -> Ratings:
    """Make a data set from a long table or a matrix. The input is copied and never changed.

    Parameters
    ----------
    data : table, array, sparse matrix or Ratings
        A pandas, Polars or Arrow table, a NumPy array, a SciPy sparse matrix, a dict of columns or a list
        of rows. A data set is accepted too, to declare its scale or make it binary.
    minimum, maximum : float, optional
        The rating scale; a value outside it is an error. By default, the range of the data.
    precision : float, optional
        The rating step, such as 0.5. By default it is inferred.
    binary : bool, default False
        Keep only interactions: ratings of at least `positive_threshold`, or above 0 without one.
        Input with no rating column, or with only ones, is binary anyway.
    positive_threshold : float, optional
    layout : {"long", "wide", "wide_items"}, optional
        A row for each rating, each user or each item. Needed only where both readings make sense.
    user, item, rating, timestamp : str or int, optional
        Columns of a long table, by name or by position from 0. By default they are found by their usual
        names, else by position. `rating=False` and `timestamp=False` say that there is none.
    missing : float, str or list, optional
        What stands for "not rated", such as 0, -1 or "?".
    duplicates : {"last", "first", "mean", "sum"}, optional
        How to merge a pair's different ratings. By default the newest wins, and without timestamps they
        are an error. "last" is the newest and, among equally new ones, the last in the input;
        "first" is the opposite.
    decimal : {".", ","}, optional
        The decimal mark of ratings given as text. Needed only for the likes of 1,234.
    date_format : str, optional
        The spelling of dates, such as "%d/%m/%Y". Needed only where day and month could be swapped.
    ordered : bool, default False
        Each user's rows are in time order, in a long table without timestamps. The row numbers then serve
        as timestamps within each user; users share no clock, so `time_split` refuses such data.

    Returns
    -------
    Ratings
        Its `repr` shows how the input was read and counts whatever was dropped.

    Examples
    --------
    >>> import rrecpy as rr
    >>> table = {"userId": [7, 7, 9], "title": ["Up", "Jaws", "Up"], "stars": [5, 3.5, 1]}
    >>> rr.define_data(table, minimum=0.5, maximum=5)
    Ratings: 2 users x 2 items, 3 ratings (75% of all pairs)
      scale: 0.5 to 5 in steps of 0.5
      users: 7, 9
      items: 'Jaws', 'Up'
      Long table: user = 'userId', item = 'title', rating = 'stars'.
    """
    given = {name: value for name, value in locals().items() if name in keywords(define_data)}
    options = checked_options(**given)
    if isinstance(data, Ratings):
        return _redefined(data, options)
    if scipy.sparse.issparse(data):
        return _from_entries(sparse_entries(data, options), options)
    return from_table(as_table(data), options)


def keywords(function: Callable[..., Any]) -> list[str]:
    """The names of a function's keyword-only parameters."""
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


def from_table(table: Table, options: Options) -> Ratings:
    """The data set in a table of either layout."""
    table = table.trimmed()
    if table.cells.empty:
        raise ValueError(EMPTY)
    if not options.columns:
        table = with_labels_first(table)
    layout = options.layout or infer_layout(table, options)
    entries = long_entries(table, options) if layout == "long" else wide_entries(table, layout, options)
    return _from_entries(entries, options)


def _from_entries(entries: Entries, options: Options) -> Ratings:
    if not len(entries.values):
        raise ValueError(" ".join([EMPTY, *entries.notes]))
    _check_scale(entries.values, options.scale, entries.locate)
    rows, times, events, notes = to_rows(entries, options)
    if options.ordered and times is None:
        raise ValueError("A matrix does not say in which order its ratings were given. Leave out ordered=True.")
    data = Ratings(rows, entries.users, entries.items, times, options.scale, ordered=options.ordered, events=events)
    data = replace(data, notes=(*entries.notes, *notes))
    if options.duplicates == "sum":
        _check_scale(rows.values, options.scale, lambda entry: f"the sum for {_pair(data, entry)}")
    return _binary_if_due(data, options)


def _redefined(data: Ratings, options: Options) -> Ratings:
    if options.layout or options.columns:
        raise ValueError("A data set has no layout or columns left to choose. Pass the original table.")
    if options.ordered and not data.ordered:
        raise ValueError("A data set no longer knows the order of its rows. Pass ordered=True with the original input.")
    newly = {name: value for name, value in asdict(options.scale).items() if value is not None}
    data = replace(data, declared=checked_options(**asdict(data.declared) | newly).scale)
    data = _keeping(data, ~options.is_missing(data.rows.values), "marked as missing")
    if not data.binary:
        _check_scale(data.rows.values, data.declared, lambda entry: _pair(data, entry))
    return _binary_if_due(data, options)


def _binary_if_due(data: Ratings, options: Options) -> Ratings:
    if options.binary:
        threshold = options.positive_threshold
        why = "of 0 or less" if threshold is None else f"below {threshold:g}"
        # A pair that does not count today may have counted once, so all its events stay.
        events = data.events
        if events is not None and events.least is None:
            events = replace(events, least=np.nextafter(0, 1) if threshold is None else threshold)
        data = _keeping(data, is_positive(data.rows.values, options), why)
        return replace(data, rows=data.rows.pattern(), binary=True, events=events)
    return replace(data, binary=bool((data.rows.values == 1).all()))


def _keeping(data: Ratings, keep: Array, why: str) -> Ratings:
    if not keep.any():
        raise ValueError(f"No ratings are left: all are {why}. Check positive_threshold= and missing=.")
    if keep.all():
        return data
    note = f"Dropped {counted(int((~keep).sum()), 'rating')} {why}."
    return replace(data.where(keep), notes=(*data.notes, note))


def _check_scale(values: Array, scale: Scale, locate: Callable[[int], str]) -> None:
    if scale.minimum is None and scale.maximum is None:
        return
    low = -np.inf if scale.minimum is None else scale.minimum
    high = np.inf if scale.maximum is None else scale.maximum
    # The slack lets the float32 nearest to a bound pass.
    refuse(
        (values < low - 1e-7 * abs(low)) | (values > high + 1e-7 * abs(high)),
        f"Some ratings are outside the declared scale of {low:g} to {high:g}",
        lambda entry: f"{shown(values[entry])} at {locate(entry)}",
        "Correct them or minimum= and maximum=, name a mark for 'not rated' with missing=, or pick another "
        "column with rating=.",
    )


def _pair(data: Ratings, entry: int) -> str:
    user, item = data.users[data.user_positions()[entry]], data.items[data.rows.indices[entry]]
    return f"user {shown(user)} and item {shown(item)}"
