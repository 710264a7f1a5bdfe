"""Checks of what an evaluation is asked to measure, made before any training."""

from typing import Any

import numpy as np
import pandas as pd

from rrecpy.algorithms.registry import Algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.models.model import Ranking
from rrecpy.runtime.checks import number, one_of, whole_number


def require_ratings(data: Ratings, algorithm: Algorithm) -> None:
    """Refuse to measure errors where there are no ratings to predict, or no predictions."""
    if data.binary:
        raise ValueError("Binary data have no ratings to predict. Evaluate lists instead, with eval_rec.")
    if algorithm.spec.task == "ranking":
        raise ValueError(f"{algorithm.name} ranks items and predicts no ratings. Evaluate its lists, with eval_rec.")


def ranking_for(data: Ratings, positive_threshold: Any, top_n_gen: Any = None, *, needed: bool = True) -> Ranking:
    """How to rank, and which ratings are relevant. Every interaction is, whatever the threshold."""
    top_n_gen = None if top_n_gen is None else one_of("top_n_gen", top_n_gen, ("hpr", "mf"))
    if data.binary or (positive_threshold is None and not needed):
        return Ranking(top_n_gen, -np.inf)
    if positive_threshold is None:
        raise ValueError(
            f"Rating data need positive_threshold=, the lowest rating that counts as liked (these run from "
            f"{data.minimum:g} to {data.maximum:g}). To count every rating, define the data with binary=True."
        )
    threshold = number("positive_threshold", positive_threshold)
    if threshold > data.maximum:
        raise ValueError(f"positive_threshold={threshold:g} is above the highest rating, {data.maximum:g}. Lower it.")
    return Ranking(top_n_gen, threshold)


def cutoffs_of(top_n: Any) -> list[int]:
    """One list length or several, without repeats."""
    given = list(top_n) if pd.api.types.is_list_like(top_n) else [top_n]
    if not given:
        raise ValueError("top_n is empty. Give a list length, such as 10, or several.")
    return list(dict.fromkeys(whole_number("top_n", each) for each in given))
