"""Choosing a row's candidates: climb to a likely state, then take the causes that are most in doubt there.

Every cause's gain is kept up to date, and a move revisits only the slots whose top level it changes.
"""

import numpy as np

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.vectors import (
    Pointer,
    Vector,
    advance,
    filled,
    lane_count,
    load,
    maximum,
    multiply_add,
    store,
    total,
    where_greater,
)
from sparsight.causes.truncated.workspace import Row, fetch

# Gains are sums in single precision. Smaller ones may be rounding errors.
_MIN_GAIN = 0.01


@helper
def choose_candidates(row: Row, n_slots: int, first_gain: Pointer, climb: bool) -> int:
    """Fill `candidates`, and leave the other causes' state in `is_on`, `top` and `flip`.

    Returns the candidates that were on in the state found, as a bit mask.
    """
    for cause in range(row.n_causes):
        row.is_on[cause], row.full_reach[cause], row.position[cause] = 0, -1, -1
        row.doubt[cause] = -np.inf
    for at in range(0, row.width, lane_count(row.gain)):
        gain = load(first_gain, at)
        for slot in range(row.n_shared, n_slots):
            gain = gain + load(row.by_slot, row.places[slot] * row.width + at)
        store(row.gain, at, gain)
    if climb and row.n_candidates < row.n_causes:
        _find_top_two(row, n_slots)
        _add_while_gaining(row, n_slots)
        _sweep(row, n_slots)
    for cause in range(row.n_causes):
        row.flip[cause] = _gain_of_dropping(row, cause, n_slots) if row.is_on[cause] else row.gain[cause]
        if row.flip[cause] > row.doubt[cause]:
            row.doubt[cause] = row.flip[cause]
    return _take_most_doubtful(row, n_slots)


@helper
def _add_while_gaining(row: Row, n_slots: int) -> None:
    while True:
        best, best_gain = -1, np.float32(_MIN_GAIN)
        for cause in range(row.n_causes):
            if row.gain[cause] > best_gain and not row.is_on[cause]:
                best, best_gain = cause, row.gain[cause]
        if best < 0:
            return
        row.is_on[best] = 1
        fetch(row, best, n_slots)
        for at in range(0, n_slots, lane_count(row.top)):
            top, second = _top_two(load(row.top, at), load(row.second, at), load(row.levels, best * row.stride + at))
            store(row.top, at, top)
            store(row.second, at, second)
        _shift_gains(row, _list_lead(row, best), -1.0, row.gain)


@helper
def _sweep(row: Row, n_slots: int) -> None:
    """Drop each cause that is on, or swap it for one that is off, where that gains. A second sweep adds little."""
    for cause in range(row.n_causes):
        if not row.is_on[cause]:
            continue
        _shift_gains(row, _list_lead(row, cause), 1.0, row.trial_gain)
        best_gain = dropping = _gain_of_dropping(row, cause, n_slots)
        for other in range(row.n_causes):
            gain = np.float32(-np.inf) if row.is_on[other] else dropping + row.trial_gain[other]
            doubt = row.doubt[other]
            row.doubt[other] = gain if gain > doubt else doubt
            best_gain = gain if gain > best_gain else best_gain
        row.doubt[cause] = best_gain
        if best_gain > _MIN_GAIN:
            row.is_on[cause] = 0
            for other in range(row.n_causes):
                row.gain[other] = row.trial_gain[other]
            _find_top_two(row, n_slots)
            _add_while_gaining(row, n_slots)


@helper
def _find_top_two(row: Row, n_slots: int) -> None:
    """Fill `held`, `top` and `second` from `is_on`."""
    n_on = 0
    for cause in range(row.n_causes):
        row.held[n_on] = cause
        n_on += row.is_on[cause]
    row.held[n_on] = row.n_causes
    for at in range(0, n_slots, lane_count(row.top)):
        top = second = filled(row.top, 0)
        for index in range(n_on):
            top, second = _top_two(top, second, load(row.levels, row.held[index] * row.stride + at))
        store(row.top, at, top)
        store(row.second, at, second)


@helper
def _top_two(top: Vector, second: Vector, level: Vector) -> tuple[Vector, Vector]:
    return maximum(top, level), maximum(second, where_greater(top, level, level, top))


@helper
def _gain_of_dropping(row: Row, cause: int, n_slots: int) -> np.float32:
    lead = filled(row.top, 0)
    for at in range(0, n_slots, lane_count(row.top)):
        above = multiply_add(load(row.second, at), -1, load(row.levels, cause * row.stride + at))
        lead = lead + maximum(above, 0) * load(row.signs, at)
    return np.float32(-row.prior_odds[cause] - total(lead))


@helper
def _list_lead(row: Row, cause: int) -> int:
    """List the slots where a cause that is on stands above all others, and return how many there are."""
    levels, reach = advance(row.levels, cause * row.stride), advance(row.reach, cause * row.stride)
    n_led = 0
    for index in range(row.full_reach[cause]):
        slot = row.listed[n_led] = reach[index]
        n_led += levels[slot] > row.second[slot]
    return n_led


@helper
def _shift_gains(row: Row, n_led: int, direction: float, shifted: Pointer) -> None:
    """Write every cause's gain once the listed slots fall from `top` to `second` (direction 1) or rise back (−1)."""
    count = lane_count(shifted)
    for at in range(0, row.width, 2 * count):  # two vectors at a time hide the latency of the sums
        left = right = filled(shifted, 0)
        lows = np.float32(0)
        for index in range(n_led):
            slot = row.listed[index]
            levels = advance(row.by_slot, row.places[slot] * row.width)
            low, high, sign = row.second[slot], row.top[slot], row.signs[slot]
            left = multiply_add(_clamp(load(levels, at), low, high), sign, left)
            right = multiply_add(_clamp(load(levels, at + count), low, high), sign, right)
            lows -= sign * low
        store(shifted, at, multiply_add(left + lows, direction, load(row.gain, at)))
        store(shifted, at + count, multiply_add(right + lows, direction, load(row.gain, at + count)))


@helper
def _clamp(levels: Vector, low: float, high: float) -> Vector:
    raised = maximum(levels, low)
    return where_greater(high, raised, raised, high)


@helper
def _take_most_doubtful(row: Row, n_slots: int) -> int:
    """Make them the candidates. Returns those that were on, as a bit mask."""
    were_on = 0
    for position in range(row.n_candidates):
        best, most = 0, np.float32(-np.inf)
        for cause in range(row.n_causes):
            if row.doubt[cause] > most:
                best, most = cause, row.doubt[cause]
        row.candidates[position], row.position[best] = best, position
        were_on |= row.is_on[best] << position
        row.is_on[best] = 0
        row.doubt[best] = row.flip[best] = -np.inf
        fetch(row, best, n_slots)
    _find_top_two(row, n_slots)
    return were_on
