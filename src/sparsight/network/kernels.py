"""The network's dynamics (eq. 5.2) and sparse backpropagation through time (appendix B).

Units are numbered through all layers. Weights are stored source-major, so that a step sums the active units' rows.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import helper, kernel

BELOW, LATERAL, ABOVE = 0, 1, 2  # where a layer's link comes from: the source is layer + link − 1
FULL_DRIVE = 2 + math.log(21) / 2  # f(FULL_DRIVE) = 1
WEIGHT_LIMIT = 5.0
_FLAT = 1e-3  # where f′ is smaller, far from the sigmoid's rise, no error is sent back through a unit
_DENSE = 16  # once one unit in this many has an error, whole rows in vectors are faster than single weights


class Wiring(NamedTuple):
    weights: np.ndarray  # all links' matrices, flat
    offsets: np.ndarray  # (layers, 3): where each link's matrix starts
    strengths: np.ndarray  # (layers, 3): a factor on each link; 0 where there is none
    starts: np.ndarray  # (layers + 1,): each layer's first unit
    top_r: np.ndarray  # (layers,)
    gain: np.ndarray  # (layers, 2): the spread and mean that gain control gives a layer's drive; spread 0 is off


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
    kept: np.ndarray  # (steps, units): each layer's top-r units, listed from the layer's start
    active: np.ndarray  # the same for the units with X > 0
    n_kept: np.ndarray  # (steps, layers)
    n_active: np.ndarray
    slope: np.ndarray  # (steps, layers): the factor that gain control applied


class Errors(NamedTuple):
    delta: np.ndarray  # (steps, units): the cost's derivative by a unit's summed input
    units: np.ndarray  # the units that have one, listed like `Activity.kept`, but in order for the memory's sake
    counts: np.ndarray
    scratch: np.ndarray  # (2, units), zero between patterns: the targets, and marks on the kept units


class Rule(NamedTuple):
    error_weights: np.ndarray  # (steps, layers): 0 where a layer has no target
    rates: np.ndarray  # (layers, 3)
    on_drive: bool  # the paper's cost (V − target)² / 2, rather than the one whose derivative is f(V) − y
    sparsity_weight: float  # λ
    sparsity_target: float  # μ


@helper
def activation(drive: float) -> float:
    """The sigmoid of eq. 2.16 with a = (1.1, 2, 4, −0.05)."""
    return 1.1 / (1 + math.exp(min(4 - 2 * drive, 60.0))) - 0.05


@helper
def _add_rows(
    out: np.ndarray, matrix: np.ndarray, first: int, sources: np.ndarray, state: np.ndarray, strength: float
) -> None:
    width = len(out)
    for source in sources:
        row = matrix[(source - first) * width : (source - first + 1) * width]
        amount = np.float32(strength * state[source])
        for unit in range(width):
            out[unit] += amount * row[unit]


@helper
def _control_gain(drive: np.ndarray, spread: float, mean: float) -> float:
    total, squares = 0.0, 0.0
    for unit in range(len(drive)):
        total += drive[unit]
        squares += drive[unit] * drive[unit]
    average = total / len(drive)
    slope = spread / math.sqrt(max(squares / len(drive) - average * average, 0.0) + 0.01)
    for unit in range(len(drive)):
        drive[unit] = slope * (drive[unit] - average) + mean
    return slope


@helper
def _keep_largest(drive: np.ndarray, first: int, last: int, floor: float, heap: np.ndarray) -> int:
    """Fill the min-heap with the units of largest drive above `floor`, and return how many there are."""
    count = 0
    for unit in range(first, last):
        value = drive[unit]
        if value > floor:
            if count < len(heap):
                at = count
                count += 1
                while at > 0 and drive[heap[(at - 1) // 2]] > value:
                    heap[at] = heap[(at - 1) // 2]
                    at = (at - 1) // 2
            else:
                at = 0
                while 2 * at + 1 < count:
                    child = 2 * at + 1
                    if child + 1 < count and drive[heap[child + 1]] < drive[heap[child]]:
                        child += 1
                    if drive[heap[child]] >= value:
                        break
                    heap[at] = heap[child]
                    at = child
            heap[at] = unit
            if count == len(heap):
                floor = drive[heap[0]]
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
def _run(net: Wiring, inputs: Inputs, pattern: int, now: Activity) -> None:
    n_layers = len(net.top_r)
    for step in range(now.drive.shape[0]):
        drive, state = now.drive[step], now.state[step]
        for unit in range(len(drive)):
            drive[unit] = 0
            state[unit] = 0
        _add_inputs(drive, inputs, pattern, inputs.to_drive, step)
        _add_inputs(state, inputs, pattern, inputs.to_state, step)
        for layer in range(n_layers):
            first, last = net.starts[layer], net.starts[layer + 1]
            own_drive, own_state = drive[first:last], state[first:last]
            for link in range(3):
                if step > 0 and net.strengths[layer, link] != 0:
                    begin = net.starts[layer + link - 1]
                    sources = now.active[step - 1, begin : begin + now.n_active[step - 1, layer + link - 1]]
                    matrix = net.weights[net.offsets[layer, link] :]
                    _add_rows(own_drive, matrix, begin, sources, now.state[step - 1], net.strengths[layer, link])
            n_driven = 0
            for unit in range(last - first):
                n_driven += own_drive[unit] != 0
            now.slope[step, layer], now.n_kept[step, layer] = 1, 0
            if n_driven:
                if net.gain[layer, 0] != 0:
                    now.slope[step, layer] = _control_gain(own_drive, net.gain[layer, 0], net.gain[layer, 1])
                kept = now.kept[step, first : first + net.top_r[layer]]
                floor = 0.0 if layer == 0 else -1e30  # the wide first layer keeps only excited units
                now.n_kept[step, layer] = _keep_largest(drive, first, last, floor, kept)
                for unit in kept[: now.n_kept[step, layer]]:
                    state[unit] += max(activation(drive[unit]), 0.0)
            count = 0
            for unit in range(last - first):
                if own_state[unit] != 0:
                    own_state[unit] = min(max(own_state[unit], 0), 1)
                    now.active[step, first + count] = first + unit
                    count += 1
            now.n_active[step, layer] = count


@kernel
def run_patterns(
    net: Wiring, inputs: Inputs, now: Activity, first: int, drives: np.ndarray, states: np.ndarray
) -> None:
    """Run each pattern, and record V and X as (patterns, the last few steps, some units from `first` on)."""
    for pattern in range(len(drives)):
        _run(net, inputs, pattern, now)
        for step in range(drives.shape[1]):
            at = now.drive.shape[0] - drives.shape[1] + step
            for unit in range(drives.shape[2]):
                drives[pattern, step, unit] = now.drive[at, first + unit]
                states[pattern, step, unit] = now.state[at, first + unit]


@helper
def _sent_back(net: Wiring, errors: Errors, step: int, layer: int, unit: int) -> float:
    """The derivative of the later steps' cost by a unit's state."""
    total = 0.0
    for receiver in range(max(layer - 1, 0), min(layer + 2, len(net.top_r))):
        link = layer - receiver + 1
        if net.strengths[receiver, link] != 0:
            first, width = net.starts[receiver], net.starts[receiver + 1] - net.starts[receiver]
            row = net.weights[net.offsets[receiver, link] + (unit - net.starts[layer]) * width :]
            deltas, count = errors.delta[step + 1, first:], errors.counts[step + 1, receiver]
            part = np.float32(0)
            if count * _DENSE >= width:
                for at in range(width):
                    part += row[at] * deltas[at]
            else:
                for listed in errors.units[step + 1, first : first + count]:
                    part += row[np.uint64(listed - first)] * deltas[np.uint64(listed - first)]
            total += net.strengths[receiver, link] * part
    return total


@helper
def _find_errors(net: Wiring, rule: Rule, now: Activity, errors: Errors) -> float:
    """List the kept and the wanted units' errors, and return the squared error of the states that have targets.

    As in the paper, the choice of units and the clipping of X count as fixed; so do gain control's mean and spread.
    """
    target, is_kept = errors.scratch[0], errors.scratch[1]
    n_steps, squared_error = now.drive.shape[0], 0.0
    for step in range(n_steps - 1, 0, -1):
        for layer in range(len(net.top_r)):
            first, weight = net.starts[layer], rule.error_weights[step, layer]
            for unit in now.kept[step, first : first + now.n_kept[step, layer]]:
                is_kept[unit] = 1
            count = 0
            for at in range(np.uint64(first), np.uint64(net.starts[layer + 1])):
                errors.delta[step, at] = 0
                if is_kept[at] != 0 or (weight != 0 and target[at] != 0):
                    errors.units[step, first + count] = at
                    count += 1
            for unit in errors.units[step, first : first + count]:
                drive = now.drive[step, unit]
                output = activation(drive)
                if weight == 0:
                    delta = rule.sparsity_weight * (drive - rule.sparsity_target)
                else:
                    squared_error += weight * (now.state[step, unit] - target[unit]) ** 2
                    miss = drive * is_kept[unit] - FULL_DRIVE * target[unit] if rule.on_drive else output - target[unit]
                    delta = weight * miss
                rise = (output + 0.05) * (1.05 - output) * (2 / 1.1)
                if step < n_steps - 1 and is_kept[unit] != 0 and rise > _FLAT and (layer > 0 or rule.on_drive):
                    delta += rise * _sent_back(net, errors, step, layer, unit)
                errors.delta[step, unit] = delta * now.slope[step, layer]
                is_kept[unit] = 0
            errors.counts[step, layer] = count
    return squared_error


@helper
def _descend(net: Wiring, rule: Rule, now: Activity, errors: Errors, pace: float) -> None:
    for step in range(1, now.drive.shape[0]):
        for layer in range(len(net.top_r)):
            first, width = net.starts[layer], net.starts[layer + 1] - net.starts[layer]
            units = errors.units[step, first : first + errors.counts[step, layer]]
            deltas = errors.delta[step, first:]
            for link in range(3):
                rate = pace * rule.rates[layer, link] * net.strengths[layer, link]
                if rate == 0:
                    continue
                begin = net.starts[layer + link - 1]
                lowest, highest = np.float32(-WEIGHT_LIMIT), np.float32(0 if link == LATERAL else WEIGHT_LIMIT)
                for source in now.active[step - 1, begin : begin + now.n_active[step - 1, layer + link - 1]]:
                    row = net.weights[net.offsets[layer, link] + (source - begin) * width :]
                    amount = np.float32(rate * now.state[step - 1, source])
                    if len(units) * _DENSE >= width:
                        for unit in range(width):
                            row[unit] = min(max(row[unit] - amount * deltas[unit], lowest), highest)
                    else:
                        for listed in units:
                            at = np.uint64(listed - first)
                            row[at] = min(max(row[at] - amount * deltas[at], lowest), highest)
                    if link == LATERAL:
                        row[source - first] = 0


@kernel
def learn_patterns(
    net: Wiring, rule: Rule, inputs: Inputs, targets: Inputs, pace: float, now: Activity, errors: Errors
) -> float:
    """One gradient step per pattern, in place. Returns the summed squared error of the states that have targets."""
    squared_error = 0.0
    for pattern in range(len(inputs.indptr) - 1):
        _run(net, inputs, pattern, now)
        begin, end = targets.indptr[pattern], targets.indptr[pattern + 1]
        for entry in range(begin, end):
            errors.scratch[0, targets.columns[entry]] = targets.values[entry]
        squared_error += _find_errors(net, rule, now, errors)
        _descend(net, rule, now, errors, pace)
        for entry in range(begin, end):
            errors.scratch[0, targets.columns[entry]] = 0
    return squared_error
