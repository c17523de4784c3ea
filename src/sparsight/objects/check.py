"""The top-down check: a unit's picture is compared with the input, and parts that disagree count as hidden."""

import math
from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight.objects.edges import CELL, FAINT, FRAME, GRID, find_edges

OUTSIDE, RIM, CORE = 0, 1, 2  # a view's regions: on the rim its pixels are mixed with whatever lies behind
HUE_BINS = 16
# The measures of a check: the sum of positive evidence by pixel and by block; the pixels in blocks that agree; the
# pixels that could have agreed; and the lighting.
SUPPORT, BLOCK_SUPPORT, SHOWN, FREE, GAIN, OFFSET = range(N_MEASURES := 6)
_PIXELS = FRAME * FRAME
_ZERO, _ONE = np.float32(0), np.float32(1)
_f = np.float32  # a constant of any other type would widen the vectorised loops to doubles


class Seen(NamedTuple):
    """A picture at one zoom."""

    grey: np.ndarray  # (h, w)
    free: np.ndarray  # (h, w): 0 where another object has taken the pixel
    surprise: np.ndarray  # −log density of each grey level
    hue: np.ndarray  # (h, w, 3): two colour differences and their surprise; empty for a grey picture
    noise: float
    faint: float


@helper
def _look_through(seen: Seen, pose: np.ndarray, region: np.ndarray, planes: np.ndarray) -> None:
    """Sample the picture into the view's frame: the grey levels, their surprise, and 1 where they count."""
    height, width = seen.grey.shape
    along, across = np.float32(math.exp(pose[2]) * math.cos(pose[3])), np.float32(math.exp(pose[2]) * math.sin(pose[3]))
    last_y, last_x, bins = np.float32(height - 1.001), np.float32(width - 1.001), np.float32(len(seen.surprise) - 0.01)
    for row in range(FRAME):
        left = -(FRAME - 1) / 2
        start_y = np.float32(pose[0] + along * (row + left) + across * left)
        start_x = np.float32(pose[1] + along * left - across * (row + left))
        for column in range(FRAME):
            true_y, true_x = start_y + across * np.float32(column), start_x + along * np.float32(column)
            y, x = min(max(true_y, _ZERO), last_y), min(max(true_x, _ZERO), last_x)
            top, side = np.uint32(np.int32(y)), np.uint32(np.int32(x))
            low, far = np.uint32(top + 1), np.uint32(side + 1)
            down, right = y - np.float32(top), x - np.float32(side)
            upper = seen.grey[top, side] + right * (seen.grey[top, far] - seen.grey[top, side])
            lower = seen.grey[low, side] + right * (seen.grey[low, far] - seen.grey[low, side])
            value = upper + down * (lower - upper)
            planes[0, row, column] = value
            planes[1, row, column] = seen.surprise[np.uint32(np.int32(value * bins))]
            inside = abs(true_y - y) + abs(true_x - x) < np.float32(0.5)
            planes[2, row, column] = seen.free[top, side] * inside * (region[row, column] != OUTSIDE)


