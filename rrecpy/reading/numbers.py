"""Cells as numbers, whichever way they are spelled."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.runtime.values import Array

NOT_GIVEN = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"])
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# Digits in groups of three, by the mark between the groups.
GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"),
}
_DIGIT_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}\b)")
_TRUTH = {"true": 1.0, "false": 0.0}


def to_numbers(cells: pd.Series, missing: tuple[Any, ...], decimal: str | None) -> Array:
    """Floats, with NaN for an empty cell and infinity for one that holds no finite number."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes, distinct = pd.factorize(cells)
    values = [_tidy(value) if isinstance(value, str) else value for value in distinct.tolist()]
    decimal = decimal or _decimal_mark([value for value in values if isinstance(value, str)])
    marks = NOT_GIVEN | set(missing)
    numbers = [
        (np.nan if value in marks else _from_text(value, decimal)) if isinstance(value, str) else _float(value)
        for value in values
    ]
    return np.array([*numbers, np.nan], dtype=np.float64)[codes]


def rough_numbers(cells: pd.Series) -> Array:
    """`to_numbers` for judging what a column holds, where the meaning of 1,234 does not matter."""
    return to_numbers(cells, (), "either")


def is_text(numbers: Array) -> bool:
    """Whether most of the cells that gave these numbers, empty ones aside, were not numbers."""
    return bool(np.isinf(numbers).sum() > np.isfinite(numbers).sum())


def refuse(bad: Array, problem: str, describe: Callable[[int], str], remedy: str) -> None:
    """Raise if anything is `bad`, with the count and a description of the first."""
    if count := np.count_nonzero(bad):
        raise ValueError(f"{problem}: {count:,} in all, the first {describe(int(bad.argmax()))}. {remedy}")


def counted(count: int, noun: str) -> str:
    """A count with its noun, in the plural where needed."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(value: Any) -> str:
    """A cell as messages show it."""
    value = value.item() if isinstance(value, np.number) else value
    text = f"{value:.15g}" if isinstance(value, float) else repr(value)
    return text if len(text) <= 40 else f"{text[:36]}...{text[-1]}"


def _tidy(text: str) -> str:
    return _DIGIT_SPACE.sub("", text.strip().lower().replace("\u2212", "-"))


def _float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.inf


def _from_text(text: str, decimal: str) -> float:
    for mark, pattern in GROUPED.items():
        if mark != decimal and pattern.fullmatch(text):
            text = text.replace(mark, "")
            break
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else _TRUTH.get(text, np.inf)


def _decimal_mark(texts: list[str]) -> str:
    """The mark that the numbers themselves prove to be the decimal one."""
    doubtful = {}
    for mark, other in (".,", ",."):
        marked = [text for text in texts if mark in text]
        simple = [text for text in marked if NUMBER.fullmatch(text)]
        if not all(map(GROUPED[mark].fullmatch, simple)):
            return mark
        if any(GROUPED[mark].fullmatch(text) and not NUMBER.fullmatch(text) for text in marked):
            return other
        doubtful[mark] = simple
    # Three decimals after a point are ordinary, unless whole numbers beside them reach the hundreds.
    if not any(text.isdecimal() and len(text) == 3 and text != "100" for text in texts):
        doubtful["."] = []
    for text in doubtful[","] + doubtful["."]:
        raise ValueError(
            f"The rating {text!r} could have three decimals or a thousands separator. Say which mark "
            "comes before decimals: decimal=',' or decimal='.'."
        )
    return "."
