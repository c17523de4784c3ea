"""Poses: 3x3 homographies from a view's frame to a picture.

Frame coordinates run from −32 to 32, with x to the right and y down. In a picture, pixel centres are whole numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sparsight.objects.pictures import FRAME

_SAME_CENTRE, _SAME_SIZE = 0.2, 0.3  # in frames, and |log| of the ratio


class Candidates(NamedTuple):
    """Each says that a stored view lies in a pose."""

    views: np.ndarray  # (n,) int64
    poses: np.ndarray  # (n, 3, 3) float64

    def take(self, rows: ArrayLike) -> "Candidates":
        chosen = np.asarray(rows)
        return Candidates(self.views[chosen], self.poses[chosen])

    @staticmethod
    def join(parts: Sequence["Candidates"]) -> "Candidates":
        return Candidates(*map(np.concatenate, zip(NO_CANDIDATES, *parts, strict=True)))


NO_CANDIDATES = Candidates(np.zeros(0, np.int64), np.zeros((0, 3, 3)))


def similarities(x: ArrayLike, y: ArrayLike, scale: ArrayLike = 1.0, turn: ArrayLike = 0.0) -> np.ndarray:
    """Poses that put the frame's centre at (x, y), scaled, and turned clockwise by `turn` radians."""
    poses = np.zeros((*np.broadcast(x, y, scale, turn).shape, 3, 3))
    poses[..., 0, 0] = poses[..., 1, 1] = np.cos(turn) * scale
    poses[..., 1, 0] = np.sin(turn) * scale
    poses[..., 0, 1] = -poses[..., 1, 0]
    poses[..., 0, 2], poses[..., 1, 2], poses[..., 2, 2] = x, y, 1
    return poses


def centred(shape: Sequence[int], scale: float) -> np.ndarray:
    """The upright pose in the middle of a picture of `shape`."""
    return np.array([[scale, 0, (shape[1] - 1) / 2], [0, scale, (shape[0] - 1) / 2], [0, 0, 1.0]])


def filling(side: int) -> np.ndarray:
    """The pose in which the frame fills a square picture."""
    return centred((side, side), side / FRAME)


def resizing(source: Sequence[int], target: Sequence[int]) -> np.ndarray:
    """The map from a picture of shape `source` to its copy of shape `target`."""
    across, down = target[1] / source[1], target[0] / source[0]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def inverse(pose: np.ndarray) -> np.ndarray:
    return cv2.invert(pose)[1]


def project(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where (..., k, 2) points land under (..., 3, 3) poses."""
    placed = points @ poses[..., :2].swapaxes(-1, -2) + poses[..., None, :, 2]
    return placed[..., :2] / placed[..., 2:]


def linear_parts(poses: np.ndarray) -> np.ndarray:
    """Each pose's 2x2 derivative at the frame's centre."""
    poses = poses / poses[..., 2:, 2:]
    return poses[..., :2, :2] - poses[..., :2, 2:] * poses[..., 2:, :2]


def likeness_to_similarity(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest similarity as a complex number (scale and turn), and how far each pose is squashed, from 0 to 1."""
    linear = linear_parts(poses)
    a, b, c, d = linear[..., 0, 0], linear[..., 0, 1], linear[..., 1, 0], linear[..., 1, 1]
    similarity = (a + d + 1j * (c - b)) / 2
    return similarity, np.hypot(a - d, b + c) / 2 / np.maximum(np.abs(similarity), 1e-9)


def scales(poses: np.ndarray) -> np.ndarray:
    """Picture pixels for each frame pixel."""
    return np.abs(likeness_to_similarity(poses)[0])


def are_at(poses: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Which poses lie about where `pose` does, and are about as large."""
    sizes, size = np.maximum(scales(poses), 1e-6), max(float(scales(pose)), 1e-6)
    distances = np.linalg.norm(poses[:, :2, 2] / poses[:, 2:, 2] - pose[:2, 2] / pose[2, 2], axis=1)
    return (distances < _SAME_CENTRE * FRAME * size) & (np.abs(np.log(sizes / size)) < _SAME_SIZE)


def pull(pixels: np.ndarray, to_source: np.ndarray, shape: Sequence[int], repeat_edge: bool = False) -> np.ndarray:
    """A picture of `shape` whose point p shows `pixels` at `to_source` @ p. Beyond them it is 0, or their edge."""
    border = cv2.BORDER_REPLICATE if repeat_edge else cv2.BORDER_CONSTANT
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(pixels, to_source, (shape[1], shape[0]), flags=flags, borderMode=border)
