"""From training pictures to views: finding each object, cutting it out, and choosing which views get a unit."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsight._core import progress
from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight.objects import masks as masking
from sparsight.objects import pictures
from sparsight.objects.edges import FRAME, describe
from sparsight.objects.views import Views, edges_of, greys_of

_OFF_CENTRE = 8  # pixels; an object nearer the centre than this stays where it is
_MOST_PICTURES = 3  # read for each unit that a class can have


class _Thumbnail(NamedTuple):
    pixels: np.ndarray  # at level 0
    mask: np.ndarray | None
    mask_given: bool
    shape: tuple[int, ...]  # of the picture itself


def share_out(counts: np.ndarray, total: int) -> np.ndarray:
    """As many for each class as it has, up to a cap that keeps the sum within `total`."""
    caps = np.arange(1, counts.max() + 1)
    sums = np.minimum(counts, caps[:, None]).sum(axis=1)
    return np.minimum(counts, max(int(np.searchsorted(sums, total, side="right")), 1))


def pictures_to_read(classes: np.ndarray, n_units: int) -> np.ndarray:
    """All pictures, or a sample of each class if there are far more than units."""
    rng = np.random.default_rng(0)  # fixed, so that a resumed fit reads the same pictures
    quotas = share_out(np.bincount(classes), _MOST_PICTURES * n_units)
    chosen = [rng.permutation(np.flatnonzero(classes == number))[:quota] for number, quota in enumerate(quotas)]
    return np.sort(np.concatenate(chosen))


def _given_mask(masks: Sequence[Any] | None, index: int, shape: tuple[int, ...]) -> np.ndarray | None:
    if masks is None or (mask := masks[index]) is None:
        return None
    mask = np.asarray(mask)
    require(mask.shape == shape[:2], f"Mask {index} has shape {mask.shape}, but its image has {shape[:2]}.")
    require(mask.any(), f"Mask {index} is empty. Give None for an image without a mask.")
    return (mask > mask.max() / 2).astype(np.float32)


def _at_level(images: Sequence[Any], masks: Sequence[Any] | None, index: int, level: int) -> _Thumbnail:
    try:
        full = pictures.as_pixels(images[index])
    except ValueError as error:
        raise ValueError(f"Image {index}: {error}") from error
    pixels = pictures.resize(full, pictures.level_shape(full.shape, level))
    if (given := _given_mask(masks, index, full.shape)) is None:
        return _Thumbnail(pixels, masking.off_plain_background(pixels), False, full.shape)
    share = pictures.resize(given, pixels.shape[:2])
    return _Thumbnail(pixels, share >= min(0.5, share.max()), True, full.shape)


def _box(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """How far the mask's bounding box lies from the centre, in whole pixels, and its longer side."""
    (top, bottom), (left, right) = (np.flatnonzero(mask.any(axis=axis))[[0, -1]] for axis in (1, 0))
    offset = (np.array([top + bottom, left + right]) - np.array(mask.shape) + 1) // 2
    return offset, max(bottom - top, right - left) + 1


