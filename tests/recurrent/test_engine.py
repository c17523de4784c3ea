"""The five inferences, on views that training never saw."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity

from sparsight._core.compute.runner import Runner
from sparsight.objects.recurrent import NetworkEngine
from sparsight.objects.recurrent.front_end import edges


def cosines(some, others):
    return cosine_similarity(some.reshape(len(some), -1), others.reshape(len(others), -1))


def overlap(some, others):
    return np.mean((some & others).sum(axis=(1, 2)) / (some | others).sum(axis=(1, 2)))


def changed(engine, change):
    network = deepcopy(engine.network)
    change(network)
    return replace(engine, network=network)


@pytest.mark.parametrize(
    ("kind", "least"), [("whole", 1), ("half hidden", 0.98), ("in clutter", 0.98), ("half hidden in clutter", 0.9)]
)
def test_objects_are_named(engine, scenes, held_out, kind, least):
    assert np.mean(engine.probabilities(scenes[kind]).argmax(axis=1) == held_out.classes) >= least


def test_the_hidden_half_is_drawn(engine, scenes, held_out):
    shown, whole = scenes["half hidden"], scenes["whole"]
    mask, visible, image = engine.segment(shown)
    assert overlap(mask > 0.5, held_out.masks) > 0.85
    assert overlap(visible > 0.5, held_out.masks & (shown == whole)) > 0.8
    assert np.square(image - whole).mean() < 0.2 * np.square(shown - whole).mean()


def test_the_last_step_shows_feedback_alone(engine, scenes, held_out, train):
    trace, whole = engine.trace(scenes["half hidden in clutter"], held_out.classes), edges(scenes["whole"])
    first, last = (cosines(trace.edges[:, step], whole).diagonal().mean() for step in (0, -1))
    assert last > 2 * first and last > 0.8 * cosines(whole, edges(train.pixels)).max(axis=1).mean()
    assert [layer.shape[2] for layer in trace.states] == engine.network.layer_sizes_.tolist()


def test_an_expectation_picks_one_of_two_objects(engine, held_out):
    front, back = held_out, held_out.where(np.roll(np.arange(len(held_out.classes)), 17))
    scenes = np.where(front.masks & (np.arange(64) // 16 % 2 == 0), front.pixels, back.pixels)
    for wanted in (front, back):
        assert overlap(engine.segment(scenes, wanted.classes).mask > 0.5, wanted.masks) > 0.75


def test_imagined_objects_are_single_views_from_all_round(engine, train):
    classes = np.repeat(np.arange(5), 40)
    likeness = cosines(engine.trace_imagining(classes, np.random.default_rng(0)).edges[:, -1], edges(train.pixels))
    nearest = train.where(likeness.argmax(axis=1))
    assert (nearest.classes == classes).all() and likeness.max(axis=1).mean() > 0.8
    assert all(len(set(angles // 30)) >= 8 for angles in nearest.angles.reshape(5, 40))
    assert overlap(engine.imagine(classes, np.random.default_rng(0)).mask > 0.5, nearest.masks) > 0.9


def test_an_expected_object_is_detected_only_where_it_is(engine, scenes, held_out):
    there, absent = (engine.presence(scenes["in clutter"], (held_out.classes + by) % 5) for by in (0, 1))
    assert roc_auc_score(np.repeat([1, 0], len(there)), np.r_[there, absent]) > 0.98
    assert np.mean(there > 0) > 0.95 and np.mean(absent > 0) < 0.05


def test_blanks_noise_and_other_objects_are_unfamiliar(engine, scenes):
    whole = scenes["whole"]
    assert (engine.presence(whole) > 0).all()
    assert (engine.presence(np.stack([0 * whole[0], np.random.default_rng(0).random((64, 64))])) < 0).all()
    assert np.mean(engine.presence(whole.swapaxes(1, 2)) > 0) < 0.1


def test_without_its_weights_every_inference_collapses(engine, scenes, held_out):
    empty, shown = changed(engine, lambda network: network.weights_.fill(0)), scenes["whole"]
    np.testing.assert_allclose(empty.probabilities(shown), 1 / 5)
    for drawing in (
        empty.segment(shown),
        empty.segment(shown, held_out.classes),
        empty.imagine([0], np.random.default_rng(0)),
    ):
        assert not any(part.any() for part in drawing)
    assert (empty.presence(shown) < -10).all() and (empty.presence(shown, held_out.classes) < -10).all()
    assert not empty.trace(shown).edges[:, -1].any()


def test_an_expectation_acts_only_through_feedback(engine, scenes, held_out):
    cut, shown = changed(engine, lambda network: network.set_params(feedback=False)), scenes["half hidden"]
    np.testing.assert_equal(cut.segment(shown, (held_out.classes + 1) % 5), cut.segment(shown))
    assert not cut.trace(shown).edges[:, -1].any()


def test_laterals_keep_imagined_views_from_being_superposed(engine, train):
    def share_superposed(one):
        drawn = one.trace_imagining(np.arange(100) % 5, np.random.default_rng(0)).edges[:, -1]
        return np.mean(cosines(drawn, edges(train.pixels)).max(axis=1) < 0.75)

    without = changed(engine, lambda network: network.set_params(laterals=False))
    assert share_superposed(engine) < 0.5 * share_superposed(without)


def test_the_network_classifies_codes_by_itself(engine, scenes, held_out):
    assert engine.network.score(engine.trace(scenes["whole"]).states[0][:, 0], held_out.classes) == 1


def test_an_answer_depends_on_neither_the_batch_nor_the_threads(engine, scenes):
    shown = scenes["half hidden in clutter"]
    with Runner(2) as runner:
        for infer in (engine.probabilities, engine.presence, lambda *a, **k: engine.segment(*a, **k).image):
            np.testing.assert_allclose(infer(shown[20:21])[0], infer(shown, runner=runner)[20], atol=1e-6)


def test_training_does_not_depend_on_the_threads(train):
    few = train.where(slice(0, None, 6))[:3]
    with Runner(2) as runner:
        one, two = NetworkEngine.train(*few, n_units=40), NetworkEngine.train(*few, n_units=40, runner=runner)
    np.testing.assert_equal((one.network.weights_, one.arrays), (two.network.weights_, two.arrays))


@pytest.mark.parametrize("method", ["greedy", "focuss"])
def test_one_dark_coloured_picture_on_white_is_enough(train, method):
    few = train.where([0, 100])
    colours = np.where(few.masks[..., None], few.pixels[..., None] * [0.5, 0.1, 0], 255).astype(np.uint8)
    engine = NetworkEngine.train(colours, few.masks, np.arange(2), method=method)
    moved = np.roll(colours, 2, axis=2)
    assert engine.probabilities(moved).argmax(axis=1).tolist() == [0, 1] and (engine.presence(moved) > 0).all()
    drawn = engine.segment(moved)
    assert overlap(drawn.mask > 0.5, np.roll(few.masks, 2, axis=2)) > 0.8
    assert drawn.image[..., 0].max() > 0.2 and not drawn.image[..., 2].any()


def test_a_picture_that_is_left_out_cannot_name_itself(train):
    few = train.where([0, 1, 100])
    engine = NetworkEngine.train(few.pixels, few.masks, np.array([0, 0, 1]))
    assert engine.name_without(few.pixels, np.arange(3)).tolist() == [0, 0, 0]
    assert engine.name_without(few.pixels, np.array([1, 0, 0])).tolist() == [0, 0, 1]


def test_one_class_is_told_from_others(train, held_out):
    engine = NetworkEngine.train(*train.where(train.classes == 0)[:3], n_units=48)
    assert np.mean((engine.presence(held_out.pixels) > 0) == (held_out.classes == 0)) > 0.9


def test_known_classes_keep_their_object_codes(engine, train):
    few, known = train.where(slice(0, None, 24)), {3: engine.network.codes_[0], 1: engine.network.codes_[4]}
    codes = NetworkEngine.train(*few[:3], n_units=10, known_codes=known).network.codes_
    np.testing.assert_array_equal(codes[[3, 1]], engine.network.codes_[[0, 4]])
    assert codes.sum(axis=0).max() == 1


def test_blank_pictures_are_refused():
    with pytest.raises(ValueError, match="blank"):
        NetworkEngine.train(np.zeros((2, 64, 64), np.uint8), np.ones((2, 64, 64), bool), np.arange(2))


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("readout", lambda array: array[1:]),
        ("readout", lambda array: array[..., :1]),
        ("contrast", lambda array: 0 * array),
        ("detection", lambda array: array[1:]),
        ("familiarity", lambda array: np.nan * array),
    ],
)
def test_arrays_that_do_not_fit_are_refused(engine, scenes, name, spoil):
    with pytest.raises(ValueError, match=name):
        replace(engine, arrays={**engine.arrays, name: spoil(engine.arrays[name])}).probabilities(scenes["whole"])


@pytest.mark.parametrize("expected", [[5], [-1], [0, 1], [0.5]])
def test_expectations_of_no_class_are_refused(engine, scenes, expected):
    with pytest.raises(ValueError, match="class numbers"):
        engine.segment(scenes["whole"][:1], expected)
