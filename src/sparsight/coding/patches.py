"""Cutting data into patches, and adding patches back up, in any number of dimensions.

The data are *planes*: float32 with the channels last, so (length, c), (height, width, c) or (depth, height, width, c).
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.ndimage import maximum_filter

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

MAX_DIMENSIONS = 3
_SLACK = VECTOR_BYTES // 4  # the kernels move whole vectors, and so run past the end of a patch's last row

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Grid:
    """Where patches lie: their first corners are all combinations of these places on each axis, in reading order."""

    places: tuple[np.ndarray, ...]

    def __len__(self) -> int:
        return math.prod(map(len, self.places))

    def corners(self, numbers: np.ndarray | None = None) -> np.ndarray:
        """A row of coordinates for each of these patches, or for all."""
        indices = np.unravel_index(np.arange(len(self)) if numbers is None else numbers, tuple(map(len, self.places)))
        return np.column_stack([places[index] for places, index in zip(self.places, indices, strict=True)])

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        """All corners in reading order, `size` at a time."""
        for start in range(0, len(self), size):
            yield self.corners(np.arange(start, min(start + size, len(self))))

    def tiles(self, size: int) -> Iterator[np.ndarray]:
        """All corners, at most `size` at a time, in compact blocks that each touch little of the data."""
        counts = [len(places) for places in self.places]
        n_parts = [1] * len(counts)
        while math.prod(sides := [math.ceil(count / n) for count, n in zip(counts, n_parts, strict=True)]) > size:
            n_parts[int(np.argmax(sides))] += 1
        for places in itertools.product(*map(np.array_split, self.places, n_parts)):
            yield Grid(places).corners()


class Piece(NamedTuple):
    """A box of the data, as sums of weighted patches and of their weights."""

    box: Box
    sums: np.ndarray
    weights: np.ndarray


def box_around(corners: np.ndarray, sides: tuple[int, ...]) -> Box:
    """The smallest box that holds the patches at `corners`."""
    return tuple(slice(int(axis.min()), int(axis.max()) + side) for axis, side in zip(corners.T, sides, strict=True))


def extremes(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's least and greatest value, NaN aside."""
    channels = np.moveaxis(planes, -1, 0)  # one at a time is far faster than a reduction that keeps a short last axis
    low, high = (np.array([extreme.reduce(own, axis=None) for own in channels]) for extreme in (np.fmin, np.fmax))
    return low, high


