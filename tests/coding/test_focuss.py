import numpy as np
import pytest
from numpy.testing import assert_allclose

from sparsight import SparseDictionary, sparse_encode
from tests.coding import naive


@pytest.mark.parametrize(("n_features", "n_atoms"), [(20, 30), (37, 130), (18, 9)])
@pytest.mark.parametrize("p", [0.5, 1.0, 0.7])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_equals_the_papers_iteration(n_features, n_atoms, p, positive, gaps):
    atoms, signals = naive.planted(n_features, n_atoms, 20, (3, 5), seed=0)
    random = np.random.default_rng(1)
    signals += random.normal(0, 0.02, signals.shape)  # or the start would hold zeros that only rounding revives
    signals[random.random(signals.shape) < gaps] = np.nan
    atoms /= np.sqrt(n_atoms)
    expected = np.array([naive.focuss(y.astype(float), atoms.T, p, 5e-3, positive) for y in signals])
    for dtype in (np.float32, np.float64):
        codes = sparse_encode(signals.astype(dtype), atoms, method="focuss", p=p, lambda_max=5e-3, positive=positive)
        errors = np.abs(codes.toarray() - expected).max(axis=1) / np.abs(expected).max()
        assert np.median(errors) < 1e-3
        assert np.mean(errors < 0.02) >= 0.9  # a signal on the border between two minima may go either way


@pytest.mark.parametrize("positive", [False, True])
def test_cndl_equals_the_papers_update(positive):
    _, signals = naive.planted(10, 14, 60, (3, 3), seed=0)
    start = naive.unit(np.random.default_rng(1).normal(size=(14, 10)))
    expected = naive.cndl(signals.astype(float), start.T / np.sqrt(14), 3, 2e-3, 0.1, positive, n_epochs=3)
    model = SparseDictionary(
        n_nonzero=3, positive=positive, method="focuss", dict_init=start, max_iter=3, lambda_max=2e-3, learning_rate=0.1
    )
    assert np.abs(start - naive.unit(expected.T)).max() > 0.05
    assert_allclose(model.fit(signals.astype(float)).components_, naive.unit(expected.T), atol=1e-3)


def test_a_stated_sparsity_finds_planted_codes():
    atoms, signals = naive.planted(64, 128, 100, (4, 4), seed=0)
    codes = sparse_encode(signals, atoms, method="focuss", n_nonzero=8)
    assert np.diff(codes.indptr).max() <= 8
    assert np.median(np.abs(signals - codes @ atoms).max(axis=1)) < 1e-4


def test_a_higher_penalty_gives_sparser_codes():
    atoms, signals = naive.planted(20, 30, 100, (7, 7), seed=0)
    counts = [sparse_encode(signals, atoms, method="focuss", penalty=value).nnz for value in (0.001, 0.03, 1, 1000)]
    assert counts[0] > counts[1] > counts[2] > counts[3] == 0


def test_clipping_that_drives_lambda_to_zero_stays_finite():
    dictionary = np.abs(np.random.default_rng(0).normal(size=(40, 12)))
    signals = np.random.default_rng(1).normal(size=(200, 12)).astype(np.float32) - 1
    assert np.isfinite(sparse_encode(signals, dictionary, method="focuss", positive=True, lambda_max=0.0).data).all()


def test_equal_coefficients_do_not_crowd_out_a_larger_one():
    codes = sparse_encode([[1.0, 1.0, 1.0, 3.0]], np.eye(4), method="focuss", n_nonzero=2, lambda_max=1e-3)
    assert_allclose(codes.toarray(), [[1, 0, 0, 3]], atol=1e-6)


@pytest.mark.parametrize(("noise", "positive"), [(0, False), (0, True), (0.01, False)])
@pytest.mark.parametrize("count", [4, 8])
def test_the_defaults_recover_planted_codes_as_the_greedy_method_does(count, noise, positive):
    random = np.random.default_rng(0)
    atoms = naive.unit(random.normal(size=(256, 64)))
    truth = random.normal(size=(100, 256)) * (random.random((100, 256)).argsort(axis=1) < count)
    signals = (np.abs(truth) if positive else truth) @ atoms + noise * random.normal(size=(100, 64))

    def recovered(**settings):
        codes = sparse_encode(signals, atoms, n_nonzero=count, positive=positive, **settings).toarray()
        return ((codes != 0) == (truth != 0)).all(axis=1).sum()

    assert recovered(method="focuss") >= recovered() - 2 > recovered(method="focuss", focuss_steps=15)
