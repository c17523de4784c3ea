"""The top-down check: a view is compared with the picture pixel by pixel, and parts that disagree count as hidden.

Each pixel gives the log-odds of "this shows the view" against "this is like the picture at large", by its edge, its
grey level and its colour. Chance is thus measured in the scene itself.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight.objects.matcher.features import CELL, CHROMA_UNIT, FeatureLayer, f32
from sparsight.objects.matcher.refine import ACROSS, DOWN, FLIPPED, X, Y, distances_to_edges
from sparsight.objects.matcher.sampling import (
    N_ROWS,
    OUTSIDE,
    ROW_A,
    ROW_ACROSS,
    ROW_B,
    ROW_BLUE,
    ROW_CORE,
    ROW_COUNTS,
    ROW_DOWN,
    ROW_GREY,
    ROW_MISS,
    ROW_RARITY,
    ROW_RED,
    ROW_SURPRISE,
    ROW_TRUST,
    look_through,
    turn_edges,
)
from sparsight.objects.pictures import FRAME

(
    PIXEL_SUPPORT,  # log of the positive evidence for each pixel that could show the view
    BLOCK_SUPPORT,  # the same, summed over blocks first
    SHOWN,  # the share of those pixels that lie in blocks of positive evidence
    FREE,  # the share of the view that is inside the picture and not taken by another object
    AREA,  # log of the share of the frame that the view covers
    DETAIL,  # log of the view's edge energy for each pixel
    RIM_SHARE,  # of that energy
    EDGE_PIXELS,  # the positive evidence of edges, as a share of what the view itself would give
    EDGE_BLOCKS,  # the same, summed over blocks first
    CORE_COSINE,  # between the two pictures' edges inside the outline
    CORE_ALIGNMENT,  # the same, whatever their signs
    RIM_ALIGNMENT,  # the same along the outline
    SHOWN_COSINE,  # between the edges in the blocks that show
    SHOWN_MISSING,  # the share of the view's edges there that the picture lacks
    SHOWN_EXTRA,  # the share of the picture's edges there that the view lacks
    DIRECTIONS,  # 0 if the edges that agree are all parallel, and 1 if they run every way
    GREY_CORRELATION,
    GREY_SUPPORT,
    GAIN,  # |log| of the change in contrast
    OFFSET,  # |the change in black level|
    COLOURFULNESS,  # of the view; this and the rest are 0 unless both pictures have colour
    COLOUR_SUPPORT,
    COLOUR_MISS,
    SHOWN_COLOUR_MISS,
    CAST,  # the size of the change in white balance
    NEAR_OUTLINE,  # how well the outline's points find an edge nearby, as they do in a neighbouring view of a solid
    NEAR_EDGES,  # the same for the other edge points
    SURROUNDINGS,  # how clearly the picture differs between the two sides of the outline
) = range(N_MEASURES := 28)

_ZERO, _ONE, _TINY = f32(0), f32(1), f32(1e-6)
_EDGE_WEIGHT, _RIM_WEIGHT, _WORST_EDGE = f32(6), f32(0.7), f32(-0.3)
_CORE_PRICE, _RIM_PRICE = f32(0.25), f32(0.45)  # what an edge costs until the other picture matches it
_TRUST_PER_ODDS = f32(0.04)  # a block is trusted for the lighting by its edges' evidence
_GREY_TOLERANCE, _TOLERANCE_PER_NOISE, _TOLERANCE_PER_SLOPE = 0.015, 0.6, f32(0.1 / 255)
_WORST_GREY, _BEST_GREY = f32(-2), f32(4)
_PULL_ON_OFFSET, _PULL_ON_GAIN, _LEAST_GAIN, _MOST_GAIN = 20 / 4096, 2 / 4096, 0.15, 4.0
_COLOUR_TOLERANCE, _TOLERANCE_PER_CHROMA, _COLOUR_PER_SLOPE = f32(0.035), f32(0.15), f32(0.15 / 255)
_COLOUR_WEIGHT, _WORST_COLOUR, _BEST_COLOUR, _MOST_CAST = f32(0.6), f32(-3), f32(2), f32(0.2)
_STEP_ACROSS, _CLEAR_STEP = 3.0, 25.0  # frame pixels to either side of the outline, and grey levels
LEAST_FREE = 0.35  # what is beyond the picture or behind a known object is not held against a view, down to this share


class Templates(NamedTuple):
    """Views of one size, with their pixels in a row."""

    greys: np.ndarray  # (n, pixels) uint8
    regions: np.ndarray  # (n, pixels) uint8
    edges: np.ndarray  # (n, 2, pixels) int8, in `EDGE_UNIT`s
    slopes: np.ndarray  # (n, pixels) uint8: the range of grey levels among each pixel's neighbours
    chroma: np.ndarray  # (n, 2, pixels) int8; (n, 2, 0) for grey views
    points: np.ndarray  # (n, POINTN_ROWS, count) float32: the strongest edges


class Checked(NamedTuple):
    measures: np.ndarray  # (n, N_MEASURES)
    lighting: np.ndarray  # (n, 2): the gain and offset that take the view to the picture
    evidence: np.ndarray  # (n, side, side): each pixel's log-odds, in the view's frame


def check(
    templates: Templates,
    views: np.ndarray,
    poses: np.ndarray,
    layer: FeatureLayer,
    free: np.ndarray,
    keep: bool = False,
) -> Checked:
    """Compare each view in its pose with the layer. `free` covers the same picture, at any size.

    The evidence is returned only if `keep` is set.
    """
    side = math.isqrt(templates.greys.shape[1])
    measures, lighting = np.zeros((len(views), N_MEASURES), np.float32), np.empty((len(views), 2), np.float32)
    evidence = np.empty((len(views) if keep else 1, side * side), np.float32)
    _check(templates, views, poses, layer, free, side, measures, lighting, evidence)
    return Checked(measures, lighting, evidence.reshape(-1, side, side)[: len(views) * keep])


@helper
def _pool_blocks(pixels: np.ndarray, side: int, spread: np.ndarray) -> float:
    """Write each block's sum to all its pixels in `spread`, and return the total of the positive sums."""
    total = _ZERO
    for top in range(0, side * side, side * CELL):
        for start in range(top, top + side, CELL):
            block = _ZERO
            for row in range(CELL):
                for column in range(CELL):
                    block += pixels[np.uint64(start + row * side + column)]
            for row in range(CELL):
                for column in range(CELL):
                    spread[np.uint64(start + row * side + column)] = block
            total += max(block, _ZERO)
    return total


