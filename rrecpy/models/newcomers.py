"""Putting the ratings of users that a model was not trained on onto its item axis."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.data import ids
from rrecpy.data.ratings import Ratings
from rrecpy.data.soundness import sound_ratings
from rrecpy.models.model import Model
from rrecpy.reading.define import define_data
from rrecpy.reading.names import role_of
from rrecpy.runtime.checks import warn

NEW_USER = "new"


def aligned_history(model: Model, history: Any) -> Ratings | None:
    """The `history=` argument on the model's items, with its times. Other items are left out, with a warning."""
    if history is None:
        return None
    train = model.data
    given = sound_ratings(history) if isinstance(history, Ratings) else _as_ratings(model, _as_table(history))
    places = ids.positions(train.items, given.items, "item")
    is_known = places[given.rows.indices] >= 0
    if not is_known.all():
        example = given.items[given.rows.indices[~is_known][0]]
        if not is_known.any():
            raise ValueError(
                f"The model knows no item of history, such as {example}; its own are like {train.items[0]}."
            )
        warn(f"{np.count_nonzero(~is_known):,} items of history, such as {example}, are new to the model: left out.")
    values = given.rows.values
    if train.binary and not np.isin(values, (0, 1)).all():
        raise ValueError("The model knows only interactions, and history has ratings. Pass just the items that count.")
    if train.binary and not values.all():
        given = given.where(values == 1)
    return given.on_axes(given.users, train.items, np.arange(len(given.users)), places)


def _as_table(history: Any) -> Any:
    """A long table with a user column."""
    if not pd.api.types.is_list_like(history) and not hasattr(history, "columns"):
        history = [history]
    if not len(history):
        raise ValueError("history is empty. For a user with no ratings, users=[id] gives the popular list.")
    if isinstance(history, dict | pd.Series):
        history = pd.DataFrame(list(history.items()), columns=["item", "rating"])
    elif not hasattr(history, "columns") and np.ndim(history := list(history)) == 1:
        history = pd.DataFrame({"item": history})
    roles = [role_of(name) for name in getattr(history, "columns", ())]
    if "item" in roles and "user" not in roles and None not in roles and isinstance(history, pd.DataFrame):
        return history.assign(user=NEW_USER)
    if np.shape(history)[1] == 2 and "user" not in roles:
        raise ValueError(
            "The pairs in history could be (item, rating) or (user, item). Pass dict(pairs) for the first, or a "
            "DataFrame with the columns user and item."
        )
    return history


def _as_ratings(model: Model, table: Any) -> Ratings:
    train = model.data
    if train.binary:
        return define_data(table, layout="long")
    roles = [role_of(name) for name in getattr(table, "columns", ())]
    if np.shape(table)[1] - roles.count("timestamp") > 2:
        return define_data(table, layout="long", minimum=train.declared.minimum, maximum=train.declared.maximum)
    if model.task == "rating":
        raise ValueError(f"{model.algorithm} needs the ratings in history, not only the items. Pass {{item: rating}}.")
    # Items named without ratings are liked, whatever min_rating is.
    liked = define_data(table, layout="long")
    return replace(liked, rows=liked.rows.with_values(np.full(liked.size, train.maximum)))
