"""FOCUSS and FOCUSS+: sparse codes by iteratively reweighted least squares.

With the atoms as the columns of A, start at x = pinv(A) y and repeat

    W = diag(|x|^(2 − p)),   λ = λ_max (1 − min(1, |y − Ax| / |y|)),   x = W Aᵀ (A W Aᵀ + λI)⁻¹ y,

after which FOCUSS+ sets x = max(x, 0). For a fixed λ this descends |y − Ax|² / 2 + (λ / p) Σ |x|^p.

No one λ suits both clean and noisy signals. So by default the iteration is restarted from its own refitted result, with
a λ in proportion to the error that is left, for as long as that lowers the error.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight._core.compute.vectors import (
    Pointer,
    address,
    advance,
    aligned,
)
from sparsight.coding.atoms import Atoms
from sparsight.coding.codes import Codes, workspace
from sparsight.coding.reweighting import GROUP, Code, Dictionary, Signal, residual, reweighted_step
from sparsight.coding.signals import INFINITE_SIGNAL, clean_signal
from sparsight.coding.symmetric import dot

PLAIN_STEPS = 15
MOST_RESTARTS = 12
_RESTART_STEPS = 4
_SPARE_ATOMS = 3  # that a restart may keep until they have been refitted
_PROGRESS = 0.999  # a restart must lower the cost to this share
_NEGLIGIBLE = 1e-5  # of the signal's length: a smaller coefficient counts as zero
_FORGOTTEN = 1e-15  # the same for a code that persists, whose small coefficients may yet grow again


@dataclass(frozen=True)
class FocussCoder:
    """`lambda_max` is for atoms of length 1 / √n, as in the papers. None derives it from `n_nonzero` or `penalty`."""

    n_nonzero: int | None = None
    penalty: float = 0.0
    positive: bool = False
    p: float = 0.5
    lambda_max: float | None = None
    n_steps: int = PLAIN_STEPS
    n_restarts: int = 0

    def cost(self, atoms: Atoms) -> int:
        return (
            (self.n_steps + self.n_restarts)
            * atoms.width
            * atoms.n_features
            * (min(atoms.n_features, atoms.n_atoms) + 32)
            // 4
        )

    def encode(self, signals: np.ndarray, atoms: Atoms) -> Codes:
        return self._run(signals, atoms, np.empty((0, atoms.n_atoms), atoms.dtype))

    def improve(self, signals: np.ndarray, atoms: Atoms, dense_codes: np.ndarray) -> Codes:
        """Go on from `dense_codes`, in place, and return their `n_nonzero` largest entries as they are.

        `dense_codes` are for signals of unit length. A row of zeros starts afresh.
        """
        return self._run(signals, atoms, dense_codes)

    def _lambdas(self, atoms: Atoms, learning: bool) -> tuple[float, float]:
        """λ_max for unit atoms is the larger of these: the first in the data's units, the second for unit signals."""
        if self.lambda_max is not None:
            return self.lambda_max * atoms.n_atoms ** (self.p / 2), 0.0
        # A coefficient survives if it exceeds about λ^(1 / (2 − p)), so these aim a little below the last one wanted.
        # Learning escapes more local minima with denser codes.
        relative = 0.0 if self.n_nonzero is None else (0.3 / self.n_nonzero**0.8) ** (2 - self.p)
        return (0.3 * self.penalty) ** (1 - self.p / 2), 0.4 * relative if learning else relative

    def _run(self, signals: np.ndarray, atoms: Atoms, dense_codes: np.ndarray) -> Codes:
        count, dtype, stride = min(self.n_nonzero or atoms.n_atoms, atoms.n_atoms), atoms.dtype, atoms.stride
        persists = len(dense_codes) > 0
        size = min(stride, atoms.width)
        scratch = workspace(4 * stride + 2 * atoms.width + (2 * size + GROUP) * size, dtype)
        scratch[:] = 0
        pseudoinverse = atoms.rows[:0] if persists else atoms.pseudoinverse
        refit = not persists and (self.n_nonzero is not None or self.penalty > 0)
        rule = (
            (
                float(self.p),
                *self._lambdas(atoms, persists),
                self.n_steps,
                bool(self.positive),
                self.n_restarts if refit else 0,
            ),
            (count, refit, math.sqrt(2 * self.penalty), _FORGOTTEN if persists else _NEGLIGIBLE),
            max(1e-10, 32 * float(np.finfo(dtype).eps)),
        )
        codes, lists = Codes.empty(len(signals), count, dtype), np.empty(2 * atoms.n_atoms + stride, np.int32)
        gram = atoms.gram(atoms.n_atoms)
        if not _encode(
            signals, atoms.rows, atoms.factors, pseudoinverse, gram, dense_codes, rule, scratch, lists, *codes
        ):
            raise ValueError(INFINITE_SIGNAL)
        return codes.trimmed()


