"""Rows on disk, read as they are asked for."""

import math
import struct
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from sparsight._core.persist.archive import read_npy, read_npy_header
from sparsight._core.persist.safe_write import PathLike
from sparsight.io import limits
from sparsight.io.arrays.files import check_numeric, image_shape_of, working_type
from sparsight.io.arrays.spans import StoredArray
from sparsight.io.formats import shard_files

_VALUES, _INDICES, _INDPTR = range(3)  # the arrays of a shard; a dense one has only the first


class Shards:
    """A `.npy` file, or a folder of them, as one table that is never all in memory.

    Estimators take it like an array. Index it with a slice or with row numbers.

    Parameters
    ----------
    path : str or Path
        A file, or a folder whose files are taken in natural order (part2 before part10). They may instead all be CSR
        matrices written by `scipy.sparse.save_npz(..., compressed=False)`.

    Attributes
    ----------
    shape : tuple of int
    dtype : numpy.dtype
    image_shape : tuple of int or None
        The height and width, if the files hold stacks of images.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np
    >>> from sparsight.io import Shards
    >>> Path("shards").mkdir(exist_ok=True)
    >>> for part in range(3):
    ...     np.save(f"shards/part{part}.npy", np.eye(2, dtype=np.uint8))
    >>> Shards("shards")[[0, 5]].tolist()
    [[1, 0], [0, 1]]
    """

    streamed = True
    ndim = 2

    def __init__(self, path: PathLike) -> None:
        paths = shard_files(Path(path)) if Path(path).is_dir() else [Path(path)]
        if not paths:
            raise ValueError(f"There are no .npy or .npz files in {path}.")
        shapes, self._shards = zip(*map(_open_shard, paths), strict=True)
        _check_alike(paths, shapes, self._shards)
        self._starts = np.cumsum([0, *(shape[0] for shape in shapes)])
        self.shape = (int(self._starts[-1]), math.prod(shapes[0][1:]))
        self.dtype = working_type(self._shards[0][_VALUES].dtype)
        self.image_shape = image_shape_of(shapes[0])
        limits.check_shape(1, self.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<Shards: {self.shape[0]} x {self.shape[1]} {self.dtype} in {len(self._shards)} files>"

    def __getitem__(self, rows: Any) -> Any:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        if rows.ndim != 1 or (len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(self))):
            raise IndexError(f"Index shards with a slice or a list of row numbers from 0 to {len(self) - 1}.")
        shards = np.searchsorted(self._starts, rows, side="right") - 1
        rows = rows.astype(np.int64) - self._starts[shards]
        runs = pairwise(np.flatnonzero(np.diff(shards, prepend=-1, append=-1)))
        parts = [self._read(shards[first], rows[first:last]) for first, last in runs] or [self._read(0, rows)]
        values, *places = (
            arrays[0] if len(arrays) == 1 else np.concatenate(arrays) for arrays in zip(*parts, strict=True)
        )
        values, shape = values.astype(self.dtype, copy=False), (len(rows), self.shape[1])
        if not places:
            return values.reshape(shape)
        return sparse.csr_array((values, places[0], np.append(0, np.cumsum(places[1]))), shape)

    def _read(self, number: int, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The values of one shard's rows and, if it is sparse, their columns and the rows' lengths."""
        shard, width = self._shards[number], self.shape[1]
        if len(shard) == 1:
            return (shard[_VALUES].read(rows * width, np.full(len(rows), width)),)
        starts, stops = shard[_INDPTR].read(rows, np.full(len(rows), 2)).astype(np.int64).reshape(-1, 2).T
        if (starts >= 0).all() and (starts <= stops).all() and (stops <= shard[_VALUES].size).all():
            values, columns = (shard[array].read(starts, stops - starts) for array in (_VALUES, _INDICES))
            if columns.min(initial=0) >= 0 and columns.max(initial=0) < width:
                return values, columns.astype(np.int32, copy=False), stops - starts
        raise ValueError(f"The shard {shard[_VALUES].path} is damaged: it points outside itself. Save it again.")


def _check_alike(paths: list[Path], shapes: tuple[Any, ...], shards: tuple[Any, ...]) -> None:
    """The type of a sparse shard's indices may differ, since SciPy chooses it by the shard's size."""
    forms = [
        f"{'dense' if len(shard) == 1 else 'sparse'} rows of {shape[1:]} stored as {shard[_VALUES].dtype}"
        for shape, shard in zip(shapes, shards, strict=True)
    ]
    for path, form in zip(paths, forms, strict=True):
        if form != forms[0]:
            raise ValueError(
                f"{path.name} has {form}, but {paths[0].name} has {forms[0]}. "
                "Save all shards with the same columns and type, and move other files out of the folder."
            )


def _open_shard(path: Path) -> tuple[tuple[int, ...], list[StoredArray]]:
    try:
        with path.open("rb") as file:
            shape, arrays = _open_sparse(file, path) if path.suffix.lower() == ".npz" else _open_dense(file, path)
        check_numeric(arrays[_VALUES].dtype)
    except ValueError as error:
        raise ValueError(f"in the shard {path.name}, {error}") from error
    except (zipfile.BadZipFile, KeyError, struct.error, EOFError) as error:
        raise ValueError(f"{path.name} is damaged, or is not a shard. Move it out of the folder.") from error
    return shape, arrays


def _open_dense(file: IO[bytes], path: Path) -> tuple[tuple[int, ...], list[StoredArray]]:
    shape, by_columns, dtype = read_npy_header(file, path.stat().st_size)
    if by_columns:
        raise ValueError("the values are stored column by column. Save numpy.ascontiguousarray(rows) instead.")
    image_shape_of(shape)
    return shape, [StoredArray(path.resolve(), file.tell(), dtype, shape)]


def _open_sparse(file: IO[bytes], path: Path) -> tuple[tuple[int, ...], list[StoredArray]]:
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.getinfo(f"{name}.npy") for name in ("format", "shape", "data", "indices", "indptr")}
        if any(member.compress_type != zipfile.ZIP_STORED for member in members.values()):
            raise ValueError("the rows are compressed and cannot be streamed. Use save_npz(..., compressed=False).")
        layout, shape = (read_npy(archive.open(members[name]), members[name].file_size) for name in ("format", "shape"))
    values, indices, indptr = (_locate(file, path, members[name]) for name in ("data", "indices", "indptr"))
    is_csr = layout.astype(str) == "csr" and shape.shape == (2,) and indices.dtype.kind == indptr.dtype.kind == "i"
    if not is_csr or indptr.shape != (shape[0] + 1,) or len(values.shape) != 1 or indices.shape != values.shape:
        raise ValueError("the matrix is not in CSR form. Save matrix.tocsr() instead.")
    return tuple(shape.tolist()), [values, indices, indptr]


def _locate(file: IO[bytes], path: Path, member: zipfile.ZipInfo) -> StoredArray:
    file.seek(member.header_offset + 26)  # a zip entry's header ends in the lengths of its name and its extra field
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    shape, _, dtype = read_npy_header(file, member.file_size)
    return StoredArray(path.resolve(), file.tell(), dtype, shape)
