import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsight import CauseModel, load
from sparsight._core.persist import checkpoint
from sparsight._core.persist.archive import read_archive, write_archive
from sparsight.causes import training
from sparsight.datasets.planted import make_causes

ROWS = make_causes(600, 3, 2, n_columns=24, random_state=0).rows
MANY = make_causes(6000, 3, 2, n_columns=24, random_state=0).rows


@pytest.fixture(scope="module")
def model():
    return CauseModel(random_state=0).fit(ROWS)


def assert_same(first, second):
    for name in ("components_", "prevalences_", "backgrounds_", "history_"):
        assert_array_equal(getattr(first, name), getattr(second, name))
    assert_array_equal(first.causes_["gain"], second.causes_["gain"])


# These two checks take any estimator with predict_proba for a classifier. Sparse rows have a test of their own below.
NOT_A_CLASSIFIER = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"], "reads classifier_tags"
)


@parametrize_with_checks(
    [CauseModel(threshold=0.5, max_components=1, max_groups=2), CauseModel(1, 2, "or", absence=False, threshold=0.5)],
    expected_failed_checks=lambda _: NOT_A_CLASSIFIER,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("n_causes", "n_groups", "rule"), [(0, 4, "or"), (5, 1, "max"), (4, 3, "or")])
def test_the_planted_rule_and_numbers_are_chosen(n_causes, n_groups, rule):
    model = CauseModel(random_state=0).fit(make_causes(1000, n_causes, n_groups, rule, random_state=0).rows)
    assert (model.n_components_, model.n_groups_, model.rule_) == (n_causes, n_groups, rule)
    assert set(model.causes_["verdict"]) <= {"supported"} and model.converged_


def test_the_choice_stands_beside_simpler_models(model):
    baselines = model.baselines_
    assert list(baselines.index) == ["independent columns", "groups only", "causes only", "this model"]
    assert baselines.loc["this model", "n_components"] == model.n_components_ == 3
    assert baselines.loc["independent columns", "behind"] > 10 * baselines.loc["independent columns", "error"] > 0


def test_shuffled_columns_have_no_structure_and_every_method_still_works(tmp_path):
    noise = np.random.default_rng(0).permuted(ROWS, axis=0)
    CauseModel(random_state=0).fit(noise).bootstrap(noise, 3).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert (model.n_components_, model.n_groups_) == (0, 1)
    assert model.transform(noise).shape == model.assign(noise).shape == (600, 0) and not model.predict(noise).any()
    assert (
        model.causes_.empty and model.summary().empty and model.group_summary().empty and not model.redundant_causes()
    )
    assert model.associate(noise, {"age": np.arange(600)}).empty
    for means in (
        model.predict_cells(noise)[0],
        model.inverse_transform(np.empty((1, 0)))[0],
        model.sample(20_000).mean(axis=0),
    ):
        assert_allclose(means, noise.mean(axis=0), atol=0.015)


def test_columns_that_are_mostly_yes_get_causes_of_absence():
    rows = 1 - make_causes(500, 4, 1, n_columns=40, random_state=1).rows
    model = CauseModel(n_groups=1, random_state=0).fit(rows)
    assert model.n_components_ == 4 and len(model.absent_columns_) > 30
    assert model.summary(3)["feature"].str.startswith("not column").all()
    gapped = np.where(np.arange(40) < 3, np.nan, rows[:50])
    assert_allclose(model.impute(gapped)[:, 0], model.predict_cells(gapped)[:, 0], atol=1e-5)
    assert_array_equal(model.impute(gapped)[:, 3:], rows[:50, 3:])
    assert model.sample(3000, random_state=0).mean() == pytest.approx(rows.mean(), abs=0.015)
    columns, chances = model.recommend(rows[:1], 1)
    assert rows[0, columns[0, 0]] == 0 and chances[0, 0] == pytest.approx(
        model.predict_cells(rows[:1])[0, columns[0, 0]]
    )


def test_sparse_rows_threads_and_seeds_give_the_same_model(model):
    assert_same(CauseModel(random_state=1, n_jobs=1).fit(sparse.csr_array(ROWS)), model)


