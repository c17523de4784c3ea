"""A picture made ready for the search: its edges and descriptors at each zoom level."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from sparsight.objects import pictures
from sparsight.objects.check import HUE_BINS, Seen
from sparsight.objects.edges import CHANNELS, describe, double, measure
from sparsight.objects.views import GREY_BINS, TO_HUE

_NO_HUE = np.zeros((0, 0, 3), np.float32)


class Level:
    """One zoom level of a picture."""

    def __init__(self, pixels: np.ndarray, use_colour: bool) -> None:
        self.pixels = pixels
        self.shape = height, width = pixels.shape[:2]
        grey = np.require(pictures.with_channels(pixels, False), requirements=["C", "W"])
        self.edges, surprise = np.zeros((3, height, width), np.float32), np.empty(GREY_BINS, np.float32)
        noise, faint = measure(grey, self.edges, surprise)
        hue = _hue_and_surprise(pixels) if use_colour and pixels.ndim == 3 else _NO_HUE
        self.seen = Seen(grey, np.ones(self.shape, np.float32), surprise, hue, noise, faint)
        self.descriptors = describe(self.edges)

    def field(self) -> np.ndarray:
        field = np.zeros((2 * self.shape[0] - 1, 2 * self.shape[1] - 1, 2), np.float32)
        double(self.edges, field)
        return field

    def give_up(self, taken: np.ndarray) -> None:
        """Leave pixels that an object explains out of later searches."""
        self.seen.free[taken] = 0
        self.edges[:, taken] = 0
        self.descriptors = describe(self.edges)


def _hue_and_surprise(pixels: np.ndarray) -> np.ndarray:
    hue = pixels @ TO_HUE
    if np.abs(hue).max() < 0.005:  # a grey picture that was saved in colour says nothing about colour
        return _NO_HUE
    hue = ndimage.uniform_filter(hue, (3, 3, 1))
    red, blue = np.moveaxis((hue * HUE_BINS + HUE_BINS / 2 + 0.5).astype(int).clip(0, HUE_BINS - 1), 2, 0)
    bins = red * HUE_BINS + blue
    density = np.bincount(bins.ravel()) * (HUE_BINS**2 / bins.size)
    return np.dstack([hue, -np.log(1 + density, dtype=np.float32)[bins]])


class Sight:
    """A picture, whose levels are made when first asked for."""

    def __init__(self, image: Any, use_colour: bool) -> None:
        self.pixels = pictures.as_pixels(image)
        self.shape = self.pixels.shape[:2]
        self.use_colour = use_colour
        self.levels: dict[int, Level] = {}
        self._reduced = self.pixels
        if max(self.shape) > 2 * pictures.level_side(pictures.MAX_LEVEL):  # go through a large picture only once
            self._reduced = pictures.resize(self.pixels, pictures.level_shape(self.shape, pictures.MAX_LEVEL))

    def level(self, number: int) -> Level:
        if number not in self.levels:
            pixels = pictures.resize(self._reduced, pictures.level_shape(self.shape, number))
            self.levels[number] = Level(pixels, self.use_colour)
        return self.levels[number]


def encode(dictionary: Any, descriptors: Sequence[np.ndarray]) -> Any:
    """The sparse codes of several grids' cells, as one CSR matrix with a row for each cell."""
    cells = np.concatenate([grid.reshape(-1, CHANNELS) for grid in descriptors])
    cells[np.einsum("ij,ij->i", cells, cells) < 0.05**2] = 0
    return dictionary.transform(cells)
