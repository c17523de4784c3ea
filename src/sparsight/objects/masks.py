"""Telling objects from their backgrounds in training pictures that come without masks."""

import numpy as np
from scipy import ndimage

from sparsight.objects.matcher import poses
from sparsight.objects.matcher.features import FeatureLayer, make_layer
from sparsight.objects.matcher.refine import SIMILARITY, climb
from sparsight.objects.matcher.templates import make_templates
from sparsight.objects.matcher.verify import check
from sparsight.objects.pictures import FRAME

_MIDDLE = (FRAME - 1) / 2
_RADIUS = np.hypot(*(np.indices((FRAME, FRAME)) - _MIDDLE))
_LEAST_PIECE = 0.1  # of the largest; a smaller piece is a speck
_BOLD, _LEAST_BOLD_PIECE = 0.25, 0.003
_LEAST_SHARE, _MOST_SHARE = 0.002, 0.97  # of a picture that a plausible mask covers

# A plain background
_LEAST_DIFFERENCE = 0.04  # from the background, for a pixel to be object
_SOME_NOISE, _MOST_NOISE = 0.01, 0.03  # along the border
_MOST_ON_BORDER = 0.45  # the share of the border that an object may cover
_LEAST_OPENING, _CLEAR_SHARE, _EXACT = 4, 0.8, 0.003  # an opening's pixels, and how many are how near the background

# A printed sheet, whose paper is part of the object
_PAPER_BRIGHTNESS = 0.35
_LEAST_MARK = 0.001  # of the picture
_FEWEST_MARKS, _MARKS_SPAN = 3, 0.78  # apart from each other, and spanning this much of the height and the width

# A fixed backdrop
_BACKDROP_SAMPLES, _BACKDROP_TOLERANCE, _MOST_IN_CORNERS = 200, 12, 0.25

# Changing backgrounds
_STARTS = poses.similarities(*(np.array([(0, -5, -5, 5, 5), (0, -5, 5, -5, 5)]) + _MIDDLE))
_STEPS = np.array([2.0, 0.8])
_PARTNERS = 4
_FEWEST_COMPARED, _MOST_COMPARED = 4, 72
_MIDDLE_REACH, _FIRST_REACH, _ROUND_REACH, _CORNER_REACH = (share * FRAME for share in (0.3, 0.4, 0.45, 0.55))
_MOST_ODDS, _BLUR = 3, 1.5
_LEAST_LEAD, _LEAD_FOR_FEW = 0.1, 180  # of the middle's evidence over the corners'; the second is divided by n²
_ASKED_IN_MIDDLE, _ASKED_OUTWARDS = 0.1, 0.85  # shares of that lead
_LEAST_COMMON = 0.08  # of the frame


def tidy(mask: np.ndarray, is_bold: np.ndarray | None = None) -> np.ndarray:
    """Without specks and holes. A small piece stays if it has bold pixels, as the dot of an i or a short word has."""
    parts, _ = ndimage.label(mask, np.ones((3, 3)))
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    is_kept = sizes > _LEAST_PIECE * sizes.max()
    if is_bold is not None:
        is_kept |= (np.bincount(parts.ravel(), is_bold.ravel()) >= _LEAST_OPENING) & (
            sizes > _LEAST_BOLD_PIECE * sizes.max()
        )
    large = np.pad(is_kept[parts], 1)
    outside, _ = ndimage.label(~large)
    return (outside != outside[0, 0])[1:-1, 1:-1]


def _openings(holes: np.ndarray, is_background: np.ndarray) -> np.ndarray:
    """The holes through which the background shows, as against parts of the object that are merely like it."""
    parts, _ = ndimage.label(holes)
    sizes, clear = np.bincount(parts.ravel()), np.bincount(parts.ravel(), is_background.ravel())
    return ((sizes >= _LEAST_OPENING) & (clear > _CLEAR_SHARE * sizes))[parts] & holes


def _plausible(mask: np.ndarray) -> np.ndarray | None:
    return mask if _LEAST_SHARE < mask.mean() < _MOST_SHARE else None


