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


def _given_split(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([train.assign(fold=0), test.assign(fold=1)], ignore_index=True)


def _adjacency_split(folder: Path) -> pd.DataFrame:
    import rrecpy as rr

    return _given_split(
        *(rr.read_ratings(folder / f"{part}.txt.gz", format="adjacency").to_frame() for part in ("train", "test"))
    )


def _timed_split(base: Path) -> pd.DataFrame:
    names = ["user", "item", "rating", "time"]
    return _given_split(*(pd.read_csv(path, sep="\t", names=names) for path in (base, base.with_suffix(".test"))))


def _rare_items(_: Path) -> pd.DataFrame:
    """Nearly every item has one rating, as in a set of book ratings."""
    import rrecpy as rr

    frame, rng = rr.sample_ratings(7000, 31_000, 42_000, seed=SEED).to_frame(), np.random.default_rng(SEED)
    # The commonest items stay, and each other rating gets an item of its own.
    rarest = frame.groupby("item")["item"].transform("size").sort_values(kind="stable").index[:30_400]
    frame.loc[rarest, "item"] = 100_000 + rng.permutation(len(rarest))
    return frame.assign(fold=rng.permutation(len(frame)) % 5 + 1)


def _every_user_tested(_: Path) -> pd.DataFrame:
    import rrecpy as rr

    frame = rr.sample_ratings(50_000, 10_000, 1_000_000, seed=SEED).to_frame().sample(frac=1, random_state=SEED)
    return frame.assign(fold=(frame.groupby("user").cumcount() % 5 == 1).astype(int))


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
    is_large: bool = False  # It has workloads of its own, at the size and settings of published papers.

    def folds(self, data: Path) -> Folds:
        frame = self.read(data / self.file).sort_values("user", kind="stable")
        users, user_ids = pd.factorize(frame["user"], sort=True)
        items, item_ids = pd.factorize(frame["item"], sort=True)
        times = frame["time"].to_numpy() if "time" in frame else np.zeros(len(frame), int)
        rows = Rows(users, items, frame["rating"].to_numpy(float), times, (len(user_ids), len(item_ids)))
        fold = frame["fold"].to_numpy()
        return Folds(users, items, rows.ratings, times, fold, self.tested, *_leading_factors(rows))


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
    "gowalla": Case("Gowalla, its published split", _adjacency_split, "gowalla", has_ratings=False, is_large=True),
    "u1": Case("MovieLens 100K, the split u1", _timed_split, "ml-100k/u1.base", is_large=True),
    "rare-items": Case("Synthetic set with many rare items, five folds", _rare_items, tested=5, is_large=True),
    "lists": Case("Lists made elsewhere for 50,000 users", _every_user_tested, is_large=True),
}
