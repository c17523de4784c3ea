"""Scenes that make a centred object hard to see, to train and to test on. Pictures are 64x64 grey floats."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from sparsight.objects.recurrent.front_end import SIDE

_DISTRACTORS = 5
_NEAREST = SIDE // 4  # a distractor nearer to the centre would be a right answer too
_OFFSETS = np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2


class Kind(NamedTuple):
    hidden: bool
    cluttered: bool


KINDS = {
    "whole": Kind(False, False),
    "half hidden": Kind(True, False),
    "in clutter": Kind(False, True),
    "half hidden in clutter": Kind(True, True),
}


def half_plane(rng: np.random.Generator) -> np.ndarray:
    """The pixels on one side of a line through the centre, at a random angle."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.float32(np.sin(angle)) * _OFFSETS[:, None] > np.float32(np.cos(angle)) * _OFFSETS


def moved(picture: np.ndarray, shift: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A float picture stretched about its centre and then shifted, each given as (across, down)."""
    to_place = np.column_stack([np.diag(scale), (SIDE - 1) / 2 * (1 - scale) + shift])
    return cv2.warpAffine(picture, to_place, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


@dataclass(frozen=True)
class Stage:
    """Views of objects, from which scenes are put together."""

    greys: np.ndarray
    masks: np.ndarray
    classes: np.ndarray

    @cached_property
    def backgrounds(self) -> np.ndarray:
        """The usual grey behind each view."""
        behind = (grey[~mask] for grey, mask in zip(self.greys, self.masks, strict=True))
        return np.array([np.median(greys) if len(greys) else 0 for greys in behind], np.float32)

    def clutter(self, row: int, rng: np.random.Generator) -> np.ndarray:
        """Objects of other classes than this view's, off centre, on its background."""
        others = np.flatnonzero(self.classes != self.classes[row])
        canvas = np.full((2 * SIDE, 2 * SIDE), self.backgrounds[row])
        for other in rng.choice(others, _DISTRACTORS if len(others) else 0):
            top = left = SIDE // 2
            while np.hypot(top - SIDE // 2, left - SIDE // 2) < _NEAREST:
                top, left = rng.integers(SIDE + 1, size=2).tolist()
            np.copyto(canvas[top : top + SIDE, left : left + SIDE], self.greys[other], where=self.masks[other])
        return canvas[SIDE // 2 : -SIDE // 2, SIDE // 2 : -SIDE // 2]

    def scene(self, row: int, kind: Kind, rng: np.random.Generator, shift: float = 0, stretch: float = 0) -> np.ndarray:
        """One view, moved by up to `shift` pixels and stretched by up to the share `stretch`, each way."""
        grey, shown = self.greys[row], self.masks[row]
        if shift or stretch:
            both = np.dstack([grey, shown])
            both = moved(both, rng.uniform(-shift, shift, 2), 1 + rng.uniform(-stretch, stretch, 2))
            grey, shown = both[..., 0], both[..., 1] > 0.3
        if kind.hidden:
            shown = shown & half_plane(rng)
        return np.where(shown, grey, self.clutter(row, rng) if kind.cluttered else self.backgrounds[row])

    def scenes(self, rows: np.ndarray, kind: Kind, rng: np.random.Generator, *moves: float) -> np.ndarray:
        return np.array([self.scene(row, kind, rng, *moves) for row in rows], np.float32)

    def alone(self, rows: np.ndarray) -> np.ndarray:
        """Views on plain backgrounds."""
        return np.where(self.masks[rows], self.greys[rows], self.backgrounds[rows, None, None])
