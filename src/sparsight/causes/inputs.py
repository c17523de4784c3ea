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
from sparsight.causes.cells import Cells, Packer, Weighted
from sparsight.causes.inference import Method

MAX_CAUSES = 4096
MAX_WEIGHTS = 20_000_000
_BATCH_ROWS, _ROWS_PER_CAUSE, _MICROSECONDS_PER_BATCH = 512, 32, 22_000
_SAMPLE_ROWS = 2048
_CELLS_PER_TAKE = 1 << 25


def check_rows(estimator: BaseEstimator, X: Any, reset: bool) -> RowSource:
    """Check the shape and the column names. The values are checked when they are packed."""
    if is_streamed(X):
        if len(X.shape) != 2 or not all(length >= 1 for length in X.shape):
            raise ValueError(f"Expected a table of at least one row and one column, but its shape is {X.shape}.")
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    return validate_data(estimator, as_numbers(X), reset=reset, accept_sparse="csr", ensure_all_finite=False)


def check_size(n_causes: int, n_columns: int) -> None:
    """Refuse a model that would not fit in memory."""
    require(n_causes <= MAX_CAUSES, f"{n_causes:,} causes exceed the limit of {MAX_CAUSES:,}. Use fewer.")
    require(
        n_causes * n_columns <= MAX_WEIGHTS,
        f"{n_causes:,} causes over {n_columns:,} columns exceed the limit of {MAX_WEIGHTS:,} weights. "
        "Use fewer causes, or drop rare columns.",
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
    def of(cls, runner: Runner, X: RowSource, weights: np.ndarray | None, pack: Packer) -> Self:
        source = X if is_streamed(X) else pack(X)
        if weights is not None:
            source = replace(source, weights=weights) if isinstance(source, Cells) else Weighted(source, weights, pack)
        counted = None if weights is None else np.flatnonzero(weights)
        n_rows = X.shape[0] if counted is None else len(counted)
        size = int(np.clip(X.shape[1] // 2, _SAMPLE_ROWS, 4 * _SAMPLE_ROWS))  # rare columns need more rows

        def sample(seed: int) -> Cells:
            rows = spread_rows(n_rows, size, seed)
            return take_cells(runner, source, rows if counted is None else counted[rows], pack).distinct()

        first, weight = sample(0), float(n_rows if weights is None else weights.sum())
        return cls(first, first, first, weight) if n_rows <= size else cls(source, first, sample(1), weight)

    def usual_batch_size(self, method: Method, n_causes: int) -> int | None:
        """All rows if they are few. Otherwise enough for rare causes to show up, where rows are cheap, and enough
        that the M-step, which visits every column, takes little of the time."""
        n_columns = self.source.shape[1]
        affordable = int(_MICROSECONDS_PER_BATCH / method.row_cost(n_causes, n_columns))
        size = max(_BATCH_ROWS, min(_ROWS_PER_CAUSE * n_causes, affordable), n_columns // 4)
        return None if self.source is self.sample else size


def take_cells(runner: Runner, source: RowSource, rows: np.ndarray, pack: Packer) -> Cells:
    """Some rows, packed a few at a time in case they are wide and dense."""
    step = max(1, _CELLS_PER_TAKE // source.shape[1])
    parts = [pack(runner.take(source, rows[start : start + step])) for start in range(0, len(rows), step)]
    codes, lengths = (
        np.concatenate([part.listed()[1] for part in parts]),
        np.concatenate([part.lengths for part in parts]),
    )
    return replace(Cells.of(codes, lengths, source.shape[1]), weights=np.concatenate([part.weights for part in parts]))
