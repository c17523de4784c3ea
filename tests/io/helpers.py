from types import SimpleNamespace

import numpy as np
from scipy import sparse

from sparsight.cli.inputs import remember

NAN = np.nan


def dense(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def check(table, values, columns=None, rows=None):
    np.testing.assert_array_equal(dense(table.values), np.array(values, float))
    assert table.column_names == columns
    assert table.row_names == rows


def model_of(table):
    """All that the readers see of a model fitted to this table."""
    model = SimpleNamespace(n_features_in_=table.shape[1])
    remember(model, table)
    return model
