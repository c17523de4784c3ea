"""How well a model names pictures as more and more of each is hidden."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparsight._core.checks import require
from sparsight.network.estimator import class_numbers
from sparsight.objects import pictures, scenes
from sparsight.objects.estimator import ObjectModel

SHARES = (0.0, 0.25, 0.5, 0.75)


class Evaluation(NamedTuple):
    """What `evaluate` measured.

    Attributes
    ----------
    shares : ndarray of shape (n_shares,)
        The share of each picture that was hidden.
    accuracies : ndarray of shape (n_shares,)
        The share of the pictures that was named rightly.
    confusion : ndarray of shape (n_classes, n_classes)
        How often each class (a row) was named as each (a column) at the first share, in the order of `classes_`.

    Examples
    --------
    >>> from sparsight import ObjectModel
    >>> from sparsight.datasets import make_objects
    >>> toys = make_objects(n_views=1)
    >>> model = ObjectModel().fit(toys.images, toys.labels)
    >>> from sparsight.objects import evaluate
    >>> evaluate(model, toys.images, toys.labels, shares=[0]).confusion.shape
    (10, 10)
    """

    shares: np.ndarray
    accuracies: np.ndarray
    confusion: np.ndarray


@dataclass(frozen=True)
class _PartlyHidden(Sequence[Any]):
    images: Sequence[Any]
    share: float
    seed: int

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        pixels = pictures.as_pixels(self.images[index])
        if self.share == 0:
            return pixels
        hidden = scenes.half_plane(pixels.shape, np.random.default_rng([self.seed, index]), self.share)
        return scenes.overlay(pixels, 0, hidden)


def evaluate(
    model: ObjectModel, images: Any, labels: Any, shares: Sequence[float] = SHARES, random_state: int = 0
) -> Evaluation:
    """Accuracy with each share of every picture painted black, beyond a straight line at a random angle.

    Parameters
    ----------
    model : ObjectModel
    images : array or list of arrays
        Pictures that the model was not trained on.
    labels : array-like of shape (n_images,)
    shares : sequence of float, default=(0, 0.25, 0.5, 0.75)
        The shares to hide.
    random_state : int, default=0
        The seed of the lines' angles.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from sparsight import ObjectModel
    >>> from sparsight.datasets import make_objects
    >>> from sparsight.objects import evaluate
    >>> toys = make_objects(n_views=1)
    >>> model = ObjectModel().fit(toys.images, toys.labels)
    >>> evaluate(model, toys.images, toys.labels, shares=[0.25]).accuracies.tolist()
    [1.0]
    """
    images, truth = pictures.as_batch(images), class_numbers(model.classes_, labels)
    require(len(truth) == len(images), f"There are {len(images)} images but {len(truth)} labels.")
    require(len(shares) and all(0 <= share < 1 for share in shares), "Shares to hide must be from 0 to below 1.")
    named = [
        class_numbers(model.classes_, model.predict(_PartlyHidden(images, share, random_state))) for share in shares
    ]
    confusion = np.zeros((len(model.classes_),) * 2, np.int64)
    np.add.at(confusion, (truth, named[0]), 1)
    return Evaluation(np.array(shares, float), np.mean(named == truth, axis=1), confusion)
