"""Users' pictures: checking them, and resizing them to zoom levels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from sparsight._core.checks import require
from sparsight.objects.edges import FRAME

MIN_SIDE = 4
MAX_PIXELS = 200_000_000
MAX_LEVEL = 9
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BATCH = "Images are always a batch: an (n, h, w) or (n, h, w, 3) array, or a list. Pass a single image as [image]."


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
    return np.rint(pixels * 255).astype(np.uint8)


def with_channels(pixels: np.ndarray, colour: bool) -> np.ndarray:
    """Float pixels in grey or in colour."""
    if (pixels.ndim == 3) == colour:
        return pixels
    return np.repeat(pixels[..., None], 3, axis=2) if colour else np.minimum(pixels @ LUMA, 1)


def level_side(level: int) -> float:
    """A picture's longer side at a zoom level. Three levels double it."""
    return FRAME * 2 ** (level / 3)


def level_shape(shape: Sequence[int], level: int) -> tuple[int, int]:
    """Sides are even, so that the picture's centre and a frame's can coincide."""
    height, width = (max(2 * round(side * level_side(level) / max(shape[:2]) / 2), MIN_SIDE) for side in shape[:2])
    return height, width


def deepest_level(shape: Sequence[int]) -> int:
    """The last level that the picture has enough pixels for."""
    return min(max(round(3 * math.log2(max(shape[:2]) / FRAME)), 0), MAX_LEVEL)


def resize(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Floats of the given height and width."""
    if pixels.dtype == bool:
        pixels = as_floats(pixels)
    if pixels.shape[:2] == shape:
        return as_floats(pixels)
    if pixels.ndim == 3 and pixels.dtype != np.uint8:
        return np.dstack([resize(pixels[..., channel], shape) for channel in range(3)])
    method = Image.Resampling.HAMMING if shape[0] < pixels.shape[0] else Image.Resampling.BILINEAR
    return as_floats(np.asarray(Image.fromarray(pixels).resize(shape[::-1], method, reducing_gap=2))).clip(0, 1)
