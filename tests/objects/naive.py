"""Slow, obvious twins of the object model's kernels."""

import numpy as np
from scipy import ndimage

from sparsight.objects.check import CORE, OUTSIDE


def edges(grey, faint):
    across = ndimage.correlate(grey.astype(float), np.outer([0.06, 0.38, 0.06], [-1, 0, 1]))
    along = ndimage.correlate(grey.astype(float), np.outer([-1, 0, 1], [0.06, 0.38, 0.06]))
    size = np.hypot(across, along)
    result = np.array([across / np.hypot(size, faint), along / np.hypot(size, faint), size])
    result[:, [0, -1]] = result[:, :, [0, -1]] = 0
    return result


def descriptors(edges, rows, columns):
    a, b = edges[:2]
    height, width = a.shape
    window = np.exp(-0.5 * ((np.arange(8) - 3.5) / 1.6) ** 2)
    window = np.outer(window, window) / window.sum() ** 2
    padded = np.pad([a, b, a * a - b * b, 2 * a * b], ((0, 0), (10, 10), (10, 10)))
    top, left = 8 + (height - 4 * rows) // 2, 8 + (width - 4 * columns) // 2
    result = np.zeros((rows, columns, 4))
    for row, column in np.ndindex(rows, columns):
        y, x = top + 4 * row, left + 4 * column
        result[row, column] = (padded[:, y : y + 8, x : x + 8] * window).sum(axis=(1, 2))
    return result


def drives(grid, shifts, favour, filters):
    padded = np.pad(grid.astype(np.int64), ((20, 20), (20, 20), (0, 0)))
    windows = [padded[20 + top : 36 + top, 20 + left : 36 + left].ravel() for top, left in shifts]
    return favour[:, None] * (windows @ filters.T.astype(np.int64))


def places(pose, down, right):
    y, x, log_scale, tilt = pose
    turned = (right + 1j * down) * np.exp(log_scale + 1j * tilt)
    return y + turned.imag, x + turned.real


def agreement(points, field, pose):
    y, x = places(pose, points[0], points[1])
    seen = field[
        np.rint(2 * y).astype(int).clip(0, len(field) - 1), np.rint(2 * x).astype(int).clip(0, field.shape[1] - 1)
    ]
    dots = (seen * points[2:4].T).sum(axis=1)
    groups = (np.where(points[4] < 0, np.abs(dots), dots) - points[5]).reshape(-1, 8).sum(axis=1)
    return groups.clip(0).sum() / points.shape[1] * (1 - pose[2] ** 2 - pose[3] ** 2)


def per_block(pixels):
    return pixels.reshape(16, 4, 16, 4).sum(axis=(1, 3))


def check(seen, view, region, hue, pose):
    """The evidence of each pixel, and the gain and offset."""
    y, x = places(pose, *(np.indices((64, 64)) - 31.5))
    near_y, near_x = y.clip(0, seen.grey.shape[0] - 1.001), x.clip(0, seen.grey.shape[1] - 1.001)
    grey = ndimage.map_coordinates(seen.grey, [near_y, near_x], order=1)
    inside = np.abs(y - near_y) + np.abs(x - near_x) < 0.5
    counts = inside * (region != OUTSIDE) * seen.free[near_y.astype(int), near_x.astype(int)]
    core, view = counts * (region == CORE), view / 255
    own, other = edges(view, max(0.02, seen.faint)), edges(grey, seen.faint)[:2]
    moments = np.einsum("ayx,byx,yx->ab", other, other, core) / core.sum()
    chance = np.einsum("ayx,ab,byx->yx", own[:2], moments, own[:2]) / 2
    dot, size, other_size = (own[:2] * other).sum(0), (own[:2] ** 2).sum(0), (other**2).sum(0)
    odds = 6 * core * np.maximum(dot - (size + other_size) / 4 - chance, -0.3)
    odds += 4.2 * (counts - core) * (np.abs(dot) - 0.45 * size - chance)

    trust = core * np.kron((0.04 * per_block(odds)).clip(0, 1), np.ones((4, 4)))
    tolerance = 0.015 + 0.6 * seen.noise + 0.2 * own[2]
    gain, offset = 1, 0
    for strictness in (0, 0.3, 1):
        root = np.sqrt(trust / (1 + strictness * ((grey - gain * view - offset) / tolerance) ** 2)).ravel()
        terms = np.vstack([np.c_[root * view.ravel(), root], [np.sqrt(2), 0], [0, np.sqrt(20)]])
        gain, offset = np.linalg.lstsq(terms, np.r_[root * grey.ravel(), np.sqrt(2), 0])[0]

    scale = np.clip(gain, 0.5, 1.5) * tolerance
    laplace = -np.abs(grey - (gain * view + offset).clip(0, 1)) / scale - 8 * np.tanh(np.log(2 * scale) / 8)
    odds += core * (laplace + seen.surprise[(grey * 31.99).astype(int)]).clip(-2, 4)
    if hue is not None:
        y, x = places(pose, *(4 * np.indices((16, 16)) - 30))
        there = seen.hue[np.rint(y).astype(int).clip(0, 63), np.rint(x).astype(int).clip(0, 63)]
        scale = 0.02 + gain * (0.15 * np.hypot(hue[..., 0], hue[..., 1]) + hue[..., 2])
        laplace = -np.abs(there[..., :2] - gain * hue[..., :2]).sum(axis=2) / scale - 2 * np.log(2 * scale)
        odds += core * np.kron((0.6 * (laplace + there[..., 2])).clip(-4, 1.5), np.ones((4, 4)))
    return odds, gain, offset
