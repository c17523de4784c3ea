"""The kernel of `CauseModel` beside enumeration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Packer
from sparsight.causes.grouped.em import GroupedLearner
from sparsight.causes.grouped.inference import Sampler
from tests.causes import naive

seeds, rules = st.integers(0, 2**32 - 1), st.sampled_from(["max", "or"])


def problem(seed, n_causes, n_groups, n_columns, rule, n_rows=6):
    rng = np.random.default_rng(seed)
    mixture = naive.random_mixture(rng, n_causes, n_groups, n_columns, rule)
    rows = naive.cause_model_with(mixture).sample(n_rows, random_state=0).astype(float)
    return mixture, np.where(rng.random(rows.shape) < 0.15, np.nan, rows)


@given(seeds, st.integers(0, 5), st.integers(1, 20), st.integers(1, 25), rules)
def test_small_models_are_exact(seed, n_causes, n_groups, n_columns, rule):
    mixture, rows = problem(seed, n_causes, n_groups, n_columns, rule)
    model, (groups, states, _, chances) = naive.cause_model_with(mixture), naive.mixture_states(mixture)
    scores, shares = naive.mixture_posterior(mixture, rows)
    assert_allclose(model.score_samples(rows), scores, atol=2e-3)
    assert_allclose(model.transform(rows), shares @ states, atol=2e-3)
    assert_allclose(model.predict_proba(rows), shares @ np.eye(n_groups)[groups], atol=2e-3)
    assert_allclose(model.impute(rows), np.where(np.isnan(rows), shares @ chances, rows), atol=2e-3)
    hidden = np.where(np.arange(n_columns) == 0, np.nan, rows)
    assert_allclose(
        model.predict_cells(rows)[:, 0], naive.mixture_posterior(mixture, hidden)[1] @ chances[:, 0], atol=2e-3
    )


@given(seeds, st.integers(0, 3), st.integers(1, 8), rules)
def test_statistics_are_those_of_enumeration(seed, n_causes, n_groups, rule):
    mixture, rows = problem(seed, n_causes, n_groups, 12, rule)
    statistics = GroupedLearner(6.0, 4.0).expect(Runner(1), Packer()(rows), mixture).statistics
    counts = np.vstack(
        [mixture.components > (mixture.backgrounds.max(axis=0) if rule == "max" else 0), mixture.backgrounds > 0]
    )
    for found, expected in zip(statistics[2:], naive.mixture_credit(mixture, rows), strict=True):
        assert_allclose(found[counts], expected[counts], atol=3e-3)


@pytest.mark.parametrize("rule", ["max", "or"])
@pytest.mark.parametrize(("n_causes", "n_groups"), [(13, 1), (9, 24)])
def test_draws_keep_the_mass_of_a_diffuse_posterior(rule, n_causes, n_groups):
    mixture, rows = problem(1, n_causes, n_groups, 20, rule, n_rows=100)
    mixture = mixture._replace(components=mixture.components / 2)
    model, (scores, shares) = naive.cause_model_with(mixture), naive.mixture_posterior(mixture, rows)
    assert np.median(shares.max(axis=1)) < 0.1
    assert abs(np.mean(model.score_samples(rows) - scores)) < 0.01
    assert np.abs(model.transform(rows) - shares @ naive.mixture_states(mixture)[1]).mean() < 0.02


@pytest.mark.parametrize("rule", ["max", "or"])
def test_the_estimate_of_a_probability_is_unbiased(rule):
    mixture, rows = problem(2, 8, 20, 20, rule, n_rows=10)
    cells, exact = Packer()(rows), naive.mixture_posterior(mixture, rows)[0]
    errors = np.array([Sampler.of(mixture, 16, 5.0, seed).infer(cells).scores - exact for seed in range(500)])
    assert errors.std() > 0.05 and errors.mean() < 0
    assert np.exp(errors).mean() == pytest.approx(1, abs=0.025)


@pytest.mark.parametrize("rule", ["max", "or"])
def test_products_over_thousands_of_cells_neither_overflow_nor_vanish(rule):
    mixture, rows = problem(3, 7, 2, 3000, rule)
    scores = naive.cause_model_with(mixture, n_draws=32).score_samples(rows)
    assert_allclose(scores, naive.mixture_posterior(mixture, rows)[0], atol=0.1)


def test_a_rows_draws_depend_on_neither_the_other_rows_nor_the_threads():
    mixture, rows = problem(4, 14, 3, 20, "or", n_rows=2000)
    one, two = (naive.cause_model_with(mixture, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(one.score_samples(rows), two.score_samples(rows[::-1])[::-1])
    assert_array_equal(one.transform(rows)[7], one.transform(rows[7:8])[0])
