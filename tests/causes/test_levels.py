"""Categories, ordered levels and counts."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sparsight import CauseModel, load
from sparsight.causes.features import shortened

PAIN = pd.CategoricalDtype(["none", "mild", "severe"], ordered=True)


def patients(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    is_ill, is_old = rng.random((2, n_rows)) < [[0.3], [0.5]]
    return pd.DataFrame(
        {
            "fever": rng.random(n_rows) < np.where(is_ill, 0.9, 0.05),
            "ward": np.where(is_ill & (rng.random(n_rows) < 0.8), "isolation", rng.choice(["east", "west"], n_rows)),
            "pain": pd.Categorical.from_codes(rng.binomial(2, np.where(is_ill, 0.85, 0.15)), dtype=PAIN),
            "visits": rng.binomial(3, np.where(is_ill, 0.8, 0.1)),
            "awake": rng.random(n_rows) < np.where(is_old, 0.7, 0.95),
        }
    )


@pytest.fixture(scope="module")
def model():
    return CauseModel(1, 2, "or", absence=True, random_state=0).fit(patients(500))


@pytest.fixture(scope="module")
def every_row():
    values = [False, True], ["east", "isolation", "west"], PAIN.categories, range(4), [False, True]
    return pd.DataFrame(itertools.product(*values), columns=patients(1).columns)


def test_the_probabilities_of_all_possible_rows_add_up_to_one(model, every_row):
    assert np.exp(model.score_samples(every_row)).sum() == pytest.approx(1, abs=1e-4)


def test_each_level_is_predicted_from_the_other_columns(model, every_row):
    chances = pd.DataFrame(model.predict_cells(every_row), columns=model.outcome_names_)
    joint = pd.Series(np.exp(model.score_samples(every_row)))
    for name, level, outcome in [
        ("ward", "west", "ward = west"),
        ("pain", "mild", "pain = mild"),
        ("visits", 2, "visits = 2"),
        ("awake", True, "awake"),
    ]:
        others = [every_row[other] for other in every_row if other != name]
        expected = (joint * (every_row[name] == level)).groupby(others).transform("sum") / joint.groupby(
            others
        ).transform("sum")
        assert_allclose(chances[outcome], expected, atol=1e-4)


def test_results_speak_in_the_tables_own_terms(model):
    row = pd.DataFrame([[1, None, "severe", np.nan, 1], [1, "isolation", "none", 3, 1]], columns=patients(1).columns)
    filled = model.impute(row)
    assert filled.loc[0, "ward"] == "isolation" and 2 < filled.loc[0, "visits"] < 3 and filled["pain"].dtype == PAIN
    assert model.odd_cells(row, 1).columns[1, 0] == 2 and set(model.odd_cells(row, 5).columns[0]) == {0, 2, 4, -1}
    assert set(model.recommend(row.assign(fever=0), 3).columns[0]) == {0, -1}
    assert {"ward = isolation", "pain ≥ severe", "visits ≥ 2"} <= set(model.feature_probabilities().columns)
    made, real = model.sample(5000, random_state=0), patients(500)
    for name in ("ward", "pain", "visits"):
        assert_allclose(*(frame[name].value_counts(normalize=True).sort_index() for frame in (made, real)), atol=0.03)


def test_observed_counts_are_those_of_the_rows(model):
    table = patients(500)
    has = pd.DataFrame(model.observed_features(table), columns=model.feature_probabilities().columns)
    assert_array_equal(has["pain ≥ mild"], table["pain"] >= "mild")
    assert_array_equal(has["awake"], table["awake"])
    for line in pd.concat([model.summary(), model.group_summary()]).itertuples():
        members = model.predict(table) == line.group if np.isnan(line.cause) else model.transform(table)[:, 0] > 0.5
        present = has.iloc[members, line.feature_number]
        assert (line.count, line.out_of) == ((present == (line.feature == present.name)).sum(), members.sum())


def test_levels_are_matched_by_name_after_saving(model, tmp_path):
    model.save(tmp_path / "model.npz")
    table = patients(20, seed=1)
    recoded = table.astype({"pain": str, "ward": pd.CategoricalDtype(["west", "isolation", "east", "roof"])})
    assert_array_equal(load(tmp_path / "model.npz").score_samples(recoded), model.score_samples(table))
    with pytest.warns(UserWarning, match="'ward' holds 'roof'"):
        assert_array_equal(model.transform(table.assign(ward="roof")), model.transform(table.assign(ward=None)))
    with pytest.raises(ValueError, match="same order"):
        model.transform(table[table.columns[::-1]])


def test_large_counts_are_cut_into_ranges_in_dense_and_sparse_rows():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.where(rng.random((400, 1)) < 0.3, 20, 0.3), (400, 4))
    dense, stored = (CauseModel(0, 2, random_state=0).fit(X) for X in (counts, sparse.csr_array(counts)))
    assert_array_equal(dense.backgrounds_, stored.backgrounds_)
    assert dense.outcome_names_[0] == "column 1 = 0" and dense.outcome_names_[5].endswith("or more")
    assert dense.impute([[500, 19, 22, np.nan]])[0] == pytest.approx([500, 19, 22, 20], abs=1.5)


def test_a_column_with_one_level_changes_nothing():
    table = patients(100)
    model = CauseModel(0, 1).fit(table.assign(site="Leeds"))
    assert model.score(table.assign(site="Leeds")) == pytest.approx(CauseModel(0, 1).fit(table).score(table), abs=1e-4)
    assert set(model.impute(table.assign(site=None))["site"]) == {"Leeds"}


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1.7, 1.8] * 100, "'x' holds the value 1.7"),
        ([-1, 3] * 100, "'x' holds the value -1"),
        (list(map(hex, range(200))), "200 different"),
    ],
)
def test_measurements_and_names_are_refused_by_column(column, message):
    with pytest.raises(ValueError, match=message):
        CauseModel().fit(patients(200).assign(x=column))


def test_long_questions_lose_what_they_share_and_keep_their_end():
    pies, cakes = (
        "Which kind of pie do you serve? Select all that apply. - ",
        "Which cakes do you serve? Select all that apply. - ",
    )
    names = np.array(["Age", pies + "Apple", pies + "None", cakes + "Carrot", cakes + "None"], dtype=object)
    assert shortened(names).tolist() == ["Age", "Apple", "kind of pie… None", "Carrot", "cakes do you… None"]
