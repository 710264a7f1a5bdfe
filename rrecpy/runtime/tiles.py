"""Products of a few rows with one fixed, wide matrix, as scoring needs them.

BLAS would rearrange the wide matrix for each product, and clear the result first. Here it is arranged once, in
panels. Every cell is summed in the same order, so a score does not depend on its place in a block.
"""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike

from rrecpy.runtime.jit import kernel
from rrecpy.runtime.simd import LANES, intrinsic, padded_zeros
from rrecpy.runtime.values import Array, frozen

# A tile is 4 rows of 3 registers, which with its operands fills the 16 that AVX2 has.
_ROWS, _REGISTERS = 4, 3
_PANEL = _REGISTERS * LANES


def as_panels(parts: list[Array], dtype: DTypeLike) -> Array:
    """The matrices `parts` side by side, transposed for `times_panels`. The last panel may overlap the one before."""
    size, depth = len(parts[0]), sum(part.shape[1] for part in parts)
    whole, count = size // _PANEL, -(-size // _PANEL)
    panels = padded_zeros(count * depth, _PANEL, dtype).reshape(count, depth, _PANEL)
    start = 0
    for part in parts:
        own = panels[:, start : (start := start + part.shape[1])]
        own[:whole] = part[: whole * _PANEL].reshape(whole, _PANEL, part.shape[1]).transpose(0, 2, 1)
        own[-1, :, : min(size, _PANEL)] = part[-_PANEL:].T
    return frozen(panels)


def times_panels(left: Array, panels: Array, size: int) -> Array:
    """`left @ right.T`, where `panels` holds `right`, which has `size` rows."""
    rows = np.zeros((-(-len(left) // _ROWS) * _ROWS, panels.shape[1]), panels.dtype)
    rows[: len(left)] = left
    block = np.empty((len(rows), max(size, _PANEL)), panels.dtype)
    _multiply(rows, panels, block)
    return np.ascontiguousarray(block[: len(left), :size])


@kernel
def _multiply(rows: Array, panels: Array, block: Array) -> None:
    for number in range(len(panels)):
        column = min(number * _PANEL, block.shape[1] - _PANEL)
        for row in range(0, len(rows), _ROWS):
            _fill_tiles(rows[row], panels[number], block[row][column:], block.shape[1])


@intrinsic
def _fill_tiles(typing: Any, row: Any, panel: Any, target: Any, stride: Any) -> Any:
    """Multiply `row` and the rows that follow it by `panel`, into `target` and the rows `stride` apart after it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, right, result = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip((row, panel, target), values, strict=False)
        )
        bits = 512 if "+avx512f" in context.codegen().magic_tuple()[2] else 256
        lanes, depth, index = bits // row.dtype.bitwidth, left.nitems, cgutils.intp_t
        vector = ir.VectorType(context.get_value_type(row.dtype), lanes)
        cells = list(product(range(_ROWS), range(_REGISTERS)))

        def place(array: Any, major: Any, step: Any, minor: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(major, step), minor)])

        for first in range(0, _PANEL, _REGISTERS * lanes):
            sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in cells]
            with cgutils.for_range(builder, depth) as loop:
                for (down, across), total in zip(cells, sums, strict=True):
                    number = builder.load(place(left, index(down), depth, loop.index))
                    spread = builder.insert_element(vector(None), number, cgutils.int32_t(0))
                    spread = builder.shuffle_vector(spread, spread, ir.VectorType(cgutils.int32_t, lanes)(None))
                    address = place(right, loop.index, index(_PANEL), index(first + across * lanes))
                    factors = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
                    term = builder.fmul(spread, factors, flags=("contract",))
                    builder.store(builder.fadd(builder.load(total), term, flags=("contract",)), total)
            for (down, across), total in zip(cells, sums, strict=True):
                address = place(result, index(down), values[3], index(first + across * lanes))
                builder.store(builder.load(total), builder.bitcast(address, vector.as_pointer()), align=1)

    return types.none(row, panel, target, types.intp), generate
