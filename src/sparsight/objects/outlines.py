"""Drawing found objects onto their picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sparsight.objects import pictures
from sparsight.objects.results import FoundObject

# Okabe and Ito's colours, which colour-blind readers can tell apart, less the dark ones: labels are black on them.
_COLOURS = ("#56b4e9", "#e69f00", "#00c896", "#f0e442", "#e38fc0", "#ff7a33")
_SMALLEST_SIDE = 384  # a smaller picture is enlarged, to leave room for the labels
_PIXELS_PER_LINE, _PIXELS_PER_LETTER, _SMALLEST_LETTER = 300, 55, 11


def draw_outlines(image: Any, found: Sequence[FoundObject]) -> np.ndarray:
    """Outline and label objects on a copy of their picture. A dot marks each one's top left corner.

    Parameters
    ----------
    image : array
        One picture.
    found : list of FoundObject
        What `ObjectModel.recognize` found in it.

    Returns
    -------
    ndarray of shape (h, w, 3)
        The picture as `uint8`. One under 384 pixels a side is enlarged by a whole factor.

    Examples
    --------
    >>> from sparsight import ObjectModel
    >>> from sparsight.datasets import make_objects
    >>> from sparsight.objects import draw_outlines
    >>> toys = make_objects(n_views=1)
    >>> [found] = ObjectModel().fit(toys.images, toys.labels).recognize(toys.images[:1])
    >>> draw_outlines(toys.images[0], found).shape
    (384, 384, 3)
    """
    canvas = Image.fromarray(pictures.as_bytes(pictures.as_pixels(image))).convert("RGB")
    zoom = -(-_SMALLEST_SIDE // max(canvas.size))
    canvas = canvas.resize((zoom * canvas.width, zoom * canvas.height), Image.Resampling.NEAREST)
    pen, width = ImageDraw.Draw(canvas), max(round(max(canvas.size) / _PIXELS_PER_LINE), 3)
    font = ImageFont.load_default(max(max(canvas.size) // _PIXELS_PER_LETTER, _SMALLEST_LETTER))
    labels = sorted({str(one.label) for one in found})
    colours = [_COLOURS[labels.index(str(one.label)) % len(_COLOURS)] for one in found]
    for one, colour in zip(found, colours, strict=True):
        corners = np.rint(zoom * one.corners).astype(int).tolist()
        pen.line([*map(tuple, corners), *map(tuple, corners[:2])], colour, width, joint="curve")
        pen.circle(corners[0], 2 * width, colour)
    captions = [
        (f"{one.label} {one.probability:.0%}", one.box, colour) for one, colour in zip(found, colours, strict=True)
    ]
    for text, (left, top, right, _), colour in captions or [("unknown", (0, 0, 0, 0), "white")]:
        _, _, across, down = pen.textbbox((0, 0), text, font)
        x = max(min((zoom * (left + right) - across) / 2, canvas.width - across - 2), 2)
        y = max(min(zoom * top + 2 * width, canvas.height - down - 2), 0)
        pen.rectangle((x - 2, y, x + across + 2, y + down + 2), colour)
        pen.text((x, y), text, "black", font)
    return np.array(canvas)
