"""Codes on their way out of the kernels."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from sparsight.coding.atoms import Atoms

MAX_WORKSPACE_BYTES = 1 << 30


class Codes(NamedTuple):
    """The three arrays of a CSR matrix, without the cost of making one."""

    values: np.ndarray
    atoms: np.ndarray
    starts: np.ndarray

    @classmethod
    def empty(cls, n_rows: int, max_nonzero: int, dtype: np.dtype) -> "Codes":
        """Room for a kernel to write into."""
        size = n_rows * max_nonzero
        return cls(np.empty(size, dtype), np.empty(size, np.int32), np.zeros(n_rows + 1, np.int32))

    def trimmed(self) -> "Codes":
        """The same codes without the room that was not used."""
        size = self.starts[-1]
        return (
            self
            if size == len(self.values)
            else Codes(self.values[:size].copy(), self.atoms[:size].copy(), self.starts)
        )

    def to_csr(self, n_atoms: int) -> sparse.csr_array:
        return sparse.csr_array(tuple(self), shape=(len(self.starts) - 1, n_atoms))


class Coder(Protocol):
    """A coding method with its settings."""

    def encode(self, signals: np.ndarray, atoms: Atoms) -> Codes:
        """Code a block of signals, as `as_block` returns it."""

    def cost(self, atoms: Atoms) -> int:
        """Roughly the most multiplications that one signal takes."""


def task_rows(coder: Coder, atoms: Atoms) -> int:
    """The least number of rows that is worth handing to a thread."""
    return math.ceil(25_000_000 / coder.cost(atoms))


def chunk_rows(coder: Coder, atoms: Atoms) -> int:
    """The most rows to code in one call, so that it takes little memory and a small part of a second."""
    cost = coder.cost(atoms)
    # Fewer than a few dozen rows would spend their time fetching a large dictionary, so that is worth a longer call.
    by_time = max(500_000_000 // cost, min(48, 2_000_000_000 // cost))
    return max(1, min(4096, by_time, 4_000_000 // atoms.n_features))


def workspace(size: int, dtype: np.dtype) -> np.ndarray:
    """Scratch memory for a kernel, with room to align it."""
    if size * dtype.itemsize > MAX_WORKSPACE_BYTES:
        raise ValueError(
            f"Coding one signal would take more than the limit of {MAX_WORKSPACE_BYTES >> 30} GiB. "
            "Use the greedy method with a smaller n_nonzero, or fewer atoms."
        )
    return np.empty(size + 16, dtype)


def stack(blocks: Iterable[Codes]) -> Codes:
    """The rows of all blocks, in order."""
    values, atoms, starts = zip(*blocks, strict=True)
    offsets = np.cumsum([0, *map(len, values)])
    offsets = offsets.astype(np.int32 if offsets[-1] < 2**31 else np.int64)
    ends = [block[1:] + offset for block, offset in zip(starts, offsets, strict=False)]
    return Codes(np.concatenate(values), np.concatenate(atoms), np.concatenate([offsets[:1], *ends]))
