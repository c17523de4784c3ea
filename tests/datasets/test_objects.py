import numpy as np
import pytest

from sparsight.datasets import make_objects
from sparsight.datasets.solids import ball, block, drum, tube
from sparsight.datasets.turntable import draw_triangles, render_views


@pytest.fixture(scope="module")
def objects():
    return make_objects(n_views=12)


def test_ten_objects_stand_whole_on_black(objects):
    assert objects.images.shape == objects.masks.shape == (120, 64, 64)
    assert np.unique(objects.labels, return_counts=True)[1].tolist() == [12] * 10
    assert objects.angles[:13].tolist() == [*range(0, 360, 30), 0]
    np.testing.assert_array_equal(objects.images > 0, objects.masks)
    assert not objects.masks[:, [0, -1]].any()
    assert not objects.masks[:, :, [0, -1]].any()
    assert objects.masks.mean(axis=(1, 2)).min() > 0.08


def test_no_two_views_look_alike(objects):
    pixels = objects.images.reshape(120, -1).astype(np.int16)
    differences = np.array([np.abs(pixels - view).mean(axis=1) for view in pixels])
    assert differences[~np.eye(120, dtype=bool)].min() > 1


def test_a_ball_is_a_disc_lit_from_the_upper_left():
    (image,), (mask,) = render_views(ball(1, 1, 1, 0.8), np.array([40.0]), 64)
    assert mask.mean() == pytest.approx(np.pi / 4 * 0.94**2, rel=0.04)
    assert image[20, 20] > 1.5 * image[44, 44]


@pytest.mark.parametrize(
    "solid", [ball(1, 2, 3, 1), block(1, 2, 3, 1), drum(1, 2, 1), tube([(-1, 0), (1, 0)], 1, 1, 1)]
)
def test_solids_face_outward(solid):
    corners = solid.points[solid.triangles]
    assert (np.linalg.det(corners) > 0).all()
    assert ((solid.normals * solid.points).sum(axis=1) >= 0).all()


def test_the_rasteriser_agrees_with_solving_for_each_pixel():
    random = np.random.default_rng(0)
    x, y, depth, shade = random.uniform(0, 15, (4, 12))
    triangles = np.array([random.permutation(12)[:3] for _ in range(14)])
    expected = np.zeros((16, 16))
    for row, column in np.ndindex(16, 16):
        hits = []
        for corners in triangles:
            matrix = np.array([x[corners], y[corners], np.ones(3)])
            weights = np.linalg.solve(matrix, [column, row, 1])
            if np.linalg.det(matrix) < 0 and (weights >= 0).all():
                hits.append((weights @ depth[corners], weights @ shade[corners]))
        expected[row, column] = max(hits, default=(0, 0))[1]
    draw_triangles(x, y, depth, shade, triangles, canvas := np.zeros((16, 16)), np.full((16, 16), -np.inf))
    assert expected.any()
    np.testing.assert_allclose(canvas, expected)
