"""What the whole data's spectrum says about where its signal lies. Patches are too small to see this."""

import functools
import math

import numpy as np
from scipy import fft, ndimage

from sparsight.coding.restoration.scales import resized

_BANDS = 24
_SIGNIFICANT = 3.0  # standard errors
# Photon noise has long tails, which the plain patches that measure it leave out. It may be this much stronger.
_TAIL_ALLOWANCE = 1.3
_FAINT = 0.1  # of photon noise's power: a ring with as little signal as this is halved
_EVENT_SPAN = 16  # values


def _band_of_each(size: tuple[int, ...]) -> np.ndarray:
    """For each cosine, the ring of frequencies that it lies in."""
    squares = functools.reduce(np.add.outer, [(np.arange(n, dtype=np.float32) / n) ** 2 for n in size])
    return np.minimum(np.sqrt(squares) * _BANDS, _BANDS - 1).astype(np.intp)


def within_spectrum(estimate: np.ndarray, noisy: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The estimate, with no more power in any ring of frequencies than the data has above its noise.

    Codes take a single bright photon for a spot. Optics cannot draw one so sharp, and so the spectrum gives it away.
    """
    size, axes = noisy.shape[:-1], range(noisy.ndim - 1)
    bands, (own, data) = (
        _band_of_each(size),
        (fft.dctn(planes, axes=axes, norm="ortho") for planes in (estimate, noisy)),
    )
    counts = np.bincount(bands.ravel(), minlength=_BANDS).clip(1)
    for channel, expected in enumerate(variance.reshape(-1, variance.shape[-1]).mean(axis=0, dtype=np.float64)):
        claimed, found = (
            np.bincount(bands.ravel(), one[..., channel].ravel() ** 2, _BANDS) / counts for one in (own, data)
        )
        floor = np.clip(found[-1], expected, expected * (_TAIL_ALLOWANCE if variance.ndim > 1 else 1))
        error = floor * np.sqrt(2 / counts)
        room = np.maximum(found - floor, 0) + error
        gains = np.minimum(1, room / np.maximum(claimed, 1e-30))
        own[..., channel] *= (gains * room / (room + _FAINT * floor) if variance.ndim > 1 else gains)[bands]
    return fft.idctn(own, axes=axes, norm="ortho")


def is_oversampled(noisy: np.ndarray, variance: np.ndarray) -> bool:
    """Whether there is only noise above a quarter of the highest frequency, both overall and in every place."""
    size, n_dimensions = noisy.shape[:-1], noisy.ndim - 1
    half, quarter = (resized(noisy, tuple(math.ceil(n / part) for n in size)) for part in (2, 4))
    octave = half - resized(quarter, half.shape[:-1])
    fine = (noisy - resized(half, size)) ** 2
    floor = fine.mean(dtype=np.float64) * noisy.size / (noisy.size - half.size)
    n_cosines = half.size - quarter.size
    if np.square(octave).sum(dtype=np.float64) / n_cosines > floor * (1 + _SIGNIFICANT * math.sqrt(2 / n_cosines)):
        return False
    span = round(_EVENT_SPAN ** (1 / n_dimensions))
    energies = ndimage.uniform_filter((noisy - resized(quarter, size)) ** 2 / variance, span, axes=range(n_dimensions))
    # Laurent and Massart's bound on the largest of this many means of squares.
    rarity = math.log(energies.size) / span**n_dimensions
    return bool(energies.max() < 1 + 2 * math.sqrt(rarity) + 2 * rarity)
