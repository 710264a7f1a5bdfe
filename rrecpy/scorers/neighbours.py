"""Scores from the most similar items or users."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.values import Array, frozen, lazy, ratio, stored
from rrecpy.scorers.base import BlockScorer, CoreScorer, ProductScorer, group_pairs
from rrecpy.scorers.bias import item_means, user_means
from rrecpy.scorers.damped_biases import DampedBiases, damped_biases
from rrecpy.scorers.products import SparseLinearScorer, sparse_product
from rrecpy.scorers.similarity import Similarity, nearest, neighbour_sums, unit_rows, with_spare_lanes
from rrecpy.scorers.trust import PROBE_RATINGS, acquaintance, trust

# A mean of few ratings is mostly noise, and subtracting it would add that noise to every similarity.
_RESIDUAL_DAMPING = 100
_PREDICTING_NEIGH = 30
_PREDICTING_SHRINK = 20
_BASELINE_WEIGHT = 0.015  # The baseline's own weight among the neighbours', per unit of shrink.
_MOST_TRUST = 1.5  # Above 1, since on dense data the baseline's weight holds the neighbours back too much.
_PROBE_TARGETS = 64


@dataclass(frozen=True, eq=False)
class NeighbourScorer(CoreScorer):
    """Similarities come from `train`; the users to score are those of `profiles`, which at first is `train` too.

    Nothing is computed until it is asked for, and then only the similarities that the question needs.
    Predictions use `sim_funct`; lists, and the `neighbours` that they rest on, use `list_sim_funct`.
    Each also has its own value for a `neigh` or `shrink` of None.
    """

    train: Ratings
    profiles: Ratings
    neigh: int | None
    sim_funct: str
    list_sim_funct: str
    co_rated_threshold: int = 1
    signed: bool = False
    baseline: str = field(default="mean", kw_only=True)
    shrink: float | None = field(default=0.0, kw_only=True)

    neighbour_kind: ClassVar[str]
    listing_neigh: ClassVar[int]
    # Predicting a block computes every item's similarities again, so blocks are large.
    block_cells: ClassVar[int] = 2**22

    def pairs(self, users: Array, items: Array) -> Array:
        pairs = group_pairs(*self._oriented(users, items))
        sums = neighbour_sums(self.similarity, pairs, self._offsets, self.neigh or _PREDICTING_NEIGH, self.signed)
        baselines = self._biases.pairs(users, items) if self.baseline == "bias" else self._means(users, items)
        weights = self._trust * acquaintance(self.profiles.user_counts[users]) if self._is_hedged else 1
        return np.where(sums[1] > 0, baselines + weights * self._departures(*sums), np.nan)

    def ranker(self) -> BlockScorer:
        product = self.ranking_product()
        return lambda users: sparse_product(*product(users), self.n_items, np.nan)

    def ranking_product(self) -> ProductScorer:
        raise NotImplementedError

    def ranking_pairs(self, users: Array, items: Array) -> Array:
        distinct, places = np.unique(users, return_inverse=True)
        left, rows, votes = self.ranking_product()(distinct)
        return SparseLinearScorer(self.n_items, left, votes).pairs(rows[places], items)

    def for_users(self, history: Ratings) -> CoreScorer:
        scorer = replace(self, profiles=history)
        # What is known from the training set holds for any user, so it is worked out once and kept.
        vars(scorer)["_trained"] = self if self.profiles is self.train else self._trained
        return scorer

    def check(self, users: int) -> None:
        if self.profiles.shape != (users, self.n_items) or len(self.train.items) != self.n_items:
            raise ValueError("the ratings have another shape")
        if not all(isinstance(count, int) and count >= 1 for count in (self._list_neigh, self.co_rated_threshold)):
            raise ValueError("a count is out of range")
        if self.shrink is not None and not 0 <= self.shrink < math.inf:
            raise ValueError("shrink is out of range")

    @lazy
    def neighbours(self) -> Rows:
        """Each target's `neigh` most similar candidates."""
        if self._is_borrowing:
            return self._trained.neighbours
        return nearest(self.list_similarity, np.arange(len(self.list_similarity.target_sizes)), self._list_neigh)

    @lazy
    def similarity(self) -> Similarity:
        if self._is_borrowing:
            return self._trained.similarity
        return self._similarity(self.sim_funct, self._predicting_shrink)

    @lazy
    def list_similarity(self) -> Similarity:
        return self._similarity(self.list_sim_funct, self._listing_shrink if self.shrink is None else self.shrink)

    @property
    def _is_hedged(self) -> bool:
        return self.shrink is None and self.baseline == "bias"

    @property
    def _is_borrowing(self) -> bool:
        return self.neighbour_kind == "item" and self.profiles is not self.train

    @property
    def _list_neigh(self) -> int:
        return self.listing_neigh if self.neigh is None else self.neigh

    @property
    def _predicting_shrink(self) -> float:
        return _PREDICTING_SHRINK if self.shrink is None else self.shrink

    @property
    def _listing_shrink(self) -> float:
        return 0.0

    @lazy
    def _biases(self) -> DampedBiases:
        biases = damped_biases(self.train)
        return biases if self.profiles is self.train else biases.for_users(self.profiles)

    def _departures(self, weighted: Array, weights: Array) -> Array:
        return ratio(weighted, weights + _BASELINE_WEIGHT * self._predicting_shrink, 0.0)

    @lazy
    def _trust(self) -> float:
        """The share of the neighbours' say that holds when training ratings are left out, one at a time."""
        if self.profiles is not self.train:
            return self._trained._trust
        targets, rows = _probe(self.similarity.left)
        pairs, neigh = group_pairs(targets, rows), self.neigh or _PREDICTING_NEIGH
        weighted, weights = neighbour_sums(self.similarity, pairs, self._offsets, neigh, self.signed, leave_out=True)
        users, items = self._oriented(targets, rows)
        errors = self._biases.left_out_errors(self.train, users, items, self.train.rows.find(users, items))
        # The rating has also drawn toward itself the bias from which its neighbours' offsets are measured.
        pulls = self._biases.pulls(self.train, users, items)
        weighted += weights * errors * self._oriented(*pulls)[1] / (1 + np.add(*pulls))
        # Two users who share two items are evidence once for each of those four ratings that is in the probe.
        repeats = 2 + 2 * len(errors) / self.train.size
        departures = self._departures(weighted, weights) * acquaintance(self.train.user_counts[users])
        return trust(errors, departures, most=_MOST_TRUST, repeats=repeats)

    @lazy
    def _trained(self) -> Self:
        return replace(self, profiles=self.train)

    def _vectors(self, sim_funct: str, shrink: float, rows: Rows, trained: Rows, columns: int) -> Rows:
        """Rows whose products are similarities. What is subtracted for each column comes from `trained`."""
        if sim_funct == "jaccard":
            return rows.pattern()
        is_same = rows is trained
        if sim_funct == "residual" and self.baseline == "bias":
            rows = self._residuals(rows)
            return unit_rows(rows, self._scale, shrink * self._biases.noise)
        if sim_funct in ("pearson", "residual"):
            rows = self._centred(rows)
            trained = rows if is_same else self._centred(trained)
        if sim_funct in ("adjcos", "residual"):
            counts, sums = trained.column_totals(columns)
            means = ratio(sums, counts + _RESIDUAL_DAMPING * (sim_funct == "residual"), 0.0)
            rows = rows.adjusted(column_offsets=means)
            trained = rows if is_same else trained.adjusted(column_offsets=means)
        return unit_rows(rows, self._scale, shrink * np.square(trained.values).mean())

    @property
    def _scale(self) -> float:
        return max(abs(self.train.minimum), abs(self.train.maximum))

    def _compare(self, sim_funct: str, shrink: float, targets: Rows, candidates: Rows, shared_axis: int) -> Similarity:
        right = candidates.transposed(shared_axis)
        ones = (targets.pattern(), right.pattern()) if self.co_rated_threshold > 1 else (targets, right)
        sizes = frozen(targets.lengths() + shrink / 2), frozen(candidates.lengths() + shrink / 2)
        is_jaccard = sim_funct == "jaccard"
        return Similarity(targets, right, *ones, *sizes, is_jaccard, self.co_rated_threshold, targets is candidates)

    def _oriented(self, users: Array, items: Array) -> tuple[Array, Array]:
        """The side that has neighbours, and then the other. Turning them twice turns them back."""
        return (items, users) if self.neighbour_kind == "item" else (users, items)

    @property
    def _offsets(self) -> Rows:
        raise NotImplementedError

    def _similarity(self, sim_funct: str, shrink: float) -> Similarity:
        raise NotImplementedError

    def _centred(self, rows: Rows) -> Rows:
        raise NotImplementedError

    def _residuals(self, rows: Rows) -> Rows:
        raise NotImplementedError

    def _means(self, users: Array, items: Array) -> Array:
        raise NotImplementedError


