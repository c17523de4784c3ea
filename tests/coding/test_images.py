import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.datasets import load_sample_image

from sparsight import SparseDictionary, load
from sparsight.coding import decode, denoise, encode, estimate_noise, inpaint, learn
from sparsight.coding.patches import Canvas, PatchShape
from sparsight.coding.smooth_fill import smooth_fill

QUICK = {"n_components": 100, "max_iter": 2, "random_state": 0, "n_jobs": 1}
sides = st.integers(1, 22)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.fixture(scope="module")
def grey_model(photograph):
    return learn([photograph.mean(axis=2)], **QUICK)


@given(sides, sides, sides, sides, st.sampled_from([1, 3]), st.integers(1, 4))
def test_cutting_and_pasting_equal_slices(height, width, patch_height, patch_width, channels, stride):
    random, shape = np.random.default_rng(0), PatchShape(patch_height, patch_width, channels)
    image = shape.planes(random.random((height, width, channels)))
    grid = shape.grid(image.shape, min(stride, patch_height, patch_width))
    canvas, sums, weights = Canvas(image.shape, shape), np.zeros(image.shape), np.zeros(image.shape)
    for corners in grid.chunks(50):
        patches, means = shape.cut(image, corners)
        trust = random.uniform(0.5, 1, len(corners)).astype(np.float32)
        canvas.add(shape.paste(image.shape[1], corners, 2 * patches, means, trust))
        for (top, left), patch, weight in zip(corners, patches, trust, strict=True):
            place = np.s_[top : top + patch_height, left : left + patch_width]
            centred = image[place] - image[place].mean(axis=(0, 1))
            assert np.abs(patch - centred.ravel()).max() < 1e-5
            sums[place] += weight * (image[place] + centred)
            weights[place] += weight
    assert_allclose(canvas.average(), sums / weights, atol=1e-5)


def test_a_patchs_mean_leaves_out_missing_pixels():
    image = np.array([[[1], [np.nan], [np.nan]], [[3], [np.nan], [np.nan]]], np.float32)
    patches, means = PatchShape(2, 2, 1).cut(image, np.array([[0, 0], [0, 1]]))
    assert_array_equal(patches, [[-1, np.nan, 1, np.nan], [np.nan] * 4])
    assert_array_equal(means, [[2], [np.nan]])


@pytest.mark.parametrize(("size", "stride"), [((100, 120), None), ((37, 51), 2), ((2, 3), None)])
def test_full_codes_give_the_image_back(photograph, size, stride, tmp_path):
    learn([photograph, photograph[:50, :9]], (3, 4), **{**QUICK, "n_nonzero": 5}).save(tmp_path / "model.npz")
    model, image = load(tmp_path / "model.npz"), photograph[: size[0], : size[1]]
    rough = decode(encode(image, model, stride), model)
    model.components_ = np.eye(36, dtype=np.float32)
    full = decode(encode(image, model.set_params(n_nonzero=36), stride), model)
    assert rmse(full, image) < 1e-6
    assert 1e-4 < rmse(rough, image) < 0.03


@pytest.mark.parametrize("noise", [0.05, 0.2])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_estimates_the_noise(noise, gaps):
    random, photograph = np.random.default_rng(0), load_sample_image("china.jpg") / 255
    noisy = photograph + random.normal(0, noise, photograph.shape)
    noisy[random.random(noisy.shape[:2]) < gaps] = np.nan
    assert estimate_noise(noisy) == pytest.approx(noise, rel=0.25 if gaps else 0.15)


def test_clipped_parts_do_not_lower_the_noise_estimate():
    image = np.where(np.arange(200) < 120, 1.2, 0.5) + np.random.default_rng(0).normal(0, 0.1, (200, 200))
    assert estimate_noise(image.clip(0, 1)) == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize("colour", [False, True])
