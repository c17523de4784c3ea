"""MATLAB files of versions 5 to 7.

SciPy's reader crashes the interpreter on some damaged files, so it runs in a child process: this module as a script.
"""

import math
import pickle
import re
import struct
import subprocess
import sys
import zlib
from io import BytesIO
from typing import Any

import numpy as np

from sparsight.io.limits import check_bytes

_HEADER_BYTES = 128
_COMPRESSED, _OPAQUE = 15, 17


def read_matlab(data: bytes) -> dict[str, Any]:
    """The file's variables by name. Structs and objects are empty."""
    child = subprocess.run([sys.executable, "-P", "-m", __name__], input=data, capture_output=True, check=False)
    if child.returncode:
        raise ValueError("it is a damaged MATLAB file. Save or download it again.")
    result = pickle.loads(child.stdout)  # written by `_serve` below, never taken from the file
    if isinstance(result, str):
        raise ValueError(result)
    return result


def _load(data: bytes) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    data, opaque = _without_opaque(data)
    everything = whosmat(BytesIO(data))
    variables = [variable for variable in everything if variable[2] not in ("struct", "object", "function")]
    check_bytes(sum(8 * math.prod(shape) for _, shape, kind in variables if kind == "cell"))  # allocated before reading
    contents = loadmat(BytesIO(data), variable_names=[name for name, *_ in variables], spmatrix=False)
    unread = {name: np.empty(0, object) for name in (*opaque, *(name for name, *_ in everything))}
    return {name: value for name, value in (unread | contents).items() if not name.startswith("__")}


def _without_opaque(data: bytes) -> tuple[bytes, list[str]]:
    """The file without its `string` and `table` objects, on which SciPy fails, and their names. Checks the size too.

    Each variable is a type, a length and that many bytes. Compressed, these start with the same pair, unpacked.
    """
    tag = struct.Struct("<II" if data[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">II")
    start, n_bytes, kept, names = _HEADER_BYTES, 0, [data[:_HEADER_BYTES]], []
    while start + tag.size <= len(data):
        kind, length = tag.unpack_from(data, start)
        variable = data[start : start + tag.size + length]
        head = zlib.decompressobj().decompress(variable[8:4096], 128) if kind == _COMPRESSED else variable[:128]
        n_bytes, start = n_bytes + tag.unpack_from(head)[1], start + len(variable)
        if len(head) > 32 and tag.unpack_from(head, 16)[0] & 0xFF == _OPAQUE:  # its class, and next its name
            names += [name.decode() for name in re.findall(rb"[A-Za-z]\w*", head[28:])[:1]]
        else:
            kept.append(variable)
    check_bytes(n_bytes)
    return b"".join(kept), names


def _serve() -> None:
    result: dict[str, Any] | str
    try:
        result = _load(sys.stdin.buffer.read())
    except ValueError as error:
        result = str(error)
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
