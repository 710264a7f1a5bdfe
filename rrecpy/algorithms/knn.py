"""Nearest neighbours among items or users."""

from typing import Literal

from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, NonNegative, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.data.ratings import Ratings
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.neighbours import ItemNeighbours, UserNeighbours

SimFunct = Literal["cos", "adjcos", "pearson", "residual", "jaccard"]
Baseline = Literal["bias", "mean"]
_SEARCH = {"neigh": Range(5, 1000), "shrink": Range(1.0, 300.0)}


@register_algorithm("ibknn", reference="Sarwar, Karypis, Konstan and Riedl 2001; Koren 2010", search=_SEARCH)
def ibknn(
    train: Ratings,
    rng: Generator,
    *,
    neigh: Count | None = None,
    sim_funct: SimFunct | None = None,
    co_rated_threshold: Count = 1,
    shrink: NonNegative | None = None,
    baseline: Baseline = "bias",
) -> CoreScorer:
    """Item-based nearest neighbours: what the user made of the items that are most like this one.

    The prediction is baseline + w * sum(s * (rating - baseline)) / (sum(s) + c), over the `neigh` items with the
    largest positive similarity s among those that the user rated. Lists instead score an item by s summed over
    those of its own `neigh` nearest items that the user has.

    Parameters
    ----------
    neigh : int, optional
        The number of neighbours. By default 30 for predictions and 100 for lists.
    sim_funct : {"cos", "adjcos", "pearson", "residual", "jaccard"}, optional
        The cosine of the ratings; of them less the user's mean; less the item's mean; or less both's
        biases. Or else shared entries over all entries. By default "residual" for predictions and "cos" for lists.
    co_rated_threshold : int
        The fewest users that two neighbours must share.
    shrink : float, optional
        Holds back what rests on few ratings: each norm counts this many more ratings of a typical size, and c is
        0.015 * shrink. By default it is 1 / sqrt(density) for lists, and 20 for predictions.
    baseline : {"bias", "mean"}
        The algorithm `bias`, or the item's mean. With "bias" and the default shrink, w is the weight up to 1.5 that
        best predicts about 2,000 training ratings, each left out in turn, times n / 32 for a user with n < 32
        ratings. Otherwise w is 1. ``baseline="mean", shrink=0`` is the textbook formula.

    References
    ----------
    Sarwar, Karypis, Konstan and Riedl 2001. Item-based collaborative filtering recommendation algorithms.
    Koren 2010. Factor in the neighbors: scalable and accurate collaborative filtering.
    """
    settings = neigh, *_measures(train, sim_funct), co_rated_threshold
    return ItemNeighbours(len(train.items), train, train, *settings, baseline=baseline, shrink=shrink)


@register_algorithm("ubknn", reference="Resnick, Iacovou, Suchak, Bergstrom and Riedl 1994", search=_SEARCH)
def ubknn(
    train: Ratings,
    rng: Generator,
    *,
    neigh: Count | None = None,
    sim_funct: SimFunct | None = None,
    co_rated_threshold: Count = 1,
    shrink: NonNegative | None = None,
    baseline: Baseline = "bias",
) -> CoreScorer:
    """User-based nearest neighbours: what the users who are most like this one made of the item.

    The prediction is baseline + w * sum(s * (rating - baseline)) / (sum(s) + c), over the `neigh` users with the
    largest positive similarity s among those who rated the item. Lists instead score an item by s summed over
    those of the user's `neigh` nearest users who have it.

    Parameters
    ----------
    neigh : int, optional
        The number of neighbours. By default 30 for predictions and 50 for lists.
    sim_funct : {"cos", "adjcos", "pearson", "residual", "jaccard"}, optional
        The cosine of the ratings; of them less the item's mean; less the user's mean; or less both's
        biases. Or else shared entries over all entries. By default "residual" for predictions and "cos" for lists.
    co_rated_threshold : int
        The fewest items that two neighbours must share.
    shrink : float, optional
        Holds back what rests on few ratings: each norm counts this many more ratings of a typical size, and c is
        0.015 * shrink. By default it is 0 for lists, and 20 for predictions.
    baseline : {"bias", "mean"}
        The algorithm `bias`, or the user's mean. With "bias" and the default shrink, w is the weight up to 1.5 that
        best predicts about 2,000 training ratings, each left out in turn, times n / 32 for a user with n < 32
        ratings. Otherwise w is 1. ``baseline="mean", shrink=0`` is the textbook formula.

    References
    ----------
    Resnick, Iacovou, Suchak, Bergstrom and Riedl 1994. GroupLens: an open architecture for collaborative filtering
    of netnews.
    """
    settings = neigh, *_measures(train, sim_funct), co_rated_threshold
    return UserNeighbours(len(train.items), train, train, *settings, baseline=baseline, shrink=shrink)


@register_algorithm(
    "lenskit_itemitem",
    reference="Ekstrand, Ludwig, Konstan and Riedl 2011",
    search={"neigh": Range(5, 300)},
    fallback="persmean",
    leaves_gaps=True,
    needs_ratings=True,
)
def lenskit_itemitem(train: Ratings, rng: Generator, *, neigh: Count = 20) -> CoreScorer:
    """Java LensKit's item-item neighbours, where negative similarities fill spare places.

    The prediction is the item's mean + sum(s * (rating - mean)) / sum(|s|), over the user's most similar items.
    The similarity s is the cosine of the offsets from the items' means.

    Parameters
    ----------
    neigh : int
        The number of neighbours.

    References
    ----------
    Ekstrand, Ludwig, Konstan and Riedl 2011. Rethinking the recommender research ecosystem.
    """
    return ItemNeighbours(len(train.items), train, train, neigh, "pearson", "pearson", signed=True)


def _measures(train: Ratings, sim_funct: str | None) -> tuple[str, str]:
    """The similarities for predicting and for listing.

    By default they differ. How a user will rate an item shows in residuals; whether they will pick it at all shows
    in the plain cosine, whose lists are about twice as good.
    """
    if train.binary and sim_funct in ("adjcos", "pearson", "residual"):
        raise ValueError(f'sim_funct={sim_funct!r} subtracts means, which leaves nothing of binary data. Use "cos".')
    return sim_funct or ("cos" if train.binary else "residual"), sim_funct or "cos"
