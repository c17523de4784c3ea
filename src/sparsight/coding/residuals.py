"""What codes leave unexplained, and the sums of it that learning needs."""

import math
from typing import NamedTuple

import numpy as np

from sparsight.coding.atoms import Atoms
from sparsight.coding.codes import Coder, Codes
from sparsight.coding.signals import as_block
from sparsight.jit import kernel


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


def sum_residuals(signals: np.ndarray, codes: Codes, matrix: np.ndarray, shrinkage: float = 0.0) -> ResidualSums:
    """The sums for signals that are approximated by codes @ matrix.

    Once the error is measured, each code is soft-thresholded at `shrinkage` times the RMS of its non-zeros.
    """
    pull, per_atom = np.zeros(matrix.shape), np.zeros((3, len(matrix)))
    error, n_observed = _accumulate(signals, *codes, matrix, shrinkage, np.empty(matrix.shape[1]), pull, per_atom)
    return ResidualSums(pull, per_atom[0], per_atom[1], per_atom[2], error, n_observed, len(signals))


def code_and_sum(rows: np.ndarray, coder: Coder, atoms: Atoms, shrinkage: float = 0.0) -> ResidualSums:
    """The work of a learning step on one block."""
    signals = as_block(rows, atoms.dtype)
    return sum_residuals(signals, coder.encode(signals, atoms), atoms.matrix, shrinkage)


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
    matrix: np.ndarray,
    shrinkage: float,
    residual: np.ndarray,
    pull: np.ndarray,
    per_atom: np.ndarray,
) -> tuple[float, int]:
    n_signals, n_features = signals.shape
    squared_error, n_missing = 0.0, 0
    for row in range(n_signals):
        first, last = code_starts[row], code_starts[row + 1]
        for f in range(n_features):
            residual[f] = signals[row, f]
        code_energy = 0.0
        for at in range(first, last):
            atom, value = code_atoms[at], np.float64(code_values[at])
            code_energy += value * value
            for f in range(n_features):
                residual[f] -= value * matrix[atom, f]
        for f in range(n_features):
            missing = math.isnan(residual[f])
            n_missing += missing
            squared_error += 0.0 if missing else residual[f] * residual[f]

        threshold, code_sum = shrinkage * math.sqrt(code_energy / max(last - first, 1)), 0.0
        for at in range(first, last):
            atom, removed = code_atoms[at], min(max(code_values[at], -threshold), threshold)
            code_sum += code_values[at] - removed
            for f in range(n_features):
                residual[f] += removed * matrix[atom, f]
        for at in range(first, last):
            atom, value = code_atoms[at], code_values[at] - min(max(code_values[at], -threshold), threshold)
            per_atom[0, atom] += value * value
            per_atom[1, atom] += value * code_sum
            per_atom[2, atom] += 1
            for f in range(n_features):
                pull[atom, f] += 0.0 if math.isnan(residual[f]) else value * residual[f]
    return squared_error, signals.size - n_missing
