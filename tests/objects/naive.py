"""Slow and obvious twins of the matcher's kernels."""

import numpy as np
from scipy import ndimage

from sparsight.objects.matcher.sampling import CORE, OUTSIDE

LUMA = np.array([0.299, 0.587, 0.114])


def colours(rgb):
    """The grey levels, the two colour differences as stored for gradients, and the same as shares of brightness."""
    luma = rgb @ LUMA
    differences = np.moveaxis(rgb[..., [0, 2]] - luma[..., None], 2, 0)
    return np.floor(luma + 0.5), np.floor(differences / 2 + 128), np.trunc(127 * differences / (rgb.max(axis=2) + 30.0))


def derivatives(plane):
    weights = np.outer([0.06, 0.38, 0.06], [-1, 0, 1])
    return np.array([ndimage.correlate(plane.astype(float), one) for one in (weights, weights.T)])


def gradient(grey, differences, noise):
    """In units of half an edge."""
    total, inner = derivatives(grey), grey[1:-1, 1:-1].astype(float)
    for plane in differences:
        more = derivatives(plane)
        total += np.where((total * more).sum(axis=0) >= 0, 0.9, -0.9) * more
    extent = max(np.ptp(inner), 30)
    around = ndimage.maximum_filter(grey.astype(float), 5)
    faint = 0.03 * (around - inner.min() + 0.08 * extent).clip(0, 0.7 * extent)
    total /= np.sqrt(faint**2 + (0.8 * 255 * noise) ** 2 + 0.1)
    return np.pad(total[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1)))


def edges(stored):
    return stored / np.sqrt(np.square(stored, dtype=float).sum(axis=0) + 64**2)


def pooled(layer):
    a, b = edges(layer.gradient)
    maps = np.pad([a, b, a * a - b * b, 2 * a * b, a * a + b * b, *layer.chroma / 127], ((0, 0), (2, 8), (2, 8)))
    taps = np.exp(-0.5 * ((np.arange(8) - 3.5) / 1.6) ** 2)
    window = np.outer(taps, taps) / taps.sum() ** 2
    rows, columns = (range(0, side - 3, 4) for side in a.shape)
    return np.array([[(maps[:, y : y + 8, x : x + 8] * window).sum(axis=(1, 2)) for x in columns] for y in rows])


def placed(pose, x, y):
    across, down, depth = pose @ np.array([x, y, np.ones_like(x)])
    return across / depth, down / depth


def agreement(points, stored, pose):
    """For a similarity that keeps the points inside the picture."""
    x, y = np.rint(placed(pose, *points[:2])).astype(int)
    turn = pose[:2, :2] / np.hypot(*pose[0, :2])
    dots, halves = (turn @ points[2:4] * edges(stored[:, y, x])).sum(axis=0), np.square(points[2:4]).sum(axis=0) / 2
    return (np.maximum(dots, -dots * points[4]) - halves).reshape(-1, 8).sum(axis=1).clip(0).sum() / halves.sum()


def evidence(templates, view, layer, pose, gain, offset):
    """The check of a grey view under a similarity that keeps it inside the picture, given the lighting."""
    x, y = placed(pose, *(np.indices((64, 64)).reshape(2, -1)[::-1] - 31.5))
    grey, *seen = (ndimage.map_coordinates(one.astype(float), [y, x], order=1) for one in (layer.grey, *layer.gradient))
    counts, core = templates.regions[view] != OUTSIDE, templates.regions[view] == CORE
    own, other = templates.edges[view] / 127, edges(pose[:2, :2].T / np.hypot(*pose[0, :2]) @ seen)
    chance = 0.5 * np.einsum("ip,ij,jp->p", own, other[:, core] @ other[:, core].T / core.sum(), own)
    dots, size = (own * other).sum(axis=0), np.square(own).sum(axis=0)
    within = np.maximum(dots - 0.25 * (size + np.square(other).sum(axis=0)) - chance, -0.3)
    by_edge = 6 * np.where(core, within, 0.7 * (np.abs(dots) - 0.45 * size - chance))
    scale = np.clip(gain, 0.5, 1.5) * (0.015 + 0.6 * layer.noise + 0.1 * templates.slopes[view] / 255)
    misses = np.abs(grey / 255 - (gain * templates.greys[view] / 255 + offset).clip(0, 1)) / scale
    by_grey = (layer.grey_surprise[(grey / 8).astype(int)] - misses - np.log(2 * scale)).clip(-2, 4)
    return (counts * by_edge + core * by_grey).reshape(64, 64)


def peaks(series, width, waves):
    """The (view, row, column) of each local maximum of the best turn's response, with that response."""
    best = np.einsum("tvw,ta->vwa", series, waves).max(axis=2).reshape(series.shape[1], -1, width)
    return {(*at,): best[*at] for at in np.argwhere(best == ndimage.maximum_filter(best, (1, 3, 3))).tolist()}
