"""Scoring one list that the user already has."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.evaluation.convention import CONVENTIONS
from rrecpy.metrics.ranking import Judged
from rrecpy.runtime.checks import number, one_of


def eval_ndcg(recommended: Iterable[Any], relevant: Iterable[Any], *, convention: str = "standard") -> float:
    """The nDCG of one list: the sum over its hits of 1 / log2(rank + 1), over the best sum for a list that long.

    Parameters
    ----------
    recommended : list
        Item ids, best first.
    relevant : list or set
        The ids that count as hits.
    convention : {"standard", "rrecsys"}
        Under "rrecsys" a hit gains 1 / max(1, log2 rank), and the best list is all hits.

    References
    ----------
    Jarvelin and Kekalainen (2002). Cumulated gain-based evaluation of IR techniques. TOIS.

    Examples
    --------
    >>> import rrecpy as rr
    >>> rr.eval_ndcg(["a", "b", "c"], {"c"})
    0.5
    """
    return _score("nDCG", recommended, relevant, 1, convention)


def rank_score(
    recommended: Iterable[Any], relevant: Iterable[Any], alpha: float = 10, *, convention: str = "standard"
) -> float:
    """The rank score of one list: the sum over its hits of 2^(-(rank - 1) / alpha), over the best possible sum.

    Parameters
    ----------
    recommended, relevant
        As in `eval_ndcg`.
    alpha : float
        The half-life, in ranks.
    convention : {"standard", "rrecsys"}
        The best sum has every relevant item at the top; under "rrecsys", only as many as the list has hits.

    References
    ----------
    Breese, Heckerman and Kadie (1998). Empirical analysis of predictive algorithms for collaborative filtering. UAI.

    Examples
    --------
    >>> import rrecpy as rr
    >>> rr.rank_score(["a", "b", "c"], {"c"}, alpha=1)
    0.25
    """
    return _score("rankscore", recommended, relevant, number("alpha", alpha, 0, above=True), convention)


def _score(metric: str, recommended: Iterable[Any], relevant: Iterable[Any], alpha: float, convention: str) -> float:
    score = CONVENTIONS[one_of("convention", convention, CONVENTIONS)].user_metrics[metric]
    if not (pd.api.types.is_list_like(recommended, allow_sets=False) and pd.api.types.is_list_like(relevant)):
        raise TypeError("recommended must be a list of item ids in order, and relevant a list or set of item ids.")
    items, wanted = list(recommended), set(relevant)
    if len(set(items)) < len(items):
        raise ValueError("recommended holds an item twice, which would count as two hits. Remove the repeat.")
    hits, unused = np.array([[item in wanted for item in items]], bool), np.empty(0)
    lists = Judged(len(items), alpha, unused, hits, hits, np.array([len(wanted)]), unused, unused, 0)
    return float(score(lists)[0])
