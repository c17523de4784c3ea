"""What codes leave unexplained, and the sums of it that learning needs."""

import math
from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import kernel
from sparsight._core.compute.vectors import (
    address,
    advance,
    aligned,
    aligned_zeros,
    filled,
    lane_count,
    load,
    multiply_add,
    store,
    total,
    where_greater,
)
from sparsight.coding.atoms import Atoms
from sparsight.coding.codes import Coder, Codes, workspace
from sparsight.coding.signals import as_block


class ResidualSums(NamedTuple):
    """Sums over signals with codes z and residuals r. A missing value has the residual 0."""

    pull: np.ndarray  # Σ z_j r: minus the gradient of half the squared error in atom j
    energy: np.ndarray  # Σ z_j²
    shared_energy: np.ndarray  # Σ z_j Σ_l z_l
    uses: np.ndarray  # how many signals use atom j
    squared_error: float
    n_observed: int
    n_signals: int

    @property
    def mean_squared_error(self) -> float:
        return self.squared_error / max(self.n_observed, 1)

    @property
    def curvature(self) -> np.ndarray:
        """What to divide each atom's pull by, for a step a little past the minimum in that atom alone."""
        # Atoms that fire together with one sign all chase the same residual; the second term stops them overshooting.
        curvature = np.maximum(self.energy / 1.5, np.abs(self.shared_energy) / 4)
        return curvature * self.n_observed / (self.n_signals * self.pull.shape[1])


def sum_residuals(signals: np.ndarray, codes: Codes, atoms: Atoms, shrinkage: float = 0.0) -> ResidualSums:
    """The sums for signals with these codes.

    Once the error is measured, each code is soft-thresholded at `shrinkage` times the RMS of its non-zeros.
    """
    peak = max(np.fmax.reduce(signals, axis=None), -np.fmin.reduce(signals, axis=None))
    scale = float(peak) if peak >= np.finfo(atoms.dtype).tiny else 1.0
    pull, per_atom = aligned_zeros(atoms.rows.shape, atoms.dtype), np.zeros((3, atoms.n_atoms))
    scratch = workspace(atoms.stride + 2 * atoms.n_atoms, atoms.dtype)
    scratch[:] = 0
    dictionary = atoms.rows, atoms.factors
    error, n_observed = _accumulate(signals, *codes, *dictionary, shrinkage, 1 / scale, scratch, pull, per_atom)
    pull = np.multiply(pull[:, : atoms.n_features], scale * scale, dtype=np.float64)
    energy, shared_energy, uses = per_atom
    return ResidualSums(pull, energy, shared_energy, uses, error * scale * scale, int(n_observed), len(signals))


def code_and_sum(rows: np.ndarray, coder: Coder, atoms: Atoms, shrinkage: float = 0.0) -> ResidualSums:
    """The work of a learning step on one block."""
    signals = as_block(rows, atoms.dtype)
    return sum_residuals(signals, coder.encode(signals, atoms), atoms, shrinkage)


def code_and_measure(rows: np.ndarray, coder: Coder, atoms: Atoms) -> tuple[float, int]:
    """One block's squared error and number of observed values."""
    sums = code_and_sum(rows, coder, atoms)
    return sums.squared_error, sums.n_observed


def code_and_subtract(signals: np.ndarray, coder: Coder, atoms: Atoms) -> np.ndarray:
    """One block's residuals."""
    return np.nan_to_num(signals - coder.encode(signals, atoms).to_csr(atoms.n_atoms) @ atoms.matrix)


@kernel
def _accumulate(
    signals: np.ndarray,
    code_values: np.ndarray,
    code_atoms: np.ndarray,
    code_starts: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray,
    shrinkage: float,
    inverse_scale: float,
    scratch: np.ndarray,
    pull: np.ndarray,
    per_atom: np.ndarray,
) -> tuple[float, float]:
    """Add to `pull` and `per_atom`, and return the squared error and the number of observed values.

    The pull and the error are for signals times `inverse_scale`, whose squares fit float32.
    """
    (n_signals, n_features), (n_atoms, stride) = signals.shape, rows.shape
    atoms, pulls, sums, residual = address(rows), address(pull), address(per_atom), aligned(address(scratch))
    full, shrunk, lanes = advance(residual, stride), advance(residual, stride + n_atoms), lane_count(atoms)
    squared_error = n_missing = 0.0
    for row in range(n_signals):
        used, values = advance(address(code_atoms), code_starts[row]), advance(address(code_values), code_starts[row])
        count, code_energy = code_starts[row + 1] - code_starts[row], 0.0
        for at in range(count):
            full[at] = values[at] / factors[used[at]]
            code_energy += np.float64(full[at]) ** 2
        threshold, code_sum = shrinkage * math.sqrt(code_energy / max(count, 1)), 0.0
        for at in range(count):
            shrunk[at] = full[at] - min(max(full[at], -threshold), threshold)
            code_sum += shrunk[at]

        signal = advance(address(signals), row * n_features)
        for f in range(n_features):
            residual[f] = signal[f]
        errors = missing = filled(atoms, 0.0)
        for j in range(0, stride, lanes):
            x = error = left = load(residual, j)
            for at in range(count):
                atom = load(atoms, used[at] * stride + j)
                error, left = multiply_add(-full[at], atom, error), multiply_add(-shrunk[at], atom, left)
            error = where_greater(x, -np.inf, error * inverse_scale, 0.0)  # NaN is not greater than anything
            errors, missing = multiply_add(error, error, errors), missing + where_greater(x, -np.inf, 0.0, 1.0)
            store(residual, j, where_greater(x, -np.inf, left * inverse_scale, 0.0))
        squared_error += total(errors)
        n_missing += total(missing)

        for at in range(count):
            index, value = used[at], np.float64(shrunk[at])
            sums[index] += value * value
            sums[n_atoms + index] += value * code_sum
            sums[2 * n_atoms + index] += 1
            for j in range(0, stride, lanes):
                place = index * stride + j
                store(pulls, place, multiply_add(value * inverse_scale, load(residual, j), load(pulls, place)))
    return squared_error, signals.size - n_missing
