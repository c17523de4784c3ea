import numpy as np
import pytest
from numpy.testing import assert_allclose

from sparsight._core.compute.runner import Runner
from sparsight.coding.patches import PatchShape
from sparsight.coding.restoration import groups
from sparsight.coding.restoration.groups import Grouping
from tests.coding import naive

CASES = [
    ((300, 2), Grouping((9,), (7,), (128,), 16)),
    ((23, 27, 2), Grouping((3, 5), (3, 4), (9, 16), 32)),
    ((22, 13, 1), Grouping((4, 3), (4, 3), (19, 11), 48)),
    ((6, 9, 8, 1), Grouping((2, 3, 3), (2, 3, 3), (3, 5, 6), 16)),
]


def corners_of(shape, grouping):
    return PatchShape(grouping.sides, 1).grid(shape[:-1], grouping.steps).corners()


@pytest.mark.parametrize(("shape", "grouping"), CASES)
def test_filtering_is_a_ridge_regression_on_the_nearest_patches(shape, grouping):
    noisy, estimate = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    variance, guide = np.float32([0.5, 2][: shape[-1]]), groups.guide_from(estimate[..., :1], grouping)
    expected = naive.filter_in_groups(noisy, estimate, guide, variance, grouping, corners_of(shape, grouping))
    assert_allclose(groups.filter_in_groups(Runner(1), noisy, estimate, 1, variance, grouping), expected, atol=2e-3)


@pytest.mark.parametrize(("shape", "grouping"), CASES[1:])
def test_prediction_fits_the_known_pixels(shape, grouping):
    random = np.random.default_rng(0)
    estimate, gaps = random.standard_normal((*shape[:-1], 1), np.float32), random.random((*shape[:-1], 1)) < 0.05
    expected = naive.predict_from_groups(estimate, gaps, grouping, corners_of(shape, grouping), groups._STIFFNESS)
    assert_allclose(groups.predict_from_groups(Runner(1), estimate, gaps, grouping), expected, atol=2e-3)


def test_equal_patches_still_fill_a_group():
    noisy = np.random.default_rng(0).standard_normal((40, 40, 1), np.float32)
    grouping = Grouping((4, 4), (4, 4), (16, 16), 32)
    assert groups.filter_in_groups(Runner(1), noisy, 0 * noisy, 1, np.ones(1), grouping).std() < 0.25
