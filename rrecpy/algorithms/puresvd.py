"""PureSVD: the truncated singular value decomposition of the interactions."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers.steps import require_factor_memory
from rrecpy.data.ratings import Ratings
from rrecpy.runtime.simd import padded_copy
from rrecpy.runtime.threads import portion
from rrecpy.runtime.values import Array, stored
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.factors import RankingFactors, ranking_terms
from rrecpy.scorers.products import dense_product


@stored("projected factors")
@dataclass(frozen=True, eq=False)
class ProjectedFactors(RankingFactors):
    """A user's factors are the sum of their items' factors."""

    def for_users(self, history: Ratings) -> CoreScorer:
        users = np.arange(len(history.users))
        return self.with_users(history, dense_product(history.rows.pattern(), users, self.item_factors))


@register_algorithm(
    "puresvd", task="ranking", reference="Cremonesi, Koren and Turrin 2010", search={"k": Range(4, 200)}
)
def puresvd(train: Ratings, rng: Generator, *, k: Count = 20) -> CoreScorer:
    """x_u V V', where V holds the `k` leading right singular vectors of the interaction matrix."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    items = len(train.items)
    k = min(k, *train.shape)
    require_factor_memory(sum(train.shape), k)
    interactions = train.rows.pattern().to_scipy(items)

    def times_gram(vectors: Array) -> Array:
        with portion(0):
            return interactions.T @ (interactions @ vectors)

    if 2 * k >= items:  # ARPACK finds only some of the vectors.
        values, vectors = np.linalg.eigh((interactions.T @ interactions).toarray())
    else:
        gram = LinearOperator((items, items), matvec=times_gram, dtype=np.float64)
        values, vectors = eigsh(gram, k, v0=rng.standard_normal(items), tol=1e-9)
    leading = np.argsort(-values)[:k]
    # Past the matrix's rank, and in sign, the vectors are arbitrary.
    vectors = vectors[:, leading] * (values[leading] > 1e-9 * values.max())
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(k)])
    item_factors = padded_copy(vectors)
    return ProjectedFactors(items, k, item_factors[:0], item_factors, *ranking_terms(train)).for_users(train)
