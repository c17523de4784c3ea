"""The tables that the kernel reads, and the memory in which it works on one row at a time.

A *draw* is a group and a state of the causes. The kernel handles sixteen at once, one in each lane of a vector.
A row's *cells* are those whose probability it must work out for every draw: under noisy-OR only the 1s, since what the
0s cost is linear in the state, and under the maximum all that are observed. An *edge* joins a cause to a cell.
"""

from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.vectors import Pointer, address, advance, aligned_zeros, padded
from sparsight.causes.mixture import MAX_CHANCE, Mixture

FLOAT = np.dtype(np.float32)
LANES = 16
N_SHUFFLES = 64
# Each row spreads the lanes evenly over (0, 1), in an order of its own.
_SHUFFLES = ((np.random.RandomState(0).rand(N_SHUFFLES, LANES).argsort(axis=1) + 0.5) / LANES).astype(FLOAT)


class GroupTables(NamedTuple):
    is_max: bool
    by_code: np.ndarray  # what each code of `Cells` adds to the four sums of a `Workspace`; last, those of a row of 0s
    backgrounds: np.ndarray  # (columns, groups)
    odds: np.ndarray  # (causes, groups), of being on
    starts: np.ndarray  # these three are a `Raised`
    causes: np.ndarray
    weights: np.ndarray
    shuffles: np.ndarray

    @classmethod
    def of(cls, mixture: Mixture) -> "GroupTables":
        components, prevalences, backgrounds, shares, rule = mixture
        n_causes, n_groups, n_columns = mixture.n_causes, mixture.n_groups, mixture.n_columns
        is_max, raised = rule == "max" and n_causes > 0, mixture.raised()
        by_code = aligned_zeros((2 * n_columns + 1, padded(2 * (n_groups + n_causes), FLOAT)), FLOAT)
        scores, floors, costs, hopes, _ = np.split(by_code, np.cumsum([n_groups, n_groups, n_causes, n_causes]), axis=1)

        def take_back(sums: np.ndarray, of_a_zero: np.ndarray, start: np.ndarray | float) -> None:
            sums[:n_columns] = sums[n_columns:-1] = -of_a_zero
            sums[-1] = start + of_a_zero.sum(axis=0, dtype=np.float64)

        means = np.minimum(mixture.group_means(raised).T.astype(FLOAT), FLOAT.type(MAX_CHANCE))
        take_back(scores, np.log1p(-means), np.log(shares))
        scores[:n_columns] += np.log(means)
        by_column, odds = backgrounds.T.astype(FLOAT, order="C"), prevalences / (1 - prevalences)
        floors[-1] = all_off = np.log(shares) + np.log1p(-prevalences).sum(axis=1)
        if n_causes:
            weights, least = components.T.astype(FLOAT), by_column.min(axis=1, keepdims=True)
            if is_max:
                hopes[:n_columns] = np.log(np.maximum(weights / least, 1))
            else:
                take_back(floors, np.log1p(-by_column), all_off)
                take_back(costs, -np.log1p(-weights), 0.0)
                hopes[:n_columns] = np.log1p(weights * (1 / least - 1))
            hopes[-1] = np.log(odds.max(axis=0))
        else:
            take_back(floors, np.log1p(-by_column), all_off)
        edges = raised.starts, raised.causes, raised.weights.astype(FLOAT)
        return cls(is_max, by_code, by_column, odds.T.astype(FLOAT, order="C"), *edges, _SHUFFLES)


class Buffers(NamedTuple):
    """Arrays that Python allocates and keeps alive, and that `lay_out` divides up."""

    vectors: np.ndarray
    numbers: np.ndarray
    reals: np.ndarray
    max_cells: int
    max_edges: int
    max_batches: int

    @classmethod
    def of(cls, tables: GroupTables, max_listed: int, max_batches: int) -> "Buffers":
        """Room for rows that list at most `max_listed` cells and get at most `max_batches` vectors of draws."""
        (n_causes, n_groups), n_columns = tables.odds.shape, len(tables.backgrounds)
        max_cells = max(n_columns * tables.is_max, max_listed)
        max_edges = min(len(tables.causes), max_cells * n_causes)
        n_vectors = 4 * max_cells + max_edges + (1 + max_batches) * (n_causes + 1) + 2
        n_floats = LANES * n_vectors + 2 * tables.by_code.shape[1] + (n_causes + 1) * max_cells
        n_numbers = (n_causes + 1) * (max_cells + 2) + LANES * (max_batches + 1)
        reals = np.empty(LANES * max_batches + n_groups + 2 * n_causes)
        return cls(
            aligned_zeros((n_floats,), FLOAT), np.empty(n_numbers, np.int32), reals, max_cells, max_edges, max_batches
        )


