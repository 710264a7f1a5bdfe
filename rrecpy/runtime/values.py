"""Building blocks of immutable values."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
T = TypeVar("T")


def frozen(values: Any, dtype: DTypeLike | None = None) -> Array:
    """A contiguous, read-only view. Kernels compile once for these and once more for writable arrays."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


class lazy(Generic[T]):
    """`functools.cached_property` without the lock by which, on Python 3.11, folds wait for each other."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value
