"""The network's dynamics (eq. 5.2).

Units are numbered through all layers. Weights are stored source-major, so that a step sums the active units' rows.
Rows are read through pointers: slicing an array for each of them would cost more than the sums do.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight._core.compute.vectors import Pointer, address, advance

BELOW, LATERAL, ABOVE = 0, 1, 2  # where a layer's link comes from: the source is layer + link − 1
SPREAD, LEVEL = 0, 1  # the columns of `Wiring.gain`
FULL_DRIVE = 2 + math.log(21) / 2  # f(FULL_DRIVE) = 1


class Wiring(NamedTuple):
    """The layers and their links.

    Gain control is of two kinds, and a 0 switches either off. With a SPREAD, a layer's drives get that standard
    deviation and the mean LEVEL. With a `shared` level, they are shifted until the kept units' soft maximum has that
    value, so that however many of them tie, they share about the same activity.
    """

    weights: np.ndarray  # all links' matrices, flat
    offsets: np.ndarray  # (layers, 3): where each link's matrix starts
    strengths: np.ndarray  # (layers, 3): a factor on each link; 0 where there is none
    starts: np.ndarray  # (layers + 1,): each layer's first unit
    top_r: np.ndarray  # (layers,)
    gain: np.ndarray  # (layers, 2)
    shared: np.ndarray  # (layers,)


class Inputs(NamedTuple):
    """One CSR row per pattern. Column c·units + u is unit u on channel c, and each channel has its own timing."""

    indptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    to_state: np.ndarray  # (channels, steps): the share that is added to X
    to_drive: np.ndarray  # (channels, steps): the share that is added to V


class Activity(NamedTuple):
    drive: np.ndarray  # (steps, units): V, after gain control
    state: np.ndarray  # (steps, units): X
    kept: np.ndarray  # (steps, units): each layer's top-r units, numbered and listed from the layer's start
    active: np.ndarray  # the same for the units with X > 0
    n_kept: np.ndarray  # (steps, layers)
    n_active: np.ndarray
    slope: np.ndarray  # (steps, layers): the factor that gain control applied


@helper
def activation(drive: float) -> float:
    """The sigmoid of eq. 2.16 with a = (1.1, 2, 4, −0.05)."""
    return 1.1 / (1 + math.exp(min(4 - 2 * drive, 60.0))) - 0.05


@helper
def _add_rows(
    out: Pointer, width: int, matrix: Pointer, sources: Pointer, count: int, state: Pointer, strength: float
) -> None:
    """Four rows at a time, so that `out` is read and written a quarter as often."""
    for at in range(0, count - 3, 4):
        a, b, c, d = sources[at], sources[at + 1], sources[at + 2], sources[at + 3]
        of_a, of_b = np.float32(strength * state[a]), np.float32(strength * state[b])
        of_c, of_d = np.float32(strength * state[c]), np.float32(strength * state[d])
        a, b, c, d = a * width, b * width, c * width, d * width
        for unit in range(width):
            out[unit] += (
                of_a * matrix[a + unit] + of_b * matrix[b + unit] + of_c * matrix[c + unit] + of_d * matrix[d + unit]
            )
    for at in range(count - count % 4, count):
        row, amount = advance(matrix, sources[at] * width), np.float32(strength * state[sources[at]])
        for unit in range(width):
            out[unit] += amount * row[unit]


@helper
def _set_spread(drive: Pointer, width: int, spread: float, level: float) -> float:
    """Give the drives this standard deviation and mean. Returns the factor by which they were multiplied."""
    total, squares = 0.0, 0.0
    for unit in range(width):
        total += drive[unit]
        squares += drive[unit] * drive[unit]
    average = total / width
    slope = spread / math.sqrt(max(squares / width - average * average, 0.0) + 0.01)
    for unit in range(width):
        drive[unit] = slope * (drive[unit] - average) + level
    return slope


@helper
def _share_activity(drive: Pointer, width: int, kept: Pointer, n_kept: int, level: float) -> None:
    """Shift the drives until the kept units' soft maximum, log Σ exp(2V) / 2, is `level`."""
    leader, shares = drive[kept[0]], 0.0
    for at in range(n_kept):
        leader = max(leader, drive[kept[at]])
    for at in range(n_kept):
        shares += math.exp(2 * (drive[kept[at]] - leader))
    shift = np.float32(level - leader - math.log(shares) / 2)
    for unit in range(width):
        drive[unit] += shift


@helper
def _count_above(drive: Pointer, width: int, bound: np.float32) -> int:
    count = np.int32(0)
    for unit in range(width):
        count = np.int32(count + (drive[unit] > bound))
    return int(count)


