"""WAV files. Only the bytes of the samples change, so their depth, the rate and all tags stay."""

import struct
import warnings
from collections.abc import Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy.io import wavfile

from sparsight.io.originals.original import FileLayer, Original, check_size


def read_sound(path: Path) -> Original:
    check_size(path.stat().st_size // 4)
    content = path.read_bytes()
    with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # about tags, which are kept
        rate, samples = wavfile.read(BytesIO(content))
    if not samples.size:
        raise ValueError("it holds no samples.")
    starts, at = {}, 12
    while b"data" not in starts:
        name, length = struct.unpack_from("<4sI", content, at)
        starts[name], at = at + 8, at + 8 + length + length % 2
    n_channels, _, _, frame_bytes = struct.unpack_from("<HIIH", content, starts[b"fmt "] + 2)
    width = frame_bytes // n_channels
    if width < samples.itemsize:  # SciPy puts 24 bits at the top of 32
        samples = samples >> 8 * (samples.itemsize - width)
    layer = FileLayer(samples.reshape(len(samples), -1), "TS")
    rewrite = partial(_rewrite, content, starts[b"data"], width)
    return Original(path, (layer,), suffixes=(".wav",), rewrite=rewrite, note=f"{8 * width} bits at {rate:,} Hz")


def _rewrite(content: bytes, start: int, width: int, file: BinaryIO, layers: Sequence[FileLayer]) -> None:
    samples = np.ascontiguousarray(layers[0].values, layers[0].values.dtype.newbyteorder("<"))
    stored = samples.view(np.uint8).reshape(samples.size, -1)[:, :width].tobytes()
    file.write(content[:start] + stored + content[start + len(stored) :])
