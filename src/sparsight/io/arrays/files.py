"""Files of numbers: NumPy, SciPy's sparse .npz, MATLAB, Matrix Market and IDX."""

import math
import zipfile
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
from scipy import sparse

from sparsight._core.persist.archive import read_npy
from sparsight.io import limits
from sparsight.io.arrays.idx import read_idx
from sparsight.io.arrays.matlab import read_matlab
from sparsight.io.tables.names import choose
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.table import Table
from sparsight.io.wording import made_unique, some_of


def read_array(file_format: str, data: bytes, options: TableOptions) -> Table:
    if file_format in ("npz", "mat"):
        return _pick(_read_npz(data) if file_format == "npz" else read_matlab(data), options)
    if file_format == "mtx":
        return table_of(read_matrix_market(data), options.transpose)
    if file_format == "svmlight":
        return _read_svmlight(data, options.transpose)
    if file_format == "hdf5":
        raise ValueError("it is a compressed or piped HDF5 file. Unpack it, and name the file.")
    array = read_idx(BytesIO(data)) if file_format == "idx" else read_npy(BytesIO(data), len(data))
    return table_of(array, options.transpose)


def table_of(array: Any, transpose: bool | None = None) -> Table:
    """A matrix as a table, or a stack of images as one with a row for each image."""
    check_numeric(array.dtype)
    if sparse.issparse(array):
        return Table(checked_csr(array.T if transpose else array))
    if transpose and array.ndim > 1:
        array = np.moveaxis(array, -1, 0)
    image_shape = image_shape_of(array.shape)
    limits.check_cells(len(array), math.prod(array.shape[1:]))
    rows = array.reshape(len(array), math.prod(array.shape[1:]))
    return Table(np.ascontiguousarray(rows, working_type(rows.dtype)), image_shape=image_shape)


def check_numeric(dtype: np.dtype) -> None:
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds values of type {dtype}, not real numbers. Save numbers, or save the table as CSV.")


def working_type(dtype: np.dtype) -> np.dtype:
    """The nearest type that kernels and sparse matrices take."""
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")


