"""Stored views at one resolution, in the forms that the kernels read."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from sparsight.objects import pictures
from sparsight.objects.matcher import poses
from sparsight.objects.matcher.features import GRADIENT_UNIT, make_layer
from sparsight.objects.matcher.refine import ACROSS, DOWN, distances_to_edges
from sparsight.objects.matcher.sampling import CORE, EDGE_UNIT, RIM
from sparsight.objects.matcher.verify import Templates
from sparsight.objects.pictures import FRAME

_POINTS_PER_PIXEL_OF_SIDE = 2.5
PLAIN = 0.05  # the most of its edge energy that a plain view has inside its outline
_BROAD = 0.6
_MOST_POINTS = 384
_FLIPPED_OUTLINE = 0.85  # the background may be darker or brighter than it was in training
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class _Template(NamedTuple):
    greys: np.ndarray
    regions: np.ndarray
    edges: np.ndarray
    slopes: np.ndarray
    chroma: np.ndarray
    points: np.ndarray


def make_templates(views: Iterable[tuple[np.ndarray, np.ndarray]], side: int) -> Templates:
    """Templates `side` pixels wide, a power of 2, from square uint8 pictures and their masks."""
    return Templates(*map(np.stack, zip(*(_template(pixels, mask, side) for pixels, mask in views), strict=True)))


def _template(pixels: np.ndarray, mask: np.ndarray, side: int) -> _Template:
    inside = mask.view(np.uint8)
    if len(pixels) != side:
        method = cv2.INTER_AREA if len(pixels) > side else cv2.INTER_LINEAR
        pixels = cv2.resize(pixels, (side, side), interpolation=method)
        share = cv2.resize(inside * np.uint8(255), (side, side), interpolation=method)
        inside = (share >= min(100, max(share.max(), 1))).view(np.uint8)
    width = max(side // FRAME, 1)
    regions = RIM * cv2.dilate(inside, _CROSS, iterations=width)
    regions[cv2.erode(inside, _CROSS, iterations=width) > 0] = CORE
    layer = make_layer(pixels)
    gradient = layer.gradient * (regions > 0).astype(np.float32)
    strengths = np.sqrt(gradient[0] * gradient[0] + gradient[1] * gradient[1])
    edges = gradient / np.sqrt(strengths * strengths + GRADIENT_UNIT**2)
    # All the edges of a plain shape belong to its outline, though they reach a little way into it.
    is_deep, energies = cv2.erode(inside, _CROSS, iterations=width + 1) > 0, np.square(edges).sum(axis=0)
    if energies[is_deep].sum() < PLAIN * energies.sum() and _is_broad(mask):
        regions[(regions == CORE) & ~is_deep] = RIM
    slopes = cv2.morphologyEx(layer.grey, cv2.MORPH_GRADIENT, _CROSS)
    points = _edge_points(strengths.ravel(), edges.reshape(2, -1), regions.ravel(), side)
    # Each point moves to the very middle of its edge, which is where `snap` finds edges in a scene.
    normals = points[[ACROSS, DOWN]] / np.maximum(np.hypot(points[ACROSS], points[DOWN]), 1e-6)
    points[:2] += normals * distances_to_edges(points, layer.gradient, poses.filling(side), 1)[0]
    stored = (edges * EDGE_UNIT).astype(np.int8).reshape(2, -1)
    return _Template(layer.grey.ravel(), regions.ravel(), stored, slopes.ravel(), layer.chroma.reshape(2, -1), points)


def _is_broad(mask: np.ndarray) -> bool:
    """Whether a wider rim would leave the shape most of its core, without which its grey level says nothing."""
    inside = (pictures.resize(mask, (FRAME, FRAME)) > 0.5).view(np.uint8)
    return bool(cv2.erode(inside, _CROSS, iterations=2).sum() > _BROAD * inside.sum())


@cache
def _squares(side: int) -> np.ndarray:
    """The pixels along a Z curve, a row for each small square, so that neighbours in the list are near each other."""
    steps = np.arange(side * side)
    y, x = (sum((steps >> (2 * bit + odd) & 1) << bit for bit in range(side.bit_length())) for odd in (1, 0))
    return np.reshape(y * side + x, (-1, max(side // 32, 2) ** 2))


def _edge_points(strengths: np.ndarray, edges: np.ndarray, regions: np.ndarray, side: int) -> np.ndarray:
    """The strongest edges, at most one in each square."""
    squares, count = _squares(side), min(int(side * _POINTS_PER_PIXEL_OF_SIDE), _MOST_POINTS)
    best = squares[np.arange(len(squares)), strengths[squares].argmax(axis=1)]
    chosen = best[np.sort(np.argpartition(strengths[best], -count)[-count:])]
    y, x = (np.array(np.divmod(chosen, side)) - (side - 1) / 2) * (FRAME / side)
    return np.array([x, y, *edges[:, chosen], np.where(regions[chosen] == RIM, _FLIPPED_OUTLINE, -1)], np.float32)
