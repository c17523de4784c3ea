"""Sampling a picture into a view's frame, for the top-down check."""

import math

import numpy as np

from sparsight._core.compute.compilation import helper
from sparsight.objects.matcher.features import CHROMA_UNIT, GREY_BINS, FeatureLayer, chroma_bin, f32, to_edge
from sparsight.objects.pictures import FRAME

OUTSIDE, RIM, CORE = 0, 1, 2  # a view's regions; on the rim its pixels are mixed with whatever lies behind
EDGE_UNIT = 127
# The rows of the workspace, each with a value for every pixel of the frame: the picture's grey, edge, surprise at that
# grey, colour and surprise at it; 1 where the pixel counts, and where it does in the core; the view's edge; and two for
# the check's own use.
(
    ROW_GREY,
    ROW_ACROSS,
    ROW_DOWN,
    ROW_SURPRISE,
    ROW_RED,
    ROW_BLUE,
    ROW_RARITY,
    ROW_COUNTS,
    ROW_CORE,
    ROW_A,
    ROW_B,
    ROW_TRUST,
    ROW_MISS,
) = range(N_ROWS := 13)
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)


@helper
def _locate(pose: np.ndarray, region: np.ndarray, side: int, width: int, height: int, work: np.ndarray) -> None:
    """Where each of the view's pixels lies in the picture, and whether it counts: whether it lies there at all."""
    step, last_x, last_y = FRAME / side, f32(width - 1.01), f32(height - 1.01)
    step_x, step_y, step_depth = f32(pose[0, 0] * step), f32(pose[1, 0] * step), f32(pose[2, 0] * step)
    for row in range(side):
        first, here, start = (1 - side) / 2 * step, (row + (1 - side) / 2) * step, row * side
        start_x = f32(pose[0, 0] * first + pose[0, 1] * here + pose[0, 2])
        start_y = f32(pose[1, 0] * first + pose[1, 1] * here + pose[1, 2])
        start_depth = f32(pose[2, 0] * first + pose[2, 1] * here + pose[2, 2])
        xs, ys, counts, own = work[ROW_A, start:], work[ROW_B, start:], work[ROW_COUNTS, start:], region[start:]
        for column in range(side):
            along = f32(np.int32(column))
            near = _ONE / (start_depth + step_depth * along)
            x, y = (start_x + step_x * along) * near, (start_y + step_y * along) * near
            is_inside = (near > 0) & (x > -_HALF) & (x < last_x + _HALF) & (y > -_HALF) & (y < last_y + _HALF)
            xs[column], ys[column] = min(max(x, _ZERO), last_x), min(max(y, _ZERO), last_y)
            counts[column] = f32(is_inside & (own[column] != OUTSIDE))


@helper
def look_through(
    layer: FeatureLayer, free: np.ndarray, pose: np.ndarray, region: np.ndarray, side: int, work: np.ndarray
) -> None:
    """Sample the picture into the view's frame, wherever the view is and nothing else has been found."""
    height, width = layer.grey.shape
    _locate(pose, region, side, width, height, work)
    samples = work.reshape(-1)
    for at in range(ROW_COUNTS * side * side):
        samples[at] = 0
    grey, gradient, chroma = layer.grey.reshape(-1), layer.gradient.reshape(2, -1), layer.chroma.reshape(2, -1)
    across, down, grey_surprise, chroma_surprise = gradient[0], gradient[1], layer.grey_surprise, layer.chroma_surprise
    to_free_x, to_free_y, one = f32(free.shape[1] / width), f32(free.shape[0] / height), np.uint64(1)
    xs, ys, counts = work[ROW_A], work[ROW_B], work[ROW_COUNTS]
    greys, surprises, acrosses, downs = work[ROW_GREY], work[ROW_SURPRISE], work[ROW_ACROSS], work[ROW_DOWN]
    for at in range(side * side):
        if counts[at]:
            x, y = xs[at], ys[at]
            # Unsigned indices spare the test for a negative one.
            if not free[np.uint32(np.int32((y + _HALF) * to_free_y)), np.uint32(np.int32((x + _HALF) * to_free_x))]:
                counts[at] = 0
                continue
            left, top = np.int32(x), np.int32(y)
            upper, right, low = np.uint64(top * width + left), x - f32(left), y - f32(top)
            lower, d = upper + np.uint64(width), right * low
            a, b, c = _ONE - right - low + d, right - d, low - d
            level = (
                a * f32(grey[upper]) + b * f32(grey[upper + one]) + c * f32(grey[lower]) + d * f32(grey[lower + one])
            )
            greys[at], surprises[at] = (
                level * f32(1 / 255),
                grey_surprise[np.uint32(np.int32(level * f32(GREY_BINS / 256)))],
            )
            acrosses[at] = a * across[upper] + b * across[upper + one] + c * across[lower] + d * across[lower + one]
            downs[at] = a * down[upper] + b * down[upper + one] + c * down[lower] + d * down[lower + one]
    reds, blues, rarities = work[ROW_RED], work[ROW_BLUE], work[ROW_RARITY]
    for at in range(side * side if chroma.size else 0):
        if counts[at]:
            place = np.uint64(np.int32(ys[at] + _HALF) * width + np.int32(xs[at] + _HALF))
            red, blue = chroma[0, place], chroma[1, place]
            reds[at], blues[at] = f32(red) * f32(1 / CHROMA_UNIT), f32(blue) * f32(1 / CHROMA_UNIT)
            rarities[at] = chroma_surprise[chroma_bin(red), chroma_bin(blue)]


@helper
def turn_edges(pose: np.ndarray, region: np.ndarray, edges: np.ndarray, work: np.ndarray) -> None:
    """Express the picture's gradients as edges in the frame, and set the view's own beside them."""
    x, y = pose[0, 2] / pose[2, 2], pose[1, 2] / pose[2, 2]
    a, b = pose[0, 0] - x * pose[2, 0], pose[0, 1] - x * pose[2, 1]
    c, d = pose[1, 0] - y * pose[2, 0], pose[1, 1] - y * pose[2, 1]
    size = math.sqrt(abs(a * d - b * c)) + 1e-9
    xx, xy, yx, yy = f32(a / size), f32(c / size), f32(b / size), f32(d / size)
    across, down, counts, core = work[ROW_ACROSS], work[ROW_DOWN], work[ROW_COUNTS], work[ROW_CORE]
    for at in range(len(region)):
        first, second = xx * across[at] + xy * down[at], yx * across[at] + yy * down[at]
        factor = to_edge(first, second)
        across[at], down[at] = first * factor, second * factor
    for at in range(len(region)):
        core[at] = counts[at] * f32(region[at] == CORE)
    for part in range(2):
        stored, own = edges[part], work[ROW_A + part]
        for at in range(len(region)):
            own[at] = counts[at] * f32(stored[at]) * f32(1 / EDGE_UNIT)
