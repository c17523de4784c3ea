"""The flags that mark missing pixels, and what they mark in a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from sparsight import io

if TYPE_CHECKING:
    import numpy as np

    from sparsight.io import ImageCollection

_COLOUR_TOLERANCE = 8  # of 255, for paint that has been through a colour profile or a lossy format


@dataclass(frozen=True, kw_only=True)
class Damage:
    """Which pixels are missing. Without these flags, the transparent ones are."""

    mask: Path | None = None
    """An image or array of the same size that is black, or zero, except where values are missing."""
    damage: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The colour or the value that marks them: magenta, '#ff0000', 0, -9999..."""
    grow: int = 0
    """Widen the gaps by this many pixels, to take in the soft edge of a brush or a scratch."""

    def read_mask(self) -> "np.ndarray | None":
        """The mask as booleans, upright and without colours."""
        import numpy as np

        from sparsight.io.originals.files import read_original
        from sparsight.io.originals.original import upright

        if self.mask is None:
            return None
        original = read_original(self.mask)
        layer = original.layers[0]
        values = np.abs(np.nan_to_num(layer.values.astype(np.float32), nan=1.0))
        if "S" in layer.axes:
            samples = np.moveaxis(values, layer.axes.index("S"), 0)
            values = samples[:-1].max(axis=0) * (samples[-1] > 0) if layer.has_alpha else samples.max(axis=0)
        # Any mark counts, as numbered regions are common. Where the background is not a clean black, only strong ones.
        marked = values > (values.max() / 2 if original.is_lossy or values.min() > 0 else 0)
        return upright(marked, original.appearance.orientation) if layer.is_picture else marked

    def painted(self, values: "np.ndarray") -> "np.ndarray":
        """Where `values`, with their channels last, have the colour or the value of the damage."""
        import numpy as np
        from PIL import ImageColor

        if self.damage is None:
            return np.zeros(values.shape, bool)
        try:
            level = float(self.damage)
        except ValueError:
            white = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
            colour = np.multiply(ImageColor.getcolor(self.damage, "RGB"), white / 255)
            if values.shape[-1] not in (1, 3):
                raise ValueError("A colour cannot mark damage in this data. Give --damage a number.") from None
            close = np.abs(values - colour) <= (_COLOUR_TOLERANCE if values.dtype == np.uint8 else 1e-6 * white)
            return np.broadcast_to(close.all(axis=-1, keepdims=True), values.shape)
        # Each lead of a recording drops out by itself, but a pixel is marked in all of its colours.
        same = values == level
        return same if values.ndim == 2 else np.broadcast_to(same.all(axis=-1, keepdims=True), values.shape)

    def grown(self, gaps: "np.ndarray") -> "np.ndarray":
        """The gaps, with their channels last, widened along a signal or within each picture."""
        from scipy.ndimage import maximum_filter

        if self.grow < 0:
            raise ValueError(f"--grow is a number of pixels, and cannot be {self.grow}.")
        width, axes = 2 * min(self.grow, max(gaps.shape)) + 1, tuple(range(gaps.ndim - 1))[-2:]
        return maximum_filter(gaps, width, axes=axes) if self.grow else gaps


def check_mask_fits(mask: "np.ndarray", size: tuple[int, ...], name: object) -> None:
    if mask.shape != size[-mask.ndim :]:
        sizes = ("x".join(map(str, reversed(shape))) for shape in (mask.shape, size))
        raise ValueError("The mask is {}, but {name} is {}. They must match.".format(*sizes, name=name))


class WithGaps(Sequence[Any]):
    """Images with NaN for their missing pixels, read one at a time."""

    def __init__(self, images: "ImageCollection", marks: Damage) -> None:
        self.images, self.marks, self.mask = images, marks, marks.read_mask()

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        import numpy as np

        from sparsight.io.originals.files import read_original
        from sparsight.io.originals.original import upright

        image, file = self.images[index], self.images.files[index]
        gaps = np.zeros(file.shape, bool)
        if file.alpha:
            gaps |= io.read_image(file.path, "alpha", page=file.page or 0)[..., 3] < 0.5
        if self.mask is not None:
            check_mask_fits(self.mask, file.shape, file.name)
            gaps |= self.mask
        if self.marks.damage is not None:
            if file.page is None and (layer := (original := read_original(file.path)).layers[0]).is_picture:
                stored = np.atleast_3d(upright(layer.values, original.appearance.orientation))
                pixels = stored[..., : stored.shape[2] - layer.has_alpha]
            else:
                pixels = np.rint(255 * io.read_image(file.path, "colour", page=file.page or 0)).astype(np.uint8)
            gaps |= self.marks.painted(pixels)[..., 0]
        image[self.marks.grown(gaps[..., None])[..., 0]] = np.nan
        return image


UNMARKED = Damage()
Marks = Annotated[Damage, Parameter(name="*", group=Group("Missing pixels", sort_key=0), show_default=False)]
