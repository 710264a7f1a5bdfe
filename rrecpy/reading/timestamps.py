"""Cells as times: epoch numbers stay numbers, and dates become datetime64 in UTC."""

import re
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from rrecpy.reading.numbers import NOT_GIVEN, is_text, refuse, rough_numbers, shown
from rrecpy.runtime.values import Array

# Seconds from 1970 to mid-1979: no timestamp is below it in practice, and hardly a count is above it.
EARLIEST_EPOCH = 3e8
_YEAR_LAST = re.compile(r"^(?:[A-Za-z]+,? )?(\d{1,2})[-./ ] ?(\d{1,2})[-./, ] ?(?:\d{4}|\d{2})(?!\d)")
# A spreadsheet may show epoch times with thousands separators.
_GROUPED_EPOCH = re.compile(r"\d{1,3}([,.\s]\d{3}){2,}")
_ISO_DATE = re.compile(r"(19|20)\d\d-[01]\d-[0-3]\d([T ]\d|$)")
_DATE = re.compile(
    rf"{_YEAR_LAST.pattern}|^\d{{4}}[-./]\d{{1,2}}[-./]\d|^\d{{8}}T|"
    r"^(?=.*\d\D+\d).*(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[- /,]+\d",
    re.IGNORECASE,
)


def looks_like_dates(sample: pd.Series) -> bool:
    """Whether most cells are dates."""
    dates = [bool(_DATE.search(str(cell).strip())) for cell in sample.dropna()] if sample.dtype.kind == "O" else []
    return sample.dtype.kind == "M" or 2 * sum(dates) > len(dates)


def looks_like_times(sample: pd.Series) -> bool:
    """Whether most cells are dates, or numbers as large as epoch times."""
    if sample.dtype.kind == "M" or is_text(numbers := rough_numbers(sample)):
        return looks_like_dates(sample)
    known = numbers[np.isfinite(numbers)]
    return len(known) > 0 and bool(np.median(known) >= EARLIEST_EPOCH or _are_compact_dates(known))


def are_iso_dates(sample: pd.Series) -> bool:
    """Whether all cells are dates beyond doubt. Ids can look like epoch times, or like other spellings."""
    return len(sample) > 0 and all(_ISO_DATE.match(str(cell)) for cell in sample)


def to_times(cells: pd.Series, date_format: str | None, locate: Callable[[int], str]) -> Array:
    """A number or a datetime64 for each cell; NaN or NaT for an empty one."""
    if cells.dtype.kind == "M":
        return _naive(pd.DatetimeIndex(cells))
    if cells.dtype.kind in "iuf" and date_format is None and not _are_compact_dates(cells):
        return _epochs(cells)
    codes, distinct = pd.factorize(cells)
    spelled = distinct if distinct.inferred_type == "string" else pd.Index(map(_text, distinct.tolist()))
    texts = pd.Series(spelled.astype(str).append(pd.Index([""]))).str.strip()
    if _GROUPED_EPOCH.fullmatch(texts[0]):
        texts = texts.map(lambda text: re.sub(r"\D", "", text) if _GROUPED_EPOCH.fullmatch(text) else text)
    given = ~texts.str.lower().isin(NOT_GIVEN)
    numbers = pd.Series(rough_numbers(texts[:1000]))
    if date_format is None and _are_compact_dates(numbers):
        date_format = "%Y%m%d"
    if date_format is None and not is_text(numbers.to_numpy()):
        times = _epochs(pd.to_numeric(texts[given].str.replace(",", "."), errors="coerce"))
    else:
        times = _dates(texts[given], date_format)
    # Empty cells that no row refers to must not turn exact integers into floats.
    spread = pd.Series(times, texts.index[given]).reindex(codes).to_numpy()
    refuse(
        pd.isna(spread) & given.to_numpy()[codes],
        "Some timestamps cannot be read",
        lambda row: f"{shown(cells.iloc[row])} at {locate(row)}",
        "Give their spelling, such as date_format='%d/%m/%Y', or leave them out with timestamp=False.",
    )
    return spread


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _epochs(cells: pd.Series) -> Array:
    if cells.dtype.kind in "iu" and not cells.hasnans:
        return cells.to_numpy(np.int64)
    numbers = cells.to_numpy(np.float64, na_value=np.nan)
    whole = np.isfinite(numbers).all() and (numbers == np.rint(numbers)).all() and (np.abs(numbers) < 2**63).all()
    return numbers.astype(np.int64) if whole else np.where(np.isfinite(numbers), numbers, np.nan)


def _are_compact_dates(numbers: pd.Series | Array) -> bool:
    """Whether numbers read as dates like 20240131."""
    first = pd.Series(numbers)[:1000].dropna()
    in_range = not first.empty and first.between(19000101, 21001231).all()
    return bool(in_range and pd.to_datetime(first.map(_text), format="%Y%m%d", errors="coerce").notna().all())


def _naive(times: pd.DatetimeIndex) -> Array:
    return (times if times.tz is None else times.tz_convert(None)).to_numpy()


def _dates(texts: pd.Series, date_format: str | None) -> Array:
    def parse(part: pd.Series, spelling: str, day_first: bool = False) -> Array:
        times = pd.to_datetime(part, format=spelling, dayfirst=day_first, errors="coerce", utc=True)
        return _naive(pd.DatetimeIndex(times).as_unit("us")).copy()

    if date_format is not None:
        return parse(texts, date_format)
    times = parse(texts, "ISO8601")
    left = np.flatnonzero(np.isnat(times))
    # The lenient parser would take "May" or "10:30" for a date, so it sees only what has a date's shape.
    left = left[[bool(_DATE.search(text)) for text in texts.iloc[left]]]
    day_first = _day_comes_first(texts.iloc[left])
    year_last = np.array([bool(_YEAR_LAST.match(text)) for text in texts.iloc[left]], dtype=bool)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for group, first in ((left[year_last], day_first), (left[~year_last], False)):
            # One spelling usually fits all, and is far quicker than working out each cell's own.
            if len(group) and (spelling := guess_datetime_format(texts.iloc[group[0]], dayfirst=first)):
                times[group] = parse(texts.iloc[group], spelling)
            if len(group := group[np.isnat(times[group])]):
                times[group] = parse(texts.iloc[group], "mixed", first)
    return times


def _day_comes_first(texts: pd.Series) -> bool:
    """Which way round dates like 01/02/2024 are, if other dates in the column prove it."""
    pairs = {(int(m[1]), int(m[2])): m.string for text in texts if (m := _YEAR_LAST.match(text))}
    day_first = [text for (first, _), text in pairs.items() if first > 12]
    month_first = [text for (_, second), text in pairs.items() if second > 12]
    doubtful = [text for (first, second), text in pairs.items() if first != second]
    if doubtful and bool(day_first) == bool(month_first):
        cause = f"The date {doubtful[0]!r} is ambiguous: the day or the month could come first."
        if day_first:
            cause = f"The dates {day_first[0]!r} and {month_first[0]!r} disagree on whether the day comes first."
        spelling = guess_datetime_format((month_first or doubtful)[0]) or "%m/%d/%Y"
        swapped = re.sub("%[md]", lambda field: "%d" if field[0] == "%m" else "%m", spelling)
        raise ValueError(f"{cause} Pass date_format={swapped!r} or date_format={spelling!r}, or timestamp=False.")
    return bool(day_first)
