"""Opening the models, tables and covariates of the `causes` commands."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sparsight
from sparsight import io
from sparsight.cli.inputs import load_model, read_rows
from sparsight.cli.outputs import say
from sparsight.cli.results import block_rows
from sparsight.io.tables.options import TableOptions

if TYPE_CHECKING:
    import pandas as pd

    from sparsight.io import Table

_KINDS = ("CauseModel", "BinaryMaximalCauses")


def load_causes(path: Path, jobs: int | None = None) -> Any:
    """Open a model of either estimator of causes."""
    model = sparsight.load(path)
    return model.set_params(n_jobs=jobs) if model._kind in _KINDS else load_model(path, _KINDS[0], jobs)


def read_for_fitting(path: Path, reading: TableOptions) -> tuple["Table", Any]:
    """The table, and its rows as an estimator takes them."""
    table = read_rows(partial(io.read_table, levels=True), path, reading)
    return table, table.to_frame() if table.has_levels else table.values


def open_rows(model: Any, path: Path, reading: TableOptions) -> tuple["Table", Any, Any]:
    """The table in the model's column order, its rows, and a copy of the model that takes those as they are."""
    if reading.threshold is None:  # a model fitted in Python may have one of its own
        reading = replace(reading, threshold=model.threshold)
    has_levels, ready = bool(getattr(model, "levels_", None)), copy.copy(model).set_params(threshold=None)
    table = read_rows(partial(io.read_table, levels=has_levels), path, reading, copy.copy(model))
    if not has_levels:
        # The reader has matched the columns by name, and bare values, which may be sparse or streamed, carry none.
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return table, table.values, ready
    frame = table.to_frame()
    return table, frame.set_axis(getattr(model, "feature_names_in_", range(frame.shape[1])), axis=1), ready


def in_blocks(work: Callable[[Any], Any], rows: Any) -> Iterator[Any]:
    """`work` for some rows at a time, as the `blocks` of `write_results`."""
    step = block_rows(rows.shape[1])
    return (work(getattr(rows, "iloc", rows)[start : start + step]) for start in range(0, rows.shape[0], step))


def covariates_for(table: "Table", path: Path | None = None, columns: Sequence[str] = ()) -> "pd.DataFrame | None":
    """The covariates in a second file, or else the table's own label columns; None if there are none."""
    if path is not None:
        frame = io.read_covariates(path, table, columns)
        say(frame.attrs["note"])
        return frame
    frame = table.covariates()
    if unknown := [name for name in columns if name not in frame]:
        raise ValueError(
            f"The table has no label column {unknown[0]!r}. Make it one with --label when you fit the model."
        )
    return frame[list(columns) or frame.columns] if len(frame.columns) else None
