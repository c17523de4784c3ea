"""From training pictures to views: finding each object, and cutting out a square around it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from sparsight._core import progress
from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight.objects import masks as masking
from sparsight.objects import pictures
from sparsight.objects.pictures import FRAME
from sparsight.objects.views import MAX_DETAIL, Views, encode_detail

MAX_DETAIL_PIXELS = 1 << 26  # in all the views of a fit
_THUMBNAIL = 128
_OFF_CENTRE = 1 / 8  # of the square; an object nearer the centre than this stays where it is
_SMALL_OBJECT = 0.63  # of the picture's longer side; a class of smaller objects is cut out
_MARGIN = 1.06
_MOSTLY, _MANY_SHEETS = 0.8, 0.4
_LEAST_CONTRAST = 8  # grey levels between an object and what a mask hides, for its outline to show


class _Thumbnail(NamedTuple):
    pixels: np.ndarray
    mask: np.ndarray | None
    mask_given: bool
    shape: tuple[int, ...]  # of the picture itself


class _Square(NamedTuple):
    left: int
    top: int
    side: int


def frame_pictures(
    images: Sequence[Any],
    masks: Sequence[Any] | None,
    rows: np.ndarray,
    classes: np.ndarray,
    runner: Runner,
    may_zoom: bool = True,
) -> tuple[Views, np.ndarray]:
    """A view of each of the pictures `rows`, whose classes are `classes`, and their median height and width.

    Unless `may_zoom`, a view is the whole picture even where its object is small or off centre.
    """
    read = runner.map(lambda row: _thumbnail(*_read(images, masks, row)), rows.tolist())
    thumbnails = _with_trusted_masks(progress.collect("Reading pictures", read, len(rows)), classes)
    colour = any(pictures.has_colour(one.pixels) for one in thumbnails)
    squares = _squares(thumbnails if may_zoom else [one._replace(mask=None) for one in thumbnails], classes)
    largest = min(MAX_DETAIL, math.isqrt(MAX_DETAIL_PIXELS // len(rows)))

    def cut(index: int) -> tuple[np.ndarray, np.ndarray]:
        small, square = thumbnails[index], squares[index]
        pixels, mask = small.pixels, small.mask
        if pixels.shape[:2] != small.shape:
            pixels, mask = _read(images, masks, int(rows[index]))
        side = max(min(square.side, largest), FRAME)
        pixels = pictures.with_channels(pictures.as_bytes(_cut(pixels, square, side, cv2.BORDER_REPLICATE)), colour)
        return pixels, _cut_mask(pixels, mask, small, square)

    def frame(index: int) -> tuple[np.ndarray, np.ndarray, bytes]:
        pixels, mask = cut(index)
        detail = encode_detail(pixels, mask) if len(pixels) > FRAME else b""
        return pictures.resize(pixels, (FRAME, FRAME)), _resize_mask(mask, (FRAME, FRAME)), detail

    framed = progress.collect("Cutting out the objects", runner.map(frame, range(len(rows))), len(rows))
    pixels, regions = (np.array([one[part] for one in framed]) for part in (0, 1))
    require(np.ptp(pixels, axis=(1, 2)).any(), "The training pictures are blank: they have no edges to learn from.")
    if (unmasked := np.array([one.mask is None for one in thumbnails])).any():
        found = regions[unmasked] & _masks_from_company(pixels[unmasked], classes[unmasked], runner)
        regions[unmasked] = np.where(found.any(axis=(1, 2), keepdims=True), found, regions[unmasked])
    zooms = np.array([square.side / FRAME for square in squares])
    views = Views(pixels, regions, classes, zooms, tuple(one[2] for one in framed))
    return views, np.median([one.shape for one in thumbnails], axis=0)


def _read(images: Sequence[Any], masks: Sequence[Any] | None, index: int) -> tuple[np.ndarray, np.ndarray | None]:
    try:
        pixels = pictures.as_pixels(images[index])
    except ValueError as error:
        raise ValueError(f"Image {index}: {error}") from error
    if masks is None or (mask := masks[index]) is None:
        return pixels, None
    mask, shape = np.ma.filled(np.asanyarray(mask), 0), pixels.shape[:2]
    require(mask.shape == shape, f"Mask {index} has shape {mask.shape}, but its image has {shape}.")
    require(mask.any(), f"Mask {index} is empty. Give None for an image without a mask.")
    mask = mask > mask.max() / 2
    return _with_outline(pictures.as_bytes(pixels), mask), mask


def _with_outline(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Repaint what the mask hides if it has the colour of the object, as around a black shape on transparency."""
    if mask.all():
        return pixels
    inside = mask.view(np.uint8)
    (own, _), (behind, spread) = cv2.meanStdDev(pixels, mask=inside), cv2.meanStdDev(pixels, mask=1 - inside)
    if max(np.abs(own - behind).max(), spread.max()) >= _LEAST_CONTRAST:
        return pixels
    return np.where(mask[..., None] if pixels.ndim == 3 else mask, pixels, np.uint8(255 * (own.mean() < 128)))


