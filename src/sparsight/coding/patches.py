"""Cutting images into patches, and adding patches back up. Images here are float32 (height, width, channels)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sparsight.jit import kernel
from sparsight.model_file import require
from sparsight.rows import spread_rows


def as_planes(image: ArrayLike) -> np.ndarray:
    """A user's image in that form. uint8 and uint16 are scaled to [0, 1]; other numbers keep their scale."""
    pixels = np.asarray(image)
    require(
        pixels.size and (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3))),
        f"An image has the shape (height, width) or (height, width, 3), not {pixels.shape}.",
    )
    require(pixels.dtype.kind in "fiub", f"An image must hold real numbers, not {pixels.dtype}.")
    if pixels.dtype in (np.uint8, np.uint16):
        pixels = np.divide(pixels, np.iinfo(pixels.dtype).max, dtype=np.float32)
    planes = np.require(np.atleast_3d(pixels), np.float32, ["C", "W", "E"])
    require(not np.isinf(planes).any(), "The image contains infinity. Use NaN to mark missing pixels.")
    return planes


@dataclass(frozen=True)
class Grid:
    """Where an image's patches lie. They are numbered in reading order."""

    tops: np.ndarray
    lefts: np.ndarray

    def __len__(self) -> int:
        return len(self.tops) * len(self.lefts)

    def corners(self, numbers: np.ndarray) -> np.ndarray:
        """The (top, left) of each of these patches."""
        rows, columns = np.divmod(numbers, len(self.lefts))
        return np.column_stack([self.tops[rows], self.lefts[columns]])

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        """All corners, `size` at a time."""
        for start in range(0, len(self), size):
            yield self.corners(np.arange(start, min(start + size, len(self))))


@dataclass(frozen=True)
class PatchShape:
    """A patch is a row of height x width x channels values, less the mean of each channel."""

    height: int
    width: int
    channels: int

    @property
    def n_features(self) -> int:
        return self.height * self.width * self.channels

    def describe(self) -> dict[str, Any]:
        """The `preprocessing_` of a dictionary of such patches."""
        return {"patch_size": [self.height, self.width], "channels": self.channels}

    @classmethod
    def of(cls, model: Any) -> Self:
        """The shape of the patches that a dictionary was learned on."""
        preprocessing = getattr(model, "preprocessing_", {})
        require(
            "patch_size" in preprocessing,
            "This is not a dictionary of image patches. Learn one from images, with `sparsight dictionary learn` "
            "or `sparsight.coding.learn`.",
        )
        sizes = *preprocessing["patch_size"], preprocessing["channels"]
        whole = len(sizes) == 3 and all(type(size) is int and size > 0 for size in sizes)
        require(whole and math.prod(sizes) == model.n_features_in_, "the patch size does not match the atoms")
        return cls(*sizes)

    def planes(self, image: ArrayLike) -> np.ndarray:
        """A user's image, ready to be cut into these patches."""
        planes = as_planes(image)
        found, wanted = ("grey" if channels == 1 else "in colour" for channels in (planes.shape[2], self.channels))
        require(found == wanted, f"The image is {found}, but the dictionary is {wanted}. Convert it, or learn another.")
        return self.pad(planes)

    def pad(self, image: np.ndarray) -> np.ndarray:
        """The image, mirrored out to the size of a patch if it is smaller."""
        extra = (0, max(0, self.height - image.shape[0])), (0, max(0, self.width - image.shape[1])), (0, 0)
        return np.pad(image, extra, mode="symmetric") if np.any(extra) else image

    def grid(self, image_shape: tuple[int, ...], stride: int | None) -> Grid:
        """Patches that cover an image, by default side by side. The last ones are moved in to end at its edges."""
        most = min(self.height, self.width)
        require(
            stride is None or (isinstance(stride, int | np.integer) and 1 <= stride <= most),
            f"The stride must be a whole number from 1 to the patch size, {most}, not {stride}.",
        )
        last_top, last_left = max(0, image_shape[0] - self.height), max(0, image_shape[1] - self.width)
        tops, lefts = np.arange(0, last_top, stride or self.height), np.arange(0, last_left, stride or self.width)
        return Grid(np.append(tops, last_top), np.append(lefts, last_left))

    def cut(self, image: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The patches at `corners`, rows of (top, left), and the means that were taken out of them."""
        patches = np.empty((len(corners), self.height, self.width * self.channels), np.float32)
        means = np.empty((len(corners), self.channels), np.float32)
        _cut(image.reshape(len(image), -1), corners, patches, means)
        return patches.reshape(len(corners), self.n_features), means

    def sample(self, image: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """At most `count` different patches from all over the image."""
        grid = self.grid(image.shape, 1)
        return self.cut(self.pad(image), grid.corners(spread_rows(len(grid), count, int(random.integers(2**31)))))[0]


class Canvas:
    """The weighted average of overlapping patches."""

    def __init__(self, image_shape: tuple[int, ...], shape: PatchShape) -> None:
        self.shape = shape
        height, width = max(image_shape[0], shape.height), max(image_shape[1], shape.width)
        self.sums = np.zeros((height, width, shape.channels), np.float32)
        self.weights = np.zeros((height, width), np.float32)

    def add(self, corners: np.ndarray, patches: np.ndarray, means: np.ndarray, weights: np.ndarray) -> None:
        patches = patches.reshape(len(corners), self.shape.height, self.shape.width * self.shape.channels)
        _paste(corners, patches, means, weights, self.sums.reshape(len(self.sums), -1), self.weights)

    def average(self) -> np.ndarray:
        """The image, with NaN where no patch lies. This uses up the canvas."""
        with np.errstate(invalid="ignore"):
            return np.divide(self.sums, self.weights[..., None], out=self.sums)


@kernel
def _cut(image: np.ndarray, corners: np.ndarray, patches: np.ndarray, means: np.ndarray) -> None:
    (n_patches, height, row_length), channels = patches.shape, means.shape[1]
    for i in range(n_patches):
        top, left = np.uint64(corners[i, 0]), np.uint64(corners[i, 1] * channels)
        for channel in range(channels):
            total, count = 0.0, 0
            for y in range(np.uint64(height)):
                for x in range(np.uint64(channel), np.uint64(row_length), np.uint64(channels)):
                    value = image[top + y, left + x]
                    if not math.isnan(value):
                        total, count = total + value, count + 1
            mean = np.float32(total / count)
            means[i, channel] = mean
            for y in range(np.uint64(height)):
                for x in range(np.uint64(channel), np.uint64(row_length), np.uint64(channels)):
                    patches[i, y, x] = image[top + y, left + x] - mean


@kernel
def _paste(
    corners: np.ndarray,
    patches: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    (n_patches, height, row_length), channels = patches.shape, np.uint64(means.shape[1])
    for i in range(n_patches):
        top, left, weight = np.uint64(corners[i, 0]), np.uint64(corners[i, 1]), weights[i]
        for y in range(np.uint64(height)):
            for x in range(np.uint64(row_length) // channels):
                totals[top + y, left + x] += weight
                for channel in range(channels):
                    value = patches[i, y, x * channels + channel] + means[i, channel]
                    sums[top + y, (left + x) * channels + channel] += weight * value
