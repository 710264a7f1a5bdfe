"""Cells as times: epoch numbers stay numbers, and dates become datetime64 in UTC."""

import re
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from rrecpy.reading.numbers import NOT_GIVEN, is_text, refuse, to_numbers
from rrecpy.runtime.values import Array

# Seconds from 1970 to mid-1979: no timestamp is below it in practice, and hardly a count is above it.
EARLIEST_EPOCH = 3e8
ISO_DATE = re.compile(r"(19|20)\d\d-[01]\d-[0-3]\d([T ]\d|$)")
_YEAR_LAST = re.compile(r"^(?:[A-Za-z]+,? )?(\d{1,2})[-./ ] ?(\d{1,2})[-./, ] ?(?:\d{4}|\d{2})(?!\d)")
_MONTH = r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[- /,]+\d"
_DATE = re.compile(rf"(?i){_YEAR_LAST.pattern}|^\d{{4}}[-./]\d\d?[-./]\d|^\d{{8}}T|^(?=.*\d\D+\d).*{_MONTH}")


def are_dates(cells: pd.Series) -> Array:
    """Where cells have the shape of a date."""
    return np.array([bool(_DATE.search(str(cell).strip())) for cell in cells.tolist()], bool)


def looks_like_times(sample: pd.Series) -> bool:
    """Whether most cells are dates, or numbers as large as epoch times."""
    if is_text(numbers := to_numbers(sample)):
        return bool(2 * are_dates(sample).sum() > sample.count())
    known = numbers[np.isfinite(numbers)]
    return len(known) > 0 and bool(np.median(known) >= EARLIEST_EPOCH or _are_compact_dates(known))


def to_times(cells: pd.Series, date_format: str | None, locate: Callable[[int], str]) -> Array:
    """A number or a datetime64 for each cell; NaN or NaT for an empty one."""
    if cells.dtype.kind == "M":
        return pd.to_datetime(cells, utc=True, cache=False).dt.tz_convert(None).to_numpy()
    first = to_numbers(cells.iloc[:1000] if cells.iloc[:1000].count() else cells.dropna().iloc[:1000])
    date_format = date_format or ("%Y%m%d" if _are_compact_dates(first[~np.isnan(first)]) else None)
    if cells.dtype.kind in "iuf" and date_format is None:
        return _epochs(cells)
    codes, distinct = pd.factorize(cells)
    whole = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in distinct.tolist())
    texts = pd.Series([*map(str, whole), ""]).str.strip()
    given = ~texts.str.lower().isin(NOT_GIVEN)
    if date_format is None and not is_text(first):
        # A spreadsheet may show epoch times with thousands separators.
        digits = texts.where(~texts.str.fullmatch(r"\d{1,3}(\D\d{3}){2,}"), texts.str.replace(r"\D", "", regex=True))
        times = _epochs(pd.to_numeric(digits[given].str.replace(",", "."), errors="coerce"))
    else:
        times = _parsed(texts[given], date_format) if date_format else _dates(texts[given])
    spread = pd.Series(times, texts.index[given]).reindex(codes).to_numpy()
    unread, problem = pd.isna(spread) & given.to_numpy()[codes], "Some timestamps cannot be read"
    remedy = "Give their spelling, such as date_format='%d/%m/%Y', or leave them out with timestamp=False."
    refuse(unread, problem, locate, remedy, cells.iloc)
    return spread


def _epochs(cells: pd.Series) -> Array:
    if cells.dtype.kind in "iu" and not cells.hasnans:
        return cells.to_numpy(np.int64)
    numbers = np.where(np.isfinite(floats := to_numbers(cells)), floats, np.nan)
    return numbers.astype(np.int64) if ((numbers % 1 == 0) & (np.abs(numbers) < 2**63)).all() else numbers


def _are_compact_dates(numbers: Array) -> bool:
    """Whether numbers read as dates like 20240131."""
    in_range = len(numbers) and ((numbers >= 19000101) & (numbers <= 21001231) & (numbers == np.rint(numbers))).all()
    return bool(in_range and not np.isnat(_parsed(pd.Series(numbers.astype(int).astype(str)), "%Y%m%d")).any())


def _parsed(texts: pd.Series, spelling: str, day_first: bool = False) -> Array:
    times = pd.to_datetime(texts, format=spelling, dayfirst=day_first, errors="coerce", utc=True)
    return times.dt.tz_convert(None).to_numpy("datetime64[us]", copy=True)


def _dates(texts: pd.Series) -> Array:
    times = _parsed(texts, "ISO8601")
    # The lenient parser would take "May" or "10:30" for a date, so it sees only what has a date's shape.
    left = np.flatnonzero(np.isnat(times))
    left = left[are_dates(texts.iloc[left])]
    found = list(map(_YEAR_LAST.match, texts.iloc[left].tolist()))
    year_last = np.array(list(map(bool, found)), bool)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        day_first = _day_comes_first({(int(match[1]), int(match[2])): match.string for match in found if match})
        for group, first in ((left[year_last], day_first), (left[~year_last], False)):
            # One spelling usually fits all, and is far quicker than working out each cell's own.
            if len(group) and (spelling := guess_datetime_format(texts.iloc[group[0]], dayfirst=first)):
                times[group] = _parsed(texts.iloc[group], spelling)
            if len(group := group[np.isnat(times[group])]):
                times[group] = _parsed(texts.iloc[group], "mixed", first)
    return times


def _day_comes_first(dates: dict[tuple[int, int], str]) -> bool:
    """Which way round dates like 01/02/2024 are, given by their first two numbers, if some of them prove it."""
    day_first, month_first = ([text for pair, text in dates.items() if pair[side] > 12] for side in (0, 1))
    doubtful = [text for (first, second), text in dates.items() if first != second]
    if not doubtful or bool(day_first) != bool(month_first):
        return bool(day_first)
    cause = f"The date {doubtful[0]!r} is ambiguous: the day or the month could come first."
    if day_first:
        cause = f"The dates {day_first[0]!r} and {month_first[0]!r} disagree on whether the day comes first."
    spelling = guess_datetime_format((month_first or doubtful)[0]) or "%m/%d/%Y"
    swapped = re.sub("%[md]", lambda field: "%d" if field[0] == "%m" else "%m", spelling)
    raise ValueError(f"{cause} Pass date_format={swapped!r} or date_format={spelling!r}, or timestamp=False.")
