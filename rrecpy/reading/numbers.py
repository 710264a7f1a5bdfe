"""Cells as numbers, whichever way they are spelled, and the wording that errors share."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.reading.options import Options
from rrecpy.runtime.values import Array

NOT_GIVEN = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"])
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# Digits in groups of three, by the mark between the groups.
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{point}\d+)?") for mark, point in (",.", ".,")}
_DIGIT_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}\b)")


def to_numbers(cells: pd.Series, options: Options | None = None) -> Array:
    """Floats: NaN for an empty cell, infinity for text. Without `options` they serve only to judge a column."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes, distinct = pd.factorize(cells)
    texts = [_DIGIT_SPACE.sub("", str(cell).strip().lower().replace("\u2212", "-")) for cell in distinct.tolist()]
    marks = NOT_GIVEN | set(options.missing if options else ())
    written = [text for text, cell in zip(texts, distinct.tolist(), strict=True) if isinstance(cell, str)]
    decimal = (options.decimal or _decimal_mark(written)) if options else None
    numbers = [
        np.nan if text in marks else _number(text, decimal if isinstance(cell, str) else ".")
        for text, cell in zip(texts, distinct.tolist(), strict=True)
    ]
    return np.array([*numbers, np.nan])[codes]


def is_text(numbers: Array) -> bool:
    """Whether most of the cells that gave these numbers, empty ones aside, were not numbers."""
    return bool(np.isinf(numbers).sum() > np.isfinite(numbers).sum())


def _number(text: str, decimal: str | None) -> float:
    grouping = next((mark for mark, pattern in GROUPED.items() if mark != decimal and pattern.fullmatch(text)), "")
    text = text.replace(grouping, "")
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else {"true": 1, "false": 0}.get(text, np.inf)


def _decimal_mark(texts: list[str]) -> str:
    """The mark that the numbers themselves prove to be the decimal one."""
    doubtful = {}
    for mark, other in (".,", ",."):
        doubtful[mark] = [text for text in texts if mark in text and NUMBER.fullmatch(text)]
        if not all(map(GROUPED[mark].fullmatch, doubtful[mark])):
            return mark
        if any(GROUPED[mark].fullmatch(text) and not NUMBER.fullmatch(text) for text in texts):
            return other
    # Three decimals after a point are ordinary, unless whole numbers beside them reach the hundreds.
    hundreds = any(text.isdecimal() and len(text) == 3 and text != "100" for text in texts)
    for text in doubtful[","] + doubtful["."] * hundreds:
        remedy = "Say which mark comes before decimals: decimal=',' or decimal='.'."
        raise ValueError(f"The rating {text!r} could have three decimals or a thousands separator. {remedy}")
    return "."


def refuse(bad: Array, problem: str, locate: Callable[[int], str], remedy: str, cells: Any = None) -> None:
    """Raise if anything is `bad`, with the count, the place of the first and, given the `cells`, its value."""
    if count := np.count_nonzero(bad):
        value = "" if cells is None else f"{shown(cells[int(bad.argmax())])} "
        raise ValueError(f"{problem}: {count:,} in all, the first {value}at {locate(int(bad.argmax()))}. {remedy}")


def counted(count: int, noun: str) -> str:
    """A count with its noun, in the plural where needed."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(value: Any) -> str:
    """A cell as messages show it."""
    value = value.item() if isinstance(value, np.number) else value
    text = f"{value:.15g}" if isinstance(value, float) else repr(value)
    return text if len(text) <= 40 else f"{text[:36]}...{text[-1]}"
