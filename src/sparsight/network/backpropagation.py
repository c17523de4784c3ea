"""Sparse backpropagation through time (appendix B)."""

import math
from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight._core.compute.vectors import Pointer, address, advance
from sparsight.network.kernels import FULL_DRIVE, LATERAL, Activity, Inputs, Wiring, activation, run_pattern

WEIGHT_LIMIT = 5.0
_FLAT = 1e-3  # where f′ is smaller, far from the sigmoid's rise, no error is sent back through a unit
_DENSE = 10  # once one unit in this many has an error, whole rows in vectors are faster than single weights


class Errors(NamedTuple):
    delta: np.ndarray  # (steps, units): the cost's derivative by a unit's summed input
    units: np.ndarray  # the units that have one, listed like `Activity.kept`
    counts: np.ndarray  # (steps, layers)
    target: np.ndarray  # (units,), zero between patterns
    senders: np.ndarray  # (units + 3,): room for a layer's units through which errors pass back
    rises: np.ndarray  # the same for the derivative of their states by their summed inputs


class Rule(NamedTuple):
    error_weights: np.ndarray  # (steps, layers): 0 where a layer has no target
    rates: np.ndarray  # (layers, 3)
    on_drive: bool  # the paper's cost (V − target)² / 2, rather than the one whose derivative is f(V) − y
    sparsity_weight: float  # λ
    sparsity_target: float  # μ


@helper
def _send_back(net: Wiring, errors: Errors, step: int, layer: int, n_senders: int) -> None:
    """Add to the senders' errors what their states cost at the next step.

    Four senders go together: their weights are far apart in memory, and so are fetched side by side.
    """
    n_units, senders, rises = errors.delta.shape[1], errors.senders, errors.rises
    own_deltas = advance(address(errors.delta), step * n_units + net.starts[layer])
    for at in range(n_senders, n_senders + 3):
        senders[at], rises[at] = 0, 0
    for receiver in range(max(layer - 1, 0), min(layer + 2, len(net.top_r))):
        link, width = layer - receiver + 1, net.starts[receiver + 1] - net.starts[receiver]
        strength, count = net.strengths[receiver, link], errors.counts[step + 1, receiver]
        matrix = advance(address(net.weights), net.offsets[receiver, link])
        there = (step + 1) * n_units + net.starts[receiver]
        deltas, units = advance(address(errors.delta), there), advance(address(errors.units), there)
        for first in range(0, n_senders if strength != 0 else 0, 4):
            a, b = advance(matrix, senders[first] * width), advance(matrix, senders[first + 1] * width)
            c, d = advance(matrix, senders[first + 2] * width), advance(matrix, senders[first + 3] * width)
            of_a = of_b = of_c = of_d = np.float32(0)
            if count * _DENSE >= width:
                for unit in range(width):
                    of_a, of_b = of_a + a[unit] * deltas[unit], of_b + b[unit] * deltas[unit]
                    of_c, of_d = of_c + c[unit] * deltas[unit], of_d + d[unit] * deltas[unit]
            else:
                for at in range(count):
                    unit = units[at]
                    of_a, of_b = of_a + a[unit] * deltas[unit], of_b + b[unit] * deltas[unit]
                    of_c, of_d = of_c + c[unit] * deltas[unit], of_d + d[unit] * deltas[unit]
            for at, total in enumerate((of_a, of_b, of_c, of_d), first):
                own_deltas[senders[at]] += strength * rises[at] * total


@helper
def _list_units(net: Wiring, now: Activity, errors: Errors, step: int, layer: int, wanted: np.ndarray) -> int:
    """List a layer's kept units and then its other `wanted` ones, which together are those that have an error."""
    first, width = net.starts[layer], net.starts[layer + 1] - net.starts[layer]
    marks, count = advance(address(errors.delta), step * errors.delta.shape[1] + first), now.n_kept[step, layer]
    for unit in range(width):
        marks[unit] = 0
    for at in range(first, first + count):
        errors.units[step, at], marks[now.kept[step, at]] = now.kept[step, at], 1
    for unit in wanted:
        if first <= unit < first + width and marks[unit - first] == 0:
            errors.units[step, first + count] = unit - first
            count += 1
    return count


@helper
def _share_errors(net: Wiring, now: Activity, errors: Errors, step: int, layer: int) -> None:
    """Where units share their activity, what one gains the others lose."""
    first, total = net.starts[layer], 0.0
    for at in range(first, first + errors.counts[step, layer]):
        total += errors.delta[step, first + errors.units[step, at]]
    for at in range(first, first + now.n_kept[step, layer]):
        unit = first + now.kept[step, at]
        errors.delta[step, unit] -= total * math.exp(2 * (now.drive[step, unit] - net.shared[layer]))


