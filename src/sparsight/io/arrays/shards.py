"""Rows on disk, read as they are asked for."""

import math
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from sparsight._core.persist.archive import read_npy, read_npy_header
from sparsight._core.persist.safe_write import PathLike
from sparsight.io import limits
from sparsight.io.arrays.files import check_numeric, image_shape_of, working_type
from sparsight.io.formats import shard_files

_VALUES, _INDICES, _INDPTR = range(3)  # the arrays of a shard; a dense one has only the first


@dataclass(frozen=True)
class _Stored:
    """An array's place in a file."""

    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]


class Shards:
    """A `.npy` file, or a folder of them, as one table that is never all in memory.

    The files are taken in natural order (part2 before part10). They may instead all be CSR matrices written by
    `scipy.sparse.save_npz(..., compressed=False)`. Index with a slice or row numbers. Estimators take it like an array.
    """

    streamed = True
    ndim = 2

    def __init__(self, path: PathLike) -> None:
        from sparsight.io.arrays.spans import Files  # with Numba, which small tables do without

        paths = shard_files(Path(path)) if Path(path).is_dir() else [Path(path)]
        if not paths:
            raise ValueError(f"There are no .npy or .npz files in {path}.")
        shapes, arrays = zip(*map(_open_shard, paths), strict=True)
        _check_alike(paths, shapes, arrays)
        self._files = Files(paths)
        self._starts = np.cumsum([0, *(shape[0] for shape in shapes)])
        self._types = [stored.dtype for stored in arrays[0]]
        self._offsets = np.array([[stored.offset for stored in shard] for shard in arrays])
        self._n_values = np.array([math.prod(shard[_VALUES].shape) for shard in arrays])
        self.shape = (int(self._starts[-1]), math.prod(shapes[0][1:]))
        self.dtype = working_type(self._types[_VALUES])
        self.image_shape = image_shape_of(shapes[0])
        limits.check_shape(1, self.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<Shards: {self.shape[0]} x {self.shape[1]} {self.dtype} in {len(self._files.paths)} files>"

    def __getitem__(self, rows: Any) -> Any:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        if rows.ndim != 1 or (len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(self))):
            raise IndexError(f"Index shards with a slice or a list of row numbers from 0 to {len(self) - 1}.")
        shards = np.searchsorted(self._starts, rows, side="right") - 1
        rows, width = rows.astype(np.int64) - self._starts[shards], self.shape[1]
        if len(self._types) == 1:
            return self._read(_VALUES, shards, rows * width, np.full(len(rows), width)).reshape(len(rows), width)
        starts, stops = self._read(_INDPTR, shards, rows, np.full(len(rows), 2)).astype(np.int64).reshape(-1, 2).T
        lengths = stops - starts
        self._check(shards, (starts < 0) | (lengths < 0) | (stops > self._n_values[shards]))
        values, indices = (self._read(array, shards, starts, lengths) for array in (_VALUES, _INDICES))
        self._check(np.repeat(shards, lengths), (indices < 0) | (indices >= width))
        return sparse.csr_array((values, indices, np.append(0, np.cumsum(lengths))), (len(rows), width))

    def _read(self, array: int, shards: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Spans of one of the shards' flattened arrays, end to end."""
        dtype = self._types[array]
        data = self._files.read(
            shards, self._offsets[shards, array] + starts * dtype.itemsize, lengths * dtype.itemsize
        )
        return data.view(dtype).astype(working_type(dtype), copy=False)

    def _check(self, shards: np.ndarray, is_outside: np.ndarray) -> None:
        if is_outside.any():
            path = self._files.paths[shards[is_outside.argmax()]]
            raise ValueError(f"The shard {path} is damaged: it points outside itself. Save it again.")


def _check_alike(paths: list[Path], shapes: tuple[Any, ...], arrays: tuple[Any, ...]) -> None:
    forms = [
        f"rows of {shape[1:]} stored as {', '.join(str(stored.dtype) for stored in shard)}"
        for shape, shard in zip(shapes, arrays, strict=True)
    ]
    for path, form in zip(paths, forms, strict=True):
        if form != forms[0]:
            raise ValueError(
                f"{path.name} has {form}, but {paths[0].name} has {forms[0]}. "
                "Save all shards with the same columns and type, and move other files out of the folder."
            )


def _open_shard(path: Path) -> tuple[tuple[int, ...], list[_Stored]]:
    try:
        with path.open("rb") as file:
            shape, arrays = _open_sparse(file) if path.suffix.lower() == ".npz" else _open_dense(file, path)
        check_numeric(arrays[_VALUES].dtype)
    except ValueError as error:
        raise ValueError(f"in the shard {path.name}, {error}") from error
    except (zipfile.BadZipFile, KeyError, struct.error, EOFError) as error:
        raise ValueError(f"{path.name} is damaged, or is not a shard. Move it out of the folder.") from error
    return shape, arrays


def _open_dense(file: IO[bytes], path: Path) -> tuple[tuple[int, ...], list[_Stored]]:
    shape, by_columns, dtype = read_npy_header(file, path.stat().st_size)
    if by_columns:
        raise ValueError("the values are stored column by column. Save numpy.ascontiguousarray(rows) instead.")
    image_shape_of(shape)
    return shape, [_Stored(file.tell(), dtype, shape)]


def _open_sparse(file: IO[bytes]) -> tuple[tuple[int, ...], list[_Stored]]:
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.getinfo(f"{name}.npy") for name in ("format", "shape", "data", "indices", "indptr")}
        if any(member.compress_type != zipfile.ZIP_STORED for member in members.values()):
            raise ValueError("the rows are compressed and cannot be streamed. Use save_npz(..., compressed=False).")
        layout, shape = (read_npy(archive.open(members[name]), members[name].file_size) for name in ("format", "shape"))
    values, indices, indptr = (_locate(file, members[name]) for name in ("data", "indices", "indptr"))
    is_csr = layout.astype(str) == "csr" and shape.shape == (2,) and indices.dtype.kind == indptr.dtype.kind == "i"
    if not is_csr or indptr.shape != (shape[0] + 1,) or len(values.shape) != 1 or indices.shape != values.shape:
        raise ValueError("the matrix is not in CSR form. Save matrix.tocsr() instead.")
    return tuple(shape.tolist()), [values, indices, indptr]


def _locate(file: IO[bytes], member: zipfile.ZipInfo) -> _Stored:
    file.seek(member.header_offset + 26)  # a zip entry's header ends in the lengths of its name and its extra field
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    shape, _, dtype = read_npy_header(file, member.file_size)
    return _Stored(file.tell(), dtype, shape)
