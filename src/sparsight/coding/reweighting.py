"""One step of FOCUSS, x = W Aᵀ (A W Aᵀ + λI)⁻¹ y, for a signal and atoms of unit length.

An atom whose weight is tiny beside λ is left out of the matrix, and once fewer atoms than features remain it solves the
smaller, equivalent system (AᵀA + λW⁻¹) x = Aᵀy.
"""

import math
from typing import Any

import numpy as np

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.vectors import (
    Pointer,
    advance,
    filled,
    lane_count,
    load,
    multiply_add,
    store,
)
from sparsight.coding.symmetric import add_products, dot, solve

GROUP = 48  # atoms whose weighted rows fit the first-level cache together
_LIGHT = 1e-2  # of λ: a smaller weight hardly changes the matrix

# Inside kernels. The signal: its values, its mask of observed features, and whether it is complete.
Signal = tuple[Pointer, Pointer, bool]
# The dictionary: its padded unit rows, their stride, n_features, the Gram matrix and its stride (0: there is none).
Dictionary = tuple[Pointer, int, int, Pointer, int]
# The code: its coefficients, their weights, the atoms that are alive, and room for a list of the heavy ones.
Code = tuple[Pointer, Pointer, Pointer, Pointer]


@helper
def residual(signal: Signal, dictionary: Dictionary, x: Pointer, used: Pointer, n_used: int, out: Pointer) -> None:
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
        for j, left in ((j0, r0), (j1, r1), (j2, r2), (j3, r3)):
            store(out, j, left * load(mask, j))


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
    for start in range(0, n_heavy, GROUP):
        depth = min(GROUP, n_heavy - start)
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
def reweighted_step(
    signal: Signal,
    dictionary: Dictionary,
    code: Code,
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
        residual(signal, dictionary, x, heavy, n_heavy, q)
        for at in range(n_alive):
            if not w[alive[at]] > light:
                x[alive[at]] = w[alive[at]] / lam * dot(advance(rows, alive[at] * stride), q, stride)
