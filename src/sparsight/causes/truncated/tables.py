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

from sparsight._core.compute.vectors import aligned_zeros, padded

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
    places = np.flatnonzero(components > background)  # all other levels are 0
    causes, columns = np.divmod(places, n_columns)
    weights, floors = components.take(places), background[columns]
    costs = np.log((1 - floors) / (1 - weights))
    can_merge = merge and n_columns >= MIN_COLUMNS_TO_MERGE
    slot_of = _merge_columns(causes, columns, weights, n_causes, n_columns) if can_merge else np.arange(n_columns)
    n_shared = slot_of.max() + 1
    by_cause = np.bincount(causes * n_shared + slot_of[columns], costs, n_causes * n_shared).reshape(n_causes, -1)
    by_slot = aligned_zeros((2 * n_columns + n_shared, 2 * padded((n_causes + 1) // 2, LEVEL)), LEVEL)
    by_slot[columns, causes] = np.log(weights / floors) + costs
    by_slot[n_columns + columns, causes] = costs
    by_slot[2 * n_columns :, :n_causes] = by_cause.T
    prior_odds = np.log(priors / (1 - priors))
    first_gain = np.zeros(by_slot.shape[1], LEVEL)
    first_gain[:n_causes] = prior_odds - by_cause.sum(axis=1)
    log_off = np.log1p(-background)
    return Tables(
        by_slot,
        by_cause.astype(LEVEL),
        prior_odds,
        first_gain,
        np.concatenate([np.log(background) - log_off, -log_off]),
        float(log_off.sum() + np.log1p(-priors).sum()),
        slot_of,
    )


def _merge_columns(
    causes: np.ndarray, columns: np.ndarray, weights: np.ndarray, n_causes: int, n_columns: int
) -> np.ndarray:
    """Give one slot to all columns in which the same one or two causes, in the same order, exceed the background."""
    highest, pattern = np.zeros(n_columns), np.zeros(n_columns, np.int64)
    np.maximum.at(highest, columns, weights)
    is_second = weights < highest[columns]
    np.add.at(pattern, columns, (causes + 1) * (n_causes + 1) ** is_second)  # the two causes, as the digits of a number
    is_alone = (np.bincount(columns, minlength=n_columns) > 2) | (np.bincount(columns, ~is_second, n_columns) > 1)
    return np.unique(np.where(is_alone, -1 - np.arange(n_columns), pattern), return_inverse=True)[1]
