"""Small problems for the network."""

import numpy as np

from sparsight import DynamicNetwork

NAMES = np.array(["ant", "bee", "cat"])
PROTOTYPES = np.repeat(np.eye(3, dtype=np.float32), 12, axis=1)


def noisy_rows(count, seed):
    """Prototypes with a tenth of their bits flipped, and their names."""
    rng = np.random.default_rng(seed)
    classes = np.arange(count) % 3
    return np.abs(PROTOTYPES[classes] - (rng.random((count, 36)) < 0.1)).astype(np.float32), NAMES[classes]


def small_network(hidden_sizes=(48, 32), **changes):
    settings = {"code_size": 24, "code_active": 4, "random_state": 0, "n_jobs": 1}
    return DynamicNetwork(hidden_sizes, **{**settings, **changes})
