"""A picture to be searched, at a ladder of scales. Nothing changes a scene once it is made."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sparsight.objects import pictures
from sparsight.objects.matcher import poses
from sparsight.objects.matcher.features import FeatureLayer, make_layer
from sparsight.objects.pictures import FRAME

MAX_SEARCHED_PIXELS = 25_000_000  # a larger picture is reduced to this first
LEVELS_PER_OCTAVE = 3
_SMALLEST_SIDE = 12
_PATCH_SPAN = 1.375  # frames: a patch leaves room for a view to move and grow
_MAP_SIDE = 768  # the most pixels along the map of what is taken


class Patch(NamedTuple):
    """The surroundings of a pose, straightened so that the frame lies upright in the middle."""

    layer: FeatureLayer
    free: np.ndarray  # uint8: 0 beyond the picture, and where another object has been found
    to_scene: np.ndarray


class Scene:
    """Level 0 is the picture itself, and each further one, made on demand, is a third of an octave smaller."""

    def __init__(self, pixels: np.ndarray, use_colour: bool) -> None:
        self.shape: tuple[int, int] = pixels.shape[:2]
        reduction = min(math.sqrt(MAX_SEARCHED_PIXELS / math.prod(self.shape)), 1)
        pixels = pictures.as_bytes(pictures.shrunk(pixels, reduction * max(self.shape)))
        if pixels.ndim == 3 and not (use_colour and pictures.has_colour(pixels)):
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        self._pixels: dict[int, np.ndarray] = {0: pixels}
        self._layers: dict[int, FeatureLayer] = {}
        # Level 1 is only half a step down, which puts the smallest objects that are sought at 32 to 40 pixels.
        count = 2 + max(int(LEVELS_PER_OCTAVE * math.log2(min(pixels.shape[:2]) / _SMALLEST_SIDE) - 0.5), -1)
        self.zooms = reduction * 2.0 ** -(np.maximum(np.arange(count) - 0.5, 0) / LEVELS_PER_OCTAVE)

    def pixels(self, level: int) -> np.ndarray:
        if level not in self._pixels:
            size = [max(round(side * self.zooms[level]), 1) for side in self.shape[::-1]]
            # Halving by linear interpolation takes the mean of four pixels, so no level is aliased.
            source = self.pixels(max(level - LEVELS_PER_OCTAVE, 0))
            self._pixels[level] = cv2.resize(source, size, interpolation=cv2.INTER_LINEAR)
        return self._pixels[level]

    def layer(self, level: int) -> FeatureLayer:
        if level not in self._layers:
            self._layers[level] = make_layer(
                self.pixels(level), self.layer(0).noise * self.zooms[level] if level else -1
            )
        return self._layers[level]

    def to_level(self, level: int) -> np.ndarray:
        return poses.resizing(self.shape, self.pixels(level).shape)

    def levels_for(self, placed: np.ndarray, side: int) -> np.ndarray:
        """For each pose, the level at which the frame is nearest to `side` pixels wide."""
        wanted = np.log(side / FRAME / np.maximum(poses.scales(placed), 1e-6))
        return np.abs(np.log(self.zooms) - wanted[..., None]).argmin(axis=-1)

    def all_free(self) -> np.ndarray:
        """A map of the picture on which nothing is taken yet."""
        zoom = min(_MAP_SIDE / max(self.shape), 1)
        return np.full([math.ceil(side * zoom) for side in self.shape], 255, np.uint8)

    def straightened(self, pose: np.ndarray, side: int, free: np.ndarray) -> Patch:
        """The patch in which the frame is `side` pixels wide."""
        shape = (round(side * _PATCH_SPAN),) * 2
        to_scene = pose @ poses.inverse(poses.centred(shape, side / FRAME))
        level = int(self.levels_for(pose, side))
        pixels = poses.pull(self.pixels(level), self.to_level(level) @ to_scene, shape, repeat_edge=True)
        is_free = poses.pull(free, poses.resizing(self.shape, free.shape) @ to_scene, shape) > 127
        layer = make_layer(pixels)
        return Patch(layer._replace(gradient=layer.gradient * is_free), is_free.view(np.uint8), to_scene)
