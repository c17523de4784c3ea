import numpy as np
import pytest
from sklearn.datasets import load_sample_image


@pytest.fixture(scope="session")
def photograph():
    """A small colour photograph of a roof, in [0, 1]."""
    return load_sample_image("china.jpg")[100:300, 120:360].reshape(100, 2, 120, 2, 3).mean((1, 3), np.float32) / 255
