import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sparsight.objects import check, edges, framing, pictures, scenes
from sparsight.objects.align import N_POINTS, climb
from sparsight.objects.shortlist import LENGTH, best_drive
from sparsight.objects.sight import Level
from sparsight.objects.views import Views, make_templates
from sparsight.objects.warping import frame_to_picture, warp
from tests.objects import naive

seeds, sides = st.integers(0, 2**31), st.integers(2, 45).map(lambda half: 2 * half)


@given(seeds, sides, sides)
def test_edges_descriptors_and_field_match_their_twins(seed, height, width):
    level = Level(np.random.default_rng(seed).random((height, width), np.float32), use_colour=False)
    expected = naive.edges(level.pixels, level.seen.faint)
    np.testing.assert_allclose(level.edges, expected, atol=1e-4)
    np.testing.assert_allclose(level.descriptors, naive.descriptors(expected, *level.descriptors.shape[:2]), atol=1e-4)
    field = level.field()
    doubled = [ndimage.map_coordinates(part, np.indices(field.shape[:2]) / 2, order=1) for part in expected[:2]]
    np.testing.assert_allclose(field, np.dstack(doubled), atol=1e-4)


@pytest.mark.parametrize("noise", [0.02, 0.06])
def test_noise_and_grey_levels_are_measured(noise):
    grey = (0.5 + np.random.default_rng(0).normal(0, noise, (80, 80))).astype(np.float32)
    grey[:, :30] = 0  # a painted-over part must not pass for a clean sensor
    seen = Level(grey, use_colour=False).seen
    assert seen.noise == pytest.approx(noise, rel=0.15)
    counts = np.pad(np.histogram(grey[1:-1, 1:-1], 32, (0, 1))[0], 1, "edge")
    density = np.convolve(counts, [0.25, 0.5, 0.25], "valid") * 32 / grey.size
    np.testing.assert_allclose(seen.surprise, -np.log(0.1 + 0.9 * density), atol=1e-4)


@given(seeds, st.integers(1, 7), st.integers(1, 60), st.integers(2, 24), st.integers(2, 24))
def test_best_drive_matches_its_twin(seed, n_units, n_shifts, rows, columns):
    rng = np.random.default_rng(seed)
    grid = rng.integers(-1400, 1400, (rows, columns, 4), np.int16)
    filters = rng.integers(-1000, 1000, (n_units, LENGTH), np.int16)
    shifts = rng.integers(-15, [rows, columns], (n_shifts, 2))
    favour = rng.uniform(0.5, 1, n_shifts).astype(np.float32)
    units = rng.integers(n_units, size=n_units)
    drive, chosen = np.empty(n_units, np.float32), np.empty(n_units, np.int32)
    best_drive(grid, shifts, favour, filters, units, drive, chosen)
    expected = naive.drives(grid, shifts, favour, filters[units])
    np.testing.assert_allclose(drive, expected.max(axis=0), rtol=1e-5)
    np.testing.assert_allclose(expected[chosen, np.arange(n_units)], drive, rtol=1e-5)


@given(seeds)
def test_warp_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    source, pose = rng.random((40, 50), np.float32), rng.uniform([0, 0, -0.3, -1], [40, 50, 0.3, 1])
    y, x = naive.places(pose, *(np.indices((64, 64)) - 31.5))
    expected = ndimage.map_coordinates(source, [y, x], order=1, mode="nearest")
    expected *= (np.abs(y - 19.5) < 20) & (np.abs(x - 24.5) < 25)
    np.testing.assert_allclose(warp(source, (64, 64), frame_to_picture(pose, (40, 50), (40, 50))), expected, atol=1e-5)


def posed(toys, row, pose, tint=None):
    image = toys[0].images[row] if tint is None else pictures.as_bytes(toys[0].images[row, ..., None] / 255 * tint)
    templates = make_templates(Views(image[None], toys[0].masks[row, None], np.zeros(1, int), np.zeros((1, 3))))
    return templates, warp(image, (64, 64), np.linalg.inv(frame_to_picture(pose, (64, 64), (64, 64))))


@pytest.mark.parametrize("row", [0, 40, 100])
def test_climbing_finds_a_planted_pose(toys, row):
    truth = np.array([33.0, 30.2, -0.08, 0.07])
    templates, picture = posed(toys, row, truth)
    field, poses = Level(picture, use_colour=False).field(), np.array([[31.5, 31.5, 0, 0]])
    [found] = climb(templates.points, np.zeros(1, int), N_POINTS, field, poses, np.array([1.5, 0.7, 0.3]))
    assert (np.abs(poses[0] - truth) < [0.6, 0.6, 0.03, 0.03]).all()
    assert found == pytest.approx(naive.agreement(templates.points[0], field, poses[0]), abs=2e-3)


@pytest.mark.parametrize("tint", [None, (1.0, 0.6, 0.2)])
def test_check_matches_its_twin(toys, tint):
    rng, pose = np.random.default_rng(0), np.array([36.3, 20.6, 0.05, -0.1])
    templates, picture = posed(toys, 70, pose, tint)
    picture = scenes.overlay(
        0.8 * picture + 0.05, rng.random(picture.shape, np.float32), scenes.half_plane((64, 64), rng, 0.3)
    )
    seen = Level(picture, use_colour=True).seen
    seen.free[30:34] = 0
    [evidence], [measures] = templates.check(seen, np.zeros(1, int), pose[None])
    hue = None if tint is None else templates.hues[0]
    odds, gain, offset = naive.check(seen, templates.greys[0], templates.regions[0], hue, pose)
    np.testing.assert_allclose(evidence, odds, atol=0.02)
    assert measures[[check.GAIN, check.OFFSET]] == pytest.approx([gain, offset], abs=1e-3)
    assert measures[check.SUPPORT] == pytest.approx(odds.clip(0).sum(), rel=1e-3)
    assert measures[check.BLOCK_SUPPORT] == pytest.approx(naive.per_block(odds).clip(0).sum(), rel=1e-3)
    assert 0 < measures[check.SHOWN] < measures[check.FREE] < templates.areas[0]


def test_an_edge_is_drawn_along_itself():
    grey = np.zeros((64, 64), np.float32)
    grey[:, 30:] = 1
    [drawn] = edges.draw_descriptors(Level(grey, use_colour=False).descriptors[None])
    assert set(drawn[8:-8].argmax(axis=1)) <= {29, 30}
    assert drawn[:, :20].max() == 0


@given(st.lists(st.integers(1, 300), min_size=1, max_size=20), st.integers(20, 2000))
def test_units_are_shared_out_fairly(counts, total):
    shares = framing.share_out(np.array(counts), total)
    assert (shares == np.minimum(counts, shares.max())).all()
    assert min(sum(counts), total - len(counts) + 1) <= shares.sum() <= total


@given(seeds, st.floats(0.05, 0.95))
def test_half_plane_hides_the_share_asked_for(seed, share):
    assert scenes.half_plane((48, 80), np.random.default_rng(seed), share).mean() == pytest.approx(share, abs=0.025)