class Workspace(NamedTuple):
    """Pointers, as passing arrays between helpers would count references, which threads then fight over."""

    is_max: bool
    n_causes: int
    n_groups: int
    max_cells: int
    # Sums over the row's codes: two for each group, then two for each cause
    scores: Pointer  # log P(group, row) if the cells were independent within a group, which proposes the groups
    floors: Pointer  # the log joint with no cause on, less the likelihood of the cells
    costs: Pointer  # what a cause that is on loses on the 0s that are not cells
    hopes: Pointer  # the most that its log odds can be, but for those costs
    chances: Pointer  # the row's posterior: for each group, then for each cause
    # For each cell
    columns: Pointer
    is_zero: Pointer
    base: Pointer  # vectors: the lanes' background
    running: Pointer  # vectors: P(cell = 1) from the causes swept so far
    if_off: Pointer  # vectors: the cell's likelihood with the cause at hand off
    if_on: Pointer  # vectors: and with it on
    # For each cause
    live: Pointer  # the causes that have any hope
    n_edges: Pointer
    odds: Pointer  # vectors: the lanes' prior odds
    discounts: Pointer  # exp(−cost), as a factor and a count of `draws.RANGE`
    # For each edge
    cell_of: Pointer  # `max_cells` apart for each cause
    weight_of: Pointer
    others: Pointer  # vectors, in the order of a sweep: P(cell = 1) from the causes that it has yet to reach
    # For each draw
    groups: Pointer
    states: Pointer  # vectors: `n_causes` for each batch
    log_weights: Pointer
    weights: Pointer  # adding up to 1
    # Scratch
    lanes: Pointer  # two vectors
    heavy: Pointer  # lane numbers
    portions: Pointer  # for each group


@helper
def lay_out(buffers: Buffers, tables: GroupTables) -> Workspace:
    (n_causes, n_groups), width = tables.odds.shape, tables.by_code.shape[1]
    n_cells, n_draws = buffers.max_cells, LANES * buffers.max_batches
    sums, numbers, reals = address(buffers.vectors), address(buffers.numbers), address(buffers.reals)
    per_cell = advance(sums, 2 * width)
    others = advance(per_cell, 4 * LANES * n_cells)
    odds = advance(others, LANES * buffers.max_edges)
    states = advance(odds, LANES * n_causes)
    weights = advance(states, n_draws * n_causes)
    is_zero = advance(weights, n_draws + 2 * LANES)
    live = advance(numbers, (n_causes + 1) * n_cells)
    return Workspace(
        is_max=tables.is_max,
        n_causes=n_causes,
        n_groups=n_groups,
        max_cells=n_cells,
        scores=sums,
        floors=advance(sums, n_groups),
        costs=advance(sums, 2 * n_groups),
        hopes=advance(sums, 2 * n_groups + n_causes),
        chances=advance(sums, width),
        columns=numbers,
        is_zero=is_zero,
        base=per_cell,
        running=advance(per_cell, LANES * n_cells),
        if_off=advance(per_cell, 2 * LANES * n_cells),
        if_on=advance(per_cell, 3 * LANES * n_cells),
        live=live,
        n_edges=advance(live, n_causes),
        odds=odds,
        discounts=advance(reals, n_draws + n_groups),
        cell_of=advance(numbers, n_cells),
        weight_of=advance(is_zero, n_cells),
        others=others,
        groups=advance(live, 2 * n_causes + LANES),
        states=states,
        log_weights=reals,
        weights=weights,
        lanes=advance(weights, n_draws),
        heavy=advance(live, 2 * n_causes),
        portions=advance(reals, n_draws),
    )
