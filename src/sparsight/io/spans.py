"""Scattered pieces of a file, read without mapping it.

Pages of a memory map count as the process's memory once touched, and each touch maps its neighbours too. Plain reads
leave them to the system's cache, and a kernel makes thousands of them without holding the GIL.
"""

import os
from typing import IO

import numpy as np
from numba import types

from sparsight.jit import kernel

_pread = types.ExternalFunction("pread", types.intp(types.intc, types.uintp, types.uintp, types.int64))


def read_spans(file: IO[bytes], offsets: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The bytes at each offset, end to end."""
    data = np.empty(int(lengths.sum()), np.uint8)
    if hasattr(os, "pread"):
        n_read = _read_in_kernel(file.fileno(), offsets, lengths, data.ctypes.data)
    else:  # Windows
        n_read = read_one_by_one(file, offsets, lengths, data)
    if n_read != len(data):
        raise ValueError(f"{file.name} was cut short or became unreadable while it was in use. Save it again.")
    return data


def read_one_by_one(file: IO[bytes], offsets: np.ndarray, lengths: np.ndarray, data: np.ndarray) -> int:
    n_read = 0
    for offset, length in zip(offsets.tolist(), lengths.tolist(), strict=True):
        file.seek(offset)
        n_read += file.readinto(data[n_read : n_read + length])  # type: ignore[attr-defined]
    return n_read


@kernel
def _read_in_kernel(descriptor: int, offsets: np.ndarray, lengths: np.ndarray, address: int) -> int:
    n_read, span = 0, 0
    while span < offsets.shape[0]:
        start, stop = offsets[span], offsets[span]
        while span < offsets.shape[0] and offsets[span] == stop:  # spans that touch are one read
            stop += lengths[span]
            span += 1
        while start < stop:
            got = _pread(descriptor, address + n_read, stop - start, start)
            if got <= 0:
                return n_read
            start += got
            n_read += got
    return n_read
