"""The memory in which a kernel works on one row at a time."""

from typing import NamedTuple

import numpy as np

from sparsight._core.compute.compilation import helper
from sparsight._core.compute.vectors import Pointer, address, advance, aligned_zeros, filled, padded, store
from sparsight.causes.truncated.tables import LEVEL, Tables


class Memory(NamedTuple):
    """Arrays that Python allocates and keeps alive, and that `lay_out` divides up."""

    per_slot: np.ndarray
    slot_numbers: np.ndarray
    per_cause: np.ndarray
    cause_numbers: np.ndarray
    chances: np.ndarray
    n_candidates: int


class Row(NamedTuple):
    """Pointers, as passing arrays between helpers would count references, which threads then fight over."""

    n_causes: int
    n_candidates: int
    n_shared: int  # a row's slots are the shared ones and then its own
    stride: int  # between one cause's or candidate's slots and the next one's
    width: int  # of a row of `by_slot`
    by_slot: Pointer
    prior_odds: Pointer
    # For each slot
    places: Pointer  # its row in `by_slot`
    signs: Pointer  # with which its top level enters the log joint: −1 if shared, 1 if the row's own
    top: Pointer  # the highest level among the causes that are on; after the search, among those held on
    second: Pointer
    share: Pointer  # of the credit, for the cause at hand
    listed: Pointer  # a few slots: during the search those that a cause leads, after it the contested ones
    # For each cause and slot
    levels: Pointer  # with a last row of zeros for the background
    reach: Pointer  # the slots where its level is above 0, in ascending order
    # For each contested slot, where some candidate is above the base
    base: Pointer  # its `top`
    # For each candidate and contested slot
    rivals: Pointer  # its level
    masks: Pointer
    steps: Pointer
    # For each cause
    shared_reach: Pointer  # how many slots in `reach` are shared
    full_reach: Pointer  # how many there are in this row; −1 until it is asked for
    is_on: Pointer  # after the search: is held on
    gain: Pointer  # of the log joint if the cause, being off, were switched on
    trial_gain: Pointer
    flip: Pointer  # what the log joint gains if the cause is flipped
    doubt: Pointer  # the same for the best flip or swap that it takes part in
    chance_off: Pointer
    position: Pointer  # among the candidates, or −1
    candidates: Pointer
    likely: Pointer  # the positions of the candidates that are worth crediting
    held: Pointer  # the causes in `is_on`, then the background
    # For each set of candidates
    log_joint: Pointer  # when just these are off
    all_off: Pointer  # the probability that at least these are off


def allocate(tables: Tables, n_candidates: int, max_cells: int) -> Memory:
    """Room for rows that list at most `max_cells` cells."""
    n_causes, n_shared = tables.by_cause.shape
    n_candidates = min(n_candidates, n_causes)
    stride, width = padded(n_shared + max_cells, LEVEL) + padded(1, LEVEL), tables.by_slot.shape[1]
    return Memory(
        aligned_zeros((7 + n_causes + 3 * n_candidates, stride), LEVEL),
        np.empty((2 + n_causes, stride), np.uint32),
        aligned_zeros((4, width), LEVEL),
        np.empty(7 * width + 1, np.int64),
        np.empty((2 << n_candidates) + n_causes),
        n_candidates,
    )


@helper
def lay_out(memory: Memory, tables: Tables) -> Row:
    """Divide up the memory, and fill in what concerns the shared slots."""
    n_causes, n_shared = tables.by_cause.shape
    stride, width = memory.per_slot.shape[1], tables.by_slot.shape[1]
    per_slot, slot_numbers = address(memory.per_slot), address(memory.slot_numbers)
    per_cause, cause_numbers = address(memory.per_cause), address(memory.cause_numbers)
    row = Row(
        n_causes=n_causes,
        n_candidates=memory.n_candidates,
        n_shared=n_shared,
        stride=stride,
        width=width,
        by_slot=address(tables.by_slot),
        prior_odds=address(tables.prior_odds),
        places=slot_numbers,
        top=per_slot,
        second=advance(per_slot, stride),
        share=advance(per_slot, 2 * stride),
        listed=advance(slot_numbers, stride),
        base=advance(per_slot, 3 * stride),
        signs=advance(per_slot, 4 * stride),
        levels=advance(per_slot, 5 * stride),
        reach=advance(slot_numbers, 2 * stride),
        rivals=advance(per_slot, (6 + n_causes) * stride),
        steps=advance(per_slot, (6 + n_causes + memory.n_candidates) * stride),
        masks=advance(per_slot, (6 + n_causes + 2 * memory.n_candidates) * stride),
        shared_reach=cause_numbers,
        full_reach=advance(cause_numbers, width),
        is_on=advance(cause_numbers, 2 * width),
        gain=per_cause,
        trial_gain=advance(per_cause, width),
        flip=advance(per_cause, 2 * width),
        doubt=advance(per_cause, 3 * width),
        candidates=advance(cause_numbers, 3 * width),
        position=advance(cause_numbers, 4 * width),
        likely=advance(cause_numbers, 5 * width),
        held=advance(cause_numbers, 6 * width),
        log_joint=address(memory.chances),
        all_off=advance(address(memory.chances), 1 << memory.n_candidates),
        chance_off=advance(address(memory.chances), 2 << memory.n_candidates),
    )
    by_cause = address(tables.by_cause)
    for slot in range(stride):
        row.signs[slot] = -1 if slot < n_shared else 1
        row.places[slot] = len(tables.own_floor) + slot
    for cause in range(n_causes):
        count = 0
        for slot in range(n_shared):
            level = row.levels[cause * stride + slot] = by_cause[cause * n_shared + slot]
            row.reach[cause * stride + count] = slot
            count += level > 0
        row.shared_reach[cause] = count
    return row


@helper
def fetch(row: Row, cause: int, n_slots: int) -> None:
    """Fill in a cause's `levels` and `reach` in the row's own slots. Most causes never need it."""
    if row.full_reach[cause] < 0:
        levels, reach = advance(row.levels, cause * row.stride), advance(row.reach, cause * row.stride)
        count = row.shared_reach[cause]
        for slot in range(row.n_shared, n_slots):
            level = levels[slot] = row.by_slot[row.places[slot] * row.width + cause]
            reach[count] = slot
            count += level > 0
        store(levels, n_slots, filled(levels, 0))  # vectors read past the last slot
        row.full_reach[cause] = count
