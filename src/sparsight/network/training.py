"""The training steps that `objects.training` drives by itself."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.network import descent, recipe
from sparsight.network.backpropagation import Rule
from sparsight.network.descent import EPOCH
from sparsight.network.dynamics import Channel
from sparsight.network.layers import Layers
from sparsight.network.object_codes import draw_object_codes
from sparsight.network.recipe import learning_rule

__all__ = ["EPOCH", "learning_rule"]


class Lesson(NamedTuple):
    inputs: Any
    targets: Any
    classes: np.ndarray


def start(network: Layers, codes: Any, classes: np.ndarray, seed: int) -> None:
    net = recipe.untrained(network, codes, classes, seed)
    network.layer_sizes_, network.n_active_, network.weights_ = np.diff(net.starts), net.top_r, net.weights
    network.codes_ = draw_object_codes(len(network.classes_), network.code_size, network.code_active, seed)
    network.sharpness_ = 1.0


def lift_quiet_layers(network: Layers, codes: Any, seed: int) -> None:
    network.gains_ = recipe._lifted_gains(network, network._wiring(), codes, seed)


def train(
    network: Layers, lesson: Callable[[int], Lesson], n_patterns: int, seed: int, checkpoint: Checkpoint, rule: Rule
) -> None:
    def presented(epoch: int) -> descent.Lesson:
        inputs, targets, classes = lesson(epoch)
        wanted, share = network.codes_[classes].astype(np.float32), network.expectation_share
        lot = np.random.default_rng([seed, 3, epoch]).random((len(classes), 1))
        shown = network._input_channel(sparse.csr_array(inputs.multiply(lot >= share / 2)), network._n_steps)
        return descent.Lesson([shown, Channel(3, wanted * (lot < share), to_state=1.0)], targets, wanted)

    with Runner(network.n_jobs) as runner:
        course = descent.Course(presented, rule, n_patterns, seed)
        network.weights_, network.history_ = descent.descend(network._wiring(), course, checkpoint, runner)
