"""FOCUSS and FOCUSS+: sparse codes by iteratively reweighted least squares.

With the atoms as the columns of A, start at x = pinv(A) y and repeat

    W = diag(|x|^(2 − p)),   λ = λ_max (1 − min(1, |y − Ax| / |y|)),   x = W Aᵀ (A W Aᵀ + λI)⁻¹ y,

after which FOCUSS+ sets x = max(x, 0). For a fixed λ this descends |y − Ax|² / 2 + (λ / p) Σ |x|^p. The kernel works
with atoms and signals of unit length. An atom whose weight is tiny beside λ is left out of the matrix, and once fewer
atoms than features remain it solves the smaller, equivalent system (AᵀA + λW⁻¹) x = Aᵀy.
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
    filled,
    lane_count,
    load,
    multiply_add,
    store,
)
from sparsight.coding.atoms import Atoms
from sparsight.coding.codes import Codes, workspace
from sparsight.coding.signals import INFINITE_SIGNAL, clean_signal
from sparsight.coding.symmetric import add_products, dot, solve

_GROUP = 48  # atoms whose weighted rows fit the first-level cache together
_LIGHT = 1e-2  # of λ: a smaller weight hardly changes the matrix
_NEGLIGIBLE = 1e-5  # of the signal's length: a smaller coefficient counts as zero
_FORGOTTEN = 1e-15  # the same for a code that persists, whose small coefficients may yet grow again

# Inside kernels. The signal: its values, its mask of observed features, and whether it is complete.
Signal = tuple[Pointer, Pointer, bool]
# The dictionary: its padded unit rows, their stride, n_features, the Gram matrix and its stride (0: there is none).
Dictionary = tuple[Pointer, int, int, Pointer, int]


@dataclass(frozen=True)
class FocussCoder:
    """`lambda_max` is for atoms of length 1 / √n, as in the papers. None derives it from `n_nonzero` or `penalty`."""

    n_nonzero: int | None = None
    penalty: float = 0.0
    positive: bool = False
    p: float = 0.5
    lambda_max: float | None = None
    n_steps: int = 15

    def cost(self, atoms: Atoms) -> int:
        return self.n_steps * atoms.width * atoms.n_features * (min(atoms.n_features, atoms.n_atoms) + 32) // 4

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
        scratch = workspace(4 * stride + 2 * atoms.width + (2 * size + _GROUP) * size, dtype)
        scratch[:] = 0
        pseudoinverse = atoms.rows[:0] if persists else atoms.pseudoinverse
        refit = not persists and (self.n_nonzero is not None or self.penalty > 0)
        rule = (
            (float(self.p), *self._lambdas(atoms, persists), self.n_steps, bool(self.positive)),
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
def _residual(signal: Signal, dictionary: Dictionary, x: Pointer, used: Pointer, n_used: int, out: Pointer) -> None:
    """out = y − Ax on the observed features, over the first `n_used` atoms of `used`."""
    (y, mask, _), (rows, stride, _, _, _) = signal, dictionary
    lanes = lane_count(y)
    for j0 in range(0, stride, 4 * lanes):  # four sums at a time hide the additions' latency; the last may be repeated
        last = stride - lanes
        j1, j2, j3 = min(j0 + lanes, last), min(j0 + 2 * lanes, last), min(j0 + 3 * lanes, last)
        r0, r1, r2, r3 = load(y, j0), load(y, j1), load(y, j2), load(y, j3)
        for at in range(n_used):
            value, atom = -x[used[at]], advance(rows, used[at] * stride)
            r0, r1 = multiply_add(value, load(atom, j0), r0), multiply_add(value, load(atom, j1), r1)
            r2, r3 = multiply_add(value, load(atom, j2), r2), multiply_add(value, load(atom, j3), r3)
        for j, residual in ((j0, r0), (j1, r1), (j2, r2), (j3, r3)):
            store(out, j, residual * load(mask, j))


@helper
def _solve_for_features(
    signal: Signal,
    dictionary: Dictionary,
    w: Pointer,
    heavy: Pointer,
    n_heavy: int,
    lam: float,
    q: Pointer,
    scratch: Pointer,
) -> None:
    """q = (A W Aᵀ + λI)⁻¹ y, over the heavy atoms."""
    (y, mask, _), (rows, stride, n_features, _, _) = signal, dictionary
    lanes, matrix, group = lane_count(y), scratch, advance(scratch, stride * stride)
    for j in range(0, stride * stride, lanes):
        store(matrix, j, filled(y, 0.0))
    for start in range(0, n_heavy, _GROUP):
        depth = min(_GROUP, n_heavy - start)
        for k in range(depth):
            atom = heavy[start + k]
            root = math.sqrt(w[atom])
            for j in range(0, stride, lanes):
                store(group, k * stride + j, load(rows, atom * stride + j) * load(mask, j) * root)
        for i in range(0, n_features, 4):
            add_products(matrix, i, n_features, stride, group, group, depth)
    for i in range(n_features):
        matrix[i * stride + i] += lam
    for j in range(0, stride, lanes):
        store(q, j, load(y, j))
    solve(matrix, n_features, stride, lam, q, group)


@helper
def _solve_for_atoms(
    signal: Signal,
    dictionary: Dictionary,
    w: Pointer,
    heavy: Pointer,
    n_heavy: int,
    lam: float,
    out: Pointer,
    scratch: Pointer,
) -> None:
    """out = (AᵀA + λW⁻¹)⁻¹ Aᵀy, over the heavy atoms and in their order."""
    (y, mask, complete), (rows, stride, _, gram, gram_stride) = signal, dictionary
    lanes = lane_count(y)
    size = (n_heavy + lanes - 1) & -lanes
    masked, matrix = scratch, advance(scratch, stride)
    for j in range(0, ((n_heavy + 3) & -4) * size, lanes):
        store(matrix, j, filled(y, 0.0))
    for j in range(0, size, lanes):
        store(out, j, filled(y, 0.0))
    least_ridge = np.inf
    for i in range(n_heavy):
        atom, row, ridge = advance(rows, heavy[i] * stride), advance(matrix, i * size), lam / w[heavy[i]]
        if complete and gram_stride > 0:
            gram_row = advance(gram, heavy[i] * gram_stride)
            for k in range(i, n_heavy):
                row[k] = gram_row[heavy[k]]
        else:
            for j in range(0, stride, lanes):
                store(masked, j, load(atom, j) * load(mask, j))
            for k in range(i, n_heavy):
                row[k] = dot(masked, advance(rows, heavy[k] * stride), stride)
        row[i] += ridge
        out[i], least_ridge = dot(atom, y, stride), min(least_ridge, ridge)
    solve(matrix, n_heavy, size, least_ridge, out, advance(matrix, size * size))


@helper
def _reweighted_step(
    signal: Signal,
    dictionary: Dictionary,
    code: tuple[Pointer, Pointer, Pointer, Pointer],
    n_alive: int,
    lam: float,
    min_lam: float,
    scratch: Pointer,
) -> None:
    """x = W Aᵀ (A W Aᵀ + λI)⁻¹ y for the atoms that are alive. λ is at least `min_lam` times the largest weight."""
    (rows, stride, n_features, _, _), (x, w, alive, heavy) = dictionary, code
    for at in range(n_alive):
        if min_lam * w[alive[at]] > lam:
            lam = min_lam * w[alive[at]]
    n_heavy: Any = np.int64(0)  # for a plain 0, Numba would compile the solvers a second time
    light = _LIGHT * lam
    for at in range(n_alive):
        heavy[n_heavy] = alive[at]
        n_heavy += w[alive[at]] > light
    q, scratch = scratch, advance(scratch, stride)
    if n_heavy > n_features:
        _solve_for_features(signal, dictionary, w, heavy, n_heavy, lam, q, scratch)
        for at in range(n_alive):
            x[alive[at]] = w[alive[at]] * dot(advance(rows, alive[at] * stride), q, stride)
        return
    _solve_for_atoms(signal, dictionary, w, heavy, n_heavy, lam, q, scratch)
    for at in range(n_heavy):
        x[heavy[at]] = q[at]
    if n_heavy < n_alive:
        _residual(signal, dictionary, x, heavy, n_heavy, q)
        for at in range(n_alive):
            if not w[alive[at]] > light:
                x[alive[at]] = w[alive[at]] / lam * dot(advance(rows, alive[at] * stride), q, stride)


@helper
def _prune(x: Pointer, alive: Pointer, n_alive: int, negligible: float, positive: bool | np.bool_) -> int:
    """Keep the atoms whose coefficients matter, and return their number."""
    n_kept = 0
    for at in range(n_alive):
        atom = alive[n_kept] = alive[at]
        n_kept += (x[atom] if positive else abs(x[atom])) > negligible
    return n_kept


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
    rule: tuple[tuple[float, float, float, int, bool], tuple[int, bool, float, float], float],
    scratch: np.ndarray,
    lists: np.ndarray,
    code_values: np.ndarray,
    code_atoms: np.ndarray,
    code_starts: np.ndarray,
) -> bool:
    """Write the signals' codes in CSR form. Returns False at an infinite signal."""
    (n_signals, n_features), (n_atoms, stride), width = signals.shape, rows.shape, gram.shape[1]
    (p, absolute_lam, relative_lam, n_steps, positive), (max_count, refit, min_value, negligible), min_lam = rule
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
        signal, n_alive, known = (y, mask, complete), n_atoms, complete and len(pseudoinverse) > 0
        for atom in range(n_atoms):
            alive[atom], w[atom] = atom, 1.0
            if len(dense_codes):
                x[atom], dense_codes[row, atom] = dense_codes[row, atom], 0.0
                known |= x[atom] != 0
            elif known:
                x[atom] = dot(advance(address(pseudoinverse), atom * stride), y, stride)
        if not known:
            _reweighted_step(signal, dictionary, code, n_alive, 0.0, min_lam, work)
        n_alive = _prune(x, alive, n_alive, negligible, np.bool_(False))

        lam_max = min(max(absolute_lam / max(length, 1e-150) ** (2 - p), relative_lam), 1e15)
        for _ in range(n_steps):
            for at in range(n_alive):
                value = abs(x[alive[at]])
                w[alive[at]] = value if p == 1 else value * math.sqrt(value) if p == 0.5 else value ** (2 - p)
            _residual(signal, dictionary, x, alive, n_alive, work)
            lam = lam_max * (1 - min(1.0, math.sqrt(dot(work, work, stride))))
            _reweighted_step(signal, dictionary, code, n_alive, lam, min_lam, work)
            n_alive = _prune(x, alive, n_alive, negligible, positive)
        if len(dense_codes):
            for at in range(n_alive):
                dense_codes[row, alive[at]] = x[alive[at]]

        if n_alive > max_count:
            n_alive = _keep_largest(x, alive, n_alive, max_count, w)
        n_fitted = -1
        while refit and n_alive != n_fitted:  # least squares, again whenever that makes an atom drop out
            for at in range(n_alive):
                w[alive[at]] = 1.0
            _reweighted_step(signal, dictionary, code, n_alive, 0.0, min_lam, work)
            n_fitted, n_alive = n_alive, _prune(x, alive, n_alive, max(negligible, min_value / length), positive)

        for at in range(n_alive):
            code_atoms[size + at], code_values[size + at] = alive[at], x[alive[at]] * length * factors[alive[at]]
        size += n_alive
        code_starts[row + 1] = size
    return True
