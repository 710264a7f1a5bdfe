"""What the caller said about the input, checked once."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rrecpy.data.ratings import Scale
from rrecpy.runtime.checks import number, one_of
from rrecpy.runtime.values import Array

LAYOUTS = ("long", "wide", "wide_items")


@dataclass(frozen=True)
class Options:
    """The keywords of `define_data`. `columns` holds only the roles that the caller assigned."""

    scale: Scale = field(default_factory=Scale)
    binary: bool = False
    positive_threshold: float | None = None
    layout: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    missing: tuple[Any, ...] = ()
    duplicates: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    ordered: bool = False

    def is_missing(self, values: Array) -> Array:
        """Where a number stands for "not rated"."""
        return np.isin(values, [mark for mark in self.missing if not isinstance(mark, str)])


def checked_options(
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    precision: float | None = None,
    binary: bool = False,
    positive_threshold: float | None = None,
    layout: str | None = None,
    missing: Any = None,
    duplicates: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    ordered: bool = False,
    **columns: Any,
) -> Options:
    """The options, or an error for one that is invalid or contradicts another."""
    scale = Scale(
        None if minimum is None else number("minimum", minimum),
        None if maximum is None else number("maximum", maximum),
        None if precision is None else number("precision", precision, 0),
    )
    if minimum is not None and maximum is not None and minimum >= maximum:
        raise ValueError(f"minimum ({minimum:g}) must be below maximum ({maximum:g}).")
    for name, switch in {"binary": binary, "ordered": ordered}.items():
        if switch not in (True, False):
            raise ValueError(f"{name} must be True or False, not {switch!r}.")
    if positive_threshold is not None and not binary:
        raise ValueError(
            "positive_threshold makes data binary, so it needs binary=True. To keep the ratings and "
            "judge lists by a threshold, pass it to eval_rec instead."
        )
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    layout = None if layout is None else one_of("layout", layout, LAYOUTS)
    columns = {role: column for role, column in columns.items() if column is not None}
    if layout not in (None, "long") and (extra := set(columns) - {"item" if "items" in layout else "user"}):
        raise ValueError(f"{min(extra)}= names a column of a long table, but layout is {layout!r}.")
    return Options(
        scale,
        bool(binary),
        None if positive_threshold is None else number("positive_threshold", positive_threshold),
        layout,
        columns,
        _marks(missing),
        None if duplicates is None else one_of("duplicates", duplicates, ("last", "first", "mean", "sum")),
        decimal,
        date_format,
        bool(ordered),
    )


def _marks(missing: Any) -> tuple[Any, ...]:
    if missing is None:
        return ()
    marks = missing if isinstance(missing, list | tuple | set | np.ndarray) else [missing]
    return tuple(map(_mark, marks))


def _mark(mark: Any) -> float | str:
    try:
        return float(mark)
    except ValueError:
        return mark.strip().lower()
    except TypeError:
        raise ValueError(f"missing must be a number, a text or a list of them, not {mark!r}.") from None
