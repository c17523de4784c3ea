import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sparsight import SparseDictionary, load
from sparsight.coding import decode, denoise, encode, inpaint, learn, measure_noise
from sparsight.coding.patches import Canvas, PatchShape

QUICK = {"n_components": 100, "max_iter": 2, "random_state": 0, "n_jobs": 1}
sides = st.integers(1, 22)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.fixture(scope="module")
def grey_model(photograph):
    return learn([photograph.mean(axis=2)], **QUICK)


@given(st.lists(st.tuples(sides, sides), min_size=1, max_size=3), st.sampled_from([1, 2, 3]), st.integers(1, 4))
def test_cutting_and_pasting_equal_slices(lengths, channels, stride):
    size, patch = (tuple(1 + n // len(lengths) for n in column) for column in zip(*lengths, strict=True))
    random, shape = np.random.default_rng(0), PatchShape(patch, channels)
    planes, axes = shape.pad(random.random((*size, channels), np.float32)), tuple(range(len(size)))
    canvas, sums, weights = Canvas(planes.shape), np.zeros(planes.shape), np.zeros(planes.shape)
    for corners in shape.grid(size, stride).tiles(20):
        patches, means = shape.cut(planes, corners)
        trust = random.uniform(0.5, 1, len(corners)).astype(np.float32)
        canvas.add(shape.paste(corners, 2 * patches, means, trust))
        for corner, values, weight in zip(corners, patches, trust, strict=True):
            place = tuple(map(slice, corner, corner + patch))
            centred = planes[place] - planes[place].mean(axis=axes)
            assert np.abs(values - centred.ravel()).max() < 1e-5
            sums[place] += weight * (planes[place] + centred)
            weights[place] += weight
    assert_allclose(canvas.average(), sums / weights, atol=1e-5)


def test_a_patchs_mean_leaves_out_missing_pixels():
    image = np.array([[[1], [np.nan], [np.nan]], [[3], [np.nan], [np.nan]]], np.float32)
    patches, means = PatchShape((2, 2), 1).cut(image, np.array([[0, 0], [0, 1]]))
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
    assert 1e-4 < rmse(rough, image) < (0.03 if size > (2, 3) else 0.5 * rmse(image.mean(axis=(0, 1)), image))


@pytest.mark.parametrize(
    ("shape", "patch_size", "expected"),
    [
        ((300,), None, (32, 1)),
        ((600, 2), 10, (10, 2)),
        ((9, 12, 10), None, (4, 4, 4, 1)),
        ((9, 9, 9, 2), 2, (2, 2, 2, 2)),
    ],
)
def test_signals_and_volumes_have_patches_too(shape, patch_size, expected, tmp_path):
    data = np.random.default_rng(0).random(shape)
    learn([data], patch_size, **QUICK).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert model.patch_shape_ == expected
    model.components_ = np.eye(model.n_features_in_, dtype=np.float32)
    assert_allclose(decode(encode(data, model.set_params(n_nonzero=model.n_features_in_)), model), data, atol=1e-5)


def test_masked_pixels_are_missing(photograph, grey_model):
    pixels = np.rint(255 * photograph[..., 0]).astype(np.uint8)
    masked = np.ma.masked_array(pixels, np.eye(*pixels.shape))
    with_nan = np.where(masked.mask, np.nan, np.divide(pixels, 255, dtype=np.float32))
    assert_array_equal(encode(masked, grey_model).codes.toarray(), encode(with_nan, grey_model).codes.toarray())
    assert_array_equal(learn([masked], **QUICK).components_, learn([with_nan], **QUICK).components_)


def test_a_dictionary_of_patches_can_be_fitted_anew_on_rows(grey_model, tmp_path):
    model = copy.deepcopy(grey_model).fit(np.eye(5))
    model.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").patch_shape_ is None


@pytest.mark.parametrize("use", [encode, denoise, inpaint])
@pytest.mark.parametrize("atoms", [np.ones((5, 4)), np.ones((0, 64)), np.ones((5, 64), complex), [[1.0] * 64]])
def test_assigned_atoms_are_checked(use, atoms, grey_model):
    model = copy.deepcopy(grey_model)
    model.components_ = atoms
    with pytest.raises(ValueError, match="components_"):
        use(np.eye(9), model)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: learn(np.ones((9, 9))), "list of images"),
        (lambda model: learn(np.ones((9, 9, 3))), "list of images"),
        (lambda model: learn([]), "no images"),
        (lambda model: learn([np.eye(9)], 0), "patch_size"),
        (lambda model: learn([np.ones((9, 9))], 10_000), "at most"),
        (lambda model: learn([np.eye(9), np.ones((9, 9, 3))]), "in colour"),
        (lambda model: learn([np.full((9, 9), np.nan)]), "missing"),
        (lambda model: encode(np.ones((9, 9)), model, stride=9), "stride"),
        (lambda model: learn([np.full((20, 20), 255, np.uint8)]), "blank"),
        (lambda model: denoise(np.ones(99), model), "learned on images"),
        (lambda model: denoise(np.eye(9, dtype=np.uint8), noise=0.1), "own units"),
        (lambda model: denoise(np.eye(9), channel_axis=2), "channel_axis"),
        (lambda model: denoise(np.eye(9), n_jobs=0), "n_jobs"),
        (lambda model: denoise(np.eye(9), 0.1), "SparseDictionary"),
        (lambda model: denoise(np.eye(9, dtype=complex)), "real numbers"),
        (lambda model: denoise(np.eye(9), noise=measure_noise(np.ones(99))), "1-D data"),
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
