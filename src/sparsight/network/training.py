"""The network's training loop and learning rule."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy import sparse, special

from sparsight._core import progress
from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.network import dynamics, wiring
from sparsight.network.dynamics import Channel
from sparsight.network.kernels import ABOVE, BELOW, Rule
from sparsight.network.layers import Layers

EPOCH = 100  # patterns between normalisations (table 4)
_REVIEW_EPOCHS = 50
_LOUD_DRIVE = 2.2  # just past the middle of the sigmoid

PUBLISHED: dict[str, Any] = {
    "hidden_sizes": (512, 512),
    "n_active": (430, 100, 100, 100),
    "n_steps": 8,
    "input_schedule": (1, 1, 1),
    "cost": "preactivation",
    "sparsity_weight": 0.005,
    # Table 4 has 12 for the first layer's feedback. The paper tuned its norms to its pictures; this suits ours.
    "norms": ((0, 0, 6), (12, 2.1, 2.1), (5.9, 2.1, 1.5), (1.5, 1.5, 0)),
    "learning_rate": 0.002,
    "n_patterns": 100_000,
    "dropout": 0.0,
    "expectation_share": 0.0,
}


class Lesson(NamedTuple):
    """One epoch's patterns."""

    inputs: Any  # CSR
    targets: Any  # CSR: the first layer's clean states
    classes: np.ndarray


