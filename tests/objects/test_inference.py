import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.metrics import roc_auc_score

from sparsight import ObjectModel, load
from sparsight.datasets import make_objects
from sparsight.objects import evaluate, scenes
from sparsight.objects.pictures import as_floats


def scenes_of(examples, kind):
    rng = np.random.default_rng(kind)
    return np.array([scenes.standard_scene(*examples, row, kind, rng) for row in range(len(examples.labels))])


def overlap(first, second):
    return np.mean((first & second).sum(axis=(-2, -1)) / (first | second).sum(axis=(-2, -1)))


@pytest.mark.parametrize(("kind", "least"), [(0, 1), (1, 0.94), (2, 0.97), (3, 0.85)])
def test_recognition(model, held_out, kind, least):
    shown = scenes_of(held_out, kind)
    proba, named = model.predict_proba(shown), model.predict(shown)
    assert np.mean(named == held_out.labels) >= least
    assert (model.classes_[proba.argmax(axis=1)] == named).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert proba.max(axis=1).mean() == pytest.approx(np.mean(named == held_out.labels), abs=0.1)


CHANGES = {
    "moved": lambda image, mask, rng: scenes.jostle(image, mask, rng, shift=8, scale=0.15, tilt=0.15)[0],
    "faint": lambda image, mask, rng: 0.4 + 0.3 * image,
    "noisy": lambda image, mask, rng: image + rng.normal(0, 0.06, image.shape),
    "on white": lambda image, mask, rng: np.where(mask, image, 1),
    "wide": lambda image, mask, rng: np.pad(image, ((0, 0), (50, 4))),
    "doubled": lambda image, mask, rng: np.kron(image, np.ones((2, 2))),
    "in colour": lambda image, mask, rng: np.dstack([image] * 3),
}


@pytest.mark.parametrize("change", CHANGES)
def test_tolerance(model, held_out, change):
    rng = np.random.default_rng(0)
    shown = [CHANGES[change](image / 255, mask, rng) for image, mask in zip(*held_out[:2], strict=True)]
    assert model.score(shown, held_out.labels) >= 0.94


def test_reconstruction_fills_in_what_was_hidden(model, held_out):
    shown, truth = scenes_of(held_out, 1), held_out.images / 255
    completed = model.reconstruct(shown)
    assert completed.shape == shown.shape and 0 <= completed.min() <= completed.max() <= 1
    assert np.mean((completed - truth) ** 2) < 0.35 * np.mean((shown - truth) ** 2)


def test_segmentation_tells_the_whole_from_the_visible(model, held_out):
    shown = scenes_of(held_out, 1)
    found = model.segment(shown)
    assert overlap(found.mask, held_out.masks) > 0.75
    assert overlap(found.visible, held_out.masks & (shown > 0)) > 0.7
    assert not (found.visible & ~found.mask).any()


