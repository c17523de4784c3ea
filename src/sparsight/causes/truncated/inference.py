"""The E-step for one block of rows. This is the work that threads and clusters are given."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from sparsight.causes.cells import Cells, Pack, Packer
from sparsight.causes.results import Posterior, Predict
from sparsight.causes.truncated.kernels import describe_rows, gather_statistics
from sparsight.causes.truncated.prediction import RaisedColumns, list_raised
from sparsight.causes.truncated.tables import Parameters, Tables, make_tables
from sparsight.causes.truncated.workspace import Memory, allocate


@dataclass(frozen=True)
class Truncation:
    """How rows are read and how their candidates are chosen."""

    n_candidates: int
    climb: bool = True
    pack: Pack = Packer()  # noqa: RUF009, it is immutable

    def row_cost(self, n_causes: int, n_columns: int) -> float:
        """Roughly the microseconds that a row takes. It sizes blocks and budgets, which must not depend on a clock."""
        n_candidates = min(self.n_candidates, n_causes)
        return 0.5 + (1 << n_candidates) * n_candidates / 800 + (n_causes + 16) * min(n_columns, 2048) / 1600

    def block_rows(self, n_causes: int, n_columns: int) -> int:
        """Rows in a block: few enough for Ctrl-C to answer soon and for a dense block to be small."""
        most_cells = (1 << 29) // max(n_causes, 32)  # `row_cost` takes wide rows to be sparse, and they may not be
        return max(1, min(int(50_000 / self.row_cost(n_causes, n_columns)), most_cells // n_columns))


class LearningTables(NamedTuple):
    """Everything that `sum_block` needs to know about a model."""

    truncation: Truncation
    tables: Tables
    softness: np.ndarray  # (columns, causes + 1) of W^rho (1 − W), background last; empty for the hard max

    @classmethod
    def of(cls, parameters: Parameters, truncation: Truncation, rho: float) -> Self:
        if np.isinf(rho):
            return cls(truncation, make_tables(parameters), np.empty((0, 0)))
        weights = np.ascontiguousarray(np.vstack([parameters.components, parameters.background]).T)
        return cls(truncation, make_tables(parameters, merge=False), weights**rho * (1 - weights))


class TruncatedInference(NamedTuple):
    """An `Inference`, whose scores are lower bounds."""

    truncation: Truncation
    tables: Tables
    raised: RaisedColumns
    block_rows: int

    @classmethod
    def of(cls, parameters: Parameters, truncation: Truncation) -> Self:
        block_rows = truncation.block_rows(*parameters.components.shape)
        return cls(truncation, make_tables(parameters), list_raised(parameters), block_rows)

    def infer(self, cells: Cells, predict: Predict = "none", asked_after: np.ndarray | None = None) -> Posterior:
        (_, memory), n_rows, n_causes = _prepare(cells, self), cells.shape[0], len(self.tables.prior_odds)
        bounds, chances, states = np.empty(n_rows), np.empty((n_rows, n_causes)), np.empty((n_rows, n_causes), np.uint8)
        listed = np.empty(0 if predict == "none" else cells.lengths.sum())
        table = np.empty((n_rows, cells.n_columns if predict == "all" else 0))
        model = self.tables, memory, self.truncation.climb, self.raised
        describe_rows(cells.codes, cells.starts, cells.stops, *model, bounds, chances, states, listed, table)
        return Posterior(cells, bounds, np.ones((n_rows, 1)), chances, states, table if predict == "all" else listed)


def _prepare(block: Any, model: LearningTables | TruncatedInference) -> tuple[Cells, Memory]:
    cells = model.truncation.pack(block)
    return cells, allocate(model.tables, model.truncation.n_candidates, int(cells.lengths.max(initial=0)))


class Sums(NamedTuple):
    """Weighted sums over rows. In the last three, the background comes after the causes."""

    weight: float
    bound: float
    activity: np.ndarray  # (causes,) of P(on)
    need: np.ndarray  # (causes,) of −log P(off)
    shared: np.ndarray  # (causes + 1, shared slots) of the credit
    ones: np.ndarray  # (columns, causes + 1) of the credit for cells that are 1
    missing: np.ndarray | np.float32  # the same for missing cells; 0 if there are none


def sum_block(block: Any, learner: LearningTables) -> Sums:
    """What the M-step needs from a block."""
    cells, memory = _prepare(block, learner)
    n_causes, n_shared = learner.tables.by_cause.shape
    activity, need = np.zeros((2, n_causes))
    shared = np.zeros((n_causes + 1, n_shared), np.float32)
    own = np.zeros((1 + cells.has_missing, cells.n_columns, n_causes + 1), np.float32)
    rows = cells.codes, cells.starts, cells.stops, cells.weights
    bound = gather_statistics(
        *rows, learner.tables, memory, learner.truncation.climb, learner.softness, activity, need, shared, own
    )
    missing = own[1] if cells.has_missing else np.float32(0)
    return Sums(cells.weights.sum(), bound, activity, need, shared, own[0], missing)
