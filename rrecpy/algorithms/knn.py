"""Nearest neighbours among items or users."""

from typing import Literal

from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.neighbours import ItemNeighbours, UserNeighbours

SimFunct = Literal["cos", "adjcos", "pearson", "residual", "jaccard"]
_SEARCH = {"neigh": Range(5, 300)}


@register_algorithm("ibknn", reference="Sarwar, Karypis, Konstan and Riedl 2001", search=_SEARCH)
def ibknn(
    train: Ratings,
    rng: Generator,
    *,
    neigh: Count = 30,
    sim_funct: SimFunct | None = None,
    co_rated_threshold: Count = 1,
) -> CoreScorer:
    """The item's mean, plus the user's weighted mean offset on the `neigh` most similar items that they rated."""
    return ItemNeighbours(len(train.items), train, train, neigh, *_measures(train, sim_funct), co_rated_threshold)


@register_algorithm("ubknn", reference="Resnick, Iacovou, Suchak, Bergstrom and Riedl 1994", search=_SEARCH)
def ubknn(
    train: Ratings,
    rng: Generator,
    *,
    neigh: Count = 30,
    sim_funct: SimFunct | None = None,
    co_rated_threshold: Count = 1,
) -> CoreScorer:
    """The user's mean, plus the weighted mean offset of the `neigh` most similar users who rated the item."""
    return UserNeighbours(len(train.items), train, train, neigh, *_measures(train, sim_funct), co_rated_threshold)


@register_algorithm(
    "lenskit_itemitem",
    reference="Ekstrand, Ludwig, Konstan and Riedl 2011",
    search=_SEARCH,
    fallback="persmean",
    leaves_gaps=True,
    needs_ratings=True,
)
def lenskit_itemitem(train: Ratings, rng: Generator, *, neigh: Count = 20) -> CoreScorer:
    """Java LensKit's item-item: ibknn on offsets from item means, where negative similarities fill spare places."""
    return ItemNeighbours(len(train.items), train, train, neigh, "pearson", "pearson", signed=True)


def _measures(train: Ratings, sim_funct: str | None) -> tuple[str, str]:
    """The similarities for predicting and for listing.

    By default they differ. How a user will rate an item shows in residuals; whether they will pick it at all shows
    in the plain cosine, whose lists are about twice as good.
    """
    if train.binary and sim_funct in ("adjcos", "pearson", "residual"):
        raise ValueError(f'sim_funct={sim_funct!r} subtracts means, which leaves nothing of binary data. Use "cos".')
    return sim_funct or ("cos" if train.binary else "residual"), sim_funct or "cos"
