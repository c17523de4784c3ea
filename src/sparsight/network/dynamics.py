"""Presenting patterns to the kernels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsight.network.backpropagation import Errors, Rule, learn_patterns
from sparsight.network.kernels import Activity, Inputs, Wiring, run_patterns


class Channel(NamedTuple):
    """An input to one layer: a row for each pattern, and the share of it that X and V get at each step."""

    layer: int
    rows: Any
    to_state: Any = 0.0
    to_drive: Any = 0.0


def _side_by_side(blocks: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Blocks of equally many rows, joined as the row starts, ascending columns and values of a CSR matrix."""
    if any(map(sparse.issparse, blocks)):
        joined = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr", dtype=np.float32)
        joined.sum_duplicates()
        joined.eliminate_zeros()
        return joined.indptr.astype(np.int64), joined.indices.astype(np.int64), joined.data
    dense = np.hstack(blocks, dtype=np.float32)  # SciPy would take longer than the network does on a few patterns
    places = np.flatnonzero(dense)
    starts = np.searchsorted(places, np.arange(len(dense) + 1) * dense.shape[1])
    return starts, places % dense.shape[1], dense.take(places)


def _pack(net: Wiring, channels: Sequence[Channel], n_steps: int) -> Inputs:
    starts, places, values = _side_by_side([channel.rows for channel in channels])
    columns = np.concatenate(
        [
            index * net.starts[-1] + np.arange(net.starts[channel.layer], net.starts[channel.layer + 1])
            for index, channel in enumerate(channels)
        ]
    )
    to_state, to_drive = np.zeros((2, len(channels), n_steps), np.float32)
    for index, channel in enumerate(channels):
        to_state[index], to_drive[index] = channel.to_state, channel.to_drive
    return Inputs(starts, columns[places], values, to_state, to_drive)


def _new_activity(net: Wiring, n_steps: int) -> Activity:
    by_unit, by_layer = (n_steps, net.starts[-1]), (n_steps, len(net.top_r))
    drive, state = np.empty((2, *by_unit), np.float32)
    kept, active = np.empty((2, *by_unit), np.int64)
    n_kept, n_active = np.zeros((2, *by_layer), np.int64)
    return Activity(drive, state, kept, active, n_kept, n_active, np.ones(by_layer))


def run(
    net: Wiring, channels: Sequence[Channel], n_steps: int, from_layer: int = 0, last_steps: int | None = None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """V and X of the layers from `from_layer` up, each as (patterns, steps, units)."""
    inputs, first = _pack(net, channels, n_steps), net.starts[from_layer]
    drives, states = np.empty((2, len(inputs.indptr) - 1, last_steps or n_steps, net.starts[-1] - first), np.float32)
    run_patterns(net, inputs, _new_activity(net, n_steps), first, drives, states)
    cuts = net.starts[from_layer + 1 : -1] - first
    return np.split(drives, cuts, axis=2), np.split(states, cuts, axis=2)


def learn(net: Wiring, rule: Rule, channels: Sequence[Channel], first: Any, last: Any, pace: float) -> float:
    """Train on each pattern in turn, towards the states `first` and `last` of the outer layers. Returns the error."""
    n_steps, n_layers = rule.error_weights.shape
    hidden = sparse.csr_array((first.shape[0], net.starts[-2] - net.starts[1]), dtype=np.float32)
    no_timing = np.zeros((1, n_steps), np.float32)
    targets = Inputs(*_side_by_side([first, hidden, last]), no_timing, no_timing)
    now = _new_activity(net, n_steps)
    errors = Errors(
        np.empty_like(now.drive),
        np.empty_like(now.kept),
        np.zeros((n_steps, n_layers), np.int64),
        np.zeros(net.starts[-1], np.float32),
        np.empty(net.starts[-1] + 3, np.int64),
        np.empty(net.starts[-1] + 3),
    )
    return learn_patterns(net, rule, _pack(net, channels, n_steps), targets, float(pace), now, errors) / first.shape[0]
