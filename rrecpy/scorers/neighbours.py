"""Scores from the most similar items or users."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.data.rows import Rows
from rrecpy.runtime.values import Array, frozen, lazy, ratio, stored
from rrecpy.scorers.base import BlockScorer, CoreScorer, group_pairs
from rrecpy.scorers.bias import item_means, user_means
from rrecpy.scorers.products import sparse_product
from rrecpy.scorers.similarity import Similarity, nearest, neighbour_averages, unit_rows, with_spare_lanes

# A bias from few ratings is mostly noise, and subtracting it would add that noise to every similarity.
_RESIDUAL_DAMPING = 100


@dataclass(frozen=True, eq=False)
class NeighbourScorer(CoreScorer):
    """Similarities come from `train`; the users to score are those of `profiles`, which at first is `train` too.

    Nothing is computed until it is asked for, and then only the similarities that the question needs.
    Predictions use `sim_funct`; lists, and the `neighbours` that they rest on, use `list_sim_funct`.
    """

    train: Ratings
    profiles: Ratings
    neigh: int
    sim_funct: str
    list_sim_funct: str
    co_rated_threshold: int = 1
    signed: bool = False

    # Predicting a block computes every item's similarities again, so blocks are large.
    block_cells: ClassVar[int] = 2**22

    def for_users(self, history: Ratings) -> CoreScorer:
        return replace(self, profiles=history)

    def check(self, users: int) -> None:
        if self.profiles.shape != (users, self.n_items) or len(self.train.items) != self.n_items:
            raise ValueError("the ratings have another shape")
        if not all(isinstance(count, int) and count >= 1 for count in (self.neigh, self.co_rated_threshold)):
            raise ValueError("a count is out of range")

    @lazy
    def neighbours(self) -> Rows:
        """Each target's `neigh` most similar candidates."""
        return nearest(self.list_similarity, np.arange(len(self.list_similarity.target_sizes)), self.neigh)

    @lazy
    def similarity(self) -> Similarity:
        return self._similarity(self.sim_funct)

    @lazy
    def list_similarity(self) -> Similarity:
        return self.similarity if self.list_sim_funct == self.sim_funct else self._similarity(self.list_sim_funct)

    def _similarity(self, sim_funct: str) -> Similarity:
        raise NotImplementedError

    def _vectors(self, sim_funct: str, rows: Rows, trained: Rows, columns: int) -> Rows:
        """Rows whose products are similarities. What is subtracted for each column comes from `trained`."""
        if sim_funct == "jaccard":
            return rows.pattern()
        is_same = rows is trained
        if sim_funct in ("pearson", "residual"):
            rows = self._centred(rows)
            trained = rows if is_same else self._centred(trained)
        if sim_funct in ("adjcos", "residual"):
            counts, sums = trained.column_totals(columns)
            means = ratio(sums, counts + _RESIDUAL_DAMPING * (sim_funct == "residual"), 0.0)
            rows = rows.adjusted(column_offsets=means)
        return unit_rows(rows, max(abs(self.train.minimum), abs(self.train.maximum)))

    def _centred(self, rows: Rows) -> Rows:
        raise NotImplementedError

    def _compare(self, sim_funct: str, targets: Rows, candidates: Rows, shared_axis: int) -> Similarity:
        right = candidates.transposed(shared_axis)
        ones = (targets.pattern(), right.pattern()) if self.co_rated_threshold > 1 else (targets, right)
        sizes = frozen(targets.lengths(), np.float64), frozen(candidates.lengths(), np.float64)
        is_jaccard = sim_funct == "jaccard"
        return Similarity(targets, right, *ones, *sizes, is_jaccard, self.co_rated_threshold, targets is candidates)


@stored("item neighbours")
@dataclass(frozen=True, eq=False)
class ItemNeighbours(NeighbourScorer):
    """prediction(u, i) = mean_i + sum(s_ij * (r_uj - mean_j)) / sum(|s_ij|), over u's items j most similar to i."""

    neighbour_kind: ClassVar[str] = "item"

    def _similarity(self, sim_funct: str) -> Similarity:
        columns = self.train.rows.transposed(self.n_items)
        vectors = self._vectors(sim_funct, columns, columns, len(self.train.users))
        return self._compare(sim_funct, vectors, vectors, len(self.train.users))

    def _centred(self, rows: Rows) -> Rows:
        return rows.adjusted(row_offsets=self._item_means)

    @lazy
    def _item_means(self) -> Array:
        return item_means(self.train)

    @lazy
    def _offsets(self) -> Rows:
        return with_spare_lanes(self.profiles.rows.adjusted(column_offsets=self._item_means))

    def pairs(self, users: Array, items: Array) -> Array:
        averages = neighbour_averages(
            self.similarity, group_pairs(items, users), self._offsets, self.neigh, self.signed
        )
        return self._item_means[items] + averages

    def ranker(self) -> BlockScorer:
        return self._votes(self.profiles.rows, self.neighbours)

    def counter(self, positive_threshold: float) -> BlockScorer:
        rows = self.profiles.rows
        return self._votes(rows.where(rows.values >= positive_threshold), self.neighbours.pattern())

    def _votes(self, voters: Rows, neighbours: Rows) -> BlockScorer:
        """An item's score is its weight summed over those of its own neighbours that the user has."""
        weights = neighbours.transposed(self.n_items)
        return partial(sparse_product, voters.pattern(), right=weights, columns=self.n_items, zero=np.nan)

    def for_users(self, history: Ratings) -> CoreScorer:
        scorer = super().for_users(history)
        # What is known about the items holds for any user, so it is worked out once and kept.
        vars(scorer).update(similarity=self.similarity, neighbours=self.neighbours)
        return scorer


@stored("user neighbours")
@dataclass(frozen=True, eq=False)
class UserNeighbours(NeighbourScorer):
    """prediction(u, i) = mean_u + sum(s_uv * (r_vi - mean_v)) / sum(|s_uv|), over i's raters v most similar to u."""

    neighbour_kind: ClassVar[str] = "user"

    def _similarity(self, sim_funct: str) -> Similarity:
        candidates = targets = self._vectors(sim_funct, self.train.rows, self.train.rows, self.n_items)
        if self.profiles is not self.train:
            targets = self._vectors(sim_funct, self.profiles.rows, self.train.rows, self.n_items)
        return self._compare(sim_funct, targets, candidates, self.n_items)

    @lazy
    def _offsets(self) -> Rows:
        return with_spare_lanes(self._centred(self.train.rows).transposed(self.n_items))

    def _centred(self, rows: Rows) -> Rows:
        return rows.adjusted(row_offsets=ratio(rows.sums(rows.values), rows.lengths(), 0.0))

    def pairs(self, users: Array, items: Array) -> Array:
        pairs = group_pairs(users, items)
        averages = neighbour_averages(self.similarity, pairs, self._offsets, self.neigh, self.signed)
        return user_means(self.profiles)[users] + averages

    def ranker(self) -> BlockScorer:
        return self._votes(self.train.rows, weighted=True)

    def counter(self, positive_threshold: float) -> BlockScorer:
        rows = self.train.rows
        return self._votes(rows.where(rows.values >= positive_threshold), weighted=False)

    def _votes(self, voters: Rows, weighted: bool) -> BlockScorer:
        """An item's score is the weight summed over those of the user's neighbours who have it."""
        voters, similarity = voters.pattern(), self.list_similarity

        def block(users: Array) -> Array:
            neighbours = nearest(similarity, users, self.neigh)
            weights = neighbours if weighted else neighbours.pattern()
            return sparse_product(weights, np.arange(len(users)), voters, self.n_items, np.nan)

        return block
