"""Laying out, starting and normalising the network's weights."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sparsight.network.kernels import ABOVE, BELOW, LATERAL, Wiring

MAX_WEIGHTS = 500_000_000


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


def lay_out(weights: np.ndarray, sizes: Sequence[int], top_r: Sequence[int], gain_control: bool) -> Wiring:
    """Describe the flat `weights` to the kernels."""
    n_layers = len(sizes)
    offsets, strengths = np.zeros((n_layers, 3), np.int64), np.zeros((n_layers, 3))
    used = 0
    for layer, link in links(n_layers):
        offsets[layer, link], strengths[layer, link] = used, 1
        used += sizes[layer] * sizes[layer + link - 1]
    gain = np.zeros((n_layers, 2))
    if gain_control and n_layers > 2:
        gain[1:-1] = 1, -1
        gain[1] = 0.5, -0.3
    return Wiring(weights, offsets, strengths, np.cumsum([0, *sizes]), np.minimum(top_r, sizes), gain)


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
