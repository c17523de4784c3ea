"""Scattered pieces of an array in a file.

Pages of a memory map count as the process's memory once touched, and each touch maps its neighbours too. So a file is
mapped one window at a time, and pieces that lie far apart are read without a map.
"""

import math
import mmap
import os
from dataclasses import dataclass
from itertools import pairwise, repeat
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_WINDOW_BYTES = 8 << 20
_NEAR_BYTES = 16 << 10  # spans that lie farther apart are read faster one by one than by page faults


@dataclass(frozen=True)
class StoredArray:
    """An array's place in a file, which is open only while it is read: there may be any number, on any worker."""

    path: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Spans of the flattened array, end to end."""
        step = self.dtype.itemsize
        try:
            with self.path.open("rb") as file:
                if os.fstat(file.fileno()).st_size < self.offset + self.size * step:
                    raise FileNotFoundError
                if np.array_equal(starts[1:], (starts + lengths)[:-1]):  # spans that touch are one
                    file.seek(self.offset + starts[:1].sum() * step)
                    file.readinto((values := np.empty(lengths.sum(), self.dtype)).view(np.uint8).data)
                    return values
                if hasattr(os, "pread") and np.ptp(starts) * step > _NEAR_BYTES * (len(starts) - 8):  # not on Windows
                    places = (lengths * step).tolist(), (self.offset + starts * step).tolist()
                    return np.frombuffer(bytearray().join(map(os.pread, repeat(file.fileno()), *places)), self.dtype)
                windows = np.flatnonzero(np.diff(starts * step // _WINDOW_BYTES, prepend=-1, append=-1))
                parts = [self._gather(file.fileno(), starts[a:b], lengths[a:b]) for a, b in pairwise(windows)]
        except FileNotFoundError:
            raise ValueError(f"{self.path} was cut short or removed while it was in use. Restore it.") from None
        return parts[0] if len(parts) == 1 else np.concatenate(parts, dtype=self.dtype)

    def _gather(self, descriptor: int, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        # The map is closed when the last view of it goes, which is on return.
        array = np.frombuffer(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ), self.dtype, self.size, self.offset)
        if lengths.min() == lengths.max():
            return sliding_window_view(array, lengths[0])[starts].ravel()
        return array[np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())]
