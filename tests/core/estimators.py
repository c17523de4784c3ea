"""A small example of each estimator, for the tests that hold for all of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import sparsight


@dataclass(frozen=True)
class Example:
    make: Callable  # the unfitted estimator
    data: Callable  # the arguments of `fit` for variant 0 or 1, which differ in shape
    spoil: Callable  # the first of those arguments with one value that is refused, as late as can be
    answer: Callable  # an array that depends on all that was learned
    changes: dict  # values for `set_params`, allowed or not


@cache
def table(variant):
    rows = sparsight.datasets.make_bars(60, "noisy", random_state=variant)[0][:, : 25 - 9 * variant]
    return (pd.DataFrame(rows.astype(float)).add_prefix("ab"[variant]),)


def labelled_table(variant):
    (rows,) = table(variant)
    return rows, rows.iloc[:, 0] + 2 * rows.iloc[:, 7]


@cache
def pictures(variant):
    toys = sparsight.datasets.make_objects(n_views=1)
    chosen = slice(2 * variant, 2 + 3 * variant)
    return list(toys.images[chosen]), toys.labels[chosen]


def with_last_cell(value):
    def spoil(rows):
        spoiled = rows.iloc[:, ::-1] * 1000
        spoiled.iloc[-1, -1] = value
        return spoiled

    return spoil


SERIAL = {"random_state": 0, "n_jobs": 1}
EXAMPLES = {
    "causes": Example(
        lambda: sparsight.BinaryMaximalCauses(3, max_iter=3, repair=False, **SERIAL),
        table,
        with_last_cell(2),
        lambda model, rows: model.transform(rows),
        {"n_components": [2, 5, 0, 10**6], "n_candidates": [2, 0, "8"], "rho": [None, 3, (1, 99)], "n_jobs": [2, 0]},
    ),
    "groups and causes": Example(
        lambda: sparsight.CauseModel(1, 2, "or", absence=False, max_iter=3, **SERIAL),
        table,
        with_last_cell(np.inf),
        lambda model, rows: np.hstack([model.transform(rows), model.predict_proba(rows)]),
        {"n_components": [0, 2, 10**6], "n_groups": [1, 0], "rule": ["max", "and"], "n_draws": [16, 0, 10**9]},
    ),
    "dictionary": Example(
        lambda: sparsight.SparseDictionary(8, max_iter=1, **SERIAL),
        table,
        with_last_cell(np.inf),
        lambda model, rows: model.transform(rows).toarray(),
        {"n_components": [5, 0, 10**9], "n_nonzero": [1, 1000, -1], "positive": [True, "no"], "penalty": [0.1, np.nan]},
    ),
    "network": Example(
        lambda: sparsight.DynamicNetwork((16,), code_size=16, code_active=2, n_patterns=60, **SERIAL),
        labelled_table,
        with_last_cell(np.inf),
        lambda model, rows: model.predict_proba(rows),
        {
            "hidden_sizes": [(8,), (8, 8), (0,)],
            "n_steps": [4, 2, 10**6],
            "code_active": [3, 99],
            "feedback": [False],
            "input_schedule": [[1.0], [np.nan]],
        },
    ),
    "objects": Example(
        lambda: sparsight.ObjectModel(**SERIAL),
        pictures,
        lambda images: [*images[:-1], np.full((64, 64), 7.0)],
        lambda model, images: model.predict_proba(images),
        {"n_units": [16, 1, 10**9], "method": ["none"], "feedback": [False]},
    ),
}
