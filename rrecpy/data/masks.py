"""Choosing users or items, without ever mistaking a position for an id."""

from typing import Any

import numpy as np
import pandas as pd

from rrecpy.runtime.values import Array


def as_mask(key: Any, ids: pd.Index, what: str) -> Array:
    """True for each id that a slice of positions, a boolean array or a boolean Series selects."""
    if isinstance(key, slice) and all(isinstance(end, int | np.integer | None) for end in (key.start, key.stop)):
        mask = np.zeros(len(ids), bool)
        mask[key] = True
        return mask
    if isinstance(key, slice) or np.ndim(key) != 1 or pd.api.types.infer_dtype(key) != "boolean":
        raise TypeError(
            f"Select {what}s with a boolean mask or a slice of positions, since numbers could be ids or "
            f"positions. For ids use d.{what}s.isin([...]); for the first ten, the slice :10."
        )
    if isinstance(key, pd.Series):
        if not key.index.is_unique or not ids.isin(key.index).all():
            raise ValueError(
                f"A boolean Series selects by id, so its index must hold each {what} id once. "
                "To select by position, pass its .to_numpy()."
            )
        key = key.reindex(ids)
    if len(key) != len(ids):
        raise ValueError(f"The mask for {what}s has {len(key):,} values, but there are {len(ids):,} {what}s.")
    return pd.array(key, dtype="boolean").to_numpy(bool, na_value=False)