def _cut(pixels: np.ndarray, offset: np.ndarray, is_mask: bool = False) -> np.ndarray:
    """The frame at `offset` from the centre. Beyond the picture, its edge is repeated and a mask is empty."""
    rows, columns = (np.arange(FRAME) + (side - FRAME) // 2 + move for side, move in zip(pixels.shape, offset))  # noqa: B905
    inside_rows, inside_columns = rows.clip(0, pixels.shape[0] - 1), columns.clip(0, pixels.shape[1] - 1)
    frame = pixels[inside_rows][:, inside_columns]
    return frame & np.outer(rows == inside_rows, columns == inside_columns) if is_mask else frame


def _zoom_levels(thumbnails: list[_Thumbnail], classes: np.ndarray) -> np.ndarray:
    """Levels at which small objects fill the frame. A class zooms together, as end-on views are small by nature."""
    sides = np.array([FRAME if one.mask is None else _box(one.mask)[1] + 2 for one in thumbnails])
    levels = np.floor(3 * np.log2(FRAME / sides)).clip(0, pictures.MAX_LEVEL).astype(int)
    levels = np.minimum(levels, [pictures.deepest_level(one.shape) for one in thumbnails])
    for number in np.unique(classes):
        own = levels[classes == number]
        usual = math.floor(np.quantile(own, 0.25))
        levels[classes == number] = np.clip(usual if usual > 1 else 0, own - 3, own)
    return levels


def frame_pictures(
    images: Sequence[Any], masks: Sequence[Any] | None, rows: np.ndarray, classes: np.ndarray, runner: Runner
) -> tuple[Views, np.ndarray]:
    """A view of each of the pictures `rows`, whose classes are `classes`, and their median height and width."""
    read = runner.map(lambda row: _at_level(images, masks, row, 0), rows.tolist())
    thumbnails = progress.collect("Reading pictures", read, len(rows))
    # Where most backgrounds are busy, in all or in a class, the few that seem plain are not trusted.
    mostly_busy = np.mean([one.mask is None for one in thumbnails if not one.mask_given] or [False]) > 0.5
    for number in np.unique(classes):
        own = [index for index in np.flatnonzero(classes == number) if not thumbnails[index].mask_given]
        if mostly_busy or sum(thumbnails[index].mask is not None for index in own) < 0.8 * len(own):
            for index in own:
                thumbnails[index] = thumbnails[index]._replace(mask=None)
    colour = any(one.pixels.ndim == 3 and np.ptp(one.pixels, axis=2).max() > 0.01 for one in thumbnails)
    levels = _zoom_levels(thumbnails, classes)

    def frame(index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        small = thumbnails[index]
        pixels, mask, offset = small.pixels, small.mask, np.zeros(2, int)
        if mask is not None and levels[index] > 0:
            pixels, finer, *_ = _at_level(images, masks, int(rows[index]), levels[index])
            mask = pictures.resize(mask, pixels.shape[:2]) > 0.4 if finer is None else finer
        if mask is not None and (levels[index] > 0 or np.abs(_box(mask)[0]).max() > _OFF_CENTRE):
            offset = _box(mask)[0]
        cut = pictures.as_bytes(_cut(pictures.with_channels(pixels, colour), offset))
        region = np.ones(pixels.shape[:2], bool) if mask is None else mask
        return cut, _cut(region, offset, is_mask=True), np.array([levels[index], *offset], float), mask is None

    pixels, regions, homes, unmasked = map(np.array, zip(*runner.map(frame, range(len(rows))), strict=True))
    if unmasked.any():
        regions[unmasked] &= _masks_from_company(pixels[unmasked], classes[unmasked], runner)
    return Views(pixels, regions, classes, homes), np.median([one.shape[:2] for one in thumbnails], axis=0)


def _masks_from_company(frames: np.ndarray, classes: np.ndarray, runner: Runner) -> np.ndarray:
    """Masks for pictures with busy backgrounds, from comparing them with each other."""
    masks = np.ones((len(frames), FRAME, FRAME), bool)
    numbers = np.unique(classes).tolist()
    found = masking.off_fixed_background(frames) if len(numbers) > 2 else []
    if sum(mask is not None for mask in found) > 0.8 * len(frames):
        return np.array([whole if mask is None else mask for whole, mask in zip(masks, found, strict=True)])
    shared = runner.map(lambda number: masking.shared_between_views(frames[classes == number]), numbers)
    for number, own in zip(numbers, progress.collect("Finding the objects", shared, len(numbers)), strict=True):
        masks[classes == number] = own
    return masks


def choose_views(views: Views, n_units: int) -> np.ndarray:
    """Which views get a unit: for each class, greedily, those that leave no other view far from a chosen one."""
    chosen = []
    for number, quota in enumerate(share_out(np.bincount(views.classes), n_units)):
        own = np.flatnonzero(views.classes == number)
        if quota < len(own):
            looks = [
                describe(edges_of(grey) * mask)
                for grey, mask in zip(greys_of(views.pixels[own]), views.masks[own], strict=True)
            ]
            own = own[_cover(np.reshape(looks, (len(own), -1)), quota)]
        chosen.append(own)
    return np.concatenate(chosen)


def _cover(looks: np.ndarray, count: int) -> np.ndarray:
    looks = looks / np.maximum(np.linalg.norm(looks, axis=1, keepdims=True), 1e-9)
    likeness, covered = looks @ looks.T, np.full(len(looks), -1, np.float32)
    gains, is_chosen = np.full(len(looks), np.inf), np.zeros(len(looks), bool)
    for _ in range(count):
        previous = -1
        while (best := int(gains.argmax())) != previous:  # gains only fall, so a fresh one that still leads is the best
            gains[best], previous = np.maximum(likeness[best] - covered, 0).sum(), best
        covered = np.maximum(covered, likeness[best])
        gains[best], is_chosen[best] = -1, True
    return np.flatnonzero(is_chosen)
