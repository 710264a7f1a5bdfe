"""Metrics of top-N lists. Each of `USER_METRICS` gives a value for each list; each of `FOLD_METRICS`, one for all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rrecpy.runtime.values import Array, lazy, ratio


@dataclass(frozen=True, eq=False)
class Judged:
    """Lists with what the test set says of them. Arrays have a row for each user, and perhaps a column for each rank.

    Attributes
    ----------
    items : positions, -1 past the end of a short list
    hits, tested : whether the listed item is relevant, and whether it is in the test set at all
    relevant, candidates : each user's numbers of relevant items, and of items outside their training ratings
    item_counts, train_users : each item's number of training ratings, and the number of users
    """

    top_n: int
    alpha: float
    items: Array
    hits: Array
    tested: Array
    relevant: Array
    candidates: Array
    item_counts: Array
    train_users: int

    @property
    def ranks(self) -> Array:
        """1, 2, ... for the columns."""
        return np.arange(1, self.hits.shape[1] + 1)

    @lazy
    def listed(self) -> Array:
        """The items of all lists, end to end."""
        return self.items[self.items >= 0]

    @lazy
    def list_counts(self) -> Array:
        """For each item, the number of lists that hold it."""
        return np.bincount(self.listed, minlength=len(self.item_counts))


def true_positives(lists: Judged) -> Array:
    """Listed items that are relevant."""
    return lists.hits.sum(axis=1)


def false_positives(lists: Judged) -> Array:
    """Listed items that are not."""
    return (lists.items >= 0).sum(axis=1) - true_positives(lists)


def false_negatives(lists: Judged) -> Array:
    """Relevant items that are not listed."""
    return lists.relevant - true_positives(lists)


def true_negatives(lists: Judged) -> Array:
    """Candidates - TP - FP - FN. Only relevant items that a time split has not seen could take it below 0."""
    return np.maximum(lists.candidates - false_positives(lists) - lists.relevant, 0)


def precision(lists: Judged) -> Array:
    """TP / top_n."""
    return true_positives(lists) / lists.top_n


def recall(lists: Judged) -> Array:
    """TP / relevant."""
    return ratio(true_positives(lists), lists.relevant, 0.0)


def f1(lists: Judged) -> Array:
    """The harmonic mean of precision and recall."""
    return 2 * true_positives(lists) / (lists.top_n + lists.relevant)


def normalised_gain(hits: Array, gain_at: Callable[[Array], Array], ideal_hits: Array) -> Array:
    """The gain of each row's hits, over that of `ideal_hits` hits at the first ranks; 0 if there are none."""
    gains = gain_at(np.arange(1, max(hits.shape[1], ideal_hits.max(initial=0)) + 1))
    return ratio((hits * gains[: hits.shape[1]]).sum(axis=1), np.append(0, np.cumsum(gains))[ideal_hits], 0.0)


def ndcg(lists: Judged) -> Array:
    """A hit gains 1 / log2(rank + 1); the ideal list has min(relevant, top_n) hits."""
    return normalised_gain(lists.hits, _log_discount, np.minimum(lists.relevant, lists.top_n))


def rankscore(lists: Judged) -> Array:
    """A hit gains 2^(-(rank - 1) / alpha); the ideal list has every relevant item."""
    return normalised_gain(lists.hits, half_life(lists.alpha), lists.relevant)


def average_precision(lists: Judged) -> Array:
    """The precision at each hit's rank, summed, over the number of relevant items."""
    return ratio((lists.hits * lists.hits.cumsum(axis=1) / lists.ranks).sum(axis=1), lists.relevant, 0.0)


def reciprocal_rank(lists: Judged) -> Array:
    """1 / the rank of the first hit."""
    return (lists.hits / lists.ranks).max(axis=1)


def hit_rate(lists: Judged) -> Array:
    """1 if there is a hit."""
    return np.minimum(true_positives(lists), 1.0)


def item_coverage(lists: Judged) -> float:
    """The share of items that are in some list."""
    return np.count_nonzero(lists.list_counts) / len(lists.item_counts)


def user_coverage(lists: Judged) -> float:
    """The share of list places that are filled."""
    return len(lists.listed) / (len(lists.items) * lists.top_n)


def popularity(lists: Judged) -> float:
    """The mean number of training ratings of a listed item."""
    return _mean_over_listed(lists, lists.item_counts)


def novelty(lists: Judged) -> float:
    """The mean self-information of a listed item, -log2((training ratings + 1) / (users + 1))."""
    return _mean_over_listed(lists, -np.log2((lists.item_counts + 1) / (lists.train_users + 1)))


def gini(lists: Judged) -> float:
    """The Gini coefficient of how often items are listed: 0 if all equally, near 1 if only a few."""
    counts, size = np.sort(lists.list_counts), len(lists.item_counts)
    return float((2 * np.arange(1, size + 1) - size - 1) @ counts / (size * len(lists.listed) or np.nan))


def half_life(alpha: float) -> Callable[[Array], Array]:
    """The gain at each rank, which halves every `alpha` ranks."""
    return lambda ranks: 2.0 ** (-(ranks - 1) / alpha)


def _log_discount(ranks: Array) -> Array:
    return 1 / np.log2(ranks + 1)


def _mean_over_listed(lists: Judged, per_item: Array) -> float:
    return float(lists.list_counts @ per_item / (len(lists.listed) or np.nan))


USER_METRICS: dict[str, Callable[[Judged], Array]] = {
    "TP": true_positives,
    "FP": false_positives,
    "TN": true_negatives,
    "FN": false_negatives,
    "precision": precision,
    "recall": recall,
    "F1": f1,
    "nDCG": ndcg,
    "rankscore": rankscore,
    "MAP": average_precision,
    "MRR": reciprocal_rank,
    "hit_rate": hit_rate,
}
FOLD_METRICS: dict[str, Callable[[Judged], float]] = {
    "item_coverage": item_coverage,
    "user_coverage": user_coverage,
    "novelty": novelty,
    "popularity": popularity,
    "gini": gini,
}
