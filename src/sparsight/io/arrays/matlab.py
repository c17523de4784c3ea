"""MATLAB files of versions 5 to 7.

SciPy's reader crashes the interpreter on some damaged files, so it runs in a child process: this module as a script.
"""

import math
import pickle
import struct
import subprocess
import sys
import zlib
from io import BytesIO
from typing import Any

from sparsight.io.limits import check_bytes

_HEADER_BYTES = 128
_COMPRESSED = 15


def read_matlab(data: bytes) -> dict[str, Any]:
    """The file's variables by name, apart from structs and objects."""
    child = subprocess.run([sys.executable, "-P", "-m", __name__], input=data, capture_output=True, check=False)
    if child.returncode:
        raise ValueError("it is a damaged MATLAB file. Save or download it again.")
    result = pickle.loads(child.stdout)  # written by `_serve` below, never taken from the file
    if isinstance(result, str):
        raise ValueError(result)
    return result


def _load(data: bytes) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    _check_unpacked_size(data)
    variables = [variable for variable in whosmat(BytesIO(data)) if variable[2] not in ("struct", "object", "function")]
    check_bytes(sum(8 * math.prod(shape) for _, shape, kind in variables if kind == "cell"))  # allocated before reading
    contents = loadmat(BytesIO(data), variable_names=[name for name, *_ in variables], spmatrix=False)
    return {name: value for name, value in contents.items() if not name.startswith("__")}


def _check_unpacked_size(data: bytes) -> None:
    """Each variable is a type, a length and that many bytes. Compressed, these start with the same pair, unpacked."""
    tag = struct.Struct("<II" if data[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">II")
    start, n_bytes = _HEADER_BYTES, 0
    while start + tag.size <= len(data):
        kind, length = tag.unpack_from(data, start)
        start += tag.size
        if kind == _COMPRESSED:
            n_bytes += tag.unpack(zlib.decompressobj().decompress(data[start : start + 4096], tag.size))[1]
        start += length
    check_bytes(n_bytes)


def _serve() -> None:
    result: dict[str, Any] | str
    try:
        result = _load(sys.stdin.buffer.read())
    except ValueError as error:
        result = str(error)
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
