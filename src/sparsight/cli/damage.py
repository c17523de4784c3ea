"""The flags that mark an image's missing pixels, and images read with those as NaN."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from sparsight import io

if TYPE_CHECKING:
    from sparsight.io import ImageCollection

_COLOUR_TOLERANCE = 8 / 255


@dataclass(frozen=True, kw_only=True)
class Damage:
    """Which pixels are missing, besides transparent ones."""

    mask: Path | None = None
    """An image of the same size that is white where pixels are missing, and black elsewhere."""
    damage: str | None = None
    """The colour that marks missing pixels: white, magenta, '#ff0000'..."""
    grow: int = 0
    """Widen the gaps by this many pixels, to take in the soft edge of a brush or a scratch."""


@dataclass(frozen=True)
class WithGaps(Sequence[Any]):
    """Images with NaN for their missing pixels, read one at a time."""

    images: "ImageCollection"
    marks: Damage

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        import numpy as np
        from PIL import ImageColor
        from scipy.ndimage import maximum_filter

        image, file = self.images[index], self.images.files[index]
        if file.alpha:
            image[io.read_image(file.path, "alpha", page=file.page or 0)[..., 3] < 0.5] = np.nan
        if self.marks.mask is not None:
            mask = io.read_image(self.marks.mask)
            if mask.shape != file.shape:
                sizes = (f"{width}x{height}" for height, width in (mask.shape, file.shape))
                raise ValueError("The mask is {}, but {name} is {}. They must match.".format(*sizes, name=file.name))
            image[mask > mask.max() / 2] = np.nan  # masks of 0 and 1 are common too
        if self.marks.damage is not None:
            colour = np.divide(ImageColor.getcolor(self.marks.damage, "RGB"), 255, dtype=np.float32)
            pixels = io.read_image(file.path, "colour", page=file.page or 0)
            image[(np.abs(pixels - colour) <= _COLOUR_TOLERANCE).all(axis=2)] = np.nan
        if self.marks.grow > 0:
            width = 2 * min(self.marks.grow, max(file.shape)) + 1
            image[maximum_filter(np.isnan(image), width, axes=(0, 1))] = np.nan
        return image


UNMARKED = Damage()
Marks = Annotated[Damage, Parameter(name="*", group=Group("Missing pixels", sort_key=0), show_default=False)]
