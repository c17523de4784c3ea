import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.interpolate import CubicSpline

from sparsight.coding import denoise, inpaint, learn, measure_noise
from sparsight.coding.layout import Layout
from sparsight.coding.restoration import job
from sparsight.coding.restoration.smooth_fill import smooth_fill

TIMES = np.arange(6000)
BEATS = np.exp(-((TIMES % 97 - 20) ** 2) / 8) + 0.3 * np.exp(-((TIMES % 97 - 50) ** 2) / 90) + 0.2 * np.sin(TIMES / 400)


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a, float) - b) ** 2))


def white(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def best_blur(noisy, clean, axes=None):
    return min(rmse(ndimage.gaussian_filter(noisy, width, axes=axes), clean) for width in np.geomspace(0.4, 4, 8))


@pytest.fixture(scope="module")
def grey(photograph):
    return photograph.mean(axis=2)


@pytest.mark.parametrize("kind", ["grey", "colour", "grey in colour", "photons", "correlated"])
def test_denoising_pictures_beats_blurring(photograph, grey, kind):
    clean = {"colour": photograph, "grey in colour": np.dstack([grey] * 3)}.get(kind, grey)
    noisy = {
        "grey in colour": lambda: clean + 0.1 * white((*grey.shape, 1)),
        "photons": lambda: np.random.default_rng(0).poisson(40 * clean) / 40,
        "correlated": lambda: clean + 0.16 * ndimage.gaussian_filter(white(clean.shape), 0.55),
    }.get(kind, lambda: clean + 0.1 * white(clean.shape))()
    restored = denoise(noisy, n_jobs=1)
    assert rmse(restored, clean) < (0.95 if kind == "photons" else 0.9) * best_blur(noisy, clean, (0, 1))
    assert restored.mean() == pytest.approx(noisy.mean(), rel=0.005)


def test_few_photons_keep_their_sum_and_leave_no_spikes():
    clean = 0.05 + 300 * ndimage.gaussian_filter((white((128, 128)) > 2.6).astype(float), 3)
    noisy = np.random.default_rng(0).gamma(np.random.default_rng(1).poisson(clean))
    restored = denoise(noisy)
    assert rmse(restored, clean) < 1.15 * best_blur(noisy, clean)
    assert restored.sum() == pytest.approx(noisy.sum(), rel=0.02)


@pytest.mark.parametrize("shape", [(-1,), (1, -1), (-1, 1)])
def test_denoising_a_signal_beats_smoothing(shape):
    noisy = BEATS + 0.1 * white(len(BEATS))
    assert rmse(denoise(noisy.reshape(shape)).ravel(), BEATS) < 0.6 * best_blur(noisy, BEATS)


def test_leads_help_each_other():
    clean = BEATS[:2000, None] * np.linspace(0.5, 2, 12)
    noisy = clean + 0.3 * white(clean.shape)
    assert rmse(denoise(noisy)[:, 0], clean[:, 0]) < 0.8 * rmse(denoise(noisy[:, 0]), clean[:, 0])


def test_a_slow_signal_is_denoised_at_its_own_scale():
    clean = np.sin(TIMES / 200)
    assert rmse(denoise(clean + 0.3 * white(len(clean))), clean) < 0.04


def test_slices_help_each_other_only_where_they_are_alike(grey):
    volume = np.stack([grey[40 + at // 4 : 88 + at // 4, :48] for at in range(10)])
    noisy = volume + 0.15 * white(volume.shape)
    assert rmse(denoise(noisy)[4], volume[4]) < 0.8 * rmse(denoise(noisy[4]), volume[4])
    pile = ndimage.gaussian_filter(white(volume.shape), (0, 2, 2)) + 0.05 * white(volume.shape, 1)
    assert_array_equal(denoise(pile[:8])[3], denoise(pile[3]))


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("u1", 150, 50),
        ("i1", 120, -60),
        (">u2", 400, 200),
        ("i4", 100, 2e9),
        ("f2", 1, 0),
        ("f4", 1e-9, 0),
        ("f8", 1, 1e9),
    ],
)
def test_a_result_has_its_inputs_type_and_scale(grey, dtype, gain, offset):
    clean = offset + gain * grey[40:, :60].astype(float)
    noisy = (clean + 0.08 * gain * white(clean.shape)).astype(dtype)
    before, mask = noisy.copy(), np.eye(60, dtype=bool)
    restored, filled = denoise(noisy), inpaint(noisy, mask=mask)
    assert restored.dtype == filled.dtype == noisy.dtype
    assert rmse(restored, clean) < 0.7 * rmse(noisy, clean)
    assert rmse(filled[mask], clean[mask]) < 0.12 * gain
    assert_array_equal(filled[~mask], before[~mask])
    assert_array_equal(noisy, before)


@pytest.mark.parametrize(
    ("shape", "axis", "size"),
    [
        ((500,), None, (500,)),
        ((1, 500), None, (500,)),
        ((5000, 12), 1, (5000,)),
        ((2, 5000), 0, (5000,)),
        ((40, 500), None, (40, 500)),
        ((40, 50, 4), 2, (40, 50)),
        ((3, 40, 50), 0, (40, 50)),
        ((20, 40, 50), None, (20, 40, 50)),
        ((9, 20, 40, 50, 3), 4, (20, 40, 50)),
    ],
)
def test_axes_are_read_as_documented(shape, axis, size):
    layout, values = Layout.of(shape, "auto"), np.arange(np.prod(shape)).reshape(shape)
    assert (layout.channel_axis, layout.size) == (axis, size)
    assert_array_equal(layout.original(layout.pages(values)), values)


@pytest.mark.filterwarnings("ignore:No noise could be measured")
@settings(max_examples=25)
@given(st.lists(st.integers(1, 14), min_size=1, max_size=3), st.sampled_from([None, 0.5]), st.integers(0, 9))
def test_any_small_array_comes_back_whole(shape, noise, seed):
    values = white(shape, seed)
    restored = denoise(values, noise=noise, channel_axis=None)
    assert restored.shape == values.shape and values.min() <= restored.min() <= restored.max() <= values.max()
    mask = np.zeros(shape, bool)
    mask.flat[1 + seed :: 17] = shape[-1] > 1
    filled = inpaint(values, mask=mask, channel_axis=None)
    assert np.isfinite(filled).all() and (filled == values)[~mask].all()


def test_a_tall_picture_is_restored_to_its_end(grey):
    tall = np.vstack([grey[:, :30], grey[:, 30:60]])
    assert rmse(denoise(tall + 0.2 * white(tall.shape))[-20:], tall[-20:]) < 0.1


def test_flat_and_noiseless_parts_stay(grey):
    assert_array_equal(denoise(np.full((20, 20), 51, np.uint8), noise=5), 51)
    with_alpha = np.dstack([grey + 0.1 * white(grey.shape), np.ones_like(grey)])
    assert_array_equal(denoise(with_alpha)[..., 1], 1)
    with pytest.warns(UserWarning, match="No noise could be measured"):
        assert_array_equal(denoise(np.eye(3)), np.eye(3))


def test_threads_a_given_model_of_the_noise_and_blocks_change_nothing_or_little(grey, monkeypatch):
    grey = grey.T
    noisy = grey + 0.1 * white(grey.shape)
    whole = denoise(noisy, n_jobs=1)
    assert_array_equal(denoise(noisy, noise=measure_noise(noisy), n_jobs=2), whole)
    monkeypatch.setattr(job, "_BLOCK_VALUES", 4000)
    assert 0 < rmse(denoise(noisy), whole) < 0.5 * rmse(whole, grey)


def test_frames_and_masked_arrays():
    frame = pd.DataFrame({"a": BEATS[:900], "b": np.rint(100 * BEATS[:900]).astype("i2")}, index=TIMES[:900] / 10)
    broken = frame.assign(a=frame["a"].mask(frame.index.isin([30.0, 30.1])))
    pd.testing.assert_frame_equal(inpaint(broken), frame, atol=0.02)
    pd.testing.assert_series_equal(inpaint(broken["a"]), frame["a"], atol=0.02)
    masked = np.ma.masked_array(np.where(broken["a"].isna(), 999, frame["b"]).astype("i2"), broken["a"].isna())
    for restore in (inpaint, denoise):
        assert restore(masked).dtype == "i2" and np.abs(restore(masked) - frame["b"]).max() < 5


def test_smooth_fill_continues_a_slope():
    slope = np.add.outer(np.arange(50), 2 * np.arange(61)).astype(np.float32)
    damaged = slope.copy()
    damaged[15:35, 20:45] = np.nan
    assert_allclose(smooth_fill(damaged), slope, atol=2)


@pytest.mark.parametrize("shape", [(64, 64), (12, 24, 24)])
def test_inpainting_continues_a_texture(shape):
    *_, y, x = np.indices(shape)
    clean = (0.5 + 0.2 * np.sin(1.3 * x + 0.4 * y) + 0.2 * np.sin(y)).astype(np.float32)
    mask = (abs(x - y) < 2) | (x == 20) | (y == 63) if len(shape) == 2 else white(shape) > 0.3
    damaged = np.where(mask, np.nan, clean)
    restored = inpaint(damaged)
    assert rmse(restored, clean) < 0.3 * rmse(smooth_fill(damaged), clean)
    assert_array_equal(inpaint(np.where(mask, 9, clean), mask=2 * mask), restored)


@pytest.mark.parametrize(("clean", "length", "most"), [(BEATS, 30, 0.1), (np.sin(TIMES**1.2 / 40), 2, 1.5)])
def test_a_signals_gaps_are_filled_as_well_as_by_a_spline_or_better(clean, length, most):
    gaps = (TIMES % 411 >= 100) & (100 + length > TIMES % 411)
    spline = CubicSpline(TIMES[~gaps], clean[~gaps])(TIMES)
    assert rmse(inpaint(clean, mask=gaps), clean) < most * rmse(spline, clean)


def test_a_grey_dictionary_restores_colour_with_gaps_larger_than_a_patch(photograph, grey):
    model, damaged = learn([grey], n_components=100, max_iter=1, random_state=0), photograph.copy()
    damaged[:25, -30:] = damaged[50, 50, 1] = np.nan
    flat_fill = np.where(np.isnan(damaged), photograph.mean(), damaged)
    for restored in (inpaint(damaged, model), denoise(damaged, model, noise=0.01, stride=2)):
        assert rmse(restored, photograph) < 0.8 * rmse(flat_fill, photograph)
