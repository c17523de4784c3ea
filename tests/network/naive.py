"""A slow, dense twin of the network in float64, and its cost as a plain function of the weights."""

from dataclasses import dataclass

import numpy as np

from sparsight.network import wiring


def f(drive):
    return 1.1 / (1 + np.exp(4 - 2 * drive)) - 0.05


def integral_of_f(drive):
    return 0.55 * np.logaddexp(0, 2 * drive - 4) - 0.05 * drive


def soft_maximum(drives):
    return np.logaddexp.reduce(2 * drives) / 2


FULL_DRIVE = (4 - np.log(1.1 / 1.05 - 1)) / 2


def layers_of(net):
    return [slice(first, last) for first, last in zip(net.starts[:-1], net.starts[1:], strict=True)]


def blocks_of(net):
    """Each link, and its place in the whole matrix of (source, receiver)."""
    layers = layers_of(net)
    return {(layer, link): (layers[layer + link - 1], layers[layer]) for layer, link in wiring.links(len(layers))}


def whole_matrix(net):
    matrix = np.zeros((net.starts[-1], net.starts[-1]))
    for link, block in blocks_of(net).items():
        matrix[block] = net.strengths[link] * wiring.matrix(net, *link)
    return matrix


@dataclass
class Run:
    """All as (steps, units). Gain control made drive = slope · input + shift."""

    drive: np.ndarray
    state: np.ndarray
    kept: np.ndarray
    slope: np.ndarray
    shift: np.ndarray


def run(net, to_state, to_drive):
    matrix, shape = whole_matrix(net), to_state.shape
    now = Run(np.zeros(shape), np.zeros(shape), np.zeros(shape, bool), np.ones(shape), np.zeros(shape))
    for step in range(len(to_state)):
        summed = to_drive[step] + (now.state[step - 1] @ matrix if step else 0)
        for layer, units in enumerate(layers_of(net)):
            if not summed[units].any():
                continue
            (spread, mean), shared = net.gain[layer], net.shared[layer]
            if spread:
                slope = spread / np.sqrt(summed[units].var() + 0.01)
                now.slope[step, units], now.shift[step, units] = slope, mean - slope * summed[units].mean()
            drive = now.drive[step, units] = (now.slope[step] * summed + now.shift[step])[units]
            largest = np.argsort(-drive, kind="stable")[: net.top_r[layer]]
            now.kept[step, units][largest] = drive[largest] > 0 if layer == 0 else True
            if shared:
                now.drive[step, units] += shared - soft_maximum(drive[now.kept[step, units]])
        now.state[step] = np.clip(now.kept[step] * f(now.drive[step]).clip(0) + to_state[step], 0, 1)
    return now


def cost(matrix, net, rule, base, to_drive, target):
    """The cost near the run `base`, whose kept units, clipping and gain statistics are held as they were."""
    error_weights = np.repeat(rule.error_weights, np.diff(net.starts), axis=1)
    passes_error = base.kept.copy()
    passes_error[:, layers_of(net)[0]] &= rule.on_drive  # the default rule sends nothing back through the first layer
    total, state = 0.0, base.state[0]
    for step in range(1, len(to_drive)):
        drive = base.slope[step] * (state @ matrix + to_drive[step]) + base.shift[step]
        kept, weight = base.kept[step], error_weights[step]
        for units, shared in zip(layers_of(net), net.shared, strict=True):
            if shared and kept[units].any():
                drive[units] += shared - soft_maximum(drive[units][kept[units]])
        if rule.on_drive:  # top-r zeroes a dropped unit's drive, but the error still reaches its weights
            misfit = (drive - base.drive[step] * ~kept - FULL_DRIVE * target) ** 2 / 2
        else:
            misfit = integral_of_f(drive) - target * drive
        total += (weight * misfit)[kept | (target != 0)].sum()
        total += rule.sparsity_weight / 2 * ((drive - rule.sparsity_target) ** 2)[kept & (weight == 0)].sum()
        state = base.state[step] + passes_error[step] * (f(drive) - f(base.drive[step]))
    return total
