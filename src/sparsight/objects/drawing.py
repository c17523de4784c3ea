"""Reading layer 2 out as pictures and masks, laid where the object is."""

from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy import ndimage

from sparsight.objects import masks, pictures
from sparsight.objects.align import N_POINTS, climb
from sparsight.objects.check import GAIN, OFFSET, SUPPORT
from sparsight.objects.edges import FRAME
from sparsight.objects.hypotheses import Hypotheses
from sparsight.objects.scenes import overlay
from sparsight.objects.search import Searcher
from sparsight.objects.sight import Level, Sight
from sparsight.objects.views import Views
from sparsight.objects.warping import frame_to_picture, inverse, warp

_BLENDED = 6
_POLISH = np.array([0.7, 0.3])
_CENTRED = np.array([(FRAME - 1) / 2, (FRAME - 1) / 2, 0, 0])


class Drawing(NamedTuple):
    mask: np.ndarray
    visible: np.ndarray
    image: np.ndarray


def _lay(frame: np.ndarray, pose: np.ndarray, level: tuple[int, ...], shape: tuple[int, ...]) -> np.ndarray:
    return warp(frame, shape, inverse(frame_to_picture(pose, level, shape)))


def _agreeing(evidence: np.ndarray, blur: float = 1.5, least: float = 0.0) -> np.ndarray:
    return ndimage.gaussian_filter(evidence.clip(-2, 2), blur) > least


def shown_part(
    searcher: Searcher, sight: Sight, best: Hypotheses, shape: tuple[int, ...], generous: bool = False
) -> np.ndarray:
    """The pixels, in a copy of the picture that is of `shape`, where a hypothesis's view agrees with it."""
    level = sight.level(int(best.levels[0]))
    evidence = searcher.templates.check(level.seen, best.units, best.poses)[0][0]
    agrees = _agreeing(evidence, 2.5, -0.3) if generous else _agreeing(evidence)
    return _lay(agrees & searcher.views.masks[best.units[0]], best.poses[0], level.shape, shape) > 0.5


def bounding_box(views: Views, sight: Sight, best: Hypotheses) -> tuple[int, int, int, int]:
    """The whole object's (left, top, right, bottom) within the picture; the last two are just outside it."""
    y, x = np.nonzero(views.masks[best.units[0]])
    level = pictures.level_shape(sight.shape, int(best.levels[0]))
    to_picture = frame_to_picture(best.poses[0], level, sight.shape)
    places = (to_picture @ [x + 0.5, y + 0.5, np.ones(len(x))])[:2]
    margin = np.abs(to_picture[:2, :2]).sum(axis=1) / 2
    corners = np.rint([places.min(axis=1) - margin, places.max(axis=1) + margin]).clip(0, sight.shape[::-1])
    left, top, right, bottom = corners.astype(int).ravel().tolist()
    return left, top, right, bottom


def _lay_views(
    views: Views, units: np.ndarray, poses: np.ndarray, level: tuple[int, ...], shape: tuple[int, ...], *more: Any
) -> list[np.ndarray]:
    """The units' pictures, their masks' shares, and any `more` (units, FRAME, FRAME) values, each in its pose."""
    pixels = pictures.as_floats(views.pixels[units]).reshape(len(units), FRAME, FRAME, -1)
    planes = [plane[..., None] for plane in (views.masks[units], *more)]
    frames = np.concatenate([pixels, *planes], axis=3, dtype=np.float32)
    laid = np.array([_lay(frame, pose, level, shape) for frame, pose in zip(frames, poses, strict=True)])
    images = laid[..., :3] if views.pixels.ndim == 4 else laid[..., 0]
    return [images, *np.moveaxis(laid[..., -len(planes) :], 3, 0)]