@helper
def _find_errors(net: Wiring, rule: Rule, now: Activity, errors: Errors, wanted: np.ndarray) -> float:
    """Fill `errors`, from the last step back, and return the squared error of the states that have targets.

    As in the paper, the choice of units and the clipping of X count as fixed; so do a layer's mean and spread.
    """
    n_steps, squared_error = now.drive.shape[0], 0.0
    for step in range(n_steps - 1, 0, -1):
        for layer in range(len(net.top_r)):
            first, weight, slope = net.starts[layer], rule.error_weights[step, layer], now.slope[step, layer]
            count = _list_units(net, now, errors, step, layer, wanted[: len(wanted) if weight != 0 else 0])
            errors.counts[step, layer], n_senders = count, 0
            for at in range(count):
                unit, is_kept = first + errors.units[step, first + at], at < now.n_kept[step, layer]
                drive, target = now.drive[step, unit], errors.target[unit]
                output = activation(drive)
                if weight == 0:
                    delta = rule.sparsity_weight * (drive - rule.sparsity_target)
                else:
                    squared_error += weight * (now.state[step, unit] - target) ** 2
                    delta = weight * (drive * is_kept - FULL_DRIVE * target if rule.on_drive else output - target)
                errors.delta[step, unit] = slope * delta
                rise = (output + 0.05) * (1.05 - output) * (2 / 1.1)
                if is_kept and rise > _FLAT:
                    errors.senders[n_senders], errors.rises[n_senders] = unit - first, slope * rise
                    n_senders += 1
            if step < n_steps - 1 and (layer > 0 or rule.on_drive):
                _send_back(net, errors, step, layer, n_senders)
            if net.shared[layer] != 0:
                _share_errors(net, now, errors, step, layer)
    return squared_error


@helper
def _step_row(
    row: Pointer, width: int, amount: float, deltas: Pointer, units: Pointer, count: int, highest: float
) -> None:
    factor, low, high = np.float32(amount), np.float32(-WEIGHT_LIMIT), np.float32(highest)
    if count * _DENSE >= width:
        for unit in range(width):
            row[unit] = min(max(row[unit] - factor * deltas[unit], low), high)
    else:
        for at in range(count):
            unit = units[at]
            row[unit] = min(max(row[unit] - factor * deltas[unit], low), high)


@helper
def _descend(net: Wiring, rule: Rule, now: Activity, errors: Errors, pace: float) -> None:
    (n_steps, n_units), weights = now.drive.shape, address(net.weights)
    for layer in range(len(net.top_r)):
        width = net.starts[layer + 1] - net.starts[layer]
        for link in range(3):
            rate = pace * rule.rates[layer, link] * net.strengths[layer, link]
            highest = 0.0 if link == LATERAL else WEIGHT_LIMIT
            for step in range(1, n_steps if rate != 0 else 0):  # a link's steps follow each other, to stay in the cache
                here, begin = step * n_units + net.starts[layer], net.starts[layer + link - 1]
                deltas, units = advance(address(errors.delta), here), advance(address(errors.units), here)
                for at in range(now.n_active[step - 1, layer + link - 1]):
                    source = now.active[step - 1, begin + at]
                    row = advance(weights, net.offsets[layer, link] + source * width)
                    amount = rate * now.state[step - 1, begin + source]
                    _step_row(row, width, amount, deltas, units, errors.counts[step, layer], highest)
                    if link == LATERAL:
                        row[source] = 0


@kernel
def learn_patterns(
    net: Wiring, rule: Rule, inputs: Inputs, targets: Inputs, pace: float, now: Activity, errors: Errors
) -> float:
    """One gradient step per pattern, in place. Returns the summed squared error of the states that have targets."""
    squared_error = 0.0
    for pattern in range(len(inputs.indptr) - 1):
        run_pattern(net, inputs, pattern, now)
        begin, end = targets.indptr[pattern], targets.indptr[pattern + 1]
        for entry in range(begin, end):
            errors.target[targets.columns[entry]] = targets.values[entry]
        squared_error += _find_errors(net, rule, now, errors, targets.columns[begin:end])
        _descend(net, rule, now, errors, pace)
        for entry in range(begin, end):
            errors.target[targets.columns[entry]] = 0
    return squared_error
