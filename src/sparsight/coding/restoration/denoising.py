"""`denoise`, and the measures of noise that go with it."""

import math
import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.layout import ChannelAxis, Layout, as_values
from sparsight.coding.patches import extremes
from sparsight.coding.restoration.inpainting import fill_page
from sparsight.coding.restoration.job import Job, blocks_of
from sparsight.coding.restoration.noise import NoiseModel, fit_noise
from sparsight.coding.restoration.stages import remove_white_noise
from sparsight.coding.restoration.whitening import Whitening

_LEAST_WHOLE_NOISE = 0.5  # less than this cannot be meant in the units of whole numbers, which round by as much


def denoise(
    image: Any,
    model: SparseDictionary | None = None,
    noise: float | NoiseModel | None = None,
    stride: int | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Remove the noise from a signal, an image or a volume.

    Overlapping patches are coded until only noise is left. That first estimate then picks groups of like patches, and
    the weights with which they are combined.

    Parameters
    ----------
    image : array-like
        Real numbers in any units. A 1-D array is a signal, a 2-D array an image and a 3-D array a volume, each with
        perhaps a further axis of channels. Values that are NaN or masked are filled in.
    model : SparseDictionary, optional
        A dictionary from `learn`. By default one is learned from `image` itself.
    noise : float or NoiseModel, optional
        The standard deviation of white noise in the units of `image`, or a model from `measure_noise`. By default the
        noise is measured, and may depend on the signal and be correlated.
    stride : int, optional
        The step between the patches that are coded. More is a little faster and a little worse.
    channel_axis : int, None or "auto", default="auto"
        The axis of channels, or None if there is none. "auto" takes the last of three or more axes if it has up to 4
        entries; else an axis shorter than 8; else, in two dimensions, one of up to 64 if the other is 64 times as long.
    n_jobs : int, optional
        The number of threads; by default the model's, or all cores. It does not change the result.

    Returns
    -------
    ndarray
        Of the shape, type and scale of `image`, and within its range. A pandas Series or DataFrame stays one.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import coding
    >>> wave = np.sin(np.arange(2000) / 10)
    >>> noisy = wave + np.random.default_rng(0).normal(0, 0.3, 2000)
    >>> bool(np.std(coding.denoise(noisy) - wave) < 0.1)
    True
    """
    return denoise_and_report(image, model, noise, stride, channel_axis, n_jobs, lambda _: None)


def denoise_and_report(
    image: Any,
    model: SparseDictionary | None,
    noise: float | NoiseModel | None,
    stride: int | None,
    channel_axis: ChannelAxis,
    n_jobs: int | None,
    report: Callable[[NoiseModel], None],
) -> Any:
    """`denoise`, which tells `report` the noise of each page."""
    job = Job.of(
        image, model, stride, channel_axis, n_jobs, as_volume=isinstance(noise, NoiseModel) and len(noise.tilts) == 3
    )
    given = _as_model(noise, job)

    def denoise_page(runner: Runner, page: np.ndarray) -> np.ndarray:
        own = given or fit_noise(page[None])
        report(own)
        page = fill_page(runner, job, page) if np.isnan(page).any() else page
        if not own.deviation.any():
            if given is None and np.less(*extremes(page)).any():
                warnings.warn("No noise could be measured, so none was removed. Give its level.", stacklevel=5)
            return page
        return _remove(runner, job, page, own)

    return job.run("Denoising", denoise_page)


def _remove(runner: Runner, job: Job, page: np.ndarray, noise: NoiseModel) -> np.ndarray:
    whitening, result = Whitening.of(page, noise), np.empty_like(page)
    for outer, inner in blocks_of(page.shape):
        noisy, variance = whitening.apply(page[outer]), whitening.variance(page[outer])
        removed = whitening.undo(noisy - remove_white_noise(runner, noisy, variance, job.model, job.stride))
        result[outer][inner] = (page[outer] - removed)[inner]
    return result


def _as_model(noise: float | NoiseModel | None, job: Job) -> NoiseModel | None:
    n_dimensions, n_channels = len(job.layout.size), job.layout.channels
    if noise is None:
        return None
    if isinstance(noise, NoiseModel):
        return noise._checked(n_dimensions, n_channels)
    is_deviation = isinstance(noise, Real) and 0 <= noise < math.inf
    require(is_deviation, f"The noise is a standard deviation, and cannot be {noise}.")
    require(
        job.values.dtype.kind == "f" or not 0 < noise < _LEAST_WHOLE_NOISE,
        f"The noise is in the data's own units, and {noise:g} is less than half a step of its whole numbers. "
        "For an 8-bit picture, white is 255.",
    )
    return NoiseModel.white([float(noise)] * n_channels, n_dimensions)


def measure_noise(image: Any, *, channel_axis: ChannelAxis = "auto") -> NoiseModel:
    """Measure how strong the noise in some data is, how it follows the signal, and how it is correlated.

    Parameters
    ----------
    image : array-like
        A signal, an image or a volume, as for `denoise`. Missing values are left out.
    channel_axis : int, None or "auto", default="auto"
        As for `denoise`.

    Returns
    -------
    NoiseModel
        In the units of `image`. It is 0 where the data is flat, or has fewer than about 50 values.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import coding
    >>> photons = np.random.default_rng(0).poisson(np.linspace(5, 200, 100), (100, 100))
    >>> coding.measure_noise(photons).depends_on_signal
    True
    """
    values = as_values(image)
    return fit_noise(Layout.of(values.shape, channel_axis).pages(values))


def estimate_noise(image: Any, *, channel_axis: ChannelAxis = "auto") -> float:
    """Estimate the standard deviation of the noise, as one number for all places and channels.

    Parameters
    ----------
    image : array-like
        A signal, an image or a volume, as for `denoise`.
    channel_axis : int, None or "auto", default="auto"
        As for `denoise`.

    Returns
    -------
    float
        In the units of `image`. `measure_noise` tells more.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import coding
    >>> round(coding.estimate_noise(np.random.default_rng(0).normal(1000, 20, (100, 100))))
    20
    """
    deviation = measure_noise(image, channel_axis=channel_axis).deviation
    return float(np.hypot.reduce(deviation, initial=0.0) / math.sqrt(len(deviation)))
