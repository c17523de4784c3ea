"""What the noise in some data is like, estimated from the data alone.

Patches are taken to the cosine basis, where most of a picture lies in the low frequencies and noise lies in all. The
plainest patches are chosen by their low frequencies, which leaves the noise in the others unbiased. Those then give its
strength at each level of the signal, the tilt of its spectrum along each axis, and its correlation between channels.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, special

from sparsight._core.checks import require, require_array
from sparsight._core.compute.runner import serial_blas
from sparsight.coding.patches import PatchShape

_SIDES = {1: ((32,), (8,), (3,)), 2: ((8, 8), (4, 4), (2, 2)), 3: ((2, 8, 8), (2, 4, 4), (1, 2, 2))}
_N_PATCHES = 10_000
_MAX_SAMPLE_VALUES = 1 << 23
_FEWEST_PATCHES = 40
_PLAIN_SHARES = 0.04, 0.35
_PLAIN_SPREAD = 1.7
# The bins of level. The bright end is cut finer, because that is where a micrograph's few photons are.
_BIN_EDGES = (0.08, 0.2, 0.35, 0.5, 0.65, 0.78, 0.88, 0.94, 0.975, 0.99)
_FEWEST_IN_BIN = 100
# Texture imitates each departure from white noise a little, so smaller ones than these count as none.
_LEAST_LEVEL_EFFECT = 0.1  # the standard deviation over the data of the noise's logarithm
_LEAST_TILT = 0.1
_LEAST_CHANNEL_CORRELATION = 0.15
_MOST_LOW, _MOST_MIDDLE = 1.5, 1.4  # how far these parts of a plain bin's spectrum may differ from the others'
_FLAT_IN_A_DRAWING = 0.2
_STEEP = 2.5  # the power of a drawing's low frequencies over its high ones
_MOST_TILT = 1.0
_MOST_UNEXPLAINED = 2.5  # power in the lowest frequencies of plain patches, over what the tilted spectrum predicts


@dataclass(frozen=True)
class NoiseModel:
    """Noise whose strength may follow the signal, and which may be correlated. It is in the data's own units.

    `measure_noise` makes one, and `denoise` takes one.

    Attributes
    ----------
    deviation : ndarray of shape (channels,)
        Each channel's standard deviation, as a root mean square over the data.
    levels, deviations : tuple of ndarray
        For each channel, rising levels of the signal and the standard deviation at each. The variance is interpolated
        between them. Noise that does not depend on the signal has a single entry.
    tilts : tuple of float
        For each axis, the β of a power spectrum exp(2β cos ω). White noise has 0. See `correlations`.
    channel_correlation : ndarray of shape (channels, channels)
        The correlation of the noise in one place between channels.

    Examples
    --------
    >>> from sparsight.coding import NoiseModel
    >>> NoiseModel.white([2.5], n_dimensions=2).describe()
    'about 2.5'
    """

    deviation: np.ndarray
    levels: tuple[np.ndarray, ...]
    deviations: tuple[np.ndarray, ...]
    tilts: tuple[float, ...]
    channel_correlation: np.ndarray

    @classmethod
    def white(cls, deviation: "np.ndarray | list[float]", n_dimensions: int) -> Self:
        """Describe white noise, with a standard deviation for each channel, in data of this many dimensions.

        Parameters
        ----------
        deviation : array-like of shape (channels,)
            In the data's units.
        n_dimensions : int
            1 for a signal, 2 for an image and 3 for a volume.

        Returns
        -------
        NoiseModel
        """
        each = np.array(deviation, np.float64)
        return cls(
            each, tuple(np.zeros((len(each), 1))), tuple(each[:, None]), (0.0,) * n_dimensions, np.eye(len(each))
        )

    @property
    def depends_on_signal(self) -> bool:
        """Whether the noise is stronger at some levels of the signal than at others."""
        return any(len(levels) > 1 for levels in self.levels)

    @property
    def correlations(self) -> tuple[float, ...]:
        """For each axis, the correlation of the noise in neighbouring values."""
        return tuple(float(special.i1(2 * tilt) / special.i0(2 * tilt)) for tilt in self.tilts)

    def _checked(self, n_dimensions: int, n_channels: int) -> Self:
        """The model, if it is sound and describes data of this many dimensions and channels."""
        require(
            (len(self.tilts), len(self.levels), len(self.deviations)) == (n_dimensions, n_channels, n_channels),
            f"The noise model is for {len(self.tilts)}-D data in {len(self.levels)} channels, but this is "
            f"{n_dimensions}-D in {n_channels}. Measure the noise in data of the same kind.",
        )
        require_array(self.deviation, "The noise's deviation", (n_channels,), np.floating, 0)
        require_array(np.array(self.tilts, float), "The noise's tilt", (None,), np.floating, -_MOST_TILT, _MOST_TILT)
        require_array(
            self.channel_correlation, "The channels' correlation", (n_channels,) * 2, np.floating, -1.01, 1.01
        )
        for levels, deviations in zip(self.levels, self.deviations, strict=True):
            require_array(levels, "The noise's levels", (None,), np.floating)
            least = np.finfo(float).tiny if len(levels) > 1 else 0
            require_array(deviations, "The noise's deviations", levels.shape, np.floating, least)
        return self

    def describe(self) -> str:
        """The model in a few words, such as "about 4.1, from 1.2 at a level of 5 to 19 at 120"."""
        low, high = f"{self.deviation.min():.3g}", f"{self.deviation.max():.3g}"
        words = f"about {low}" if low == high else f"about {low} to {high} by channel"
        if self.depends_on_signal:
            levels, deviations = np.concatenate(self.levels), np.concatenate(self.deviations)
            varying = np.repeat([len(own) > 1 for own in self.levels], [len(own) for own in self.levels])
            (least, at), *_, (most, up_to) = sorted(zip(deviations[varying], levels[varying], strict=True))
            words += f", from {least:.3g} at a level of {at:.4g} to {most:.3g} at {up_to:.4g}"
        if any(self.tilts):
            words += f", with a correlation of {max(self.correlations):.2f} between neighbours"
        if (
            len(self.deviation) > 1
            and (across := self.channel_correlation[np.triu_indices(len(self.deviation), 1)]).any()
        ):
            words += f", shared between channels by up to {max(across, key=abs):.2f}"
        return words


def noise_energy(n_features: int) -> float:
    """A squared length that noise of variance 1 seldom exceeds: its mean and nearly one standard deviation."""
    return n_features + 0.9 * math.sqrt(2 * n_features)


def fit_noise(pages: np.ndarray, n_patches: int = _N_PATCHES) -> NoiseModel:
    """The noise in (pages, *size, channels). It is 0 in channels that are flat or too small to tell."""
    n_dimensions, n_channels = pages.ndim - 2, pages.shape[-1]
    patches = _complete_patches(pages, n_patches)
    if patches is None:
        return NoiseModel.white(np.zeros(n_channels), n_dimensions)
    with serial_blas:
        spectra = [_Spectra(patches[..., channel]) for channel in range(n_channels)]
        noisy = [own for own in spectra if own.levels.size]
        if not noisy:
            return NoiseModel.white(np.zeros(n_channels), n_dimensions)
        tilts = np.median([own.tilts() for own in noisy], axis=0)
        correlation = np.eye(n_channels)
        correlation[np.ix_(*[[bool(own.levels.size) for own in spectra]] * 2)] = _channel_correlation(noisy)
        curves = [own.curve(tilts) for own in spectra]
    deviation, levels, deviations = zip(*curves, strict=True)
    return NoiseModel(np.array(deviation), levels, deviations, tuple(tilts.tolist()), correlation)


def _complete_patches(pages: np.ndarray, n_patches: int) -> np.ndarray | None:
    """(patches, *sides, channels) in float64, of the largest size of which enough have no gaps."""
    for sides in _SIDES[pages.ndim - 2]:
        shape = PatchShape((1, *np.minimum(sides, pages.shape[1:-1]).tolist()), pages.shape[-1])
        count = min(n_patches, _MAX_SAMPLE_VALUES // shape.n_features)
        corners = shape.sample(pages.shape[:-1], count, np.random.default_rng(0))
        windows = np.lib.stride_tricks.sliding_window_view(pages, shape.sides, tuple(range(pages.ndim - 1)))
        patches = np.moveaxis(windows[tuple(corners.T)][:, :, 0], 1, -1).astype(np.float64)
        patches = patches[np.isfinite(patches).reshape(len(patches), -1).all(axis=1)]
        if shape.n_pixels > 2 and len(patches) >= max(_FEWEST_PATCHES, min(4 * shape.n_pixels, count // 8)):
            return patches
    return None


def _cosine_basis(sides: tuple[int, ...]) -> np.ndarray:
    """The matrix that takes flat patches to their cosine transforms."""
    units = np.eye(math.prod(sides), dtype=np.float32).reshape(-1, *sides)
    return fft.dctn(units, axes=range(1, units.ndim), norm="ortho").reshape(len(units), -1)


def _plainest(texture: np.ndarray) -> np.ndarray:
    """Those with the least texture: fewer where even they differ by more than noise alone would make them."""
    few, many = np.quantile(texture, [min(max(_PLAIN_SHARES[0], _FEWEST_PATCHES / len(texture)), 1), _PLAIN_SHARES[1]])
    return texture <= max(few, min(_PLAIN_SPREAD * few, many))


def _without_texture(lows: np.ndarray, middles: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which bins of level to trust, and their variances. `lows` and `middles` are relative to those.

    Noise has one spectrum at all levels, so a bin with a steeper one holds no plain patch. And as noise seldom falls
    with the level, a bin that may hold some texture gets no more than the brighter ones.
    """
    shapes = middles / np.quantile(middles, 0.5, method="lower")
    trusted = shapes <= _MOST_MIDDLE
    trusted |= variances < variances[trusted].min()  # texture only ever adds
    is_doubtful = (lows > _MOST_LOW * np.quantile(lows, 0.25, method="lower")) | (shapes < 1 / _MOST_MIDDLE)
    kept = variances[trusted]
    for at in np.flatnonzero(is_doubtful[trusted][:-1])[::-1]:
        kept[at] = min(kept[at], np.median(kept[at + 1 :]))
    return trusted, kept