@helper
def _prune(x: Pointer, alive: Pointer, n_alive: int, negligible: float, positive: bool | np.bool_) -> int:
    """Keep the atoms whose coefficients matter, and return their number."""
    n_kept = 0
    for at in range(n_alive):
        atom = alive[n_kept] = alive[at]
        n_kept += (x[atom] if positive else abs(x[atom])) > negligible
    return n_kept


@helper
def _iterate(
    signal: Signal,
    dictionary: Dictionary,
    code: Code,
    n_alive: int,
    rule: tuple[float, float, float, float, bool],
    n_steps: int,
    scratch: Pointer,
) -> int:
    """The papers' iteration. Returns how many atoms are still alive."""
    (x, w, alive, _), (p, lam_max, min_lam, negligible, positive) = code, rule
    for _ in range(n_steps):
        for at in range(n_alive):
            value = abs(x[alive[at]])
            w[alive[at]] = value if p == 1 else value * math.sqrt(value) if p == 0.5 else value ** (2 - p)
        residual(signal, dictionary, x, alive, n_alive, scratch)
        lam = lam_max * (1 - min(1.0, math.sqrt(dot(scratch, scratch, dictionary[1]))))
        reweighted_step(signal, dictionary, code, n_alive, lam, min_lam, scratch)
        n_alive = _prune(x, alive, n_alive, negligible, positive)
    return n_alive


@helper
def _revive(
    signal: Signal,
    dictionary: Dictionary,
    code: Code,
    best: tuple[Pointer, Pointer, Any],
    n_atoms: int,
    scratch: Pointer,
) -> float:
    """Set x to the best code, with each other atom's correlation with its residual. Returns its squared error."""
    (rows, stride, _, _, _), (x, _, alive, _), (atoms, values, count) = dictionary, code, best
    for at in range(count):
        x[atoms[at]] = values[at]
    residual(signal, dictionary, x, atoms, count, scratch)
    for atom in range(n_atoms):
        x[atom], alive[atom] = dot(advance(rows, atom * stride), scratch, stride), atom
    for at in range(count):
        x[atoms[at]] = values[at]
    return dot(scratch, scratch, stride)


@helper
def _refit(
    signal: Signal,
    dictionary: Dictionary,
    code: Code,
    n_alive: int,
    limits: tuple[int, float, float, bool],
    scratch: Pointer,
) -> int:
    """Least squares, again whenever an atom drops out for being too small or one too many. Returns how many stay."""
    (x, w, alive, _), (max_count, least_value, min_lam, positive), n_fitted = code, limits, -1
    while n_alive != n_fitted:
        for at in range(n_alive):
            w[alive[at]] = 1.0
        reweighted_step(signal, dictionary, code, n_alive, 0.0, min_lam, scratch)
        n_fitted, n_alive = n_alive, _prune(x, alive, n_alive, least_value, positive)
        if n_alive > max_count:
            n_alive = _keep_largest(x, alive, n_alive, n_alive - 1, w)
    return n_alive


@helper
def _keep_largest(x: Pointer, alive: Pointer, n_alive: int, count: int, sizes: Pointer) -> int:
    """Keep the `count` atoms with the largest coefficients, the earlier of equals, and return their number."""
    for at in range(n_alive):
        sizes[at] = abs(x[alive[at]])
    n_kept = 0
    for at in range(n_alive):
        rank = 0
        for other in range(n_alive):
            rank += (sizes[other] > sizes[at]) | ((sizes[other] == sizes[at]) & (other < at))
        alive[n_kept] = alive[at]
        n_kept += rank < count
    return n_kept


@helper
def _read_signal(
    values: Pointer, n_features: int, stride: int, y: Pointer, mask: Pointer, observed: Pointer
) -> tuple[float, bool]:
    """Fill `y` with the signal at unit length, and `mask`. Returns its length, and whether it is complete."""
    n_observed, scale = clean_signal(values, n_features, y, observed)
    length = math.sqrt(dot(y, y, stride))
    for f in range(n_features):
        y[f], mask[f] = y[f] / max(length, 1e-30), not math.isnan(values[f])
    return np.inf if math.isinf(scale) else length * scale, n_observed == n_features


