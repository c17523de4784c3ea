"""Proposing poses for textured objects, however much is hidden: OpenCV's SIFT features that agree on a homography."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy import linalg

from sparsight._core.compute.compilation import helper, kernel
from sparsight.objects import pictures
from sparsight.objects.matcher import poses
from sparsight.objects.matcher.poses import Candidates
from sparsight.objects.matcher.refine import N_TERMS, add_equation, changed, solve
from sparsight.objects.matcher.scene import Scene
from sparsight.objects.pictures import FRAME
from sparsight.objects.views import Views

_VIEW_SIDE = 192  # pixels at which a view's features are found; SIFT doubles them
_FEATURES_PER_VIEW = 250
_MOST_SLANTED_VIEWS = 12  # so few views can afford features as seen from 60° aside, too
_SLANT, _SLANT_DIRECTIONS = 2.0, 4
_CONTRAST = 0.02
_FINE_PIXELS, _MOST_PIXELS = 140_000, 2_000_000  # a scene is halved, but is kept between these sizes
_PIXELS_PER_FEATURE = 100
_COMPONENTS = 48
_NEIGHBOURS = 3  # matches kept for each feature of the scene, since look-alikes share features
_NEAREST_RATIO, _DISTANCE_RATIO = 0.93, 0.85  # of a match to the nearest feature that is not kept
_QUERIES_AT_ONCE = 256
_FEWEST_MATCHES = 3
_MOST_TURN, _MOST_GROWTH = math.radians(35), 1.7  # between the poses that two matches of one object imply
_LEAST_MISS, _MISS_PER_DISTANCE = 2.0, (0.3, 0.15, 0.06, 0.03)  # in frame pixels, for each round of growing a group
_STIFFNESS = np.array([1e-4, 1e-4, 0.003, 0.003, 0.1, 0.1, 0.5, 0.5])  # of each term of a pose, in matches


class _Features(NamedTuple):
    places: np.ndarray  # (n, 3, 3): from a feature's own upright unit square to the picture, or to the frame
    descriptors: np.ndarray  # (n, 128), of unit length


def _detect(grey: np.ndarray, mask: np.ndarray | None, most: int, to_target: np.ndarray) -> _Features:
    found, descriptors = cv2.SIFT.create(most, contrastThreshold=_CONTRAST).detectAndCompute(grey, mask)
    x, y, size, angle = np.reshape([(*one.pt, one.size, one.angle) for one in found], (-1, 4)).T
    counts = np.zeros((0, 128), np.float32) if descriptors is None else descriptors
    roots = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))  # RootSIFT
    return _Features(to_target @ poses.similarities(x, y, size, np.radians(angle)), roots)


def _features_of_view(views: Views, view: int, slanted: bool) -> _Features:
    pixels, mask = views.finest(view)
    grey = pictures.shrunk(pictures.with_channels(pixels, False), _VIEW_SIDE)
    inside = (pictures.resize(mask, grey.shape) > 0.5).view(np.uint8)
    to_frame = poses.inverse(poses.filling(len(grey)))
    found = [_detect(grey, inside, _FEATURES_PER_VIEW, to_frame)]
    for direction in range(_SLANT_DIRECTIONS * slanted):
        side = round(math.sqrt(2) * len(grey))
        turned = poses.similarities(
            (side - 1) / 2, (side - 1) / 2, len(grey) / FRAME, math.pi * direction / _SLANT_DIRECTIONS
        )
        parts = (
            poses.pull(part, poses.inverse(turned @ to_frame), (side, side), part is grey) for part in (grey, inside)
        )
        narrow = (side, round(side / _SLANT))
        seen, where = (cv2.resize(part, narrow[::-1], interpolation=cv2.INTER_AREA) for part in parts)
        found.append(
            _detect(seen, where, _FEATURES_PER_VIEW, poses.inverse(poses.resizing((side, side), narrow) @ turned))
        )
    return _Features(*map(np.concatenate, zip(*found, strict=True)))


class KeypointIndex:
    """The features of some views."""

    def __init__(self, views: Views, chosen: np.ndarray) -> None:
        found = [_features_of_view(views, view, len(chosen) <= _MOST_SLANTED_VIEWS) for view in chosen.tolist()]
        self.views = np.repeat(chosen, [len(one.places) for one in found])
        places, descriptors = map(np.concatenate, zip(*found, strict=True))
        self.from_frame, self.centres = np.linalg.inv(places), np.ascontiguousarray(places[:, :2, 2])
        self.axes = np.ascontiguousarray(linalg.eigh(descriptors.T @ descriptors)[1][:, -_COMPONENTS:])
        self.descriptors = self._reduced(descriptors)

    def _reduced(self, descriptors: np.ndarray) -> np.ndarray:
        reduced = descriptors @ self.axes
        return reduced / np.maximum(np.linalg.norm(reduced, axis=1, keepdims=True), 1e-6)

    def propose(self, scene: Scene) -> tuple[Candidates, np.ndarray]:
        """Poses in the scene, and the number of matches that agree on each."""
        if len(self.views) <= _NEIGHBOURS:
            return poses.NO_CANDIDATES, np.zeros(0)
        area = math.prod(scene.shape)
        level = int(np.abs(np.log(area * scene.zooms**2 / np.clip(area / 4, _FINE_PIXELS, _MOST_PIXELS))).argmin())
        grey = scene.layer(level).grey
        seen = _detect(grey, None, 100 + grey.size // _PIXELS_PER_FEATURE, poses.inverse(scene.to_level(level)))
        queries = self._reduced(seen.descriptors)
        nearest, distances = (
            np.empty((len(queries), _NEIGHBOURS + 1), np.int64),
            np.empty((len(queries), _NEIGHBOURS + 1)),
        )
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            rows = slice(start, start + _QUERIES_AT_ONCE)
            _find_nearest(queries[rows] @ self.descriptors.T, nearest[rows], distances[rows])
        ratios = distances / np.maximum(distances[:, -1:], 1e-6)
        ratios[:, 0] *= _DISTANCE_RATIO / _NEAREST_RATIO  # agreement on a pose is the real test
        query, rank = np.nonzero(ratios < _DISTANCE_RATIO)
        order = np.lexsort((distances[query, rank], self.views[nearest[query, rank]]))
        query, feature = query[order], nearest[query, rank][order]
        implied, views = seen.places[query] @ self.from_frame[feature], self.views[feature]
        targets = np.ascontiguousarray(seen.places[query, :2, 2])
        placed, counts = _group_matches(
            views, self.centres[feature], targets, implied, poses.likeness_to_similarity(implied)[0]
        )
        return Candidates(views, placed).take(counts >= _FEWEST_MATCHES), counts[counts >= _FEWEST_MATCHES]


@kernel
def _find_nearest(cosines: np.ndarray, nearest: np.ndarray, distances: np.ndarray) -> None:
    """For each row, the columns of the largest cosines in order, and the distances that they stand for."""
    last = nearest.shape[1] - 1
    for row in range(len(cosines)):
        best, columns, values, least = distances[row], nearest[row], cosines[row], np.float32(-2)
        best.fill(least)
        for column in range(len(values)):
            if values[column] > least:
                at = last
                while at > 0 and best[at - 1] < values[column]:
                    best[at], columns[at] = best[at - 1], columns[at - 1]
                    at -= 1
                best[at], columns[at] = values[column], column
                least = np.float32(best[last])
        for at in range(last + 1):
            best[at] = math.sqrt(max(2 - 2 * best[at], 0))


@helper
def _miss_in_frame(pose: np.ndarray, x: float, y: float, seen_x: float, seen_y: float) -> tuple[float, float]:
    """How far the frame's point (x, y) would have to move for the pose to put it where it is seen."""
    a, b = pose[0, 0] - seen_x * pose[2, 0], pose[0, 1] - seen_x * pose[2, 1]
    c, d = pose[1, 0] - seen_y * pose[2, 0], pose[1, 1] - seen_y * pose[2, 1]
    right, down, area = seen_x * pose[2, 2] - pose[0, 2], seen_y * pose[2, 2] - pose[1, 2], a * d - b * c
    return (d * right - b * down) / area - x, (a * down - c * right) / area - y


