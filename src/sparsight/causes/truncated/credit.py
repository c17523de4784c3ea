"""Sharing out a row's slots among the causes. A new weight is the mean of its column, weighted by this credit."""

import numpy as np

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.vectors import Pointer, advance
from sparsight.causes.truncated.subset_sums import chance_of_base, chance_of_winning
from sparsight.causes.truncated.workspace import Row

# A candidate less likely than this gets no credit.
_NEGLIGIBLE = 1e-5


@helper
def credit_winners(row: Row, n_slots: int, n_contested: int, weight: float, shared: Pointer, own: Pointer) -> None:
    """The hard max (rho → ∞): a cause's credit is its chance of winning the slot.

    A cause at the background's level ties with it and is credited as well, or its weight could never rise.
    """
    for position in range(row.n_candidates):
        chance = 1 - row.all_off[1 << position]
        if chance > _NEGLIGIBLE:
            for slot in range(n_slots):
                row.share[slot] = chance
            for index in range(n_contested):
                row.share[row.listed[index]] = chance_of_winning(row, position, index)
            _add_where_highest(row, row.candidates[position], n_slots, weight, shared, own)
    for slot in range(n_slots):
        row.share[slot] = 1
    for index in range(n_contested):
        row.share[row.listed[index]] = chance_of_base(row, index)
    for cause in range(row.n_causes + 1):
        if cause == row.n_causes or row.is_on[cause]:
            _add_where_highest(row, cause, n_slots, weight, shared, own)


@helper
def _add_where_highest(row: Row, cause: int, n_slots: int, weight: float, shared: Pointer, own: Pointer) -> None:
    """Credit a cause with `share`, in the slots where no cause held on is above it."""
    levels, sums = advance(row.levels, cause * row.stride), advance(shared, cause * row.n_shared)
    for slot in range(row.n_shared):
        share = np.float32(weight) * row.share[slot]
        sums[slot] += share if levels[slot] >= row.top[slot] else np.float32(0)
    for slot in range(row.n_shared, n_slots):
        share = np.float32(weight) * row.share[slot]
        own[row.places[slot] * (row.n_causes + 1) + cause] += share * np.float32(levels[slot] >= row.top[slot])


@helper
def credit_softly(
    row: Row, n_slots: int, n_contested: int, weight: float, softness: Pointer, shared: Pointer, own: Pointer
) -> None:
    """Finite rho: the paper's ⟨C_dh⟩ times W_dh (1 − W_dh), a factor that cancels in the M-step.

    That is Σ_j P(h is on and j wins) · a_h / a_j, where `softness` holds a = W^rho (1 − W) as (columns, causes + 1).
    It needs one shared slot for each column.
    """
    held, n_held = row.held, 1
    while held[n_held - 1] != row.n_causes:
        n_held += 1
    n_likely = 0
    for position in range(row.n_candidates):
        row.likely[n_likely] = position
        n_likely += 1 - row.all_off[1 << position] > _NEGLIGIBLE
    index = 0
    for slot in range(n_slots):
        is_shared = slot < row.n_shared
        a = advance(softness, (slot if is_shared else np.int64(row.places[slot]) % row.n_shared) * (row.n_causes + 1))
        sums = advance(shared, slot) if is_shared else advance(own, row.places[slot] * (row.n_causes + 1))
        spacing = row.n_shared if is_shared else 1
        is_contested = index < n_contested and row.listed[index] == slot
        above_base = int(row.masks[row.n_candidates * row.stride + index]) if is_contested else 0
        for at in range(n_held):  # the background comes last, and so takes a tie at level 0
            if row.levels[held[at] * row.stride + slot] == row.top[slot]:
                base = a[held[at]]
        for turn in range(n_likely + 1):
            # The last turn asks the same for the causes held on, which no set of candidates can switch off.
            bit = 1 << row.likely[turn] if turn < n_likely else 0
            total = _chance_on(row, bit, above_base) / base
            for at in range(n_likely):
                winner = row.likely[at]
                if above_base >> winner & 1:
                    mask = int(row.masks[winner * row.stride + index])
                    wins = _chance_on(row, bit, mask - (1 << winner)) - _chance_on(row, bit, mask)
                    total += wins / a[row.candidates[winner]] if wins > 0 else 0.0
            if bit:
                cause = row.candidates[row.likely[turn]]
                sums[cause * spacing] += weight * total * a[cause]
            else:
                for at in range(n_held):
                    sums[held[at] * spacing] += weight * total * a[held[at]]
        index += is_contested


@helper
def _chance_on(row: Row, bit: int, off: int) -> float:
    """P(the candidate `bit`, if there is one, is on and the set `off` is off)."""
    return row.all_off[off] - (row.all_off[off | bit] if bit else 0.0)