@kernel
def _encode(
    signals: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray,
    pseudoinverse: np.ndarray,
    gram: np.ndarray,
    dense_codes: np.ndarray,
    rule: tuple[tuple[float, float, float, int, bool, int], tuple[int, bool, float, float], float],
    scratch: np.ndarray,
    lists: np.ndarray,
    code_values: np.ndarray,
    code_atoms: np.ndarray,
    code_starts: np.ndarray,
) -> bool:
    """Write the signals' codes in CSR form. Returns False at an infinite signal."""
    (n_signals, n_features), (n_atoms, stride), width = signals.shape, rows.shape, gram.shape[1]
    (
        (p, absolute_lam, relative_lam, n_steps, positive, n_restarts),
        (max_count, refit, min_value, negligible),
        min_lam,
    ) = rule
    dictionary = address(rows), stride, n_features, address(gram), width if len(gram) else 0
    y = aligned(address(scratch))
    mask, x, w = advance(y, stride), advance(y, 2 * stride), advance(y, 2 * stride + width)
    work, alive = advance(w, width), address(lists)
    code, size = (x, w, alive, advance(alive, n_atoms)), 0

    for row in range(n_signals):
        values = advance(address(signals), row * n_features)
        length, complete = _read_signal(values, n_features, stride, y, mask, advance(alive, 2 * n_atoms))
        if math.isinf(length):
            return False
        signal, known = (y, mask, complete), complete and len(pseudoinverse) > 0
        for atom in range(n_atoms):
            alive[atom], w[atom] = atom, 1.0
            if len(dense_codes):
                x[atom], dense_codes[row, atom] = dense_codes[row, atom], 0.0
                known |= x[atom] != 0
            elif known:
                x[atom] = dot(advance(address(pseudoinverse), atom * stride), y, stride)
        if not known:
            reweighted_step(signal, dictionary, code, n_atoms, 0.0, min_lam, work)
        given_lam = absolute_lam / max(length, 1e-150) ** (2 - p)
        lam_max = min(max(given_lam, relative_lam), 1e15)
        price = (min_value / max(length, 1e-150)) ** 2
        limits = max_count, max(negligible, math.sqrt(price)), min_lam, positive
        best_atoms, best_values = advance(address(code_atoms), size), advance(address(code_values), size)
        n_best: Any = np.int64(0)
        least_cost, n_steps_now, n_tried = np.inf, n_steps, max_count
        for attempt in range(1 + n_restarts):
            if attempt:
                # A zero stays zero, so all atoms come back, and λ is set anew for what the best code leaves.
                error = _revive(signal, dictionary, code, (best_atoms, best_values, n_best), n_atoms, work)
                lam_max = min(relative_lam * error ** (1 - p / 2) + given_lam, 1e15)
            n_alive = _prune(x, alive, n_atoms, negligible, np.bool_(positive and n_steps_now == 0))
            iteration = p, lam_max, min_lam, negligible, positive
            n_alive = _iterate(signal, dictionary, code, n_alive, iteration, n_steps_now, work)
            for at in range(n_alive if len(dense_codes) else 0):
                dense_codes[row, alive[at]] = x[alive[at]]
            if n_alive > n_tried:
                n_alive = _keep_largest(x, alive, n_alive, n_tried, w)
            cost = 0.0
            if refit:
                n_alive = _refit(signal, dictionary, code, n_alive, limits, work)
                residual(signal, dictionary, x, alive, n_alive, work)
                cost = dot(work, work, stride) + n_alive * price
            if not attempt or cost < _PROGRESS * least_cost:
                least_cost, n_best = cost, n_alive
                for at in range(n_alive):
                    best_atoms[at], best_values[at] = alive[at], x[alive[at]]
                if cost < negligible**2:
                    break
                if not attempt:
                    n_steps_now, n_tried = _RESTART_STEPS, max_count + _SPARE_ATOMS
            elif n_steps_now:  # restarts have stopped helping, which leaves exchanging one atom at a time
                n_steps_now, n_tried = 0, n_best + 1
            else:
                break

        for at in range(n_best):
            best_values[at] = best_values[at] * length * factors[best_atoms[at]]
        size += n_best
        code_starts[row + 1] = size
    return True
