"""Matched filters: views as grids of pooled features, whitened so that what all pictures share counts for little."""

import math

import numpy as np
from scipy import linalg

from sparsight.objects.matcher.features import CELL, CHANNELS, CHROMA_UNIT
from sparsight.objects.matcher.sampling import CORE, EDGE_UNIT, OUTSIDE
from sparsight.objects.matcher.verify import Templates

_SIGN_ON_RIM = 0.5  # the outline's contrast may flip on another background
_BLUR = 2.0  # pixels: the pooling window, and the shifts between one cell and the next


def feature_maps(templates: Templates, rows: np.ndarray | slice, means: np.ndarray) -> np.ndarray:
    """(channels, views, pixels) features less their `means` in clutter, and 0 outside the views."""
    regions = templates.regions[rows]
    a, b = templates.edges[rows].swapaxes(0, 1) * np.float32(1 / EDGE_UNIT)
    is_core = regions == CORE
    sign = np.where(is_core, np.float32(1), np.float32(_SIGN_ON_RIM))
    maps = [sign * a, sign * b, a * a - b * b, 2 * a * b]
    if len(means) > len(maps):
        maps.append((a * a + b * b - means[len(maps)]) * (regions != OUTSIDE))
    if len(means) == CHANNELS:
        maps += list(templates.chroma[rows].swapaxes(0, 1) * np.float32(1 / CHROMA_UNIT) * is_core)
    return np.array(maps, np.float32)


def pooling(side: int, turn: float, jitter: float) -> np.ndarray:
    """The (cells, pixels) weights that pool a view, `side` pixels wide and turned, over an upright grid.

    The weights spread with the distance from the centre, by `jitter`, for errors in scale and turn.
    """
    places = np.arange(side, dtype=np.float32) - (side - 1) / 2
    y, x = (part.reshape(-1, 1) for part in np.meshgrid(*[places.reshape(-1, CELL).mean(axis=1)] * 2, indexing="ij"))
    cos, sin = math.cos(turn), math.sin(turn)
    variances = _BLUR**2 + jitter**2 * (x * x + y * y)
    across, down = (
        np.exp(-0.5 * (places - centre) ** 2 / variances) for centre in (cos * x + sin * y, cos * y - sin * x)
    )
    weights = (down[:, :, None] * across[:, None, :]).reshape(len(x), -1) / (2 * np.float32(np.pi) * variances)
    return np.where(weights > 1e-7, weights, 0)  # denormal numbers would slow the products


def grids_of(maps: np.ndarray, weights: np.ndarray, turn: float = 0.0) -> np.ndarray:
    """(views, cells, channels) pooled features of views that are turned clockwise by `turn`."""
    grids = np.moveaxis((maps.reshape(-1, maps.shape[2]) @ weights.T).reshape(*maps.shape[:2], -1), 0, 2).copy()
    for first, angle in ((0, turn), (2, 2 * turn)):
        cos, sin = math.cos(angle), math.sin(angle)
        grids[..., first : first + 2] = grids[..., first : first + 2] @ np.array([[cos, sin], [-sin, cos]], np.float32)
    return grids


def whitener(samples: np.ndarray, side: int, ridge: float) -> np.ndarray:
    """The lower Cholesky factor of the second moments of windows `side` cells wide, from (n, h, w, channels) grids.

    The moments are taken to depend only on the offset between two cells, which needs far fewer samples.
    """
    count, height, width, channels = samples.shape
    spectra = np.fft.rfft2(samples, (height + side, width + side), axes=(1, 2)).transpose(1, 2, 3, 0)
    by_offset = np.fft.irfft2(spectra @ spectra.conj().swapaxes(2, 3), (height + side, width + side), axes=(0, 1))
    rows, columns = np.divmod(np.arange(side * side), side)
    moments = by_offset[rows[:, None] - rows, columns[:, None] - columns].transpose(0, 2, 1, 3)
    moments = moments.reshape(side * side * channels, -1).astype(np.float32) / (count * height * width)
    moments[np.diag_indices_from(moments)] += ridge * moments.diagonal().mean() + 1e-6
    return linalg.cholesky(moments, lower=True, check_finite=False)


def whitened(grids: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Rows of unit length, in the space where clutter has unit variance in every direction."""
    rows = linalg.solve_triangular(factor, grids.reshape(len(grids), -1).T, lower=True, check_finite=False).T
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)


def as_filters(rows: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Whitened rows as filters for plain features."""
    filters = linalg.solve_triangular(factor, rows.T, lower=True, trans="T", check_finite=False).T
    return np.ascontiguousarray(filters, np.float32)
