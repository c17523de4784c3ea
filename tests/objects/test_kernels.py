import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sparsight.objects import scenes, selection
from sparsight.objects.matcher import keypoints, poses, refine, sweep, verify
from sparsight.objects.matcher.features import CHANNELS, make_layer, pooled
from sparsight.objects.matcher.scene import Scene
from sparsight.objects.matcher.templates import make_templates
from tests.objects import naive

seeds, sides = st.integers(0, 2**31), st.integers(4, 70)
ONE, FREE = np.zeros(1, np.int64), np.ones((1, 1), np.uint8)
CORNERS = np.array([[-28.0, -28], [28, -28], [28, 28], [-28, 28]])


def blobs(seed, shape, blur=2.5):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), (blur, blur, 0)[: len(shape)])
    return (127.5 + 110 * np.tanh(2 * field / field.std())).astype(np.uint8)


def disc(view):
    return make_templates([(view, np.hypot(*(np.indices((64, 64)) - 31.5)) < 30)], 64)


def shown_in(view, pose, side=110):
    return poses.pull(view, poses.filling(64) @ poses.inverse(pose), (side, side), repeat_edge=True)


def distance(pose, truth):
    return np.linalg.norm(poses.project(pose, CORNERS) - poses.project(truth, CORNERS), axis=1).max()


@given(seeds, sides, sides)
def test_layers_and_cells_match_their_twins(seed, height, width):
    rgb = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    layer, (grey, differences, shares) = make_layer(rgb), naive.colours(rgb)
    np.testing.assert_allclose(layer.grey, grey, atol=1)
    np.testing.assert_allclose(layer.chroma, shares, atol=1)
    misses = np.abs(layer.gradient / 64 - naive.gradient(layer.grey, differences, layer.noise))
    assert (misses > 0.05).mean() < 0.01  # a colour edge at right angles to the grey one may take either sign
    np.testing.assert_allclose(pooled(layer, CHANNELS, 1)[1:-1, 1:-1], naive.pooled(layer), atol=1e-4)


@pytest.mark.parametrize("noise", [0.02, 0.06])
def test_noise_and_grey_levels_are_measured(noise):
    layer = make_layer(np.random.default_rng(0).normal(128, 255 * noise, (90, 90)).astype(np.uint8))
    assert layer.noise == pytest.approx(noise, rel=0.15)
    assert np.exp(-layer.grey_surprise).mean() == pytest.approx(1, abs=0.05)
    assert layer.grey_surprise[16] < 0 < layer.grey_surprise[0]


