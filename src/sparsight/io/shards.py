"""Rows on disk, read as they are asked for."""

import math
import struct
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from sparsight.archive import read_npy, read_npy_header
from sparsight.io import limits
from sparsight.io.arrays import check_numeric, image_shape_of, working_type
from sparsight.io.formats import shard_files
from sparsight.safe_write import PathLike


@dataclass(frozen=True)
class _Stored:
    """An array's place in a file."""

    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def read(self, file: IO[bytes], starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Spans of the flattened array, end to end."""
        from sparsight.io.spans import read_spans

        size = self.dtype.itemsize
        return read_spans(file, self.offset + starts * size, lengths * size).view(self.dtype)


@dataclass(frozen=True)
class _Shard:
    path: Path
    shape: tuple[int, ...]
    values: _Stored
    indices: _Stored | None = None  # these two only if it is sparse
    indptr: _Stored | None = None

    def read(self, rows: np.ndarray) -> Any:
        width = math.prod(self.shape[1:])
        with self.path.open("rb", buffering=0) as file:
            if self.indices is None or self.indptr is None:
                return self.values.read(file, rows * width, np.full(len(rows), width)).reshape(len(rows), width)
            starts, stops = self.indptr.read(file, rows, np.full(len(rows), 2)).astype(np.int64).reshape(-1, 2).T
            lengths = stops - starts
            if starts.min() < 0 or lengths.min() < 0 or lengths.max() > width or stops.max() > self.values.shape[0]:
                raise ValueError(f"The shard {self.path} is damaged: its rows do not fit its values. Save it again.")
            indices, values = (part.read(file, starts, lengths) for part in (self.indices, self.values))
        if len(indices) and not 0 <= indices.min() <= indices.max() < width:
            raise ValueError(f"The shard {self.path} is damaged: it names columns that it lacks. Save it again.")
        parts = (values.astype(working_type(values.dtype)), indices, np.append(0, np.cumsum(lengths)))
        return sparse.csr_array(parts, (len(rows), width))


class Shards:
    """A `.npy` file, or a folder of them, as one table that is never all in memory.

    The files are taken in natural order (part2 before part10). They may instead all be CSR matrices written by
    `scipy.sparse.save_npz(..., compressed=False)`. Index with a slice or row numbers. Estimators take it like an array.
    """

    streamed = True
    ndim = 2

    def __init__(self, path: PathLike) -> None:
        paths = shard_files(Path(path)) if Path(path).is_dir() else [Path(path)]
        if not paths:
            raise ValueError(f"There are no .npy or .npz files in {path}.")
        self._shards = _open_all(paths)
        self._starts = np.cumsum([0, *(shard.shape[0] for shard in self._shards)])
        self.shape = (int(self._starts[-1]), math.prod(self._shards[0].shape[1:]))
        self.dtype = working_type(np.result_type(*{shard.values.dtype for shard in self._shards}))
        self.image_shape = image_shape_of(self._shards[0].shape)
        limits.check_shape(1, self.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<Shards: {self.shape[0]} x {self.shape[1]} {self.dtype} in {len(self._shards)} files>"

    def __getitem__(self, rows: Any) -> Any:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        if rows.ndim != 1 or (len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(self))):
            raise IndexError(f"Index shards with a slice or a list of row numbers from 0 to {len(self) - 1}.")
        rows = rows.astype(np.int64)
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        edges = np.flatnonzero(np.diff(owners, prepend=-1, append=-1)).tolist()
        local = rows - self._starts[owners]
        parts = [self._shards[owners[start]].read(local[start:stop]) for start, stop in pairwise(edges)]
        if self._shards[0].indptr is not None:
            return sparse.vstack([sparse.csr_array((0, self.shape[1]), dtype=self.dtype), *parts], "csr", self.dtype)
        if len(parts) == 1:
            return parts[0].astype(self.dtype, copy=False)
        return np.concatenate([np.empty((0, self.shape[1]), self.dtype), *parts], dtype=self.dtype)


def _open_all(paths: Sequence[Path]) -> list[_Shard]:
    shards: list[_Shard] = []
    for path in paths:
        try:
            with path.open("rb") as file:
                shard = _open_sparse(path, file) if path.suffix.lower() == ".npz" else _open_dense(path, file)
            check_numeric(shard.values.dtype)
        except ValueError as error:
            raise ValueError(f"in the shard {path.name}, {error}") from error
        except (zipfile.BadZipFile, KeyError, struct.error, EOFError) as error:
            raise ValueError(f"{path.name} is damaged, or is not a shard. Move it out of the folder.") from error
        if shards and (shard.shape[1:], shard.indptr is None) != (shards[0].shape[1:], shards[0].indptr is None):
            raise ValueError(
                f"{path.name} has the shape {shard.shape} and {shards[0].path.name} has {shards[0].shape}. Shards must "
                "have the same columns and be all dense or all sparse: move other files out of the folder."
            )
        shards.append(shard)
    return shards


def _open_dense(path: Path, file: IO[bytes]) -> _Shard:
    shape, by_columns, dtype = read_npy_header(file, path.stat().st_size)
    if by_columns:
        raise ValueError("the values are stored column by column. Save numpy.ascontiguousarray(rows) instead.")
    image_shape_of(shape)
    return _Shard(path.resolve(), shape, _Stored(file.tell(), dtype, shape))


def _open_sparse(path: Path, file: IO[bytes]) -> _Shard:
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.getinfo(f"{name}.npy") for name in ("format", "shape", "data", "indices", "indptr")}
        if any(member.compress_type != zipfile.ZIP_STORED for member in members.values()):
            raise ValueError(
                "the rows are compressed, so they cannot be streamed. Use save_npz(..., compressed=False)."
            )
        layout, shape = (read_npy(archive.open(members[name]), members[name].file_size) for name in ("format", "shape"))
    values, indices, indptr = (_locate(file, members[name]) for name in ("data", "indices", "indptr"))
    is_csr = layout.astype(str) == "csr" and shape.shape == (2,) and indices.dtype.kind == indptr.dtype.kind == "i"
    if not is_csr or indptr.shape != (shape[0] + 1,) or len(values.shape) != 1 or indices.shape != values.shape:
        raise ValueError("the matrix is not in CSR form. Save matrix.tocsr() instead.")
    return _Shard(path.resolve(), tuple(shape.tolist()), values, indices, indptr)


def _locate(file: IO[bytes], member: zipfile.ZipInfo) -> _Stored:
    file.seek(member.header_offset + 26)  # a zip entry's header ends in the lengths of its name and its extra field
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    shape, _, dtype = read_npy_header(file, member.file_size)
    return _Stored(file.tell(), dtype, shape)
