import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from sparsight import BinaryMaximalCauses
from sparsight.causes import select_causes
from sparsight.datasets.bars import bars_found, make_bars

ROWS, BARS = make_bars(1000, "noisy", 0)


def template(**settings):
    return BinaryMaximalCauses(random_state=0, **settings)


def test_the_search_finds_ten_stable_bars():
    selection = select_causes(ROWS, template(), max_components=16, n_restarts=2)
    assert selection.n_components == 10 and {9, 10, 11} <= set(selection.scores.index)
    assert bars_found(selection.model.components_, BARS).all() and selection.model.n_samples_seen_ == 1000
    assert selection.stability.min() > 0.95
    assert selection.scores.loc[4, "stability"] < selection.scores.loc[10, "stability"]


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
