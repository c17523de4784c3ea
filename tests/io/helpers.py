import json
import re
import shlex
from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sparsight import io
from sparsight.cli.inputs import remember

NAN = np.nan
FOODS = ["beans", "jam", "rice", "salt", "tea"]
_CELLS = np.random.default_rng(0).random((30, 5)) < 0.45
_CELLS[:, 0] |= ~_CELLS.any(axis=1)  # so that every layout has every row
BOUGHT = pd.DataFrame(_CELLS.astype(int), [f"p{row}" for row in range(30)], FOODS)
LISTS = [list(BOUGHT.columns[row]) for row in _CELLS]


PADDED = pd.DataFrame([items + [None] * (max(map(len, LISTS)) - len(items)) for items in LISTS])


def dense(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def check(table, values, columns=None, rows=None):
    np.testing.assert_array_equal(dense(table.values), np.array(values, float))
    assert table.column_names == columns
    assert table.row_names == rows


def check_bought(table, prefix="", rows=tuple(BOUGHT.index)):
    check(table, BOUGHT, [prefix + food for food in FOODS], rows and list(rows))


def model_of(table):
    """All that the readers see of a model that was fitted to this table, saved and loaded."""
    model = SimpleNamespace(n_features_in_=table.shape[1])
    remember(model, table)
    model.preprocessing_ = json.loads(json.dumps(model.preprocessing_))
    return model


def advice(read, content, pattern, **options):
    """The options that a refusal gives in the part of its message that matches `pattern`, as one would type them."""
    with pytest.raises(ValueError, match=pattern) as refusal:
        read(content, **options)
    words = [
        part
        for word in shlex.split(re.search(pattern, str(refusal.value))[0])
        for part in word.split("=", word[:2] == "--")
    ]
    given = {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    assert given.keys() <= {field.name for field in fields(io.TableOptions)}
    return options | {name: int(value) if name == "header" else value for name, value in given.items()}