@helper
def _weigh_edges(work: np.ndarray, side: int, odds: np.ndarray, out: np.ndarray) -> None:
    """Start `odds` with the edges' evidence, and leave each block's share of it in the row of trust."""
    p, q, a, b, counts, core = (
        work[ROW_ACROSS],
        work[ROW_DOWN],
        work[ROW_A],
        work[ROW_B],
        work[ROW_COUNTS],
        work[ROW_CORE],
    )
    pp = pq = qq = area = _TINY
    for at in range(len(odds)):
        pp += core[at] * p[at] * p[at]
        pq += core[at] * p[at] * q[at]
        qq += core[at] * q[at] * q[at]
        area += core[at]
    seen_energy = pp + qq
    pp, pq, qq = f32(0.5) * pp / area, pq / area, f32(0.5) * qq / area
    positive = core_energy = rim_energy = core_dot = core_aligned = rim_aligned = _TINY
    for at in range(len(odds)):
        # Agreement proves little in a direction that the picture is full of, as behind a fence.
        chance = pp * a[at] * a[at] + pq * a[at] * b[at] + qq * b[at] * b[at]
        dot, cross = a[at] * p[at] + b[at] * q[at], a[at] * q[at] - b[at] * p[at]
        own, seen, rim = a[at] * a[at] + b[at] * b[at], p[at] * p[at] + q[at] * q[at], counts[at] - core[at]
        within = max(dot - _CORE_PRICE * (own + seen) - chance, _WORST_EDGE)
        on_rim = _RIM_WEIGHT * (abs(dot) - _RIM_PRICE * own - chance)  # the background may be darker or brighter
        value = _EDGE_WEIGHT * (core[at] * within + rim * on_rim)
        odds[at] = value
        positive += max(value, _ZERO)
        core_energy += core[at] * own
        rim_energy += rim * own
        core_dot += core[at] * dot
        core_aligned += core[at] * (dot * dot - cross * cross)
        rim_aligned += rim * (dot * dot - cross * cross)
    prior = side / 16  # of edge energy: a few stray edges prove nothing
    ideal = _EDGE_WEIGHT * ((1 - 2 * _CORE_PRICE) * core_energy + _RIM_WEIGHT * (1 - _RIM_PRICE) * rim_energy + prior)
    out[EDGE_PIXELS], out[EDGE_BLOCKS] = positive / ideal, _pool_blocks(odds, side, work[ROW_TRUST]) / ideal
    both = math.sqrt((core_energy + prior) * (seen_energy + prior))
    out[CORE_COSINE], out[CORE_ALIGNMENT] = core_dot / both, core_aligned / both
    out[RIM_ALIGNMENT], out[RIM_SHARE] = rim_aligned / (rim_energy + prior), rim_energy / (core_energy + rim_energy)
    out[DETAIL] = math.log((core_energy + rim_energy + prior) / len(odds))
    trust = work[ROW_TRUST]
    for at in range(len(odds)):
        trust[at] = core[at] * min(max(trust[at] * _TRUST_PER_ODDS, _ZERO), _ONE)


