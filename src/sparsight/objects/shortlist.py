"""The bottom-up pass: layer 2's drive, with each unit taking the shift of the input that suits it best.

A unit's weight from an atom is that atom's product with the unit's filter. So the drive is the filter's product with
the descriptors that the codes stand for, which takes a quarter of the weights, and 16-bit integers halve that again.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from sparsight._core.compute.compilation import kernel
from sparsight._core.compute.vectors import intrinsic
from sparsight.objects.edges import CHANNELS, GRID

LENGTH = GRID * GRID * CHANNELS
UNIT_VALUE = 1000  # the integer for 1.0; no sum of LENGTH products of such numbers overflows 32 bits
_UNITS, _SHIFTS, _LANES = 2, 5, 16  # ten sums and their operands fill the registers of AVX2
_WINDOWS = 25  # made at a time, and kept in cache while all the filters pass


def as_integers(values: np.ndarray) -> np.ndarray:
    return np.rint(values.clip(-1.4, 1.4) * UNIT_VALUE).astype(np.int16, order="C")


class Filters(NamedTuple):
    integers: np.ndarray  # (units, LENGTH)
    scale: float  # from a product of integers to a drive

    @staticmethod
    def of(filters: np.ndarray) -> "Filters":
        largest = max(float(np.abs(filters).max()), 1e-9)
        return Filters(as_integers(filters / largest), largest / UNIT_VALUE**2)

    def drive(
        self, units: np.ndarray, grid: np.ndarray, shifts: np.ndarray, favour: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """These units' drives, and the shift that each takes; see `best_drive`."""
        drives, chosen = np.empty(len(units), np.float32), np.empty(len(units), np.int32)
        best_drive(grid, shifts, favour, self.integers, units, drives, chosen)
        return drives * self.scale, chosen


@intrinsic
def _block_products(_: Any, first: Any, second: Any, windows: Any) -> Any:
    """The products of two filters with five consecutive windows, the first filter's first.

    This is generic LLVM, in the form that becomes one multiply-and-add of pairs (x86's pmaddwd), which the
    vectoriser does not find by itself.
    """
    narrow, wide = ir.VectorType(ir.IntType(16), _LANES), ir.VectorType(ir.IntType(32), _LANES)
    half = ir.VectorType(ir.IntType(32), _LANES // 2)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = zip(signature.args, values, strict=True)
        *filters, rows = (context.make_array(kind)(context, builder, value).data for kind, value in arrays)
        sums = [cgutils.alloca_once_value(builder, half(None)) for _ in range(_UNITS * _SHIFTS)]
        with cgutils.for_range(builder, ir.IntType(64)(LENGTH // _LANES)) as loop:

            def load(start: Any, row: int) -> Any:
                at = builder.add(builder.mul(loop.index, loop.index.type(_LANES)), loop.index.type(row * LENGTH))
                address = builder.bitcast(builder.gep(start, [at]), narrow.as_pointer())
                return builder.sext(builder.load(address, align=2), wide)

            for index, total in enumerate(sums):
                products = builder.mul(load(filters[index // _SHIFTS], 0), load(rows, index % _SHIFTS))
                even, odd = (builder.shuffle_vector(products, products, half([*range(k, _LANES, 2)])) for k in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.IntType(32), [half]), f"llvm.vector.reduce.add.v{half.count}i32"
        )
        totals = [builder.call(reduce, [builder.load(total)]) for total in sums]
        return context.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(types.int32, _UNITS * _SHIFTS)(first, second, windows), generate


@kernel
def best_drive(
    grid: np.ndarray,
    shifts: np.ndarray,
    favour: np.ndarray,
    filters: np.ndarray,
    units: np.ndarray,
    drive: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Write each listed unit's largest drive over `shifts`, each weighted by its `favour`, and which shift gave it.

    `grid` holds a picture's descriptors, and a shift is its (row, column) that the frame's first cell lies on.
    """
    windows = np.empty((_WINDOWS, LENGTH), np.int16)
    drive.fill(-1e30)
    chosen.fill(0)
    for start in range(0, len(shifts), _WINDOWS):
        count = min(_WINDOWS, len(shifts) - start)
        windows.fill(0)
        for window in range(count):
            top, left = shifts[start + window, 0], shifts[start + window, 1]
            begin, end = max(-left, 0), min(GRID, grid.shape[1] - left)
            for row in range(max(-top, 0), min(GRID, grid.shape[0] - top)):
                source = grid[top + row].reshape(-1)[(left + begin) * CHANNELS :]
                target = windows[window, (row * GRID + begin) * CHANNELS :]
                for at in range((end - begin) * CHANNELS):
                    target[at] = source[at]
        for pair in range(0, len(units), _UNITS):
            both = pair, min(pair + 1, len(units) - 1)
            for first in range(0, count, _SHIFTS):
                products = _block_products(filters[units[both[0]]], filters[units[both[1]]], windows[first:])
                for index in range(_UNITS * _SHIFTS):
                    place, window = both[index // _SHIFTS], first + index % _SHIFTS
                    if window < count:
                        total = favour[start + window] * np.float32(products[index])
                        if total > drive[place]:
                            drive[place], chosen[place] = total, start + window
