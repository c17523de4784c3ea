import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from sparsight._core.compute.runner import Runner
from sparsight.causes.truncated.em import expect
from sparsight.causes.truncated.inference import Truncation
from sparsight.causes.truncated.tables import MIN_COLUMNS_TO_MERGE, make_tables
from tests.causes import naive

seeds = st.integers(0, 2**32 - 1)


def problem(seed, n_causes, n_columns, n_rows=5, missing=0.2, density=0.5):
    rng = np.random.default_rng(seed)
    parameters = naive.random_parameters(rng, n_causes, n_columns, density)
    return parameters, naive.random_rows(rng, parameters, n_rows, missing)


def check_statistics(parameters, rows, n_candidates, rho):
    hits, trials = np.zeros((2, len(parameters.priors) + 1, rows.shape[1]))
    for row in rows:
        states, _ = naive.choose_states(parameters, row, n_candidates, climb=True)
        credit = naive.credit(parameters, states, naive.posterior(parameters, row, states)[1], rho)
        hits += credit * (row == 1)
        trials += credit * ~np.isnan(row)
    statistics = expect(Runner(1), rows, parameters, Truncation(n_candidates), rho=rho).statistics
    assert_allclose(statistics.hits, hits, atol=2e-4)
    assert_allclose(statistics.trials, trials, atol=2e-4)


@given(seeds, st.integers(1, 8), st.integers(1, 40))
def test_with_every_cause_a_candidate_inference_is_exact(seed, n_causes, n_columns):
    parameters, rows = problem(seed, n_causes, n_columns)
    model, states = naive.model_with(parameters), naive.all_states(n_causes)
    scores, shares = map(np.array, zip(*(naive.posterior(parameters, row, states) for row in rows), strict=True))
    assert_allclose(model.score_samples(rows), scores, atol=1e-4)
    assert_allclose(model.transform(rows), shares @ states, atol=1e-5)
    assert_array_equal(model.assign(rows), states[shares.argmax(axis=1)])


@given(seeds, st.integers(1, 6), st.integers(1, 20))
def test_each_cell_is_predicted_from_the_others(seed, n_causes, n_columns):
    parameters, rows = problem(seed, n_causes, n_columns, n_rows=3)
    expected = np.array([[naive.predict_cell(parameters, row, column) for column in range(n_columns)] for row in rows])
    model = naive.model_with(parameters)
    assert_allclose(model.predict_cells(rows), expected, atol=1e-5)
    assert_allclose(model.impute(rows), np.where(np.isnan(rows), expected, rows), atol=1e-5)


@given(seeds, st.sampled_from([5, 12, 40]), st.integers(1, 5), st.sampled_from(["climb", "rank"]))
def test_the_search_sums_the_states_that_a_plain_one_does(seed, n_causes, n_candidates, search):
    parameters, rows = problem(seed, n_causes, 70, n_rows=3, density=0.15)
    model = naive.model_with(parameters, n_candidates=n_candidates, search=search)
    for row, score in zip(rows, model.score_samples(rows), strict=True):
        states = np.vstack(naive.choose_states(parameters, row, n_candidates, search == "climb"))
        assert score == pytest.approx(logsumexp(naive.log_joint(parameters, row, states)), abs=1e-3)


@given(seeds, st.integers(1, 9))
def test_the_score_is_a_lower_bound(seed, n_candidates):
    parameters, rows = problem(seed, 10, 15)
    exact = [naive.posterior(parameters, row, naive.all_states(10))[0] for row in rows]
    assert np.all(naive.model_with(parameters, n_candidates=n_candidates).score_samples(rows) <= np.add(exact, 1e-4))


@given(seeds, st.integers(1, 9), st.sampled_from([3, 8]), st.sampled_from([np.inf, 1.0, 4.0, 40.0]))
def test_statistics_follow_the_papers_m_step(seed, n_causes, n_candidates, rho):
    check_statistics(*problem(seed, n_causes, 30), n_candidates, rho)


def test_ranking_does_not_switch_on_every_cause_that_would_help_alone():
    parameters, rows = problem(3, 20, 40, n_rows=20, missing=0)
    chances = naive.model_with(parameters, n_candidates=3, search="rank").transform(rows)
    assert chances.min() >= 0 and chances.sum(axis=1).max() <= 4


def test_causes_with_equal_weights_share_no_slot_twice():
    parameters, rows = problem(0, 5, 12)
    parameters.components[1:] = np.where(parameters.components[1:] > 0.22, 0.9, parameters.background)
    exact = [naive.posterior(parameters, row, naive.all_states(5))[0] for row in rows]
    model = naive.model_with(parameters)
    assert_allclose(model.score_samples(rows), exact, atol=1e-4)
    assert_allclose(model.predict_cells(rows)[0], [naive.predict_cell(parameters, rows[0], d) for d in range(12)], 1e-5)


def test_merging_the_columns_of_a_wide_table_changes_nothing():
    parameters, rows = problem(1, 5, MIN_COLUMNS_TO_MERGE + 3, n_rows=3, missing=0.97, density=0.15)
    assert make_tables(parameters).by_cause.shape[1] < 150
    model = naive.model_with(parameters)
    exact = [naive.posterior(parameters, row, naive.all_states(5))[0] for row in rows]
    assert_allclose(model.score_samples(rows), exact, atol=1e-3)
    assert_allclose(
        model.predict_cells(rows)[0, :200], [naive.predict_cell(parameters, rows[0], d) for d in range(200)], 1e-3
    )
    check_statistics(parameters, rows, 8, np.inf)


def test_usefulness_is_the_likelihood_lost_without_a_cause():
    parameters, rows = problem(2, 4, 12, n_rows=20)
    without = parameters._replace(components=parameters.components[1:], priors=parameters.priors[1:])
    lost = naive.model_with(parameters).score(rows) - naive.model_with(without).score(rows)
    assert expect(Runner(1), rows, parameters, Truncation(8)).usefulness[0] == pytest.approx(lost, abs=1e-4)
