"""The E-step for one block of rows. This is the work that threads and clusters are given."""

from typing import Any, NamedTuple

import numpy as np

from sparsight._core.compute.vectors import padded
from sparsight.causes.cells import Cells, Pack
from sparsight.causes.grouped.kernel import Credit, Effort, Inferred, infer_rows
from sparsight.causes.grouped.workspace import FLOAT, LANES, Buffers, GroupTables
from sparsight.causes.levels import MAX_LEVELS
from sparsight.causes.mixture import Mixture
from sparsight.causes.results import Posterior, Predict

_LISTED_PER_DRAW = 4  # listing a state costs about this share of drawing one
_MOST_REPEATS = 4
_MICROSECONDS_PER_BLOCK, _CELLS_PER_BLOCK = 50_000, 1 << 22
_NO_CREDIT = Credit(np.empty((0, 0), FLOAT), np.empty((0, 0)), np.empty(0), np.empty((0, 0), FLOAT))
_NOTHING_INFERRED = Inferred(
    np.empty(0), np.empty((0, 0)), np.empty((0, 0), np.uint8), np.empty(0), np.empty((0, 0, 0)), np.empty(0, np.int8)
)


def row_cost(mixture: Mixture, n_draws: int, n_ones: float) -> float:
    """Roughly the microseconds that a row takes. It sizes blocks and budgets, which must not depend on a clock."""
    n_cells = mixture.n_columns if mixture.rule == "max" else n_ones
    drawing = (0.5 + (mixture.n_causes + 8) * (n_cells + 12) / 220) * n_draws / LANES
    return 0.2 + (mixture.n_groups + 8) * (n_ones + 40) / 6000 + (drawing if mixture.n_causes else 0)


class Sampler(NamedTuple):
    """An `Inference`, which lists all groups and states where they are few and otherwise draws them."""

    tables: GroupTables
    effort: Effort
    n_batches: int
    block_rows: int  # few enough for Ctrl-C to answer soon, and for a dense block to be small

    @classmethod
    def of(cls, mixture: Mixture, n_draws: int, n_ones: float, seed: int = 0) -> "Sampler":
        n_states, n_batches = mixture.n_groups << mixture.n_causes, -(-n_draws // LANES)
        affordable = int(_MICROSECONDS_PER_BLOCK / row_cost(mixture, n_draws, n_ones))
        tables, block_rows = GroupTables.of(mixture), max(1, min(affordable, _CELLS_PER_BLOCK // mixture.n_columns))
        if mixture.n_causes == 0 or n_states <= _LISTED_PER_DRAW * LANES * n_batches:
            return cls(tables, Effort(0, 0, 0), -(-n_states // LANES), block_rows)
        n_repeats = min(int(n_batches**0.5), _MOST_REPEATS)
        n_deals = -(-n_batches // n_repeats)
        return cls(tables, Effort(n_deals, n_repeats, seed), n_deals * n_repeats, block_rows)

    def infer(self, cells: Cells, predict: Predict = "none", asked_after: np.ndarray | None = None) -> Posterior:
        (n_causes, n_groups), (n_rows, n_columns), wants_all = self.tables.odds.shape, cells.shape, predict == "all"
        inferred = Inferred(
            np.empty(n_rows),
            np.empty((n_rows, n_groups + n_causes)),
            np.zeros((n_rows, n_causes), np.uint8),
            np.empty(cells.lengths.sum() if predict == "listed" else 0),
            np.zeros((n_rows, 2, n_columns * wants_all)),
            np.full(n_columns * wants_all, -1, np.int8) if asked_after is None else asked_after,
        )
        self.run(cells, _NO_CREDIT, inferred)
        scores, chances, states, listed, whole, _ = inferred
        predictions = np.minimum(whole[:, 0] / np.maximum(whole[:, 1], 1e-300) if wants_all else listed, 1)
        groups = chances[:, :n_groups] / chances[:, :n_groups].sum(axis=1, keepdims=True)
        return Posterior(cells, scores, groups, chances[:, n_groups:], states, predictions)

    def run(self, cells: Cells, credit: Credit, inferred: Inferred) -> None:
        most = max(int(cells.lengths.max(initial=0)), MAX_LEVELS * (inferred.whole.size > 0))
        rows = cells.codes, cells.starts, cells.stops, cells.weights
        infer_rows(*rows, self.tables, Buffers.of(self.tables, most, self.n_batches), self.effort, credit, inferred)


def credit_block(block: Any, pack: Pack, sampler: Sampler, probes: np.ndarray) -> tuple[Any, ...]:
    """What the M-step needs from a block: its weight, its score, and the sums of a `Credit`."""
    cells, (n_causes, n_groups) = pack(block), sampler.tables.odds.shape
    by_code, scores = (
        np.zeros((2 * cells.n_columns, padded(n_groups + n_causes, FLOAT)), FLOAT),
        np.empty(cells.shape[0]),
    )
    credit = Credit(probes, np.zeros((n_groups, n_causes + 1)), np.zeros(n_causes), by_code)
    sampler.run(cells, credit, _NOTHING_INFERRED._replace(scores=scores))
    return cells.weights.sum(), cells.weights @ scores, *credit[1:]