def draw_object_codes(n_classes: int, size: int, n_on: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct random codes that use the units evenly. More classes leave the first ones' codes as they were."""
    require(n_on < size and math.comb(size, n_on) >= 2 * n_classes, "code_size is too small for this many classes.")
    codes: dict[tuple[int, ...], None] = {}
    while len(codes) < n_classes:
        for units in rng.permutation(size)[: size // n_on * n_on].reshape(-1, n_on):
            codes[tuple(sorted(units))] = None
    patterns = np.zeros((n_classes, size), bool)
    np.put_along_axis(patterns, np.array(list(codes)[:n_classes]), True, axis=1)
    return patterns


def start(network: Layers, codes: Any, classes: np.ndarray, seed: int) -> None:
    """Size the layers, and give the network its object codes and first weights."""
    network._check_parameters()
    sizes = [codes.shape[1], *map(int, network.hidden_sizes), network.code_size]
    n_weights = wiring.count_weights(sizes)
    require(n_weights <= wiring.MAX_WEIGHTS, f"{n_weights:,} weights are past the limit of {wiring.MAX_WEIGHTS:,}.")
    hidden_active = [max(min(size // 4, 20 if layer == 0 else 40), 1) for layer, size in enumerate(sizes[1:-1])]
    n_active = [max(2 * int(np.diff(codes.indptr).max()), 20), *hidden_active, 2 * network.code_active]
    network.layer_sizes_ = np.array(sizes, np.int64)
    network.n_active_ = np.array(n_active if network.n_active is None else network.n_active, np.int64)
    n_classes = len(network.classes_)
    network.codes_ = draw_object_codes(n_classes, network.code_size, network.code_active, np.random.default_rng(seed))
    network.weights_ = np.zeros(n_weights, np.float32)
    network.sharpness_ = 1.0
    net, rng = network._wiring(), np.random.default_rng([seed, 1])
    if network.norms is None:
        # Classes take turns, so that rare ones get units too.
        order = rng.permutation(len(classes))
        order = order[np.argsort(classes[order], kind="stable")]
        turn = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
        wiring.start_imprinted(net, codes[np.resize(order[np.argsort(turn, kind="stable")], sizes[1])], rng)
    else:
        wiring.start_as_published(net, rng)
        wiring.normalise(net, network.norms)


def lift_quiet_layers(network: Layers, codes: Any, seed: int) -> None:
    """Raise gain control's mean in each layer until a typical input drives its best unit well.

    With few classes or similar rows, so many units answer alike that none stands out, and the layer would stay silent.
    """
    network.lifts_ = np.zeros(len(network.layer_sizes_))
    sample = codes[np.random.default_rng([seed, 5]).integers(codes.shape[0], size=EPOCH)]
    for layer in np.flatnonzero(network._wiring().gain[:, 0]).tolist():
        channel = network._input_channel(sample, layer + 1)
        drives, _ = dynamics.run(network._wiring(), [channel], layer + 1, layer, last_steps=1)
        network.lifts_[layer] = max(_LOUD_DRIVE - np.median(drives[0].max(axis=2)), 0)


def learning_rule(network: Layers) -> Rule:
    n_layers = len(network.layer_sizes_)
    error_weights = np.zeros((network._n_steps, n_layers))
    # Targets count once the signal has had time to arrive, and once an input that ends has ended.
    input_end = 0 if network.input_schedule is None else len(network.input_schedule)
    on_drive = network.cost == "preactivation"
    error_weights[max(2, input_end) :, 0] = 1 if on_drive else 0.1
    error_weights[max(n_layers - 1, input_end) :, -1] = 1
    rates = np.full((n_layers, 3), network.learning_rate or 0.004)
    if network.learning_rate is None and not on_drive:
        rates[1:, BELOW], rates[0, ABOVE] = 0.02, 1.5
        if n_layers > 2:
            rates[1, BELOW] = 0.006
    return Rule(error_weights, rates, on_drive, float(network.sparsity_weight), float(network.sparsity_target))


def _hide(codes: Any, dropout: float, rng: np.random.Generator) -> Any:
    shares = np.repeat(rng.uniform(0, dropout, codes.shape[0]), np.diff(codes.indptr))
    shown = codes.copy()
    shown.data[rng.random(codes.nnz) < shares] = 0
    shown.eliminate_zeros()
    return shown


def lessons_from(codes: Any, classes: np.ndarray, dropout: float, seed: int) -> Callable[[int], Lesson]:
    """Each epoch's lesson: rows at random, partly hidden."""

    def lesson(epoch: int) -> Lesson:
        rng = np.random.default_rng([seed, 2, epoch])
        rows = rng.integers(len(classes), size=EPOCH)
        clean = codes[rows]
        return Lesson(_hide(clean, dropout, rng), clean, classes[rows])

    return lesson


def _level_from(history: list[float]) -> float:
    """The first review at which the error had stopped falling, or infinity. Easy problems need no more than that."""
    for epoch in range(2 * _REVIEW_EPOCHS, len(history) + 1, _REVIEW_EPOCHS):
        if np.mean(history[epoch * 2 // 3 : epoch]) > 0.99 * np.mean(history[epoch // 3 : epoch * 2 // 3]):
            return epoch
    return math.inf


def train(
    network: Layers,
    lesson: Callable[[int], Lesson],
    n_patterns: int,
    seed: int,
    checkpoint: Checkpoint,
    rule: Rule | None = None,
) -> None:
    """Online gradient descent. It is serial by nature; other cores prepare the lessons."""
    rule = rule or learning_rule(network)
    history: list[float] = []
    if state := checkpoint.restore():
        network.weights_[:], history = state["weights"], state["history"]
    net, n_epochs, n_steps = network._wiring(), math.ceil(n_patterns / EPOCH), network._n_steps
    epochs = range(len(history), n_epochs)
    with Runner(network.n_jobs) as runner, progress.task("Training the network", len(epochs)) as advance:
        for epoch, (inputs, targets, classes) in zip(epochs, runner.map(lesson, epochs), strict=True):
            if network.n_patterns is None and (epoch % _REVIEW_EPOCHS == 0 or epoch == epochs.start):
                n_epochs = int(min(n_epochs, 2 * _level_from(history)))
            if epoch >= n_epochs:
                break
            object_codes = network.codes_[classes].astype(np.float32)
            luck = np.random.default_rng([seed, 3, epoch]).random((len(classes), 1))
            shown = sparse.csr_array(inputs.multiply(luck >= network.expectation_share / 2))
            shown.eliminate_zeros()
            expectation = Channel(len(net.top_r) - 1, object_codes * (luck < network.expectation_share), to_state=1.0)
            pace = 1.0 if network.learning_rate else min(1.0, 2 * (1 - epoch / n_epochs))
            channels = [network._input_channel(shown, n_steps), expectation]
            history.append(dynamics.learn(net, rule, channels, targets, object_codes, pace))
            if network.norms is not None:
                wiring.normalise(net, network.norms)
            checkpoint.offer(lambda: {"seed": seed, "weights": network.weights_, "history": history})
            advance(1)
    network.history_ = np.array(history)


def fit_sharpness(network: Layers, codes: Any, classes: np.ndarray, seed: int) -> None:
    """Scale the evidence into probabilities, on training rows that are partly hidden."""
    rng = np.random.default_rng([seed, 4])
    rows = rng.integers(len(classes), size=1000)
    evidence = network._evidence(_hide(codes[rows], network.dropout, rng))

    def loss(sharpness: float) -> float:
        log_proba = special.log_softmax(sharpness * evidence, axis=1)
        # A little doubt in each label keeps the answer finite when every row is right.
        return float(-0.998 * log_proba[np.arange(len(rows)), classes[rows]].mean() - 0.002 * log_proba.mean())

    network.sharpness_ = float(scipy.optimize.minimize_scalar(loss, bounds=(0.01, 100), method="bounded").x)
