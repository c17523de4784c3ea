"""Drawing a found object: its exact pose, its mask, the part that shows, and its hidden parts."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import optimize

from sparsight.objects import pictures
from sparsight.objects.matcher import poses, scoring
from sparsight.objects.matcher.contest import Verdict
from sparsight.objects.matcher.features import make_layer
from sparsight.objects.matcher.index import ONLY_VIEW, Index
from sparsight.objects.matcher.poses import Candidates
from sparsight.objects.matcher.refine import SIMILARITY, STIFF, SUPPLE, climb, snap
from sparsight.objects.matcher.scene import Patch, Scene
from sparsight.objects.matcher.verify import AREA, PIXEL_SUPPORT, check
from sparsight.objects.pictures import FRAME
from sparsight.objects.results import Segmentation
from sparsight.objects.scenes import overlay

_FINE_REACHES, _BLEND_STEPS, _BLEND_REACHES = np.array([2, 1, 1]), np.array([1.0]), np.array([1])
_BLENDED, _LEAST_WEIGHT = 6, 0.03
_TOWARDS_EQUAL = 0.1  # how far a blend's weights lean towards being equal
_MOST_ODDS, _TRUSTED_ODDS, _SHOWN_ODDS, _BLUR = 2, 0.5, -0.1, 1.8
_BORDER, _PLAINLY_OTHER = 3, 0.1  # frame pixels, and a difference in grey
_COVERED = 0.25  # the share of a mask from which a pixel is drawn
_IMAGINED, _CLOSE_ENOUGH = 3, 0.6  # views, and the agreement that a neighbour needs


class _Blend(NamedTuple):
    laid: Candidates
    weights: np.ndarray
    lighting: np.ndarray  # gain and offset


def polished(index: Index, scene: Scene, verdict: Verdict) -> np.ndarray:
    """The winner's pose, refined at as much resolution as its view and the scene share."""
    pose, free = verdict.pose, scene.all_free()
    for side in index.fine_sides(verdict.view, pose):
        patch, points = scene.straightened(pose, side, free), index.fine_template(verdict.view, side).points
        start = (poses.inverse(patch.to_scene) @ pose)[None]
        pose = patch.to_scene @ snap(points, ONLY_VIEW, start, patch.layer.gradient, _FINE_REACHES, SUPPLE)[0]
    return pose


def draw(index: Index, scene: Scene, pixels: np.ndarray, verdict: Verdict, background: np.ndarray) -> Segmentation:
    """The object alone: the picture's own `pixels` where it shows, and the model's where it is hidden."""
    pose = polished(index, scene, verdict)
    patch = scene.straightened(pose, FRAME, scene.all_free())
    blend, shows = _best_blend(index, patch, _neighbours(index, patch, verdict, pose))
    blend = blend._replace(laid=Candidates(blend.laid.views, patch.to_scene @ blend.laid.poses))
    drawn = nothing_like(pixels, background)
    window, to_scene = _window(index, blend.laid, scene.shape)
    if drawn.mask[window].size:
        shape = drawn.mask[window].shape
        image, share = _paint(index, blend, poses.inverse(to_scene), shape)
        drawn.mask[window] = share > 0.5
        is_shown = poses.pull(shows * np.uint8(255), poses.inverse(patch.to_scene) @ to_scene, shape, repeat_edge=True)
        drawn.visible[window] = drawn.mask[window] & (is_shown > 127)
        alone = overlay(drawn.image[window], pictures.with_channels(image, pixels.ndim == 3), share >= _COVERED)
        drawn.image[window] = overlay(alone, pictures.as_floats(pixels[window]), drawn.visible[window])
    return drawn


def nothing_like(pixels: np.ndarray, background: np.ndarray) -> Segmentation:
    """Empty masks, and the bare background, for a picture of this size and kind."""
    image = np.empty(pixels.shape, np.float32)
    image[:] = pictures.with_channels(background, pixels.ndim == 3)
    return Segmentation(np.zeros(pixels.shape[:2], bool), np.zeros(pixels.shape[:2], bool), image)


