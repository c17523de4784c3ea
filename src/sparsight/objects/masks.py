"""Telling objects from their backgrounds in training pictures that come without masks."""

import numpy as np
from scipy import ndimage

from sparsight.objects.align import N_POINTS, climb
from sparsight.objects.edges import FRAME
from sparsight.objects.pictures import as_floats
from sparsight.objects.sight import Level
from sparsight.objects.views import Views, make_templates

_MIDDLE = (FRAME - 1) / 2
_RADIUS = np.hypot(*(np.indices((FRAME, FRAME)) - _MIDDLE))
_STARTS = np.array([(0, 0), (-5, -5), (-5, 5), (5, -5), (5, 5)]) + _MIDDLE
_STEPS = np.array([2.0, 0.8])
_PARTNERS = 4
_FEWEST_COMPARED, _MOST_COMPARED = 4, 72


def tidy(mask: np.ndarray) -> np.ndarray:
    """Without specks and holes."""
    parts, _ = ndimage.label(mask, np.ones((3, 3)))
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    large = np.pad((sizes > 0.1 * sizes.max())[parts], 1)
    outside, _ = ndimage.label(~large)
    return (outside != outside[0, 0])[1:-1, 1:-1]


def _openings(holes: np.ndarray, is_background: np.ndarray) -> np.ndarray:
    """The holes through which the background shows, as against parts of the object that are merely like it."""
    parts, _ = ndimage.label(holes)
    sizes, clear = np.bincount(parts.ravel()), np.bincount(parts.ravel(), is_background.ravel())
    return ((sizes >= 4) & (clear > 0.8 * sizes))[parts] & holes


def _plausible(mask: np.ndarray) -> np.ndarray | None:
    return mask if 0.002 < mask.mean() < 0.97 else None


def off_plain_background(pixels: np.ndarray) -> np.ndarray | None:
    """What differs from a background of one colour, evenly shaded. None if most of the border is not like that."""
    height, width = pixels.shape[:2]
    values = pixels.reshape(height * width, -1)
    on_border = np.ones((height, width), bool)
    on_border[1:-1, 1:-1] = False
    terms = np.column_stack(
        [np.ones(height * width), np.indices((height, width)).reshape(2, -1).T / max(height, width)]
    )
    border, border_terms = values[on_border.ravel()], terms[on_border.ravel()]
    misses = np.abs(border - np.median(border, axis=0)).max(axis=1)
    for _ in range(3):
        near = misses <= np.median(misses)
        slopes = np.linalg.lstsq(border_terms[near], border[near])[0]
        misses = np.abs(border - border_terms @ slopes).max(axis=1)
    noise = float(np.median(misses))
    tolerance = max(0.04, 4 * noise)
    if noise > 0.03 or np.mean(misses < tolerance) < 0.5:
        return None
    differences = (values - terms @ slopes).reshape(height, width, -1)
    mask = np.abs(differences).max(axis=2) > tolerance
    if noise > 0.01:  # averaging lets a faint object stand out from the noise, and stops specks from joining it
        mask = np.abs(ndimage.uniform_filter(differences, (3, 3, 1))).max(axis=2) > max(0.04, 2.5 * noise)
    filled = tidy(mask)
    mask = filled & ~_openings(filled & ~mask, np.abs(differences).max(axis=2) <= max(0.003, 2 * noise))
    # A busy background with a plain stretch, such as sky, would leave the "object" all along the rest of the border.
    return _plausible(mask) if mask[on_border].mean() < 0.45 else None


def off_fixed_background(frames: np.ndarray) -> list[np.ndarray | None]:
    """What differs from a backdrop that pictures of all classes share, as under a fixed camera."""
    backdrop = np.median(frames[:: max(1, len(frames) // 200)], axis=0)
    masks = []
    for frame in frames:
        differs = np.abs(frame - backdrop).reshape(FRAME, FRAME, -1).max(axis=2) > 12
        shared = differs[_RADIUS > FRAME / 2].mean() < 0.25
        masks.append(_plausible(tidy(ndimage.binary_closing(np.pad(differs, 2))[2:-2, 2:-2])) if shared else None)
    return masks


def shared_between_views(frames: np.ndarray) -> np.ndarray:
    """What one object's pictures have in common: its look changes little between near views, and backgrounds do."""
    count = len(frames)
    if count < _FEWEST_COMPARED:
        return np.ones((count, FRAME, FRAME), bool)
    if count > _MOST_COMPARED:
        groups = np.array_split(frames, -(-count // _MOST_COMPARED))
        return np.concatenate([shared_between_views(group) for group in groups])
    levels = [Level(as_floats(frame), use_colour=True) for frame in frames]
    everything = np.ones((count, FRAME, FRAME), bool)
    whole = make_templates(Views(frames, everything, np.arange(count), np.zeros((count, 3))))
    masks = everything & (_RADIUS < 0.4 * FRAME)
    for _ in range(2):  # better masks give better alignments
        poses, agreements = _align_pairs(frames, masks, levels)
        partners = np.argsort(-agreements, axis=1)[:, : min(_PARTNERS, count - 1)]
        evidence = np.zeros((count, FRAME, FRAME), np.float32)
        for picture, level in enumerate(levels):
            views = np.flatnonzero((partners == picture).any(axis=1))
            evidence[views] += whole.check(level.seen, views, poses[views, picture])[0].clip(-3, 3)
        evidence /= partners.shape[1]
        # A view's partners have nearly its own outline, and other backgrounds.
        pooled = ndimage.gaussian_filter((evidence + evidence[partners].mean(axis=1)) / 2, (0, 1.5, 1.5))
        around, best = pooled[:, _RADIUS > 0.55 * FRAME].mean(), np.quantile(pooled[:, _RADIUS < 0.3 * FRAME], 0.8)
        # In portraits the surroundings are nearly as steady as the middle, and few pictures prove little.
        if best - around < 0.1 + 250 / count**2:
            return everything
        least = around + (best - around) * (0.1 + 1.2 * (_RADIUS / FRAME) ** 2)  # more is asked towards the border
        masks = np.array([tidy(view > least) for view in pooled])
        masks[masks.mean(axis=(1, 2)) < 0.08] = _RADIUS < 0.45 * FRAME
    return masks


def _align_pairs(frames: np.ndarray, masks: np.ndarray, levels: list[Level]) -> tuple[np.ndarray, np.ndarray]:
    """The pose of each view (first index) in each other picture (second), and how well its edges agree there."""
    units = np.arange(len(frames))
    points = make_templates(Views(frames, masks, units, np.zeros((len(units), 3)))).points
    poses, agreements = np.empty((len(units), len(units), 4)), np.empty((len(units), len(units)))
    for picture, level in enumerate(levels):
        tried = np.zeros((len(_STARTS), len(units), 4))
        tried[..., :2] = _STARTS[:, None]
        scores = climb(points, np.tile(units, len(_STARTS)), N_POINTS // 2, level.field(), tried.reshape(-1, 4), _STEPS)
        best = scores.reshape(len(_STARTS), -1).argmax(axis=0)
        poses[:, picture], agreements[:, picture] = tried[best, units], scores.reshape(len(_STARTS), -1)[best, units]
    np.fill_diagonal(agreements, -1)
    return poses, agreements
