"""The last layer's pattern for each class, and reading a class back from that layer."""

import math

import numpy as np
import scipy
from scipy import sparse, special

from sparsight._core.checks import require

_DOUBT = 0.002  # a little doubt in each label keeps the sharpness finite when every row is right


def draw_object_codes(n_classes: int, size: int, n_on: int, seed: int, even: bool = True) -> np.ndarray:
    """Distinct random codes. More classes leave the first ones' codes as they were.

    If `even`, no unit is used twice until all have been used. Otherwise each code is drawn by itself, as in the paper.
    """
    require(n_on < size and math.comb(size, n_on) >= 2 * n_classes, "code_size is too small for this many classes.")
    rng, per_draw = np.random.default_rng(seed), size // n_on if even else 1
    codes: dict[tuple[int, ...], None] = {}
    while len(codes) < n_classes:
        for units in rng.permutation(size)[: per_draw * n_on].reshape(-1, n_on):
            codes[tuple(sorted(units))] = None
    patterns = np.zeros((n_classes, size), bool)
    np.put_along_axis(patterns, np.array(list(codes)[:n_classes]), True, axis=1)
    return patterns


def class_evidence(codes: np.ndarray, last_drives: np.ndarray) -> np.ndarray:
    """Each code's mean drive. The highest is the nearest code (eq. 5.3), and drives never tie, as states do at 0."""
    return sparse.csr_array(codes).dot(last_drives.T.astype(np.float64)).T / codes.sum(axis=1)


def fit_sharpness(evidence: np.ndarray, classes: np.ndarray) -> float:
    """The factor that makes a softmax of the evidence give the true classes the highest probability."""

    def loss(sharpness: float) -> float:
        log_proba = special.log_softmax(sharpness * evidence, axis=1)
        return float(-(1 - _DOUBT) * log_proba[np.arange(len(classes)), classes].mean() - _DOUBT * log_proba.mean())

    return float(scipy.optimize.minimize_scalar(loss, bounds=(0.01, 100), method="bounded").x)
