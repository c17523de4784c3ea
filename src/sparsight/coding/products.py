"""Inner products of signals with all atoms.

BLAS rounds a row differently in different batches, which can change a code's support. These kernels add each sum in
feature order, so a row's result never depends on its neighbours. They read the atoms as `panels`: the transposed
dictionary cut into strips one vector wide, of shape (width / lanes, n_features, lanes).
"""

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight._core.compute.vectors import Pointer, address, advance, filled, lane_count, load, multiply_add, store


@helper
def correlate_rows(
    rows: Pointer, chosen: Pointer, n_chosen: int, n_features: int, panels: Pointer, width: int, out: Pointer
) -> None:
    """out[i, j] = rows[i] · atom j for each chosen i. Six at a time fill the registers; the last may be repeated."""
    lanes, last = lane_count(panels), n_chosen - 1
    for j in range(0, width, lanes):
        panel = advance(panels, j * n_features)
        for at in range(0, n_chosen, 6):
            i0, i1, i2 = chosen[at], chosen[min(at + 1, last)], chosen[min(at + 2, last)]
            i3, i4, i5 = chosen[min(at + 3, last)], chosen[min(at + 4, last)], chosen[min(at + 5, last)]
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = filled(panels, 0.0)
            for f in range(n_features):
                atoms = load(panel, f * lanes)
                sum0 = multiply_add(rows[i0 * n_features + f], atoms, sum0)
                sum1 = multiply_add(rows[i1 * n_features + f], atoms, sum1)
                sum2 = multiply_add(rows[i2 * n_features + f], atoms, sum2)
                sum3 = multiply_add(rows[i3 * n_features + f], atoms, sum3)
                sum4 = multiply_add(rows[i4 * n_features + f], atoms, sum4)
                sum5 = multiply_add(rows[i5 * n_features + f], atoms, sum5)
            store(out, i0 * width + j, sum0)
            store(out, i1 * width + j, sum1)
            store(out, i2 * width + j, sum2)
            store(out, i3 * width + j, sum3)
            store(out, i4 * width + j, sum4)
            store(out, i5 * width + j, sum5)


@helper
def correlate_row(
    row: Pointer, features: Pointer, n_used: int, n_features: int, panels: Pointer, width: int, out: Pointer
) -> None:
    """out[j] = row · atom j over the first `n_used` of `features`. Two panels at a time hide the additions' latency."""
    lanes = lane_count(panels)
    for j0 in range(0, width, 2 * lanes):
        j1 = min(j0 + lanes, width - lanes)
        sum0 = sum1 = filled(panels, 0.0)
        for at in range(n_used):
            f = features[at]
            sum0 = multiply_add(row[f], load(panels, j0 * n_features + f * lanes), sum0)
            sum1 = multiply_add(row[f], load(panels, j1 * n_features + f * lanes), sum1)
        store(out, j0, sum0)
        store(out, j1, sum1)


@helper
def observed_energies(
    features: Pointer, n_used: int, n_features: int, panels: Pointer, width: int, out: Pointer
) -> None:
    """out[j] = |atom j|² over the first `n_used` of `features`."""
    lanes = lane_count(panels)
    for j in range(0, width, lanes):
        energy = filled(panels, 0.0)
        for at in range(n_used):
            atoms = load(panels, j * n_features + features[at] * lanes)
            energy = multiply_add(atoms, atoms, energy)
        store(out, j, energy)


@kernel
def correlate(rows: np.ndarray, chosen: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None:
    """out[i, j] = rows[i] · atom j for each chosen i."""
    correlate_rows(
        address(rows), address(chosen), len(chosen), rows.shape[1], address(panels), out.shape[1], address(out)
    )