def test_denoising_beats_blurring(photograph, colour):
    clean = photograph if colour else photograph.mean(axis=2)
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    model = learn([noisy], **QUICK)
    restored = denoise(noisy, model)
    blurred = min(rmse(ndimage.gaussian_filter(noisy, width, axes=(0, 1)), clean) for width in (0.5, 0.7, 1, 1.4))
    assert rmse(restored, clean) < 0.92 * blurred
    assert_array_equal(denoise(noisy, model.set_params(n_jobs=2)), restored)


def test_smooth_fill_continues_a_slope():
    slope = np.add.outer(np.arange(50), 2 * np.arange(61)).astype(np.float32)
    damaged = slope.copy()
    damaged[15:35, 20:45] = np.nan
    assert_allclose(smooth_fill(damaged), slope, atol=2)


def test_inpainting_continues_a_texture_and_keeps_known_pixels():
    y, x = np.mgrid[:64, :64]
    clean = (0.5 + 0.2 * np.sin(1.3 * x + 0.4 * y) + 0.2 * np.sin(y)).astype(np.float32)
    mask = (abs(x - y) < 2) | (x == 20) | (y == 63)
    damaged = np.where(mask, np.nan, clean)
    model = learn([damaged], **QUICK)
    restored = inpaint(damaged, model)
    assert rmse(restored, clean) < 0.2 * rmse(smooth_fill(damaged), clean)
    assert_array_equal(restored[~mask], clean[~mask])
    assert_array_equal(inpaint(np.where(mask, 9, clean), model, mask), restored)


def test_a_grey_dictionary_restores_colour_with_gaps_larger_than_a_patch(photograph, grey_model):
    damaged = photograph.copy()
    damaged[:25, -30:] = damaged[50, 50, 1] = np.nan
    flat_fill = np.where(np.isnan(damaged), photograph.mean(), damaged)
    for restored in (inpaint(damaged, grey_model), denoise(damaged, grey_model, noise=0.01, stride=2)):
        assert rmse(restored, photograph) < 0.8 * rmse(flat_fill, photograph)


@pytest.mark.parametrize("image", [np.full((20, 20), 51, np.uint8), np.full((1, 1), 0.2), np.full((3, 40, 3), 0.2)])
def test_flat_and_tiny_images_come_back_unchanged(image):
    model = learn([image], **QUICK)
    for restored in (denoise(image, model), denoise(image, model, 0.1), inpaint(image, model)):
        assert restored.shape == image.shape
        assert_allclose(restored, 0.2, rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: learn(np.ones((9, 9))), "list of images"),
        (lambda model: learn(np.ones((9, 9, 3))), "list of images"),
        (lambda model: learn([]), "no images"),
        (lambda model: learn([np.ones((9, 9))], 0), "patch_size"),
        (lambda model: learn([np.ones((9, 9))], 10_000), "at most"),
        (lambda model: learn([np.ones((9, 9)), np.ones((9, 9, 3))]), "in colour"),
        (lambda model: learn([np.full((9, 9), np.nan)]), "missing"),
        (lambda model: encode(np.ones((9, 9)), model, stride=9), "stride"),
        (lambda model: denoise(np.ones((9, 9, 4)), model), "shape"),
        (lambda model: denoise(np.ones((9, 9)), model, noise=-1), "noise"),
        (lambda model: denoise(np.full((9, 9), np.inf), model), "infinity"),
        (lambda model: denoise(np.ones((9, 9)), SparseDictionary(max_iter=1).fit(np.eye(64))), "image patches"),
        (lambda model: inpaint(np.ones((9, 9)), model, np.ones((9, 8))), "mask"),
        (lambda model: inpaint(np.ones((9, 9)), model, np.ones((9, 9))), "Every pixel"),
        (lambda model: decode(encode(np.ones((9, 9)), model), learn([np.eye(9)], 9, **QUICK)), "do not fit"),
    ],
)
def test_bad_input_is_explained(call, message, grey_model):
    with pytest.raises(ValueError, match=message):
        call(grey_model)
