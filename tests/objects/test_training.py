import copy
import json

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.exceptions import NotFittedError

import sparsight
from sparsight import ObjectModel
from sparsight._core.persist import checkpoint
from sparsight._core.persist.archive import read_archive, write_archive
from sparsight.datasets import make_objects
from sparsight.network import dynamics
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


def test_a_resumed_fit_on_one_thread_equals_a_whole_one_on_two(few, tmp_path, monkeypatch):
    images, _, labels = few
    whole, learn, calls = fit(images, labels, n_jobs=2), dynamics.learn, []

    def stop_at_the_fifth(*args):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return learn(*args)

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setattr(dynamics, "learn", stop_at_the_fifth)
    with pytest.raises(KeyboardInterrupt):
        fit(images, labels, n_jobs=1, checkpoint=tmp_path / "state")
    resumed = fit(images, labels, n_jobs=1, checkpoint=tmp_path / "state")
    assert len(calls) == len(whole.network_.history_) + 1
    assert np.array_equal(resumed.network_.weights_, whole.network_.weights_)
    assert np.array_equal(resumed.familiarity(images), whole.familiarity(images))
    assert not (tmp_path / "state").exists()


def test_partial_fit_adds_objects_and_keeps_the_old_codes(model, toys):
    _, old, new = toys
    grown = copy.deepcopy(model).partial_fit(new.images, np.char.add("A ", new.labels))
    assert grown.score(old.images, old.labels) == 1
    assert grown.score(new.images, np.char.add("A ", new.labels)) == 1
    assert np.array_equal(grown.network_.object_codes(model.classes_), model.network_.codes_)


def test_units_are_capped_and_a_rare_class_keeps_its_own(toys, held_out):
    images, _, labels = (part[:61] for part in toys[0])
    small = fit(images, labels, n_units=25, method="focuss")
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


def test_a_version_1_file_gives_the_results_it_gave():
    saved, images = sparsight.load(VERSION_1["objects"]), make_objects(n_views=4).images[:8]
    expected = json.loads(VERSION_1["objects"].with_suffix(".json").read_text())
    assert saved.predict(images).tolist() == expected["labels"]
    np.testing.assert_allclose(saved.familiarity(images), expected["familiarity"], atol=0.3)


def test_no_inconsistent_array_reaches_a_kernel(tmp_path):
    content = read_archive(VERSION_1["objects"])
    for group in content["fitted"]["_arrays"].values():
        for name, array in group.items():
            if isinstance(array, np.ndarray) and array.size:
                group[name] = array[1:]
                write_archive(tmp_path / "bad.npz", content)
                group[name] = array
                with pytest.raises(ValueError, match="Cannot load"):
                    sparsight.load(tmp_path / "bad.npz")


def test_feedback_draws_edges_even_with_ten_views():
    toys = make_objects(n_views=5)
    edges = fit(toys.images[:10], toys.labels[:10]).trace(toys.images[:10]).edges[:, -1]
    assert np.median(edges.max(axis=(1, 2))) > 0.15
