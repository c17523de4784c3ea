"""Weighted draws from one row's posterior. The weights add up to an unbiased estimate of the row's probability.

Each lane gets a group. Belief propagation then sweeps over the causes, back and forth, and leaves on each edge what
the causes after it are expected to do to that cell. A last sweep draws the causes one by one, given those already
drawn and that expectation of the rest. A draw's weight is its joint probability over the chance of drawing it.
"""

import numpy as np

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.vectors import (
    Pointer,
    Vector,
    address,
    advance,
    filled,
    load,
    maximum,
    multiply_add,
    store,
    where_greater,
)
from sparsight.causes.grouped.workspace import LANES, N_SHUFFLES, GroupTables, Workspace

# Long products are kept as a factor within √RANGE of 1, and a count of the powers of RANGE taken out of it.
RANGE = 1e20
_LOG_RANGE, _HIGH, _LOW = np.log(RANGE), RANGE**0.5, RANGE**-0.5
_HOPELESS = -9.0  # the log odds below which a cause is left off
_SURE_LANES = 6  # so many of the likeliest groups get a lane each, in case the scores mislead
_FLATTENING = 0.6  # the scores count the cells of one cause as separate evidence, and so are too sure


@helper
def next_random(state: np.uint64) -> np.uint64:
    """SplitMix64's step and mix in one. It also serves to hash a row."""
    mixed = state + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@helper
def uniform(state: np.uint64) -> float:
    return np.int64(state >> np.uint64(40)) / 2.0**24


@helper
def list_edges(row: Workspace, tables: GroupTables, codes: Pointer, n_codes: int) -> tuple[int, int]:
    """Fill in the row's cells and edges. Returns the numbers of cells and of live causes."""
    n_columns, n_cells, at = len(tables.backgrounds), 0, 0
    if row.is_max:
        for column in range(n_columns):
            code = codes[at] if at < n_codes else -1
            row.columns[n_cells], row.is_zero[n_cells] = column, code != column
            n_cells += code != n_columns + column
            at += code == column or code == n_columns + column
    else:
        for index in range(n_codes):
            row.columns[n_cells] = codes[index]
            n_cells += codes[index] < n_columns
    n_live = 0
    for cause in range(row.n_causes):
        row.n_edges[cause] = 0
        if row.hopes[cause] - row.costs[cause] > _HOPELESS:
            count = np.rint(row.costs[cause] / _LOG_RANGE)
            row.discounts[2 * cause] = np.exp(np.float32(count * _LOG_RANGE - row.costs[cause]))
            row.discounts[2 * cause + 1], row.live[n_live] = -count, cause
            n_live += 1
    starts, causes, weights = address(tables.starts), address(tables.causes), address(tables.weights)
    for cell in range(n_cells):
        for edge in range(starts[row.columns[cell]], starts[row.columns[cell] + 1]):
            place = causes[edge] * row.max_cells + row.n_edges[causes[edge]]
            row.cell_of[place], row.weight_of[place] = cell, weights[edge]
            row.n_edges[causes[edge]] += 1
    return n_cells, n_live


@helper
def apportion_lanes(row: Workspace) -> None:
    """Fill `portions` with how many lanes of a vector each group gets on average."""
    n_sure, total = min(_SURE_LANES, row.n_groups), 0.0
    for group in range(row.n_groups):  # `heavy` holds the best groups so far, in order
        place = min(group, n_sure)
        while place > 0 and row.scores[group] > row.scores[row.heavy[place - 1]]:
            row.heavy[place] = row.heavy[place - 1]
            place -= 1
        row.heavy[place] = group
    best = row.scores[row.heavy[0]]
    for group in range(row.n_groups):
        spread = 1 + (best - row.scores[group]) * (_FLATTENING / 4)
        row.portions[group] = 1 / (spread * spread) ** 2  # like an exponential at first, with a heavier tail
        total += row.portions[group]
    for group in range(row.n_groups):
        row.portions[group] *= (LANES - n_sure) / total
    for place in range(n_sure):
        row.portions[row.heavy[place]] += 1


@helper
def deal_groups(row: Workspace, groups: Pointer, offset: float) -> None:
    """Systematic sampling: give the lanes their groups by `portions`, from an `offset` in [0, 1)."""
    group, reach = 0, row.portions[0]
    for lane in range(LANES):
        while reach <= lane + offset and group < row.n_groups - 1:
            group += 1
            reach += row.portions[group]
        groups[lane] = group


@helper
def gather(row: Workspace, tables: GroupTables, groups: Pointer, n_cells: int, n_live: int) -> None:
    """Fill `base` and `odds` for the lanes' groups."""
    for cell in range(n_cells):
        spread_over_lanes(address(tables.backgrounds), row.columns[cell], row.n_groups, groups, row.base, cell)
    for index in range(n_live):
        spread_over_lanes(address(tables.odds), row.live[index], row.n_groups, groups, row.odds, row.live[index])


@helper
def spread_over_lanes(table: Pointer, line: int, n_groups: int, groups: Pointer, vectors: Pointer, at: int) -> None:
    if groups[0] == groups[LANES - 1]:  # they ascend
        store(vectors, at * LANES, filled(vectors, table[line * n_groups + groups[0]]))
    else:
        for lane in range(LANES):
            vectors[at * LANES + lane] = table[line * n_groups + groups[lane]]


