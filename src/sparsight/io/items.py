"""What the readers of baskets and of pairs share."""

import numpy as np
from scipy import sparse

from sparsight.io import limits
from sparsight.io.cells import Cells
from sparsight.io.folders import natural_order
from sparsight.io.meanings import (
    has_digit,
    item_key,
    tidy_name,
)


def incidence(cells: Cells, rows: np.ndarray, codes: np.ndarray, n_rows: int) -> tuple[sparse.csr_array, list[str]]:
    """The 0/1 matrix of (row, item) pairs, and the items in natural order, each in its commonest spelling."""
    uses = np.bincount(codes)
    used = np.flatnonzero(uses)
    used = used[np.argsort(uses[used], kind="stable")]
    limits.check_shape(n_rows, len(used))
    keys = [item_key(word) for word in cells.texts(used)]
    spelling = dict(zip(keys, map(tidy_name, cells.texts(used)), strict=True))
    column_of_key = {key: at for at, key in enumerate(sorted(spelling, key=natural_order))}
    column_of_code = np.zeros(len(uses), np.int32)
    column_of_code[used] = [column_of_key[key] for key in keys]
    places = (rows.astype(np.int32, copy=False), column_of_code[codes])
    matrix = sparse.csr_array((np.ones(len(codes), np.float32), places), (n_rows, len(spelling)))
    matrix.data[:] = 1  # an item bought twice is present
    return matrix, [spelling[key] for key in column_of_key]


def occur_once(cells: Cells, rows: np.ndarray) -> bool:
    """Whether the words of these rows are found nowhere else, which items of a basket nearly always are."""
    codes = np.concatenate([cells.row(row) for row in rows])
    return np.count_nonzero(np.isin(cells.codes, codes[codes > 0])) == np.count_nonzero(codes)


def are_numbered(cells: Cells, codes: np.ndarray) -> bool:
    return all(map(has_digit, cells.texts(codes)))
