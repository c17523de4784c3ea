import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from sklearn.datasets import load_sample_image

from sparsight.coding import estimate_noise, measure_noise
from sparsight.coding.restoration.whitening import Whitening


@pytest.fixture(scope="module")
def scene():
    return load_sample_image("china.jpg")[:300, 200:500].astype(float)


def white(shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.mark.parametrize("noise", [12, 50])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_white_noise_is_found_to_be_white(scene, noise, gaps):
    noisy = scene + noise * white(scene.shape)
    noisy[np.random.default_rng(1).random(scene.shape[:2]) < gaps] = np.nan
    model = measure_noise(noisy)
    assert_allclose(model.deviation, noise, rtol=0.08)
    assert gaps or (model.tilts, model.depends_on_signal) == ((0, 0), False)


@pytest.mark.parametrize("shape", [(3000,), (1, 3000), (3000, 1), (3000, 2), (12, 30, 30), (2, 9, 20, 20, 3)])
@pytest.mark.parametrize("unit", [1e-20, 1, 1e9])
def test_the_level_is_in_the_datas_units_for_any_shape(shape, unit):
    assert estimate_noise(unit * (1000 + white(shape))) == pytest.approx(unit, rel=0.1)


def test_photon_noise_follows_the_signal(scene):
    model = measure_noise((100 + 4 * np.random.default_rng(0).poisson(scene[..., 0] / 4)).astype(np.uint16))
    ratios = model.deviations[0] / np.sqrt(4 * (model.levels[0] - 100))
    assert_allclose(ratios[2:], 1, atol=0.1)
    assert_allclose(ratios[:2], 1, atol=0.5)  # the dark parts of this picture are all texture
    assert len(model.levels[0]) > 5 and "at a level of" in model.describe()


def test_correlation_is_found_along_its_axis_and_whitened(scene):
    noise = 20 * ndimage.correlate1d(white(scene.shape[:2]), [0.2, 1, 0.2], axis=1)
    model = measure_noise(scene[..., 0] + noise)
    assert_allclose(model.correlations, [0, 0.4 / 1.08], atol=0.05)
    assert model.deviation[0] == pytest.approx(noise.std(), rel=0.08)
    whitening = Whitening.of(noise[..., None], model)
    whitened = whitening.apply(noise[..., None])
    assert abs(np.corrcoef(whitened[:, 1:].ravel(), whitened[:, :-1].ravel())[0, 1]) < 0.05
    assert whitened.std() == pytest.approx(1, rel=0.08)
    assert_allclose(whitening.undo(whitened) + whitening.centre, noise[..., None], atol=1e-3)


def test_a_grey_picture_saved_in_colour_has_one_noise(scene):
    grey = scene[..., :1] + 20 * white((300, 300, 1))
    assert_allclose(measure_noise(grey.repeat(3, axis=2)).channel_correlation, 1)


def test_saturated_parts_do_not_lower_the_estimate():
    image = np.where(np.arange(200) < 120, 1.2, 0.5) + 0.1 * white((200, 200))
    assert estimate_noise(image.clip(0, 1)) == pytest.approx(0.1, rel=0.1)


def test_a_clean_drawing_has_no_noise_but_single_photons_and_a_framed_picture_have():
    y, x = np.indices((120, 120))
    assert estimate_noise((np.hypot(x - 60, y - 50) // 23 % 2) + (x > 2 * y)) == 0
    assert estimate_noise(np.random.default_rng(0).poisson(0.01, (200, 200))) > 0.05
    grain = ndimage.gaussian_filter(white((100, 100)), 0.5)
    assert estimate_noise(np.pad(grain, 60)) == pytest.approx(grain.std(), rel=0.3)
