"""The level of white noise in an image, from the image alone."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sparsight.coding.patches import PatchShape, as_planes
from sparsight.runner import serial_blas


def estimate_noise(image: ArrayLike, n_patches: int = 12_000) -> float:
    """The standard deviation of the noise in each value of an image, with white at 1 for uint8 and uint16.

    A picture's patches lie near a few directions, but noise has the same variance in all. So the small eigenvalues of
    the patches' covariance scatter evenly about σ², and they are the longest tail whose mean is its median.
    """
    planes, random = as_planes(image), np.random.default_rng(0)
    for side in (7, 4, 2):  # small images, and those with many gaps, have too few large patches
        shape = PatchShape(side, side, planes.shape[2])
        drawn = shape.sample(planes, n_patches, random).reshape(-1, side * side, shape.channels)
        patches = drawn.transpose(0, 2, 1).reshape(-1, side * side).astype(np.float64)
        patches = patches[np.einsum("ij,ij->i", patches, patches) > 0]  # not flat, as if painted or clipped; no gaps
        if len(patches) >= 20 * side * side:
            with serial_blas:
                variances = np.linalg.eigvalsh(patches.T @ patches / len(patches))[1:]  # the mean took one direction
            tails = (variances[:end] for end in range(len(variances), 0, -1))
            return math.sqrt(max(0.0, next(tail.mean() for tail in tails if tail.mean() <= np.median(tail))))
    return 0.0


def noise_energy(noise: float, n_features: int) -> float:
    """A squared length that pure noise exceeds in few patches: for 8 x 8, K-SVD's usual (1.15 σ)² a pixel."""
    return noise**2 * (n_features + 1.8 * math.sqrt(2 * n_features))
