import copy
import json

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.exceptions import NotFittedError

import sparsight
from sparsight import ObjectModel
from sparsight._core.persist.archive import read_archive, write_archive
from sparsight.datasets import make_objects
from sparsight.objects import scenes
from sparsight.objects.masks import off_plain_background
from tests.objects.test_inference import overlap, scenes_of
from tests.saved_models import VERSION_1


@pytest.fixture
def few(toys):
    """Three toys, ten views of each."""
    return [part[:90:3] for part in toys[0]]


def fit(images, labels, masks=None, **settings):
    return ObjectModel(random_state=0, **settings).fit(images, labels, masks)


def test_saving_threads_and_batches_change_nothing(model, held_out, tmp_path):
    shown = scenes_of(held_out, 3)
    model.save(tmp_path / "model.npz")
    loaded = sparsight.load(tmp_path / "model.npz").set_params(n_jobs=1)
    assert np.array_equal(loaded.predict_proba(shown), model.predict_proba(shown))
    assert np.array_equal(loaded.reconstruct(shown[5:6])[0], model.reconstruct(shown)[5])
    assert loaded.recognize(shown[:4]) == model.recognize(shown[:4])


def test_the_network_engine_answers_through_the_same_methods(few, held_out, tmp_path):
    images, _, labels = few
    fit(images, labels, engine="network", checkpoint=tmp_path / "state").save(tmp_path / "model.npz")
    model, shown = sparsight.load(tmp_path / "model.npz"), np.kron(held_out.images[:18], np.ones((1, 2, 2), np.uint8))
    assert not (tmp_path / "state").exists() and model.held_out_.tried.tolist() == [10, 10, 10]
    assert model.score(shown, held_out.labels[:18]) > 0.9
    assert (
        np.median(model.detect(shown, held_out.labels[:18])) > 0.5 > np.median(model.detect(shown, labels[::-1][:18]))
    )
    drawn, masks = model.segment(shown), np.kron(held_out.masks[:18], np.ones((1, 2, 2), bool))
    assert drawn.image.shape == shown.shape and overlap(drawn.mask, masks) > 0.5
    assert model.inspect(shown[0]).found == model.recognize(shown[:1])[0] and model.recognize([0 * shown[0]]) == [[]]
    assert (model.predict(model.imagine(model.classes_)) == model.classes_).all()
    codes = model.network_.codes_.copy()
    model.partial_fit(held_out.images[18:24], ["A new one"] * 6)
    assert np.array_equal(model.network_.codes_[1:], codes)
    model.network_.weights_[:] = 0
    assert model.score(shown, held_out.labels[:18]) < 0.5


def test_held_out_figures_expose_shuffled_labels(model, few):
    images, _, labels = few
    assert model.held_out_.accuracies[0] > 0.97 > model.held_out_.accuracies[-1]
    assert fit(images, np.random.default_rng(0).permutation(labels)).held_out_.accuracies[0] < 0.6
    assert fit(images[9:], labels[9:]).held_out_.tried.tolist() == [0, 10, 10]
    assert fit(images[::10], labels[::10]).held_out_ is None


def test_partial_fit_adds_objects(model, toys):
    _, old, new = toys
    grown = copy.deepcopy(model).partial_fit(new.images, np.char.add("A ", new.labels))
    assert grown.score(old.images, old.labels) == 1
    assert grown.score(new.images, np.char.add("A ", new.labels)) == 1


def test_units_are_capped_and_a_rare_class_keeps_its_own(toys, held_out):
    images, _, labels = (part[:61] for part in toys[0])
    small = fit(images, labels, n_units=25)
    assert sorted(np.unique(small.view_labels_, return_counts=True)[1]) == [1, 12, 12]
    assert small.score(held_out.images[:12], held_out.labels[:12]) == 1


def test_one_picture_of_each(toys):
    images, masks, labels = (part[::30] for part in toys[0])
    rng = np.random.default_rng(0)
    moved = [scenes.jostle(image, mask, rng, 6, 0.1)[0] for image, mask in zip(images, masks, strict=True)]
    assert [found[0].label for found in fit(images, labels).recognize(moved)] == labels.tolist()


def test_colour_tells_twins_apart(few):
    tints = np.array([(1.0, 0.4, 0.4), (0.4, 0.7, 0.45), (0.5, 0.5, 1.0)])
    images = np.concatenate([few[0][:10, ..., None] / 255 * tint for tint in tints])
    labels = np.repeat([0, 1, 2], 10)
    coloured = fit(images, labels)
    assert coloured.score(0.8 * np.roll(images, 3, axis=2), labels) == 1
    assert coloured.imagine([0]).sum(axis=(0, 1, 2)).argmax() == 0
    assert coloured.reconstruct(few[0][:1]).shape == (1, 64, 64)


def over_photograph(examples, name, seed):
    rng, photograph = np.random.default_rng(seed), np.asarray(Image.fromarray(load_sample_image(name)).convert("L"))
    backs = [
        photograph[y : y + 192 : 3, x : x + 192 : 3] for y, x in rng.integers(0, [230, 440], (len(examples[0]), 2))
    ]
    return np.where(examples[1], examples[0], backs)


