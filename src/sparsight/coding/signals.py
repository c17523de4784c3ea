"""Signals on their way into the kernels. Their values are checked block by block, so that they may be streamed."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.rows import is_streamed
from sparsight._core.compute.vectors import Pointer
from sparsight._core.frames import as_numbers

INFINITE_SIGNAL = "A signal contains infinity. Replace it with a number, or with NaN to mark the value as missing."
# What scikit-learn's validation is asked to do with signals that are not yet an array of floats.
CONVERSION: dict[str, Any] = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": False}
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def is_ready(signals: Any) -> bool:
    """Whether `signals` can be read as it is. This spares small calls the cost of scikit-learn's validation."""
    if type(signals) is np.ndarray:
        return signals.ndim == 2 and signals.size > 0 and signals.dtype.kind == "f"
    if not is_streamed(signals):
        return False
    if len(signals.shape) != 2 or 0 in signals.shape:
        raise ValueError(f"Expected a 2D array with one signal in each row, but its shape is {signals.shape}.")
    return True


def as_rows(signals: Any, name: str) -> Any:
    """A source of numeric rows."""
    return signals if is_ready(signals) else check_array(as_numbers(signals), input_name=name, **CONVERSION)


def precision(signals: Any) -> np.dtype:
    """The type in which these signals are coded: float32 stays, and all else becomes float64."""
    return _SINGLE if getattr(signals, "dtype", None) == _SINGLE else _DOUBLE


def as_block(rows: Any, dtype: np.dtype) -> np.ndarray:
    """Dense, contiguous rows. They are always read-only, or Numba would compile each kernel for both kinds."""
    rows = rows.toarray() if sparse.issparse(rows) else np.asarray(rows)
    if rows.dtype.kind not in "fiub":
        raise ValueError(f"Signals must be real numbers, not {rows.dtype}. Convert them first.")
    block = np.ascontiguousarray(rows, dtype).view()
    block.flags.writeable = False
    return block


@helper
def clean_signal(signal: Pointer, n_features: int, cleaned: Pointer, observed: Pointer) -> tuple[int, float]:
    """Copy a signal with gaps as zeros and a peak near 1, and list its observed features.

    Returns their number, and the power of two that the signal was divided by: infinity for an infinite signal.
    """
    n_observed, peak = 0, 0.0
    for f in range(n_features):
        observed[n_observed] = f
        if not math.isnan(signal[f]):
            n_observed += 1
            peak = max(peak, abs(signal[f]))
    scale = 1.0 if peak < 1e-300 else 2.0 ** np.floor(np.log2(peak))
    for f in range(n_features):
        cleaned[f] = 0.0 if math.isnan(signal[f]) else signal[f] / scale
    return n_observed, scale
