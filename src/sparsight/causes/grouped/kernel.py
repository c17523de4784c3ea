"""The E-step over a block of rows: statistics for learning, and what is inferred about each row."""

from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight._core.compute.vectors import (
    Pointer,
    Vector,
    address,
    advance,
    filled,
    load,
    multiply_add,
    store,
    total,
    where_greater,
)
from sparsight.causes.grouped.draws import (
    apportion_lanes,
    deal_groups,
    draw_batch,
    gather,
    lifted,
    list_edges,
    next_random,
    propagate,
    spread_over_lanes,
    uniform,
)
from sparsight.causes.grouped.workspace import LANES, Buffers, GroupTables, Workspace, lay_out

_NEGLIGIBLE = 1e-5  # of a row's posterior; less gets no credit
_LOG_NOTHING = -40.0


class Effort(NamedTuple):
    """How a row's draws are made. With no `n_deals`, every group and state is listed instead."""

    n_deals: int  # of groups to the lanes
    n_repeats: int  # batches of draws for each deal
    seed: int


class Credit(NamedTuple):
    """Weighted sums over rows, for learning. Empty arrays ask for none."""

    probes: np.ndarray  # (causes, columns), read: the weights to credit, which are above 0 where the model's are not
    activity: np.ndarray  # (groups, causes + 1): of P(group, cause is on), and last of P(group)
    need: np.ndarray  # (causes,): of −log P(cause is off)
    by_code: np.ndarray  # (2 columns, groups + causes): hits, then missing cells (noisy-OR) or misses (maximum)


class Inferred(NamedTuple):
    """What is written for each row. Empty arrays ask for none."""

    scores: np.ndarray
    chances: np.ndarray  # (rows, groups + causes)
    states: np.ndarray  # (rows, causes): the draw with the most weight
    listed: np.ndarray  # P(cell = 1 | the other cells), in the order of the codes
    whole: np.ndarray  # (rows, 2, columns): a question's chance of being asked and answered yes, and of being asked
    asked_after: np.ndarray  # (columns,), read: the answer to the question before that leads to this one, or −1


@kernel
def infer_rows(
    codes: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    weights: np.ndarray,
    tables: GroupTables,
    buffers: Buffers,
    effort: Effort,
    credit: Credit,
    inferred: Inferred,
) -> None:
    """Score each row, and add to `credit` and write to `inferred` what they have room for."""
    row, n_listed = lay_out(buffers, tables), 0
    n_units, by_code = row.n_groups + row.n_causes, address(tables.by_code)
    is_learning, is_predicting = credit.by_code.size > 0, inferred.listed.size + inferred.whole.size > 0
    for n in range(len(starts)):
        own, n_codes, weight = advance(address(codes), starts[n]), stops[n] - starts[n], np.float32(weights[n])
        for at in range(0, tables.by_code.shape[1], LANES):
            sums = load(by_code, tables.by_code.size - tables.by_code.shape[1] + at)
            for index in range(n_codes):
                sums = sums + load(by_code, own[index] * tables.by_code.shape[1] + at)
            store(row.scores, at, sums)
        if row.n_causes == 0 and not is_predicting:
            for group in range(row.n_groups):
                row.log_weights[group] = row.scores[group]
            inferred.scores[n] = _normalise(row.log_weights, row.chances, row.n_groups)
            for group in range(row.n_groups * is_learning):
                credit.activity[group, 0] += weight * row.chances[group]
        else:
            n_cells, n_live = list_edges(row, tables, own, n_codes)
            n_batches = _draw(row, tables, effort, own, n_codes, n_cells, n_live)
            inferred.scores[n] = _normalise(row.log_weights, row.weights, n_batches * LANES)
            _find_chances(row, n_batches, n_live)
            if inferred.states.size:
                _write_likeliest(row, n_batches, n_live, advance(address(inferred.states), n * row.n_causes))
            if is_predicting:
                _predict(row, tables, inferred, own, n_codes, n_batches, n, n_listed)
            for batch in range(n_batches * is_learning):
                if total(load(row.weights, batch * LANES)) > _NEGLIGIBLE:
                    if n_batches > 1:  # `running` holds the last batch's cells
                        gather(row, tables, advance(row.groups, batch * LANES), n_cells, n_live)
                        draw_batch(row, tables, batch, n_cells, n_live, np.uint64(0), n_batches > 1)
                    _credit_batch(row, credit, batch, n_cells, n_live, weight)
        for unit in range(n_units * (inferred.chances.size > 0)):
            inferred.chances[n, unit] = min(row.chances[unit], 1)
        if is_learning:
            _credit_row(row, credit, own, n_codes, weight)
        n_listed += n_codes


