"""The training loop: online gradient descent over epochs of patterns."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsight._core import progress
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.network import dynamics, wiring
from sparsight.network.backpropagation import Rule
from sparsight.network.dynamics import Channel
from sparsight.network.kernels import Wiring

EPOCH = 100  # patterns between normalisations (table 4)
_REVIEW_EPOCHS = 50


class Lesson(NamedTuple):
    """One epoch's patterns: what is shown, and the states that the first and the last layer should settle on."""

    channels: Sequence[Channel]
    first: Any
    last: Any


class Course(NamedTuple):
    """What a network is taught, and for how long."""

    lesson: Callable[[int], Lesson]  # for each epoch; it must depend on nothing else, so that a fit can resume
    rule: Rule
    n_patterns: int
    seed: int  # of the lessons, kept in checkpoints
    slows_down: bool = True  # the rates fall to zero in the second half
    ends_when_level: bool = False
    norms: Sequence[Sequence[float]] | None = None


def descend(start: Wiring, course: Course, checkpoint: Checkpoint, runner: Runner) -> tuple[np.ndarray, np.ndarray]:
    """The trained weights, and each epoch's error. Descent is serial by nature; other cores prepare the lessons."""
    state = checkpoint.restore() or {"weights": start.weights, "history": []}
    net, history = start._replace(weights=np.empty_like(start.weights)), list(state["history"])
    net.weights[:] = state["weights"]
    n_epochs = math.ceil(course.n_patterns / EPOCH)
    epochs = range(len(history), n_epochs)
    with progress.task("Training the network", len(epochs)) as advance:
        for epoch, lesson in zip(epochs, runner.map(course.lesson, epochs), strict=True):
            if course.ends_when_level and (epoch % _REVIEW_EPOCHS == 0 or epoch == epochs.start):
                n_epochs = int(min(n_epochs, 2 * _level_from(history)))
            if epoch >= n_epochs:
                break
            pace = min(1.0, 2 * (1 - epoch / n_epochs)) if course.slows_down else 1.0
            history.append(dynamics.learn(net, course.rule, *lesson, pace))
            if course.norms is not None:
                wiring.normalise(net, course.norms)
            checkpoint.offer(lambda: {"seed": course.seed, "weights": net.weights, "history": history})
            advance(1)
    return net.weights, np.array(history, np.float64)


def _level_from(history: list[float]) -> float:
    """The first review at which the error had stopped falling, or infinity. Easy problems need no more than that."""
    for epoch in range(2 * _REVIEW_EPOCHS, len(history) + 1, _REVIEW_EPOCHS):
        if np.mean(history[epoch * 2 // 3 : epoch]) > 0.99 * np.mean(history[epoch // 3 : epoch * 2 // 3]):
            return epoch
    return math.inf
