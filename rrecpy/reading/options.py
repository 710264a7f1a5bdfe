"""What the caller said about the input, checked once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rrecpy.data.ratings import Scale
from rrecpy.reading.names import ROLES
from rrecpy.runtime.checks import flag, number, one_of
from rrecpy.runtime.values import Array

_CHOICES = {
    "layout": ("long", "wide", "wide_items"),
    "duplicates": ("last", "first", "mean", "sum"),
    "format": ("adjacency", "amazon", "jsonl", "netflix", "matrix_market", "npz"),
}


@dataclass
class Options:
    """The keywords of `define_data` and `read_ratings`. None leaves a matter to be worked out."""

    minimum: float | None = None
    maximum: float | None = None
    precision: float | None = None
    binary: bool = False
    positive_threshold: float | None = None
    layout: str | None = None
    user: str | int | None = None
    item: str | int | list[str] | None = None
    rating: str | int | None = None
    timestamp: str | int | None = None
    missing: Any = None
    duplicates: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    ordered: bool = False
    drop_incomplete: bool = False
    format: str | None = None
    sep: str | None = None
    encoding: str | None = None
    header: bool | None = None
    member: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and name in _CHOICES:
                setattr(self, name, one_of(name, value, _CHOICES[name]))
            elif value is not None and name in ("minimum", "maximum", "precision", "positive_threshold"):
                setattr(self, name, number(name, value, 0 if name == "precision" else -np.inf))
            elif name in ("binary", "ordered", "drop_incomplete") or (name == "header" and value is not None):
                setattr(self, name, flag(name, value))
        marks = self.missing if isinstance(self.missing, list | tuple | set | np.ndarray) else [self.missing]
        self.missing = tuple(_mark(mark) for mark in marks if mark is not None)
        self.scale = Scale(self.minimum, self.maximum, self.precision)
        self.columns = {role: getattr(self, role) for role in ROLES if getattr(self, role) is not None}
        # The lowest rating that binary data keep.
        self.least = np.nextafter(0, 1) if self.positive_threshold is None else self.positive_threshold
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise ValueError(f"minimum ({self.minimum:g}) must be below maximum ({self.maximum:g}).")
        if self.positive_threshold is not None and not self.binary:
            remedy = "To keep the ratings and judge lists by a threshold, pass it to eval_rec instead."
            raise ValueError(f"positive_threshold makes data binary, so it needs binary=True. {remedy}")
        label = {"wide": "user", "wide_items": "item"}.get(self.layout or "")
        if label and (extra := set(self.columns) - {label}):
            raise ValueError(f"{min(extra)}= names a column of a long table, but layout is {self.layout!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.sep is not None and (not isinstance(self.sep, str) or not self.sep.strip('"\r\n')):
            raise ValueError(f"sep must be the text between two values, such as ';', not {self.sep!r}.")

    def is_missing(self, values: Array) -> Array:
        """Where a number stands for "not rated"."""
        return np.isin(values, [mark for mark in self.missing if not isinstance(mark, str)])


def _mark(mark: Any) -> float | str:
    try:
        return float(mark)
    except ValueError:
        return mark.strip().lower()
    except TypeError:
        raise ValueError(f"missing must be a number, a text or a list of them, not {mark!r}.") from None