@helper
def _keep_largest(drive: Pointer, width: int, most: int, floor: float, kept: Pointer) -> int:
    """List the `most` units of largest drive above `floor` in order, and return their number. Ties go to the first.

    The dividing drive is found by bisection, since counting is done in vectors and so is far quicker than a heap.
    """
    low = high = np.float32(floor)
    n_high = _count_above(drive, width, low)
    if n_high > most:
        high = np.float32(max(floor, 0.0) + 4)
        while _count_above(drive, width, high) > most:
            high *= np.float32(4)
        n_high = _count_above(drive, width, high)
        while n_high < most:
            # From a floor far below the drives, come down in steps that double.
            middle = np.float32(max(0.5 * low + 0.5 * high, high - abs(high) - 1.0))
            if not low < middle < high:
                break
            count = _count_above(drive, width, middle)
            if count > most:
                low = middle
            else:
                high, n_high = middle, count
    count, n_ties = 0, most - n_high
    if n_ties == 0 or low == high:
        for unit in range(width):
            kept[count] = unit  # without a branch, which would be mispredicted
            count += drive[unit] > high
    else:
        for unit in range(width):
            if drive[unit] > high or (drive[unit] > low and n_ties > 0):
                n_ties -= drive[unit] <= high
                kept[count] = unit
                count += 1
    return count


@helper
def _add_inputs(out: np.ndarray, inputs: Inputs, pattern: int, shares: np.ndarray, step: int) -> None:
    n_units = len(out)
    channel, base = 0, 0
    for entry in range(inputs.indptr[pattern], inputs.indptr[pattern + 1]):
        while inputs.columns[entry] >= base + n_units:
            channel += 1
            base += n_units
        out[inputs.columns[entry] - base] += shares[channel, step] * inputs.values[entry]


@helper
def _fire(drive: Pointer, state: Pointer, width: int, kept: Pointer, n_kept: int, active: Pointer) -> int:
    """Add the kept units' outputs to the states, clip them, and list those that are on. Returns their number."""
    has_input = _count_above(state, width, np.float32(0)) > 0
    for at in range(n_kept):
        state[kept[at]] += max(activation(drive[kept[at]]), 0.0)
    for unit in range(width):
        state[unit] = min(max(state[unit], np.float32(0)), np.float32(1))
    count = 0
    for at in range(width if has_input else n_kept):
        active[count] = unit = at if has_input else kept[at]
        count += state[unit] > 0
    return count


@helper
def run_pattern(net: Wiring, inputs: Inputs, pattern: int, now: Activity) -> None:
    """Fill `now` with one pattern's run."""
    n_units = now.drive.shape[1]
    drives, states, weights = address(now.drive), address(now.state), address(net.weights)
    all_kept, all_active = address(now.kept), address(now.active)
    for step in range(now.drive.shape[0]):
        for unit in range(step * n_units, (step + 1) * n_units):
            drives[unit] = states[unit] = 0
        _add_inputs(now.drive[step], inputs, pattern, inputs.to_drive, step)
        _add_inputs(now.state[step], inputs, pattern, inputs.to_state, step)
        for layer in range(len(net.top_r)):
            here, width = step * n_units + net.starts[layer], net.starts[layer + 1] - net.starts[layer]
            drive, kept = advance(drives, here), advance(all_kept, here)
            for link in range(3):
                strength = net.strengths[layer, link]
                if step > 0 and strength != 0:
                    source = layer + link - 1
                    there, count = (step - 1) * n_units + net.starts[source], now.n_active[step - 1, source]
                    matrix = advance(weights, net.offsets[layer, link])
                    _add_rows(drive, width, matrix, advance(all_active, there), count, advance(states, there), strength)
            n_driven, slope, n_kept = 0, 1.0, 0
            for unit in range(width):
                n_driven += drive[unit] != 0
            if n_driven:
                if net.gain[layer, SPREAD] != 0:
                    slope = _set_spread(drive, width, net.gain[layer, SPREAD], net.gain[layer, LEVEL])
                floor = 0.0 if layer == 0 else -1e30  # the wide first layer keeps only excited units
                n_kept = _keep_largest(drive, width, net.top_r[layer], floor, kept)
                if net.shared[layer] != 0 and n_kept:
                    _share_activity(drive, width, kept, n_kept, net.shared[layer])
            now.slope[step, layer], now.n_kept[step, layer] = slope, n_kept
            active = advance(all_active, here)
            now.n_active[step, layer] = _fire(drive, advance(states, here), width, kept, n_kept, active)


@kernel
def run_patterns(
    net: Wiring, inputs: Inputs, now: Activity, first: int, drives: np.ndarray, states: np.ndarray
) -> None:
    """Run each pattern, and record V and X as (patterns, the last few steps, some units from `first` on)."""
    for pattern in range(len(drives)):
        run_pattern(net, inputs, pattern, now)
        for step in range(drives.shape[1]):
            at = (now.drive.shape[0] - drives.shape[1] + step) * now.drive.shape[1] + first
            drive, state = advance(address(now.drive), at), advance(address(now.state), at)
            for unit in range(drives.shape[2]):
                drives[pattern, step, unit] = drive[unit]
                states[pattern, step, unit] = state[unit]
