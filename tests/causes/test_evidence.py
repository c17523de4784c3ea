"""Held-out gains, the bootstrap, associations and names."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit
from sklearn.base import clone

from sparsight import BinaryMaximalCauses, CauseModel, load
from sparsight.causes.cells import Packer
from sparsight.causes.evidence.association import associations
from sparsight.causes.folds import make_folds
from sparsight.datasets import make_causes
from sparsight.report.sorted_rows import sort_rows

TABLE = make_causes(600, 2, rule="max", n_columns=24, random_state=3)


@pytest.fixture(scope="module", params=[BinaryMaximalCauses(3), CauseModel(3, 1, "max")], ids=["paper's", "grouped"])
def model(request):
    """It has one cause too many."""
    return request.param.set_params(random_state=0).fit(TABLE.rows).bootstrap(TABLE.rows, 12)


def true_causes(model):
    return np.corrcoef(TABLE.causes.T, model.transform(TABLE.rows).T)[:2, 2:].argmax(axis=1)


def test_true_causes_are_stable_and_the_spare_one_is_not(model):
    real, spare = model.causes_.loc[true_causes(model)], model.causes_.drop(true_causes(model)).iloc[0]
    assert set(real["verdict"]) == {"stable"} and real["gain"].min() > 0.3
    assert spare["verdict"] == "could be noise"


@pytest.mark.parametrize("estimator", [BinaryMaximalCauses(2), CauseModel(2, 1, "or")])
def test_causes_found_in_noise_have_no_gain_and_little_stability(estimator):
    noise = np.random.default_rng(0).permuted(TABLE.rows, axis=0)
    causes = estimator.set_params(random_state=0).fit(noise).bootstrap(noise, 10).causes_
    assert set(causes["verdict"]) == {"could be noise"} and causes["stability"].max() < 0.8


def test_intervals_hold_the_truth_and_are_about_as_wide_as_counting_allows(model):
    model = clone(model).set_params(n_components=2).fit(TABLE.rows).bootstrap(TABLE.rows, 12)
    real, (low, high) = model.causes_.loc[true_causes(model)], model.components_interval_[:, true_causes(model)]
    assert np.all((real["prevalence_low"] < TABLE.priors) & (TABLE.priors < real["prevalence_high"]))
    assert (real["prevalence_high"] - real["prevalence_low"]).between(0.05, 0.14).all()
    assert np.mean(((low < TABLE.components) & (TABLE.components < high))[TABLE.components > 0]) > 0.8
    summary = model.summary()
    assert (summary["low"] <= summary["probability"]).all() and (summary["probability"] <= summary["high"]).all()


def test_evidence_and_names_are_saved_and_threads_change_nothing(model, tmp_path):
    model.save(tmp_path / "model.npz")
    load(tmp_path / "model.npz").rename({1: "flu"}).rename({"flu": "influenza"}).save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.causes_["name"].tolist() == [model.causes_["name"][0], "influenza", model.causes_["name"][2]]
    assert_frame_equal(loaded.rename({"cause_1": None}).summary(), model.summary())
    assert_frame_equal(loaded.baselines_, model.baselines_)
    assert_frame_equal(*(loaded.set_params(n_jobs=n_jobs).bootstrap(TABLE.rows, 2).causes_ for n_jobs in (1, 2)))


def test_sorted_rows_keep_cells_and_labels_together(model):
    table = sort_rows(model, TABLE.rows, {"row": np.arange(600)})
    columns = [int(name.removeprefix("column ")) - 1 for name in table.feature_names]
    assert_allclose(table.cells.T, TABLE.rows[table.labels["row"]][:, columns])
    assert np.all(np.diff((table.memberships[0] > 0.5).astype(int)) <= 0)


@pytest.mark.parametrize("weights", [np.ones(50), np.arange(50) % 4, np.linspace(0.5, 3, 50)])
def test_folds_hold_each_row_out_once(weights):
    folds = make_folds(Packer()(np.eye(50)).reweighted(weights))

    def totals(cells):
        return cells.weights @ cells.matrices()[0]

    assert_allclose(sum(totals(fold.held_out) for fold in folds), weights)
    assert_allclose(totals(folds[0].training) + totals(folds[0].held_out), weights)
    if weights[0] == 0.5:  # such weights are not copies, and a row on both sides would leak
        assert not np.any(totals(folds[0].training) * totals(folds[0].held_out))


def doubtful_chances(rng, has_cause, separation):
    signal = rng.normal(separation * has_cause)
    return expit(logit(has_cause.mean()) + separation * signal - separation**2 / 2)[:, None]


def test_with_certain_assignments_it_is_logistic_regression():
    rng = np.random.default_rng(0)
    covariates = pd.DataFrame({"age": rng.normal(size=2000), "sex": rng.choice(["f", "m"], 2000)})
    design = np.column_stack([np.ones(2000), covariates["age"], covariates["sex"] == "m"])
    has_cause = rng.random(2000) < expit(design @ [-1, 0.7, 0.5])
    found = associations(has_cause[:, None] * 1.0, has_cause.mean(keepdims=True), covariates, ["age"]).iloc[0]
    expected = sm.Logit(has_cause, design).fit(disp=0)
    assert found["level"] == "m" and found["p_value"] == pytest.approx(expected.pvalues[2], rel=0.2)
    assert_allclose(found[["low", "high"]].astype(float), expected.conf_int()[2], atol=0.002)


def test_doubtful_assignments_widen_the_interval_and_do_not_shrink_the_effect():
    rng = np.random.default_rng(0)
    age = rng.normal(size=20_000)
    has_cause = rng.random(20_000) < expit(age - 1)
    chances = doubtful_chances(rng, has_cause, 1.2)
    found = associations(chances, has_cause.mean(keepdims=True), pd.DataFrame({"age": age}), []).iloc[0]
    assert found["low"] < 1 < found["high"] < 1.2
    assert sm.Logit(chances[:, 0] > 0.5, sm.add_constant(age)).fit(disp=0).params[1] < 0.5


def test_unrelated_covariates_pass_as_often_as_they_should_and_confounders_are_removed():
    rng = np.random.default_rng(1)
    age = rng.normal(size=500)
    has_cause = rng.random(500) < expit(2 * age - 1)
    chances, prior = doubtful_chances(rng, has_cause, 3), has_cause.mean(keepdims=True)
    unrelated = associations(chances, prior, pd.DataFrame(rng.random((500, 300)) < 0.2), [])
    assert 0.02 < np.mean(unrelated["p_value"] < 0.05) < 0.08 and unrelated["q_value"].min() > 0.05
    covariates = pd.DataFrame({"age": age, "grey": np.where(np.arange(500) < 20, np.nan, age + rng.normal(size=500))})
    alone, adjusted = (associations(chances, prior, covariates, names).iloc[-1] for names in ([], ["age"]))
    assert alone["p_value"] < 1e-6 and adjusted["p_value"] > 0.01 and adjusted["n_rows"] == 480


def test_covariates_are_matched_by_index():
    frame = pd.DataFrame(TABLE.rows, index=np.arange(600) + 50).add_prefix("c")
    model, label = BinaryMaximalCauses(2, random_state=0).fit(frame), pd.Series(TABLE.causes[:, 0], frame.index)
    assert_frame_equal(model.associate(frame, label[::-1]), model.associate(frame, label.to_numpy()))
    with pytest.raises(ValueError, match="599 rows of covariates"):
        model.associate(frame, {"ill": label.to_numpy()[1:]})
