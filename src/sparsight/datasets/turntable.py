"""A small renderer: shaded grey views of a mesh on a turntable."""

import numpy as np

from sparsight._core.compute.compilation import kernel
from sparsight.datasets.image_set import ImageSet
from sparsight.datasets.solids import Mesh, rotation
from sparsight.datasets.toys import TOYS

_ELEVATION = 20.0  # degrees by which the camera looks down
_FILL = 0.94  # the share of the frame that an object's widest view takes
_KEY_LIGHT, _FILL_LIGHT, _HIGHLIGHT = (
    np.array(direction) / np.linalg.norm(direction) for direction in ((-0.5, 0.6, 0.65), (0.8, 0, 0.5), (-0.3, 0.35, 1))
)


def make_objects(n_views: int = 180, size: int = 64) -> ImageSet:
    """Render ten toys on black, each in `n_views` equal steps of a full turn. Labels are their names.

    Parameters
    ----------
    n_views : int, default=180
        The views of each toy.
    size : int, default=64
        The pixels along each side.

    Returns
    -------
    ImageSet
        With every field.

    Examples
    --------
    >>> from sparsight.datasets import make_objects
    >>> make_objects(n_views=2, size=32).images.shape
    (20, 32, 32)
    """
    if n_views < 1 or size < 1:
        raise ValueError("n_views and size must be at least 1.")
    angles = np.arange(n_views) * 360 / n_views
    images, masks = zip(*(render_views(toy(), angles, size) for toy in TOYS), strict=True)
    return ImageSet(
        images=np.concatenate(images),
        labels=np.repeat([toy.__name__ for toy in TOYS], n_views),
        poses=np.tile(np.arange(n_views), len(TOYS)),
        angles=np.tile(angles, len(TOYS)),
        masks=np.concatenate(masks),
    )


def render_views(mesh: Mesh, angles: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Images and masks, drawn at twice the size and averaged so that edges are smooth."""
    points = _fit_in_frame(mesh.points).T * size
    images, masks = np.empty((len(angles), size, size), np.uint8), np.empty((len(angles), size, size), bool)
    for view, angle in enumerate(angles):
        camera = rotation("x", _ELEVATION) @ rotation("y", angle)
        x, y, depth = camera @ points
        canvas, nearest = np.zeros((2 * size, 2 * size)), np.full((2 * size, 2 * size), -np.inf)
        draw_triangles(size - 0.5 + x, size - 0.5 - y, depth, _shade(mesh, camera), mesh.triangles, canvas, nearest)
        masks[view] = _halve((canvas > 0).astype(np.uint8)) >= 0.5
        images[view] = np.rint(255 * _halve(canvas)) * masks[view]
    return images, masks


def _fit_in_frame(points: np.ndarray) -> np.ndarray:
    """Centre and scale the points so that they stay within ±_FILL from every direction."""
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    radius = np.hypot(points[:, 0], points[:, 2])
    tilt = np.radians(_ELEVATION)
    height, sway = points[:, 1] * np.cos(tilt), radius * np.sin(tilt)
    top, bottom = (height + sway).max(), (height - sway).min()
    points[:, 1] -= (top + bottom) / 2 / np.cos(tilt)
    return points * _FILL / max(radius.max(), (top - bottom) / 2)


def _shade(mesh: Mesh, camera: np.ndarray) -> np.ndarray:
    """Brightness at each point: ambient light, two lamps that move with the camera, and a highlight."""
    key, fill, gloss = np.maximum(np.array([_KEY_LIGHT, _FILL_LIGHT, _HIGHLIGHT]) @ camera @ mesh.normals.T, 0)
    for _ in range(4):
        gloss *= gloss
    return np.clip(mesh.greys * (0.26 + 0.62 * key + 0.2 * fill) + 0.12 * gloss, 0.1, 1)


def _halve(canvas: np.ndarray) -> np.ndarray:
    rows = canvas[::2] + canvas[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4


@kernel
def draw_triangles(
    x: np.ndarray,
    y: np.ndarray,
    depth: np.ndarray,
    shade: np.ndarray,
    triangles: np.ndarray,
    canvas: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Paint the triangles that face the camera, where they are nearer than `nearest`. They must lie in the canvas."""
    for triangle in range(triangles.shape[0]):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        bx, by, cx, cy = x[b] - x[a], y[b] - y[a], x[c] - x[a], y[c] - y[a]
        area = bx * cy - cx * by
        if area > -1e-12:  # y runs downward, so a triangle that faces us has a negative area
            continue
        for row in range(int(min(y[a], y[b], y[c]) + 1), int(max(y[a], y[b], y[c]) + 1)):
            for column in range(int(min(x[a], x[b], x[c]) + 1), int(max(x[a], x[b], x[c]) + 1)):
                px, py = column - x[a], row - y[a]
                of_b, of_c = (px * cy - cx * py) / area, (bx * py - px * by) / area
                of_a = 1 - of_b - of_c
                here = of_a * depth[a] + of_b * depth[b] + of_c * depth[c]
                if min(of_a, of_b, of_c) > -1e-9 and here > nearest[row, column]:
                    nearest[row, column] = here
                    canvas[row, column] = of_a * shade[a] + of_b * shade[b] + of_c * shade[c]
