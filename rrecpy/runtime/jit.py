"""The one way kernels are compiled: cached on disk, free of the GIL, and allocating nothing."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from rrecpy.runtime.clock import paused

# Without Numba's allocator, passing an array or taking a slice costs no reference counting.
# In return, callers make every array with NumPy and pass it in.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable, not even the user's cache: compile in each process.
        compiled.enable_caching()
    compiled.compile = paused()(compiled.compile)
    return compiled


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. Calling it from Python is not possible."""
    return numba.njit(**_OPTIONS, **_INLINED)(function)
