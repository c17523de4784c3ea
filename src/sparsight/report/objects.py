"""Plots of an object model: its fields, and each kind of inference on example scenes."""

import textwrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from sparsight.objects import ObjectModel, pictures, scenes
from sparsight.objects.edges import FRAME
from sparsight.objects.tracing import draw_first_layer
from sparsight.report.sheets import masked_views
from sparsight.report.tiles import plot_rows, plot_tiles

_COLUMNS = 8


class Examples(NamedTuple):
    """Objects to build scenes from: pictures of one size, their masks and their labels."""

    images: np.ndarray
    masks: np.ndarray
    labels: np.ndarray


class _Cast:
    """A few examples of as many classes as possible, and scenes made from them."""

    def __init__(self, model: ObjectModel, examples: Examples | None) -> None:
        self.pool = examples or Examples(model.views_, model.masks_, model.view_labels_)
        self.rng = np.random.default_rng(0)
        classes = np.resize(self.rng.permutation(np.unique(self.pool.labels)), _COLUMNS)
        self.rows = rows = [self.rng.choice(np.flatnonzero(self.pool.labels == label)) for label in classes]
        self.images, self.masks, self.labels = (
            pictures.as_floats(self.pool.images[rows]),
            self.pool.masks[rows],
            classes,
        )

    def scenes(self, kind: str) -> np.ndarray:
        return np.array(
            [scenes.standard_scene(*self.pool, row, scenes.KINDS.index(kind), self.rng) for row in self.rows]
        )

    def pairs(self) -> np.ndarray:
        """Each example, overlapped by the one before it."""
        made, step = np.zeros_like(self.images), self.images.shape[2] // 7
        for index, scene in enumerate(made):
            scenes.paste(scene, self.images[index], self.masks[index], -step // 2, -step)
            scenes.paste(scene, self.images[index - 1], self.masks[index - 1], step // 2, step)
        return made


def _short(label: Any) -> str:
    text = str(label)
    return text if len(text) <= 12 else textwrap.fill(text[:24], 12)


def plot_recognition(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """Half-hidden objects in clutter, each with the model's name for it, its mask and its completion.

    Like the other plots of inferences, it builds scenes from `examples`, or else from the model's own views.
    """
    cast = _Cast(model, examples)
    shown = cast.scenes("half hidden in clutter")
    found, proba = model.segment(shown), model.predict_proba(shown)
    captions = [f"{_short(model.classes_[row.argmax()])}\n{row.max():.0%}" for row in proba]
    rows = {"scene": shown, "seen part": found.visible, "completed": found.image, "truth": cast.images}
    return plot_rows(rows, ax, captions)


def plot_reconstruction(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """Half-hidden objects, completed as edges by the network's feedback and as pictures by its read-out."""
    cast = _Cast(model, examples)
    shown = cast.scenes("half hidden")
    edges = np.array([pictures.resize(one, shown.shape[1:3]) for one in model.trace(shown).edges[:, -1]])
    return plot_rows({"input": shown, "layer 1": edges, "picture": model.reconstruct(shown), "truth": cast.images}, ax)


def plot_imagination(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """Three draws of each object from its label alone."""
    labels = _Cast(model, examples).labels
    draws = {f"draw {seed + 1}": model.imagine(labels, seed) for seed in range(3)}
    return plot_rows(draws, ax, [_short(label) for label in labels])


def plot_segmentation(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """Two overlapping objects, and what the model draws when it expects the one behind or the one in front."""
    cast = _Cast(model, examples)
    shown = cast.pairs()
    behind, front = (model.segment(shown, np.roll(cast.labels, by)).image for by in (0, 1))
    return plot_rows({"scene": shown, "expect back": behind, "expect front": front}, ax)


def plot_detection(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """The probability of an expected object, in a scene that has it and in one that has two others."""
    cast = _Cast(model, examples)
    present, absent = cast.scenes("in clutter"), np.roll(cast.pairs(), 1, axis=0)
    answers = zip(cast.labels, model.detect(present, cast.labels), model.detect(absent, cast.labels), strict=True)
    captions = [f"{_short(label)}?\nA {first:.0%}\nB {second:.0%}" for label, first, second in answers]
    return plot_rows({"scene A": present, "scene B": absent}, ax, captions)


INFERENCES = {
    "recognition": plot_recognition,
    "reconstruction": plot_reconstruction,
    "imagination": plot_imagination,
    "segmentation": plot_segmentation,
    "detection": plot_detection,
}


def plot_fields(model: ObjectModel, ax: Axes | None = None) -> Axes:
    """Some layer-2 units' weights from layer 1 (receptive) and to it (projective), with the views they read out to."""
    units = np.linspace(0, len(model.views_) - 1, _COLUMNS).astype(int)

    def drawn(weights: np.ndarray) -> np.ndarray:
        excitation = weights.clip(0) / np.maximum(np.quantile(weights, 0.995, axis=1, keepdims=True), 1e-9)
        strokes = draw_first_layer(model.dictionary_, 0.1 * excitation).reshape(-1, FRAME, FRAME)
        return strokes / np.maximum(strokes.max(axis=(1, 2), keepdims=True), 1e-9)

    rows = {
        "receptive": drawn(model.network_.weights(0, 1).T[units]),
        "projective": drawn(model.network_.weights(1, 0)[units]),
        "read-out": pictures.as_floats(model.views_[units]),
    }
    return plot_rows(rows, ax, [_short(label) for label in model.view_labels_[units]])


def plot_masks(model: ObjectModel, ax: Axes | None = None) -> Axes:
    """A sample of the stored views, tinted blue outside their masks."""
    return plot_tiles(masked_views(model, 60), ax, columns=12)
