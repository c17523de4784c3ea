"""Turning noise of any modelled kind into white noise of a known variance, so that one denoiser serves for all."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from sparsight.coding.patches import extremes
from sparsight.coding.restoration.noise import NoiseModel

_FILTER_REACH = 6  # the filters' further terms are below 10⁻⁵ for every tilt that a model can have
_LEAST_EIGENVALUE = 0.01  # of the channels' correlation, which is singular for a grey picture saved in colour
_QUIETEST = 1e-6  # of a channel's range: float32 cannot tell less noise from none


@dataclass(frozen=True)
class Whitening:
    """A linear map of planes after which the noise is white, with a variance near 1.

    Channels, or mixtures of them, that have no noise are lent some to make that true. They come back unchanged.
    """

    noise: NoiseModel
    centre: np.ndarray
    scale: np.ndarray
    mixing: np.ndarray
    unmixing: np.ndarray
    silent: np.ndarray  # a row for each direction without noise

    @classmethod
    def of(cls, planes: np.ndarray, noise: NoiseModel) -> "Whitening":
        low, high = np.array(extremes(planes), np.float64)
        is_noisy = noise.deviation > _QUIETEST * (high - low)
        scale = np.where(is_noisy, noise.deviation, np.where(high > low, high - low, 1.0))
        eigenvalues, directions = np.linalg.eigh(noise.channel_correlation * np.outer(is_noisy, is_noisy))
        heard, roots = (
            directions[:, eigenvalues > _LEAST_EIGENVALUE],
            np.sqrt(eigenvalues[eigenvalues > _LEAST_EIGENVALUE]),
        )
        # Of all the matrices that would whiten the channels, this changes them least, so a dictionary still fits.
        mixing, unmixing = heard / roots @ heard.T, heard * roots @ heard.T * (scale * is_noisy)
        return cls(
            noise, low / 2 + high / 2, scale, mixing, unmixing, directions[:, eigenvalues <= _LEAST_EIGENVALUE].T
        )

    def apply(self, planes: np.ndarray) -> np.ndarray:
        scaled = ((planes - self.centre) / self.scale).astype(np.float32)
        lent = np.random.default_rng(0).standard_normal((*planes.shape[:-1], len(self.silent)), np.float32)
        return self._filter(scaled @ self.mixing.astype(np.float32), -1) + lent @ self.silent.astype(np.float32)

    def undo(self, change: np.ndarray) -> np.ndarray:
        """A difference between whitened planes, in the data's units."""
        return self._filter(change, 1) @ self.unmixing

    def variance(self, planes: np.ndarray) -> np.ndarray:
        """The whitened noise's variance: for each channel, or if it follows the signal, for each value."""
        if not self.noise.depends_on_signal:
            return np.ones(planes.shape[-1], np.float32)
        variance = np.ones(planes.shape, np.float32)
        for channel, (levels, deviations) in enumerate(zip(self.noise.levels, self.noise.deviations, strict=True)):
            if len(levels) > 1:
                # Patches average this further, so the level need only be steady enough to follow a bend in the curve.
                level = ndimage.uniform_filter(planes[..., channel], 9 if planes.ndim == 2 else 3, np.float64)
                variance[..., channel] = np.interp(level, levels, (deviations / self.scale[channel]) ** 2)
        shares = self.mixing**2 + 1e-9
        return variance @ (shares / shares.sum(axis=0)).astype(np.float32)

    def _filter(self, planes: np.ndarray, sign: int) -> np.ndarray:
        """Multiply each axis's spectrum by exp(±β cos ω), whose Fourier terms are Bessel functions."""
        for axis, tilt in enumerate(self.noise.tilts):
            if tilt:
                taps = special.iv(np.arange(-_FILTER_REACH, _FILTER_REACH + 1), sign * tilt)
                planes = ndimage.correlate1d(planes, taps * special.i0(2 * tilt) ** (-sign / 2), axis)
        return planes