def _blend(searcher: Searcher, level: Level, best: Hypotheses) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mix of neighbouring views that best fits what is seen: its picture, its mask's share and the evidence.

    A new view lies between stored ones, so the mix predicts the hidden part better than any one of them.
    """
    units = searcher.nearest_views(int(best.units[0]), _BLENDED)
    poses = np.repeat(best.poses, len(units), axis=0)
    climb(searcher.templates.points, units, N_POINTS, level.field(), poses, _POLISH)
    # Half an object says little about its scale and tilt, so each view is also tried upright and at full size.
    upright = np.tile([*np.rint(best.poses[0, :2] - 0.5) + 0.5, 0, 0], (len(units), 1))
    units, poses = np.tile(units, 2), np.vstack([poses, upright])
    evidence, measures = searcher.templates.check(level.seen, units, poses)
    good = np.argsort(-measures[:, SUPPORT])[:_BLENDED]
    gain, offset = measures[good[0], [GAIN, OFFSET]].astype(np.float32)
    extras = evidence[good].clip(-2, 2), np.ones((len(good), FRAME, FRAME), np.float32)
    images, shares, evidence, covered = _lay_views(
        searcher.views, units[good], poses[good], level.shape, level.shape, *extras
    )
    images = gain * images + offset
    trusted = _agreeing(evidence[:2].max(axis=0), least=0.5) & (shares[0] > 0.5)
    greys = np.array([pictures.with_channels(image, False)[trusted] for image in images])
    # Least squares with weights that are not negative, add up to 1, and lean a little towards being equal.
    misses = (greys - level.seen.grey[trusted]).astype(float)
    products = misses @ misses.T
    products += (0.1 * products.diagonal().min() + 1e-6) * np.eye(len(good))
    root = np.linalg.cholesky(products / products.max()).T
    weights = scipy.optimize.nnls(np.vstack([root, np.ones(len(good))]), np.append(np.zeros(len(good)), 1))[0]
    weights = (weights / weights.sum()).astype(np.float32)
    # Near the frame's border only some of the views reach, and the others must not darken the mix.
    mix = weights[:, None, None] * covered
    mix /= np.maximum(mix.sum(axis=0), 1e-6)
    image = np.einsum("vyx,vyx...->yx...", mix, images).clip(0, 1)
    return image, np.tensordot(weights, shares, 1), np.tensordot(weights, evidence, 1)


def _showing(evidence: np.ndarray, share: np.ndarray, misses: np.ndarray, noise: float) -> np.ndarray:
    """Broad regions of agreement, less the pixels at their borders that are plainly something else."""
    broad = masks.tidy(_agreeing(evidence, blur=2, least=-0.1) & (share > 0.25))
    is_edge = broad & ~ndimage.binary_erosion(broad | (share < 0.5), iterations=3, border_value=1)
    return broad & ~(is_edge & (np.abs(misses) > 0.1 + 2 * noise))


def draw(searcher: Searcher, sight: Sight, best: Hypotheses, background: np.ndarray) -> Drawing:
    """The object alone: the picture's own pixels where it shows, and the model's where it is hidden."""
    level = sight.level(int(best.levels[0]))
    image, share, evidence = _blend(searcher, level, best)
    colour = sight.pixels.ndim == 3
    shows = _showing(evidence, share, level.seen.grey - pictures.with_channels(image, False), level.seen.noise)
    mask = pictures.resize(share.clip(0, 1), sight.shape) > 0.5
    visible = mask & (pictures.resize(shows, sight.shape) > 0.5)
    alone = _on_background(pictures.with_channels(image, colour), share, background)
    return Drawing(
        mask, visible, overlay(pictures.resize(alone, sight.shape), pictures.as_floats(sight.pixels), visible)
    )


def _on_background(image: np.ndarray, share: np.ndarray, background: np.ndarray) -> np.ndarray:
    """A view's own pixels fade out with its mask, so only those that no view covers are replaced."""
    return overlay(image, pictures.with_channels(background, image.ndim == 3), share < 0.25).astype(np.float32)


def imagine(
    searcher: Searcher, number: int, shape: tuple[int, int], background: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A picture of a class: chance picks one of its units, whose view is mixed with a close neighbour's."""
    views = searcher.views
    units = searcher.nearest_views(int(rng.choice(np.flatnonzero(views.classes == number))), 3)
    level = Level(pictures.as_floats(views.pixels[units[0]]), use_colour=False)
    poses = np.tile(_CENTRED, (len(units), 1))
    agreements = climb(searcher.templates.points, units, N_POINTS, level.field(), poses, _POLISH)
    # Views that are far apart would only show through each other.
    weights = rng.random(len(units)) * (agreements > 0.6 * agreements[0])
    weights[0], poses[0] = 1, _CENTRED
    weights /= weights.sum()
    canvas = pictures.level_shape(shape, 0) if views.homes[units[0], 0] == 0 else _holding_frame(shape)
    poses[:, :2] += (np.array(canvas) - FRAME) / 2
    image, share = (np.tensordot(weights, laid, 1) for laid in _lay_views(views, units, poses, canvas, shape))
    return _on_background(image, share, background).clip(0, 1)


def _holding_frame(shape: tuple[int, int]) -> tuple[int, int]:
    return round(shape[0] * FRAME / min(shape)), round(shape[1] * FRAME / min(shape))
