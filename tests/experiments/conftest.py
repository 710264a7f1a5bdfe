import textwrap

import pandas as pd
import pytest

import rrecpy as rr
from rrecpy.algorithms import registry
from rrecpy.metrics import registry as metrics


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    """What a test registers is gone after it."""
    monkeypatch.setattr(registry, "_registry", dict(registry._registry))
    monkeypatch.setattr(metrics, "_registry", dict(metrics._registry))


@pytest.fixture(scope="session")
def data():
    return rr.sample_ratings(users=60, items=50, ratings=900)


@pytest.fixture(scope="session")
def e(data):
    return rr.eval_model(data, folds=3, seed=7)


@pytest.fixture
def notebook():
    """Runs a cell as Jupyter does: in one namespace called __main__, from which no other process can import."""
    namespace = {"__name__": "__main__"}

    def run(cell):
        exec("import numpy as np, pandas as pd, rrecpy as rr\n" + textwrap.dedent(cell), namespace)
        return namespace

    return run


@pytest.fixture
def assert_same_tables():
    def check(a, b):
        assert len(a.summary)
        for name in ("summary", "users", "predictions", "failures"):
            tables = (getattr(each, name).drop(columns=["BuildTime", "TestTime"], errors="ignore") for each in (a, b))
            pd.testing.assert_frame_equal(*tables, check_exact=True)

    return check
