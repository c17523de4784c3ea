"""Cutting images into patches, and adding patches back up. Images here are float32 (height, width, channels)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from sparsight._core.checks import require
from sparsight._core.compute.compilation import helper, kernel
from sparsight._core.compute.rows import spread_rows
from sparsight._core.compute.vectors import (
    VECTOR_BYTES,
    Pointer,
    address,
    advance,
    filled,
    lane_count,
    lane_numbers,
    load,
    store,
    where_greater,
)

_SLACK = VECTOR_BYTES // 4  # the kernels move whole vectors, and so run past the end of a patch's last row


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


class Band(NamedTuple):
    """Some rows of an image, as sums of weighted patches and of their weights."""

    rows: slice
    sums: np.ndarray
    weights: np.ndarray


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
        whole = len(sizes) == 3 and all(type(size) is int and size > 0 for size in sizes) and sizes[2] in (1, 3)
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
        rows, size = self._rows_under(corners), len(corners) * self.n_features
        patches, means = np.empty(size + _SLACK, np.float32), np.empty((len(corners), self.channels), np.float32)
        starts = (corners[:, 0] - rows.start) * image.shape[1] + corners[:, 1]
        _cut(_with_slack(image[rows]), image.shape[1], starts, self.height, self.width, self._scratch(), patches, means)
        return patches[:size].reshape(len(corners), self.n_features), means

    def paste(
        self, image_width: int, corners: np.ndarray, patches: np.ndarray, means: np.ndarray, weights: np.ndarray
    ) -> Band:
        """Add up weighted patches, with their means put back."""
        rows = self._rows_under(corners)
        size, starts = (
            (rows.stop - rows.start) * image_width,
            (corners[:, 0] - rows.start) * image_width + corners[:, 1],
        )
        sums, totals = np.zeros(size * self.channels + _SLACK, np.float32), np.zeros(size + _SLACK, np.float32)
        _paste(
            _with_slack(patches),
            means,
            weights,
            image_width,
            starts,
            self.height,
            self.width,
            self._scratch(),
            sums,
            totals,
        )
        return Band(
            rows, sums[:-_SLACK].reshape(-1, image_width, self.channels), totals[:size].reshape(-1, image_width)
        )

    def _rows_under(self, corners: np.ndarray) -> slice:
        return slice(corners[:, 0].min(), corners[:, 0].max() + self.height) if len(corners) else slice(0, 0)

    def _scratch(self) -> np.ndarray:
        return np.zeros(2 * (self.width * self.channels + _SLACK), np.float32)

    def sample(self, image: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """At most `count` different patches from all over the image."""
        grid = self.grid(image.shape, 1)
        return self.cut(self.pad(image), grid.corners(spread_rows(len(grid), count, int(random.integers(2**31)))))[0]


class Canvas:
    """The weighted average of overlapping patches."""

    def __init__(self, image_shape: tuple[int, ...], shape: PatchShape) -> None:
        height, width = max(image_shape[0], shape.height), max(image_shape[1], shape.width)
        self.sums = np.zeros((height, width, shape.channels), np.float32)
        self.weights = np.zeros((height, width), np.float32)

    def add(self, band: Band) -> None:
        self.sums[band.rows] += band.sums
        self.weights[band.rows] += band.weights

    def average(self) -> np.ndarray:
        """The image, with NaN where no patch lies. This uses up the canvas."""
        with np.errstate(invalid="ignore"):
            return np.divide(self.sums, self.weights[..., None], out=self.sums)


def _with_slack(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values.ravel(), np.zeros(_SLACK)], dtype=np.float32)


@helper
def _repeat_means(means: Pointer, channels: int, width: int, out: Pointer) -> None:
    """One row of a patch that has its mean everywhere."""
    if channels == 1:
        for x in range(0, width, lane_count(out)):
            store(out, x, filled(out, means[0]))
        return
    for x in range(width):
        for channel in range(channels):
            out[x * channels + channel] = means[channel]


@kernel
def _cut(
    image: np.ndarray,
    image_width: int,
    starts: np.ndarray,
    height: int,
    width: int,
    scratch: np.ndarray,
    patches: np.ndarray,
    means: np.ndarray,
) -> None:
    """`starts` counts the pixels before each patch's first. A mean is that of the pixels that are not NaN."""
    channels, sums = means.shape[1], address(scratch)
    length, pitch, lanes = width * channels, image_width * channels, lane_count(sums)
    counts = advance(sums, len(scratch) // 2)
    for i in range(len(starts)):
        source, mean = advance(address(image), starts[i] * channels), advance(address(means), i * channels)
        for x in range(0, length, lanes):
            column_sums = column_counts = filled(sums, 0.0)
            for y in range(height):
                pixels = load(source, y * pitch + x)
                column_sums = column_sums + where_greater(pixels, -np.inf, pixels, 0.0)
                column_counts = column_counts + where_greater(pixels, -np.inf, 1.0, 0.0)
            store(sums, x, column_sums)
            store(counts, x, column_counts)
        for channel in range(channels):
            channel_sum = count = np.float32(0)
            for x in range(width):
                channel_sum, count = channel_sum + sums[x * channels + channel], count + counts[x * channels + channel]
            mean[channel] = channel_sum / count
        _repeat_means(mean, channels, width, sums)
        for y in range(height):
            row = advance(address(patches), (i * height + y) * length)
            for x in range(0, length, lanes):
                store(row, x, load(source, y * pitch + x) + load(sums, x) * -1.0)


@kernel
def _paste(
    patches: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    image_width: int,
    starts: np.ndarray,
    height: int,
    width: int,
    scratch: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    channels, mean_row = means.shape[1], address(scratch)
    length, lanes, places = width * channels, lane_count(mean_row), lane_numbers(mean_row)
    for i in range(len(starts)):
        _repeat_means(advance(address(means), i * channels), channels, width, mean_row)
        for x in range(0, length, lanes):
            for y in range(height):
                row = advance(address(sums), (starts[i] + y * image_width) * channels)
                pixels = load(address(patches), (i * height + y) * length + x) + load(mean_row, x)
                store(row, x, load(row, x) + where_greater(length - x, places, pixels * weights[i], 0.0))
        for x in range(0, width, lanes):
            weight = where_greater(width - x, places, weights[i], 0.0)
            for y in range(height):
                row = advance(address(totals), starts[i] + y * image_width)
                store(row, x, load(row, x) + weight)
