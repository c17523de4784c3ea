"""What every image data set returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ImageSet:
    """Grey images with their labels. The other fields are None where a data set does not have them.

    Attributes
    ----------
    images : ndarray of shape (n, h, w), uint8
    labels : ndarray of shape (n,)
    poses : ndarray of shape (n,) or None
        Each view's number within its class, from 0.
    angles : ndarray of shape (n,) or None
        Degrees on the turntable.
    masks : ndarray of shape (n, h, w) or None
        True on the object.

    Examples
    --------
    >>> from sparsight.datasets import make_objects
    >>> make_objects(n_views=2).angles[:3].tolist()
    [0.0, 180.0, 0.0]
    """

    images: np.ndarray
    labels: np.ndarray
    poses: np.ndarray | None = None
    angles: np.ndarray | None = None
    masks: np.ndarray | None = None
