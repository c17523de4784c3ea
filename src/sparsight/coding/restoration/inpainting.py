"""`inpaint`: gaps are filled smoothly, redrawn from sparse codes, and then predicted from like patches."""

import math
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from sparsight._core.compute.runner import Runner
from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.greedy import GreedyCoder
from sparsight.coding.layout import ChannelAxis
from sparsight.coding.patches import extremes
from sparsight.coding.restoration.groups import Grouping, predict_from_groups
from sparsight.coding.restoration.job import Job, blocks_of
from sparsight.coding.restoration.noise import fit_noise
from sparsight.coding.restoration.painter import Painter, learn_from
from sparsight.coding.restoration.smooth_fill import smooth_fill

# Atoms for a patch of 64 pixels in each round: strong edges cross the gaps first, and then the detail.
_ROUNDS = (2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 10, 12)
_OVERSHOOT = 1.8  # each round moves the gaps only a little, so going further in its direction saves rounds
_MEMBERS = 48
_GROUPINGS = {
    2: [Grouping((11, 11), (3, 3), (48, 48), _MEMBERS)] * 2,
    3: [Grouping((3, 7, 7), (2, 3, 3), (7, 17, 16), _MEMBERS)] * 2,
}
_PREDICTED_SHARE = 0.5  # codes and groups err differently in a picture, so their mean beats both
_CONTEXTS = 6, 4  # for each round, the length of a signal's patches in gaps
_CONTEXT_RANGE = 48, 4096
_SIGNAL_WINDOW = 16_384
_TRIAL_LENGTH = 20_000


def inpaint(
    image: Any,
    model: SparseDictionary | None = None,
    mask: Any = None,
    stride: int | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Fill in the missing values of a signal, an image or a volume. All others stay exactly as they are.

    Parameters
    ----------
    image : array-like
        As for `denoise`. Values that are NaN or masked are missing.
    model : SparseDictionary, optional
        A dictionary from `learn`. By default one is learned from the intact parts of `image`.
    mask : array-like, optional
        Further missing values, wherever it is not zero. It has the shape of `image`, that shape without the channels,
        or the shape of one slice of a stack.
    stride : int, optional
        The step between the patches that are coded; by default a quarter of their side.
    channel_axis : int, None or "auto", default="auto"
        As for `denoise`.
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
    >>> wave = np.sin(np.arange(2000) / 5)
    >>> broken = wave.copy()
    >>> broken[1000:1040] = np.nan
    >>> bool(np.abs(coding.inpaint(broken) - wave).max() < 0.05)
    True
    """
    job = Job.of(image, model, stride, channel_axis, n_jobs, mask)
    return job.run("Inpainting", lambda runner, page: fill_page(runner, job, page))


def fill_page(runner: Runner, job: Job, page: np.ndarray) -> np.ndarray:
    """The page with its NaN replaced. Each channel must have a known value."""
    if not (gaps := np.isnan(page)).any():
        return page
    low, high = extremes(page)
    centre, scale = low / 2 + high / 2, np.where(high > low, high - low, 1)
    scale = scale if job.model is None else scale.max()  # a given dictionary knows the balance of its channels
    filled, result = _smooth(((page - centre) / scale).astype(np.float32)), page.copy()
    for outer, inner in blocks_of(page.shape):
        if gaps[outer][inner].any():
            block = _refined(runner, job, filled[outer], gaps[outer])
            if page.ndim == 2:
                block = _nearer_a_spline(runner, job, block, gaps[outer])
            np.copyto(result[outer][inner], block[inner] * scale + centre, where=gaps[outer][inner])
    return result


def _refined(runner: Runner, job: Job, smooth: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    filled, n_dimensions = _redrawn(runner, job, smooth, gaps), smooth.ndim - 1
    for grouping in _signal_groupings(gaps) if n_dimensions == 1 else _GROUPINGS[n_dimensions]:
        predicted = predict_from_groups(runner, filled, gaps, grouping)
        if n_dimensions == 1:
            predicted = _made_continuous(predicted, filled, gaps)
        share = 1.0 if n_dimensions == 1 else _PREDICTED_SHARE
        filled = np.where(gaps & np.isfinite(predicted), filled + share * (predicted - filled), filled)
    return filled


def _redrawn(runner: Runner, job: Job, smooth: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The gaps as ever richer codes draw them."""
    model, filled = job.model, smooth.copy()
    if model is None:
        intact = np.where(gaps, np.nan, smooth)
        noise = np.float32(max(fit_noise(intact[None], 2000).deviation.mean(), 1e-4))
        model = learn_from(intact, np.full(smooth.shape[-1], noise**2), job.n_jobs)
    painter = Painter.of(runner, model, job.stride)
    for count in _ROUNDS:
        coder = GreedyCoder(max(1, round(count * math.sqrt(painter.shape.n_pixels) / 8)))
        filled[gaps] += _OVERSHOOT * (painter.redraw(filled, coder, gaps=gaps)[gaps] - filled[gaps])
    return filled


def _signal_groupings(gaps: np.ndarray) -> list[Grouping]:
    """Patches that are some times as long as the gap in which most of the missing samples lie."""
    numbers = ndimage.label(gaps.any(axis=1))[0]
    usual = np.quantile(np.bincount(numbers)[numbers[numbers > 0]], 0.75)
    lengths = [int(np.clip(context * usual, *_CONTEXT_RANGE)) for context in _CONTEXTS]
    return [Grouping((length,), (length // 8,), (_SIGNAL_WINDOW,), _MEMBERS) for length in lengths]


def _made_continuous(predicted: np.ndarray, filled: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """A signal's prediction, tilted in each gap so that it meets the known samples at both ends."""
    misses, times = np.nan_to_num(filled - predicted), np.arange(len(filled))
    columns = [
        np.interp(times, times[~own], miss[~own]) if not own.all() else 0 * miss
        for miss, own in zip(misses.T, gaps.T, strict=True)
    ]
    return predicted + np.column_stack(columns).astype(np.float32)


def _nearer_a_spline(runner: Runner, job: Job, filled: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """A signal's gaps, moved towards a cubic spline as far as that helps in trial gaps cut from the known samples.

    Nothing beats a spline on a smooth signal with short gaps, and little is worse on a rough one with long gaps.
    """
    first = max(0, int(gaps.any(axis=1).argmax()) - _TRIAL_LENGTH // 2)
    truth, real = filled[first : first + _TRIAL_LENGTH], gaps[first : first + _TRIAL_LENGTH]
    trial = np.roll(real, len(real) // 3, axis=0) & ~real
    if not trial.any() or (trial | real).all(axis=0).any():
        return filled
    tried = _refined(runner, job, _smooth(np.where(trial | real, np.nan, truth)), trial | real)
    step = np.where(trial, _spline(tried, trial | real) - tried, 0)
    share = (step * (truth - tried)).sum(axis=0) / np.maximum((step**2).sum(axis=0), 1e-30)
    return filled + share.clip(0, 1) * (_spline(filled, gaps) - filled)


def _spline(filled: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """A cubic spline through the known samples. Beyond the first and the last, `filled` stays."""
    result = filled.astype(np.float64)
    for column, own in zip(result.T, gaps.T, strict=True):
        if len(known := np.flatnonzero(~own)) > 1:
            between = known[0] + np.flatnonzero(own[known[0] : known[-1]])
            column[between] = CubicSpline(known, column[known])(between)
    return result


def _smooth(planes: np.ndarray) -> np.ndarray:
    return np.stack([smooth_fill(planes[..., channel]) for channel in range(planes.shape[-1])], axis=-1)
