import os
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sparsight import BinaryMaximalCauses
from sparsight._core.compute.runner import Runner
from sparsight._core.persist import checkpoint
from sparsight.causes import training
from sparsight.causes.jobs import run_jobs
from sparsight.causes.truncated import em
from sparsight.causes.truncated.tables import make_tables
from sparsight.datasets.bars import bars_found, make_bars
from tests.causes import naive

MANY, BARS = make_bars(5000, "noisy", 0)
QUICK = {"n_components": 10, "random_state": 0, "repair": False, "max_iter": 5}


def assert_same(first, second):
    for name in ("components_", "priors_", "background_", "history_"):
        assert_array_equal(getattr(first, name), getattr(second, name))


def mapped(folder, rows):
    np.save(folder / "rows.npy", rows)
    return np.load(folder / "rows.npy", mmap_mode="r")


@pytest.mark.parametrize("kind", ["plain", "noisy", "overlapping"])
@pytest.mark.parametrize("seed", range(2))
def test_the_defaults_find_every_bar(kind, seed):
    rows, bars = make_bars(1000, kind, seed)
    assert bars_found(BinaryMaximalCauses(len(bars), random_state=seed).fit(rows).components_, bars).all()


def test_repairs_escape_lines_that_explain_every_cell_of_overlapping_bars():
    rows, bars = make_bars(1000, "overlapping", 1010)
    assert bars_found(BinaryMaximalCauses(16, random_state=1010).fit(rows).components_, bars).all()


def test_a_merged_or_partial_bar_does_not_count_as_found():
    partial = BARS[1] * (np.arange(25) != 5)
    assert_array_equal(np.flatnonzero(bars_found(np.array([BARS[0], partial, BARS[2] | BARS[3]]), BARS)), [0])


def test_mini_batches_recover_the_planted_model_from_sorted_rows_with_gaps():
    rows = MANY[np.lexsort(MANY.T)].astype(float)
    rows[np.random.default_rng(0).random(rows.shape) < 0.3] = np.nan
    model = BinaryMaximalCauses(10, random_state=0).fit(rows)
    assert bars_found(model.components_, BARS).all() and model.n_iter_ < 50
    assert_allclose(model.priors_, 0.2, atol=0.03)
    assert_allclose(model.components_[model.components_ > 0.5], 0.9, atol=0.06)
    assert_allclose(model.background_, 0.02, atol=0.015)


def test_a_rare_cause_survives_mini_batches():
    rows = np.column_stack([MANY, np.outer(np.arange(len(MANY)) % 200 == 0, np.ones(6))])
    model = BinaryMaximalCauses(11, random_state=0).fit(rows)
    assert model.components_[-1, 25:].min() > 0.85 and model.priors_[-1] == pytest.approx(0.005, abs=0.001)


@pytest.mark.parametrize("rho", [None, 10, (2, 20)])
def test_the_published_settings_raise_the_bound(rho):
    settings = {"init": "noise", "repair": False, "search": "rank", "batch_size": None, "max_iter": 30, "tol": 0}
    model = BinaryMaximalCauses(10, rho=rho, random_state=0, **settings).fit(MANY[:500])
    assert model.n_iter_ == len(model.history_) == 30
    assert model.history_[-1] > model.history_[0] + 3


def test_without_smoothing_the_m_step_is_the_papers_plain_ratio():
    start = naive.random_parameters(np.random.default_rng(0), 4, 25, density=1)._replace(background=np.full(25, 1e-7))
    states, rows = naive.all_states(4), MANY[:40].astype(float)
    shares = [naive.posterior(start, row, states)[1] for row in rows]
    credit = np.array([naive.credit(start, states, share, 3.0)[:-1] for share in shares])
    model = BinaryMaximalCauses(4, rho=3, smoothing=False, batch_size=None, max_iter=1)
    model.fit(rows, start=naive.model_with(start))
    priors = np.mean(shares, axis=0) @ states
    assert_allclose(model.priors_, np.sort(priors)[::-1], atol=1e-5)
    assert_allclose(
        model.components_,
        ((credit * rows[:, None]).sum(axis=0) / credit.sum(axis=0)).clip(0.01, 0.99)[np.argsort(-priors)],
        atol=1e-4,
    )


def test_more_starts_are_no_worse_on_the_sample():
    scores = [BinaryMaximalCauses(9, n_init=n, random_state=0).fit(MANY[:300]).score(MANY[:300]) for n in (1, 3)]
    assert scores[1] >= scores[0] - 0.01


def test_threads_do_not_change_the_model():
    one, two = (BinaryMaximalCauses(**QUICK, n_init=2, batch_size=5000, n_jobs=n).fit(MANY) for n in (1, 2))
    assert_same(one, two)
    assert_array_equal(one.transform(MANY), two.transform(MANY))


def test_several_threads_can_fit_at_once():
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: BinaryMaximalCauses(**QUICK).fit(MANY), range(3))
    for other in others:
        assert_same(first, other)


@pytest.mark.parametrize("weights", [None, np.arange(len(MANY)) % 3])
def test_a_memory_map_gives_the_same_model(tmp_path, weights):
    rows = mapped(tmp_path, MANY)
    streamed, whole = (BinaryMaximalCauses(**QUICK).fit(X, sample_weight=weights) for X in (rows, MANY))
    assert_same(streamed, whole)
    assert_array_equal(streamed.score_samples(rows), whole.score_samples(MANY))


