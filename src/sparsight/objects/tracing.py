"""The network's layers, laid open for one picture."""

from typing import Any

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight._core.progress import collect
from sparsight.network.estimator import check_recordable
from sparsight.objects.edges import CHANNELS, FRAME, GRID, describe, draw_descriptors
from sparsight.objects.hypotheses import Hypotheses
from sparsight.objects.results import Trace
from sparsight.objects.search import Searcher
from sparsight.objects.sight import Sight
from sparsight.objects.training import first_layer
from sparsight.objects.views import edges_of
from sparsight.objects.warping import frame_to_picture, warp

_CHUNK = 16


def frame_of(sight: Sight, best: Hypotheses) -> np.ndarray:
    """The picture's grey levels in a hypothesis's frame."""
    level = sight.level(int(best.levels[0]))
    to_level = frame_to_picture(best.poses[0], level.shape, level.shape)
    return warp(level.seen.grey, (FRAME, FRAME), to_level)


def draw_first_layer(dictionary: Any, states: np.ndarray) -> np.ndarray:
    """States or weights of layer 1, (..., units), as pictures of edges, (..., 64, 64)."""
    descriptors = states.reshape(-1, len(dictionary.components_)) @ dictionary.components_
    return draw_descriptors(descriptors.reshape(-1, GRID, GRID, CHANNELS)).reshape(*states.shape[:-1], FRAME, FRAME)


def trace(searcher: Searcher, frames: np.ndarray, expected: np.ndarray | None, n_jobs: int | None) -> Trace:
    network, dictionary, n_steps = searcher.network, searcher.dictionary, searcher.network._n_steps
    check_recordable(len(frames) * n_steps * int(network.layer_sizes_.sum()))
    states = [np.empty((len(frames), n_steps, size), np.float32) for size in network.layer_sizes_]
    edges = np.empty((len(frames), n_steps, FRAME, FRAME), np.float32)

    def run(rows: slice) -> None:
        codes = first_layer(dictionary, [describe(edges_of(frame)) for frame in frames[rows]])
        inputs: dict[Any, Any] = {(0, step): codes for step in range(n_steps - 1)}
        if expected is not None:
            inputs[-1] = network.codes_[expected[rows]]
        for layer, part in zip(states, network.run(inputs), strict=True):
            layer[rows] = part
        edges[rows] = draw_first_layer(dictionary, states[0][rows])

    with Runner(n_jobs) as runner:
        chunks = [slice(start, start + _CHUNK) for start in range(0, len(frames), _CHUNK)]
        collect("Running the network", runner.map(run, chunks), len(chunks))
    return Trace(states, edges, frames)
