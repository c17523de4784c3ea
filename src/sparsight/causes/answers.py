"""What the estimator's methods return for one block of rows."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsight.causes.inference import Describer, describe_block
from sparsight.causes.tables import Parameters


class RankedCells(NamedTuple):
    """A few cells for each row, best first. Where a row has too few, the rest are column −1 with probability NaN."""

    columns: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def joined(cls, blocks: Iterable["RankedCells"], _: int) -> "RankedCells":
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))


def stacked(blocks: Iterator[Any], n_rows: int) -> Any:
    """Blocks of rows as one. Dense ones are written in place as they come, which halves the memory."""
    first = next(blocks)
    if sparse.issparse(first):
        return sparse.vstack([first, *blocks], format="csr")
    whole, start = np.empty((n_rows, *first.shape[1:]), first.dtype), 0
    for block in chain([first], blocks):
        whole[start : start + len(block)] = block
        start += len(block)
    return whole


def bounds(block: Any, describer: Describer) -> np.ndarray:
    return describe_block(block, describer).bounds


def chances(block: Any, describer: Describer) -> np.ndarray:
    return describe_block(block, describer).chances


def states(block: Any, describer: Describer) -> np.ndarray:
    return describe_block(block, describer).states


def cell_probabilities(block: Any, describer: Describer) -> np.ndarray:
    return describe_block(block, describer, "all").predictions


def imputed(block: Any, describer: Describer) -> np.ndarray | sparse.csr_array:
    """The block as 0 and 1 with its missing cells predicted. It is sparse if the block is."""
    description = describe_block(block, describer, "listed")
    cells = description.cells
    rows, codes = cells.listed()
    values = np.where(codes < cells.n_columns, 1, description.predictions)
    filled = sparse.csr_array(
        (values, (rows.astype(np.int32), (codes % cells.n_columns).astype(np.int32))), cells.shape
    )
    return filled if sparse.issparse(block) else filled.toarray()


def odd_cells(block: Any, describer: Describer, count: int) -> RankedCells:
    """The observed cells whose values are least likely given the rest of their row."""
    description = describe_block(block, describer, "all")
    rows, codes = description.cells.listed()
    n_columns = description.cells.n_columns
    likelihoods, listed = 1 - description.predictions, (rows, codes % n_columns)
    likelihoods[listed] = np.where(codes < n_columns, description.predictions[listed], np.nan)
    return _lowest(likelihoods, count)


def recommendations(block: Any, describer: Describer, count: int) -> RankedCells:
    """The cells that are not 1 but that the rest of their row makes most likely to be."""
    description = describe_block(block, describer, "all")
    rows, codes = description.cells.listed()
    is_one = codes < description.cells.n_columns
    description.predictions[rows[is_one], codes[is_one]] = np.nan
    columns, negated = _lowest(-description.predictions, count)
    return RankedCells(columns, -negated)


def _lowest(values: np.ndarray, count: int) -> RankedCells:
    count = min(count, values.shape[1])
    columns = np.sort(np.argpartition(values, count - 1, axis=1)[:, :count], axis=1)  # NaN sorts last
    columns = np.take_along_axis(columns, np.take_along_axis(values, columns, 1).argsort(axis=1, kind="stable"), 1)
    lowest = np.take_along_axis(values, columns, 1)
    return RankedCells(np.where(np.isnan(lowest), -1, columns), lowest)


def expected_cells(on: np.ndarray, parameters: Parameters) -> np.ndarray:
    """P(cell = 1) when each row's causes are on independently, with these chances."""
    components, _, background = parameters
    expected = np.tile(background[:, None], len(on))
    by_cause = np.ascontiguousarray(on.T)
    for causes in components.argsort(axis=0):  # in each column, every cause that is on overrides the weaker ones
        weights = components[causes, np.arange(len(background))]
        columns = np.flatnonzero(weights > background)
        chance = by_cause[causes[columns]]
        expected[columns] = (1 - chance) * expected[columns] + chance * weights[columns, None]
    return expected.T
