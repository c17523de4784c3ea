"""What holds for both methods."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sparsight import sparse_encode
from tests.coding import naive

both_methods = pytest.mark.parametrize("method", ["greedy", "focuss"])


@both_methods
def test_a_code_depends_on_neither_its_batch_nor_the_threads(method):
    atoms, signals = naive.planted(13, 35, 9000, (2, 6), seed=0)
    signals[::7, 3], signals[5::11], signals[2::13], signals[4::17] = np.nan, 0, np.nan, signals[4::17] * 1e20
    settings = {"n_nonzero": 4, "positive": True, "method": method}
    alone = sparse.vstack([sparse_encode(signals[[row]], atoms, **settings) for row in range(60)]).toarray()
    together = sparse_encode(signals, atoms, n_jobs=1, **settings).toarray()
    assert_array_equal(together[:60], alone)
    assert_array_equal(sparse_encode(signals[::-1], atoms, n_jobs=2, **settings).toarray()[::-1], together)


@both_methods
@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 2.0**-100), (np.float32, 1e30), (np.float64, 1e-200)])
def test_scaling_the_data_or_the_atoms_only_scales_the_code(method, dtype, scale):
    atoms, signals = naive.planted(20, 30, 50, (6, 6), seed=0)
    signals, settings = signals.astype(dtype), {"n_nonzero": 3, "method": method}
    expected = sparse_encode(signals, atoms, **settings).toarray()
    assert_allclose(sparse_encode(signals * scale, atoms, **settings).toarray() / scale, expected, rtol=1e-3)
    assert_allclose(sparse_encode(signals, atoms * scale, **settings).toarray() * scale, expected, rtol=1e-3)


@both_methods
@given(
    st.integers(2, 30), st.integers(1, 30), st.sampled_from([np.float32, np.float64]), st.booleans(), st.integers(0, 99)
)
def test_degenerate_dictionaries_give_finite_useful_codes(method, n_features, rank, dtype, positive, seed):
    random = np.random.default_rng(seed)
    atoms = random.normal(size=(20, rank)) @ random.normal(size=(rank, n_features))
    atoms = np.vstack([np.zeros(n_features), atoms, atoms[:5], -3 * atoms[:5], atoms[:5] * (1 + 1e-7)])
    signals = np.vstack([np.zeros(n_features), atoms[7], random.normal(size=(20, n_features))]).astype(dtype)
    codes = sparse_encode(signals, atoms, n_nonzero=n_features, positive=positive, method=method)
    codes.check_format()
    errors, energies = ((signals - codes @ atoms) ** 2).sum(axis=1), (signals**2).sum(axis=1)
    assert codes[[0]].nnz == 0
    assert 0 not in codes.indices
    assert errors[1] <= 1e-3 * energies[1]
    assert (errors <= 1.001 * energies).all()
    if method == "greedy" and not positive and dtype == np.float64:
        best = signals - signals @ np.linalg.pinv(atoms, rtol=1e-9) @ atoms
        assert_allclose(errors, (best**2).sum(axis=1), atol=1e-5)


@both_methods
def test_missing_values_are_filled_in(method):
    atoms, signals = naive.planted(64, 96, 100, (3, 3), seed=0)
    damaged = np.where(np.random.default_rng(0).random(signals.shape) < 0.3, np.nan, signals)
    filled = sparse_encode(damaged, atoms, n_nonzero=6, method=method) @ atoms
    assert np.median(np.abs(filled - signals).max(axis=1)) < 1e-3


def test_takes_any_kind_of_array(tmp_path):
    random = np.random.default_rng(0)
    signals, atoms = random.integers(0, 4, (50, 9)), random.normal(size=(12, 9))
    expected = sparse_encode(signals.astype(float), atoms, n_nonzero=3).toarray()
    np.save(tmp_path / "rows.npy", signals)
    mapped, by_columns = np.load(tmp_path / "rows.npy", mmap_mode="r"), np.asfortranarray(signals, float)
    for form in (signals, signals.tolist(), sparse.coo_array(signals), mapped, by_columns, signals.astype(">f8")):
        assert_array_equal(sparse_encode(form, np.asfortranarray(atoms), n_nonzero=3).toarray(), expected)


def test_a_dictionary_changed_in_place_is_prepared_again():
    atoms = np.eye(3)
    assert sparse_encode([[0, 0, 2.0]], atoms).indices.tolist() == [2]
    atoms[:] = atoms[::-1].copy()
    assert sparse_encode([[0, 0, 2.0]], atoms).indices.tolist() == [0]


def test_results_share_no_memory():
    first, second = (sparse_encode([[1.0, 2.0]], np.eye(2), n_nonzero=2) for _ in range(2))
    first.data[0] = 0
    first.eliminate_zeros()
    assert_array_equal(second.toarray(), [[1, 2]])


def test_several_threads_can_call_at_once():
    problems = [naive.planted(16, 40, 300, (3, 3), seed) for seed in range(6)] * 5

    def solve(problem):
        return sparse_encode(problem[1], problem[0], n_nonzero=3, positive=True, n_jobs=1).toarray()

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(solve, problems)), list(map(solve, problems)))


@pytest.mark.parametrize(
    ("signals", "atoms", "settings", "message"),
    [
        ([[1, np.inf]], np.eye(2), {}, "infinity"),
        ([[np.nan, -np.inf]], np.eye(2), {"method": "focuss"}, "infinity"),
        ([[1, np.inf]], np.eye(2), {"penalty": 1e300}, "infinity"),
        ([[1, 2]], [[1, np.nan]], {}, "dictionary contains NaN"),
        ([[1, 2]], [[1, np.inf]], {}, "dictionary contains NaN or infinity"),
        ([[1, 2]], np.eye(3), {}, "transpose"),
        ([1, 2], np.eye(2), {}, "2D"),
        (np.empty((0, 2)), np.eye(2), {}, "0 sample"),
        ([[1j, 2]], np.eye(2), {}, "Complex"),
        ([[1, 2]], np.eye(2), {"n_nonzero": 0}, "n_nonzero"),
        ([[1, 2]], np.eye(2), {"n_nonzero": 1.5}, "n_nonzero"),
        ([[1, 2]], np.eye(2), {"penalty": np.nan}, "penalty"),
        ([[1, 2]], np.eye(2), {"method": "lasso"}, "method"),
        ([[1, 2]], np.eye(2), {"method": "focuss", "max_error": 1}, "greedy"),
        ([[1, 2]], np.eye(2), {"lambda_max": 1}, "focuss"),
    ],
)
def test_bad_input_is_explained(signals, atoms, settings, message):
    with pytest.raises(ValueError, match=message):
        sparse_encode(signals, atoms, **settings)


@both_methods
def test_a_workspace_over_the_limit_is_refused(method, monkeypatch):
    monkeypatch.setattr("sparsight.coding.codes.MAX_WORKSPACE_BYTES", 10_000)
    with pytest.raises(ValueError, match="limit"):
        sparse_encode(np.ones((1, 100)), np.eye(100), penalty=0.1, method=method)