@helper
def propagate(row: Workspace, n_cells: int, n_live: int) -> None:
    """Fill `others`: forwards with the priors, then backwards by belief propagation. More sweeps add nothing."""
    others = row.others
    for sweep in range(2):
        is_forwards = sweep == 0
        _restart(row, n_cells, is_forwards or row.is_max)  # noisy-OR must count the background on one side only
        for index in range(n_live):
            cause = row.live[index if is_forwards else n_live - 1 - index]
            count, first = row.n_edges[cause], cause * row.max_cells
            others = advance(others, 0 if is_forwards else -count * LANES)
            odds = _odds_given(row, cause, others, count * sweep)
            chance = odds / (odds + 1)
            for at in range(count):
                if not is_forwards:  # what the cause would be without this cell's own evidence
                    if_off = odds * load(row.if_off, at * LANES)
                    chance = if_off / (if_off + load(row.if_on, at * LANES))
                cell = row.cell_of[first + at] * LANES
                before = load(row.running, cell)
                store(others, at * LANES, before)
                store(row.running, cell, lifted(before, row.weight_of[first + at], chance, row.is_max))
            others = advance(others, count * LANES if is_forwards else 0)


@helper
def draw_batch(
    row: Workspace, tables: GroupTables, batch: int, n_cells: int, n_live: int, random: np.uint64, is_given: bool
) -> np.uint64:
    """Draw a batch's `states`, unless they are given, and write their `log_weights`. Returns the new `random`."""
    states, others = advance(row.states, batch * row.n_causes * LANES), row.others
    factor, powers, costs = filled(states, 1), filled(states, 0), filled(states, 0)
    _restart(row, n_cells, True)
    for index in range(n_live):
        cause = row.live[index]
        count, first, prior_odds = row.n_edges[cause], cause * row.max_cells, load(row.odds, cause * LANES)
        if is_given:
            on = load(states, cause * LANES)
            factor, powers = _times(factor, powers, where_greater(on, 0, prior_odds, 1))
        else:
            odds, random = _odds_given(row, cause, others, count), next_random(random)
            others = advance(others, count * LANES)
            points = load(address(tables.shuffles), np.int64(random % np.uint64(N_SHUFFLES)) * LANES) + uniform(random)
            points = where_greater(points, 1, points + -1, points)
            on = where_greater(odds, points * (odds + 1), filled(states, 1), 0)
            store(states, cause * LANES, on)
            factor, powers = _times(factor, powers, (odds + 1) * where_greater(on, 0, prior_odds / odds, 1))
        costs = multiply_add(on, row.costs[cause], costs)
        for at in range(count):
            cell = row.cell_of[first + at] * LANES
            store(row.running, cell, lifted(load(row.running, cell), row.weight_of[first + at], on, row.is_max))
    for cell in range(n_cells):
        factor, powers = _times(factor, powers, _likelihood(row, cell, load(row.running, cell * LANES)))
    store(row.lanes, 0, factor)
    store(row.lanes, LANES, multiply_add(powers, -_LOG_RANGE, costs))
    for lane in range(LANES):
        floor = row.floors[row.groups[batch * LANES + lane]]
        row.log_weights[batch * LANES + lane] = np.float64(floor) + np.log(row.lanes[lane]) - row.lanes[LANES + lane]
    return random


@helper
def lifted(chance: Vector, weight: float, on: Vector, is_max: bool) -> Vector:
    """A cell's chance of being 1, with one more cause that is on with the probability `on`."""
    if is_max:
        return multiply_add(maximum(multiply_add(chance, -1, weight), 0), on, chance)
    return multiply_add(multiply_add(chance, -weight, weight), on, chance)


@helper
def _restart(row: Workspace, n_cells: int, has_background: bool) -> None:
    for cell in range(n_cells):
        store(row.running, cell * LANES, load(row.base, cell * LANES) * np.float32(has_background))


@helper
def _odds_given(row: Workspace, cause: int, others: Pointer, n_edges: int) -> Vector:
    """A cause's odds given its first `n_edges` cells. Fills `if_off` and `if_on` for them."""
    discount, powers = filled(others, row.discounts[2 * cause]), filled(others, row.discounts[2 * cause + 1])
    factor, powers = _times(discount, powers, load(row.odds, cause * LANES))
    all_on = all_off = filled(others, 1)
    first, n_pending = cause * row.max_cells, 0
    for at in range(n_edges):
        cell, weight = row.cell_of[first + at], row.weight_of[first + at]
        swept, rest = load(row.running, cell * LANES), load(others, at * LANES)
        if row.is_max:
            chance = maximum(swept, rest)
            if_off, if_on = _likelihood(row, cell, chance), _likelihood(row, cell, maximum(chance, weight))
        else:
            if_off = multiply_add(multiply_add(swept, -1, 1), rest, swept)
            if_on = multiply_add(if_off, np.float32(1) - weight, weight)
        store(row.if_off, at * LANES, if_off)
        store(row.if_on, at * LANES, if_on)
        all_on, all_off, n_pending = all_on * if_on, all_off * if_off, n_pending + 1
        if n_pending == 3:
            factor, powers = _times(factor, powers, all_on / all_off)
            all_on, all_off, n_pending = filled(others, 1), filled(others, 1), 0
    factor, powers = _times(factor, powers, all_on / all_off)
    return where_greater(powers, 0, _HIGH, where_greater(0, powers, _LOW, factor))


@helper
def _likelihood(row: Workspace, cell: int, chance: Vector) -> Vector:
    is_zero = row.is_zero[cell]
    return multiply_add(chance, np.float32(1) - is_zero - is_zero, is_zero)


@helper
def _times(factor: Vector, powers: Vector, other: Vector) -> tuple[Vector, Vector]:
    """A long product times a number within RANGE of 1."""
    product = factor * other
    return (
        product * where_greater(product, _HIGH, 1 / RANGE, where_greater(_LOW, product, RANGE, 1)),
        powers + where_greater(product, _HIGH, 1, where_greater(_LOW, product, -1, 0)),
    )