@helper
def _sum_blocks(pixels: np.ndarray, blocks: np.ndarray) -> None:
    blocks.fill(0)
    for row in range(FRAME):
        for block in range(GRID):
            at = row * FRAME + block * CELL
            blocks[row // CELL, block] += pixels[at] + pixels[at + 1] + pixels[at + 2] + pixels[at + 3]


@helper
def _weigh_edges(own: np.ndarray, other: np.ndarray, core: np.ndarray, counts: np.ndarray, odds: np.ndarray) -> None:
    """Each pixel's log-odds from the agreement of the view's edges (`own`) with the picture's."""
    aa = ab = bb = area = _f(1e-6)
    for at in range(_PIXELS):
        aa += core[at] * other[0, at] * other[0, at]
        ab += core[at] * other[0, at] * other[1, at]
        bb += core[at] * other[1, at] * other[1, at]
        area += core[at]
    aa, ab, bb = _f(0.5) * aa / area, ab / area, _f(0.5) * bb / area
    for at in range(_PIXELS):
        a, b = own[0, at], own[1, at]
        # Agreement proves little in a direction that the picture is full of, as behind a fence.
        chance = aa * a * a + ab * a * b + bb * b * b
        dot, size = a * other[0, at] + b * other[1, at], a * a + b * b
        other_size = other[0, at] * other[0, at] + other[1, at] * other[1, at]
        within = max(dot - _f(0.25) * (size + other_size) - chance, _f(-0.3))
        on_rim = _f(0.7) * (abs(dot) - _f(0.45) * size - chance)  # the background may be darker or brighter
        odds[at] = _f(6) * (core[at] * within + (counts[at] - core[at]) * on_rim)


@helper
def _fit_lighting(view: np.ndarray, grey: np.ndarray, trust: np.ndarray, tolerance: np.ndarray) -> tuple[float, float]:
    """The gain and offset that take the view to the picture on the trusted pixels, by reweighted least squares."""
    gain, offset = _ONE, _ZERO
    for strictness in (_ZERO, _f(0.3), _ONE):
        n = v = g = vv = vg = _ZERO
        for at in range(_PIXELS):
            miss = (grey[at] - gain * view[at] - offset) / tolerance[at]
            weight = trust[at] / (_ONE + strictness * miss * miss)
            n += weight
            v += weight * view[at]
            g += weight * grey[at]
            vv += weight * view[at] * view[at]
            vg += weight * view[at] * grey[at]
        n += _f(20)  # with the 2 below, a pull towards no change
        gain = _f(min(max(float((vg - v * g / n + 2) / (vv - v * v / n + 2)), 0.15), 4.0))
        offset = (g - gain * v) / n
    return float(gain), float(offset)


@helper
def _weigh_colour(seen: Seen, pose: np.ndarray, hue: np.ndarray, gain: float, blocks: np.ndarray) -> None:
    """Each block's log-odds that its colour is the view's, rather than the picture's at large."""
    along, across = math.exp(pose[2]) * math.cos(pose[3]), math.exp(pose[2]) * math.sin(pose[3])
    for row in range(GRID):
        for column in range(GRID):
            down, right = (row - (GRID - 1) / 2) * CELL, (column - (GRID - 1) / 2) * CELL
            y = min(max(int(pose[0] + along * down + across * right + 0.5), 0), seen.hue.shape[0] - 1)
            x = min(max(int(pose[1] + along * right - across * down + 0.5), 0), seen.hue.shape[1] - 1)
            red, blue = gain * hue[row, column, 0], gain * hue[row, column, 1]
            tolerance = 0.02 + 0.15 * math.hypot(red, blue) + gain * hue[row, column, 2]
            miss = abs(seen.hue[y, x, 0] - red) + abs(seen.hue[y, x, 1] - blue)
            odds = seen.hue[y, x, 2] - miss / tolerance - 2 * math.log(2 * tolerance)
            blocks[row, column] = min(max(0.6 * odds, -4.0), 1.5)


@helper
def _add_blocks(blocks: np.ndarray, weights: np.ndarray, pixels: np.ndarray) -> None:
    for row in range(FRAME):
        for column in range(FRAME):
            pixels[row * FRAME + column] += weights[row * FRAME + column] * blocks[row // CELL, column // CELL]


@kernel
def check(
    seen: Seen,
    greys: np.ndarray,
    regions: np.ndarray,
    hues: np.ndarray,
    units: np.ndarray,
    poses: np.ndarray,
    evidence: np.ndarray,
    measures: np.ndarray,
) -> None:
    """For each unit in its pose, write each pixel's log-odds to `evidence` and a row of `measures`.

    The odds set "this pixel shows the view" against "it is like the picture at large", by edge, grey level and colour.
    """
    planes = np.empty((7, FRAME, FRAME), np.float32)
    own_edges, seen_edges = np.zeros((3, FRAME, FRAME), np.float32), np.zeros((3, FRAME, FRAME), np.float32)
    flat, own, other = planes.reshape(7, _PIXELS), own_edges.reshape(3, _PIXELS), seen_edges.reshape(3, _PIXELS)
    grey, surprise, counts, view, core, trust, tolerance = flat[0], flat[1], flat[2], flat[3], flat[4], flat[5], flat[6]
    blocks, sizes = np.empty((GRID, GRID), np.float32), np.empty((GRID, GRID), np.float32)
    for index in range(len(units)):
        unit, odds = units[index], evidence[index].reshape(_PIXELS)
        stored, region = greys[unit].reshape(_PIXELS), regions[unit].reshape(_PIXELS)
        _look_through(seen, poses[index], regions[unit], planes)
        for at in range(_PIXELS):
            view[at] = _f(stored[at]) * _f(1 / 255)
            core[at] = counts[at] if region[at] == CORE else _ZERO
        find_edges(planes[3], max(FAINT, seen.faint), own_edges)
        find_edges(planes[0], seen.faint, seen_edges)
        _weigh_edges(own, other, core, counts, odds)

        _sum_blocks(odds, blocks)
        for row in range(GRID):
            for column in range(GRID):
                blocks[row, column] = min(max(blocks[row, column] * _f(0.04), _ZERO), _ONE)
        for at in range(_PIXELS):
            trust[at], tolerance[at] = 0, _f(0.015 + 0.6 * seen.noise) + _f(0.2) * own[2, at]
        _add_blocks(blocks, core, trust)
        lighting = _fit_lighting(view, grey, trust, tolerance)
        gain, offset = _f(lighting[0]), _f(lighting[1])

        contrast = _f(min(max(lighting[0], 0.5), 1.5))
        for at in range(_PIXELS):
            scale = contrast * tolerance[at]  # of a Laplace density
            root = np.sqrt(np.sqrt(scale + scale))  # log(2·scale) from its fourth root, as `log` does not vectorise
            miss = abs(grey[at] - min(max(gain * view[at] + offset, _ZERO), _ONE)) / scale
            by_grey = surprise[at] - miss - _f(8) * (root - _ONE) / (root + _ONE)
            odds[at] += core[at] * min(max(by_grey, _f(-2)), _f(4))
        if len(seen.hue) and len(hues):
            _weigh_colour(seen, poses[index], hues[unit], lighting[0], blocks)
            _add_blocks(blocks, core, odds)

        _sum_blocks(odds, blocks)
        _sum_blocks(counts, sizes)
        support = block_support = shown = free = _ZERO
        for at in range(_PIXELS):
            support += max(odds[at], _ZERO)
        for row in range(GRID):
            for column in range(GRID):
                block_support += max(blocks[row, column], _ZERO)
                shown += sizes[row, column] * (blocks[row, column] > 0)
                free += sizes[row, column]
        out = measures[index]
        out[SUPPORT], out[BLOCK_SUPPORT], out[SHOWN], out[FREE] = support, block_support, shown, free
        out[GAIN], out[OFFSET] = gain, offset
