"""Training the dictionary and the network from views."""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse

from sparsight._core import progress
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.coding import SparseDictionary
from sparsight.network import DynamicNetwork, training
from sparsight.network.kernels import BELOW, FULL_DRIVE
from sparsight.objects import scenes
from sparsight.objects.edges import CHANNELS, GRID, describe
from sparsight.objects.pictures import as_floats
from sparsight.objects.shortlist import Filters
from sparsight.objects.sight import encode
from sparsight.objects.views import Views, edges_of, greys_of

N_ATOMS = 16
_VARIANTS = 4  # jostled copies of a view that its unit is tuned to
_CLUTTER_SCENES = 600
_UNITS_PER_CLASS = 6  # in layer 3
_DICTIONARY_PASSES = 20
_FEW_UNITS = 100  # among fewer, no unit can stand out enough to fire without help
_RIDGE = 0.07
_N_STEPS = 6


def _describe(grey: np.ndarray) -> np.ndarray:
    return describe(edges_of(grey))


def _looks(views: Views, row: int, seed: int) -> np.ndarray:
    """A view's descriptors on black, then those of jostled copies, on black and on other backgrounds."""
    rng = np.random.default_rng([seed, 10, row])
    alone = as_floats(views.pixels[row]) * views.masks[row]
    looks = [_describe(alone)]
    for variant in range(_VARIANTS):
        image, mask = scenes.jostle(alone, views.masks[row], rng, shift=2, scale=0.1, tilt=0.1)
        looks.append(_describe(np.where(mask, image, np.float32(rng.random())) if variant % 2 else image))
    return np.array(looks)


def _clutter_moments(views: Views, seed: int) -> np.ndarray:
    """The second moments of a frame's descriptors in clutter, taken to depend only on the offset between two cells."""
    rng = np.random.default_rng([seed, 11])
    groups = rng.integers(len(views.classes), size=(min(_CLUTTER_SCENES, 100 + 10 * len(views.classes)), 5))
    grids = [_describe(scenes.clutter(views.pixels[rows], views.masks[rows], rng, nearest=0)) for rows in groups]
    spectra = np.fft.rfft2(grids, (2 * GRID, 2 * GRID), axes=(1, 2))
    by_offset = np.fft.irfft2(np.einsum("nyxa,nyxb->yxab", spectra, spectra.conj()), axes=(0, 1))
    rows, columns = np.divmod(np.arange(GRID * GRID), GRID)
    moments = by_offset[rows[:, None] - rows, columns[:, None] - columns].transpose(0, 2, 1, 3)
    return moments.reshape(GRID * GRID * CHANNELS, -1) / (len(grids) * GRID * GRID)