@helper
def _draw(
    row: Workspace, tables: GroupTables, effort: Effort, codes: Pointer, n_codes: int, n_cells: int, n_live: int
) -> int:
    """Fill `groups`, `states` and `log_weights`, and return the number of batches."""
    is_exact = effort.n_deals == 0
    n_states = row.n_groups << n_live if is_exact else 0
    n_batches = -(-n_states // LANES) if is_exact else effort.n_deals * effort.n_repeats
    random = np.uint64(effort.seed)
    if not is_exact:
        for index in range(n_codes):  # a row's draws follow from its own cells alone
            random = next_random(random) ^ np.uint64(codes[index])
        random = next_random(random)
        apportion_lanes(row)
    offset = uniform(random)
    for batch in range(n_batches):
        groups, states = advance(row.groups, batch * LANES), advance(row.states, batch * row.n_causes * LANES)
        for cause in range(row.n_causes):
            store(states, cause * LANES, filled(states, 0))
        if is_exact:
            for lane in range(LANES):
                state = min(batch * LANES + lane, n_states - 1)
                groups[lane] = state >> n_live
                for index in range(n_live):
                    states[row.live[index] * LANES + lane] = state >> index & 1
        else:
            deal_groups(row, groups, (batch // effort.n_repeats + offset) / effort.n_deals)
        is_new = batch == 0
        for lane in range(LANES * (batch > 0)):
            is_new |= groups[lane] != groups[lane - LANES]
        if is_new:
            gather(row, tables, groups, n_cells, n_live)
            if not is_exact:
                propagate(row, n_cells, n_live)
        random = draw_batch(row, tables, batch, n_cells, n_live, random, is_exact)
        log_portion = 0.0
        for lane in range(LANES):
            if not is_exact and (lane == 0 or groups[lane] != groups[lane - 1]):
                log_portion = np.log(np.float32(row.portions[groups[lane]] * n_batches))
            row.log_weights[batch * LANES + lane] -= log_portion
    for spare in range(n_states, n_batches * LANES * is_exact):
        row.log_weights[spare] = -np.inf
    return n_batches


@helper
def _normalise(logs: Pointer, shares: Pointer, count: int) -> float:
    """Write each one's share of the sum, and return the log of the sum."""
    peak, whole = logs[0], np.float32(0)
    for index in range(count):
        peak = max(peak, logs[index])
    for index in range(count):
        shares[index] = np.exp(np.float32(logs[index] - peak)) if logs[index] - peak > _LOG_NOTHING else 0
        whole += shares[index]
    for index in range(count):
        shares[index] /= whole
    return peak + np.log(whole)


@helper
def _find_chances(row: Workspace, n_batches: int, n_live: int) -> None:
    for unit in range(row.n_groups + row.n_causes):
        row.chances[unit] = 0
    for draw in range(n_batches * LANES):
        row.chances[row.groups[draw]] += row.weights[draw]
    for index in range(n_live):
        sums = filled(row.weights, 0)
        for batch in range(n_batches):
            on = load(row.states, (batch * row.n_causes + row.live[index]) * LANES)
            sums = multiply_add(on, load(row.weights, batch * LANES), sums)
        row.chances[row.n_groups + row.live[index]] = total(sums)


@helper
def _write_likeliest(row: Workspace, n_batches: int, n_live: int, state: Pointer) -> None:
    """The draw that agrees best with the posterior."""
    best, most = 0, -np.inf
    for draw in range(n_batches * LANES):
        on, agreement = advance(row.states, draw // LANES * row.n_causes * LANES + draw % LANES), 0.0
        for index in range(n_live):
            agreement += on[row.live[index] * LANES] * (row.chances[row.n_groups + row.live[index]] - 0.5)
        if agreement > most:
            best, most = draw, agreement
    for cause in range(row.n_causes):
        state[cause] = row.states[(best // LANES * row.n_causes + cause) * LANES + best % LANES] > 0


@helper
def _credit_batch(row: Workspace, credit: Credit, batch: int, n_cells: int, n_live: int, weight: np.float32) -> None:
    """Under noisy-OR, all that is on gets its chance of having raised a 1. Under the maximum, the winner gets it."""
    groups, weights = advance(row.groups, batch * LANES), advance(row.weights, batch * LANES)
    n_columns, n_units, n_heavy = credit.probes.shape[1], credit.by_code.shape[1], 0
    by_code, activity, shares = address(credit.by_code), address(credit.activity), load(weights, 0) * weight
    for lane in range(LANES):
        activity[groups[lane] * (row.n_causes + 1) + row.n_causes] += weight * weights[lane]
        row.heavy[n_heavy] = lane
        n_heavy += weights[lane] > _NEGLIGIBLE
    for cell in range(n_cells):
        chance, base = load(row.running, cell * LANES), load(row.base, cell * LANES)
        store(row.if_on, cell * LANES, shares / chance)
        store(row.lanes, 0, where_greater(chance, base, 0, shares) if row.is_max else shares / chance * base)
        sums = advance(by_code, (row.columns[cell] + n_columns * int(row.is_zero[cell])) * n_units)
        if groups[0] == groups[LANES - 1]:
            sums[groups[0]] += total(load(row.lanes, 0))
        else:
            for index in range(n_heavy):
                sums[groups[row.heavy[index]]] += row.lanes[row.heavy[index]]
    for index in range(n_live):
        cause = row.live[index]
        states = advance(row.states, (batch * row.n_causes + cause) * LANES)
        on, probes = load(states, 0), advance(address(credit.probes), cause * n_columns)
        if total(on * load(weights, 0)) <= _NEGLIGIBLE:
            continue
        for at in range(n_heavy):
            lane = row.heavy[at]
            activity[groups[lane] * (row.n_causes + 1) + cause] += weight * weights[lane] * states[lane]
        sums = advance(by_code, row.n_groups + cause)
        for cell in range(n_cells):
            column = row.columns[cell]
            if row.is_max:  # the sums in `running` may have rounded up
                wins = where_greater(load(row.running, cell * LANES), probes[column] * np.float32(1.00001), 0, on)
                sums[(column + n_columns * int(row.is_zero[cell])) * n_units] += total(wins * shares)
            else:
                sums[column * n_units] += probes[column] * total(on * load(row.if_on, cell * LANES))


@helper
def _credit_row(row: Workspace, credit: Credit, codes: Pointer, n_codes: int, weight: np.float32) -> None:
    """What needs only the row's `chances`: its missing cells, and without causes its 1s too."""
    n_columns, n_units = credit.probes.shape[1], credit.by_code.shape[1]
    for index in range(0 if row.is_max else n_codes):
        if codes[index] >= n_columns or row.n_causes == 0:
            sums = advance(address(credit.by_code), codes[index] * n_units)
            for at in range(0, n_units, LANES):
                store(sums, at, multiply_add(load(row.chances, at), weight, load(sums, at)))
    for cause in range(row.n_causes):
        on = row.chances[row.n_groups + cause]
        address(credit.need)[cause] += weight * (on if on < 0.01 else -np.log(max(1 - on, np.float32(1e-3))))


@helper
def _predict(
    row: Workspace,
    tables: GroupTables,
    inferred: Inferred,
    codes: Pointer,
    n_codes: int,
    n_batches: int,
    n: int,
    n_listed: int,
) -> None:
    """Predict each column from the others. Dividing a draw's weight by its likelihood takes a column's evidence out."""
    n_columns, asked_after = len(tables.backgrounds), address(inferred.asked_after)
    if inferred.whole.size == 0:
        for index in range(n_codes):
            yes = whole = filled(row.weights, 0)
            for batch in range(n_batches):
                chance = _chance_of_one(row, tables, batch, codes[index] % n_columns)
                share = load(row.weights, batch * LANES)
                share = share / chance if codes[index] < n_columns else share
                yes, whole = multiply_add(share, chance, yes), whole + share
            address(inferred.listed)[n_listed + index] = total(yes) / total(whole)
        return
    sums = advance(address(inferred.whole), 2 * n * n_columns)
    for batch in range(n_batches):
        if total(load(row.weights, batch * LANES)) == 0:
            continue
        first = at = 0
        while first < n_columns:
            last, share = first, load(row.weights, batch * LANES)
            while last == first or (last < n_columns and asked_after[last] >= 0):
                chance, code = _chance_of_one(row, tables, batch, last), codes[at] if at < n_codes else -1
                store(row.if_on, (last - first) * LANES, chance)
                if code != n_columns + last:
                    share = share / (chance if code == last else multiply_add(chance, -1, 1 + 1e-7))
                at += code == last or code == n_columns + last
                last += 1
            for column in range(first, last):
                chance = load(row.if_on, (column - first) * LANES)
                sums[column] += total(share * chance)
                sums[n_columns + column] += total(share)
                if column + 1 < last:
                    share = share * (chance if asked_after[column + 1] else multiply_add(chance, -1, 1 + 1e-7))
            first = last


@helper
def _chance_of_one(row: Workspace, tables: GroupTables, batch: int, column: int) -> Vector:
    groups, states = advance(row.groups, batch * LANES), advance(row.states, batch * row.n_causes * LANES)
    spread_over_lanes(address(tables.backgrounds), column, row.n_groups, groups, row.lanes, 0)
    starts, causes, weights = address(tables.starts), address(tables.causes), address(tables.weights)
    chance = load(row.lanes, 0)
    for edge in range(starts[column], starts[column + 1]):
        chance = lifted(chance, weights[edge], load(states, causes[edge] * LANES), row.is_max)
    return chance
