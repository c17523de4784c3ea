"""The pages' templates. Whatever is put into one is escaped, so users' names stay text."""

import base64
import io
import math

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image


def png(picture: np.ndarray) -> str:
    """A picture of bytes, or of numbers in [0, 1], as a data URL."""
    pixels = picture if picture.dtype == np.uint8 else np.rint(255 * np.clip(picture, 0.0, 1.0)).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def percent(share: float) -> str:
    """Whole percents, with a decimal near the ends so that rare is not shown as never, nor usual as always."""
    return f"{share:.1%}" if 0.0005 < share < 0.0995 or 0.995 <= share < 0.9995 else f"{share:.0%}"


def number(value: float) -> str:
    """With thousands separated, and three significant digits if it is small."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def counted(count: float, thing: str, things: str | None = None) -> str:
    return f"{count:,.0f} {thing if count == 1 else things or thing + 's'}"


_TEMPLATES = Environment(
    loader=PackageLoader("sparsight.report"),
    autoescape=True,
    undefined=StrictUndefined,
)
_TEMPLATES.filters.update(png=png, percent=percent, number=number, counted=counted)
_TEMPLATES.tests["known"] = lambda value: not math.isnan(value)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
