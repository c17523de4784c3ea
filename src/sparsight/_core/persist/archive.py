"""Nested values in an `.npz` file: arrays as members, everything else in a JSON header. No pickle."""

import json
import math
import zipfile
import zlib
from collections.abc import Callable
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from sparsight._core.persist.safe_write import PathLike, replacing

MAX_UNPACKED_BYTES = 4 << 30
_NPY_HEADER_BYTES = 256  # more than any array of a model needs


def write_archive(path: PathLike, content: dict[str, Any]) -> None:
    """Write dicts with text keys, lists, arrays and JSON scalars. Tuples come back as lists."""
    header, arrays = _split(content)
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(header, np.uint8), **arrays)


def as_read_back(content: dict[str, Any]) -> dict[str, Any]:
    """What `read_archive` would return for this content, without a file and without copying the arrays."""
    header, arrays = _split(content)
    return _joined(header, arrays.__getitem__)


def _split(content: dict[str, Any]) -> tuple[bytes, dict[str, Any]]:
    """The JSON header, and the arrays that it refers to."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A value of type {type(value).__name__} cannot be saved; use numbers or text.")
        if value.dtype == object:
            return {"$objects": value.tolist()}
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"$array": name}

    header = json.dumps(content, default=set_aside).encode()
    if len(header) + sum(array.nbytes + _NPY_HEADER_BYTES for array in arrays.values()) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
    return header, arrays


def _joined(header: bytes, array_named: Callable[[str], np.ndarray]) -> dict[str, Any]:
    def put_back(entry: dict[str, Any]) -> Any:
        if entry.keys() == {"$objects"}:
            return np.array(entry["$objects"], dtype=object)
        return array_named(entry["$array"]) if entry.keys() == {"$array"} else entry

    content = json.loads(header, object_hook=put_back)
    if not isinstance(content, dict):
        raise ValueError("its header is not a JSON object")
    return content


def read_archive(path: PathLike) -> dict[str, Any]:
    """Read what `write_archive` wrote. Anything else raises a ValueError."""
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
                return _read_content(archive)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, TypeError) as error:
            raise ValueError(f"it is cut short, damaged or of another format ({error})") from error
        except KeyError as error:
            raise ValueError("it is damaged or holds other data (a part is missing)") from error


def _read_content(archive: zipfile.ZipFile) -> dict[str, Any]:
    unread = set(archive.namelist())

    def read_once(name: str) -> np.ndarray:  # so that the size limit holds
        unread.remove(f"{name}.npy")
        return _read_member(archive, f"{name}.npy")

    return _joined(read_once("header").tobytes(), read_once)


def _read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return read_npy(member, archive.getinfo(name).file_size)


def read_npy(file: IO[bytes], n_bytes: int) -> np.ndarray:
    """Read a `.npy` file of `n_bytes`. NumPy alone would allocate the size that it claims before reading any of it."""
    read_npy_header(file, n_bytes)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def read_npy_header(file: IO[bytes], n_bytes: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether it is stored by columns, and the type of the `.npy` data of `n_bytes` that starts here."""
    start = file.tell()
    is_version_1 = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
    try:
        shape, by_columns, dtype = read_header(file)
    except (TokenError, SyntaxError, TypeError) as error:
        raise ValueError("an array's header is damaged") from error
    if dtype.hasobject:
        raise ValueError("an array holds Python objects, which could run code. Save plain numbers or text")
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != n_bytes - (file.tell() - start):
        raise ValueError("an array's size disagrees with its shape, so it is damaged or cut short")
    return shape, by_columns, dtype
