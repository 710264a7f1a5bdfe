"""Products with panels against NumPy's."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rrecpy.runtime.tiles import as_panels, times_panels


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 9), st.integers(1, 150), st.integers(1, 20), st.sampled_from([np.float32, np.float64]))
def test_any_shape_and_any_place_in_the_block(rows, size, depth, dtype):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(rows, depth)), rng.normal(size=(size, depth))
    block = times_panels(left, as_panels([right[:, :3], right[:, 3:]], dtype), size)
    np.testing.assert_allclose(block, left @ right.T, atol=100 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(times_panels(left[::-1], as_panels([right[::-1]], dtype), size), block[::-1, ::-1])
