"""Lists that stand for another system's output."""

import numpy as np
import pandas as pd

from .folds import Split
from .workloads import LISTED


def made_lists(split: Split, seed: int = 0) -> pd.DataFrame:
    """For each test user, unseen items in random order, about half of the test items among them."""
    rng, users, items = np.random.default_rng(seed), np.unique(split.test.users), split.test.shape[1]
    drawn = np.repeat(users, LISTED + 5) * items + rng.integers(items, size=len(users) * (LISTED + 5))
    tested = split.test.users * items + split.test.items
    cells = np.concatenate([drawn, tested[rng.random(len(tested)) < 0.5]])
    cells = rng.permutation(np.setdiff1d(cells, split.train.users * items + split.train.items))
    lists = pd.DataFrame({"user": cells // items, "item": cells % items}).sort_values("user", kind="stable")
    return lists.assign(rank=lists.groupby("user").cumcount() + 1).query(f"rank <= {LISTED}").reset_index(drop=True)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """The same table with ids such as u17 and i4."""
    return frame.assign(user="u" + frame["user"].astype(str), item="i" + frame["item"].astype(str))


def user_ndcg(split: Split, lists: pd.DataFrame) -> np.ndarray:
    """The nDCG of each test user's list."""
    relevant, discounts = split.test.interactions(), 1 / np.log2(np.arange(LISTED) + 2)
    gains = relevant[lists["user"], lists["item"]].A1 * discounts[lists["rank"] - 1]
    users, counts = np.unique(split.test.users, return_counts=True)
    return np.bincount(lists["user"], gains)[users] / discounts.cumsum()[np.minimum(counts, LISTED) - 1]
