"""The level of white noise in an image, from the image alone."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sparsight._core.compute.runner import serial_blas
from sparsight.coding.patches import PatchShape, as_planes


def estimate_noise(image: ArrayLike, n_patches: int = 8000) -> float:
    """The standard deviation of the noise in each value of an image, with white at 1 for uint8 and uint16.

    A picture's patches lie near a few directions, but noise has the same variance in all. So what the plainer
    patches hold in the weaker principal directions is almost all noise. `n_patches` of them are looked at.
    """
    planes, random = as_planes(image), np.random.default_rng(0)
    clipped = (planes == np.fmin.reduce(planes, axis=None)) | (planes == np.fmax.reduce(planes, axis=None))
    planes = np.where(clipped, np.nan, planes)  # black and white hide the noise
    for side in (7, 4, 2):  # small images, and those with many gaps, have too few large patches
        shape = PatchShape(side, side, planes.shape[2])
        drawn = shape.sample(planes, n_patches, random).reshape(-1, side * side, shape.channels)
        patches = drawn.transpose(0, 2, 1).reshape(-1, side * side).astype(np.float64)
        patches = patches[np.einsum("ij,ij->i", patches, patches) > 0]  # neither painted flat nor with gaps
        if len(patches) >= 20 * side * side:
            return _noise_in(patches)
    return 0.0


def _noise_in(patches: np.ndarray) -> float:
    with serial_blas:
        directions = np.linalg.eigh(patches.T @ patches)[1][:, 1:]  # the mean took one direction
        n_strong = directions.shape[1] // 3
        # Texture reaches the weak directions too. Choosing plain patches by the strong ones leaves the noise unbiased.
        strong = patches @ directions[:, -n_strong:]
        texture = np.einsum("ij,ij->i", strong, strong)
        weak = patches[texture <= np.quantile(texture, 0.35)] @ directions[:, :-n_strong]
    return math.sqrt(np.mean(weak**2))


def noise_energy(noise: float, n_features: int) -> float:
    """A squared length that pure noise seldom exceeds: its mean and nearly one standard deviation."""
    return noise**2 * (n_features + 0.9 * math.sqrt(2 * n_features))
