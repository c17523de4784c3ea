"""Laying out, starting and normalising the network's weights.

The functions that start and normalise weights write them into the `Wiring` that they are given, as into a buffer.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sparsight._core.checks import require
from sparsight.network.kernels import ABOVE, BELOW, LATERAL, Wiring

MAX_WEIGHTS = 500_000_000
MAX_STATES_IN_A_RUN = 1 << 25


def links(n_layers: int) -> Iterator[tuple[int, int]]:
    """Each (receiving layer, link). The first layer has no laterals: the sparse coder stands in for them."""
    for layer in range(n_layers):
        if layer > 0:
            yield layer, BELOW
            yield layer, LATERAL
        if layer < n_layers - 1:
            yield layer, ABOVE


def count_weights(sizes: Sequence[int]) -> int:
    return sum(sizes[layer] * sizes[layer + link - 1] for layer, link in links(len(sizes)))


def check_size(sizes: Sequence[int], n_steps: int) -> None:
    """Refuse layers whose weights, or whose run of one pattern, would fill the memory."""
    n_weights, n_states = count_weights(sizes), int(n_steps) * sum(sizes)
    require(n_weights <= MAX_WEIGHTS, f"{n_weights:,} weights are past the limit of {MAX_WEIGHTS:,}.")
    require(
        n_states <= MAX_STATES_IN_A_RUN,
        f"{n_steps:,} steps of {sum(sizes):,} units are past the limit of {MAX_STATES_IN_A_RUN:,} states in a run.",
    )


def usual_gains(n_layers: int, controlled: bool) -> np.ndarray:
    """`Wiring.gain` with a set spread and mean for each hidden layer, or with no gain control at all."""
    gains = np.zeros((n_layers, 2))
    if controlled and n_layers > 2:
        gains[1:-1] = 1, -1
        gains[1] = 0.5, -0.3
    return gains


def lay_out(
    weights: np.ndarray,
    sizes: Sequence[int],
    top_r: Sequence[int],
    gains: np.ndarray,
    feedback: bool = True,
    laterals: bool = True,
    shared: Any = 0.0,
) -> Wiring:
    """Describe the flat `weights` to the kernels."""
    offsets, strengths = np.zeros((len(sizes), 3), np.int64), np.zeros((len(sizes), 3))
    used = 0
    for layer, link in links(len(sizes)):
        offsets[layer, link], strengths[layer, link] = used, (True, laterals, feedback)[link]
        used += sizes[layer] * sizes[layer + link - 1]
    most_kept = np.array([min(int(most), size) for most, size in zip(top_r, sizes, strict=True)], np.int64)
    starts = np.cumsum([0, *sizes], dtype=np.int64)
    gain_control = np.array(gains, np.float64, order="C"), np.full(len(sizes), shared, np.float64)
    return Wiring(weights, offsets, strengths, starts, most_kept, *gain_control)


def matrix(net: Wiring, layer: int, link: int) -> np.ndarray:
    """A view of one link's weights, as (source units, receiving units)."""
    sizes = np.diff(net.starts)
    start, shape = net.offsets[layer, link], (sizes[layer + link - 1], sizes[layer])
    return net.weights[start : start + shape[0] * shape[1]].reshape(shape)


def start_imprinted(net: Wiring, examples: Any, rng: np.random.Generator) -> None:
    """Random feedforward weights and no others, with each second-layer unit tuned to one of the CSR `examples`."""
    n_layers = len(net.top_r)
    for layer in range(1, n_layers):
        weights = matrix(net, layer, BELOW)
        norm = 0.2 if layer == 1 else 1.5 if layer == n_layers - 1 else 5
        weights[:] = rng.standard_normal(weights.shape, np.float32) * np.float32(norm / np.sqrt(len(weights)))
    if n_layers > 2:
        entries = examples.tocoo()
        lengths = np.sqrt(np.bincount(entries.row, entries.data**2))
        matrix(net, 1, BELOW)[entries.col, entries.row] += 3 * entries.data / lengths[entries.row]


def start_as_published(net: Wiring, rng: np.random.Generator) -> None:
    """Small uniform weights, with feedback the transpose of feedforward (section 5)."""
    for layer in range(1, len(net.top_r)):
        forward, lateral = matrix(net, layer, BELOW), matrix(net, layer, LATERAL)
        forward[:] = rng.uniform(-0.01, 0.01, forward.shape)
        matrix(net, layer - 1, ABOVE)[:] = forward.T
        lateral[:] = rng.uniform(-0.001, 0, lateral.shape)
        np.fill_diagonal(lateral, 0)


def normalise(net: Wiring, norms: Sequence[Sequence[float]]) -> None:
    """Even out each link's outgoing norms, and give it the incoming norms `norms[layer][link]` (table 4).

    The first layer's feedback norm is an outgoing one. A matrix that is not square cannot have one norm both ways.
    """
    for layer, link in links(len(net.top_r)):
        weights = matrix(net, layer, link)
        if layer == 0:
            weights = weights.T
        weights /= np.maximum(np.sqrt(np.einsum("ij,ij->i", weights, weights)), 1e-12)[:, None]
        weights *= np.float32(norms[layer][link]) / np.maximum(np.sqrt(np.einsum("ij,ij->j", weights, weights)), 1e-12)
