"""Objects at any place, turn and size, in scenes made from scikit-learn's two photographs."""

import pickle

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from sparsight import ObjectModel
from sparsight.objects import draw_outlines, scenes
from tests.objects.test_inference import overlap

CHINA, FLOWER = (np.array(load_sample_image(name)) for name in ("china.jpg", "flower.jpg"))
POSTER, GROUND = CHINA[90:250, 90:310], FLOWER[20:380, 100:580]


def bracket():
    mask = np.zeros((90, 70), np.uint8)
    cv2.fillPoly(mask, [np.array([[0, 0], [24, 0], [24, 60], [69, 60], [69, 89], [0, 89]])], 1)
    mask = cv2.circle(mask, (50, 75), 8, 0, -1) > 0
    return np.zeros((*mask.shape, 3), np.uint8), mask


def label(word, colour=(30, 90, 200)):
    picture = np.full((150, 200, 3), colour, np.uint8)
    picture[8:80, 8:192] = CHINA[150:222, 100:284]
    cv2.putText(picture, "TEA", (12, 135), cv2.FONT_HERSHEY_SIMPLEX, 1.6, (255, 255, 255), 4)
    return cv2.putText(picture, word, (135, 135), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)


def corners_at(shape, x, y, scale, angle, lean=0.0):
    corners = (np.array([[-1, -1 + lean], [1, -1], [1, 1], [-1, 1 - lean]]) * shape[1::-1] * scale / 2) @ [1, 1j]
    corners = corners * np.exp(-1j * np.radians(angle)) + complex(x, y)
    return np.column_stack([corners.real, corners.imag])


def laid(scene, image, corners, mask=None):
    """The scene with the image on it, and where it is."""
    box = corners_at(image.shape, image.shape[1] / 2, image.shape[0] / 2, 1, 0)
    move = cv2.getPerspectiveTransform(*(np.float32(part - 0.5) for part in (box, corners)))
    blur = 0.4 * max(np.linalg.norm(box[1] - box[0]) / np.linalg.norm(corners[1] - corners[0]), 1)
    alpha = np.ones(image.shape[:2]) if mask is None else cv2.GaussianBlur(mask * 1.0, (0, 0), blur)
    alpha = cv2.warpPerspective(alpha, move, scene.shape[1::-1])[..., None]
    front = cv2.warpPerspective(
        cv2.GaussianBlur(image, (0, 0), blur), move, scene.shape[1::-1], borderMode=cv2.BORDER_REPLICATE
    )
    return (alpha * front + (1 - alpha) * scene).astype(np.uint8), alpha[..., 0] > 0.5


@pytest.fixture(scope="module")
def catalogue():
    shape, mask = bracket()
    return ObjectModel().fit([POSTER, shape], ["poster", "bracket"], [None, mask])


@pytest.mark.parametrize(("scale", "angle", "lean"), [(1.2, 0, 0), (0.8, 130, 0.25), (0.4, -75, 0), (0.16, 20, 0)])
def test_one_picture_is_found_with_its_pose(catalogue, scale, angle, lean):
    corners = corners_at(POSTER.shape, 220, 170, scale, angle, lean)
    [[found]] = catalogue.recognize([0.8 * laid(GROUND, POSTER, corners)[0] / 255 + 0.1])
    name, probability, box = found
    assert (
        name == "poster" and probability > 0.8 and found.score == pytest.approx(np.log(probability / (1 - probability)))
    )
    np.testing.assert_allclose(found.corners, corners, atol=1.5)
    np.testing.assert_allclose(box, [*corners.min(axis=0), *corners.max(axis=0)], atol=2)
    assert found.angle == pytest.approx(angle, abs=2) and found.scale == pytest.approx(scale, rel=0.1 if lean else 0.04)


