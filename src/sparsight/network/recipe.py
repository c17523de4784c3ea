"""How `DynamicNetwork.fit` turns its settings and data into a network. Nothing here changes the settings."""

from typing import Any

import numpy as np
from scipy import sparse

from sparsight.network import dynamics, wiring
from sparsight.network.backpropagation import Rule
from sparsight.network.descent import EPOCH, Course, Lesson
from sparsight.network.dynamics import Channel
from sparsight.network.kernels import ABOVE, BELOW, LEVEL, SPREAD, Wiring
from sparsight.network.layers import Layers, scheduled

PUBLISHED: dict[str, Any] = {
    "hidden_sizes": (512, 512),
    "code_overlap": True,
    "n_active": (430, 100, 100, 100),
    "n_steps": 8,
    "input_schedule": (1, 1, 1),
    "cost": "preactivation",
    "sparsity_weight": 0.005,
    "norms": ((0, 0, 12), (12, 2.1, 2.1), (5.9, 2.1, 1.5), (1.5, 1.5, 0)),
    "learning_rate": 0.002,
    "n_patterns": 100_000,
    "dropout": 0.0,
    "expectation_share": 0.0,
}
_LOUD_DRIVE = 2.2  # just past the middle of the sigmoid
_SAMPLE_ROWS = 1000


def untrained(settings: Layers, rows: Any, classes: np.ndarray, seed: int) -> Wiring:
    """Layers sized to the rows, with their first weights and their gain control."""
    sizes = [rows.shape[1], *map(int, settings.hidden_sizes), int(settings.code_size)]
    wiring.check_size(sizes, settings._n_steps)
    hidden_active = [max(min(size // 4, 20 if layer == 0 else 40), 1) for layer, size in enumerate(sizes[1:-1])]
    n_active = [max(2 * int(np.diff(rows.indptr).max()), 20), *hidden_active, 2 * settings.code_active]
    net = wiring.lay_out(
        np.zeros(wiring.count_weights(sizes), np.float32),
        sizes,
        n_active if settings.n_active is None else settings.n_active,
        wiring.usual_gains(len(sizes), settings.norms is None),
        settings.feedback,
        settings.laterals,
    )
    rng = np.random.default_rng([seed, 1])
    if settings.norms is not None:
        wiring.start_as_published(net, rng)
        wiring.normalise(net, settings.norms)
        return net
    # Classes take turns, so that rare ones get units too.
    order = rng.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    wiring.start_imprinted(net, rows[np.resize(order[np.argsort(turn, kind="stable")], sizes[1])], rng)
    return net._replace(gain=_lifted_gains(settings, net, rows, seed))


def _lifted_gains(settings: Layers, net: Wiring, rows: Any, seed: int) -> np.ndarray:
    """Gain control with each layer's mean raised until a typical input drives its best unit well.

    With few classes or similar rows, so many units answer alike that none stands out, and the layer would stay silent.
    """
    gains = net.gain.copy()
    sample = rows[np.random.default_rng([seed, 5]).integers(rows.shape[0], size=EPOCH)]
    for layer in np.flatnonzero(gains[:, SPREAD]).tolist():
        channel = settings._input_channel(sample, layer + 1)
        drives, _ = dynamics.run(net._replace(gain=gains), [channel], layer + 1, layer, last_steps=1)
        gains[layer, LEVEL] += max(_LOUD_DRIVE - np.median(drives[0].max(axis=2)), 0)
    return gains


def learning_rule(settings: Layers) -> Rule:
    n_layers = len(settings.hidden_sizes) + 2
    error_weights = np.zeros((settings._n_steps, n_layers))
    # Targets count once the signal has had time to arrive, and once an input that ends has ended.
    input_end = 0 if settings.input_schedule is None else len(settings.input_schedule)
    on_drive = settings.cost == "preactivation"
    error_weights[max(2, input_end) :, 0] = 1 if on_drive else 0.1
    error_weights[max(n_layers - 1, input_end) :, -1] = 1
    rates = np.full((n_layers, 3), float(settings.learning_rate or 0.004))
    if settings.learning_rate is None and not on_drive:
        rates[1:, BELOW], rates[0, ABOVE] = 0.02, 1.5
        if n_layers > 2:
            rates[1, BELOW] = 0.006
    return Rule(error_weights, rates, on_drive, float(settings.sparsity_weight), float(settings.sparsity_target))


def course(settings: Layers, rows: Any, classes: np.ndarray, codes: np.ndarray, seed: int) -> Course:
    """Rows at random, partly hidden, some of them with their object code or replaced by it."""
    n_steps, last_layer, share = settings._n_steps, len(settings.hidden_sizes) + 1, settings.expectation_share

    def lesson(epoch: int) -> Lesson:
        rng = np.random.default_rng([seed, 2, epoch])
        drawn = rng.integers(len(classes), size=EPOCH)
        clean, wanted = rows[drawn], codes[classes[drawn]].astype(np.float32)
        lot = np.random.default_rng([seed, 3, epoch]).random((EPOCH, 1))
        shown = sparse.csr_array(_hide(clean, settings.dropout, rng).multiply(lot >= share / 2))
        channels = [settings._input_channel(shown, n_steps), Channel(last_layer, wanted * (lot < share), to_state=1.0)]
        if settings.code_schedule is not None:
            channels.append(Channel(last_layer, wanted, to_state=scheduled(settings.code_schedule, n_steps)))
        return Lesson(channels, clean, wanted)

    return Course(
        lesson,
        learning_rule(settings),
        settings.n_patterns or int(np.clip(30 * len(classes), 3000, 120_000)),
        seed,
        slows_down=settings.learning_rate is None,
        ends_when_level=settings.n_patterns is None,
        norms=settings.norms,
    )


def hidden_sample(rows: Any, classes: np.ndarray, dropout: float, seed: int) -> tuple[Any, np.ndarray]:
    """Training rows that are partly hidden, and their classes, to scale the probabilities on."""
    rng = np.random.default_rng([seed, 4])
    drawn = rng.integers(len(classes), size=_SAMPLE_ROWS)
    return _hide(rows[drawn], dropout, rng), classes[drawn]


def _hide(rows: Any, dropout: float, rng: np.random.Generator) -> Any:
    shares = np.repeat(rng.uniform(0, dropout, rows.shape[0]), np.diff(rows.indptr))
    shown = rows.copy()
    shown.data[rng.random(rows.nnz) < shares] = 0
    shown.eliminate_zeros()
    return shown