@helper
def _fit_lighting(view: np.ndarray, slopes: np.ndarray, base: float, work: np.ndarray) -> tuple[float, float]:
    """The gain and offset that take the view to the picture on the trusted pixels, by reweighted least squares."""
    grey, trust, gain, offset = work[ROW_GREY], work[ROW_TRUST], _ONE, _ZERO
    for strictness in (_ZERO, f32(0.3), _ONE):
        n = v = g = vv = vg = _ZERO
        for at in range(len(view)):
            own = f32(view[at]) * f32(1 / 255)
            miss = (grey[at] - gain * own - offset) / (base + _TOLERANCE_PER_SLOPE * f32(slopes[at]))
            weight = trust[at] / (_ONE + strictness * miss * miss)
            n += weight
            v += weight * own
            g += weight * grey[at]
            vv += weight * own * own
            vg += weight * own * grey[at]
        n += f32(_PULL_ON_OFFSET * len(view))
        pull = _PULL_ON_GAIN * len(view)
        gain = f32(min(max((vg - v * g / n + pull) / (vv - v * v / n + pull), _LEAST_GAIN), _MOST_GAIN))
        offset = (g - gain * v) / n
    return gain, offset


@helper
def _log(value: float) -> float:
    """Nearly the logarithm, between 0.01 and 1. Unlike `math.log`, it is vectorised."""
    root = np.sqrt(np.sqrt(value))
    return f32(8) * (root - _ONE) / (root + _ONE)


@helper
def _weigh_greys(
    view: np.ndarray, slopes: np.ndarray, noise: float, work: np.ndarray, odds: np.ndarray, out: np.ndarray
) -> tuple[float, float]:
    """Add the evidence of grey levels, whose misses have a Laplace density. Returns the gain and the offset."""
    base = f32(_GREY_TOLERANCE + _TOLERANCE_PER_NOISE * noise)
    gain, offset = _fit_lighting(view, slopes, base, work)
    grey, surprise, core, contrast = (
        work[ROW_GREY],
        work[ROW_SURPRISE],
        work[ROW_CORE],
        min(max(gain, f32(0.5)), f32(1.5)),
    )
    n = v = g = vv = vg = gg = support = _TINY
    for at in range(len(odds)):
        own, scale = f32(view[at]) * f32(1 / 255), contrast * (base + _TOLERANCE_PER_SLOPE * f32(slopes[at]))
        miss = abs(grey[at] - min(max(gain * own + offset, _ZERO), _ONE)) / scale
        value = core[at] * min(max(surprise[at] - miss - _log(scale + scale), _WORST_GREY), _BEST_GREY)
        odds[at] += value
        support += max(value, _ZERO)
        n += core[at]
        v += core[at] * own
        g += core[at] * grey[at]
        vv += core[at] * own * own
        vg += core[at] * own * grey[at]
        gg += core[at] * grey[at] * grey[at]
    flat = n * f32(_GREY_TOLERANCE**2)
    out[GREY_CORRELATION] = (vg - v * g / n) / math.sqrt((abs(vv - v * v / n) + flat) * (abs(gg - g * g / n) + flat))
    out[GREY_SUPPORT], out[GAIN], out[OFFSET] = support / (n + 1), abs(math.log(gain)), abs(offset)
    return gain, offset