def test_a_hundred_plain_parts_are_each_found_once(catalogue):
    (shape, mask), rng, scene = bracket(), np.random.default_rng(0), np.full((560, 560, 3), 190, np.uint8)
    angles = rng.uniform(-180, 180, 100)
    for index, angle in enumerate(angles):
        cell = scene[index // 10 * 56 :, index % 10 * 56 :][:56, :56]
        cell[:] = laid(cell, shape, corners_at(mask.shape, 28, 28, 0.45, angle), mask)[0]
    [found] = catalogue.recognize([scene])
    cells = [int(one.corners.mean(axis=0) // 56 @ [1, 10]) for one in found]
    assert sorted(cells) == list(range(100)) and {one.label for one in found} == {"bracket"}
    assert np.abs((np.array([one.angle for one in found]) - angles[cells] + 180) % 360 - 180).max() < 6


def test_hidden_parts_are_drawn_in_the_pose_and_in_detail(catalogue):
    whole, mask = laid(GROUND, POSTER, corners_at(POSTER.shape, 240, 180, 1.0, 35))
    is_covered = np.broadcast_to(np.arange(480) > 260, mask.shape)
    [drawn_mask], [visible], [image] = catalogue.segment([scenes.overlay(whole, GROUND[::-1], is_covered)])
    assert overlap(drawn_mask, mask) > 0.96 and overlap(visible, mask & ~is_covered) > 0.85
    hidden = drawn_mask & mask & is_covered
    blurred = cv2.GaussianBlur(whole, (0, 0), 1.5)  # about the best that a view of 64 pixels could do
    assert np.abs(255 * image - whole)[hidden].mean() < np.abs(blurred - whole.astype(float))[hidden].mean()


def test_nothing_is_invented_where_nothing_is_found(catalogue):
    [found], (mask, visible, image) = catalogue.recognize([GROUND]), catalogue.segment([GROUND])
    assert found == [] and found.best_guess.probability < 0.5 and found.best_guess.label in catalogue.classes_
    assert not mask.any() and not visible.any() and (image == catalogue.background_).all()
    assert catalogue.recognize([GROUND], threshold=found.best_guess.probability / 2)[0]
    with pytest.raises(ValueError, match="threshold"):
        catalogue.recognize([GROUND], threshold=50)


def test_look_alikes_are_told_apart_by_a_word_or_a_colour():
    variants = [label("100"), label("250"), label("500"), label("100", (200, 70, 20))]
    model, scene = ObjectModel().fit(variants, range(4)), GROUND
    for index, variant in enumerate(variants):
        scene, _ = laid(
            scene, variant, corners_at(variant.shape, 120 + index % 2 * 240, 90 + index // 2 * 180, 0.75, 15 * index)
        )
    [found] = model.recognize([scene])
    assert sorted((one.label, round(one.angle / 15)) for one in found) == [(index, index) for index in range(4)]


def test_one_call_gives_every_answer_and_threads_change_none(catalogue):
    shape, mask = bracket()
    scene, _ = laid(GROUND, POSTER, corners_at(POSTER.shape, 130, 110, 0.7, 10))
    scene, where = laid(scene, shape, corners_at(mask.shape, 270, 260, 1.1, 200), mask)
    found, subject, is_found, probabilities, drawn = catalogue.inspect(scene, expect="bracket")
    serial = pickle.loads(pickle.dumps(catalogue)).set_params(n_jobs=1)
    assert found == serial.recognize([scene])[0] and {one.label for one in found} == {"poster", "bracket"}
    assert is_found and subject.label == "bracket" and subject.probability == serial.detect([scene], "bracket")[0]
    assert np.array_equal(probabilities, serial.predict_proba([scene])[0]) and overlap(drawn.mask, where) > 0.88
    assert pickle.loads(pickle.dumps(found)).best_guess._replace(label=1).angle == found[0].angle
    x, y = np.rint(subject.corners[:2].mean(axis=0)).astype(int)
    assert (draw_outlines(scene, found) != scene)[y - 1 : y + 2, x - 1 : x + 2].any()


@pytest.mark.parametrize("ground", [20, 140])
def test_a_plain_part_is_found_on_a_darker_or_lighter_ground(ground):
    shape, mask = bracket()
    model, corners = ObjectModel().fit([shape + 75], ["bracket"], [mask]), corners_at(mask.shape, 90, 120, 0.8, 200)
    [[found]] = model.recognize([laid(GROUND[:220, :220] // 8 + np.uint8(ground), shape + 75, corners, mask)[0]])
    np.testing.assert_allclose(found.corners, corners, atol=2)