def image_shape_of(shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The height and width of each row, if an array of this shape is a stack of grey images."""
    if len(shape) == 2:
        return None
    sides = shape[1:] if len(shape) == 3 else tuple(side for side in shape[1:] if side != 1)
    if len(sides) != 2:
        raise ValueError(f"its shape is {shape}. Save rows x columns, or grey images as images x height x width.")
    return sides


def checked_csr(matrix: Any) -> sparse.csr_array:
    """A CSR array without repeats or stored zeros. SciPy trusts the indices in a file, so they are checked first."""
    if matrix.ndim != 2:
        raise ValueError(f"its shape is {matrix.shape}. Save rows x columns.")
    limits.check_shape(*matrix.shape)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    rows = sparse.csr_array(matrix.astype(np.result_type(matrix.dtype, np.float32)))
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def _read_npz(data: bytes) -> dict[str, Any]:
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if "header.npy" in archive.namelist() and b'"format": "sparsight' in archive.open("header.npy").read(300):
            raise ValueError("it is a model, not a table. The model comes first on the command line, then the table.")
        arrays = {}
        for member in archive.infolist():
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = read_npy(file, member.file_size)
    return {"matrix": sparse.load_npz(BytesIO(data))} if {"format", "shape", "data"} <= arrays.keys() else arrays


def read_matrix_market(data: bytes) -> Any:
    from scipy.io import mminfo, mmread

    if b"\0" in data:  # SciPy's reader crashes on these, and on a last line that has no end
        raise ValueError("it is a damaged Matrix Market file. Save or download it again.")
    data += b"\n"
    n_rows, n_columns, n_entries, *_ = mminfo(BytesIO(data))
    limits.check_shape(max(n_rows, n_columns), 1)  # either side may turn out to be the rows
    if min(n_rows, n_columns) == 0:  # on which SciPy's reader divides by zero
        return np.empty((n_rows, n_columns))
    if n_entries > len(data):
        raise ValueError(f"it states {n_entries:,} entries but is too short to hold them. Copy or download it again.")
    return mmread(BytesIO(data), spmatrix=False)


def _read_svmlight(data: bytes, transpose: bool | None) -> Table:
    """The columns are named by their numbers in the file, since another file may start or end at another."""
    from sklearn.datasets import load_svmlight_file

    if transpose:
        raise ValueError("--transpose has no effect on SVMlight files. Leave it out.")
    try:
        matrix, targets, queries = load_svmlight_file(BytesIO(data), multilabel=True, zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"it is not valid SVMlight ({error}). Mend that line.") from error
    first = int(0 not in matrix.indices)
    values, labels = checked_csr(matrix)[:, first:], {"label": [",".join(f"{n:.15g}" for n in row) for row in targets]}
    labels |= {"qid": list(map(str, queries))} if len(queries) else {}
    return Table(values, list(map(str, range(first, matrix.shape[1]))), labels=labels, lists_items=True)


def _pick(variables: dict[str, Any], options: TableOptions) -> Table:
    """The matrix among a file's variables, with the lists of names and labels that fit its sides."""
    numeric = {name: value for name, value in variables.items() if value.dtype.kind in "biuf" and value.ndim >= 2}
    matrices = [name for name, value in numeric.items() if sum(side > 1 for side in value.shape) > 1] or list(numeric)
    if options.sheet is not None:
        matrices = [list(variables)[choose(list(variables), [options.sheet], "--sheet", by_number=False)[0]]]
    if len(matrices) != 1:
        found = f"several matrices ({some_of(matrices, 8)})" if matrices else "no matrix of numbers"
        raise ValueError(f"it holds {found}. Save the matrix on its own, or name it with --sheet.")
    table = table_of(variables[matrices[0]], options.transpose)
    n_rows, n_columns = table.shape
    lists = {name: _as_list(value, table.shape) for name, value in variables.items() if name != matrices[0]}
    texts = {name: words for name, words in lists.items() if variables[name].dtype.kind in "OUS"}
    for_columns = [name for name, words in texts.items() if len(words) == n_columns]
    for_rows = [name for name, words in texts.items() if len(words) == n_rows and name not in for_columns[:1]]
    if n_rows == n_columns and len(for_columns) > 1:
        for_columns = for_rows = []  # which list belongs to which side cannot be told
    if for_rows and not for_columns and n_columns > n_rows and options.transpose is None and table.image_shape is None:
        raise ValueError(
            f"'{for_rows[0]}' names the {n_rows:,} rows of '{matrices[0]}' and nothing names its {n_columns:,} "
            "columns, so the samples may be in columns. Give --transpose if they are, or --no-transpose."
        )
    ids = next((name for name in for_rows if len(set(texts[name])) == n_rows), None)
    labels = {name: words for name, words in lists.items() if len(words) == n_rows != n_columns and name != ids}
    table = replace(table, labels=labels, column_names=made_unique(texts[for_columns[0]]) if for_columns else None)
    if unused := [name for name in variables if name not in (matrices[0], ids, *labels, *for_columns[:1])]:
        table = table.noting(f"left out {some_of(unused)}")
    return table if ids is None else replace(table, row_names=texts[ids], id_name=ids)


def _as_list(value: Any, sides: tuple[int, int]) -> list[str]:
    """A vector that is as long as one of the sides, as text. MATLAB wraps each string of a cell array in an array."""
    if sparse.issparse(value) or value.size not in sides or value.size != max(value.shape, default=0):
        return []
    if value.dtype.kind == "f":
        return [f"{item:.15g}" for item in value.ravel().tolist()]
    items = value.ravel() if value.dtype == object else value.ravel().astype(str)
    return ["".join(map(str, np.ravel(item))).strip() for item in items]
