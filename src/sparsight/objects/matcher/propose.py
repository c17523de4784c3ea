"""One pass over a scene: gather poses from the proposers, and keep those that pass ever closer checks."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from sparsight.objects.matcher import poses, scoring, sweep
from sparsight.objects.matcher.index import Index
from sparsight.objects.matcher.poses import Candidates
from sparsight.objects.matcher.refine import AFFINE, SIMILARITY, SUPPLE, climb, snap
from sparsight.objects.matcher.scene import Scene
from sparsight.objects.matcher.scoring import Rated
from sparsight.objects.matcher.verify import check
from sparsight.objects.pictures import FRAME

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_LEAST_FOR_KEYPOINTS = 96  # pixels along the scene's longer side
_KEYPOINT_POSES, _KEYPOINT_POSES_PER_MEGAPIXEL = 40, 100
_CLIMBED, _FEWEST_CLIMBED = 1.0, 24  # peaks at each level, for each pixel along the side of a square of its area
_CHECKED, _FEWEST_CHECKED = 0.25, 8  # the share of those that is checked roughly
_HIGH, _PIXELS_PER_PEAK, _CLEAR_AGREEMENT = 0.85, 100, 0.75
_CLOSE_SHARE = 0.2  # the share of those that is checked closely; all that seem likely are, too
_LIKELY = -1.0  # log-odds
_ROUGH_STEPS, _ROUGH_REACHES = np.array([3.0, 1.5]), np.array([1])
_CLOSE_STEPS, _CLOSE_REACHES = np.array([1.5]), np.array([2, 1])


def propose(index: Index, scene: Scene, number: int | None = None, mapper: Mapper = map) -> Rated:
    """Closely checked candidates from all over the scene, the likeliest first: of any class, or of class `number`."""
    free = scene.all_free()
    jobs = [partial(_from_sweep, index, scene, level, number, free) for level in range(1, len(scene.zooms))]
    for level in range(len(scene.zooms)):
        scene.pixels(level)  # the threads then only read what they share
    by_keypoints, *swept = mapper(lambda job: job(), [partial(_from_keypoints, index, scene, number), *jobs])
    rough = Rated.join(swept)
    count = max(math.ceil(_CLOSE_SHARE * len(rough.odds)), int((rough.odds > _LIKELY).sum()))
    found = Candidates.join([by_keypoints, rough.take(np.argsort(-rough.odds, kind="stable")[:count]).candidates])
    return look_closely(index, scene, found, free, mapper=mapper)


def look_closely(
    index: Index, scene: Scene, found: Candidates, free: np.ndarray, refine: bool = True, mapper: Mapper = map
) -> Rated:
    """The candidates checked at the frame's own size, the likeliest first."""
    levels = scene.levels_for(found.poses, FRAME)

    def at_level(level: int) -> Rated:
        views, placed = found.views[levels == level], scene.to_level(level) @ found.poses[levels == level]
        if refine:
            points, gradient = index.templates().points, scene.layer(level).gradient
            placed, _ = climb(points, views, placed, gradient, _CLOSE_STEPS, AFFINE)
            placed = snap(points, views, placed, gradient, _CLOSE_REACHES, SUPPLE)
        return _rated(index, scene, level, Candidates(views, placed), FRAME, free)

    rated = Rated.join(list(mapper(at_level, np.unique(levels).tolist())))
    rated = rated.take(rated.distinct())
    return rated.take(np.argsort(-rated.odds, kind="stable"))


def _from_keypoints(index: Index, scene: Scene, number: int | None) -> Candidates:
    if max(scene.shape) < _LEAST_FOR_KEYPOINTS:
        return poses.NO_CANDIDATES
    found, counts = index.keypoints.propose(scene)
    usable = np.isfinite(found.poses).all(axis=(1, 2)) & (number is None or index.views.classes[found.views] == number)
    most = _KEYPOINT_POSES + int(
        _KEYPOINT_POSES_PER_MEGAPIXEL * scene.pixels(0).shape[0] * scene.pixels(0).shape[1] / 1e6
    )
    return found.take(usable).take(np.argsort(-counts[usable], kind="stable")[:most])


def _from_sweep(index: Index, scene: Scene, level: int, number: int | None, free: np.ndarray) -> Rated:
    layer = scene.layer(level)
    filters, classes = index.sweep(layer.chroma.size > 0), index.views.classes
    wanted = np.arange(len(filters.views)) if number is None else np.flatnonzero(classes[filters.views] == number)
    peaks = filters.propose(layer, wanted)
    # A tray of like parts has many peaks that are nearly as high as the highest, and every one must get through.
    n_high = int((peaks.responses > _HIGH * peaks.responses.max(initial=0)).sum())
    count = max(
        int(_CLIMBED * math.sqrt(layer.grey.size)),
        min(2 * n_high, layer.grey.size // _PIXELS_PER_PEAK),
        _FEWEST_CLIMBED,
    )
    best = _fair_share(peaks.responses, classes[peaks.views], count)
    (views, placed), points = peaks.candidates(best), index.templates(sweep.SIDE).points
    placed, agreements = climb(points, views, placed, layer.gradient, _ROUGH_STEPS, SIMILARITY)
    kept = _fair_share(
        agreements * peaks.responses[best], classes[views], max(int(_CHECKED * len(best)), _FEWEST_CHECKED)
    )
    kept = np.union1d(kept, np.flatnonzero(agreements > _CLEAR_AGREEMENT))
    placed = snap(points, views[kept], placed[kept], layer.gradient, _ROUGH_REACHES, SUPPLE)
    return _rated(index, scene, level, Candidates(views[kept], placed), sweep.SIDE, free)


def _fair_share(responses: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """The places of about `count` responses: the best of all, and the best of each class, as some score low."""
    order = np.argsort(-responses, kind="stable")
    by_class = np.argsort(classes[order], kind="stable")
    sorted_classes = classes[order][by_class]
    ranks = np.arange(len(order)) - np.searchsorted(sorted_classes, sorted_classes)
    quota = count / 2 / max((ranks == 0).sum(), 1)
    return order[np.union1d(np.arange(min(count * 3 // 4, len(order))), by_class[ranks + 0.5 < quota])]


def _rated(index: Index, scene: Scene, level: int, found: Candidates, side: int, free: np.ndarray) -> Rated:
    """Check and rate candidates whose poses are in the pixels of `level`."""
    measures = check(index.templates(side), *found, scene.layer(level), free).measures
    return scoring.rate(
        Candidates(found.views, poses.inverse(scene.to_level(level)) @ found.poses), measures, side < FRAME
    )