class _Spectra:
    """One channel's patches in the cosine basis, with the frequencies in rising order and without the mean."""

    def __init__(self, patches: np.ndarray) -> None:
        sides, flat = patches.shape[1:], patches.reshape(len(patches), -1)
        # Flat paint and saturation hide the noise. Black does not count: few photons leave most pixels at zero.
        self.usable = (np.ptp(flat, axis=1) > 0) & ((flat == flat.max()).mean(axis=1) <= 0.5)
        self.scale = float(np.ptp(flat)) or 1.0  # keeps squares within range
        frequencies = np.indices(sides).reshape(len(sides), -1).T
        order = np.argsort(((frequencies / sides) ** 2).sum(axis=1), kind="stable")
        # Each basis vector's product with itself one step along each axis: a tilt β scales its power by exp(2β · that).
        self.overlaps = (((np.array(sides) - 1) * np.cos(np.pi * frequencies / sides) - (frequencies > 0)) / sides)[
            order
        ]
        self.means, self.brightest = flat.mean(axis=1), float(flat.max())
        centred = ((flat - self.means[:, None]) / self.scale).astype(np.float32)
        self.coefficients = centred @ _cosine_basis(sides)[:, order[1:]]
        self.n_low, self.n_high = (math.ceil(share * self.coefficients.shape[1]) for share in (0.3, 0.35))
        self.levels = self.variances = np.empty(0)
        if np.count_nonzero(self.usable) >= _FEWEST_PATCHES and not self._is_drawing(patches):
            self._fit_levels()

    def _is_drawing(self, patches: np.ndarray) -> bool:
        """Whether much is perfectly flat, and the rest is flat paint with edges, which noise would not be."""
        if self.usable.mean() > 1 - _FLAT_IN_A_DRAWING:
            return False
        repeats = np.diff(patches[self.usable]).reshape(np.count_nonzero(self.usable), -1) == 0
        if np.quantile(repeats.mean(axis=1), 0.25) < _FLAT_IN_A_DRAWING:
            return False
        power = self.coefficients[self.usable] ** 2
        plain = power[_plainest(power.mean(axis=1))]
        return bool(plain[:, : self.n_low].mean() > _STEEP * plain[:, -self.n_high :].mean())

    def _fit_levels(self) -> None:
        """Find the power of the high frequencies at each level, and divide the patches by its root."""
        power, means = self.coefficients[self.usable] ** 2, self.means[self.usable]
        low, high = power[:, : self.n_low].mean(axis=1), power[:, -self.n_high :].mean(axis=1, dtype=np.float64)
        middle, edges = power[:, self.n_low : -self.n_high].sum(axis=1), [0]
        for edge in np.multiply(_BIN_EDGES, len(means)).astype(int):
            edges += [edge] if min(edge - edges[-1], len(means) - edge) >= _FEWEST_IN_BIN else []
        bins = np.split(np.argsort(means, kind="stable"), edges[1:])
        plain = [members[_plainest(low[members])] for members in bins]
        levels, lows, middles, variances = (
            np.array([values[members].mean() for members in plain]) for values in (means, low, middle, high)
        )
        variances = np.maximum(variances, 1e-4 * variances.max() + 1e-20)
        trusted, variances = _without_texture(lows / variances + 1e-9, middles / variances + 1e-9, variances)
        levels, counts = levels[trusted], np.array(list(map(len, bins)))[trusted]
        if np.cov(np.log(variances) / 2, aweights=counts, ddof=0) < _LEAST_LEVEL_EFFECT**2:
            levels, variances = np.zeros(1), np.average(variances, weights=counts, keepdims=True)
        self.levels, self.variances = levels, variances
        self.coefficients /= np.sqrt(np.interp(self.means, levels, variances), dtype=np.float32)[:, None]
        self.power = self.coefficients[self.usable] ** 2

    def _plain_power(self, choosers: slice) -> np.ndarray:
        return self.power[_plainest(self.power[:, choosers].mean(axis=1))].mean(axis=0, dtype=np.float64) + 1e-30

    def tilts(self) -> np.ndarray:
        """Each axis's β. A picture's spectrum goes on rising where that of noise levels off, which tells them apart."""
        if self.n_low < 8:
            return np.zeros(self.overlaps.shape[1])
        design = np.column_stack([2 * self.overlaps[1:], np.ones(len(self.overlaps) - 1)])
        fitted = np.linalg.lstsq(design[self.n_low :], np.log(self._plain_power(slice(self.n_low))[self.n_low :]))[0]
        lowest = slice(1, self.n_low // 2, 2)  # measured on patches that the frequencies between them chose
        unexplained = np.median(self._plain_power(slice(0, self.n_low, 2))[lowest] / np.exp(design[lowest] @ fitted))
        tilts = np.minimum(fitted[:-1], _MOST_TILT)
        return np.where((tilts >= _LEAST_TILT) & (unexplained <= _MOST_UNEXPLAINED), tilts, 0.0)

    def curve(self, tilts: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The overall standard deviation, some levels and the standard deviation at each."""
        if not self.levels.size:
            return 0.0, np.zeros(1), np.zeros(1)
        spectrum = np.exp(2 * self.overlaps @ tilts)
        high = self._plain_power(slice(self.n_low))[-self.n_high :]
        gain = np.median(high / spectrum[-self.n_high :]) * spectrum.mean()  # the median passes over a tone or a stripe
        # The plainest patches of all give one level best. Among several they would favour those that were put too high.
        gain /= high.mean() if len(self.levels) > 1 else 1
        levels, variances = self.levels, gain * self.variances
        overall = np.interp(self.means[self.usable], levels, variances).mean()
        if variances[-1] > variances[0] and levels[0] < levels[-1] < self.brightest:
            # Small spots are brighter than any patch, so a rising curve goes on to the brightest value.
            slope = (variances[-1] - variances[0]) / (levels[-1] - levels[0])
            variances = np.append(variances, variances[-1] + slope * (self.brightest - levels[-1]))
            levels = np.append(levels, self.brightest)
        return self.scale * math.sqrt(overall), levels, self.scale * np.sqrt(variances)


def _channel_correlation(channels: list[_Spectra]) -> np.ndarray:
    usable = np.all([own.usable for own in channels], axis=0)
    if len(channels) == 1 or np.count_nonzero(usable) < _FEWEST_PATCHES:
        return np.eye(len(channels))
    texture = sum((own.coefficients[usable, : own.n_low] ** 2).mean(axis=1) for own in channels)
    plain = np.flatnonzero(usable)[_plainest(np.asarray(texture))]
    noise = np.array([own.coefficients[plain, -own.n_high :].ravel() for own in channels], np.float64)
    products = noise @ noise.T + 1e-30 * np.eye(len(noise))
    correlation = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    is_shared = np.abs(correlation - np.eye(len(noise))).max() >= _LEAST_CHANNEL_CORRELATION
    return correlation if is_shared else np.eye(len(noise))
