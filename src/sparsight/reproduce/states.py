"""Measuring the network's states over many patterns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsight.network import DynamicNetwork

_ROWS_AT_ONCE = 32  # a run records every unit at every step


def states_at(network: DynamicNetwork, inputs: Any, times: Sequence[int], **options: Any) -> list[np.ndarray]:
    """`network.run`, keeping only some times. They count from 1, as in the paper."""
    n_rows, blocks = (next(iter(inputs.values())) if isinstance(inputs, dict) else inputs).shape[0], []
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        block = {key: value[rows] for key, value in inputs.items()} if isinstance(inputs, dict) else inputs[rows]
        blocks.append([layer[:, np.subtract(times, 1)] for layer in network.run(block, max(times), **options)])
    return [np.concatenate(layer) for layer in zip(*blocks, strict=True)]


def cosines(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Row by row; 0 where either is silent."""
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    return (one * other).sum(axis=1) / np.maximum(lengths, 1e-12)
