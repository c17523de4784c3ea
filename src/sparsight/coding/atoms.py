"""A dictionary laid out for the kernels, and a memory of the last few, so that repeated calls prepare nothing."""

from collections import deque
from functools import cached_property
from typing import Any

import numpy as np

from sparsight._core.compute.runner import serial_blas
from sparsight._core.compute.vectors import VECTOR_BYTES, aligned_zeros, padded
from sparsight.coding.products import correlate
from sparsight.coding.signals import as_block

MAX_GRAM_BYTES = 256 << 20
_GRAM_ROWS_PER_CALL = 192  # whole vectors; short calls keep Ctrl-C alive
_LONE_ROW_COST = 4  # rows of the whole matrix that take as long as one worked out by itself


def normalize(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows at unit length, and in float64 the factors that made them so. A row of zeros has the factor 0."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows), dtype=np.float64)
    if not lengths.min(initial=1) > 1e-15 or lengths.max(initial=1) > 1e15:  # squares may have left the type's range
        odd = ~((lengths > 1e-15) & (lengths < 1e15))
        lengths[odd] = np.hypot.reduce(rows[odd], axis=1, dtype=np.float64, initial=0.0)
        if not np.isfinite(lengths).all():
            raise ValueError("The dictionary contains NaN or infinity. Remove or replace those atoms.")
        lengths[lengths < np.finfo(rows.dtype).tiny] = np.inf
    factors = 1 / lengths
    return rows * factors.astype(rows.dtype)[:, None], factors


def as_panels(rows: np.ndarray) -> np.ndarray:
    """The rows in the layout that `products` reads, padded with rows of zeros."""
    lanes, n_features = VECTOR_BYTES // rows.itemsize, rows.shape[1]
    n_full, n_left = divmod(len(rows), lanes)
    panels = aligned_zeros((n_full + (n_left > 0), n_features, lanes), rows.dtype)
    panels[:n_full] = rows[: n_full * lanes].reshape(n_full, lanes, n_features).transpose(0, 2, 1)
    panels[n_full:, :, :n_left] = rows[n_full * lanes :].T
    return panels


class Atoms:
    """The rows of `matrix`, which must not change afterwards, ready for coding signals of the same type."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.dtype = matrix, matrix.dtype
        self.n_atoms, self.n_features = matrix.shape
        self.width, self.stride = padded(self.n_atoms, self.dtype), padded(self.n_features, self.dtype)
        self.unit, self.factors = normalize(matrix)
        self.panels = as_panels(self.unit)
        self._gram = np.empty((0, self.width), self.dtype)
        self._rows_wanted = 0

    def gram(self, rows_wanted: int) -> np.ndarray:
        """The unit atoms' Gram matrix, once callers have wanted enough rows to pay for it.

        Until then, and if it is too large, it has no rows, and kernels work out the very same numbers as they go.
        """
        self._rows_wanted += rows_wanted
        fits = self.n_atoms * self.width * self.dtype.itemsize <= MAX_GRAM_BYTES
        if not len(self._gram) and fits and _LONE_ROW_COST * self._rows_wanted >= self.n_atoms:
            gram = aligned_zeros((self.n_atoms, self.width), self.dtype)
            for start in range(0, self.n_atoms, _GRAM_ROWS_PER_CALL):
                stop = min(start + _GRAM_ROWS_PER_CALL, self.n_atoms)
                # The matrix is symmetric, so only the part from the diagonal on is worked out.
                part = np.empty((stop - start, self.width - start), self.dtype)
                panels = self.panels[start // self.panels.shape[2] :]
                correlate(self.unit[start:stop], np.arange(stop - start, dtype=np.int32), panels, part)
                gram[start:stop, start:], gram[start:, start:stop] = part, part.T[: self.n_atoms - start]
            self._gram = gram
        return self._gram

    @cached_property
    def rows(self) -> np.ndarray:
        """The unit atoms, padded to whole vectors."""
        return self._padded(self.unit)

    @cached_property
    def pseudoinverse(self) -> np.ndarray:
        """Padded rows whose products with a signal are its shortest least-squares code."""
        with serial_blas:
            return self._padded(np.linalg.pinv(self.unit.T.astype(np.float64), rtol=100 * np.finfo(self.dtype).eps))

    def _padded(self, rows: np.ndarray) -> np.ndarray:
        result = aligned_zeros((self.n_atoms, self.stride), self.dtype)
        result[:, : self.n_features] = rows
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return prepare, (self.matrix, self.dtype)  # only the matrix travels to a cluster's workers


_recent: deque[tuple[bytes, Atoms]] = deque(maxlen=4)


def prepare(dictionary: np.ndarray, dtype: np.dtype) -> Atoms:
    """The prepared form of a dictionary. It is recognised by its content, so changing the array in place is safe."""
    matrix = as_block(dictionary, dtype)
    for content, atoms in tuple(_recent):
        # `startswith` compares with the array's own memory, without a copy.
        if atoms.matrix.shape == matrix.shape and atoms.dtype == dtype and content.startswith(matrix.data):
            return atoms
    content = matrix.tobytes()
    atoms = Atoms(np.frombuffer(content, dtype).reshape(matrix.shape))
    _recent.appendleft((content, atoms))
    return atoms
