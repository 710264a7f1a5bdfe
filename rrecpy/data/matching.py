"""Finding the ids that a user passes among those of a data set, and saying which are not there."""

from typing import Any

import numpy as np
import pandas as pd

from rrecpy.data.ids import positions
from rrecpy.runtime.checks import warn
from rrecpy.runtime.text_safety import spreadsheet_safe
from rrecpy.runtime.values import Array


def item_mask(known: pd.Index, given: Any, argument: str) -> Array:
    """True for each of `known` that is among the `given` item ids."""
    if not pd.api.types.is_list_like(given):
        raise TypeError(f"{argument} must be a list of item ids, not {given!r}.")
    given = given if isinstance(given, pd.Series) else pd.Series(list(given))
    if given.dtype == bool:
        raise TypeError(f"{argument} must be item ids, not a mask. Select them first, as in d.items[mask].")
    found = matched(known, given, "item", argument)
    return np.bincount(found[found >= 0], minlength=len(known)) > 0


def matched(known: pd.Index, given: pd.Series, what: str, argument: str, found: Array | None = None) -> Array:
    """The position in `known` of each id, or -1. Some unknown ids are a warning, and only such an error.

    `found` is the result of `positions`, if the caller has it.
    """
    if not len(given):
        raise ValueError(f"{argument} is empty. Give at least one {what}.")
    found = positions(known, given, what) if found is None else found
    if (is_unknown := found < 0).any() and known.inferred_type == "string":
        # An id may have come back as rrecpy's own CSV files write it.
        written = pd.Index(spreadsheet_safe(pd.DataFrame({what: known}))[what])
        if written.is_unique:
            found[is_unknown] = positions(written, given[is_unknown], what)
    if (is_unknown := found < 0).any():
        examples = f"such as {given.iloc[is_unknown.argmax()]} (known ones are like {known[0]})"
        if is_unknown.all():
            raise ValueError(f"No {what} of {argument} is known, {examples}. Use the data's own ids, not positions.")
        warn(f"{np.count_nonzero(is_unknown):,} rows of {argument} have an unknown {what}, {examples}.")
    return found
