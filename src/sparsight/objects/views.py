"""What a model remembers: a square view of each training picture, with its mask."""

import io
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import cv2
import numpy as np
from PIL import Image

from sparsight._core.checks import require, require_array, require_shape
from sparsight.objects import pictures
from sparsight.objects.pictures import FRAME

MAX_DETAIL = 512  # pixels along the side of a view
_BACKGROUND_SAMPLES = 100
_DAMAGED = "a stored view is damaged"


@dataclass(frozen=True)
class Views:
    pixels: np.ndarray  # (n, FRAME, FRAME[, 3]) uint8
    masks: np.ndarray  # (n, FRAME, FRAME) bool
    classes: np.ndarray  # (n,) int64
    zooms: np.ndarray  # (n,): the training picture's pixels for each pixel of the frame
    details: tuple[bytes, ...]  # each view at its picture's resolution, as a PNG with alpha; empty if that is no finer

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def in_colour(self) -> bool:
        return self.pixels.ndim == 4

    def take(self, rows: np.ndarray) -> "Views":
        details = tuple(self.details[row] for row in rows)
        return Views(self.pixels[rows], self.masks[rows], self.classes[rows], self.zooms[rows], details)

    def joined(self, other: "Views") -> "Views":
        """Both sets of views, in colour if either is."""
        colour = self.in_colour or other.in_colour
        pixels = np.array([pictures.with_channels(view, colour) for view in (*self.pixels, *other.pixels)])
        masks, classes = np.concatenate([self.masks, other.masks]), np.concatenate([self.classes, other.classes])
        return Views(pixels, masks, classes, np.concatenate([self.zooms, other.zooms]), self.details + other.details)

    def finest(self, view: int) -> tuple[np.ndarray, np.ndarray]:
        """The view's pixels and mask at the highest resolution that was kept."""
        if not self.details[view]:
            return self.pixels[view], self.masks[view]
        with _opened(self.details[view]) as image:
            try:
                layers = np.asarray(image)
            except (OSError, SyntaxError) as error:
                raise ValueError(f"Cannot use this model: {_DAMAGED}.") from error
        pixels = np.ascontiguousarray(layers[..., :3] if layers.shape[2] == 4 else layers[..., 0])
        # A mask that was found by comparing pictures exists only in the frame.
        roughly = pictures.resize(cv2.dilate(self.masks[view].view(np.uint8), np.ones((3, 3))) > 0, pixels.shape) > 0.5
        mask = (layers[..., -1] > 0) & roughly
        return pictures.with_channels(pixels, self.in_colour), mask if mask.any() else roughly

    def background(self) -> np.ndarray:
        """The usual colour behind the objects, as a picture of one pixel."""
        step = 1 + len(self) // _BACKGROUND_SAMPLES
        behind = self.pixels[::step][~self.masks[::step]]
        colour = np.median(behind, axis=0) if len(behind) else np.zeros(self.pixels.shape[3:])
        return np.array([[colour / 255]], np.float32)

    def as_arrays(self) -> dict[str, np.ndarray]:
        ends = np.cumsum([len(detail) for detail in self.details], dtype=np.int64)
        plain = {"pixels": self.pixels, "masks": self.masks, "classes": self.classes, "zooms": self.zooms}
        return plain | {"details": np.frombuffer(b"".join(self.details), np.uint8), "detail_ends": ends}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], n_classes: int) -> Self:
        """Views that are safe for the kernels, or a ValueError."""
        pixels, masks, classes, zooms = (arrays[name] for name in ("pixels", "masks", "classes", "zooms"))
        require_array(classes, "the views' classes", (None,), np.int64, 0, n_classes - 1)
        require(len(np.unique(classes)) == n_classes > 0, "a class has no view")
        frames = (len(classes), FRAME, FRAME)
        require_shape(pixels, "the views", frames + (3,) * (np.ndim(pixels) == 4), np.uint8)
        require_shape(masks, "the masks", frames, np.bool_)
        require(masks.any(axis=(1, 2)).all(), "a mask is empty")
        require_array(zooms, "the views' zooms", frames[:1], np.float64, 1 / FRAME**2, pictures.MAX_PIXELS)
        joined, ends = arrays["details"], arrays["detail_ends"]
        require_shape(joined, "the views' details", (None,), np.uint8)
        require_array(ends, "the ends of the views' details", frames[:1], np.int64, 0, len(joined))
        require((np.diff(ends) >= 0).all() and ends[-1] == len(joined), _DAMAGED)
        details = tuple(joined[start:end].tobytes() for start, end in pairwise([0, *ends]))
        for detail in filter(None, details):
            _opened(detail).close()
        return cls(_read_only(pixels), _read_only(masks), classes, zooms, details)


def _read_only(array: np.ndarray) -> np.ndarray:
    """What the search derives from a view would not follow a change to it."""
    same = np.ascontiguousarray(array).view()
    same.flags.writeable = False
    return same


def encode_detail(pixels: np.ndarray, mask: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(np.dstack([pixels, mask * np.uint8(255)])).save(file, "png", compress_level=1)
    return file.getvalue()


def _opened(detail: bytes) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(detail), formats=["PNG"])
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(_DAMAGED) from error
    require(image.mode in ("LA", "RGBA") and FRAME < image.width == image.height <= MAX_DETAIL, _DAMAGED)
    return image
