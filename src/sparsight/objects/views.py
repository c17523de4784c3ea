"""What layer 2's units read out to (eq. 3.6): a picture of one view each, with its mask and edge points."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sparsight.objects.align import N_POINTS
from sparsight.objects.check import CORE, N_MEASURES, OUTSIDE, RIM, Seen, check
from sparsight.objects.edges import CELL, FRAME, GRID, measure
from sparsight.objects.pictures import LUMA, as_bytes, as_floats

GREY_BINS = 32
TO_HUE = np.stack([np.eye(3)[0] - LUMA, np.eye(3)[2] - LUMA], axis=1).astype(np.float32)  # R − Y and B − Y


class Views(NamedTuple):
    pixels: np.ndarray  # (n, FRAME, FRAME[, 3]) uint8
    masks: np.ndarray  # (n, FRAME, FRAME) bool
    classes: np.ndarray  # (n,)
    homes: np.ndarray  # (n, 3): the zoom level, and how far down and right of its picture's centre the view was cut

    def take(self, rows: np.ndarray) -> "Views":
        return Views(*(array[rows] for array in self))

    def joined(self, other: "Views") -> "Views":
        """Both sets of views, in colour if either is."""
        parts = [self, other]
        if self.pixels.ndim != other.pixels.ndim:
            parts = [
                one._replace(pixels=np.stack([one.pixels] * 3, -1)) if one.pixels.ndim == 3 else one for one in parts
            ]
        return Views(*map(np.concatenate, zip(*parts, strict=True)))

    def background(self) -> np.ndarray:
        """The usual colour behind the objects, as a picture of one pixel."""
        step = 1 + len(self.pixels) // 100
        behind = self.pixels[::step][~self.masks[::step]]
        colour = np.median(behind, axis=0) if len(behind) else np.zeros(self.pixels.shape[3:])
        return np.array([[colour / 255]], np.float32)


class Templates(NamedTuple):
    """Views in the forms that the kernels read."""

    greys: np.ndarray
    regions: np.ndarray
    hues: np.ndarray  # (n, GRID, GRID, 3): each block's two colour differences, and their spread; empty if grey
    points: np.ndarray  # (n, 6, N_POINTS)
    areas: np.ndarray

    def check(self, seen: Seen, units: np.ndarray, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's evidence, pixel by pixel in its own frame, and its measures."""
        evidence, measures = np.empty((len(units), FRAME, FRAME), np.float32), np.empty((len(units), N_MEASURES))
        check(seen, self.greys, self.regions, self.hues, units, poses, evidence, measures)
        return evidence, measures


def greys_of(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 3 else np.stack([as_bytes(as_floats(view) @ LUMA) for view in pixels])


def edges_of(grey: np.ndarray) -> np.ndarray:
    edges = np.zeros((3, *grey.shape), np.float32)
    measure(np.ascontiguousarray(as_floats(grey)), edges, np.empty(GREY_BINS, np.float32))
    return edges


def make_templates(views: Views) -> Templates:
    greys = np.ascontiguousarray(greys_of(views.pixels))
    regions = np.where(_spread(views.masks), RIM, OUTSIDE).astype(np.uint8)
    regions[~_spread(~views.masks)] = CORE
    hues = np.zeros((0, GRID, GRID, 3), np.float32)
    if views.pixels.ndim == 4:
        hues = np.stack([_block_hues(view) for view in views.pixels])
    points = np.stack([_edge_points(grey, region) for grey, region in zip(greys, regions, strict=True)])
    return Templates(greys, regions, hues, points, np.maximum((regions != OUTSIDE).sum(axis=(1, 2)), 1))


def _spread(masks: np.ndarray) -> np.ndarray:
    """Grown by a pixel up, down, left and right."""
    return ndimage.binary_dilation(masks, axes=(1, 2))


def _block_hues(view: np.ndarray) -> np.ndarray:
    blocks = (as_floats(view) @ TO_HUE).reshape(GRID, CELL, GRID, CELL, 2).swapaxes(1, 2).reshape(GRID, GRID, -1, 2)
    return np.dstack([blocks.mean(axis=2), 0.5 * blocks.std(axis=2).sum(axis=2)])


def _z_order() -> np.ndarray:
    """The frame's pixels along a Z curve, as (squares of 2x2, 4), so that neighbours in the list are near."""
    steps = np.arange(FRAME * FRAME)
    y, x = (sum((steps >> (2 * bit + odd) & 1) << bit for bit in range(6)) for odd in (1, 0))
    return np.reshape(y * FRAME + x, (-1, 4))


_SQUARES = _z_order()


def _edge_points(grey: np.ndarray, region: np.ndarray) -> np.ndarray:
    """The strongest edges, at most one in each 2x2 square. The first half covers the view as well as the whole."""
    edges = (edges_of(grey) * (region != OUTSIDE)).reshape(3, -1)
    best = _SQUARES[np.arange(len(_SQUARES)), edges[2, _SQUARES].argmax(axis=1)]
    chosen = best[np.sort(np.argpartition(edges[2, best], -N_POINTS)[-N_POINTS:])]
    chosen = np.concatenate([chosen[::2], chosen[1::2]])
    y, x = np.array(np.divmod(chosen, FRAME)) - (FRAME - 1) / 2
    across, along = edges[:2, chosen]
    flips = np.where(region.ravel()[chosen] == RIM, -1, 1)
    return np.array([y, x, across, along, flips, (across**2 + along**2) * np.where(flips < 0, 0.6, 0.5)], np.float32)
