"""What the readers of baskets and of pairs share."""

import numpy as np
from scipy import sparse

from sparsight.io import limits
from sparsight.io.folders import natural_order
from sparsight.io.tables.cells import Cells
from sparsight.io.tables.meanings import (
    has_digit,
    item_key,
    tidy_name,
)

_MOST_COPIES = 0.1  # as a share of the rows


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


def with_copies(cells: Cells, rows: np.ndarray) -> np.ndarray:
    """These rows and all that repeat one of them, as titles and headers do where files were joined."""
    copies = [rows]
    for row in rows:
        same = np.flatnonzero(cells.lengths == cells.lengths[row])
        for place, code in enumerate(cells.row(row)):
            same = same[cells.codes[cells.starts[same] + place] == code]
        copies.append(same)
    return np.unique(np.concatenate(copies))


def occur_once(cells: Cells, rows: np.ndarray) -> bool:
    """Whether the words of these rows are found nowhere else, which items of a basket nearly always are.

    A few whole copies of the rows do not count.
    """
    copies = with_copies(cells, rows)
    rows = copies if len(copies) <= np.count_nonzero(cells.filled) * _MOST_COPIES else rows
    codes = np.concatenate([cells.row(row) for row in rows])
    return np.count_nonzero(np.isin(cells.codes, codes[codes > 0])) == np.count_nonzero(codes)


def are_numbered(cells: Cells, codes: np.ndarray) -> bool:
    return all(map(has_digit, cells.texts(codes)))
