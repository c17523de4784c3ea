"""Moving pixels between a view's frame and a picture."""

import math
from collections.abc import Sequence

import numpy as np

from sparsight.jit import kernel
from sparsight.objects.edges import FRAME
from sparsight.objects.pictures import as_floats


def frame_to_picture(pose: Sequence[float] | np.ndarray, level: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    """The 3x3 map of (x, y, 1), measured from the corners, from the frame to a picture of `shape`.

    The view has `pose` in a copy of the picture that is of shape `level`.
    """
    y, x, log_scale, tilt = pose
    along, across = math.exp(log_scale) * math.cos(tilt), math.exp(log_scale) * math.sin(tilt)
    half = FRAME / 2
    to_level = [[along, -across, x + 0.5 - half * (along - across)], [across, along, y + 0.5 - half * (along + across)]]
    return np.array([*to_level, [0, 0, 1]]) * [[shape[1] / level[1]], [shape[0] / level[0]], [1]]


def warp(pixels: np.ndarray, shape: Sequence[int], to_source: np.ndarray) -> np.ndarray:
    """A float picture of `shape` whose point p shows `pixels` at `to_source` @ p, and 0 outside them."""
    if pixels.ndim == 3:
        return np.dstack([warp(pixels[..., channel], shape, to_source) for channel in range(pixels.shape[2])])
    warped = np.zeros(shape[:2], np.float32)
    _interpolate(np.array(as_floats(pixels), order="C"), to_source, warped)
    return warped


@kernel
def _interpolate(source: np.ndarray, to_source: np.ndarray, warped: np.ndarray) -> None:
    """Bilinear. On pictures this small, Pillow's and SciPy's take several times as long."""
    height, width = source.shape
    for row in range(warped.shape[0]):
        first_x = to_source[0, 0] * 0.5 + to_source[0, 1] * (row + 0.5) + to_source[0, 2]
        first_y = to_source[1, 0] * 0.5 + to_source[1, 1] * (row + 0.5) + to_source[1, 2]
        for column in range(warped.shape[1]):
            x, y = first_x + to_source[0, 0] * column, first_y + to_source[1, 0] * column
            if 0 <= x < width and 0 <= y < height:
                x, y = max(x - 0.5, 0.0), max(y - 0.5, 0.0)
                left, top = int(x), int(y)
                right, low = min(left + 1, width - 1), min(top + 1, height - 1)
                upper = source[top, left] + (x - left) * (source[top, right] - source[top, left])
                lower = source[low, left] + (x - left) * (source[low, right] - source[low, left])
                warped[row, column] = upper + (y - top) * (lower - upper)
