"""The guards' estimates against measured peaks. benchmarks/memory_guards.py has more of them, on larger data."""

import runpy
from pathlib import Path

import numpy as np
import pytest

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "memory_guards.py"))
QUICK = ["funksvd", "svdpp", "bpr", "lenskit_funksvd", "rrecsys funksvd", "slim", "rp3beta", "recommend", "negatives"]


@pytest.mark.parametrize("shape", BENCHMARK["SHAPES"])
@pytest.mark.parametrize("name", QUICK)
def test_an_estimate_is_near_the_peak(name, shape):
    estimate, peak = BENCHMARK["measure"](name, [size // 2 for size in BENCHMARK["SHAPES"][shape]])
    # The estimates are for NumPy 2. Under NumPy 1.26 the measured peak of factor models is up to two fifths lower.
    assert 1 / 1.3 <= estimate / peak <= (1.3 if np.lib.NumpyVersion(np.__version__).major > 1 else 1.7)
