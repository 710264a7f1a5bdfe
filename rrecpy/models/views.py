"""What a trained model shows of itself, as tables with the user's ids."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rrecpy.data.ratings import Ratings
from rrecpy.runtime.threads import run_task
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.factors import FactorScorer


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
    if (kind := getattr(scorer, "neighbour_kind", None)) is None:
        raise AttributeError(f"{name} has no neighbours. ibknn and ubknn do.")
    rows = run_task(lambda: scorer.neighbours, title="neighbours", n_jobs=None, progress=None)  # type: ignore[attr-defined]
    ids = data.items if kind == "item" else data.users
    owners = rows.spread(np.arange(len(ids)))
    order = np.lexsort((-rows.values, owners))
    ranks = np.arange(len(owners)) - rows.indptr[owners] + 1
    columns = ids[owners], ranks, ids[rows.indices[order]], rows.values[order]
    return pd.DataFrame(dict(zip((kind, "rank", "neighbour", "similarity"), columns, strict=True)))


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
    return table.assign(**{tuning.metric: tuning.scores}, chosen=numbers == tuning.best)
