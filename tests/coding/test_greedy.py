import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sparsight import sparse_encode
from tests.coding import naive

RULES = [{"n_nonzero": 1}, {"n_nonzero": 7}, {"penalty": 0.1}, {"max_error": 1.0}, {"n_nonzero": 4, "penalty": 0.5}]


@pytest.mark.parametrize("gaps", [0, 0.25])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_equals_the_textbook_coder(rule, positive, gaps):
    random = np.random.default_rng(0)
    dictionary = (random.normal(size=(21, 17)) + 0.5) * random.uniform(0.1, 10, (21, 1))
    signals = np.where(random.random((12, 17)) < gaps, np.nan, random.normal(size=(12, 17)) + 0.5)
    expected = [naive.forward_selection(signal, dictionary, positive=positive, **rule) for signal in signals]
    for dtype, tolerance in ((np.float64, 1e-9), (np.float32, 2e-3)):
        codes = sparse_encode(signals.astype(dtype), dictionary, positive=positive, **rule)
        assert codes.dtype == dtype
        assert_allclose(codes.toarray(), expected, atol=tolerance)


def test_an_atom_that_turns_negative_is_replaced():
    dictionary = np.array([[1, 1, 0.3, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    codes = sparse_encode([[1, 1, -0.1, 0.01]], dictionary, n_nonzero=3, positive=True)
    assert_allclose(codes.toarray(), [[0, 1, 1, 0.01]])


def test_stops_when_the_signal_is_explained():
    atoms, signals = naive.planted(64, 100, 200, (3, 3), seed=0)
    assert set(np.diff(sparse_encode(signals, atoms, n_nonzero=20).indptr)) == {3}


def test_weak_signals_get_no_atoms_among_strong_ones():
    atoms, signals = naive.planted(16, 24, 100, (2, 2), seed=0)
    signals[::3] *= 1e-3
    codes = sparse_encode(signals, atoms, max_error=1e-3)
    assert codes[::3].nnz == 0
    assert ((signals - codes @ atoms) ** 2).sum(axis=1).max() < 1.1e-3


@given(st.integers(1, 40), st.integers(1, 70), st.integers(1, 40), st.booleans(), st.integers(0, 1000))
def test_any_shape_gives_a_least_squares_fit_on_its_support(n_features, n_atoms, n_nonzero, positive, seed):
    random = np.random.default_rng(seed)
    dictionary, signals = random.normal(size=(n_atoms, n_features)), random.normal(size=(31, n_features))
    codes = sparse_encode(signals, dictionary, n_nonzero=n_nonzero, positive=positive)
    assert isinstance(codes, sparse.csr_array)
    assert codes.has_canonical_format
    assert np.diff(codes.indptr).max() <= min(n_nonzero, n_features)
    assert (codes.data > 0).all() or not positive
    assert_allclose(((signals - codes @ dictionary) @ dictionary.T)[codes.nonzero()], 0, atol=1e-6)


def test_works_without_a_gram_matrix(monkeypatch):
    atoms, signals = naive.planted(20, 50, 100, (4, 4), seed=1)
    with_gram = sparse_encode(signals, atoms, n_nonzero=4)
    monkeypatch.setattr("sparsight.coding.atoms.MAX_GRAM_BYTES", 0)
    assert_array_equal(2 * sparse_encode(signals, 2 * atoms, n_nonzero=4).toarray(), with_gram.toarray())


def test_long_codes_over_many_atoms_equal_the_slow_twins():
    random = np.random.default_rng(0)
    dictionary, signals = naive.unit(random.normal(size=(1100, 20))), random.normal(size=(100, 20))
    codes = sparse_encode(signals, dictionary, n_nonzero=14).toarray()
    for signal, code in zip(signals[-2:], codes[-2:], strict=True):
        np.testing.assert_allclose(code, naive.forward_selection(signal, dictionary, 14), atol=1e-8)
