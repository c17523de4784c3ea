import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from sparsight._core.compute.rows import one_pass, spread_rows
from sparsight._core.compute.runner import Runner

ROWS = np.random.default_rng(0).normal(size=(1000, 3)).astype(np.float32)


def rows_of(batch, max_rows=7):
    pieces = [
        piece + batch.bounds(stripe)[0] for stripe in range(batch.n_stripes) for piece in batch.pieces(stripe, max_rows)
    ]
    assert all(0 < len(piece) <= max_rows and (np.diff(piece) > 0).all() for piece in pieces)
    return [row for piece in pieces for row in piece.tolist()]


def column_sums(block):
    return block.sum(axis=0), len(block)


def total(n_jobs):
    with Runner(n_jobs) as runner:
        return runner.total(column_sums, ROWS, next(one_pass(len(ROWS), None, 0, 10)), 16)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@given(st.integers(1, 300), st.none() | st.integers(1, 400), st.integers(0, 2**32), st.integers(1, 40))
def test_a_pass_visits_each_row_once(n_rows, batch_size, seed, stripe_rows):
    visited = [row for batch in one_pass(n_rows, batch_size, seed, stripe_rows) for row in rows_of(batch)]
    assert sorted(visited) == list(range(n_rows))


@pytest.mark.parametrize("stripe_rows", [25, 1000])
def test_batches_of_sorted_rows_hold_every_class_evenly(stripe_rows):
    counts = [
        np.bincount(np.array(rows_of(batch)) // 1000, minlength=10) for batch in one_pass(10_000, 200, 3, stripe_rows)
    ]
    assert 12 <= np.min(counts) <= np.max(counts) <= 28


def test_the_seed_changes_the_batches():
    assert set(rows_of(next(one_pass(1000, 50, 0, 25)))) != set(rows_of(next(one_pass(1000, 50, 1, 25))))


def test_a_spread_sample_has_one_row_from_each_part():
    assert (spread_rows(1000, 10, seed=0) // 100).tolist() == list(range(10))
    assert spread_rows(3, 10, seed=0).tolist() == [0, 1, 2]


def test_sums_are_the_same_to_the_bit_for_any_number_of_workers():
    (one, n_rows), (three, _) = total(1), total(3)
    assert n_rows == len(ROWS)
    assert one.tobytes() == three.tobytes()
    np.testing.assert_allclose(one, ROWS.sum(axis=0), atol=1e-3)


def test_results_come_in_order_and_work_stays_a_few_items_ahead():
    started = []
    with Runner(2) as runner:
        for index, result in enumerate(runner.map(lambda item: started.append(item) or item, range(100))):
            assert result == index
            assert len(started) <= index + 6


def test_an_error_in_a_worker_reaches_the_caller_and_leaves_no_threads():
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError), Runner(2) as runner:
        list(runner.map(lambda item: 1 / (item - 5), range(100)))
    assert threading.active_count() == before


def test_callers_on_several_threads_leave_blas_as_they_found_it():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with ThreadPoolExecutor(4) as pool:
            assert len({sums.tobytes() for sums, _ in pool.map(total, [2] * 12)}) == 1
        assert blas_threads() == before


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_a_forked_child_can_run_while_its_parent_does():
    with Runner(2) as runner:
        list(runner.map(abs, range(10)))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(total, [2]).get(60)[0].tobytes() == total(2)[0].tobytes()