def test_an_edge_counts_as_much_in_shadow():
    stripes = np.tile(np.where(np.arange(80) // 4 % 2, 150, 170), (40, 1)) * np.repeat([[0.3], [0.6]], 20, axis=0)
    stripes[1, 1:3] = 0, 255
    dark, light = np.abs(make_layer(stripes.astype(np.uint8), noise=0).gradient[0, [10, 30]]).mean(axis=1)
    assert 0.7 < dark / light < 1.1


@given(seeds, st.floats(-3, 3))
def test_a_climb_finds_a_similarity(seed, turn):
    view, truth = blobs(seed, (64, 64), 3.5), poses.similarities(55.3, 53.6, 1.06, turn)
    points, gradient = disc(view).points, make_layer(shown_in(view, truth)).gradient
    start = poses.similarities([54], [55], 1.0, turn + 0.05)
    _, [before] = refine.climb(points, ONE, start, gradient, np.zeros(0), refine.SIMILARITY)
    assert before == pytest.approx(naive.agreement(points[0], gradient, start[0]), abs=0.02)
    [pose], [after] = refine.climb(points, ONE, start, gradient, np.array([2.0, 1, 0.5]), refine.SIMILARITY)
    assert after > before and distance(pose, truth) < 2.5


@given(seeds)
def test_a_snap_finds_a_homography_though_a_part_is_hidden(seed):
    view, start, rng = blobs(seed, (64, 64)), poses.similarities([55], [55], 1.1, 2.0), np.random.default_rng(seed)
    truth = start[0] @ (
        np.eye(3) + rng.uniform(-1, 1, (3, 3)) * [[0.02, 0.02, 0.7], [0.02, 0.02, 0.7], [5e-4, 5e-4, 0]]
    )
    shown = shown_in(view, truth)
    shown[50:70, 50:70] = 0
    reaches = np.array([2, 2, 1, 1])
    [pose] = refine.snap(disc(view).points, ONE, start, make_layer(shown).gradient, reaches, refine.SUPPLE)
    assert distance(pose, truth) < 0.8


def test_distances_to_a_straight_edge():
    ramp = np.tile(128 + 100 * np.tanh(np.arange(40) - 20.3), (40, 1)).astype(np.uint8)
    points = np.array([[0, 2, 0, 0], [0] * 4, [1, 1, -1, -1], [0] * 4, [-1, -1, -1, 1]], np.float32)
    distances, agreements = refine.distances_to_edges(points, make_layer(ramp).gradient, poses.similarities(19, 20), 2)
    np.testing.assert_allclose(distances, [1.3, -0.7, 0, -1.3], atol=0.2)
    np.testing.assert_allclose(agreements, [1, 1, 0, 1], atol=0.05)


@given(seeds, st.floats(-3, 3))
def test_the_check_matches_its_twin_and_finds_the_lighting(seed, turn):
    view, pose = blobs(seed, (64, 64)), poses.similarities(54.2, 55.1, 1.05, turn)
    shown = (0.7 * shown_in(view, pose) + 30).astype(np.uint8)
    shown[:50] = blobs(seed + 1, (50, 110))
    templates, layer = disc(view), make_layer(shown)
    [measures], [lighting], [evidence] = verify.check(templates, ONE, pose[None], layer, FREE, keep=True)
    assert np.quantile(np.abs(evidence - naive.evidence(templates, 0, layer, pose, *lighting)), 0.98) < 0.3
    np.testing.assert_allclose(lighting, [0.7, 30 / 255], atol=0.06)
    assert 0.5 < measures[verify.SHOWN] < 0.85 and measures[verify.FREE] == 1


def test_the_check_sees_colour_and_leaves_out_what_is_taken():
    view, pose, half = blobs(0, (64, 64, 3), 5), poses.filling(64)[None], np.array([[1, 0]], np.uint8)
    same, swapped, taken = (
        verify.check(disc(view), ONE, pose, make_layer(np.ascontiguousarray(shown)), free, keep=True)
        for shown, free in ((view, FREE), (view[..., ::-1], FREE), (view, half))
    )
    assert same.measures[0, verify.COLOUR_MISS] < 0.02 and swapped.measures[0, verify.COLOUR_MISS] > 0.4
    assert taken.measures[0, verify.FREE] == pytest.approx(0.5, abs=0.01) and not taken.evidence[0, :, 32:].any()


def test_no_pose_makes_a_kernel_read_beyond_the_picture():
    templates, layer, rng = disc(blobs(0, (64, 64, 3))), make_layer(blobs(1, (5, 7, 3))), np.random.default_rng(0)
    wild = rng.normal(size=(400, 3, 3)) * 10.0 ** rng.integers(-8, 9, (400, 3, 3))
    wild[:100][rng.random((100, 3, 3)) < 0.3], wild[100:110] = np.nan, 0
    views = np.zeros(len(wild), np.int64)
    climbed, _ = refine.climb(templates.points, views, wild, layer.gradient, np.ones(1), refine.AFFINE)
    snapped = refine.snap(templates.points, views, climbed, layer.gradient, np.array([2]), refine.SUPPLE)
    assert not verify.check(templates, views, snapped, layer, FREE).measures[100:110, verify.SHOWN].round(3).any()


@given(seeds)
def test_peaks_are_the_local_maxima_over_every_turn(seed):
    series = np.random.default_rng(seed).normal(size=(16, 3, 120)).astype(np.float32)
    series[0, :, 37] += 20
    found, expected = sweep._peaks(series, 12, 0, sweep._WAVES), naive.peaks(series, 12, sweep._WAVES)
    highest = {}
    for view, response, row, column, _ in found.tolist():
        highest[view, row, column] = max(response, highest.get((view, row, column), 0))
    assert all(highest[at] == pytest.approx(value, abs=1e-3) for at, value in expected.items() if value > 15)


@pytest.mark.parametrize("turn", [0, 0.9, 3.5])
def test_the_sweep_peaks_at_the_right_view_place_and_turn(turn):
    views = [(blobs(seed, (64, 64, 3), 5), np.ones((64, 64), bool)) for seed in range(4)]
    truth = poses.similarities(41, 58, 0.5, turn)
    inside = poses.pull(np.ones((64, 64), np.uint8), poses.filling(64) @ poses.inverse(truth), (110, 110)) > 0
    shown = scenes.overlay(blobs(9, (110, 110, 3)), shown_in(views[2][0], truth), inside)
    peaks = sweep.Sweep(make_templates(views, 32), np.arange(4), True).propose(make_layer(shown), np.arange(4))
    [view], [pose] = peaks.candidates([peaks.responses.argmax()])
    assert view == 2 and distance(pose, truth) < 5


@given(seeds)
def test_the_nearest_features_are_found_in_order(seed):
    cosines = np.random.default_rng(seed).uniform(-1, 1, (5, 40)).astype(np.float32)
    nearest, distances = np.empty((5, 4), np.int64), np.empty((5, 4))
    keypoints._find_nearest(cosines, nearest, distances)
    assert np.array_equal(nearest, np.argsort(-cosines, axis=1)[:, :4])
    np.testing.assert_allclose(distances, np.sqrt(2 - 2 * np.take_along_axis(cosines, nearest, 1)), atol=1e-3)


@given(seeds)
def test_matches_are_grouped_by_instance(seed):
    rng = np.random.default_rng(seed)
    truths, sources = poses.similarities([100, 300], [100, 120], [1.5, 2], [0.3, 2]), rng.uniform(-30, 30, (90, 2))
    implied = np.vstack([np.repeat(truths, 30, axis=0), poses.similarities(*rng.uniform(0.5, 400, (4, 30)))])
    targets = poses.project(implied, sources[:, None])[:, 0]
    turns = poses.likeness_to_similarity(implied)[0]
    placed, counts = keypoints._group_matches(np.zeros(90, np.int64), sources, targets, implied, turns)
    assert np.flatnonzero(counts > 8).tolist() == [0, 30] and counts[[0, 30]].min() > 25
    assert max(map(distance, placed[[0, 30]], truths)) < 0.5


def test_a_scene_is_not_changed_by_searching_it(model, held_out):
    from sparsight.objects.matcher.explain import Search

    scene = Scene(np.hstack(held_out.images[[0, 7]]), use_colour=False)
    before = [scene.layer(level).gradient.copy() for level in range(len(scene.zooms))]
    search = Search(model._index, scene, threshold=0)
    first, second = ([one.odds for one in search.everything().found] for _ in range(2))
    assert len(first) == 2 and first == second
    assert all(np.array_equal(scene.layer(level).gradient, was) for level, was in enumerate(before))


@given(st.lists(st.integers(1, 60), min_size=1, max_size=8), st.integers(8, 200))
def test_views_are_shared_out_evenly(counts, total):
    quotas = selection.share_out(np.array(counts), total)
    assert quotas.sum() <= total and (quotas >= 1).all() and ((quotas == counts) | (quotas == quotas.max())).all()
    assert (quotas == counts).all() or np.minimum(counts, quotas.max() + 1).sum() > total


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
def test_a_half_plane_hides_its_share(share):
    assert scenes.half_plane((40, 70), np.random.default_rng(0), share).mean() == pytest.approx(share, abs=0.01)
