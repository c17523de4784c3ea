import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsight import SparseDictionary, load, sparse_encode
from sparsight._core.persist.archive import read_archive, write_archive
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.coding.atoms import Atoms
from sparsight.coding.greedy import GreedyCoder
from sparsight.coding.residuals import code_and_sum
from tests.coding import naive
from tests.saved_models import VERSION_1

FIXTURE = VERSION_1["dictionary"]
TRUTH, SIGNALS = naive.planted(20, 30, 1500, (3, 3), seed=0)
both_methods = pytest.mark.parametrize("method", ["greedy", "focuss"])


def make(**settings):
    return SparseDictionary(**{"n_components": 30, "n_nonzero": 3, "random_state": 0, "n_jobs": 1, **settings})


@parametrize_with_checks([SparseDictionary(max_iter=2), SparseDictionary(max_iter=2, method="focuss", positive=True)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


def test_residual_sums_equal_their_definitions():
    signals = np.where(np.random.default_rng(0).random((50, 20)) < 0.2, np.nan, SIGNALS[:50].astype(float) + 0.1)
    sums = code_and_sum(signals, GreedyCoder(4), Atoms(TRUTH), shrinkage=0.5)
    codes = sparse_encode(signals, TRUTH, n_nonzero=4).toarray()
    shrunk = np.sign(codes) * np.maximum(np.abs(codes) - 0.5 * np.sqrt((codes**2).sum(axis=1, keepdims=True) / 4), 0)
    assert_allclose(sums.pull, shrunk.T @ np.nan_to_num(signals - shrunk @ TRUTH), atol=1e-10)
    assert_allclose(sums.energy, (shrunk**2).sum(axis=0))
    assert_allclose(sums.shared_energy, shrunk.T @ shrunk.sum(axis=1))
    assert_array_equal(sums.uses, (codes != 0).sum(axis=0))
    assert sums.mean_squared_error == pytest.approx(np.nanmean((signals - codes @ TRUTH) ** 2))


@both_methods
def test_finds_a_dense_planted_dictionary(method):
    truth, signals = naive.planted(20, 30, 1000, (7, 7), seed=0)
    model = make(n_nonzero=7, method=method).fit(signals)
    assert naive.atoms_found(truth, model.components_) >= 29
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1, rtol=1e-5)
    assert model.history_[-1] < model.history_[0] / 2
    assert model.usage_.sum() == pytest.approx(7, rel=0.05)


@both_methods
def test_learns_through_missing_values(method):
    damaged = np.where(np.random.default_rng(0).random(SIGNALS.shape) < 0.2, np.nan, SIGNALS)
    assert naive.atoms_found(TRUTH, make(method=method, max_iter=60).fit(damaged).components_) >= 26


@both_methods
def test_learns_atoms_for_non_negative_codes(method):
    random = np.random.default_rng(0)
    signals = (random.random((2000, 30)) < 0.1) * random.uniform(0.5, 1.5, (2000, 30)) @ TRUTH
    model = make(n_nonzero=5, positive=True, method=method, max_iter=50).fit(signals)
    assert ((TRUTH @ model.components_.T).max(axis=1) > 0.99).sum() >= 24  # a local minimum costs a few
    assert (model.transform(signals).data > 0).all()


@both_methods
@pytest.mark.parametrize("scale", [2.0**-80, 2.0**80])
def test_learning_ignores_the_scale_of_the_data(method, scale):
    plain, scaled = (make(method=method, max_iter=3).fit(SIGNALS * factor) for factor in (1, scale))
    assert scaled.score(SIGNALS * scale) / scale**2 == pytest.approx(plain.score(SIGNALS), rel=0.05)


def test_partial_fit_learns_from_small_batches():
    model = make()
    for _ in range(20):
        for batch in np.array_split(SIGNALS, 15):
            model.partial_fit(batch)
    assert naive.atoms_found(TRUTH, model.components_) >= 27


def test_a_good_start_survives_a_tiny_batch():
    model = SparseDictionary(n_nonzero=3, dict_init=5 * TRUTH).partial_fit(SIGNALS[:2])
    assert (np.sum(model.components_ * TRUTH, axis=1) > 0.95).all()


def test_dead_atoms_are_revived():
    model = make(dict_init=np.tile(TRUTH[:3], (10, 1)), positive=True).fit(np.abs(SIGNALS))
    assert model.usage_.min() > 0.002


def test_sorted_rows_learn_as_well():
    by_strongest_atom = SIGNALS[np.argsort(np.abs(SIGNALS @ TRUTH.T).argmax(axis=1))]
    assert naive.atoms_found(TRUTH, make(batch_size=200).fit(by_strongest_atom).components_) >= 28


@both_methods
@pytest.mark.parametrize("signals", [np.zeros((5, 4)), np.ones((1, 4)), np.full((3, 4), np.nan), np.ones((9, 1))])
def test_degenerate_data_gives_unit_atoms(method, signals):
    model = make(n_components=6, method=method, max_iter=3).fit(signals)
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1)
    assert model.score(signals) == pytest.approx(0, abs=1e-9 if method == "greedy" else 1e-2)


@both_methods
def test_threads_and_memory_maps_give_the_same_model(method, tmp_path):
    signals = naive.planted(40, 64, 6000 if method == "greedy" else 1000, (5, 5), seed=0)[1]
    np.save(tmp_path / "rows.npy", signals)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model = make(n_components=200, n_nonzero=10, method=method, max_iter=2, batch_size=3000).fit(signals)
    other = clone(model).set_params(n_jobs=2).fit(mapped)
    assert_array_equal(other.components_, model.components_)
    assert_array_equal(other.transform(mapped).toarray(), model.transform(signals).toarray())
    assert other.score(mapped) == model.score(signals)