@helper
def _weigh_colours(chroma: np.ndarray, slopes: np.ndarray, work: np.ndarray, odds: np.ndarray, out: np.ndarray) -> None:
    """Add the evidence of colours, after a limited change of white balance, and leave each pixel's miss."""
    red, blue, rarity, trust, core = work[ROW_RED], work[ROW_BLUE], work[ROW_RARITY], work[ROW_TRUST], work[ROW_CORE]
    own_reds, own_blues, misses, unit = chroma[0], chroma[1], work[ROW_MISS], f32(1 / CHROMA_UNIT)
    red_cast = blue_cast = _ZERO
    weights = f32(_PULL_ON_OFFSET * len(odds))
    for at in range(len(odds)):
        own_red, own_blue = f32(own_reds[at]) * unit, f32(own_blues[at]) * unit
        weight = trust[at] * max(_ONE - f32(2) * (abs(own_red) + abs(own_blue)), _ZERO)  # pale parts show the light
        red_cast += weight * (red[at] - own_red)
        blue_cast += weight * (blue[at] - own_blue)
        weights += weight
    red_cast = min(max(red_cast / weights, -_MOST_CAST), _MOST_CAST)
    blue_cast = min(max(blue_cast / weights, -_MOST_CAST), _MOST_CAST)
    n = colourfulness = support = total_miss = _TINY
    for at in range(len(odds)):
        own_red, own_blue = f32(own_reds[at]) * unit, f32(own_blues[at]) * unit
        strength = abs(own_red) + abs(own_blue)
        paleness = max(_ONE - strength, _ZERO)
        scale = _COLOUR_TOLERANCE + _TOLERANCE_PER_CHROMA * strength + _COLOUR_PER_SLOPE * f32(slopes[at])
        miss = (abs(red[at] - own_red - paleness * red_cast) + abs(blue[at] - own_blue - paleness * blue_cast)) / scale
        value = _COLOUR_WEIGHT * (rarity[at] - miss - f32(2) * _log(scale + scale))
        value = core[at] * min(max(value, _WORST_COLOUR), _BEST_COLOUR)
        odds[at] += value
        misses[at] = core[at] * min(miss * f32(0.2), _ONE)
        n += core[at]
        colourfulness += core[at] * strength
        support += max(value, _ZERO)
        total_miss += misses[at]
    out[COLOURFULNESS], out[COLOUR_SUPPORT], out[COLOUR_MISS] = colourfulness / n, support / n, total_miss / n
    out[CAST] = abs(red_cast) + abs(blue_cast)


@helper
def _sum_up(region: np.ndarray, work: np.ndarray, side: int, odds: np.ndarray, out: np.ndarray) -> None:
    p, q, a, b, counts, core = (
        work[ROW_ACROSS],
        work[ROW_DOWN],
        work[ROW_A],
        work[ROW_B],
        work[ROW_COUNTS],
        work[ROW_CORE],
    )
    blocks, misses = work[ROW_TRUST], work[ROW_MISS]
    block_support = _pool_blocks(odds, side, blocks)
    area = free = support = shown = shown_miss = _TINY
    for at in range(len(odds)):
        shows = counts[at] * f32(blocks[at] > 0)
        area += f32(region[at] != OUTSIDE)
        free += counts[at]
        support += max(odds[at], _ZERO)
        shown += shows
        shown_miss += shows * misses[at]
    own_energy = seen_energy = agreed = missing = extra = straight = slanted = _TINY
    for at in range(len(odds)):
        shows = counts[at] * f32(blocks[at] > 0)
        own, seen = shows * (a[at] * a[at] + b[at] * b[at]), shows * (p[at] * p[at] + q[at] * q[at])
        dot = a[at] * p[at] + b[at] * q[at]
        dot = shows * (core[at] * dot + (_ONE - core[at]) * abs(dot))
        own_energy += own
        seen_energy += seen
        agreed += dot
        missing += max(own - f32(2) * abs(dot), _ZERO)
        extra += core[at] * max(seen - f32(2) * abs(dot), _ZERO)
        straight += dot * (a[at] * a[at] - b[at] * b[at]) / (own + f32(0.05))
        slanted += dot * f32(2) * a[at] * b[at] / (own + f32(0.05))
    pixels, prior = max(free, LEAST_FREE * area), side / 16
    out[PIXEL_SUPPORT], out[BLOCK_SUPPORT] = math.log(support / pixels + 0.02), math.log(block_support / pixels + 0.02)
    out[SHOWN], out[FREE], out[AREA] = shown / pixels, free / area, math.log((area + 1) / len(odds))
    out[SHOWN_COSINE] = agreed / math.sqrt((own_energy + prior) * (seen_energy + prior))
    out[SHOWN_MISSING], out[SHOWN_EXTRA] = missing / (own_energy + prior), extra / (seen_energy + prior)
    out[DIRECTIONS] = max(agreed - math.hypot(straight, slanted), 0) / (abs(agreed) + prior)
    out[SHOWN_COLOUR_MISS] = shown_miss / (shown + 1)


