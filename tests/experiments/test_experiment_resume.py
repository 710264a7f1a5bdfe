"""Resuming: what is kept is reused, and nothing is served stale."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rrecpy as rr
from rrecpy.experiments import versions
from rrecpy.experiments.resume import load_job

MINE = """
    @rr.register_algorithm("mine")
    def mine(train, rng):
        return lambda users: np.full((len(users), len(train.items)), level())
"""


@pytest.fixture
def run(e, tmp_path):
    def run(algorithms=("persmean",), datasets=e, **options):
        return rr.train_test(datasets, algorithms, resume=tmp_path / "jobs", **options)

    return run


def reused(result):
    assert result.failures.empty
    return result.manifest["jobs"]["reused"]


def test_only_what_is_missing_runs(e, run, assert_same_tables):
    options, funk = {"top_n": [2, 5], "positive_threshold": 4}, rr.algorithm("funk", k=3)
    run({"old label": funk, "gaps": "lenskit_itemitem"}, **options)
    algorithms = {"new": "popular", "new label": funk, "gaps": "lenskit_itemitem"}
    resumed = run(algorithms, **options)
    assert resumed.manifest["jobs"] == {"run": 3, "reused": 6, "failed": 0}
    assert_same_tables(resumed, rr.train_test(e, algorithms, **options))


def test_any_changed_input_runs_again(data, e, run, monkeypatch):
    table, folds = data.to_frame(), e.to_frame()
    assert reused(run(datasets=rr.eval_model(rr.define_data(table), folds, seed=7))) == 0
    assert reused(run(datasets=rr.eval_model(rr.define_data(table[::-1]), folds, seed=7))) == 3
    for changed in (
        rr.eval_model(rr.define_data(table.assign(rating=np.r_[2.5, table["rating"][1:]])), folds, seed=7),
        rr.eval_model(rr.define_data(table.assign(timestamp=table["timestamp"] + 1)), folds, seed=7),
        rr.eval_model(rr.define_data(table, maximum=6), folds, seed=7),
        rr.eval_model(rr.define_data(table), folds.assign(fold=-folds["fold"]), seed=7),
        rr.eval_model(rr.define_data(table), folds, seed=8),
        e,
        rr.eval_model(data, folds, seed=7, convention="rrecsys"),
        replace(e, order="user_time"),
    ):
        assert reused(run(datasets=changed)) == 0
    assert reused(run([rr.algorithm("persmean", damping=1)])) == 0
    assert reused(run(metrics=["mae"])) == 0
    for options in ({}, {"top_n": 4}, {"positive_threshold": 3}, {"alpha": 2}, {"top_n_gen": "hpr"}):
        assert reused(run(**{"top_n": 3, "positive_threshold": 4} | options)) == 0
    assert reused(run()) == 3
    monkeypatch.setattr(versions, "_SOURCE", "edited")
    assert reused(run()) == 0


def test_a_stream_that_has_moved_on_runs_again(data, run):
    e = rr.eval_model(data, 2, seed=rr.RStream(1), convention="rrecsys")
    assert [reused(run(["funk"], e)) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "cell",
    [
        "def level(): return {}",
        "def level(value={}): return value",
        "def level(*, value={}): return value",
        "level = (lambda value: lambda: value)({})",
        "VALUE = {}\ndef level(): return [VALUE for _ in 'a'][0]",
        "VALUES = np.r_[np.zeros(5000), {}, np.zeros(5000)]\ndef level(): return VALUES.sum()",
        "TABLE = pd.DataFrame(dict(a=['x'], b=[{}]))\ndef level(): return TABLE.set_index('a').b['x']",
        "def deep(n): return deep(n - 1) if n else {}\ndef level(): return deep(2)",
        "import functools\nlevel = functools.partial(float, {})",
        "import functools\n@functools.cache\ndef level(): return {}",
        "import numba\n@numba.njit\ndef level(): return {}",
        "class A:\n  @property\n  def x(self): return {}\nclass B(A):\n  def y(self): return super().x\nlevel = B().y",
        "import dataclasses\n@dataclasses.dataclass(frozen=True)\nclass L:\n  x: int\n"
        "  def __call__(self): return self.x\nlevel = L({})",
        "import enum, typing\nclass E(enum.Enum):\n  a = {}\nclass T(typing.NamedTuple):\n  e: E\n"
        "def level(): return T(E.a).e.value",
        "import scipy.sparse\nM = scipy.sparse.csr_array([[{}]])\ndef level(): return M.sum()",
        "from tqdm import tqdm\nSET = set([{}])\ndef level(): return tqdm and max(SET)",
    ],
)
@pytest.mark.filterwarnings("error")
def test_changed_code_runs_again(notebook, run, cell):
    counts = []
    for value in (2, 2, 4):
        notebook(cell.format(value))
        notebook(MINE)
        result = run(["mine"])
        counts.append(reused(result))
        assert set(result.predictions["Prediction"]) == {value}
    assert counts == [0, 3, 0]


def test_a_changed_fallback_or_metric_runs_again(notebook, run):
    notebook('rr.register_algorithm("shy", fallback="mine")(lambda t, rng: lambda u: np.full((len(u), 50), np.nan))')
    for value, expected in ((2, 0), (2, 3), (4, 0)):
        level = notebook(f"def level(): return {value}\ndef own(predictions): return level()")
        notebook(MINE)
        assert reused(run(["shy"])) == expected
        assert reused(run(metrics=[level["own"]])) == expected


def test_a_changed_search_runs_again(notebook, run):
    counts = []
    for value, grid in ((2, [0, 1]), (2, [0, 1]), (2, [0, 2]), (3, [0, 2])):
        notebook(f"rr.register_algorithm('own')(lambda t, rng, up=0: lambda u: np.full((len(u), 50), {value} + up))")
        counts.append(reused(run([rr.tune("own", {"up": grid}, metric="MAE")])))
    assert counts == [0, 3, 0, 0]


@pytest.mark.parametrize(
    "source",
    ["os.environ['LEVEL']", "(pathlib.Path(FOLDER) / 'level.txt').read_text()", "np.loadtxt(f'{FOLDER}/level.txt')"],
)
def test_changed_surroundings_run_again(notebook, run, tmp_path, monkeypatch, source):
    notebook(f"import os, pathlib\nFOLDER = {str(tmp_path)!r}\ndef level(): return float({source})")
    notebook(MINE)
    counts = []
    for value in "223":
        monkeypatch.setenv("LEVEL", value)
        (tmp_path / "level.txt").write_text(value)
        counts.append(reused(run(["mine"])))
    assert counts == [0, 3, 0]


def test_a_changed_module_or_file_runs_again(notebook, run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_settings.py").write_text("VALUE = 1")
    side = tmp_path / "side.txt"
    side.write_text("1")
    notebook(f"def level():\n  import my_settings\n  return my_settings.VALUE + np.loadtxt({str(side)!r})")
    notebook(MINE)
    assert [reused(run(["mine"])) for _ in range(2)] == [0, 3]
    sys.modules["my_settings"].VALUE = 2
    assert reused(run(["mine"])) == 0
    side.write_text("2")
    assert reused(run(["mine"])) == 0
    del sys.modules["my_settings"]


@pytest.mark.parametrize(
    "cell", ["import threading\nLOCK = threading.Lock()\ndef level(): return LOCK and 2", "level = lambda: eval('2')"]
)
def test_what_cannot_be_fingerprinted_always_runs(notebook, run, cell):
    notebook(cell)
    notebook(MINE)
    for expected in (0, 3):
        with pytest.warns(UserWarning, match="mine runs afresh every time"):
            assert reused(run(["mine", "persmean"])) == expected


def test_damaged_jobs_run_again(run, tmp_path, assert_same_tables):
    first = run(["persmean", "item_average"])
    cut, flipped, empty, swapped, intact, _ = sorted((tmp_path / "jobs").iterdir())
    cut.write_bytes(cut.read_bytes()[:-100])
    content = bytearray(flipped.read_bytes())
    content[-1000] ^= 1
    flipped.write_bytes(content)
    empty.write_bytes(b"")
    swapped.write_bytes(intact.read_bytes())
    second = run(["persmean", "item_average"])
    assert reused(second) == 2
    assert_same_tables(first, second)
    assert reused(run(["persmean", "item_average"])) == 6


def test_a_drawn_seed_is_named_so_that_the_run_can_be_resumed(data, run):
    e = rr.crossfold(data, 2, holdout=2)
    with pytest.warns(UserWarning, match=f"seed={e.seed}"):
        run(datasets=e)
    assert reused(run(datasets=rr.crossfold(data, 2, holdout=2, seed=e.seed))) == 2


def test_format_1_is_still_read():
    outcome = load_job(Path(__file__).parent / "resume-format-1", "0123abcd")
    assert (outcome.build_seconds, outcome.test_seconds) == (0.25, 0.5)
    assert outcome.overall == {"NGood": 2, "RMSE.ByUser": 0.75}
    assert outcome.users.tolist() == [0, 2]
    np.testing.assert_equal(outcome.per_user, {"NGood": [2, 0], "RMSE": [0.75, np.nan]})
    np.testing.assert_equal(outcome.predictions, [3.25, 4.75, np.nan])
