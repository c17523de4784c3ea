"""What the object model's inferences return."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np


class _Named(NamedTuple):
    label: Any
    probability: float
    box: tuple[int, int, int, int]


class FoundObject(_Named):
    """One object in a picture. It unpacks as `(label, probability, box)`, and has its pose as further attributes.

    Attributes
    ----------
    label : str or int
        Its class.
    probability : float
        The probability that an object of this class is there.
    box : tuple of int
        The left, top, right and bottom of the whole object, cut to the picture: `image[top:bottom, left:right]`.
    corners : ndarray of shape (4, 2)
        Where the top left, top right, bottom right and bottom left corners of the object's box in its training picture
        lie, as (x, y) in pixels from the picture's top left corner. They may be outside the picture.
    angle : float
        How far it is turned from its training picture, in degrees anticlockwise, from −180 to 180.
    scale : float
        Its size, relative to its size in its training picture.
    score : float
        The probability as log-odds, which tells two sure answers apart.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import ObjectModel
    >>> from sparsight.datasets import make_objects
    >>> toys = make_objects(n_views=1)
    >>> model = ObjectModel().fit(toys.images, toys.labels)
    >>> [[found]] = model.recognize([np.rot90(np.pad(toys.images[0], 20))])
    >>> found.label == toys.labels[0].item(), round(found.angle / 10) * 10, round(found.scale, 1)
    (True, 90, 1.0)
    """

    corners: np.ndarray
    angle: float
    scale: float
    score: float

    def _with_pose(self, corners: np.ndarray, angle: float, scale: float, score: float) -> Self:
        """A copy that has these attributes."""
        posed = type(self)(*self)
        posed.corners, posed.angle, posed.scale, posed.score = corners, angle, scale, score
        return posed

    def _replace(self, **changes: Any) -> Self:
        changed = super()._replace(**changes)
        vars(changed).update(vars(self))
        return changed


class Recognition(list[FoundObject]):
    """The list of the objects found in one picture, the most prominent first. It is empty if all is unknown.

    Attributes
    ----------
    best_guess : FoundObject
        The first of them or, if there is none, the likeliest that fell short of the threshold.

    Examples
    --------
    >>> from sparsight import ObjectModel
    >>> from sparsight.datasets import make_objects
    >>> toys = make_objects(n_views=1)
    >>> [found] = ObjectModel().fit(toys.images[:3], toys.labels[:3]).recognize(toys.images[-1:])
    >>> found, found.best_guess.probability < 0.5
    ([], True)
    """

    def __init__(self, found: Iterable[FoundObject], best_guess: FoundObject) -> None:
        super().__init__(found)
        self.best_guess = best_guess


class Segmentation(NamedTuple):
    """Objects drawn where they lie. Each field has an entry per picture: an array if all are of one shape, else a list.

    Attributes
    ----------
    mask : ndarray or list of ndarray of bool
        The whole object, hidden parts included. It is empty where nothing was found.
    visible : ndarray or list of ndarray of bool
        The part that shows.
    image : ndarray or list of ndarray of float
        The whole object alone.

    Examples
    --------
    >>> from sparsight import ObjectModel
    >>> from sparsight.datasets import make_objects
    >>> toys = make_objects(n_views=1)
    >>> model = ObjectModel().fit(toys.images, toys.labels)
    >>> mask, visible, image = model.segment(toys.images[:2])
    >>> mask.shape
    (2, 64, 64)
    """

    mask: Any
    visible: Any
    image: Any


class Trace(NamedTuple):
    """The network's run on each picture.

    Attributes
    ----------
    states : list of ndarray
        For each layer, its states, of shape (pictures, steps, units).
    edges : ndarray of shape (pictures, steps, 64, 64)
        Layer 1 drawn as edges. The last step is feedback alone.
    frames : ndarray of shape (pictures, 64, 64)
        The part of each picture that the network saw.
    """

    states: list[np.ndarray]
    edges: np.ndarray
    frames: np.ndarray


class Inspection(NamedTuple):
    """Every answer about one picture, from `ObjectModel.inspect`.

    Attributes
    ----------
    found : Recognition
        All its objects, as `recognize` gives them.
    subject : FoundObject
        The most prominent object or the expected one, whether or not it passes the threshold.
    is_found : bool
        Whether it does.
    probabilities : ndarray of shape (n_classes,)
        As `predict_proba` gives them.
    segmentation : Segmentation
        The subject's mask, visible part and picture, each a single array. They are empty unless it is found.

    Examples
    --------
    >>> from sparsight import ObjectModel
    >>> from sparsight.datasets import make_objects
    >>> toys = make_objects(n_views=1)
    >>> model = ObjectModel().fit(toys.images, toys.labels)
    >>> model.inspect(toys.images[0]).is_found
    True
    """

    found: Recognition
    subject: FoundObject
    is_found: bool
    probabilities: np.ndarray
    segmentation: Segmentation


class HeldOut(NamedTuple):
    """How well a model names training pictures that it was not allowed to use, as more of each is hidden.

    Attributes
    ----------
    shares : ndarray of shape (n_shares,)
        The share of each picture that was painted black.
    tried : ndarray of shape (n_classes,)
        The pictures tried of each class, in the order of `classes_`. It is 0 for a class with too few to spare one.
    right : ndarray of shape (n_classes, n_shares)
        How many of those were named rightly.

    Examples
    --------
    >>> from sparsight import ObjectModel
    >>> from sparsight.datasets import make_objects
    >>> toys = make_objects(n_views=3)
    >>> ObjectModel().fit(toys.images[:6], toys.labels[:6]).held_out_.tried.tolist()
    [3, 3]
    """

    shares: np.ndarray
    tried: np.ndarray
    right: np.ndarray

    @property
    def accuracies(self) -> np.ndarray:
        """The share named rightly over all classes, for each share hidden."""
        return self.right.sum(axis=0) / self.tried.sum()


def stacked(arrays: list[np.ndarray]) -> Any:
    return np.stack(arrays) if len({array.shape for array in arrays}) == 1 else arrays