def _probe(vectors: Rows) -> tuple[Array, Array]:
    """About `PROBE_RATINGS` cells in few rows, since each row costs its similarities. Every cell is as likely."""
    lengths = vectors.lengths()
    by_length = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    count = min(len(by_length), max(_PROBE_TARGETS, len(by_length) * PROBE_RATINGS // len(vectors.indices)))
    rows = np.sort(by_length[(2 * np.arange(count) + 1) * len(by_length) // (2 * count)])
    ends = np.cumsum(lengths[rows])
    places = np.arange(0, ends[-1], max(1, ends[-1] // PROBE_RATINGS))
    owners = np.searchsorted(ends, places, side="right")
    return rows[owners], vectors.indices[vectors.indptr[rows + 1][owners] - (ends[owners] - places)]


@stored("item neighbours")
@dataclass(frozen=True, eq=False)
class ItemNeighbours(NeighbourScorer):
    """The baseline, plus the user's weighted mean offset from it on their items that are most similar to this one."""

    neighbour_kind: ClassVar[str] = "item"
    listing_neigh: ClassVar[int] = 100

    @property
    def _listing_shrink(self) -> float:
        """One over the root of the density: the sparser the data, the more overlaps are a single coincidence."""
        cells = np.count_nonzero(self.train.user_counts) * np.count_nonzero(self.train.item_counts)
        return math.sqrt(cells / self.train.size)

    def _similarity(self, sim_funct: str, shrink: float) -> Similarity:
        columns = self.train.rows.transposed(self.n_items)
        vectors = self._vectors(sim_funct, shrink, columns, columns, len(self.train.users))
        return self._compare(sim_funct, shrink, vectors, vectors, len(self.train.users))

    def _centred(self, rows: Rows) -> Rows:
        return rows.adjusted(row_offsets=self._item_means)

    def _residuals(self, rows: Rows) -> Rows:
        biases = damped_biases(self.train)
        return rows.adjusted(row_offsets=biases.item_terms, column_offsets=biases.user_terms)

    def _means(self, users: Array, items: Array) -> Array:
        return self._item_means[items]

    @lazy
    def _item_means(self) -> Array:
        return item_means(self.train)

    @lazy
    def _offsets(self) -> Rows:
        rows = self.profiles.rows
        is_biased = self.baseline == "bias"
        return with_spare_lanes(
            self._biases.residuals(rows) if is_biased else rows.adjusted(column_offsets=self._item_means)
        )

    def ranking_product(self) -> ProductScorer:
        """An item's score is its similarity summed over those of its own neighbours that the user has."""
        voters, votes = self._voters, self._votes
        return lambda users: (voters, users, votes)

    @lazy
    def _voters(self) -> Rows:
        return self.profiles.rows.pattern()

    @lazy
    def _votes(self) -> Rows:
        return self._trained._votes if self._is_borrowing else self.neighbours.transposed(self.n_items)

    def counter(self, positive_threshold: float) -> BlockScorer:
        rows = self.profiles.rows
        voters = rows.where(rows.values >= positive_threshold).pattern()
        return partial(sparse_product, voters, right=self._votes.pattern(), columns=self.n_items, zero=np.nan)


@stored("user neighbours")
@dataclass(frozen=True, eq=False)
class UserNeighbours(NeighbourScorer):
    """The baseline, plus the weighted mean offset from it of the item's raters who are most similar to the user."""

    neighbour_kind: ClassVar[str] = "user"
    listing_neigh: ClassVar[int] = 50

    def _similarity(self, sim_funct: str, shrink: float) -> Similarity:
        candidates = targets = self._vectors(sim_funct, shrink, self.train.rows, self.train.rows, self.n_items)
        if self.profiles is not self.train:
            targets = self._vectors(sim_funct, shrink, self.profiles.rows, self.train.rows, self.n_items)
        return self._compare(sim_funct, shrink, targets, candidates, self.n_items)

    @lazy
    def _offsets(self) -> Rows:
        offsets = (self._residuals if self.baseline == "bias" else self._centred)(self.train.rows)
        return with_spare_lanes(offsets.transposed(self.n_items))

    def _centred(self, rows: Rows) -> Rows:
        return rows.adjusted(row_offsets=ratio(rows.sums(rows.values), rows.lengths(), 0.0))

    def _residuals(self, rows: Rows) -> Rows:
        return (damped_biases(self.train) if rows is self.train.rows else self._biases).residuals(rows)

    def _means(self, users: Array, items: Array) -> Array:
        return user_means(self.profiles)[users]

    def ranking_product(self) -> ProductScorer:
        """An item's score is the similarity summed over those of the user's neighbours who have it."""
        similarity, votes = self.list_similarity, self._votes
        return lambda users: (nearest(similarity, users, self._list_neigh), np.arange(len(users)), votes)

    @lazy
    def _votes(self) -> Rows:
        return self.train.rows.pattern()

    def counter(self, positive_threshold: float) -> BlockScorer:
        rows, similarity = self.train.rows, self.list_similarity
        votes = rows.where(rows.values >= positive_threshold).pattern()

        def block(users: Array) -> Array:
            neighbours = nearest(similarity, users, self._list_neigh).pattern()
            return sparse_product(neighbours, np.arange(len(users)), votes, self.n_items, np.nan)

        return block
