"""What every kind of original has in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sparsight.io.limits import MAX_PIXELS

MAX_VALUES = 4 * MAX_PIXELS
# For each EXIF orientation: whether the stored picture is transposed, and then the steps along its height and width.
_TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1), 5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


@dataclass(frozen=True)
class FileLayer:
    """One array of a file, with its stored type and order.

    `axes` has tifffile's letters: Y and X; Z or T; S for the samples of one pixel or moment, such as colours; C for
    channels that were recorded separately; others for axes of unknown meaning. It is empty if the file does not say.
    """

    values: np.ndarray
    axes: str
    colours: str = "grey"  # or "RGB", "CMYK", or a TIFF's other photometric interpretation
    has_alpha: bool = False  # as the last sample
    no_data: float | None = None  # the value that stands for no measurement

    @property
    def is_picture(self) -> bool:
        return self.axes in ("YX", "YXS")

    def describe(self) -> str:
        shape = " x ".join(map(str, self.values.shape))
        return f"{shape} {self.values.dtype.name}" + (f" ({self.axes})" if self.axes and not self.is_picture else "")


@dataclass(frozen=True)
class Appearance:
    """What tells a viewer how to show a picture. It goes along into other formats."""

    icc_profile: bytes | None = None
    dpi: tuple[float, float] | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    comment: bytes | None = None
    orientation: int = 1
    png_chunks: bytes | None = None  # a PNG file's own, which hold all of the above and more


Writer = Callable[[BinaryIO, Sequence[FileLayer]], None]


@dataclass(frozen=True)
class Original:
    """A file's layers. `rewrite` writes others of the same shapes under any of `suffixes`, with all its metadata."""

    path: Path
    layers: tuple[FileLayer, ...]
    appearance: Appearance = field(default_factory=Appearance)
    suffixes: tuple[str, ...] = ()
    rewrite: Writer | None = None
    is_lossy: bool = False
    note: str = ""

    def describe(self) -> str:
        """What was read, in one line."""
        first = self.layers[0].describe()
        layers = first if len(self.layers) == 1 else f"{len(self.layers):,} parts, the first of {first}"
        return f"{layers}; {self.note}" if self.note else layers


def check_size(n_values: int) -> None:
    if n_values > MAX_VALUES:
        raise ValueError(f"it holds more than the limit of {MAX_VALUES:,} values. Cut it into parts.")


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """A stored picture as a viewer shows it."""
    transposed, down, across = _TURNS.get(orientation, (0, 1, 1))
    return (values.swapaxes(0, 1) if transposed else values)[::down, ::across]


def as_stored(values: np.ndarray, orientation: int) -> np.ndarray:
    """The reverse of `upright`."""
    return upright(values, {6: 8, 8: 6}.get(orientation, orientation))