def imagine(
    index: Index, number: int, shape: tuple[int, int], background: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A picture of a class: one of its views, by chance, mixed with its close neighbours."""
    views = index.nearest_views(int(rng.choice(np.flatnonzero(index.views.classes == number))), _IMAGINED)
    starts = np.tile(poses.filling(FRAME), (len(views), 1, 1))
    gradient = make_layer(index.views.pixels[views[0]]).gradient
    placed, agreements = climb(index.templates().points, views, starts, gradient, _BLEND_STEPS / 2, SIMILARITY)
    # Views that are far apart would only show through each other.
    weights = rng.random(len(views)) * (agreements > _CLOSE_ENOUGH * agreements[0])
    weights[0], placed[0] = 1, starts[0]
    scale = min(max(shape) / FRAME, *(np.array(shape[::-1]) / 2 / np.abs(index.corners[views[0]]).max(axis=0)))
    blend = _Blend(Candidates(views, placed), weights / weights.sum(), np.array([1, 0]))
    image, share = _paint(index, blend, poses.centred(shape, scale) @ poses.inverse(starts[0]), shape)
    return overlay(image, background, share < _COVERED)


def _neighbours(index: Index, patch: Patch, verdict: Verdict, pose: np.ndarray) -> Candidates:
    """The winner and the views next to it, in the patch. A new view lies between stored ones."""
    views, points = index.nearest_views(verdict.view, _BLENDED), index.templates().points
    to_patch = poses.inverse(patch.to_scene)
    placed, _ = climb(
        points, views, np.tile(to_patch @ pose, (len(views), 1, 1)), patch.layer.gradient, _BLEND_STEPS, SIMILARITY
    )
    placed = snap(points, views, placed, patch.layer.gradient, _BLEND_REACHES, STIFF)
    placed[0] = to_patch @ pose
    if verdict.usual is None:
        return Candidates(views, placed)
    # Half an object says little about its scale and turn, so each view is also tried as it lay in training.
    return Candidates(np.tile(views, 2), np.vstack([placed, np.tile(to_patch @ verdict.usual, (len(views), 1, 1))]))


def _best_blend(index: Index, patch: Patch, tried: Candidates) -> tuple[_Blend, np.ndarray]:
    """The mix of views that best fits what is seen, and the pixels of the patch where it shows."""
    templates, shape, grey = index.templates(), patch.free.shape, pictures.as_floats(patch.layer.grey)
    checked = check(templates, tried.views, tried.poses, patch.layer, patch.free, keep=True)
    support = checked.measures[:, PIXEL_SUPPORT] + checked.measures[:, AREA]
    good = np.argsort(-np.nan_to_num(support, nan=scoring.IMPOSSIBLE), kind="stable")[:_BLENDED]
    laid, (gain, offset) = tried.take(good), checked.lighting[good[0]]
    views = gain * pictures.as_floats(templates.greys[laid.views]).reshape(-1, FRAME, FRAME) + offset
    frames = np.stack([views, index.views.masks[laid.views], checked.evidence[good].clip(-_MOST_ODDS, _MOST_ODDS)], -1)
    to_frames = (poses.filling(FRAME) @ poses.inverse(pose) for pose in laid.poses)
    pulled = [poses.pull(frame, to_frame, shape) for frame, to_frame in zip(frames, to_frames, strict=True)]
    greys, shares, evidence = np.moveaxis(np.array(pulled), 3, 0)
    trusted = (cv2.GaussianBlur(evidence[:2].max(axis=0), (0, 0), _BLUR) > _TRUSTED_ODDS) & (shares[0] > 0.5)
    weights = _mixing_weights((greys[:, trusted] - grey[trusted]).astype(float))
    mixed, share, odds = (np.tensordot(weights, part, 1) for part in (greys, shares, evidence))
    shows = _showing(odds, share, np.abs(mixed - grey) > _PLAINLY_OTHER + 2 * patch.layer.noise)
    kept = weights > _LEAST_WEIGHT
    return _Blend(laid.take(kept), weights[kept] / weights[kept].sum(), np.array([gain, offset])), shows


def _mixing_weights(misses: np.ndarray) -> np.ndarray:
    """Least squares, with weights that are not negative and add up to 1."""
    products = misses @ misses.T
    products += (_TOWARDS_EQUAL * products.diagonal().min() + 1e-6) * np.eye(len(misses))
    root = np.linalg.cholesky(products / products.max()).T
    weights = optimize.nnls(np.vstack([root, np.ones(len(misses))]), np.append(np.zeros(len(misses)), 1))[0]
    return (weights / weights.sum()).astype(np.float32)


def _showing(odds: np.ndarray, share: np.ndarray, is_other: np.ndarray) -> np.ndarray:
    """Broad regions of agreement, less the pixels at their borders that are plainly something else."""
    agrees = ((cv2.GaussianBlur(odds, (0, 0), _BLUR) > _SHOWN_ODDS) & (share > 0)).view(np.uint8)
    outside = (share < 0.5).view(np.uint8)
    broad = cv2.morphologyEx(agrees, cv2.MORPH_CLOSE, np.ones((_BORDER + 2, _BORDER + 2)))
    is_inner = cv2.erode(np.maximum(broad, outside), np.ones((3, 3)), iterations=_BORDER) > 0
    return (broad > 0) & (is_inner | ~is_other)


def _window(index: Index, laid: Candidates, shape: tuple[int, int]) -> tuple[tuple[slice, slice], np.ndarray]:
    """The part of the picture that the views touch, and the map from it to the picture."""
    corners = poses.project(laid.poses, index.corners[laid.views] + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]))
    ends = np.array([corners.min(axis=(0, 1)), corners.max(axis=(0, 1)) + 2]).clip(0, shape[::-1]).astype(int)
    (left, top), (right, bottom) = ends.tolist()
    return (slice(top, bottom), slice(left, right)), poses.similarities(left, top)


def _paint(index: Index, blend: _Blend, to_canvas: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The blend's picture and the share of its mask, from the finest copies of its views."""
    image = np.zeros((*shape, 3) if index.views.in_colour else shape, np.float32)
    share, reach = np.zeros(shape, np.float32), np.full(shape, 1e-6, np.float32)
    for view, pose, weight in zip(
        blend.laid.views.tolist(), to_canvas @ blend.laid.poses, blend.weights.tolist(), strict=True
    ):
        pixels, mask = index.views.finest(view)
        needed = FRAME * float(poses.scales(pose))
        if len(pixels) > 1.5 * needed:  # or fine detail would alias
            pixels, mask = pictures.shrunk(pixels, needed), pictures.shrunk(mask, needed)
        to_view = poses.filling(len(pixels)) @ poses.inverse(pose)
        # Near the frame's border only some of the views reach, and the others must not darken the mix.
        image += weight * poses.pull(pictures.as_floats(pixels), to_view, shape)
        reach += weight * poses.pull(np.ones(mask.shape, np.float32), to_view, shape)
        share += weight * poses.pull(pictures.as_floats(mask), to_view, shape)
    gain, offset = blend.lighting.tolist()
    return (gain * image / (reach[..., None] if image.ndim == 3 else reach) + offset).clip(0, 1), share
