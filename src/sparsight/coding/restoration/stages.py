"""Removing white noise of a known variance: sparse codes first, and then groups of like patches, at several scales."""

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.greedy import GreedyCoder
from sparsight.coding.restoration.groups import Grouping, filter_in_groups, principal_channels
from sparsight.coding.restoration.noise import noise_energy
from sparsight.coding.restoration.painter import Painter, learn_from
from sparsight.coding.restoration.scales import blended, half_of, halved, resized
from sparsight.coding.restoration.spectrum import is_oversampled, within_spectrum

# For each number of dimensions, the two rounds of grouping. The second has smaller patches, for the detail.
_GROUPINGS = {
    1: (Grouping((80,), (20,), (8192,), 64), Grouping((40,), (12,), (8192,), 64)),
    2: (Grouping((9, 9), (6, 6), (32, 32), 64), Grouping((7, 7), (5, 5), (32, 32), 64)),
    3: (Grouping((4, 6, 6), (4, 5, 5), (7, 11, 16), 48), Grouping((3, 5, 5), (3, 4, 4), (7, 11, 16), 32)),
}
_HELPINGS = 1.0, 0.7  # for each round, the share of what has been removed so far that it filters again
# Codes stop a little short of the noise's energy, and turn away atoms that explain little more than the luckiest one
# would of pure noise. The groups remove what that lets through more easily than they bring back lost detail.
_ALLOWED_ERROR = 0.9
_PENALTIES = {1: 4.5, 2: 3.5, 3: 3.5}
_PHOTON_STRENGTH = 1.2  # noise that follows the signal has longer tails than its variance tells


def remove_white_noise(
    runner: Runner, noisy: np.ndarray, variance: np.ndarray, model: SparseDictionary | None, stride: int | None
) -> np.ndarray:
    """The estimate of the clean planes. `variance` is the noise's, for each channel or each value.

    Without a `model`, one is learned at the scale of the data's finest detail.
    """
    size = noisy.shape[:-1]
    can_halve = half_of(size) != size
    if model is None and can_halve and is_oversampled(noisy, variance):
        return resized(remove_white_noise(runner, *halved(noisy, variance), None, stride), size)
    painter = Painter.of(runner, model or learn_from(noisy, variance, runner.n_workers), stride)
    # Patches see little of the noise in the lowest frequencies, so those come from the data at half the size.
    small = _estimate(painter, *halved(noisy, variance), None) if can_halve else None
    return _estimate(painter, noisy, variance, small)


def _estimate(painter: Painter, noisy: np.ndarray, variance: np.ndarray, small: np.ndarray | None) -> np.ndarray:
    """Both stages at one size. `small` is the finished estimate at half of it."""
    n_features, n_dimensions = painter.shape.n_features, noisy.ndim - 1
    coder = GreedyCoder(max(1, n_features // 2), _PENALTIES[n_dimensions], _ALLOWED_ERROR * noise_energy(n_features))
    estimate = blended(within_spectrum(painter.redraw(noisy, coder, variance), noisy, variance), small)

    rotation, n_guides = principal_channels(estimate)
    noisy, estimate, variance = noisy @ rotation, estimate @ rotation, variance @ rotation**2
    small, strength = None if small is None else small @ rotation, _PHOTON_STRENGTH if variance.ndim > 1 else 1.0
    for grouping, share in zip(_GROUPINGS[n_dimensions], _HELPINGS, strict=True):
        helping, left = estimate + share * (noisy - estimate), strength * share**2 * variance
        estimate = blended(filter_in_groups(painter.runner, helping, estimate, n_guides, left, grouping), small)
    return estimate @ rotation.T
