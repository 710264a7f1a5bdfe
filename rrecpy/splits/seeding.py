"""Where the randomness of a split, and of the training on it, comes from."""

import secrets
from typing import Any, ClassVar

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.reading.define import define_data
from rrecpy.runtime.checks import one_of, whole_number
from rrecpy.runtime.draws import new_key, shuffled_ranks
from rrecpy.runtime.values import Array


class Seeding:
    """The standard convention's source: independent streams, each a function of the seed and its purpose."""

    convention: ClassVar[str] = "standard"

    def __init__(self, seed: Any) -> None:
        name = 'seed (an RStream needs convention="rrecsys")' if hasattr(seed, "sample_kind") else "seed"
        self.seed = secrets.randbelow(2**31) if seed is None else whole_number(name, seed, 0)
        self.is_drawn = seed is None

    def prepare(self, data: Any) -> Ratings:
        """The data set as this convention sees it."""
        return data if isinstance(data, Ratings) else define_data(data)

    def generator(self, fold: int = 0) -> np.random.Generator:
        """The stream for training on a fold, numbered from 1; 0 is the split's own."""
        return np.random.default_rng([self.seed % 2**64, fold])

    def tie_seed(self, fold: int) -> int:
        """The seed of the order in which equal scores are listed."""
        return new_key(np.random.default_rng([self.seed % 2**64, fold, 1]))

    def deal(self, data: Ratings, folds: int) -> Array:
        """A fold number for each rating, even within each user and overall."""
        rng = self.generator()
        # Each user's deal starts at the fold where the one before, in a random order, ended.
        order = rng.permutation(len(data.users))
        first_fold = np.empty(len(order), np.uint32)
        counts = data.user_counts[order]
        first_fold[order] = (np.cumsum(counts) - counts + rng.integers(folds)) % folds
        turns = ranks_within_users(data, rng)
        turns += data.rows.spread(first_fold)
        return turns - turns // folds * folds + 1  # NumPy vectorises // by a constant, and not %.


def ranks_within_users(data: Ratings, rng: np.random.Generator) -> Array:
    """For each rating, its place from 0 in a random order of its user's ratings."""
    ranks = np.zeros(data.size, np.uint32)
    shuffled_ranks(data.rows.indptr, new_key(rng), ranks)
    return ranks


SEEDINGS: dict[str, type[Seeding]] = {Seeding.convention: Seeding}


def seeded(data: Any, seed: Any, convention: str) -> tuple[Ratings, Seeding]:
    """What the `data`, `seed` and `convention` arguments of a public function stand for."""
    seeding = SEEDINGS[one_of("convention", convention, SEEDINGS)](seed)
    ratings = seeding.prepare(data)
    if not ratings.size:
        raise ValueError("The data set has no ratings. Check the masks or the threshold that emptied it.")
    return ratings, seeding
