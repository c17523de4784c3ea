import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from sparsight import BinaryMaximalCauses
from sparsight._core.compute.runner import Runner
from sparsight.causes import select_causes
from sparsight.causes.cells import Packer
from sparsight.causes.truncated.em import expect
from sparsight.causes.truncated.inference import Truncation
from sparsight.causes.truncated.pruning import prune
from sparsight.causes.truncated.tables import Parameters
from sparsight.datasets.bars import bars_found, make_bars

ROWS, BARS = make_bars(1000, "noisy", 0)


def template(**settings):
    return BinaryMaximalCauses(random_state=0, **settings)


def test_the_search_finds_ten_stable_bars():
    selection = select_causes(ROWS, template(), max_components=16, n_restarts=2)
    assert selection.n_components == 10 and {9, 10, 11} <= set(selection.scores.index)
    assert bars_found(selection.model.components_, BARS).all() and selection.model.n_samples_seen_ == 1000
    assert selection.stability.min() > 0.95
    assert selection.scores.loc[16, "stability"] < 0.9 < selection.scores.loc[10, "stability"]  # spare causes differ


def planted(n_rows, n_causes, seed):
    rng = np.random.default_rng(seed)
    causes, on = rng.random((n_causes, 200)) < 0.06, rng.random((n_rows, n_causes)) < 0.12
    return rng.random((n_rows, 200)) < np.where(on @ causes, 0.8, 0.01), causes


def test_many_causes_are_counted_exactly():
    rows, causes = planted(2000, 21, seed=2)
    selection = select_causes(rows, template(), max_components=32, n_restarts=1)
    assert selection.n_components == 21 and bars_found(selection.model.components_, causes).all()


def test_a_union_of_two_causes_is_pruned_before_a_small_real_one():
    rows, causes = planted(1000, 21, seed=2)
    weights = np.where(np.vstack([causes, causes[0] | causes[1]]), 0.8, 0.01)
    parameters = Parameters(weights, np.append(np.full(21, 0.11), 0.015), np.full(200, 0.01))
    with Runner(1) as runner:
        usefulness = expect(runner, Packer()(rows), parameters, Truncation(8)).usefulness
    assert usefulness.argmin() != 21  # the E-step alone would keep the union
    np.testing.assert_array_equal(prune(parameters, usefulness, 21).components, weights[:21])


@pytest.mark.parametrize("count", [13, 16])
def test_the_bound_that_selection_uses_is_close_to_enumeration(count):
    model = template(n_components=count).fit(ROWS[:750])
    bound, exact = (model.set_params(n_candidates=k).score(ROWS[750:]) for k in (12, 16))
    assert -1e-5 < exact - bound < 0.005


def test_independent_columns_need_one_cause():
    noise = np.random.default_rng(0).random((400, 12)) < 0.3
    assert select_causes(noise, template(), counts=[1, 2, 4]).n_components == 1


def test_threads_do_not_change_the_selection():
    one, two = (select_causes(ROWS[:200], template(n_jobs=n), counts=[2, 3], validation=ROWS[200:300]) for n in (1, 2))
    assert_frame_equal(one.scores, two.scores, check_exact=True)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS[:3], {}, "at least 8 rows"),
        (ROWS, {"counts": [0, 2]}, "at least 1"),
        (ROWS, {"counts": []}, "one or more"),
        (ROWS, {"max_components": 10**6}, "exceed the limit"),
        (ROWS, {"validation": ROWS[:, :3]}, "3 features"),
    ],
)
def test_impossible_requests_are_refused(rows, options, message):
    with pytest.raises(ValueError, match=message):
        select_causes(rows, **options)


@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_equal_rows_need_one_cause(value):
    assert select_causes(np.full((300, 25), value), template()).n_components == 1