def test_masks_are_inferred_on_plain_fixed_and_changing_backgrounds(toys, held_out):
    images, masks, labels = train = [part[:90] for part in toys[0]]
    ramp = np.linspace(235, 255, 64).astype(np.uint8)
    assert overlap(fit(np.where(masks, images // 2, ramp)[::3], labels[::3]).masks_, masks[::3]) > 0.9
    backdrop = np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)
    assert overlap(fit(np.where(masks, images, backdrop)[::3], labels[::3]).masks_, masks[::3]) > 0.7
    busy = fit(over_photograph(train, "china.jpg", 0), labels)
    assert overlap(busy.masks_, masks) > 0.5
    assert busy.score(over_photograph(held_out, "flower.jpg", 1)[:18], held_out.labels[:18]) > 0.85


def test_openings_stay_open_and_dark_parts_do_not():
    picture = np.zeros((64, 64), np.float32)
    picture[10:50, 10:50], picture[15:25, 15:25], picture[35:45, 35:45] = 0.8, 0, 0.02
    assert np.array_equal(off_plain_background(picture), picture > 0)


def test_given_masks_are_used(few):
    _, masks, labels = few
    assert np.array_equal(fit(over_photograph(few, "china.jpg", 0), labels, masks).masks_, masks)


def test_small_objects_anywhere_in_large_pictures_are_cut_out(toys, held_out):
    rng = np.random.default_rng(0)

    def placed(images):
        corners = rng.integers(0, [116, 176], (len(images), 2))
        return [np.pad(image, ((y, 116 - y), (x, 176 - x))) for image, (y, x) in zip(images, corners, strict=True)]

    far = fit(placed(toys[0].images[:90:2]), toys[0].labels[:90:2])
    assert far.masks_.mean() > 0.15
    assert far.score(placed(held_out.images[:18]), held_out.labels[:18]) > 0.9


def test_bad_training_input_is_refused(few):
    images, masks, labels = few
    for arguments, message in [
        ((images, labels[1:]), "30 images but 29 labels"),
        ((images, labels, masks[:, 1:]), "Mask 0 has shape"),
        ((images, labels, masks & False), "Mask 0 is empty"),
        ((images * 0, labels), "blank"),
        ((images, np.linspace(0, 1, 30)), "continuous"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(*arguments)
    with pytest.raises(NotFittedError):
        ObjectModel().predict(images)


def test_a_version_1_file_opens_whole_and_still_recognises(tmp_path):
    saved, images = sparsight.load(VERSION_1["objects"]), make_objects(n_views=4).images[:8]
    expected, old = (
        json.loads(VERSION_1["objects"].with_suffix(".json").read_text()),
        read_archive(VERSION_1["objects"]),
    )
    was_known = np.greater(expected["familiarity"], 0)  # one of the eight was unknown to that release too
    assert saved.predict(images[was_known]).tolist() == np.array(expected["labels"])[was_known].tolist()
    assert (saved.familiarity(images)[np.greater(expected["familiarity"], 5)] > 0).all()
    assert [one.label for one in saved.recognize([np.rot90(np.pad(images[0], 30))])[0]] == expected["labels"][:1]
    assert saved.trace(images[:1]).frames.shape == (1, 64, 64)
    saved.save(tmp_path / "again.npz")
    again = sparsight.load(tmp_path / "again.npz")
    assert np.array_equal(again.views_, old["fitted"]["_arrays"]["Views"]["pixels"])
    assert np.array_equal(again.former_network_.weights_, old["parts"]["network_"]["fitted"]["weights_"])


def test_no_inconsistent_array_reaches_a_kernel(few, tmp_path):
    fit(np.kron(few[0][::5], np.ones((1, 2, 2), np.uint8)), few[2][::5]).save(tmp_path / "good.npz")
    content = read_archive(tmp_path / "good.npz")
    for group in content["fitted"]["_arrays"].values():
        for name, array in group.items():
            group[name] = array[1:]
            write_archive(tmp_path / "bad.npz", content)
            group[name] = array
            with pytest.raises(ValueError, match="Cannot load"):
                sparsight.load(tmp_path / "bad.npz")


def test_the_paper_of_a_printed_card_is_part_of_it():
    card = np.full((90, 60), 0.9, np.float32)
    card[3:12, 3:9] = card[-12:-3, -9:-3] = card[35:55, 22:38] = 0.1
    assert off_plain_background(card).all()
    card[3:12] = card[-12:] = 0.9
    assert np.array_equal(off_plain_background(card), card < 0.5)


@pytest.mark.parametrize(("n_known", "most_named"), [(2, 1), (7, 0)])
def test_other_toys_are_unknown_however_few_are_known(n_known, most_named):
    made = make_objects(n_views=12)
    is_stranger = np.isin(made.labels, ["teapot", "locomotive", "truck"])
    rows = np.flatnonzero(~is_stranger & (made.poses % 2 == 0))[: 6 * n_known]
    found = fit(made.images[rows], made.labels[rows]).recognize(made.images[is_stranger & (made.poses % 4 == 0)])
    assert len(found) == 9 and sum(map(bool, found)) <= most_named
