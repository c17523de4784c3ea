"""The posterior over all 2^K states of K candidates, in O(slots · K² + K · 2^K) steps rather than O(slots · 2^K).

Sort a slot's candidates by level. Its top level is then the base (the background, or a cause held on) plus one step
for each candidate, the step from the next lower level up to its own, and a step counts unless that candidate and all
above it are off. So the log likelihood of every state is a subset sum of the steps, filed under those sets. Superset
sums of the posterior then say how likely any set is to be all off, and so how likely each candidate is to win a slot.
"""

import numpy as np

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.vectors import (
    Pointer,
    advance,
    filled,
    lane_count,
    load,
    maximum,
    multiply_add,
    store,
    where_greater,
)
from sparsight.causes.truncated.workspace import Row

# "a > b times this" is "a ≥ b" in single precision, which gives ties to the earlier candidate.
_JUST_BELOW_ONE = np.float32(1 - 2.0**-24)
_LOG_NEGLIGIBLE = -30.0


@helper
def rank_candidates(row: Row, n_slots: int) -> int:
    """List the contested slots, where some candidate is above the base, and return how many there are.

    For each candidate there, `masks` gets the set of itself and those above both it and the base, and `steps` its
    step. One more row of `masks` holds all above the base. Sets are floats, to share vectors with the levels.
    """
    n_contested = _list_contested(row, n_slots)
    for at in range(0, n_contested, lane_count(row.base)):
        base = load(row.base, at)
        above_base = filled(row.base, 0)
        for position in range(row.n_candidates):
            level = load(row.rivals, position * row.stride + at)
            own_bit = np.float32(1 << position)
            above_base = above_base + where_greater(level, base, own_bit, 0)
            mask, lower = filled(row.base, own_bit), base
            to_tie, to_beat = maximum(level * _JUST_BELOW_ONE, base), maximum(level, base)
            bit = np.float32(1)
            for other in range(row.n_candidates):
                if other != position:
                    rival = load(row.rivals, other * row.stride + at)
                    bar = to_tie if other < position else to_beat
                    mask = mask + where_greater(rival, bar, bit, 0)
                    lower = maximum(lower, where_greater(rival, bar, 0, rival))
                bit += bit
            store(row.masks, position * row.stride + at, mask)
            store(row.steps, position * row.stride + at, multiply_add(lower, -1, to_beat))
        store(row.masks, row.n_candidates * row.stride + at, above_base)
    return n_contested


@helper
def _list_contested(row: Row, n_slots: int) -> int:
    """Fill `listed`, `base` and `rivals`."""
    for at in range(0, n_slots, lane_count(row.top)):
        highest = filled(row.top, 0)
        for position in range(row.n_candidates):
            highest = maximum(highest, load(row.levels, row.candidates[position] * row.stride + at))
        store(row.share, at, highest)
    n_contested = 0
    for slot in range(n_slots):
        row.listed[n_contested], row.base[n_contested] = slot, row.top[slot]
        n_contested += row.share[slot] > row.top[slot]
    for position in range(row.n_candidates):
        levels = advance(row.levels, row.candidates[position] * row.stride)
        rivals = advance(row.rivals, position * row.stride)
        for index in range(n_contested):
            rivals[index] = levels[row.listed[index]]
    return n_contested


@helper
def sum_states(row: Row, n_slots: int, n_contested: int, found: int, has_climbed: bool) -> float:
    """Fill `all_off` and `chance_off`, and return the log of the summed joint, less that with no cause on.

    The sum also counts the states that differ from the one `found` in a single cause outside the candidates.
    """
    n_states = 1 << row.n_candidates
    log_joint = row.log_joint  # at first relative to the state with every candidate on
    for off in range(n_states):
        log_joint[off] = 0
    for index in range(n_contested):
        sign = row.signs[row.listed[index]]
        for position in range(row.n_candidates):
            at = position * row.stride + index
            log_joint[int(row.masks[at])] -= sign * row.steps[at]
    for position in range(row.n_candidates):
        log_joint[1 << position] -= row.prior_odds[row.candidates[position]]
    _add_subsets(log_joint, n_states, 0)

    peak = log_joint[0]
    for off in range(n_states):
        peak = log_joint[off] if log_joint[off] > peak else peak
    inside = 0.0
    for off in range(n_states):
        below = log_joint[off] - peak
        row.all_off[off] = np.exp(np.float32(below)) if below > _LOG_NEGLIGIBLE else 0.0
        inside += row.all_off[off]
    for off in range(n_states):
        row.all_off[off] /= inside
    _add_subsets(row.all_off, n_states, 1)

    held, outside = 0.0, 0.0
    for slot in range(n_slots):
        held += row.signs[slot] * row.top[slot]
    for cause in range(row.n_causes):
        held += row.prior_odds[cause] * row.is_on[cause]
        odds = np.exp(min(np.float64(row.flip[cause]), -_LOG_NEGLIGIBLE)) if row.flip[cause] > _LOG_NEGLIGIBLE else 0.0
        row.chance_off[cause] = (odds if row.is_on[cause] else 1) / (1 + odds)
        outside += odds
    found_share = np.exp(log_joint[n_states - 1 - found] - peak)
    outside *= found_share
    if not has_climbed:  # the state found, with nothing on, is then unlikely, and its flips count for as little
        for cause in range(row.n_causes):
            row.chance_off[cause] = 1 - (1 / row.chance_off[cause] - 1) * found_share / (inside + outside)
    for position in range(row.n_candidates):
        row.chance_off[row.candidates[position]] = min(row.all_off[1 << position], 1.0)
    return held + peak - log_joint[n_states - 1] + np.log(inside + outside)


@helper
def _add_subsets(values: Pointer, n_sets: int, complement: int) -> None:
    """The fast zeta transform: add to each set's value those of its subsets or, with `complement`, its supersets."""
    bit = 1
    while bit < n_sets:
        source, target = advance(values, bit * complement), advance(values, bit * (1 - complement))
        if bit < lane_count(values):
            for index in range(n_sets // 2):
                at = index + (index & -bit)
                target[at] += source[at]
        else:
            for start in range(0, n_sets, 2 * bit):
                for at in range(start, start + bit, lane_count(values)):
                    store(target, at, load(target, at) + load(source, at))
        bit *= 2


@helper
def chance_of_winning(row: Row, position: int, index: int) -> float:
    """In a contested slot, P(this candidate is on, and none that is above both it and the base is)."""
    mask = int(row.masks[position * row.stride + index])
    return row.all_off[mask - (1 << position)] - row.all_off[mask]


@helper
def chance_of_base(row: Row, index: int) -> float:
    """In a contested slot, P(no candidate above the base is on)."""
    return row.all_off[int(row.masks[row.n_candidates * row.stride + index])]
