"""Data at half the size, in which patches span twice as much, and the way back.

Halving keeps the lower half of the cosine transform along each axis, so white noise stays white.
"""

import functools

import numpy as np
from scipy import fft, ndimage

_SHORTEST_TO_HALVE = {1: 512, 2: 48, 3: 24}
_HANDOVER = 0.35  # of the half-size data's highest frequency: where its share in a blend has fallen to 1/e


def half_of(size: tuple[int, ...]) -> tuple[int, ...]:
    """Half the size, but for axes that are already short."""
    return tuple((length + 1) // 2 if length >= _SHORTEST_TO_HALVE[len(size)] else length for length in size)


def resized(planes: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The planes at another `size`, scaled so that each cosine keeps its energy, and white noise its variance."""
    for axis, length in enumerate(size):
        if length != planes.shape[axis]:
            planes = fft.idct(fft.dct(planes, axis=axis, norm="ortho"), n=length, axis=axis, norm="ortho")
    return planes


def halved(noisy: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The planes at half the size, and their noise's variance for each channel or each value."""
    size = half_of(noisy.shape[:-1])
    if variance.ndim > 1:
        places = (np.arange(short) * long // short for short, long in zip(size, variance.shape, strict=False))
        variance = ndimage.uniform_filter(variance, 3, axes=range(len(size)))[np.ix_(*places)].clip(variance.min())
    return resized(noisy, size), variance


def blended(planes: np.ndarray, small: np.ndarray | None) -> np.ndarray:
    """The planes, with their lowest frequencies taken from a better estimate of them at a smaller size, if any."""
    if small is None:
        return planes
    size, axes = small.shape[:-1], range(small.ndim - 1)
    shares = (
        np.exp(-((np.arange(short) / short / _HANDOVER) ** 2) * (short < long))
        for short, long in zip(size, planes.shape, strict=False)
    )
    change = fft.dctn(small - resized(planes, size), axes=axes, norm="ortho")
    change *= functools.reduce(np.multiply.outer, shares)[..., None]
    return planes + fft.idctn(change, s=planes.shape[:-1], axes=axes, norm="ortho")
