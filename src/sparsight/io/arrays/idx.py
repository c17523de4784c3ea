"""IDX, the format of MNIST: two zero bytes, a type code, the number of axes, their lengths, then big-endian data."""

import math
from typing import IO

import numpy as np

from sparsight.io.limits import check_bytes, check_cells

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(head: bytes) -> bool:
    return len(head) >= 4 and head[:2] == b"\0\0" and head[2] in _TYPES and 1 <= head[3] <= 4


def read_idx(file: IO[bytes]) -> np.ndarray:
    head = file.read(4)
    if not is_idx(head) or len(lengths := file.read(4 * head[3])) != 4 * head[3]:
        raise ValueError("it does not start like an IDX file.")
    dtype, shape = np.dtype(_TYPES[head[2]]), np.frombuffer(lengths, ">u4").tolist()
    check_cells(shape[0], math.prod(shape[1:]))
    n_bytes = math.prod(shape) * dtype.itemsize
    check_bytes(n_bytes)
    data = file.read(n_bytes)
    if len(data) != n_bytes or file.read(1):
        raise ValueError(f"its size does not match the shape {tuple(shape)} that it states. Copy or download it again.")
    return np.frombuffer(data, dtype).astype(dtype.newbyteorder("=")).reshape(shape)