def test_a_memory_map_gives_the_same_model(tmp_path):
    rows = np.vstack([MANY, MANY])
    np.save(tmp_path / "rows.npy", rows)
    settings, weights = {"random_state": 0, "max_iter": 2, "absence": False}, np.arange(len(rows)) % 4
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert_same(*(CauseModel(1, 2, "or", **settings).fit(X, sample_weight=weights) for X in (mapped, rows)))


def test_partial_fit_learns_on_and_drops_what_no_longer_holds():
    model = CauseModel(3, 2, "or", random_state=0).partial_fit(MANY[:200]).rename({0: "first"})
    before = model.score(MANY[5000:])
    assert model.partial_fit(MANY[200:5000]).score(MANY[5000:]) > before + 0.05
    assert model.n_samples_seen_ == 5000 and model.causes_["gain"].isna().all() and model.causes_["name"][0] == "first"
    with pytest.raises(ValueError, match="n_groups has changed"):
        model.set_params(n_groups=3).partial_fit(MANY[:10])


@pytest.mark.parametrize("steps_left", [400, 2])
def test_a_killed_fit_resumes_to_the_same_model(tmp_path, monkeypatch, steps_left):
    settings, absorb, steps = (
        {"max_components": 4, "max_groups": 2, "n_jobs": 1, "random_state": 0},
        training.StepwiseEM._absorb,
        [],
    )

    def counted(*args):
        steps.append(None)
        if len(steps) == last:
            raise KeyboardInterrupt
        absorb(*args)

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setattr(training.StepwiseEM, "_absorb", counted)
    monkeypatch.setattr("sparsight.causes.evidence.gains._MOST_REFIT_PASSES", 0)
    last, path = 0, tmp_path / "fit.checkpoint"
    whole, n_steps = CauseModel(**settings).fit(ROWS[:200]), len(steps)
    last = 2 * n_steps - steps_left
    with pytest.raises(KeyboardInterrupt):
        CauseModel(**settings, checkpoint=path).fit(ROWS[:200])
    assert_same(CauseModel(**settings, checkpoint=path).fit(ROWS[:200]), whole)
    assert len(steps) - last < steps_left + n_steps / 3 and not path.exists()


@pytest.mark.parametrize(
    "rows", [np.zeros((30, 4)), np.ones((30, 4)), np.eye(3), [[1, 0]], [[0], [1]] * 9, np.full((20, 2), np.nan)]
)
@pytest.mark.parametrize("sizes", [("auto", "auto"), (3, 3)])
def test_degenerate_tables_work(rows, sizes):
    model = CauseModel(*sizes, random_state=0).fit(rows).bootstrap(rows, 2)
    assert (model.n_components_, model.n_groups_) == ((0, 1) if "auto" in sizes else sizes)
    assert np.all(model.score_samples(rows) <= 1e-4) and len(model.causes_) == model.n_components_
    assert_allclose(model.predict_cells(rows), 0.5, atol=0.5)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("components_", lambda weights: weights[:, :-1]),
        ("prevalences_", lambda prevalences: prevalences * 0),
        ("backgrounds_", lambda backgrounds: backgrounds[:1]),
        ("group_shares_", lambda shares: shares / 2),
        ("rule_", lambda _: "sum"),
        ("levels_", lambda _: [[0, "category", ["a", "b", "c"], [0, 1, 2]]]),
        ("levels_", lambda _: [[99, "category", ["a", "b"], [0, 1]]]),
        ("absent_columns_", lambda _: np.array([24])),
        ("held_out_", lambda record: record | {"gains": record["gains"][1:]}),
        ("counts_", lambda _: {}),
    ],
)
def test_an_inconsistent_file_is_refused(model, tmp_path, name, damage):
    model.save(tmp_path / "model.npz")
    content = read_archive(tmp_path / "model.npz")
    content["fitted"][name] = damage(content["fitted"][name])
    write_archive(tmp_path / "model.npz", content)
    with pytest.raises(ValueError, match="Cannot load"):
        load(tmp_path / "model.npz")
