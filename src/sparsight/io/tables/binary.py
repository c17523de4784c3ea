"""Arrays of numbers become yes/no data: as they are, or by a threshold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from sparsight._core.compute.rows import RowSource, is_streamed, spread_rows
from sparsight.io.tables.names import numbered
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.table import Table

ASK_ABOUT_BLANKS = "it has marks and gaps, and a gap may mean no or unknown. Give --blank absent or --blank missing."
_SAMPLED_CELLS = 1 << 22


@dataclass(frozen=True)
class Thresholded:
    """Streamed rows, with 1 where they are above a threshold."""

    source: RowSource
    threshold: float
    streamed = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __getitem__(self, rows: Any) -> Any:
        return above(self.source[rows], self.threshold)


def above(values: Any, threshold: float) -> Any:
    """1 where values exceed the threshold, and NaN where they are missing. Sparse values stay sparse."""
    if is_streamed(values):
        return Thresholded(values, threshold)
    if sparse.issparse(values):
        if threshold < 0:
            raise ValueError("a negative threshold would turn all its empty cells into yes. Give 0 or more.")
        result = sparse.csr_array(
            (above(values.data, threshold), values.indices, values.indptr), values.shape, copy=True
        )
        result.eliminate_zeros()
        return result
    if values.dtype.kind != "f":
        return (values > threshold).view(np.uint8)
    check_finite(values)
    return np.where(np.isnan(values), np.float32(np.nan), values > threshold)


def make_binary(table: Table, options: TableOptions, is_training: bool, image_threshold: float | None = None) -> Table:
    """Refuse values other than 0, 1 and NaN, unless there is a threshold or the rows are grey images."""
    if options.threshold is not None:
        return replace(table, values=above(table.values, options.threshold))
    values = table.values
    if is_streamed(values):  # the estimator checks the rest as it reads
        values = values[spread_rows(table.shape[0], max(1, _SAMPLED_CELLS // table.shape[1]), seed=0)]
    stored = values.data if sparse.issparse(values) else values
    check_finite(stored)
    is_wrong = (stored != 0) & (stored != 1) & (stored == stored)
    if not is_wrong.any():
        return _settle_gaps(table, options, is_training)
    if table.plan.format in ("10x", "h5ad") and stored.min() >= 0:
        return replace(table, values=above(table.values, 0)).noting("counts above 0 are yes (see --threshold)")
    if table.image_shape is None and image_threshold is None:
        raise ValueError(_explain(table, values, stored, int(is_wrong.argmax())))
    darkest, brightest = float(np.nanmin(stored)), float(np.nanmax(stored))
    threshold = (darkest + brightest) / 2
    if image_threshold is not None and (image_threshold < 1) == (brightest <= 1):  # on the training images' scale
        threshold = image_threshold
    table = replace(table, values=above(table.values, threshold))
    return table.noting(f"grey levels above {threshold:g} (half their range) are yes", image_threshold=threshold)


def check_finite(values: np.ndarray) -> None:
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError("it holds infinity. Replace that by a number, or by NaN if the value is unknown.")


def ask_about_coding(numbers: np.ndarray) -> str | None:
    """The question to ask of a table whose only numbers are two others than 0 and 1."""
    if len(numbers) != 2 or np.isnan(numbers).any():
        return None
    low, high = (f"{number:g}" for number in numbers)
    return f"which of {low} and {high} means yes? Give --yes={low} --no={high}, or --yes={high} --no={low}."


def _settle_gaps(table: Table, options: TableOptions, is_training: bool) -> Table:
    """An array of only 1 and NaN is as ambiguous as a table of marks and blanks."""
    values = table.values
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f" or not np.isnan(values).any():
        if options.blank is not None and is_training:
            raise ValueError("--blank has no effect, as it has no gaps to fill. Leave it out.")
        return table
    if options.blank is None and is_training and not (values == 0).any():
        raise ValueError(ASK_ABOUT_BLANKS)
    return replace(table, values=np.nan_to_num(values)) if options.blank == "absent" else table


def _explain(table: Table, values: Any, stored: np.ndarray, place: int) -> str:
    column = values.indices[place] if sparse.issparse(values) else place % table.shape[1]
    name = numbered(column) if table.column_names is None else f"column '{table.column_names[column]}'"
    start = stored.ravel()[:100_000]
    question = None if sparse.issparse(values) else ask_about_coding(np.unique(start[start == start]))
    remedy = "which is not 0 or 1. Give --threshold (0 makes every count a yes), or --exclude or --one-hot the column."
    return f"{name} holds {stored.flat[place]:g}" + (f": {question}" if question else f", {remedy}")
