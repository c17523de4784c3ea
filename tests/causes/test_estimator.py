import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsight import BinaryMaximalCauses
from sparsight.datasets.bars import make_bars
from tests.causes import naive

ROWS, BARS = make_bars(600, "noisy", 0)
NAMES = [f"pixel {index}" for index in range(25)]


@pytest.fixture(scope="module")
def model():
    return BinaryMaximalCauses(10, random_state=0).fit(ROWS)


def with_gaps(rows, share=0.2):
    return np.where(np.random.default_rng(0).random(rows.shape) < share, np.nan, rows)


@parametrize_with_checks([BinaryMaximalCauses(3, threshold=0.5, max_iter=5)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_prefers_the_true_number_of_causes():
    search = GridSearchCV(BinaryMaximalCauses(random_state=0), {"n_components": [2, 10]}, cv=2).fit(ROWS)
    assert search.best_params_ == {"n_components": 10}


def test_causes_feed_a_classifier_in_a_pipeline():
    has_first_bar = ROWS[:, BARS[0] > 0].sum(axis=1) >= 4
    pipeline = make_pipeline(BinaryMaximalCauses(10, random_state=0), LogisticRegression())
    assert pipeline.fit(ROWS[:400], has_first_bar[:400]).score(ROWS[400:], has_first_bar[400:]) > 0.9


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.coo_matrix, np.asfortranarray, np.ndarray.tolist])
def test_every_container_gives_the_same_model(convert):
    rows = with_gaps(ROWS[:100])
    expected, model = (BinaryMaximalCauses(3, random_state=0).fit(X) for X in (rows, convert(rows)))
    assert_array_equal(model.components_, expected.components_)
    assert_array_equal(model.transform(convert(rows)), expected.transform(rows))


def test_a_rows_result_does_not_depend_on_its_batch(model):
    rows = with_gaps(ROWS[:30])
    for method in (model.transform, model.score_samples, model.impute):
        assert_array_equal(method(rows), np.concatenate([method(row[None]) for row in rows]))


def test_data_frames_keep_their_names():
    frame = pd.DataFrame(with_gaps(ROWS), columns=NAMES, index=np.arange(600) + 7).astype("boolean")
    model = BinaryMaximalCauses(10, random_state=0).set_output(transform="pandas").fit(frame)
    assert list(model.transform(frame).columns[:2]) == ["cause_0", "cause_1"]
    filled = model.impute(frame)
    assert filled.index.equals(frame.index) and list(filled.columns) == NAMES and filled.notna().all(axis=None)
    assert set(model.summary()["feature"]) <= set(NAMES)
    with pytest.raises(ValueError, match="same order"):
        model.transform(frame[NAMES[::-1]])


def test_imputing_beats_column_means_and_keeps_sparse_rows_sparse(model):
    truth = make_bars(300, "noisy", 1)[0]
    rows = with_gaps(truth)
    filled, is_hidden = model.impute(rows), np.isnan(rows)
    assert np.mean((filled - truth)[is_hidden] ** 2) < 0.5 * np.mean((ROWS.mean(axis=0) - truth)[is_hidden] ** 2)
    assert_array_equal(model.impute(sparse.csr_array(rows)).toarray(), filled)


def test_a_stray_cell_is_odd_and_a_gap_in_a_bar_is_recommended(model):
    stray, gap = BARS[:2].astype(float)
    stray[18], gap[7] = 1, 0
    assert model.odd_cells([stray]).columns[0, 0] == 18
    assert model.score_samples([stray]) < model.score_samples(BARS[:1]) - 2
    columns, probabilities = model.recommend([gap], 2)
    assert columns[0, 0] == 7 and probabilities[0, 0] > 0.8 > 0.1 > probabilities[0, 1]


def test_ranked_cells_are_padded_where_a_row_has_too_few(model):
    assert_array_equal(model.recommend(np.ones((1, 25)), 2).columns, [[-1, -1]])
    assert np.isnan(model.odd_cells(np.full((1, 25), np.nan)).probabilities).all()


def test_inverse_transform_is_the_expected_maximum():
    parameters = naive.random_parameters(np.random.default_rng(0), 4, 9)
    model, states = naive.model_with(parameters), naive.all_states(4)
    chances = naive.cell_chances(parameters, states)
    assert_allclose(model.inverse_transform(states), chances)
    means = np.where(states, parameters.priors, 1 - parameters.priors).prod(axis=1) @ chances
    assert_allclose(model.inverse_transform([parameters.priors])[0], means)
    assert_allclose(model.sample(20_000, random_state=0).mean(axis=0), means, atol=0.015)


def test_the_summary_names_each_bar_with_its_lift(model):
    summary = model.summary(5)
    found = {
        frozenset(int(name.removeprefix("column ")) - 1 for name in group["feature"])
        for _, group in summary.groupby("cause")
    }
    assert found == {frozenset(np.flatnonzero(bar)) for bar in BARS}
    assert summary["lift"].between(2, 3.3).all() and summary["prevalence"].is_monotonic_decreasing


def test_dead_and_duplicate_causes_are_reported(model):
    assert model.redundant_causes() == {}
    parameters = naive.random_parameters(np.random.default_rng(0), 4, 9)
    parameters.components[2], parameters.components[3] = parameters.components[0], parameters.background
    planted = naive.model_with(parameters)
    planted.n_samples_seen_ = 100.0
    assert planted.redundant_causes() == {2: "duplicate of cause 0", 3: "dead"}


@pytest.mark.parametrize(
    "rows",
    [
        np.zeros((5, 4)),
        np.ones((5, 4)),
        np.eye(3),
        [[1, 0, 1]],
        [[0], [1]],
        np.full((3, 2), np.nan),
        sparse.csr_array((4, 3)),
    ],
)
def test_degenerate_tables_work(rows):
    model = BinaryMaximalCauses(12, random_state=0).fit(rows)
    assert np.all(model.score_samples(rows) <= 1e-6)
    chances = model.transform(rows)
    assert np.all((chances >= 0) & (chances <= 1))
    assert_allclose(model.predict_cells(rows), 0.5, atol=0.5)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame({"fever": [0, 1], "age": [1, 37]}), "Column 'age' holds the value 37.*threshold"),
        (pd.DataFrame({"fever": [0, 1], "vote": ["y", "n"]}), "Column 'vote' holds the value 'y'"),
        (sparse.csr_array([[0, 0, -1]]), "Column 2 holds the value -1"),
        ([[0, np.inf]], "Column 1 holds the value inf"),
    ],
)
def test_other_values_are_refused_by_column(rows, message):
    with pytest.raises(ValueError, match=message):
        BinaryMaximalCauses().fit(rows)


def test_a_threshold_makes_any_numbers_binary(model):
    grey = BinaryMaximalCauses(10, threshold=127, random_state=0).fit(ROWS * 200 + 20)
    assert_array_equal(grey.components_, model.components_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 40, "n_candidates": 30}, "at most 16"),
        ({"n_components": 10**9}, "exceed the limit"),
        ({"n_components": 2000}, "exceed the limit of 20,000,000 weights"),
        ({"n_components": 0}, "n_components"),
        ({"rho": (1, 2, 3)}, "rho must be"),
        ({"rho": (2, 1e9)}, "rho must be"),
        ({"threshold": -1}, "negative threshold"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        BinaryMaximalCauses(**settings).fit(sparse.eye_array(3, 20_000))