def _is_print(marks: np.ndarray) -> bool:
    """Whether these are separate marks all over the picture, as on a playing card or a label, and not one thing."""
    parts, _ = ndimage.label(marks, np.ones((3, 3)))
    is_mark = np.bincount(parts.ravel()) >= max(_LEAST_MARK * marks.size, 2)
    is_mark[0] = False
    if is_mark.sum() < _FEWEST_MARKS:
        return False
    return bool((np.ptp(np.nonzero(is_mark[parts]), axis=1) >= _MARKS_SPAN * np.array(marks.shape)).all())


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
    tolerance = max(_LEAST_DIFFERENCE, 4 * noise)
    if noise > _MOST_NOISE or np.mean(misses < tolerance) < 0.5:
        return None
    differences = (values - terms @ slopes).reshape(height, width, -1)
    mask = np.abs(differences).max(axis=2) > tolerance
    if noise > _SOME_NOISE:  # averaging lets a faint object stand out from the noise, and stops specks from joining it
        mask = np.abs(ndimage.uniform_filter(differences, (3, 3, 1))).max(axis=2) > max(_LEAST_DIFFERENCE, 2.5 * noise)
    if np.median(border.max(axis=1)) > _PAPER_BRIGHTNESS and _is_print(mask):
        return np.ones_like(mask)
    filled = tidy(mask, np.abs(differences).max(axis=2) > _BOLD)
    mask = filled & ~_openings(filled & ~mask, np.abs(differences).max(axis=2) <= max(_EXACT, 2 * noise))
    # A busy background with a plain stretch, such as sky, would leave the "object" all along the rest of the border.
    return _plausible(mask) if mask[on_border].mean() < _MOST_ON_BORDER else None


def off_fixed_background(frames: np.ndarray) -> list[np.ndarray | None]:
    """What differs from a backdrop that pictures of all classes share, as under a fixed camera."""
    backdrop = np.median(frames[:: max(1, len(frames) // _BACKDROP_SAMPLES)], axis=0)
    masks = []
    for frame in frames:
        differs = np.abs(frame - backdrop).reshape(FRAME, FRAME, -1).max(axis=2) > _BACKDROP_TOLERANCE
        shared = differs[_RADIUS > FRAME / 2].mean() < _MOST_IN_CORNERS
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
    layers, everything = [make_layer(frame) for frame in frames], np.ones((count, FRAME, FRAME), bool)
    whole, free = make_templates(zip(frames, everything, strict=True), FRAME), np.ones((1, 1), np.uint8)
    masks = everything & (_RADIUS < _FIRST_REACH)
    for _ in range(2):  # better masks give better alignments
        placed, agreements = _align_pairs(frames, masks, layers)
        partners = np.argsort(-agreements, axis=1)[:, : min(_PARTNERS, count - 1)]
        evidence = np.zeros((count, FRAME, FRAME), np.float32)
        for picture, layer in enumerate(layers):
            views = np.flatnonzero((partners == picture).any(axis=1))
            odds = check(whole, views, placed[views, picture], layer, free, keep=True).evidence
            evidence[views] += odds.clip(-_MOST_ODDS, _MOST_ODDS)
        evidence /= partners.shape[1]
        # A view's partners have nearly its own outline, and other backgrounds.
        pooled = ndimage.gaussian_filter((evidence + evidence[partners].mean(axis=1)) / 2, (0, _BLUR, _BLUR))
        around = pooled[:, _RADIUS > _CORNER_REACH].mean()
        lead = np.quantile(pooled[:, _RADIUS < _MIDDLE_REACH], 0.8) - around
        # In portraits the surroundings are nearly as steady as the middle, and few pictures prove little.
        if lead < _LEAST_LEAD + _LEAD_FOR_FEW / count**2:
            return everything
        least = around + lead * (_ASKED_IN_MIDDLE + _ASKED_OUTWARDS * (_RADIUS / FRAME) ** 2)
        masks = np.array([tidy(view > least) for view in pooled])
        masks[masks.mean(axis=(1, 2)) < _LEAST_COMMON] = _RADIUS < _ROUND_REACH
    return masks


def _align_pairs(frames: np.ndarray, masks: np.ndarray, layers: list[FeatureLayer]) -> tuple[np.ndarray, np.ndarray]:
    """The pose of each view (first index) in each other picture (second), and how well its edges agree there."""
    views, points = np.arange(len(frames)), make_templates(zip(frames, masks, strict=True), FRAME).points
    placed, agreements = np.empty((len(views), len(views), 3, 3)), np.empty((len(views), len(views)))
    starts = np.repeat(_STARTS, len(views), axis=0)
    for picture, layer in enumerate(layers):
        tried, scores = climb(points, np.tile(views, len(_STARTS)), starts, layer.gradient, _STEPS, SIMILARITY)
        best = scores.reshape(len(_STARTS), -1).argmax(axis=0) * len(views) + views
        placed[:, picture], agreements[:, picture] = tried[best], scores[best]
    np.fill_diagonal(agreements, -1)
    return placed, agreements
