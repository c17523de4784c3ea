"""What the axes of a user's array mean, and the way from it to planes and back."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from sparsight._core.checks import require
from sparsight._core.frames import as_numbers
from sparsight.coding.patches import MAX_DIMENSIONS, PatchShape

ChannelAxis = int | Literal["auto"] | None

MAX_CHANNELS = 512
_MOST_COLOURS = 4
_SHORTEST_SIDE = 8  # a shorter axis has no room for patches to move along
_MOST_LEADS = 64
_LONG = 64  # times as many samples as leads make a 2-D array a recording, not a picture


def as_values(data: Any) -> np.ndarray:
    """An array of real numbers, with NaN where `data` is masked."""
    values = np.asarray(as_numbers(data))
    require(values.dtype.kind in "fiub", f"The data must be real numbers, not {values.dtype}.")
    require(values.size and values.ndim, f"Expected a signal, an image or a volume, but the shape is {values.shape}.")
    require(values.dtype.kind != "f" or not np.isinf(values).any(), "The data contains infinity. Use NaN for gaps.")
    return values


@dataclass(frozen=True)
class Layout:
    """An array seen as (pages, *size, channels). Pages are restored one by one, and channels together."""

    shape: tuple[int, ...]
    channel_axis: int | None
    size: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], channel_axis: ChannelAxis, patch: PatchShape | None = None) -> Self:
        """A dictionary's `patch` sets the number of dimensions, and further axes in front are then pages."""
        if isinstance(channel_axis, str) and channel_axis == "auto":
            channel_axis = _likely_channel_axis(shape) if patch is None else _axis_for(shape, patch)
        elif channel_axis is not None:
            require(
                isinstance(channel_axis, int | np.integer)
                and len(shape) > 1
                and -len(shape) <= channel_axis < len(shape),
                f"channel_axis must be 'auto', None or an axis of the shape {shape}, not {channel_axis!r}.",
            )
            channel_axis = int(channel_axis) % len(shape)
        sides = [side for axis, side in enumerate(shape) if axis != channel_axis]
        if patch is None:
            layout = cls(shape, channel_axis, tuple([side for side in sides if side > 1] or [1])[-MAX_DIMENSIONS:])
        else:
            layout = cls(shape, channel_axis, tuple(sides[-len(patch.sides) :]))
            layout._require_fit(patch)
        require(layout.channels <= MAX_CHANNELS, f"{layout.channels:,} channels exceed the limit of {MAX_CHANNELS}.")
        return layout

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.shape[self.channel_axis]

    def pages(self, values: np.ndarray) -> np.ndarray:
        """The array in this layout, without a copy where that is possible."""
        moved = values if self.channel_axis is None else np.moveaxis(values, self.channel_axis, -1)
        return moved.reshape(-1, *self.size, self.channels)

    def original(self, pages: np.ndarray) -> np.ndarray:
        """The reverse of `pages`."""
        if self.channel_axis is None:
            return pages.reshape(self.shape)
        sides = [side for axis, side in enumerate(self.shape) if axis != self.channel_axis]
        return np.ascontiguousarray(np.moveaxis(pages.reshape(*sides, self.channels), -1, self.channel_axis))

    def with_thin_stack_as_channels(self) -> Self:
        """A few slices do better as channels, which may each have their own noise, than as a volume."""
        if self.channels > 1 or self.size[0] >= _SHORTEST_SIDE:
            return self
        axis = [axis for axis, side in enumerate(self.shape) if side > 1][-len(self.size)]
        return type(self)(self.shape, axis, self.size[1:])

    def _require_fit(self, patch: PatchShape) -> None:
        kinds = "signal", "image", "volume"
        require(
            len(self.size) == len(patch.sides),
            f"The dictionary was learned on {kinds[len(patch.sides) - 1]}s, but the data has the shape {self.shape}.",
        )
        found, wanted = (describe_channels(n, len(self.size)) for n in (self.channels, patch.channels))
        require(
            patch.channels in (1, self.channels),
            f"The data is {found}, but the dictionary is {wanted}. Convert it, or learn another.",
        )


def describe_channels(channels: int, n_dimensions: int) -> str:
    words = {1: "grey", 3: "in colour"} if n_dimensions > 1 else {1: "in one channel"}
    return words.get(channels, f"in {channels} channels")


def _likely_channel_axis(shape: tuple[int, ...]) -> int | None:
    long_axes = [axis for axis, side in enumerate(shape) if side > 1]
    if len(long_axes) < 2:
        return None
    if len(shape) > 2 and 1 < shape[-1] <= _MOST_COLOURS:
        return len(shape) - 1
    shortest = min(reversed(long_axes), key=shape.__getitem__)
    is_recording = len(long_axes) == 2 and shape[shortest] <= min(_MOST_LEADS, math.sqrt(math.prod(shape) / _LONG))
    return shortest if is_recording or shape[shortest] < _SHORTEST_SIDE else None


def _axis_for(shape: tuple[int, ...], patch: PatchShape) -> int | None:
    if len(shape) <= len(patch.sides):
        return None
    if shape[-1] <= _MOST_COLOURS or shape[-1] == patch.channels:
        return len(shape) - 1
    return _likely_channel_axis(shape) if patch.channels > 1 else None
