"""COIL-20 and the scenes that the object benchmarks are made of."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from sparsight.datasets import load_coil20, make_objects
from sparsight.objects import scenes


class Split(NamedTuple):
    images: np.ndarray
    masks: np.ndarray
    labels: np.ndarray
    poses: np.ndarray

    def where(self, rows):
        return Split(*(part[rows] for part in self))


@cache
def coil():
    """Training and test views, as floats. The masks score results and build scenes; no model is given them."""
    data = load_coil20()
    images = data.images / np.float32(255)
    every = Split(
        images, np.array([ndimage.binary_fill_holes(one > 0.04) for one in images]), data.labels - 1, data.poses
    )
    return every.where(data.poses % 5 != 2), every.where(data.poses % 5 == 2)


@cache
def yale():
    """Twenty people of Extended Yale B: the pictures, their labels, and the light's angle in degrees."""
    with np.load(Path(os.environ["SPARSIGHT_DATA"], "yale-b.npz")) as data:
        return data["images"], data["labels"], data["light_angles"]


@cache
def photographs():
    """Eight of scikit-image's photographs in grey: five to train over, and three to test over."""
    from skimage import data

    names = "astronaut", "coffee", "brick", "camera", "chelsea", "rocket", "grass", "coins"
    greys = [Image.fromarray(getattr(data, name)()).convert("L").resize((256, 256)) for name in names]
    return np.split(np.array(greys) / np.float32(255), [5])


def crop_of(pictures, rng):
    y, x = rng.integers(0, 192, 2)
    return pictures[rng.integers(len(pictures)), y : y + 64, x : x + 64]


def standard(kind, nearest=0.25):
    return lambda split, row, rng: scenes.standard_scene(*split[:3], row, kind, rng, nearest=nearest)


def box(split, row, rng):
    y, x = rng.integers(0, 20, 2)
    scene = split.images[row].copy()
    scene[y : y + 45, x : x + 45] = 0
    return scene


def stripes(split, row, rng):
    """Bars of one grey, 3 to 8 pixels wide with equal gaps, upright or level."""
    bars = np.tile((np.arange(64) + rng.integers(16)) // rng.integers(3, 9) % 2 == 0, (64, 1))
    return scenes.overlay(split.images[row], rng.random(), bars if rng.random() < 0.5 else bars.T)


def texture(split, row, rng):
    return scenes.overlay(
        split.images[row], crop_of(np.concatenate(photographs()), rng), scenes.half_plane((64, 64), rng)
    )


@cache
def _strangers():
    return make_objects(n_views=12, size=88)


def stranger(split, row, rng):
    """A rendered toy in front, placed so that it covers 45 to 55% of the object, or as nearly as 200 tries get."""
    toys, best = _strangers(), (1, None)
    for _ in range(200):
        which, (y, x) = rng.integers(len(toys.images)), rng.integers(0, 88, 2)
        image, mask = (np.pad(part[which], 32)[y : y + 64, x : x + 64] for part in (toys.images, toys.masks))
        miss = abs(mask[split.masks[row]].mean() - 0.5)
        if miss < best[0]:
            best = miss, scenes.overlay(split.images[row], image / np.float32(255), mask)
        if miss < 0.05:
            break
    return best[1]


def moved(split, row, rng):
    image, _ = scenes.jostle(split.images[row], split.masks[row], rng, shift=8, scale=0.15)
    return (image * rng.uniform(0.7, 1.3)).clip(0, 1)


def moved_half(split, row, rng):
    return scenes.overlay(moved(split, row, rng), 0, scenes.half_plane((64, 64), rng))


SCENES = {
    "clean": standard(0),
    "half": standard(1),
    "clutter": standard(2),
    "both": standard(3),
    "clutter, distractors anywhere": standard(2, nearest=0),
    "both, distractors anywhere": standard(3, nearest=0),
    "box": box,
    "stripes": stripes,
    "texture": texture,
    "another object": stranger,
    "shift, scale, brightness": moved,
    "the same, half hidden": moved_half,
}


def draw(name, split, seed, per_view):
    """`per_view` seeded scenes of each view, and the view that each shows."""
    rng = np.random.default_rng([seed, list(SCENES).index(name)])
    rows = np.tile(np.arange(len(split.labels)), 1 if name == "clean" else per_view)
    return np.array([SCENES[name](split, row, rng) for row in rows], np.float32), split.where(rows)


def pairs(split, seed):
    """Each view behind one of another class, 24 pixels apart: the scenes, and the two objects' masks and labels."""
    rng = np.random.default_rng(seed)
    count = len(split.labels)
    shown, masks, labels = np.zeros((count, 64, 64), np.float32), np.zeros((2, count, 64, 64), bool), []
    for row in range(count):
        rows = row, rng.choice(np.flatnonzero(split.labels != split.labels[row]))
        angle = rng.uniform(0, 2 * np.pi)
        for depth, one in enumerate(rows):
            down, right = (round((12 - 24 * depth) * part) for part in (np.sin(angle), np.cos(angle)))
            scenes.paste(shown[row], split.images[one], split.masks[one], down, right)
            scenes.paste(masks[depth, row], split.masks[one], split.masks[one], down, right)
        labels.append(split.labels[list(rows)])
    return shown, masks, np.transpose(labels)
