"""Items by name: what baskets, long form and cells with several answers share."""

import numpy as np
from scipy import sparse

from sparsight.io import limits
from sparsight.io.folders import natural_order
from sparsight.io.tables.names import item_key, tidy_name
from sparsight.io.tables.words import Words


def number_items(words: Words, codes: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The items in natural order, each in its commonest spelling, and the number of each code's item."""
    uses = np.bincount(codes)
    used = np.flatnonzero(uses)
    used = used[np.argsort(uses[used], kind="stable")]
    limits.check_shape(1, len(used))
    keys = list(map(item_key, texts := words.spell(used)))
    spelling = dict(zip(keys, texts, strict=True))
    number_of_key = {key: at for at, key in enumerate(sorted(spelling, key=natural_order))}
    number_of_code = np.zeros(len(uses), np.int32)
    number_of_code[used] = [number_of_key[key] for key in keys]
    return [tidy_name(spelling[key]) for key in number_of_key], number_of_code[codes]


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """1 for each pair of a row and a column, however often it occurs."""
    limits.check_shape(*shape)
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.float32)
