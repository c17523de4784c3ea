"""Which view each unit of layer 2 stands for."""

from typing import NamedTuple

import numpy as np

from sparsight.objects.recurrent.front_end import as_floats
from sparsight.objects.recurrent.scenes import moved

_USUAL_UNITS, _UNITS_PER_CLASS = 1440, 10
_SHIFTS = 2 * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1)])


class ViewUnits(NamedTuple):
    pixels: np.ndarray  # uint8
    masks: np.ndarray
    classes: np.ndarray
    sources: np.ndarray  # the training picture that each came from


def choose_units(pixels: np.ndarray, masks: np.ndarray, classes: np.ndarray, n_units: int | None) -> ViewUnits:
    """At most `n_units` views, shared evenly among the classes. Units to spare get copies that are off centre."""
    counts = np.bincount(classes)
    n_units = max(_USUAL_UNITS, _UNITS_PER_CLASS * len(counts)) if n_units is None else max(n_units, len(counts))
    quota = max(most for most in range(1, n_units + 1) if np.minimum(counts, most).sum() <= n_units)
    rows = np.concatenate(
        [
            np.flatnonzero(classes == number)[np.arange(min(count, quota)) * count // min(count, quota)]
            for number, count in enumerate(counts)
        ]
    )
    shifts = _SHIFTS[: max(copies for copies in (1, 5, 9) if copies * len(rows) <= n_units)]
    sources = np.repeat(rows, len(shifts))
    if len(shifts) == 1:
        return ViewUnits(pixels[rows], masks[rows], classes[rows], sources)

    def copies(pictures: np.ndarray) -> np.ndarray:
        return np.array([moved(one, shift, np.ones(2)) for one in as_floats(pictures[rows]) for shift in shifts])

    return ViewUnits(np.rint(255 * copies(pixels)).astype(np.uint8), copies(masks) > 0.5, classes[sources], sources)
