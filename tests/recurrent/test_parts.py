"""The front end, the scenes, the choice of views and the read-out, each against something slow and obvious."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.linear_model import Ridge

from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.network import dynamics
from sparsight.objects.recurrent import NetworkEngine, readout
from sparsight.objects.recurrent.front_end import OrientedCoder, as_greys, edges, gradients
from sparsight.objects.recurrent.scenes import KINDS, Stage
from sparsight.objects.recurrent.units import choose_units


@pytest.fixture(scope="module")
def coder(train):
    return OrientedCoder.learn(train.pixels[::8], "greedy", 0)


def test_edges_are_the_clipped_laplacian():
    pictures = np.random.default_rng(0).random((2, 64, 64)) / 2
    expected = -ndimage.laplace(pictures, axes=(1, 2), mode="nearest")
    np.testing.assert_allclose(edges(pictures), expected.clip(-0.5, 0.5), atol=1e-5)


def test_a_row_has_each_patchs_on_units_and_then_its_off_units(coder, held_out):
    picture = held_out.pixels[:1]
    row = coder.encode(picture).toarray().reshape(16, 16, 2, 20)
    for down, across in ((8, 8), (7, 3), (0, 0)):
        patch = gradients(picture)[0, 4 * down : 4 * down + 4, 4 * across : 4 * across + 4] / coder.contrast
        code = coder.dictionary.transform(patch.reshape(1, -1)).toarray()[0]
        expected = np.sqrt((np.array([code, -code]) / coder.saturation).clip(0, 1))
        np.testing.assert_allclose(row[down, across], expected, atol=1e-4)
    assert row[8, 8].any() and not row[0, 0].any()


def test_amplitudes_draw_the_edges_back(coder, held_out):
    drawn, wanted = coder.draw(coder.amplitudes(held_out.pixels)).ravel(), edges(held_out.pixels).ravel()
    assert drawn @ wanted > 0.8 * np.linalg.norm(drawn) * np.linalg.norm(wanted)


def test_faint_pictures_get_the_codes_of_strong_ones(coder, train):
    faint = train.pixels[::8] / np.float32(255 * 16)
    codes = OrientedCoder.learn(faint, "greedy", 0).encode(faint)
    assert codes.nnz == pytest.approx(coder.encode(train.pixels[::8]).nnz, rel=0.02)


def test_scenes_hide_half_and_keep_the_rest(scenes, held_out):
    whole, half, cluttered, both = scenes.values()
    np.testing.assert_array_equal(whole, as_greys(held_out.pixels))
    assert ((half == whole) | (half == 0)).all() and (cluttered == whole)[held_out.masks].all()
    assert 0.4 < (half > 0).sum() / (whole > 0).sum() < 0.6 and 0.4 < (both == whole)[held_out.masks].mean() < 0.6
    assert (cluttered > 0).sum() > 1.5 * (whole > 0).sum()


def test_clutter_is_of_other_classes_and_off_centre():
    dots = np.zeros((2, 64, 64), bool)
    dots[:, 32, 32] = True
    stage, rng = Stage(dots * np.float32([0.5, 1])[:, None, None], dots, np.arange(2)), np.random.default_rng(0)
    shown = stage.scenes(np.zeros(50, int), KINDS["in clutter"], rng)
    _, down, across = np.nonzero(shown == 1)
    assert (shown == 0.5).sum() == 50 and len(down) > 200 and np.hypot(down - 32, across - 32).min() >= 16


@given(st.lists(st.integers(1, 30), min_size=1, max_size=5), st.integers(5, 60))
def test_classes_share_the_units_evenly(counts, n_units):
    classes = np.repeat(np.arange(len(counts)), counts)
    pixels = np.broadcast_to(np.arange(len(classes), dtype=np.uint8)[:, None, None], (len(classes), 64, 64))
    units = choose_units(pixels, pixels >= 0, classes, n_units)
    kept = np.bincount(classes[np.unique(units.sources)], minlength=len(counts))
    assert len(units.classes) <= n_units and (kept == np.minimum(counts, kept.max())).all()
    assert kept.sum() == len(classes) or kept.sum() > n_units - len(counts)
    assert (units.pixels[:, 0, 0] == units.sources).all() and (units.classes == classes[units.sources]).all()


def test_the_readout_is_a_ridge_regression(train):
    rng, views = np.random.default_rng(0), train.where(slice(0, 6))
    states, shown = rng.random((30, 6), np.float32) ** 4, rng.integers(6, size=30)
    learned = readout.learn_readout(readout.shares(states), shown, views.pixels, views.masks)
    shares = states / states.sum(axis=1, keepdims=True)
    for got, wanted in zip(readout.read_out(learned, states), (as_greys(views.pixels), views.masks), strict=True):
        ridge = Ridge(0.01, fit_intercept=False).fit(shares, wanted[shown].reshape(30, -1).astype(float))
        np.testing.assert_allclose(got.reshape(30, -1), ridge.predict(shares).clip(0, 1), atol=5e-3)


def test_a_killed_training_resumes_to_the_same_engine(train, tmp_path, monkeypatch):
    few, epochs, learn = train.where(slice(0, None, 2))[:3], [], dynamics.learn

    def trained():
        return NetworkEngine.train(*few, n_units=60, checkpoint=Checkpoint(tmp_path / "state"))

    def die_in_the_second_epoch(*arguments):
        epochs.append(learn(*arguments))
        if len(epochs) == 2:
            raise KeyboardInterrupt
        return epochs[-1]

    whole = NetworkEngine.train(*few, n_units=60)
    monkeypatch.setattr("sparsight._core.persist.checkpoint.SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setattr(dynamics, "learn", die_in_the_second_epoch)
    with pytest.raises(KeyboardInterrupt):
        trained()
    np.testing.assert_array_equal(trained().network.weights_, whole.network.weights_)
    assert len(epochs) == 3
