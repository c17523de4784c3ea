"""Order-recursive forward selection: each step adds the atom that lowers the least-squares error most.

For every atom j the kernel keeps c_j, its correlation with the residual, and d_j, its squared length outside the span
of the chosen atoms. Adding j lowers the squared error by c_j² / d_j, its *gain*. One pass over the atoms updates c and
d and finds the next best gain, from one row of the Gram matrix and the rows of earlier steps. Those rows hold the
factorisation G = L diag(d) Lᵀ of the chosen atoms' Gram matrix, so the coefficients cost one back-substitution.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight._core.compute.vectors import (
    Pointer,
    Vector,
    address,
    advance,
    aligned,
    filled,
    lane_count,
    lane_numbers,
    largest,
    like,
    load,
    maximum,
    multiply_add,
    store,
    where_greater,
)
from sparsight.coding.atoms import Atoms
from sparsight.coding.codes import Codes, workspace
from sparsight.coding.products import correlate_row, correlate_rows, observed_energies
from sparsight.coding.signals import INFINITE_SIGNAL, clean_signal

_TILE = 24  # signals whose correlations are worked out together and then stay in the cache
_STRIP = 1024  # atoms
_EPSILON = {4: 2.0**-23, 8: 2.0**-52}


@dataclass(frozen=True)
class GreedyCoder:
    """Stops at `n_nonzero` atoms, at a gain of at most 2 x `penalty`, or at a squared error of at most `max_error`."""

    n_nonzero: int | None = None
    penalty: float = 0.0
    max_error: float = 0.0
    positive: bool = False

    def _max_nonzero(self, atoms: Atoms) -> int:
        return min(self.n_nonzero or atoms.n_atoms, atoms.n_atoms, atoms.n_features)

    def cost(self, atoms: Atoms) -> int:
        count = self._max_nonzero(atoms) // (3 if self.penalty or self.max_error else 1)
        return atoms.width * (atoms.n_features + count * (count + atoms.n_features // 4))

    def encode(self, signals: np.ndarray, atoms: Atoms) -> Codes:
        count, dtype = self._max_nonzero(atoms), atoms.dtype
        scratch = workspace((_TILE + 4 + count) * atoms.width + count * (count + 2) + atoms.n_features + _TILE, dtype)
        codes = Codes.empty(len(signals), count, dtype)
        gram = atoms.gram(len(signals) * (count - 1))
        rule = count, 2.0 * self.penalty, float(self.max_error), bool(self.positive), _EPSILON[dtype.itemsize]
        lists = np.empty(count + atoms.n_features + _TILE, np.int32)
        if not _encode(signals, atoms.unit, atoms.factors, atoms.panels, gram, rule, scratch, lists, *codes):
            raise ValueError(INFINITE_SIGNAL)
        return codes.trimmed()


# Counters start at np.int64(0), because for a plain 0 Numba compiles the helpers that take them a second time.


@helper
def _gains(c: Vector, d: Vector, floor: float, min_d: float) -> Vector:
    """Correlations count as at least `floor`, and atoms with d ≤ `min_d` as dependent on the chosen ones."""
    useful = maximum(c, floor)
    return where_greater(d, min_d, useful * useful / d, 0.0)


@helper
def _winner(gains: Vector, atoms: Vector) -> tuple[float, Any]:
    """The best gain among the lanes, and the first atom that has it. `atoms` are negated, so `largest` finds it."""
    gain = largest(gains)
    return gain, np.int32(-largest(where_greater(gain, gains, -np.inf, atoms)))


@helper
def _first_atom(c: Pointer, d: Pointer, width: int, floor: float, min_d: float) -> tuple[float, int]:
    """The best gain and its atom."""
    lanes = lane_count(c)
    best = best_atoms = filled(c, 0.0)
    atoms = lane_numbers(c) * -1.0
    for j in range(0, width, lanes):
        gains = _gains(load(c, j), load(d, j), floor, min_d)
        best_atoms, best = where_greater(gains, best, atoms, best_atoms), maximum(gains, best)
        atoms = atoms + -lanes
    return _winner(best, best_atoms)


@helper
def _add_rows(start: Pointer, factors: Pointer, rows: Pointer, n_rows: int, width: int, target: int) -> None:
    """rows[target] = start + factors[:n_rows] @ rows[:n_rows], for a multiple of four rows.

    With thousands of atoms the rows outgrow the cache. So they are read in long runs, four side by side, and each call
    begins with the columns at which the last one ended.
    """
    n_strips, out = (width + _STRIP - 1) // _STRIP, advance(rows, target * width)
    for strip in range(n_strips):
        first, sums_so_far = _STRIP * (n_strips - 1 - strip if target % 2 else strip), start
        for at in range(0, n_rows, 4):
            row, factor0, factor1 = advance(rows, at * width), factors[at], factors[at + 1]
            factor2, factor3 = factors[at + 2], factors[at + 3]
            for j in range(first, min(first + _STRIP, width), lane_count(rows)):
                sums = multiply_add(factor0, load(row, j), load(sums_so_far, j))
                sums = multiply_add(factor1, load(row, j + width), sums)
                sums = multiply_add(factor2, load(row, j + 2 * width), sums)
                store(out, j, multiply_add(factor3, load(row, j + 3 * width), sums))
            sums_so_far = out


@helper
def _next_atom(
    gram_row: Pointer,
    chosen: tuple[int, Pointer, float, float],
    before: tuple[Pointer, Pointer],
    state: tuple[Pointer, Pointer, Pointer],
    width: int,
    floor: float,
    min_d: float,
) -> tuple[float, int]:
    """Project the chosen atom out of c and d, and in the same pass do the work of `_first_atom`."""
    step, minus_l, coefficient, inverse_d = chosen
    (old_c, old_d), (c, d, rows) = before, state
    lanes, n_done = lane_count(c), max(0, step - 1) & -4
    if n_done:
        _add_rows(gram_row, minus_l, rows, n_done, width, step)
        gram_row = advance(rows, step * width)
    best = best_atoms = filled(c, 0.0)
    atoms = lane_numbers(c) * -1.0
    for j in range(0, width, lanes):
        overlap = load(gram_row, j)
        for earlier in range(n_done, step):
            overlap = multiply_add(minus_l[earlier], load(rows, j + earlier * width), overlap)
        c_j = multiply_add(-coefficient, overlap, load(old_c, j))
        d_j = multiply_add(overlap * -inverse_d, overlap, load(old_d, j))
        store(rows, j + step * width, overlap)
        store(c, j, c_j)
        store(d, j, d_j)
        gains = _gains(c_j, d_j, floor, min_d)
        best_atoms, best = where_greater(gains, best, atoms, best_atoms), maximum(gains, best)
        atoms = atoms + -lanes
    return _winner(best, best_atoms)


@helper
def _select(
    start: tuple[Pointer, Pointer, float],
    dictionary: tuple[Pointer, Pointer, Pointer, int, int],
    view: tuple[Pointer, int, bool],
    rule: tuple[int, float, float, bool, float],
    scratch: Pointer,
    support: Pointer,
    n_kept: int,
    values: Pointer,
) -> int:
    """Choose and fit atoms for one signal, beginning with the first `n_kept` of `support`. Returns how many."""
    old_c, old_d, error = start
    unit, panels, gram, n_features, width = dictionary
    observed, n_observed, has_gram = view
    max_count, min_gain, max_error, positive, min_d = rule
    c, d, gram_row, rows = scratch, advance(scratch, width), advance(scratch, 2 * width), advance(scratch, 3 * width)
    inverse_ds = advance(rows, max_count * width)
    minus_ls = advance(inverse_ds, max_count)
    floor = 0.0 if positive else -np.inf

    gain, atom = _first_atom(old_c, old_d, width, floor, min_d)
    count: Any = np.int64(0)
    while count < n_kept or (gain > min_gain and error > max_error):
        if count < n_kept:
            atom = support[count]
        support[count] = atom
        inverse_ds[count] = like(c, 1) / old_d[atom]
        values[count] = old_c[atom] * inverse_ds[count]
        error -= old_c[atom] * values[count]
        minus_l = advance(minus_ls, count * max_count)
        for earlier in range(count):
            minus_l[earlier] = -rows[earlier * width + atom] * inverse_ds[earlier]
        chosen = count, minus_l, values[count], inverse_ds[count]
        count += 1
        if count == max_count or (error <= max_error and count >= n_kept):
            break
        if has_gram:
            gram_row = advance(gram, atom * width)
        else:
            correlate_row(advance(unit, atom * n_features), observed, n_observed, n_features, panels, width, gram_row)
        own_d, old_d[atom] = old_d[atom], 0.0  # so that no rounding lets it be chosen twice
        gain, best = _next_atom(gram_row, chosen, (old_c, old_d), (c, d, rows), width, floor, min_d)
        if count == 1:  # the starting lengths serve the next signal too
            old_d[atom] = own_d
        old_c, old_d, atom = c, d, best

    for step in range(count - 2, -1, -1):
        value = values[step]
        for later in range(count - 1, step, -1):
            value += minus_ls[later * max_count + step] * values[later]
        values[step] = value
    return count


@helper
def _ban_negatives(support: Pointer, values: Pointer, count: int, c: Pointer) -> int:
    """Take atoms with negative values out of the support, and out of the running. Returns how many are left."""
    n_kept = 0
    for at in range(count):
        if values[at] > 0:
            support[n_kept] = support[at]
            n_kept += 1
        else:
            c[support[at]] = -np.inf
    return n_kept


@kernel
def _encode(
    signals: np.ndarray,
    unit: np.ndarray,
    factors: np.ndarray,
    panels: np.ndarray,
    gram: np.ndarray,
    rule: tuple[int, float, float, bool, float],
    scratch: np.ndarray,
    lists: np.ndarray,
    code_values: np.ndarray,
    code_atoms: np.ndarray,
    code_starts: np.ndarray,
) -> bool:
    """Write the signals' codes in CSR form. Returns False at an infinite signal."""
    (n_signals, n_features), width = signals.shape, gram.shape[1]
    max_count, min_gain, max_error, positive, epsilon = rule
    dictionary = address(unit), address(panels), address(gram), n_features, width
    min_d = epsilon**0.6
    tile = aligned(address(scratch))
    d = advance(tile, _TILE * width)
    selection = advance(d, width)
    values = advance(selection, (3 + max_count) * width + max_count * (max_count + 1))
    cleaned, energies = advance(values, max_count), advance(values, max_count + n_features)
    support, observed = address(lists), advance(address(lists), max_count)
    chosen, too_weak = advance(observed, n_features), max(min_gain, max_error)
    out_values, out_atoms, size = address(code_values), address(code_atoms), 0

    n_observed, set_for_complete = 0, False  # whether `observed` and `d` are those of a signal without gaps
    for row in range(n_signals):
        signal, c = advance(address(signals), row * n_features), advance(tile, row % _TILE * width)
        if row % _TILE == 0:
            n_chosen: Any = np.int64(0)
            for at in range(min(_TILE, n_signals - row)):
                energies[at], chosen[n_chosen] = _energy(advance(signal, at * n_features), n_features), at
                n_chosen += energies[at] > too_weak
            correlate_rows(signal, chosen, n_chosen, n_features, address(panels), width, tile)
        energy, scale = energies[row % _TILE], 1.0
        if 1e-12 < energy <= too_weak and energy < 1e24:
            code_starts[row + 1] = size
            continue
        if not 1e-12 < energy < 1e24:  # it has gaps, or squares would leave the range of float32
            n_observed, scale = clean_signal(signal, n_features, cleaned, observed)
            if math.isinf(scale):
                return False
            energy, set_for_complete = _energy(cleaned, n_features), set_for_complete and n_observed == n_features
            if energy == 0:
                code_starts[row + 1] = size
                continue
            correlate_row(cleaned, observed, n_observed, n_features, address(panels), width, c)
            observed_energies(observed, n_observed, n_features, address(panels), width, d)
        elif not set_for_complete:
            n_observed, set_for_complete = clean_signal(signal, n_features, cleaned, observed)[0], True
            observed_energies(observed, n_observed, n_features, address(panels), width, d)

        view = observed, n_observed, n_observed == n_features and len(gram) > 0
        rounding = (16 * epsilon) ** 2 * energy
        # An error of 0 is left to the gains, which rounding disturbs far less than the running error.
        allowed = max_error / scale / scale * n_observed / n_features if max_error > 0 else -np.inf
        least_gain = max(min_gain / scale / scale, rounding) if min_gain > 0 else rounding
        own_rule = min(max_count, n_observed), least_gain, allowed, positive, min_d
        n_kept: Any = np.int64(0)
        while True:
            count = _select((c, d, np.float64(energy)), dictionary, view, own_rule, selection, support, n_kept, values)
            n_kept = _ban_negatives(support, values, count, c) if positive else count
            if n_kept == count:
                break

        for at in range(count):
            place = size  # counting the smaller atoms sorts them without branches
            for other in range(count):
                place += support[other] < support[at]
            out_atoms[place], out_values[place] = support[at], values[at] * scale * factors[support[at]]
        size += count
        code_starts[row + 1] = size
    return True


@helper
def _energy(signal: Pointer, n_features: int) -> float:
    energy = like(signal, 0)
    for f in range(n_features):
        energy += signal[f] * signal[f]
    return energy
