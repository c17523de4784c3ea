"""The E-step over a block of rows: statistics for learning, and what is inferred about each row."""

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight._core.compute.vectors import Pointer, address, advance
from sparsight.causes.truncated.credit import credit_softly, credit_winners
from sparsight.causes.truncated.prediction import RaisedColumns, predict_row
from sparsight.causes.truncated.search import choose_candidates
from sparsight.causes.truncated.subset_sums import rank_candidates, sum_states
from sparsight.causes.truncated.tables import Tables
from sparsight.causes.truncated.workspace import Memory, Row, lay_out

_LEAST_CHANCE = 1e-30


@kernel
def gather_statistics(
    codes: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    weights: np.ndarray,
    tables: Tables,
    memory: Memory,
    climb: bool,
    softness: np.ndarray,
    activity: np.ndarray,
    need: np.ndarray,
    shared: np.ndarray,
    own: np.ndarray,
) -> float:
    """Add each cause's credit for each slot to `shared` (causes + 1, slots) and `own` (codes, causes + 1).

    The background comes last. Adds P(on) to `activity` and −log P(off) to `need`, and returns the sum of the rows'
    bounds, all weighted. An empty `softness` stands for the hard max.
    """
    row = lay_out(memory, tables)
    total = 0.0
    for n in range(len(starts)):
        n_slots, weight = row.n_shared + stops[n] - starts[n], weights[n]
        bound, n_contested = _infer(row, advance(address(codes), starts[n]), n_slots, tables, climb)
        total += weight * bound
        for cause in range(row.n_causes):
            off = row.chance_off[cause]
            activity[cause] += weight * (1 - off)
            need[cause] += weight * (1 - off if off > 0.999 else -np.log(off + _LEAST_CHANCE))
        if softness.size:
            credit_softly(row, n_slots, n_contested, weight, address(softness), address(shared), address(own))
        else:
            credit_winners(row, n_slots, n_contested, weight, address(shared), address(own))
    return total


@kernel
def describe_rows(
    codes: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    tables: Tables,
    memory: Memory,
    climb: bool,
    raised: RaisedColumns,
    bounds: np.ndarray,
    chances: np.ndarray,
    states: np.ndarray,
    listed_cells: np.ndarray,
    all_cells: np.ndarray,
) -> None:
    """Write each row's bound, its causes' chances of being on and its likeliest state.

    Unless they are empty, `listed_cells` (in the order of `codes`) and `all_cells` (rows, columns) get
    P(cell = 1 | the row's other cells).
    """
    row = lay_out(memory, tables)
    n_listed = 0
    for n in range(len(starts)):
        n_slots = row.n_shared + stops[n] - starts[n]
        bounds[n], n_contested = _infer(row, advance(address(codes), starts[n]), n_slots, tables, climb)
        likeliest = 0
        for off in range(1 << row.n_candidates):
            if row.log_joint[off] >= row.log_joint[likeliest]:
                likeliest = off
        for cause in range(row.n_causes):
            chances[n, cause], states[n, cause] = 1 - row.chance_off[cause], row.is_on[cause]
        for position in range(row.n_candidates):
            states[n, row.candidates[position]] = 1 - (likeliest >> position & 1)

        if listed_cells.size + all_cells.size:
            listed, whole = (
                advance(address(listed_cells), n_listed),
                advance(address(all_cells), n * all_cells.shape[1]),
            )
            predict_row(row, n_slots, n_contested, raised, address(tables.slot_of), listed, whole, all_cells.size > 0)
            n_listed += n_slots - row.n_shared


@helper
def _infer(row: Row, codes: Pointer, n_slots: int, tables: Tables, climb: bool) -> tuple[float, int]:
    """Leave one row's posterior in `row`. Returns its bound and the number of contested slots."""
    own_floor, floor = address(tables.own_floor), tables.floor
    for cell in range(n_slots - row.n_shared):
        row.places[row.n_shared + cell] = codes[cell]
        floor += own_floor[codes[cell]]
    found = choose_candidates(row, n_slots, address(tables.first_gain), climb)
    n_contested = rank_candidates(row, n_slots)
    return floor + sum_states(row, n_slots, n_contested, found, climb), n_contested
