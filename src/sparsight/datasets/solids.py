"""Triangle meshes of simple solids. x points forward, y up and z to the side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

Point = Sequence[float]
_AROUND = np.linspace(0, 2 * np.pi, 21)


@dataclass(frozen=True)
class Mesh:
    points: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3), unit length, outward
    greys: np.ndarray  # (n,) the paint, from 0 to 1
    triangles: np.ndarray  # (m, 3) numbers of points, anticlockwise when seen from outside

    def at(self, x: float, y: float, z: float = 0.0) -> Self:
        return replace(self, points=self.points + np.array([x, y, z]))

    def turned(self, axis: str, degrees: float) -> Self:
        """Turned about an axis through the origin."""
        matrix = rotation(axis, degrees).T
        return replace(self, points=self.points @ matrix, normals=self.normals @ matrix)

    def paired(self) -> "Mesh":
        """This solid and its mirror image on the other side."""
        flip = np.array([1, 1, -1])
        return join(self, Mesh(self.points * flip, self.normals * flip, self.greys, self.triangles[:, ::-1]))


def rotation(axis: str, degrees: float) -> np.ndarray:
    first, second = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}[axis]
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = np.cos(np.radians(degrees))
    matrix[second, first] = np.sin(np.radians(degrees))
    matrix[first, second] = -matrix[second, first]
    return matrix


def join(*parts: Mesh) -> Mesh:
    starts = np.cumsum([0, *(len(part.points) for part in parts[:-1])])
    return Mesh(
        np.concatenate([part.points for part in parts]),
        np.concatenate([part.normals for part in parts]),
        np.concatenate([part.greys for part in parts]),
        np.concatenate([part.triangles + start for part, start in zip(parts, starts, strict=True)]),
    )


def ball(x: float, y: float, z: float, grey: float) -> Mesh:
    """An ellipsoid with these half-widths."""
    latitude = np.linspace(-np.pi / 2, np.pi / 2, 13)
    return _surface(_revolve(np.cos(latitude), np.sin(latitude)) * np.array([x, y, z]), grey)


def block(x: float, y: float, z: float, grey: float) -> Mesh:
    """A box with these half-widths."""
    return plate([(-x, -y), (x, -y), (x, y), (-x, y)], z, grey)


def plate(outline: Sequence[Point], half_depth: float, grey: float) -> Mesh:
    """A convex outline in x and y, listed anticlockwise, given depth along z."""
    front, back = (np.array([(x, y, z) for x, y in outline]) for z in (half_depth, -half_depth))
    walls = [np.array([back[at - 1], back[at], front[at], front[at - 1]]) for at in range(len(outline))]
    return join(*(_face(corners, grey) for corners in (front, back[::-1], *walls)))


def lathe(profile: Sequence[Point], grey: float) -> Mesh:
    """(radius, height) pairs from the bottom up, turned about y. A repeated pair makes a sharp edge."""
    radii, heights = np.array(profile, dtype=float).T
    return _surface(_revolve(radii, heights), grey)


def drum(radius: float, half_height: float, grey: float) -> Mesh:
    """An upright cylinder."""
    low, high = (radius, -half_height), (radius, half_height)
    return lathe([(0, -half_height), low, low, high, high, (0, half_height)], grey)


def tube(controls: Sequence[Point], first_radius: float, last_radius: float, grey: float) -> Mesh:
    """A tapering tube along the Bézier curve of control points in x and y."""
    along = np.linspace(0, 1, 2 if len(controls) == 2 else 12)[:, None, None]
    curve = np.array([(x, y, 0.0) for x, y in controls])[None]
    while curve.shape[1] > 1:  # de Casteljau's construction
        curve = (1 - along) * curve[:, :-1] + along * curve[:, 1:]
    across = np.cross(_unit(np.gradient(curve, axis=0)), [0, 0, 1])
    ring = np.cos(_AROUND[::2, None]) * across + np.sin(_AROUND[::2, None]) * np.array([0, 0, -1])
    rings = curve + (first_radius + along * (last_radius - first_radius)) * ring
    first_cap, last_cap = (np.broadcast_to(curve[end], ring.shape[1:])[None] for end in (0, -1))
    return _surface(np.concatenate([first_cap, rings[:1], rings, rings[-1:], last_cap]), grey)


def _revolve(radii: np.ndarray, heights: np.ndarray) -> np.ndarray:
    x, z = np.outer(radii, np.cos(_AROUND)), np.outer(radii, -np.sin(_AROUND))
    return np.stack([x, np.broadcast_to(heights[:, None], x.shape), z], axis=-1)


def _face(corners: np.ndarray, grey: float) -> Mesh:
    normal = _unit(np.cross(corners[1] - corners[0], corners[2] - corners[1]))
    fan = np.array([(0, at, at + 1) for at in range(1, len(corners) - 1)])
    return Mesh(corners, np.tile(normal, (len(corners), 1)), np.full(len(corners), grey), fan)


def _surface(rings: np.ndarray, grey: float) -> Mesh:
    """A smooth skin over closed rings of points, each of whose last point repeats its first."""
    points = rings[:, :-1].reshape(-1, 3)
    here = np.arange(len(points)).reshape(len(rings), -1)
    beside = np.roll(here, -1, axis=1)
    halves = [(here[:-1], beside[:-1], beside[1:]), (here[:-1], beside[1:], here[1:])]
    triangles = np.concatenate([np.stack(half, axis=-1).reshape(-1, 3) for half in halves])
    first, second, third = points[triangles.T]
    areas = np.cross(second - first, third - first)
    normals = np.zeros_like(points)
    np.add.at(normals, triangles, areas[:, None])
    return Mesh(points, _unit(normals), np.full(len(points), grey), triangles[np.linalg.norm(areas, axis=1) > 1e-9])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
