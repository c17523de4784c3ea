"""A model's parameters, and the tables of logarithms that the kernels read.

With W_d(s) the largest weight in column d among the background and the causes that are on,

    log p(y | s) = Σ_d log(1 − W_d(s)) + Σ_{y_d = 1} logit W_d(s) − Σ_{y_d missing} log(1 − W_d(s)).

Each term is ± the maximum, over the causes that are on, of a *level* that rises with the weight and is 0 at the
background. We call a term a *slot*. The first sum gives the *shared* slots, the same for every row, and the others
give a row one slot of its own for each cell that is not 0. Columns that rank the causes alike can share one slot,
which is why a row of a wide, sparse table does not pay for every column.
"""

from typing import NamedTuple

import numpy as np

from sparsight.lanes import aligned_zeros, padded

LEVEL = np.dtype(np.float32)
MIN_PROBABILITY = 1e-7
MAX_PROBABILITY = 1 - 1e-6
# Merging takes a pass over the weights, which only pays on wide tables.
MIN_COLUMNS_TO_MERGE = 2048


class Parameters(NamedTuple):
    components: np.ndarray  # (causes, columns): P(cell = 1) where that cause is the strongest one on
    priors: np.ndarray  # (causes,)
    background: np.ndarray  # (columns,): P(cell = 1) where no cause exceeds it


class Tables(NamedTuple):
    by_slot: (
        np.ndarray
    )  # (slots, causes padded to pairs of vectors) levels: first a row for each code of `Cells`, then the shared slots
    by_cause: np.ndarray  # (causes, shared slots): the same levels, transposed
    prior_odds: np.ndarray  # (causes,): logit of the prior
    first_gain: np.ndarray  # (causes,): what a cause adds to the log joint of an all-zero row, if it is on alone
    own_floor: np.ndarray  # (codes,): what a cell adds to the log joint with no cause on
    floor: float  # the log joint of an all-zero row with no cause on
    slot_of: np.ndarray  # (columns,): each column's shared slot


def make_tables(parameters: Parameters, merge: bool = True) -> Tables:
    """The tables of a model. With `merge=False` every column has a shared slot of its own."""
    components, priors, background = parameters
    n_causes, n_columns = components.shape
    # Excesses come first and in double precision, so that a weight at the background has a level of exactly 0.
    above = np.maximum(components, background)
    excess = above - background
    cost = np.log1p((excess / (1 - above)).astype(np.float32))
    evidence = np.log1p((excess / background).astype(np.float32)) + cost
    if merge and n_columns >= MIN_COLUMNS_TO_MERGE:
        shared, slot_of = _merge_columns(cost)
    else:
        shared, slot_of = cost, np.arange(n_columns)
    by_slot = aligned_zeros((2 * n_columns + shared.shape[1], 2 * padded((n_causes + 1) // 2, LEVEL)), LEVEL)
    np.concatenate([evidence.T, cost.T, shared.T], out=by_slot[:, :n_causes])
    prior_odds = np.log(priors / (1 - priors))
    first_gain = np.zeros(by_slot.shape[1], LEVEL)
    first_gain[:n_causes] = prior_odds - shared.sum(axis=1, dtype=np.float64)
    log_off = np.log1p(-background)
    return Tables(
        by_slot,
        np.ascontiguousarray(shared),
        prior_odds,
        first_gain,
        np.concatenate([np.log(background) - log_off, -log_off]),
        float(log_off.sum() + np.log1p(-priors).sum()),
        slot_of,
    )


def _merge_columns(cost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the columns in which the same one or two causes, in the same order, exceed the background."""
    n_causes, n_columns = cost.shape
    is_above = cost > 0
    n_above = is_above.sum(axis=0)
    strongest = cost.argmax(axis=0)
    both = np.arange(n_causes) @ is_above  # with the strongest known, the sum of two numbers gives the other
    pattern = np.where(n_above > 2, -1 - np.arange(n_columns), (both * n_causes + strongest) * 3 + n_above)
    patterns, slot_of = np.unique(pattern, return_inverse=True)
    return np.array([np.bincount(slot_of, row, len(patterns)) for row in cost], np.float32), slot_of