@helper
def _step_across(
    greys: np.ndarray, chroma: np.ndarray, pose: np.ndarray, x: float, y: float, across: float, down: float
) -> float:
    """How clearly the picture differs, in grey and colour, between the two sides of a point of the frame (0 to 1)."""
    height, width = greys.shape
    grey = red = blue = 0.0
    for sign in (-1.0, 1.0):
        here_x, here_y = x + sign * _STEP_ACROSS * across, y + sign * _STEP_ACROSS * down
        depth = max(pose[2, 0] * here_x + pose[2, 1] * here_y + pose[2, 2], 1e-3)
        column = int(min(max((pose[0, 0] * here_x + pose[0, 1] * here_y + pose[0, 2]) / depth + 0.5, 0), width - 1))
        row = int(min(max((pose[1, 0] * here_x + pose[1, 1] * here_y + pose[1, 2]) / depth + 0.5, 0), height - 1))
        grey += sign * greys[row, column]
        if chroma.size:
            red, blue = red + sign * chroma[0, row, column], blue + sign * chroma[1, row, column]
    return min((abs(grey) + abs(red) + abs(blue)) / _CLEAR_STEP, 1.0)


@helper
def _weigh_points(
    points: np.ndarray, pose: np.ndarray, layer: FeatureLayer, side: int, counts: np.ndarray, out: np.ndarray
) -> None:
    agreements = distances_to_edges(points, layer.gradient, pose, side // 32)[1]
    greys, chroma = layer.grey, layer.chroma
    on_outline = within = 2.0  # a few points prove nothing
    for at in range(points.shape[1]):
        x, y, size = points[X, at], points[Y, at], math.sqrt(points[ACROSS, at] ** 2 + points[DOWN, at] ** 2)
        row, column = (
            min(max(int((y / FRAME + 0.5) * side), 0), side - 1),
            min(max(int((x / FRAME + 0.5) * side), 0), side - 1),
        )
        if size > 0 and counts[row * side + column]:
            if points[FLIPPED, at] > 0:
                on_outline += size * size
                out[NEAR_OUTLINE] += agreements[at]
                out[SURROUNDINGS] += (
                    size
                    * size
                    * _step_across(greys, chroma, pose, x, y, points[ACROSS, at] / size, points[DOWN, at] / size)
                )
            else:
                within += size * size
                out[NEAR_EDGES] += agreements[at]
    out[NEAR_OUTLINE] /= on_outline
    out[SURROUNDINGS] /= on_outline
    out[NEAR_EDGES] /= within


@kernel
def _check(
    templates: Templates,
    views: np.ndarray,
    poses: np.ndarray,
    layer: FeatureLayer,
    free: np.ndarray,
    side: int,
    measures: np.ndarray,
    lighting: np.ndarray,
    evidence: np.ndarray,
) -> None:
    work = np.zeros((N_ROWS, side * side), np.float32)
    for index in range(len(views)):
        view, odds, out = views[index], evidence[index % len(evidence)], measures[index]
        region, slopes = templates.regions[view], templates.slopes[view]
        look_through(layer, free, poses[index], region, side, work)
        turn_edges(poses[index], region, templates.edges[view], work)
        _weigh_edges(work, side, odds, out)
        lighting[index, 0], lighting[index, 1] = _weigh_greys(
            templates.greys[view], slopes, layer.noise, work, odds, out
        )
        if layer.chroma.size and templates.chroma.size:
            _weigh_colours(templates.chroma[view], slopes, work, odds, out)
        _sum_up(region, work, side, odds, out)
        _weigh_points(templates.points[view], poses[index], layer, side, work[ROW_COUNTS], out)
