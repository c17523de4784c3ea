"""Scattered pieces of files, read without mapping them.

Pages of a memory map count as the process's memory once touched, and each touch maps its neighbours too. Plain reads
leave them to the system's cache, and a kernel makes thousands of them, from any number of files, without the GIL.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numba import types

from sparsight._core.compute.compilation import kernel

_open: Any = types.ExternalFunction("open", types.intc(types.uintp, types.intc))
_pread: Any = types.ExternalFunction("pread", types.intp(types.intc, types.uintp, types.uintp, types.int64))
_close: Any = types.ExternalFunction("close", types.intc(types.intc))
_READ_ONLY = os.O_RDONLY | getattr(os, "O_CLOEXEC", 0)


class Files:
    """Files that are open only while they are being read, so that there may be any number, on any worker."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = [path.resolve() for path in paths]
        self._c_strings = np.array([os.fsencode(path) + b"\0" for path in self.paths])

    def read(self, files: np.ndarray, offsets: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The bytes of each span, end to end. Span n is `lengths[n]` bytes from `offsets[n]` in file `files[n]`."""
        data = np.empty(int(lengths.sum()), np.uint8)
        if hasattr(os, "pread"):
            names = self._c_strings.ctypes.data + files * self._c_strings.itemsize
            failed = _read_in_kernel(names, offsets, lengths, data.ctypes.data)
        else:  # Windows
            failed = self._read_one_by_one(files, offsets, lengths, data)
        if failed >= 0:
            raise ValueError(f"{self.paths[files[failed]]} was cut short or removed while it was in use. Restore it.")
        return data

    def _read_one_by_one(self, files: np.ndarray, offsets: np.ndarray, lengths: np.ndarray, data: np.ndarray) -> int:
        ends = np.cumsum(lengths)
        for number in np.unique(files):
            with self.paths[number].open("rb") as file:
                for span in np.flatnonzero(files == number).tolist():
                    file.seek(offsets[span])
                    if file.readinto(data[ends[span] - lengths[span] : ends[span]].data) < lengths[span]:
                        return span
        return -1


@kernel
def _read_in_kernel(names: np.ndarray, offsets: np.ndarray, lengths: np.ndarray, address: int) -> int:
    """Read the spans to `address`, given the address of each one's file name. Returns a span that failed, or −1."""
    span, n_spans = 0, names.shape[0]
    while span < n_spans:
        first = span
        descriptor = _open(names[first], _READ_ONLY)
        if descriptor < 0:
            return first
        while span < n_spans and names[span] == names[first]:
            start = stop = offsets[span]
            while span < n_spans and names[span] == names[first] and offsets[span] == stop:  # touching spans are one
                stop += lengths[span]
                span += 1
            while start < stop:
                n_read = _pread(descriptor, address, stop - start, start)
                if n_read <= 0:
                    _close(descriptor)
                    return first
                start += n_read
                address += n_read
        _close(descriptor)
    return -1
