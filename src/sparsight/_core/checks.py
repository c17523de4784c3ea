"""Checks on what comes from users and from files."""

from typing import Any

import numpy as np

# What code raises when the values that it was given do not fit together.
INCONSISTENT = (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError)


def require(condition: object, problem: str) -> None:
    """Raise a ValueError that states `problem` unless `condition` holds."""
    if not condition:
        raise ValueError(problem)


def require_shape(array: Any, name: str, shape: tuple[int | None, ...], dtype: Any) -> None:
    """Require an array of this shape (None: any length) and type. It takes no longer for a large one."""
    is_typed = isinstance(array, np.ndarray) and np.issubdtype(array.dtype, dtype)
    require(is_typed, f"{name} has the wrong type: it must be an array of {dtype.__name__}")
    require(array.dtype.isnative, f"{name} has a foreign byte order")
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    require(fits, f"{name} has shape {array.shape}, not {shape}")


def require_array(
    array: Any, name: str, shape: tuple[int | None, ...], dtype: Any, low: float = -np.inf, high: float = np.inf
) -> None:
    """As `require_shape`, and the numbers must be finite and in [low, high]."""
    require_shape(array, name, shape, dtype)
    if array.size and array.dtype.kind in "fiu":
        least, most = array.min(), array.max()
        require(np.isfinite([least, most]).all() and low <= least and most <= high, f"{name} has impossible values")
