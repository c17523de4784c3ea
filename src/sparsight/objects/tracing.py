"""The network's layers, laid open for one picture."""

from typing import Any

import numpy as np

from sparsight.objects.edges import CHANNELS, FRAME, GRID, describe, draw_descriptors
from sparsight.objects.hypotheses import Hypotheses
from sparsight.objects.results import Trace
from sparsight.objects.search import Searcher
from sparsight.objects.sight import Sight
from sparsight.objects.training import first_layer
from sparsight.objects.views import edges_of
from sparsight.objects.warping import frame_to_picture, warp


def frame_of(sight: Sight, best: Hypotheses) -> np.ndarray:
    """The picture's grey levels in a hypothesis's frame."""
    level = sight.level(int(best.levels[0]))
    to_level = frame_to_picture(best.poses[0], level.shape, level.shape)
    return warp(level.seen.grey, (FRAME, FRAME), to_level)


def draw_first_layer(dictionary: Any, states: np.ndarray) -> np.ndarray:
    """States or weights of layer 1, (..., units), as pictures of edges, (..., 64, 64)."""
    descriptors = states.reshape(-1, len(dictionary.components_)) @ dictionary.components_
    return draw_descriptors(descriptors.reshape(-1, GRID, GRID, CHANNELS)).reshape(*states.shape[:-1], FRAME, FRAME)


def trace(searcher: Searcher, frames: np.ndarray, expected: np.ndarray | None) -> Trace:
    network = searcher.network
    codes = first_layer(searcher.dictionary, [describe(edges_of(frame)) for frame in frames])
    inputs: dict[Any, Any] = {(0, step): codes for step in range(network._n_steps - 1)}
    if expected is not None:
        inputs[-1] = network.codes_[expected]
    states = network.run(inputs)
    return Trace(states, draw_first_layer(searcher.dictionary, states[0]), frames)
