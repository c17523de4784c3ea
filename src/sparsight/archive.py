"""Nested values in an `.npz` file: arrays as members, everything else in a JSON header. No pickle."""

import json
import math
import zipfile
import zlib
from typing import Any

import numpy as np

from sparsight.safe_write import PathLike, replacing

MAX_UNPACKED_BYTES = 4 << 30


def write_archive(path: PathLike, content: dict[str, Any]) -> None:
    """Write dicts with text keys, lists, arrays and JSON scalars. Tuples come back as lists."""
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

    header = np.frombuffer(json.dumps(content, default=set_aside).encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, header=header, **arrays)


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

    def put_back(entry: dict[str, Any]) -> Any:
        if entry.keys() == {"$objects"}:
            return np.array(entry["$objects"], dtype=object)
        if entry.keys() != {"$array"}:
            return entry
        unread.remove(f"{entry['$array']}.npy")  # each member is read once, so the size limit holds
        return _read_member(archive, f"{entry['$array']}.npy")

    content = json.loads(_read_member(archive, "header.npy").tobytes(), object_hook=put_back)
    if not isinstance(content, dict):
        raise ValueError("its header is not a JSON object")
    return content


def _read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        # NumPy allocates the size that a member claims before it reads any of it.
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ValueError("an array's size disagrees with its shape")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
