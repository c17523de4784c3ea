"""The six sets of real photographs, and how answers on them are scored."""

import csv
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

NAMES = ("oxford", "cards", "shelves", "lmo", "rods", "trays")
LEAST_OVERLAP = 0.5


class Instance(NamedTuple):
    label: str
    corners: np.ndarray
    ignored: bool = False


class Photograph(NamedTuple):
    name: str
    pixels: np.ndarray
    truth: list
    held_out: bool


class PhotographSet(NamedTuple):
    images: list
    labels: np.ndarray
    masks: list
    scenes: list


@cache
def load_set(name):
    """Every third scene by name is held out: nothing is tuned or fitted on it."""
    folder = Path(os.environ["SPARSIGHT_DATA"], "photographs", name)
    paths = sorted(folder.glob("train/*/*"))
    layers = [np.asarray(Image.open(path).convert("RGBA")) for path in paths]
    masks = [None if one[..., 3].min() > 127 else one[..., 3] > 127 for one in layers]
    with (folder / "truth.csv").open() as file:
        rows = list(csv.DictReader(file))

    def truth(scene):
        return [
            Instance(
                row["label"], np.array([[float(row[f"{a}{k}"]) for a in "xy"] for k in "1234"]), row["ignore"] == "1"
            )
            for row in rows
            if row["scene"] == scene
        ]

    scenes = [
        Photograph(path.name, np.asarray(Image.open(path).convert("RGB")), truth(path.name), index % 3 == 2)
        for index, path in enumerate(sorted(folder.glob("scenes/*")))
    ]
    images = [np.ascontiguousarray(one[..., :3]) for one in layers]
    return PhotographSet(images, np.array([path.parent.name for path in paths]), masks, scenes)


def upright_box(corners, shape):
    """(..., 4) left, top, right and bottom, cut to the scene."""
    return np.concatenate([corners.min(axis=-2), corners.max(axis=-2)], axis=-1).clip(0, shape[1::-1] * 2)


def overlaps(boxes, box):
    """Intersection over union."""
    shared = (np.minimum(boxes[..., 2:], box[2:]) - np.maximum(boxes[..., :2], box[:2])).clip(0).prod(axis=-1)
    areas = [(one[..., 2:] - one[..., :2]).prod(axis=-1) for one in (boxes, box)]
    return shared / np.maximum(areas[0] + areas[1] - shared, 1e-9)


def judge(answers, scene):
    """For (label, corners) answers, the best first: the instance that each hits, or None if it is wrong.

    An instance is hit at most once, by the right label with upright boxes that overlap by half.
    """
    shape, left, hits = scene.pixels.shape, list(scene.truth), []
    for label, corners in answers:
        box = upright_box(np.asarray(corners), shape)
        scores = [overlaps(box, upright_box(one.corners, shape)) * (one.label == label) for one in left]
        hits.append(left.pop(int(np.argmax(scores))) if max(scores, default=0) >= LEAST_OVERLAP else None)
    return hits
