from typing import NamedTuple

import numpy as np
import pytest

from sparsight import ObjectModel
from sparsight.datasets import make_objects


class Examples(NamedTuple):
    images: np.ndarray
    masks: np.ndarray
    labels: np.ndarray


@pytest.fixture(scope="session")
def toys():
    """Training and test views of six toys, and test views of four others."""
    made = make_objects(n_views=36)
    known, is_test = np.isin(made.labels, np.unique(made.labels)[:6]), made.poses % 6 == 2
    parts = known & ~is_test, known & is_test, ~known & is_test
    return [Examples(made.images[rows], made.masks[rows], made.labels[rows]) for rows in parts]


@pytest.fixture(scope="session")
def model(toys):
    return ObjectModel(random_state=0).fit(toys[0].images, toys[0].labels)


@pytest.fixture
def held_out(toys):
    return toys[1]
