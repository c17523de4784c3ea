"""The smoothest way to fill an image's gaps, from which inpainting starts."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

_STEPS_PER_SCALE = 20


def smooth_fill(plane: np.ndarray) -> np.ndarray:
    """A grey image with its NaN replaced so that |∇² image|² is about least. Some pixel must be known.

    Conjugate gradients spread news only a pixel or two a step, so they start from the answer at half the size.
    """
    gaps = np.isnan(plane)
    if not gaps.any():
        return plane
    height, width = plane.shape
    filled = np.where(gaps, smooth_fill(_halve(plane)).repeat(2, axis=0).repeat(2, axis=1)[:height, :width], plane)
    places, change = np.flatnonzero(gaps), np.zeros(plane.shape, plane.dtype)

    def bending(values: np.ndarray) -> np.ndarray:
        change.put(places, values)
        return _laplacian(_laplacian(change)).take(places)

    operator = LinearOperator((len(places),) * 2, bending, dtype=plane.dtype)
    filled[gaps] -= cg(operator, _laplacian(_laplacian(filled)).take(places), rtol=1e-3, maxiter=_STEPS_PER_SCALE)[0]
    return filled


def _halve(plane: np.ndarray) -> np.ndarray:
    """The mean of the known pixels in each square of four."""
    even = np.pad(plane, [(0, side % 2) for side in plane.shape], mode="edge")
    quarters = even[::2, ::2], even[::2, 1::2], even[1::2, ::2], even[1::2, 1::2]
    with np.errstate(invalid="ignore"):
        return sum(map(np.nan_to_num, quarters)) / sum(np.isfinite(part).astype(plane.dtype) for part in quarters)


def _laplacian(plane: np.ndarray) -> np.ndarray:
    """With mirrored edges. Far faster than `scipy.ndimage.laplace`."""
    wide = np.pad(plane, 1, mode="edge")
    return wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:] - 4 * plane