def size_of(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


def starts_in(box: Box, corners: np.ndarray) -> np.ndarray:
    """How many of the box's pixels come before each corner."""
    return np.asarray(np.ravel_multi_index(tuple((corners - [part.start for part in box]).T), size_of(box)))


def offsets_in(box: Box, sides: tuple[int, ...]) -> np.ndarray:
    """How many of the box's pixels each pixel of a patch comes after its corner."""
    return np.asarray(np.ravel_multi_index(np.indices(sides).reshape(len(sides), -1), size_of(box)))


@dataclass(frozen=True)
class PatchShape:
    """A patch is a row of sides x channels values, less the mean of each channel."""

    sides: tuple[int, ...]
    channels: int

    @property
    def n_pixels(self) -> int:
        return math.prod(self.sides)

    @property
    def n_features(self) -> int:
        return self.n_pixels * self.channels

    def describe(self) -> dict[str, Any]:
        """The `preprocessing_` of a dictionary of such patches."""
        return {"patch_size": list(self.sides), "channels": self.channels}

    @classmethod
    def described(cls, preprocessing: Mapping[str, Any], n_features: int) -> Self:
        """The reverse of `describe`, checked against the length of the atoms."""
        sides, channels = tuple(preprocessing["patch_size"]), preprocessing["channels"]
        whole = 1 <= len(sides) <= MAX_DIMENSIONS and all(type(size) is int and size > 0 for size in (*sides, channels))
        require(whole and math.prod(sides) * channels == n_features, "the patch size does not match the atoms")
        return cls(sides, channels)

    def padded_size(self, size: tuple[int, ...]) -> tuple[int, ...]:
        """The size of data once `pad` has made room for a patch."""
        return tuple(map(max, size, self.sides))

    def pad(self, planes: np.ndarray) -> np.ndarray:
        """The data, mirrored out to the size of a patch if it is smaller."""
        extra = [(0, max(0, side - length)) for side, length in zip(self.sides, planes.shape, strict=False)]
        return np.pad(planes, [*extra, (0, 0)], mode="symmetric") if np.any(extra) else planes

    def grid(self, size: tuple[int, ...], stride: int | tuple[int, ...] | None) -> Grid:
        """Patches that cover the data, by default side by side. The last ones are moved in to end at its edges."""
        strides = np.minimum(self.sides, self.sides if stride is None else stride)
        lasts = np.subtract(self.padded_size(size), self.sides)
        return Grid(tuple(np.append(np.arange(0, last, step), last) for last, step in zip(lasts, strides, strict=True)))

    def check_stride(self, stride: object) -> None:
        most = min(self.sides)
        require(
            stride is None or (isinstance(stride, int | np.integer) and 1 <= stride <= most),
            f"The stride must be a whole number from 1 to the patch size, {most}, not {stride}.",
        )

    def cut(self, planes: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The patches at `corners`, and the means that were taken out of them."""
        box, size = box_around(corners, self.sides), len(corners) * self.n_features
        patches, means = np.empty(size + _SLACK, np.float32), np.empty((len(corners), self.channels), np.float32)
        _cut(_with_slack(planes[box]), *self._places(box, corners), self._scratch(), patches, means)
        return patches[:size].reshape(len(corners), self.n_features), means

    def paste(self, corners: np.ndarray, patches: np.ndarray, means: np.ndarray, weights: np.ndarray) -> Piece:
        """Add up weighted patches, with their means put back."""
        box = box_around(corners, self.sides)
        n_pixels = math.prod(size_of(box))
        sums, totals = (np.zeros(n_pixels * depth + _SLACK, np.float32) for depth in (self.channels, 1))
        _paste(_with_slack(patches), means, weights, *self._places(box, corners), self._scratch(), sums, totals)
        return Piece(box, *(values[:-_SLACK].reshape(*size_of(box), -1) for values in (sums, totals)))

    def sample(self, size: tuple[int, ...], count: int, random: np.random.Generator) -> np.ndarray:
        """The corners of at most `count` different patches from all over data of this size."""
        counts = tuple(np.subtract(self.padded_size(size), self.sides) + 1)
        numbers = spread_rows(math.prod(counts), count, int(random.integers(2**31)))
        return np.column_stack(np.unravel_index(numbers, counts))

    def touching(self, marked: np.ndarray) -> np.ndarray:
        """For each corner, whether its patch holds a marked pixel."""
        return maximum_filter(marked, self.sides, origin=[-(side // 2) for side in self.sides])

    def _places(self, box: Box, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        """For the kernels, a patch is some rows of one width."""
        return starts_in(box, corners), offsets_in(box, (*self.sides[:-1], 1)), self.sides[-1]

    def _scratch(self) -> np.ndarray:
        return np.zeros(2 * (self.sides[-1] * self.channels + _SLACK), np.float32)


class Canvas:
    """The weighted average of overlapping patches. All channels share one weight, unless `n_weights` says more."""

    def __init__(self, shape: tuple[int, ...], n_weights: int = 1) -> None:
        self.sums = np.zeros(shape, np.float32)
        self.weights = np.zeros((*shape[:-1], n_weights), np.float32)

    def add(self, piece: Piece) -> None:
        self.sums[piece.box] += piece.sums
        self.weights[piece.box] += piece.weights

    def average(self) -> np.ndarray:
        """The data, with NaN where no patch lies. This uses up the canvas."""
        with np.errstate(invalid="ignore"):
            return np.divide(self.sums, self.weights, out=self.sums)


def _with_slack(values: np.ndarray) -> np.ndarray:
    flat = np.zeros(values.size + _SLACK, np.float32)
    flat[: values.size].reshape(values.shape)[...] = values
    return flat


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
    planes: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    width: int,
    scratch: np.ndarray,
    patches: np.ndarray,
    means: np.ndarray,
) -> None:
    """`starts` counts the pixels before each patch, and `rows` those from there to each row. Means leave out NaN."""
    channels, sums = means.shape[1], address(scratch)
    length, height, lanes = width * channels, len(rows), lane_count(sums)
    counts = advance(sums, len(scratch) // 2)
    for i in range(len(starts)):
        source, mean = advance(address(planes), starts[i] * channels), advance(address(means), i * channels)
        for x in range(0, length, lanes):
            column_sums = column_counts = filled(sums, 0.0)
            for y in range(height):
                pixels = load(source, rows[y] * channels + x)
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
                store(row, x, load(source, rows[y] * channels + x) + load(sums, x) * -1.0)


@kernel
def _paste(
    patches: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    width: int,
    scratch: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    channels, height, mean_row = means.shape[1], len(rows), address(scratch)
    length, lanes, places = width * channels, lane_count(mean_row), lane_numbers(mean_row)
    for i in range(len(starts)):
        _repeat_means(advance(address(means), i * channels), channels, width, mean_row)
        for x in range(0, length, lanes):
            for y in range(height):
                row = advance(address(sums), (starts[i] + rows[y]) * channels)
                pixels = load(address(patches), (i * height + y) * length + x) + load(mean_row, x)
                store(row, x, load(row, x) + where_greater(length - x, places, pixels * weights[i], 0.0))
        for x in range(0, width, lanes):
            weight = where_greater(width - x, places, weights[i], 0.0)
            for y in range(height):
                row = advance(address(totals), starts[i] + rows[y])
                store(row, x, load(row, x) + weight)
