"""Checking what users pass, and turning it into the row sources and samples that training reads."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from sparsight._core.checks import require
from sparsight._core.compute.rows import RowSource, is_streamed, spread_rows
from sparsight._core.compute.runner import Runner
from sparsight._core.frames import as_numbers, unmasked
from sparsight.causes.cells import Cells, Pack, Weighted, as_cells

MAX_CAUSES = 4096
MAX_WEIGHTS = 20_000_000
_SAMPLE_ROWS = 2048
MAX_COMPARED_ROWS = 25_000  # in choosing a model, and in testing one
_CELLS_PER_TAKE = 1 << 25


def check_rows(estimator: BaseEstimator, X: Any, reset: bool) -> RowSource:
    """Check the shape and the column names. The values are checked when they are packed."""
    if is_streamed(X):
        if len(X.shape) != 2 or not all(length >= 1 for length in X.shape):
            raise ValueError(f"Expected a table of at least one row and one column, but its shape is {X.shape}.")
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    return validate_data(estimator, as_numbers(X), reset=reset, accept_sparse="csr", ensure_all_finite=False)


def check_size(n_causes: int, n_columns: int, what: str = "causes") -> None:
    """Refuse a model that would not fit in memory."""
    require(n_causes <= MAX_CAUSES, f"{n_causes:,} {what} exceed the limit of {MAX_CAUSES:,}. Use fewer.")
    require(
        n_causes * n_columns <= MAX_WEIGHTS,
        f"{n_causes:,} {what} over {n_columns:,} columns exceed the limit of {MAX_WEIGHTS:,} weights. "
        f"Use fewer {what}, or drop rare columns.",
    )


def check_weights(sample_weight: Any, X: RowSource) -> np.ndarray:
    """Weights count copies of a row. Ones that average below 1 are scaled up, or the pseudo-counts would swamp them."""
    n_rows, weights = X.shape[0], np.asarray(unmasked(sample_weight), np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    require(weights.shape == (n_rows,), f"sample_weight has the shape {weights.shape}, but there are {n_rows} rows.")
    require((weights >= 0).all(), "A sample weight is negative or missing. Weights count copies of a row.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give at least one row a positive weight.")
    if weights.max() > 1e12:
        raise ValueError("A sample weight is above 1e12. Weights count copies of a row: scale them down.")
    return weights / min(1, weights[weights > 0].mean())


@dataclass(frozen=True)
class TrainingRows:
    """All rows, and two bounded samples of them. Small data is its own sample, with equal rows merged."""

    source: RowSource
    sample: Cells  # for the start and the repairs
    monitor: Cells  # for the stopping rule; the repairs have fitted the other sample too well
    weight: float

    @classmethod
    def in_memory(cls, runner: Runner, rows: Cells) -> Self:
        return cls.of(runner, rows, None, as_cells)

    @classmethod
    def of(cls, runner: Runner, X: RowSource, weights: np.ndarray | None, pack: Pack) -> Self:
        source = X if is_streamed(X) else pack(X)
        if weights is not None:
            source = replace(source, weights=weights) if isinstance(source, Cells) else Weighted(source, weights, pack)
        counted = None if weights is None else np.flatnonzero(weights)
        n_rows = X.shape[0] if counted is None else len(counted)
        size = int(np.clip(X.shape[1] // 2, _SAMPLE_ROWS, 4 * _SAMPLE_ROWS))  # rare columns need more rows

        def sample(seed: int) -> Cells:
            rows = spread_rows(n_rows, size, seed)
            return take_cells(runner, source, rows if counted is None else counted[rows], pack).distinct()

        first, weight = sample(0), float(source.weights.sum() if isinstance(source, Cells | Weighted) else n_rows)
        return cls(first, first, first, weight) if n_rows <= size else cls(source, first, sample(1), weight)


def compared_rows(runner: Runner, source: RowSource, weights: np.ndarray | None, pack: Pack) -> Cells:
    """All the rows that have weight, or as many as a comparison uses, spread evenly."""
    rows = _spread_over(source.shape[0], weights, MAX_COMPARED_ROWS)
    cells = take_cells(runner, source, rows, pack)
    return cells if weights is None else replace(cells, weights=weights[rows])


def rows_for_levels(runner: Runner, source: RowSource, weights: np.ndarray | None) -> tuple[Any, np.ndarray]:
    """All rows that are in memory, or a sample of streamed ones, with their weights."""
    if not is_streamed(source):
        return source, np.ones(source.shape[0]) if weights is None else weights
    rows = _spread_over(source.shape[0], weights, max(1, min(MAX_COMPARED_ROWS, _CELLS_PER_TAKE // source.shape[1])))
    return runner.take(source, rows), np.ones(len(rows)) if weights is None else weights[rows]


def _spread_over(n_rows: int, weights: np.ndarray | None, most: int) -> np.ndarray:
    if weights is None:
        return spread_rows(n_rows, most, 0)
    counted = np.flatnonzero(weights)
    return counted[spread_rows(len(counted), most, 0)]


def take_cells(runner: Runner, source: RowSource, rows: np.ndarray, pack: Pack) -> Cells:
    """Some rows, packed a few at a time in case they are wide and dense."""
    step = max(1, _CELLS_PER_TAKE // source.shape[1])
    return Cells.joined([pack(runner.take(source, rows[start : start + step])) for start in range(0, len(rows), step)])