def _matched_filters(looks: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Each look whitened against clutter, and scaled so that chance matches are of one size for all."""
    ridge = _RIDGE * moments.diagonal().mean() + 1e-6
    filters = linalg.solve(moments + ridge * np.eye(len(moments), dtype=moments.dtype), looks.T, assume_a="pos").T
    return filters / np.sqrt(np.maximum((filters * looks).sum(axis=1, keepdims=True), 1e-9))


def first_layer(dictionary: Any, descriptors: Any) -> Any:
    """Layer 1's states for frames' descriptors: a CSR row each, with the atoms of one cell after another."""
    codes = encode(dictionary, descriptors)
    cells = np.repeat(np.arange(codes.shape[0]) % (GRID * GRID), np.diff(codes.indptr))
    parts = np.minimum(codes.data, 1), cells * codes.shape[1] + codes.indices, codes.indptr[:: GRID * GRID]
    return sparse.csr_array(parts, shape=(len(descriptors), GRID * GRID * codes.shape[1]))


def _imprint_classes(network: DynamicNetwork, classes: np.ndarray, codes: Any) -> None:
    """Link each view to its code below, and through a few layer-3 units to its object code above, both ways.

    Gradient descent would find such links too, but only after many times as many patterns.
    """
    owners = np.arange(network.layer_sizes_[2]) // _UNITS_PER_CLASS
    members = (classes[:, None] == owners).astype(np.float32)
    to_code = (owners[:, None] == np.arange(len(network.classes_))).astype(np.float32) @ network.codes_
    network.weights(1, 2)[:] = 0.3 * network.weights(1, 2) + members
    network.weights(2, 3)[:] = 0.3 * network.weights(2, 3) + FULL_DRIVE / _UNITS_PER_CLASS * to_code
    network.weights(3, 2)[:] = 0.01 * to_code.T
    network.weights(2, 1)[:] = 0.01 * members.T
    network.weights(1, 0)[:] = 1.5 * codes.toarray()


def train(
    views: Views,
    network: DynamicNetwork,
    known_codes: dict[int, np.ndarray],
    method: str,
    seed: int,
    checkpoint: Checkpoint,
    runner: Runner,
) -> tuple[SparseDictionary, Filters]:
    """Learn a dictionary, give `network` a layer-2 unit for each view, and train its links on practice scenes.

    Classes in `known_codes` keep the object codes that they had.
    """
    views = views._replace(pixels=greys_of(views.pixels))
    n_units = len(views.classes)
    tuned = runner.map(lambda row: _looks(views, row, seed), range(n_units))
    looks = progress.collect("Tuning a unit to each view", tuned, n_units)
    clean, usual = np.array([look[0] for look in looks]), np.array([look.mean(axis=0) for look in looks])

    cells = np.concatenate([look[::2] for look in looks[:: 1 + n_units // 100]]).reshape(-1, CHANNELS)
    cells = cells[np.linalg.norm(cells, axis=1) > 0.05]
    if len(cells) < N_ATOMS or not np.ptp(views.pixels, axis=(1, 2)).any():
        raise ValueError("The training pictures are blank: they have no edges to learn from.")
    dictionary = SparseDictionary(N_ATOMS, n_nonzero=2, positive=True, method=method, random_state=seed, n_jobs=1)
    dictionary.set_params(max_iter=_DICTIONARY_PASSES).fit(cells[:: 1 + len(cells) // 10_000])

    targets = first_layer(dictionary, clean)
    n_patterns = min(max(3 * n_units, 1000), 20 * n_units, 4000)
    hidden_sizes = n_units, max(256, _UNITS_PER_CLASS * len(network.classes_))
    network.set_params(hidden_sizes=hidden_sizes, n_steps=_N_STEPS, input_schedule=(1,) * (_N_STEPS - 1))
    network.n_features_in_, network.input_scale_ = targets.shape[1], 1.0
    training.start(network, targets, views.classes, seed)
    for number, code in known_codes.items():
        network.codes_[number] = code
    filters = _matched_filters(usual.reshape(n_units, -1), _clutter_moments(views, seed))
    by_atom = dictionary.components_ @ filters.T.reshape(GRID * GRID, CHANNELS, n_units)
    network.weights(0, 1)[:] = by_atom.reshape(-1, n_units)
    _imprint_classes(network, views.classes, targets)
    if n_units < _FEW_UNITS:
        training.lift_quiet_layers(network, targets, seed)

    def lesson(epoch: int) -> training.Lesson:
        rng = np.random.default_rng([seed, 12, epoch])
        # Classes are drawn evenly, however many pictures each has.
        rows = rng.choice(n_units, training.EPOCH, p=chances)
        scene = partial(scenes.standard_scene, views.pixels, views.masks, views.classes, rng=rng, shift=2)
        shown = [_describe(scene(row, kind % len(scenes.KINDS))) for kind, row in enumerate(rows)]
        return training.Lesson(first_layer(dictionary, shown), targets[rows], views.classes[rows])

    counts = np.bincount(views.classes)
    chances = 1 / counts[views.classes] / len(counts)
    rule = training.learning_rule(network)
    rule.rates[1, BELOW] = 0  # gradient descent does not improve on the matched filters
    training.train(network, lesson, n_patterns, seed, checkpoint, rule)
    return dictionary, Filters.of(filters)
