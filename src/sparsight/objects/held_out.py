"""Testing a model on its own training pictures, each of which it may not use."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparsight._core.checks import require, require_array
from sparsight.objects import scenes
from sparsight.objects.results import HeldOut
from sparsight.objects.selection import share_out
from sparsight.objects.views import Views

SHARES = (0.0, 0.25, 0.5, 0.75)
_TRIED, _FEWEST_PER_CLASS = 120, 2


def views_to_try(classes: np.ndarray) -> np.ndarray:
    """Evenly spaced views of each class that has more than one. With one class there is nothing to get wrong."""
    counts = np.bincount(classes)
    quotas = share_out(counts, max(_TRIED, _FEWEST_PER_CLASS * len(counts))) * (counts > 1) * (len(counts) > 1)
    rows = [np.flatnonzero(classes == number) for number in range(len(counts))]
    pairs = zip(rows, quotas, strict=True)
    return np.concatenate([own[(2 * np.arange(n) + 1) * len(own) // max(2 * n, 1)] for own, n in pairs])


def measure(views: Views, rows: np.ndarray, name: Callable[[Sequence[Any], np.ndarray], np.ndarray]) -> HeldOut | None:
    """`name(images, rows)` gives the class of each picture without using the view that it was made from."""
    if not len(rows):
        return None
    rng, classes, n_classes = np.random.default_rng(0), views.classes[rows], views.classes.max() + 1
    shown = [
        scenes.overlay(views.pixels[row], 0, scenes.half_plane(views.masks.shape[1:], rng, share))
        if share
        else views.pixels[row]
        for row in rows
        for share in SHARES
    ]
    is_right = name(shown, np.repeat(rows, len(SHARES))).reshape(len(rows), -1) == classes[:, None]
    right = np.zeros((n_classes, len(SHARES)), np.int64)
    np.add.at(right, classes, is_right)
    return HeldOut(np.array(SHARES), np.bincount(classes, minlength=n_classes).astype(np.int64), right)


def from_arrays(arrays: dict[str, np.ndarray], n_classes: int) -> HeldOut:
    figures = HeldOut(**arrays)
    require_array(figures.shares, "the shares hidden", (None,), np.float64, 0, 1)
    require_array(figures.tried, "the pictures tried", (n_classes,), np.int64, 0)
    require_array(figures.right, "the pictures named rightly", (n_classes, len(figures.shares)), np.int64, 0)
    require(
        figures.tried.any() and (figures.right <= figures.tried[:, None]).all(), "the held-out figures are impossible"
    )
    return figures
