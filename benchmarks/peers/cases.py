"""The data sets and splits that every workload runs on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse.linalg import svds

from .folds import Folds, Rows
from .workloads import GIVEN_FACTORS

SEED = 0
TEST_SHARE = 0.2


def _hold_out(frame: pd.DataFrame) -> pd.DataFrame:
    """Put a random share of the ratings in fold 1.

    Every user keeps a training rating, because the libraries treat unknown users too differently to compare.
    """
    rng = np.random.default_rng(SEED)
    frame = frame.iloc[:, :3].set_axis(["user", "item", "rating"], axis=1)
    spare = frame.sample(frac=1, random_state=rng).duplicated("user").sort_index().to_numpy()
    tested = rng.choice(np.flatnonzero(spare), round(TEST_SHARE * len(frame)), replace=False)
    return frame.assign(fold=np.isin(np.arange(len(frame)), tested).astype(int))


def _given_folds(path: Path) -> pd.DataFrame:
    return pd.read_csv(path)


def _ratings_file(path: Path) -> pd.DataFrame:
    return _hold_out(pd.read_csv(path))


def _play_counts(path: Path) -> pd.DataFrame:
    return _hold_out(pd.read_csv(path, sep="\t")).assign(rating=1)


def _sparse_sample(_: Path) -> pd.DataFrame:
    import rrecpy as rr  # here, so that the peers can be timed on files while rrecpy is mid-edit

    return _hold_out(rr.sample_ratings(users=50_000, items=10_000, ratings=300_000, seed=SEED).to_frame())


def _leading_factors(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Factors that rank like a trained model's. They see the test ratings: the AUC only checks agreement."""
    matrix = rows.interactions(np.float64)
    left, values, right = svds(matrix, k=GIVEN_FACTORS, random_state=SEED)
    return np.ascontiguousarray(left * values, np.float32), np.ascontiguousarray(right.T, np.float32)


@dataclass(frozen=True)
class Case:
    title: str
    read: Callable[[Path], pd.DataFrame]
    file: str = ""
    tested: int = 1
    has_ratings: bool = True
    by_default: bool = True

    def folds(self, data: Path) -> Folds:
        frame = self.read(data / self.file).sort_values("user", kind="stable")
        users, user_ids = pd.factorize(frame["user"], sort=True)
        items, item_ids = pd.factorize(frame["item"], sort=True)
        rows = Rows(users, items, frame["rating"].to_numpy(float), (len(user_ids), len(item_ids)))
        fold = frame["fold"].to_numpy()
        return Folds(users, items, rows.ratings, fold, self.tested, *_leading_factors(rows))


_ML_100K = Case("MovieLens 100K, first fold", _given_folds, "ml-100k/folds.csv.gz")
_ML_1M = Case("MovieLens 1M, first fold", _given_folds, "ml-1m/folds.csv.gz")

CASES = {
    "ml-100k-5": replace(_ML_100K, title="MovieLens 100K, five folds", tested=5),
    "ml-100k-1": _ML_100K,
    "ml-1m-1": _ML_1M,
    "ml-1m-5": replace(_ML_1M, title="MovieLens 1M, five folds", tested=5, by_default=False),
    "ml-latest-small": Case("MovieLens latest-small, one split", _ratings_file, "ml-latest-small/ratings.csv"),
    "lastfm": Case("Last.fm, one split", _play_counts, "lastfm/user_artists.dat", has_ratings=False),
    "sparse": Case("Sparse synthetic set with many users, one split", _sparse_sample),
}
