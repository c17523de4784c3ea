"""Making objects hard to see: occlusion, clutter and changes of pose. Pictures are floats in [0, 1]."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from sparsight.objects.pictures import as_floats

KINDS = ("clean", "half hidden", "in clutter", "half hidden in clutter")


def half_plane(shape: Sequence[int], rng: np.random.Generator, share: float = 0.5) -> np.ndarray:
    """The pixels beyond a line at a random angle, `share` of them all. At one half it runs through the centre."""
    angle = rng.uniform(0, 2 * np.pi)
    down, right = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in shape[:2])
    depth = np.float32(np.sin(angle)) * down[:, None] + np.float32(np.cos(angle)) * right
    return depth > (0 if share == 0.5 else np.quantile(depth, 1 - share))


def overlay(back: np.ndarray, front: np.ndarray | float, mask: np.ndarray) -> np.ndarray:
    """`front` where the mask is set, else `back`."""
    return np.where(mask[..., None] if back.ndim == 3 else mask, front, back)


def paste(scene: np.ndarray, image: np.ndarray, mask: np.ndarray, down: int, right: int) -> None:
    """Draw the masked image over the scene, in place, moved by whole pixels."""
    height, width = mask.shape
    source = slice(max(-down, 0), height - max(down, 0)), slice(max(-right, 0), width - max(right, 0))
    target = slice(max(down, 0), height + min(down, 0)), slice(max(right, 0), width + min(right, 0))
    scene[target] = overlay(scene[target], image[source], mask[source])


def clutter(images: np.ndarray, masks: np.ndarray, rng: np.random.Generator, nearest: float = 0.25) -> np.ndarray:
    """The objects on black, each moved by up to half the picture's side, and by at least `nearest` of it."""
    scene = np.zeros(images.shape[1:], np.float32)
    height, width = masks.shape[1:]
    for image, mask in zip(as_floats(images), masks, strict=True):
        while True:
            down, right = (
                round((share - 0.5) * side) for share, side in zip(rng.random(2).tolist(), mask.shape, strict=True)
            )
            if math.hypot(down / height, right / width) >= nearest:
                break
        paste(scene, image, mask, down, right)
    return scene


def jostle(
    image: np.ndarray, mask: np.ndarray, rng: np.random.Generator, shift: float, scale: float, tilt: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The image and its mask moved by up to `shift` pixels, resized by up to ±`scale` and turned by up to `tilt`."""
    height, width = mask.shape
    down, right = rng.uniform(-shift, shift, 2)
    zoom, turn = 1 + rng.uniform(-scale, scale), rng.uniform(-tilt, tilt)
    move = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -math.degrees(turn), zoom)
    move[:, 2] += right, down
    moved, share = (cv2.warpAffine(as_floats(part), move, (width, height)) for part in (image, mask))
    return moved, share > 0.5


def standard_scene(
    images: np.ndarray,
    masks: np.ndarray,
    labels: np.ndarray,
    row: int,
    kind: int,
    rng: np.random.Generator,
    shift: float = 0,
    nearest: float = 0.25,
) -> np.ndarray:
    """One of the images in the scene `KINDS[kind]`, with five of other classes as clutter. `shift` jostles it."""
    image, mask = as_floats(images[row]), masks[row]
    if shift:
        image, mask = jostle(image, mask, rng, shift, scale=0.1, tilt=0.06)
    hidden = half_plane(mask.shape, rng) if kind % 2 else np.zeros_like(mask)
    if kind < 2:
        return overlay(image, 0, hidden)
    others = np.flatnonzero(labels != labels[row])
    others = rng.choice(others if len(others) else len(labels), 5)
    return overlay(clutter(images[others], masks[others], rng, nearest), image, mask & ~hidden)