@helper
def _distance_squared(points: np.ndarray, first: int, second: int) -> float:
    return (points[first, 0] - points[second, 0]) ** 2 + (points[first, 1] - points[second, 1]) ** 2


@helper
def _are_alike(first: complex, second: complex, distance_squared: float) -> bool:
    """Whether two matches have about the same scale and turn, and lie near enough to be on one object."""
    own, other = first.real**2 + first.imag**2, second.real**2 + second.imag**2
    dot = first.real * second.real + first.imag * second.imag
    is_sized = (
        (own < _MOST_GROWTH**2 * other) & (other < _MOST_GROWTH**2 * own) & (distance_squared < 2 * FRAME**2 * own)
    )
    return is_sized & (dot * abs(dot) > math.cos(_MOST_TURN) ** 2 * own * other)


@kernel
def _group_matches(
    views: np.ndarray, sources: np.ndarray, targets: np.ndarray, implied: np.ndarray, turns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Grow a pose from each match that no earlier one has used, and count its members. `views` is sorted.

    A match takes the point `sources` of a view's frame to `targets` in the scene, and alone implies a rough pose.
    `turns` are those poses' scales and turns, as complex numbers.
    """
    placed, counts, used = implied.copy(), np.zeros(len(views)), np.zeros(len(views), np.bool_)
    system, terms, members = np.empty((N_TERMS, N_TERMS + 1)), np.empty(N_TERMS), np.empty(len(views), np.int64)
    alike, first = np.empty(len(views) + 1, np.int64), 0
    for seed in range(len(views)):
        first, pose, count = first if views[first] == views[seed] else seed, placed[seed], 0
        if used[seed]:
            continue
        other, n_alike = first, 0
        while other < len(views) and views[other] == views[seed]:
            alike[n_alike] = other
            n_alike += _are_alike(turns[seed], turns[other], _distance_squared(targets, seed, other))
            other += 1
        for slack in _MISS_PER_DISTANCE:
            system.fill(0)
            count = distinct = 0
            for other in alike[:n_alike]:
                x, y = sources[other, 0], sources[other, 1]
                across, down = _miss_in_frame(pose, x, y, targets[other, 0], targets[other, 1])
                distance = math.sqrt(_distance_squared(sources, seed, other))
                miss = math.sqrt(across * across + down * down) / (_LEAST_MISS + slack * distance)
                if miss < 1:
                    add_equation(system, x, y, 1.0, 0.0, across, 1 - miss * miss)
                    add_equation(system, x, y, 0.0, 1.0, down, 1 - miss * miss)
                    members[count], count, distinct = other, count + 1, distinct + (distance > _LEAST_MISS)
            counts[seed] = distinct + 1
            if counts[seed] < _FEWEST_MATCHES:
                break
            for term in range(N_TERMS):
                system[term, term] += _STIFFNESS[term]
            solve(system, terms)
            changed(pose, terms, pose)
        for member in range(count if counts[seed] > _FEWEST_MATCHES else 0):
            used[members[member]] = True
    return placed, counts
