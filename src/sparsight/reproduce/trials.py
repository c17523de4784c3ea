"""The rendered objects, split and made hard to see as in the paper."""

from typing import NamedTuple

import numpy as np

from sparsight.datasets import ImageSet
from sparsight.objects.recurrent.front_end import as_floats
from sparsight.objects.recurrent.scenes import KINDS, Stage

_SHIFTS = (1, 0), (-1, 0), (0, 1), (0, -1)


class Trial(NamedTuple):
    images: np.ndarray
    labels: np.ndarray


def views(objects: ImageSet, *fifths: int) -> ImageSet:
    """The views whose number leaves one of these remainders when divided by five."""
    assert objects.poses is not None and objects.masks is not None
    rows = np.isin(objects.poses % 5, fifths)
    return ImageSet(objects.images[rows], objects.labels[rows], objects.poses[rows], masks=objects.masks[rows])


def make_trials(held_out: ImageSet) -> dict[str, Trial]:
    """Each view whole, with half the frame black, over other objects, both, and moved by a pixel in four directions."""
    assert held_out.masks is not None
    rng, images, labels = np.random.default_rng(0), as_floats(held_out.images), held_out.labels
    stage, rows = Stage(images, held_out.masks, labels), np.arange(len(labels))
    trials = {name: Trial(stage.scenes(rows, kind, rng), labels) for name, kind in KINDS.items()}
    shifted = np.concatenate([np.roll(images, shift, axis=(1, 2)) for shift in _SHIFTS])  # the frames' rims are black
    return trials | {"shifted": Trial(shifted, np.tile(labels, len(_SHIFTS)))}
