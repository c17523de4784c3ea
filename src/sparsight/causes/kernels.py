"""The E-step over a block of rows: statistics for learning, and what is inferred about each row."""

import numpy as np

from sparsight.causes.credit import credit_softly, credit_winners
from sparsight.causes.search import choose_candidates
from sparsight.causes.subset_sums import chance_of_base, chance_of_winning, rank_candidates, sum_states
from sparsight.causes.tables import Tables
from sparsight.causes.workspace import Memory, Row, lay_out
from sparsight.jit import helper, kernel
from sparsight.lanes import Pointer, address, advance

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
    by_column: np.ndarray,
    bounds: np.ndarray,
    chances: np.ndarray,
    states: np.ndarray,
    listed_cells: np.ndarray,
    all_cells: np.ndarray,
) -> None:
    """Write each row's bound, its causes' chances of being on and its likeliest state.

    Unless they are empty, `listed_cells` (in the order of `codes`) and `all_cells` (rows, columns) get
    P(cell = 1 | the row's other cells). `by_column` holds the weights as (columns, causes + 1), background last.
    """
    row = lay_out(memory, tables)
    n_columns, n_written = len(tables.slot_of), 0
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

        for slot in range(n_slots):
            row.share[slot] = -1
        for index in range(n_contested):
            row.share[row.listed[index]] = index
        for column in range(all_cells.shape[1]):
            weights = advance(address(by_column), column * (row.n_causes + 1))
            all_cells[n, column] = _predict_cell(row, int(row.share[tables.slot_of[column]]), weights, 0.0)
        for slot in range(row.n_shared, n_slots if listed_cells.size else 0):
            code = np.int64(row.places[slot])
            weights = advance(address(by_column), code % n_columns * (row.n_causes + 1))
            listed_cells[n_written] = _predict_cell(
                row, int(row.share[slot]), weights, 1.0 if code < n_columns else np.nan
            )
            n_written += 1


@helper
def _infer(row: Row, codes: Pointer, n_slots: int, tables: Tables, climb: bool) -> tuple[float, int]:
    """Leave one row's posterior in `row`. Returns its bound and the number of contested slots."""
    own_floor, floor = address(tables.own_floor), tables.floor
    for cell in range(n_slots - row.n_shared):
        row.places[row.n_shared + cell] = codes[cell]
        floor += own_floor[codes[cell]]
    found = choose_candidates(row, n_slots, address(tables.first_gain), climb)
    n_contested = rank_candidates(row, n_slots)
    return floor + sum_states(row, n_slots, n_contested, found), n_contested


@helper
def _predict_cell(row: Row, index: int, weights: Pointer, value: float) -> float:
    """P(cell = 1 | the row's other cells), given its place among the contested slots (−1: none) and its value."""
    base = weights[row.n_causes]
    for cause in range(row.n_causes):
        if row.is_on[cause] and weights[cause] > base:
            base = weights[cause]
    chance = base
    if index >= 0:
        # Dividing a winner's chance by the cell's likelihood under it takes the cell's own evidence out again.
        total = chance_of_base(row, index) / _likelihood(base, value)
        chance = total * base
        for position in range(row.n_candidates):
            if row.rivals[position * row.stride + index] > row.low[index]:
                weight = weights[row.candidates[position]]
                share = chance_of_winning(row, position, index) / _likelihood(weight, value)
                total += share
                chance += share * weight
        chance /= total
    # The causes left off are each unlikely, but there are many, and they can only raise the chance.
    for cause in range(row.n_causes):
        if weights[cause] > chance and row.flip[cause] > -np.inf and not row.is_on[cause]:
            on = (1 - row.chance_off[cause]) * _likelihood(chance, value)
            chance += (weights[cause] - chance) * on / (on + row.chance_off[cause] * _likelihood(weights[cause], value))
    return chance


@helper
def _likelihood(weight: float, value: float) -> float:
    return weight if value == 1 else 1 - weight if value == 0 else 1.0
