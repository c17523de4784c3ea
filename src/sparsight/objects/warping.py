"""Moving pixels between a view's frame and a picture."""

import math
from collections.abc import Sequence

import numpy as np

from sparsight._core.compute.compilation import kernel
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


def inverse(to_source: np.ndarray) -> np.ndarray:
    """The reverse of such a map, in a fraction of `numpy.linalg.inv`'s time."""
    (a, b, x), (c, d, y), _ = to_source.tolist()
    area = a * d - b * c
    return np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y], [0, 0, area]]) / area


def warp(pixels: np.ndarray, shape: Sequence[int], to_source: np.ndarray) -> np.ndarray:
    """A float picture of `shape` whose point p shows `pixels` at `to_source` @ p, and 0 outside them."""
    source = np.array(as_floats(pixels).reshape(*pixels.shape[:2], -1), order="C")
    warped = np.zeros((*shape[:2], source.shape[2]), np.float32)
    _interpolate(source, to_source, warped)
    return warped if pixels.ndim == 3 else warped[..., 0]


@kernel
def _interpolate(source: np.ndarray, to_source: np.ndarray, warped: np.ndarray) -> None:
    """Bilinear. On pictures this small, Pillow's and SciPy's take several times as long."""
    height, width, channels = source.shape
    for row in range(warped.shape[0]):
        first_x = to_source[0, 0] * 0.5 + to_source[0, 1] * (row + 0.5) + to_source[0, 2]
        first_y = to_source[1, 0] * 0.5 + to_source[1, 1] * (row + 0.5) + to_source[1, 2]
        for column in range(warped.shape[1]):
            x, y = first_x + to_source[0, 0] * column, first_y + to_source[1, 0] * column
            if 0 <= x < width and 0 <= y < height:
                x, y = max(x - 0.5, 0.0), max(y - 0.5, 0.0)
                left, top = np.uint32(x), np.uint32(y)  # unsigned, to spare the test for a negative index
                right, low = np.uint32(min(int(x) + 1, width - 1)), np.uint32(min(int(y) + 1, height - 1))
                across, down = np.float32(x - left), np.float32(y - top)
                for at in range(channels):
                    upper = source[top, left, at] + across * (source[top, right, at] - source[top, left, at])
                    lower = source[low, left, at] + across * (source[low, right, at] - source[low, left, at])
                    warped[row, column, at] = upper + down * (lower - upper)
