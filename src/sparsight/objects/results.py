"""What the object model's inferences return."""

from typing import Any, NamedTuple

import numpy as np


class FoundObject(NamedTuple):
    label: Any
    probability: float  # that an object of this class is there
    box: tuple[int, int, int, int]  # left, top, right, bottom of the whole object: image[top:bottom, left:right]


class Segmentation(NamedTuple):
    """Each field has an entry per picture: an array if the pictures are of one shape, else a list."""

    mask: Any  # the whole object, hidden parts included
    visible: Any  # the part that shows
    image: Any  # the whole object alone


class Trace(NamedTuple):
    """The network's run on the frame that the search settled on."""

    states: list[np.ndarray]  # for each layer, (pictures, steps, units)
    edges: np.ndarray  # (pictures, steps, 64, 64): layer 1 drawn as edges. The last step is feedback alone.
    frames: np.ndarray  # (pictures, 64, 64): the part of each picture that the network saw


def stacked(arrays: list[np.ndarray]) -> Any:
    return np.stack(arrays) if len({array.shape for array in arrays}) == 1 else arrays
