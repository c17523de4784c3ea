"""The bottom-up pass: layer 2's drive, with each unit taking the shift of the input that suits it best."""

import numpy as np

from sparsight.jit import kernel
from sparsight.objects.edges import GRID

# A tile of sums stays in the first-level cache while its weights stream past once.
_TILE_UNITS = 256
_TILE_SHIFTS = 25


@kernel
def best_drive(
    indptr: np.ndarray,
    atoms: np.ndarray,
    values: np.ndarray,
    columns: int,
    shifts: np.ndarray,
    favour: np.ndarray,
    weights: np.ndarray,
    drive: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Write each unit's largest drive over `shifts`, each weighted by its `favour`, and which shift gave it.

    The codes are CSR, a row for each cell of a grid that is `columns` wide. A shift is the (row, column) of the grid
    that the frame's first cell lies on. `weights` is (cells of the frame, atoms, units).
    """
    rows, n_units = (len(indptr) - 1) // columns, weights.shape[2]
    sums = np.empty((_TILE_SHIFTS, _TILE_UNITS), np.float32)
    drive.fill(-1e30)
    chosen.fill(0)
    for first in range(0, n_units, _TILE_UNITS):
        start, width = np.uint64(first), np.uint64(min(_TILE_UNITS, n_units - first))
        for first_shift in range(0, len(shifts), _TILE_SHIFTS):
            n_shifts = min(_TILE_SHIFTS, len(shifts) - first_shift)
            sums.fill(0)
            for cell in range(GRID * GRID):
                for shift in range(n_shifts):
                    row = shifts[first_shift + shift, 0] + cell // GRID
                    column = shifts[first_shift + shift, 1] + cell % GRID
                    if not (0 <= row < rows and 0 <= column < columns):
                        continue
                    end = indptr[row * columns + column + 1]
                    for entry in range(indptr[row * columns + column], end, 2):  # two rows a pass halve the stores
                        other = min(entry + 1, end - 1)
                        atom, other_atom = np.uint64(atoms[entry]), np.uint64(atoms[other])
                        value, other_value = values[entry], values[other] * np.float32(other - entry)
                        for unit in range(width):
                            sums[shift, unit] += (
                                value * weights[cell, atom, start + unit]
                                + other_value * weights[cell, other_atom, start + unit]
                            )
            for shift in range(n_shifts):
                for unit in range(width):
                    total = favour[first_shift + shift] * sums[shift, unit]
                    if total > drive[start + unit]:
                        drive[start + unit], chosen[start + unit] = total, first_shift + shift
