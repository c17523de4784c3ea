"""Example scenes for an object model, and what it makes of them. The plots and the report both draw these."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsight.objects import ObjectModel, pictures, scenes

_COLUMNS = 8


class Examples(NamedTuple):
    """Objects to build scenes from.

    Attributes
    ----------
    images : ndarray of shape (n, height, width) or (n, height, width, 3)
        Pictures of one size.
    masks : ndarray of shape (n, height, width)
        True on each picture's object.
    labels : ndarray of shape (n,)
    """

    images: np.ndarray
    masks: np.ndarray
    labels: np.ndarray


class Illustration(NamedTuple):
    rows: dict[str, np.ndarray]  # for each name, a picture for each column
    captions: list[str]

    def columns(self) -> list[tuple[list[np.ndarray], str]]:
        return [([row[at] for row in self.rows.values()], caption) for at, caption in enumerate(self.captions)]


class _Stage:
    """A few examples of as many classes as possible, and scenes made from them."""

    def __init__(self, model: ObjectModel, examples: Examples | None) -> None:
        self.pool = examples or Examples(model.views_, model.masks_, model.view_labels_)
        self.rng = np.random.default_rng(0)
        self.labels = np.resize(self.rng.permutation(np.unique(self.pool.labels)), _COLUMNS)
        self.rows = [self.rng.choice(np.flatnonzero(self.pool.labels == label)) for label in self.labels]
        self.images, self.masks = pictures.as_floats(self.pool.images[self.rows]), self.pool.masks[self.rows]
        self.names = [str(label) for label in self.labels]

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

    def without(self) -> np.ndarray:
        """For each example, a scene of other classes only. It is empty if there is no other class."""
        made = np.zeros_like(self.images)
        for index, label in enumerate(self.labels):
            if len(others := np.flatnonzero(self.pool.labels != label)):
                chosen = self.rng.choice(others, 4)
                made[index] = scenes.clutter(self.pool.images[chosen], self.pool.masks[chosen], self.rng, nearest=0)
        return made


def recognition(model: ObjectModel, examples: Examples | None = None) -> Illustration:
    stage = _Stage(model, examples)
    shown = stage.scenes("half hidden in clutter")
    answers = [model.inspect(scene) for scene in shown]
    _, visible, completed = map(np.array, zip(*(answer.segmentation for answer in answers), strict=True))
    captions = [
        f"{answer.subject.label}\n{answer.subject.probability:.0%}" if answer.is_found else "unknown"
        for answer in answers
    ]
    return Illustration({"scene": shown, "seen part": visible, "completed": completed, "truth": stage.images}, captions)


def reconstruction(model: ObjectModel, examples: Examples | None = None) -> Illustration:
    stage = _Stage(model, examples)
    rows = {"input": (shown := stage.scenes("half hidden"))}
    if model.engine == "network":
        rows["first layer"] = np.array(
            [pictures.resize(one, shown.shape[1:3]) for one in model.trace(shown).edges[:, -1]]
        )
    return Illustration(rows | {"completed": model.reconstruct(shown), "truth": stage.images}, stage.names)


def imagination(model: ObjectModel, examples: Examples | None = None) -> Illustration:
    stage = _Stage(model, examples)
    return Illustration({f"draw {seed + 1}": model.imagine(stage.labels, seed) for seed in range(3)}, stage.names)


def segmentation(model: ObjectModel, examples: Examples | None = None) -> Illustration:
    stage = _Stage(model, examples)
    shown = stage.pairs()
    behind, front = (model.segment(shown, np.roll(stage.labels, by)).image for by in (0, 1))
    captions = [f"{name} behind {stage.names[index - 1]}" for index, name in enumerate(stage.names)]
    return Illustration({"scene": shown, "expecting the back one": behind, "expecting the front one": front}, captions)


def detection(model: ObjectModel, examples: Examples | None = None) -> Illustration:
    stage = _Stage(model, examples)
    rows = {"present": stage.scenes("in clutter"), "absent": stage.without()}
    answers = zip(stage.names, *(model.detect(shown, stage.labels) for shown in rows.values()), strict=True)
    return Illustration(rows, [f"{name}?\npresent {there:.0%}\nabsent {gone:.0%}" for name, there, gone in answers])


def fields(model: ObjectModel) -> Illustration:
    engine = model._network_engine()
    units = np.linspace(0, engine.network.layer_sizes_[1] - 1, _COLUMNS).astype(int)

    def drawn(weights: np.ndarray) -> np.ndarray:
        strokes = engine._coder.draw(weights.clip(0))
        return (strokes / np.maximum(np.abs(strokes).max(axis=(1, 2), keepdims=True), 1e-9) + 1) / 2

    links = {"receptive": engine.network.weights(0, 1).T, "projective": engine.network.weights(1, 0)}
    return Illustration({name: drawn(weights[units]) for name, weights in links.items()}, [f"unit {u}" for u in units])


INFERENCES: dict[str, Callable[..., Illustration]] = {
    "recognition": recognition,
    "reconstruction": reconstruction,
    "imagination": imagination,
    "segmentation": segmentation,
    "detection": detection,
}
