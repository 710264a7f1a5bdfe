"""What a trained model shows of itself, as tables with the user's ids."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.threads import run_task
from rrecpy.runtime.values import Array
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.factors import FactorScorer
from rrecpy.scorers.largest import largest_in_rows

# For each item, of a model that has no neighbourhoods of its own.
_NEIGHBOURS = 20


class Factors(NamedTuple):
    """A row for each user or item, and a column for each factor."""

    users: pd.DataFrame
    items: pd.DataFrame

    def __repr__(self) -> str:
        (users, k), items = self.users.shape, len(self.items)
        return f"Factors: the tables .users ({users:,} x {k}) and .items ({items:,} x {k})"


def factors(name: str, scorer: CoreScorer, data: Ratings) -> Factors:
    """The factor matrices."""
    if not isinstance(scorer, FactorScorer):
        raise AttributeError(f"{name} has no factors. Factor models such as funksvd and wals do.")
    columns = pd.RangeIndex(1, scorer.k + 1, name="factor")
    users, items = (each[:, : scorer.k].astype(np.float64) for each in (scorer.user_factors, scorer.item_factors))
    return Factors(
        pd.DataFrame(users, data.users.rename("user"), columns),
        pd.DataFrame(items, data.items.rename("item"), columns),
    )


def neighbours(name: str, scorer: CoreScorer, data: Ratings) -> pd.DataFrame:
    """A row for each neighbour, the nearest first."""
    kind = getattr(scorer, "neighbour_kind", "item")
    rows = run_task(lambda: _nearest(name, scorer), title="neighbours", n_jobs=None, progress=None)
    ids = data.items if kind == "item" else data.users
    owners = rows.owners()
    order = np.lexsort((-rows.values, owners))
    ranks = np.arange(len(owners)) - rows.indptr[owners] + 1
    columns = ids[owners], ranks, ids[rows.indices[order]], rows.values[order]
    return pd.DataFrame(dict(zip((kind, "rank", "neighbour", "similarity"), columns, strict=True)))


def _nearest(name: str, scorer: Any) -> Rows:
    """A kNN model's own neighbours; else each item's largest positive weights, or cosines of its factors."""
    if hasattr(scorer, "neighbour_kind"):
        return scorer.neighbours
    if callable(getattr(scorer, "item_weights", None)):
        closeness = scorer.item_weights
    elif isinstance(scorer, FactorScorer):
        closeness = _cosines(scorer)
    else:
        raise AttributeError(f"{name} has no neighbours. kNN, factor models such as wals, and ease and its like do.")

    def to_others(items: Array) -> Array:
        block = np.array(closeness(items), np.float64)
        block[np.arange(len(items)), items] = 0
        return block

    return largest_in_rows(to_others, np.arange(scorer.n_items), scorer.n_items, _NEIGHBOURS, 0.0)


def _cosines(scorer: FactorScorer) -> Callable[[Array], Array]:
    vectors = scorer.item_factors[:, : scorer.k].astype(np.float64)
    vectors[np.isnan(scorer.item_terms)] = 0  # Nothing was learnt of these items.
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float64).tiny)
    return lambda items: vectors[items] @ vectors.T


def history(name: str, scorer: CoreScorer) -> pd.DataFrame:
    """A row for each training step."""
    if scorer.losses is None:
        raise AttributeError(f"{name} has no training history. Iterative algorithms such as funksvd do.")
    return pd.DataFrame({"loss": scorer.losses}, pd.RangeIndex(1, len(scorer.losses) + 1, name="step"))


def trials(name: str, scorer: CoreScorer) -> pd.DataFrame:
    """A row for each trial of the search."""
    if (tuning := scorer.tuning) is None:
        raise AttributeError(f"{name} has no trials, because it was not tuned. Use tune({name!r}, metric=...).")
    numbers = np.arange(len(tuning.trials))
    table = pd.DataFrame([{"trial": number + 1} | trial for number, trial in enumerate(tuning.trials)])
    table = table if tuning.fallbacks is None else table.assign(fallback=tuning.fallbacks)
    return table.assign(**{tuning.metric: tuning.scores}, chosen=numbers == tuning.best)
