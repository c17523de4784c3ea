"""Users' pictures: checking, converting and resizing them."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image

from sparsight._core.checks import require

FRAME = 64  # the side of the square in which each view is stored
MIN_SIDE = 4
MAX_PIXELS = 200_000_000
_COLOUR_SAMPLES, _LEAST_COLOUR = 128, 0.012
_BATCH = "Images are always a batch: an (n, h, w) or (n, h, w, 3) array, or a list. Pass a single image as [image]."
_MASKED = (
    "An image is a masked array, whose mask could mean background or cover. To mark a training object, pass "
    "`masks=`; to hide pixels, paint them over with `image.filled(0)`."
)


def as_batch(images: Any) -> Sequence[Any]:
    """`images` as a sequence, without reading any of them."""
    if hasattr(images, "to_numpy"):
        images = images.to_numpy()
    require(hasattr(images, "__len__") and not isinstance(images, str | bytes), _BATCH)
    require(not isinstance(images, np.ndarray) or images.ndim in (3, 4) or images.dtype == object, _BATCH)
    require(len(images) > 0, "There are no images.")
    return images


def as_pixels(image: Any) -> np.ndarray:
    """One checked image, (h, w) or (h, w, 3), as uint8 or as float32 in [0, 1]."""
    if isinstance(image, Image.Image) and image.mode in ("P", "CMYK", "YCbCr"):
        image = image.convert("RGB")
    if np.ma.is_masked(image):
        raise ValueError(_MASKED)
    pixels = np.asarray(image)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (3,)) or min(pixels.shape[:2]) < MIN_SIDE:
        raise ValueError(f"An image is (h, w) or (h, w, 3), at least {MIN_SIDE} a side, not {pixels.shape}. {_BATCH}")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise ValueError(f"An image of {pixels.shape} is past the limit of {MAX_PIXELS:,} pixels. Scale it down.")
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16:
        return pixels / np.float32(65535)
    if pixels.dtype.kind not in "fb":
        raise ValueError(f"Pixels must be uint8, or floats in [0, 1], not {pixels.dtype}. Convert them with astype.")
    least, most = float(pixels.min()), float(pixels.max())
    if not (least >= -0.5 and most <= 1.5):  # added noise and resampling overshoot a little, and are clipped
        raise ValueError(f"Float pixels must be in [0, 1], but these run from {least:g} to {most:g}. Rescale them.")
    pixels = pixels.astype(np.float32, copy=False)
    return pixels.clip(0, 1) if least < 0 or most > 1 else pixels


def as_floats(pixels: np.ndarray) -> np.ndarray:
    return pixels * np.float32(1 / 255) if pixels.dtype == np.uint8 else pixels.astype(np.float32, copy=False)


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else (pixels * np.float32(255) + np.float32(0.5)).astype(np.uint8)


def with_channels(pixels: np.ndarray, colour: bool) -> np.ndarray:
    """Pixels, uint8 or float32, in grey or in colour."""
    if (pixels.ndim == 3) == colour:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if colour else cv2.COLOR_RGB2GRAY)


def has_colour(pixels: np.ndarray) -> bool:
    """False for a grey picture, even if it was saved in colour."""
    if pixels.ndim == 2:
        return False
    step = 1 + max(pixels.shape) // _COLOUR_SAMPLES
    sample = as_floats(pixels[::step, ::step])
    return bool(np.abs(sample - sample[..., 1:2]).max() > _LEAST_COLOUR)


def shrunk(pixels: np.ndarray, longer_side: float) -> np.ndarray:
    """The picture, reduced if need be so that neither side is longer than this."""
    zoom = longer_side / max(pixels.shape[:2])
    if zoom >= 1:
        return pixels
    return resize(pixels, [max(round(side * zoom), MIN_SIDE) for side in pixels.shape[:2]])


def resize(pixels: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The picture at this height and width. A mask becomes the share of each pixel that it covers."""
    if pixels.dtype == bool:
        pixels = as_floats(pixels)
    if pixels.shape[:2] == tuple(shape[:2]):
        return pixels
    method = cv2.INTER_AREA if shape[0] < pixels.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(pixels, (shape[1], shape[0]), interpolation=method)