def test_a_bad_value_anywhere_in_a_memory_map_is_found(tmp_path):
    rows = MANY.copy()
    rows[4321, 7] = 3
    with pytest.raises(ValueError, match="Column 7 holds the value 3"):
        BinaryMaximalCauses(**QUICK).fit(mapped(tmp_path, rows))


def test_memory_does_not_grow_with_the_rows_of_a_memory_map(tmp_path):
    peaks = []
    for copies in (2, 2, 20):  # the first run loads the kernels
        rows = mapped(tmp_path, np.tile(MANY, (copies, 1)))
        tracemalloc.start()
        BinaryMaximalCauses(3, max_iter=1, repair=False, n_jobs=1, random_state=0).fit(rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_rows_of_weight_zero_are_ignored():
    rows = np.vstack([MANY, np.ones((4000, 25))])
    model = BinaryMaximalCauses(10, random_state=0).fit(rows, sample_weight=(np.arange(9000) < 5000) / 5000)
    assert bars_found(model.components_, BARS).all() and model.n_samples_seen_ == pytest.approx(5000)


def test_partial_fit_improves_with_each_chunk_and_takes_single_rows():
    model, scores = BinaryMaximalCauses(10, random_state=0), []
    for chunk in np.split(MANY[:4000], [200, 1000]):
        scores.append(model.partial_fit(chunk).score(MANY[4000:]))
    for row in MANY[:20]:
        model.partial_fit(row[None])
    assert scores[0] < scores[1] < scores[2] < model.score(MANY[4000:]) + 0.05
    assert model.n_samples_seen_ == 4020


def test_a_wide_sparse_table_is_learned_in_few_slots():
    rng = np.random.default_rng(0)
    bundles = sparse.csr_array(np.repeat(np.eye(4), 5, axis=1))
    planted = sparse.csr_array(rng.random((3000, 4)) < 0.1) @ bundles
    rows = sparse.hstack([planted, sparse.random_array((3000, 6000), density=5e-4, rng=rng) > 0])
    model = BinaryMaximalCauses(4, random_state=0).fit(rows)
    assert bars_found(model.components_[:, :20], bundles.toarray()).all()
    assert make_tables(model._parameters()).by_cause.shape[1] < 200


def test_a_cause_that_lifts_every_column_alike_is_estimated_from_all_of_them():
    rng = np.random.default_rng(0)
    means, trials = rng.uniform(0.005, 0.03, 300), np.repeat([[100], [5000]], 300, axis=1)
    truth = np.array([3 * means, means])
    hits = rng.binomial(trials, truth)
    statistics = training.Statistics(5100.0, np.array([100.0]), hits.astype(np.float32), trials.astype(np.float32))
    pooled = em.maximise(statistics, 5100.0).components[0]
    assert np.mean((pooled - truth[0]) ** 2) < 0.5 * np.mean((hits[0] / 100 - truth[0]) ** 2)


@pytest.mark.parametrize(("n_rows", "n_steps", "seed"), [(5000, 37, 0), (5000, 13, None), (300, 3, 0)])
def test_a_killed_fit_resumes_to_the_same_model(tmp_path, monkeypatch, n_rows, n_steps, seed):
    settings, path = QUICK | {"random_state": seed, "tol": 0}, tmp_path / "fit.checkpoint"
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_WRITES", 0)
    np.random.seed(1)
    whole = BinaryMaximalCauses(**settings).fit(MANY[:n_rows])
    absorb, steps = training.StepwiseEM._absorb, []

    def counted(trainer, state, *args):
        steps.append(state.step)
        if len(steps) == n_steps:
            raise KeyboardInterrupt
        absorb(trainer, state, *args)

    monkeypatch.setattr(training.StepwiseEM, "_absorb", counted)
    np.random.seed(1)
    with pytest.raises(KeyboardInterrupt):
        BinaryMaximalCauses(**settings, checkpoint=path).fit(MANY[:n_rows])
    assert_same(BinaryMaximalCauses(**settings, checkpoint=path).fit(MANY[:n_rows]), whole)
    assert steps[n_steps] == n_steps - 1 and not path.exists()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_stops_restarts_that_run_on_other_threads():
    def endless(runner, item):
        if item == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return sum(runner.map(lambda _: threading.Event().wait(0.01), range(2000))), finished.append(item)

    finished = []
    with pytest.raises(KeyboardInterrupt), Runner(2) as runner:
        run_jobs(runner, endless, range(2), "")
    assert not finished


def test_digits_are_explained_by_several_strokes(real_data):
    from sparsight.datasets import load_mnist

    digits = load_mnist().images[:6000].reshape(6000, -1)
    model = BinaryMaximalCauses(64, threshold=127, max_iter=4, repair=False, random_state=0).fit(digits[:5000])
    assert model.score(digits[5000:]) > -130 and model.priors_.sum() > 5


def test_parameters_set_by_hand_are_checked_before_a_kernel_reads_them():
    model = naive.model_with(naive.random_parameters(np.random.default_rng(0), 3, 25))
    model.components_ = model.components_[:, :20]
    with pytest.raises(ValueError, match="components_ has shape"):
        model.transform(MANY[:2])
