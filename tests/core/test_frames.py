"""Every way of holding the same table gives the same model."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sparsight
from tests.core.estimators import EXAMPLES, labelled_table

FRAMES = {
    "category": lambda frame: frame.astype("Int8").astype("category"),
    "nullable integers": lambda frame: frame.astype("Int64"),
    "nullable booleans": lambda frame: frame.astype("boolean"),
    "objects with NA": lambda frame: frame.astype("Int64").astype(object),
    "Arrow types": lambda frame: frame.astype("boolean").astype("bool[pyarrow]"),
    "sparse": lambda frame: frame.astype(pd.SparseDtype(float, 0)),
    "sparse over NaN": lambda frame: frame.astype(pd.SparseDtype(float, np.nan)),
    "polars": lambda frame: pl.from_pandas(frame.astype("boolean")),
    "Arrow": lambda frame: pa.Table.from_pandas(frame.astype("Int8")),
}
COMPLETE_FRAMES = {
    "sparse booleans": lambda frame: frame.astype(bool).astype(pd.SparseDtype(bool, False)),
    "sparse over True": lambda frame: frame.astype(bool).astype(pd.SparseDtype(bool, True)),
}
ROWS, LABELS = labelled_table(0)
WITH_GAPS = ROWS.mask(np.random.default_rng(0).random(ROWS.shape) < 0.1)


@pytest.mark.parametrize("name", ["causes", "groups and causes", "dictionary", "network"])
@pytest.mark.parametrize("form", [*FRAMES, *COMPLETE_FRAMES])
def test_a_frame_of_any_kind_gives_the_plain_frames_answers(name, form):
    example = EXAMPLES[name]
    plain = ROWS if name == "network" or form in COMPLETE_FRAMES else WITH_GAPS
    frame = (FRAMES | COMPLETE_FRAMES)[form](plain)
    model = example.make().fit(frame, LABELS)
    assert model.feature_names_in_.tolist() == list(plain.columns)
    expected = example.answer(example.make().fit(plain, LABELS), plain)
    np.testing.assert_allclose(example.answer(model, frame), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["causes", "groups and causes", "dictionary"])
@pytest.mark.parametrize("wrap", [lambda rows: rows, list])
def test_masked_cells_are_missing(name, wrap):
    example, gaps = EXAMPLES[name], WITH_GAPS.to_numpy()
    masked = wrap(np.ma.array(np.nan_to_num(gaps, nan=1.0), mask=np.isnan(gaps)))
    np.testing.assert_array_equal(
        example.answer(example.make().fit(masked), masked), example.answer(example.make().fit(gaps), gaps)
    )


def test_sparse_encode_honours_a_mask():
    masked = np.ma.array([[3, 99, 0]], mask=[[0, 1, 0]])
    assert sparsight.sparse_encode(masked, np.eye(3), n_nonzero=1).toarray().tolist() == [[3, 0, 0]]


def test_the_network_refuses_masked_cells_as_it_does_missing_ones():
    with pytest.raises(ValueError, match="NaN"):
        EXAMPLES["network"].make().fit(np.ma.masked_invalid(WITH_GAPS.to_numpy()), LABELS)


@pytest.mark.parametrize("form", ["polars", "Arrow", "nullable booleans"])
def test_impute_returns_the_kind_of_frame_that_it_was_given(form):
    model, frame = EXAMPLES["causes"].make().fit(WITH_GAPS), FRAMES[form](WITH_GAPS)
    filled = model.impute(frame)
    assert type(filled) is type(frame)
    np.testing.assert_array_equal(np.asarray(filled["a3"]), model.impute(WITH_GAPS)["a3"])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_text_is_refused_with_its_column(library):
    with pytest.raises(ValueError, match="Column 'b' holds the value 'x'"):
        EXAMPLES["dictionary"].make().fit(library({"a": [1, 0], "b": ["1", "x"]}))
