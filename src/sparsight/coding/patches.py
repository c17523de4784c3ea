"""Cutting images into patches, and adding patches back up. Images here are float32 (height, width, channels)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sparsight.jit import kernel
from sparsight.model_file import require
from sparsight.rows import spread_rows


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

    def pad(self, image: np.ndarray) -> np.ndarray:
        """The image, mirrored out to the size of a patch if it is smaller."""
        extra = (0, max(0, self.height - image.shape[0])), (0, max(0, self.width - image.shape[1])), (0, 0)
        return np.pad(image, extra, mode="symmetric") if np.any(extra) else image

    def grid(self, image_shape: tuple[int, ...], stride: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The tops and the lefts of patches that cover an image. The last ones are moved in to end at its edges."""
        most = min(self.height, self.width)
        require(
            stride is None or (isinstance(stride, int | np.integer) and 1 <= stride <= most),
            f"The stride must be a whole number from 1 to the patch size, {most}, not {stride}.",
        )
        last_top, last_left = max(0, image_shape[0] - self.height), max(0, image_shape[1] - self.width)
        tops, lefts = np.arange(0, last_top, stride or self.height), np.arange(0, last_left, stride or self.width)
        return np.append(tops, last_top), np.append(lefts, last_left)

    def cut(self, image: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The patches at `corners`, rows of (top, left), and the means that were taken out of them."""
        patches = np.empty((len(corners), self.height, self.width * self.channels), np.float32)
        means = np.empty((len(corners), self.channels), np.float32)
        _cut(image.reshape(len(image), -1), corners, patches, means)
        return patches.reshape(len(corners), self.n_features), means

    def sample(self, image: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """At most `count` different patches from all over the image."""
        tops, lefts = self.grid(image.shape, 1)
        places = spread_rows(len(tops) * len(lefts), count, int(random.integers(2**31)))
        return self.cut(self.pad(image), np.column_stack(np.divmod(places, len(lefts))))[0]


def corner_chunks(tops: np.ndarray, lefts: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The grid's corners in reading order, `size` at a time."""
    n_patches = len(tops) * len(lefts)
    for start in range(0, n_patches, size):
        rows, columns = np.divmod(np.arange(start, min(start + size, n_patches)), len(lefts))
        yield np.column_stack([tops[rows], lefts[columns]])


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
