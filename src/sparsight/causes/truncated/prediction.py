"""Predicting each cell of a row from its other cells, once the row's posterior is known."""

from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.vectors import Pointer, address, advance
from sparsight.causes.truncated.subset_sums import chance_of_base, chance_of_winning
from sparsight.causes.truncated.tables import Parameters
from sparsight.causes.truncated.workspace import Row


class RaisedColumns(NamedTuple):
    """The weights above the background: column d has the `causes` and `weights` from `starts[d]` to `starts[d + 1]`."""

    starts: np.ndarray
    causes: np.ndarray
    weights: np.ndarray
    background: np.ndarray


def list_raised(parameters: Parameters) -> RaisedColumns:
    components, _, background = parameters
    columns, causes = np.nonzero((components > background).T)
    starts = np.searchsorted(columns, np.arange(len(background) + 1))
    return RaisedColumns(starts, causes.copy(), components[causes, columns], background.copy())


@helper
def predict_row(
    row: Row,
    n_slots: int,
    n_contested: int,
    raised: RaisedColumns,
    slot_of: Pointer,
    listed: Pointer,
    whole: Pointer,
    wants_whole: bool,
) -> None:
    """Write P(cell = 1 | the other cells) for the cells that are not 0 to `listed`, and for all of them to `whole`."""
    starts, causes, weights = address(raised.starts), address(raised.causes), address(raised.weights)
    background, n_columns = address(raised.background), len(raised.background)
    index_of = row.share  # each slot's place among the contested ones
    for slot in range(n_slots):
        index_of[slot] = -1
    for index in range(n_contested):
        index_of[row.listed[index]] = index
    # Negative cells are the columns taken as 0. The row's own cells follow, and overwrite them.
    for cell in range(-n_columns if wants_whole else 0, n_slots - row.n_shared):
        if cell < 0:
            column, slot, value = cell + n_columns, slot_of[cell + n_columns], 0.0
        else:
            slot = row.n_shared + cell
            column, value = row.places[slot] % n_columns, 1.0 if row.places[slot] < n_columns else np.nan
        first, count = starts[column], starts[column + 1] - starts[column]
        chance = _predict_cell(
            row, int(index_of[slot]), advance(causes, first), advance(weights, first), count, background[column], value
        )
        if cell >= 0:
            listed[cell] = chance
        if wants_whole:
            whole[column] = chance


@helper
def _predict_cell(
    row: Row, index: int, causes: Pointer, weights: Pointer, count: int, base: float, value: float
) -> float:
    for at in range(count):
        if row.is_on[causes[at]] and weights[at] > base:
            base = weights[at]
    chance = base
    if index >= 0:
        # Dividing a winner's chance by the cell's likelihood under it takes the cell's own evidence out again.
        total = chance_of_base(row, index) / _likelihood(base, value)
        chance = total * base
        for at in range(count):
            position = row.position[causes[at]]
            if position >= 0 and row.rivals[position * row.stride + index] > row.base[index]:
                share = chance_of_winning(row, position, index) / _likelihood(weights[at], value)
                total += share
                chance += share * weights[at]
        chance /= total
    # The causes left off are each unlikely, but there are many, and they can only raise the chance.
    for at in range(count):
        cause, weight = causes[at], weights[at]
        if weight > chance and row.position[cause] < 0 and not row.is_on[cause]:
            on = (1 - row.chance_off[cause]) * _likelihood(chance, value)
            chance += (weight - chance) * on / (on + row.chance_off[cause] * _likelihood(weight, value))
    return chance


@helper
def _likelihood(weight: float, value: float) -> float:
    return weight if value == 1 else 1 - weight if value == 0 else 1.0