def test_a_stream_is_read_only_in_pieces():
    class Stream:
        streamed, shape, dtype, largest = True, (60_000, 20), SIGNALS.dtype, 0

        def __getitem__(self, rows):
            block = SIGNALS[np.arange(self.shape[0])[rows] % len(SIGNALS)]
            self.largest = max(self.largest, len(block))
            return block

    stream = Stream()
    model = make(max_iter=1).fit(stream)
    assert model.transform(stream).shape == (60_000, 30)
    assert model.score(stream) == pytest.approx(model.score(SIGNALS), rel=1e-4)
    assert stream.largest <= 4096


def test_score_is_minus_the_mean_squared_error():
    model = make(max_iter=2).fit(SIGNALS)
    model.components_ = model.components_ * np.arange(1, 31, dtype=np.float32)[:, None]
    errors = SIGNALS - model.inverse_transform(model.transform(SIGNALS))
    assert model.score(SIGNALS) == pytest.approx(-np.mean(errors**2), rel=1e-4)


@both_methods
@pytest.mark.parametrize("resumed_with", [np.random.RandomState(0), np.random.RandomState(1)], ids=["same", "fresh"])
def test_a_killed_fit_resumes_to_the_same_model(method, resumed_with, tmp_path, monkeypatch):
    settings = {"method": method, "max_iter": 6, "batch_size": 500, "reinit_every": 4}
    expected = make(**settings).fit(SIGNALS)
    offer, offers = Checkpoint.offer, []

    def die_at_the_third(checkpoint, state):
        offer(checkpoint, state)
        offers.append(state)
        if len(offers) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("sparsight._core.persist.checkpoint.SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setattr(Checkpoint, "offer", die_at_the_third)
    model = make(**settings, checkpoint=tmp_path / "fit.checkpoint", random_state=np.random.RandomState(0))
    with pytest.raises(KeyboardInterrupt):
        model.fit(SIGNALS)
    model.set_params(random_state=resumed_with).fit(SIGNALS)
    assert_array_equal(model.components_, expected.components_)
    assert_array_equal(model.history_, expected.history_)
    assert len(offers) == len(expected.history_)  # no step was made twice
    assert not (tmp_path / "fit.checkpoint").exists()


@both_methods
def test_a_loaded_model_codes_and_learns_alike(method, tmp_path):
    model = make(method=method, max_iter=2, dict_init=TRUTH).fit(SIGNALS)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert_array_equal(loaded.transform(SIGNALS).toarray(), model.transform(SIGNALS).toarray())
    assert_array_equal(loaded.partial_fit(SIGNALS).components_, model.partial_fit(SIGNALS).components_)


def test_a_model_of_format_1_gives_the_same_codes():
    model = load(FIXTURE)
    codes = model.transform([np.arange(9) - 4.0, np.arange(9) % 3 - 1.0])
    assert model.preprocessing_ == {"patch_size": [3, 3], "channels": 1}
    assert codes.indices.tolist() == [3, 11, 6, 9]
    assert_allclose(codes.data, [-4.2594, -7.2847, 1.3218, 1.3811], atol=1e-3)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("fitted", {"components_": np.ones((12, 8))}),
        ("fitted", {"components_": np.full((12, 9), np.nan)}),
        ("fitted", {"components_": np.ones((12, 9), np.float16)}),
        ("fitted", {"components_": np.ones((0, 9))}),
        ("fitted", {"usage_": np.ones(3)}),
        ("fitted", {"history_": "long"}),
        ("fitted", {"n_features_in_": 9.0}),
        ("fitted", {"_memory": {}}),
        ("fitted", {"preprocessing_": {"patch_size": [3, 4], "channels": 1}}),
        ("fitted", {"preprocessing_": {"patch_size": [-3, -3], "channels": 1}}),
        ("fitted", {"preprocessing_": {"patch_size": [1, 1, 1, 1], "channels": 9}}),
        ("parameters", {"n_nonzero": -1}),
        ("parameters", {"lambda_max": 1.0}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_inconsistent_file_is_refused(part, change, tmp_path):
    content = read_archive(FIXTURE)
    content[part].update(change)
    write_archive(tmp_path / "model.npz", content)
    with pytest.raises(ValueError, match="Cannot load"):
        load(tmp_path / "model.npz")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 10**9}, "limit"),
        ({"dict_init": TRUTH.T}, "dict_init has shape"),
        ({"dict_init": TRUTH * np.nan}, "NaN"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        make(**settings).fit(SIGNALS)


@both_methods
def test_infinity_anywhere_is_refused(method):
    signals = np.tile(SIGNALS, (4, 1))
    signals[4321, 5] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        make(method=method).fit(signals)


def test_columns_in_another_order_are_refused():
    table = pd.DataFrame(SIGNALS).add_prefix("x")
    with pytest.raises(ValueError, match="same order"):
        make(max_iter=1).fit(table).transform(table.iloc[:, ::-1])


@pytest.mark.parametrize("method", ["greedy", "focuss"])
def test_the_learning_curve_is_the_error_on_the_same_rows(method, tmp_path):
    signals = naive.planted(12, 16, 250, (2, 3), seed=0)[1]
    model = SparseDictionary(16, n_nonzero=3, method=method, random_state=0, n_jobs=1)
    model.fit(signals).save(tmp_path / "model.npz")
    saved = load(tmp_path / "model.npz")
    seen, errors = saved.learning_curve_.T
    assert (seen[0], seen[-1], len(seen), saved.converged_) == (0, 250 * model.n_iter_, 11, True)
    assert errors[-1] == pytest.approx(-model.score(signals)) and errors[-1] < errors[0] / 3
    assert not model.set_params(max_iter=2).fit(signals).converged_
    assert not hasattr(model.partial_fit(signals), "converged_")