def test_two_objects_are_both_listed_and_either_can_be_expected(model, held_out):
    scene, masks, rows = np.zeros((64, 64), np.uint8), np.zeros((2, 64, 64), bool), [0, -1]
    for row, mask, step in zip(rows, masks, (-11, 11), strict=True):
        scenes.paste(scene, held_out.images[row], held_out.masks[row], step // 2, step)
        scenes.paste(mask, held_out.masks[row], held_out.masks[row], step // 2, step)
    assert {found.label for found in model.recognize([scene])[0]} == set(held_out.labels[rows])
    assert overlap(model.segment([scene, scene], expect=held_out.labels[rows]).mask, masks) > 0.75


def test_an_object_off_centre_in_a_large_photograph(model, held_out):
    photograph = Image.fromarray(load_sample_image("china.jpg")).resize((1000, 750))
    large = make_objects(n_views=7, size=250)
    row = np.flatnonzero(large.labels == "elephant")[1]
    image, mask = Image.fromarray(large.images[row]), Image.fromarray(large.masks[row])
    photograph.paste(image, (700, 75), mask)
    truth = np.pad(mask, ((75, 425), (700, 50)))
    [[found]] = model.recognize([photograph])
    assert found.label == "elephant" and found.probability > 0.5
    assert np.abs(np.subtract(found.box, Image.fromarray(truth).getbbox())).max() < 20
    result = model.segment([photograph, held_out.images[0]])
    assert [image.shape for image in result.image] == [(750, 1000, 3), (64, 64)]
    assert overlap(result.mask[0], truth) > 0.7


def test_unknown_things_are_unknown(model, toys):
    _, known, unknown = toys
    familiarity = model.familiarity([*known.images, *unknown.images])
    assert roc_auc_score(np.arange(len(familiarity)) < len(known.images), familiarity) > 0.95
    assert np.mean([bool(found) for found in model.recognize(known.images)]) > 0.9
    assert np.mean([bool(found) for found in model.recognize(unknown.images)]) <= 0.1
    nothing = [np.zeros((64, 64)), np.ones((9, 300)), np.random.default_rng(0).random((64, 64))]
    assert model.recognize(nothing) == [[], [], []]
    assert np.isin(model.predict(nothing), model.classes_).all()
    assert all(np.isfinite(image).all() for image in model.reconstruct(nothing))


def test_detection(model, held_out):
    shown = scenes_of(held_out, 1)
    present, absent = (model.detect(shown, np.roll(held_out.labels, by)) for by in (0, 6))
    assert roc_auc_score(np.repeat([1, 0], len(shown)), np.r_[present, absent]) > 0.97
    assert np.median(present) > 0.5 > absent.max()


def test_an_object_behind_a_known_one_is_detected_and_an_absent_one_is_not(model, held_out):
    shown, others = np.zeros((len(held_out.labels), 64, 64), np.float32), np.roll(np.arange(len(held_out.labels)), 6)
    for row, scene in enumerate(shown):
        for one, right in ((row, -10), (others[row], 10)):
            scenes.paste(scene, as_floats(held_out.images[one]), held_out.masks[one], 0, right)
    listed = [
        label in {one.label for one in found}
        for label, found in zip(held_out.labels, model.recognize(shown), strict=True)
    ]
    assert np.mean(listed) > 0.5 and np.mean(model.detect(shown, held_out.labels)[listed] > 0.5) > 0.85
    assert model.detect(shown, held_out.labels[others[others]]).max() < 0.5


def test_imagination_is_varied_seeded_and_of_the_right_object(model):
    labels = np.repeat(model.classes_, 5)
    drawn = model.imagine(labels, random_state=1)
    assert (model.predict(drawn) == labels).all()
    assert len(np.unique(drawn, axis=0)) > 20
    assert np.array_equal(drawn, model.imagine(labels, random_state=1))


def test_a_default_model_trains_its_network_only_when_asked(toys, held_out, tmp_path):
    model = ObjectModel(random_state=0, laterals=False).fit(toys[0].images[:60:3], toys[0].labels[:60:3])
    shown, labels = held_out.images[:12], held_out.labels[:12]
    before = model.inspect(shown[0]).probabilities
    assert "_network" not in vars(model)
    trace = model.trace([np.pad(image, ((0, 30), (50, 0))) for image in shown])
    assert [state.shape[2] for state in trace.states] == model.network_.layer_sizes_.tolist()
    assert np.mean(model.classes_[(trace.states[-1][:, -1] @ model.network_.codes_.T).argmax(1)] == labels) > 0.9
    assert not model.network_.laterals and model.dictionary_.components_.ndim == 2
    model.save(tmp_path / "model.npz")
    assert np.array_equal(load(tmp_path / "model.npz").network_.weights_, model.network_.weights_)
    model.network_.weights_[:] = np.nan
    assert np.array_equal(model.predict_proba(shown[:1])[0], before)


def test_evaluation(model, held_out):
    result = evaluate(model, held_out.images, held_out.labels, shares=(0, 0.9))
    assert result.accuracies[0] == 1 > result.accuracies[1]
    assert np.array_equal(result.confusion, 6 * np.eye(6))


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((64, 64)), "always a batch"),
        (np.zeros((64, 64, 3)), "always a batch"),
        ("picture.png", "always a batch"),
        ([], "no images"),
        (np.full((1, 64, 64), np.nan), r"in \[0, 1\]"),
        (np.full((1, 64, 64), 255.0), r"in \[0, 1\]"),
        (np.ma.masked_equal(np.eye(64)[None], 1), "masked array"),
        (np.zeros((1, 64, 64), int), "uint8"),
        (np.broadcast_to(np.uint8(0), (1, 20_000, 20_000)), "limit"),
    ],
)
def test_bad_images_are_refused(model, images, message):
    with pytest.raises(ValueError, match=message):
        model.predict(images)


def test_bad_expectations_are_refused(model, held_out):
    with pytest.raises(ValueError, match="does not know 'zebra'"):
        model.detect(held_out.images, "zebra")
    with pytest.raises(ValueError, match="one for each"):
        model.segment(held_out.images, model.classes_[:2])
