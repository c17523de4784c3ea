"""What every image data set returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ImageSet:
    """Grey images with their labels. The other fields are None where a data set does not have them."""

    images: np.ndarray  # (n, h, w) uint8
    labels: np.ndarray  # (n,)
    poses: np.ndarray | None = None  # (n,) the view's number within its class, from 0
    angles: np.ndarray | None = None  # (n,) degrees on the turntable
    masks: np.ndarray | None = None  # (n, h, w) bool, true on the object
