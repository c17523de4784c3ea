"""The smoothest way to fill gaps, from which inpainting starts."""

import itertools

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.sparse.linalg import LinearOperator, cg

_STEPS_PER_SCALE = 20


def smooth_fill(plane: np.ndarray) -> np.ndarray:
    """One channel with its NaN replaced so that |∇² plane|² is about least. Some value must be known.

    Conjugate gradients spread news only a pixel or two a step, so they start from the answer at half the size. A signal
    is joined up without overshoot instead, since the least bending would carry a steep slope far into a long gap.
    """
    gaps = np.isnan(plane)
    if not gaps.any():
        return plane
    if plane.ndim == 1:
        return _joined(plane, gaps)
    coarse = smooth_fill(_halve(plane))[np.ix_(*(np.arange(side) // 2 for side in plane.shape))]
    filled, places, change = np.where(gaps, coarse, plane), np.flatnonzero(gaps), np.zeros(plane.shape, plane.dtype)

    def bending(values: np.ndarray) -> np.ndarray:
        change.put(places, values)
        return _laplacian(_laplacian(change)).take(places)

    operator = LinearOperator((len(places),) * 2, bending, dtype=plane.dtype)
    filled[gaps] -= cg(operator, _laplacian(_laplacian(filled)).take(places), rtol=1e-3, maxiter=_STEPS_PER_SCALE)[0]
    return filled


def _joined(signal: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    known, filled = np.flatnonzero(~gaps), signal.copy()
    inside = np.flatnonzero(gaps).clip(known[0], known[-1])
    filled[gaps] = PchipInterpolator(known, signal[known])(inside) if len(known) > 1 else signal[known]
    return filled


def _halve(plane: np.ndarray) -> np.ndarray:
    """The mean of the known values in each cell that is two wide."""
    even = np.pad(plane, [(0, side % 2) for side in plane.shape], mode="edge")
    parts = [even[box] for box in itertools.product((np.s_[::2], np.s_[1::2]), repeat=plane.ndim)]
    with np.errstate(invalid="ignore"):
        return sum(map(np.nan_to_num, parts)) / sum(np.isfinite(part).astype(plane.dtype) for part in parts)


def _laplacian(plane: np.ndarray) -> np.ndarray:
    """With mirrored edges. Far faster than `scipy.ndimage.laplace`."""
    wide, result = np.pad(plane, 1, mode="edge"), -2 * plane.ndim * plane
    for axis, side in itertools.product(range(plane.ndim), (np.s_[:-2], np.s_[2:])):
        result += wide[tuple(side if other == axis else np.s_[1:-1] for other in range(plane.ndim))]
    return result