def _resize_mask(mask: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    share = pictures.resize(mask, shape)
    return share >= min(0.5, share.max())


def _thumbnail(pixels: np.ndarray, mask: np.ndarray | None) -> _Thumbnail:
    small = pictures.shrunk(pixels, _THUMBNAIL)
    found = masking.off_plain_background(pictures.as_floats(small)) if mask is None else _resize_mask(mask, small.shape)
    return _Thumbnail(pictures.as_bytes(small), found, mask is not None, pixels.shape[:2])


def _with_trusted_masks(thumbnails: list[_Thumbnail], classes: np.ndarray) -> list[_Thumbnail]:
    """Where most backgrounds are busy, in all or in a class, the few that seem plain are not trusted.

    Nor are they where most pictures are printed sheets, which are kept whole.
    """
    inferred = np.array([not one.mask_given for one in thumbnails])
    busy = np.array([one.mask is None for one in thumbnails])
    n_sheets = sum(one.mask is not None and not one.mask_given and bool(one.mask.all()) for one in thumbnails)
    if n_sheets > _MANY_SHEETS * inferred.sum():
        return [one if one.mask_given else one._replace(mask=np.ones(one.pixels.shape[:2], bool)) for one in thumbnails]
    doubted = np.bincount(classes, busy) > (1 - _MOSTLY) * np.bincount(classes, inferred)
    dropped = inferred & (doubted[classes] | (2 * busy.sum() > inferred.sum()))
    return [one._replace(mask=None) if drop else one for one, drop in zip(thumbnails, dropped, strict=True)]


def _squares(thumbnails: list[_Thumbnail], classes: np.ndarray) -> list[_Square]:
    """The whole picture, unless its object is small or off centre. A class zooms together: end-on views are small."""
    shapes = np.array([one.shape[::-1] for one in thumbnails])
    centres, sizes, longer = shapes / 2, shapes.max(axis=1).astype(float), shapes.max(axis=1)
    for index, one in enumerate(thumbnails):
        if one.mask is not None:
            box = np.reshape(cv2.boundingRect(one.mask.view(np.uint8)), (2, 2)) * (shapes[index] / one.mask.shape[::-1])
            centres[index], sizes[index] = box[0] + box[1] / 2, box[1].max()
    shares = np.minimum(_MARGIN * sizes / longer, 1)
    spans = np.empty(len(shares))
    for number in np.unique(classes):
        own = shares[classes == number]
        usual = np.quantile(own, 0.75)
        spans[classes == number] = np.clip(usual if usual < _SMALL_OBJECT else 1, own, 2 * own)
    sides = np.minimum(np.maximum(np.rint(spans * longer), FRAME), longer)
    stays = (sides == longer) & (np.abs(centres - shapes / 2).max(axis=1) <= _OFF_CENTRE * sides)
    corners = np.floor(np.where(stays[:, None], shapes / 2, centres) - sides[:, None] / 2)
    return [_Square(*row) for row in np.column_stack([corners, sides]).astype(int).tolist()]


def _cut(pixels: np.ndarray, square: _Square, side: int, border: int) -> np.ndarray:
    """The square at `side` pixels. `border` says what lies beyond the picture."""
    left, top, size = square
    inside = pixels[max(top, 0) : top + size, max(left, 0) : left + size]
    zoom = side / size
    above, before = (min(round(max(-start, 0) * zoom), side - 1) for start in (top, left))
    shape = [min(max(round(length * zoom), 1), side - lead) for length, lead in zip(inside.shape, (above, before))]  # noqa: B905
    margins = above, side - above - shape[0], before, side - before - shape[1]
    return cv2.copyMakeBorder(pictures.resize(inside, shape), *margins, border)


def _cut_mask(cut: np.ndarray, mask: np.ndarray | None, small: _Thumbnail, square: _Square) -> np.ndarray:
    """The mask of the pixels `cut`. `mask` is of the picture's own size, if there is such a one."""
    if mask is not None:
        share = _cut(mask, square, len(cut), cv2.BORDER_CONSTANT)
        return share >= min(0.5, share.max())
    rough = np.ones((1, 1), np.uint8) if small.mask is None else small.mask.view(np.uint8)
    whole = cv2.resize(rough * np.uint8(255), small.shape[::-1], interpolation=cv2.INTER_LINEAR)
    share = _cut(whole, square, len(cut), cv2.BORDER_CONSTANT)
    mask = share >= min(128, share.max())
    if small.mask is None or small.mask.all():
        return mask
    finer = masking.off_plain_background(pictures.as_floats(cut))
    return finer if finer is not None and (finer & mask).sum() > _MOSTLY * (finer | mask).sum() else mask


def _masks_from_company(frames: np.ndarray, classes: np.ndarray, runner: Runner) -> np.ndarray:
    """Masks for pictures with busy backgrounds, from comparing them with each other."""
    masks = np.ones((len(frames), FRAME, FRAME), bool)
    numbers = np.unique(classes).tolist()
    found = masking.off_fixed_background(frames) if len(numbers) > 2 else []
    if sum(mask is not None for mask in found) > _MOSTLY * len(frames):
        return np.array([whole if mask is None else mask for whole, mask in zip(masks, found, strict=True)])
    shared = runner.map(lambda number: masking.shared_between_views(frames[classes == number]), numbers)
    for number, own in zip(numbers, progress.collect("Finding the objects", shared, len(numbers)), strict=True):
        masks[classes == number] = own
    return masks
