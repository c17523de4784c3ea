from typing import NamedTuple

import numpy as np
import pytest

from sparsight.datasets import make_objects
from sparsight.objects.recurrent import NetworkEngine
from sparsight.objects.recurrent.front_end import as_greys
from sparsight.objects.recurrent.scenes import KINDS, Stage


class Views(NamedTuple):
    pixels: np.ndarray
    masks: np.ndarray
    classes: np.ndarray
    angles: np.ndarray

    def where(self, rows):
        return Views(*(part[rows] for part in self))


@pytest.fixture(scope="session")
def toys():
    """Five toys, at every 6°."""
    made = make_objects(n_views=60)
    views = Views(made.images, made.masks, np.unique(made.labels, return_inverse=True)[1], made.angles)
    return views.where(views.classes < 5)


@pytest.fixture(scope="session")
def train(toys):
    return toys.where(toys.angles % 30 != 12)


@pytest.fixture(scope="session")
def held_out(toys):
    return toys.where(toys.angles % 30 == 12)


@pytest.fixture(scope="session")
def scenes(held_out):
    stage, rng = Stage(as_greys(held_out.pixels), held_out.masks, held_out.classes), np.random.default_rng(0)
    return {name: stage.scenes(np.arange(len(held_out.classes)), kind, rng) for name, kind in KINDS.items()}


@pytest.fixture(scope="session")
def engine(train):
    return NetworkEngine.train(*train[:3], n_units=len(train.classes))
