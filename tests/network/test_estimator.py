from copy import copy
from functools import partial

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsight import BinaryMaximalCauses, DynamicNetwork
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.datasets import load_digits
from sparsight.network import recipe
from sparsight.network.descent import descend
from sparsight.network.object_codes import draw_object_codes
from tests.network.planted import NAMES, PROTOTYPES, noisy_rows, small_network

TRAIN, TEST = noisy_rows(90, 0), noisy_rows(300, 1)


@pytest.fixture(scope="module")
def network():
    return small_network().fit(*TRAIN)


@parametrize_with_checks([small_network((64,), n_patterns=800)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


def test_negative_values_have_units_of_their_own():
    rows, labels = np.concatenate([TRAIN[0], -TRAIN[0]]), np.repeat(["plus", "minus"], len(TRAIN[0]))
    network = small_network().fit(rows, labels)
    assert network.predict([PROTOTYPES[0], -PROTOTYPES[0]]).tolist() == ["plus", "minus"]
    np.testing.assert_array_equal(network.run(-PROTOTYPES)[0][:, 0], np.hstack([0 * PROTOTYPES, PROTOTYPES]))


def test_two_classes_have_one_decision_that_sets_the_probability():
    rows, labels = (part[TRAIN[1] != "cat"] for part in TRAIN)
    network = small_network().fit(rows, labels)
    assert network.score(rows, labels) == 1
    expected = special.expit(network.sharpness_ * network.decision_function(TEST[0]))
    np.testing.assert_allclose(network.predict_proba(TEST[0])[:, 1], expected)


def test_training_of_default_length_ends_early_on_an_easy_problem():
    network = small_network().fit(*noisy_rows(4000, 0))
    assert len(network.history_) < 1200 / 2 and network.score(*TEST) > 0.95


def test_full_size_layers_do_not_fall_silent_when_a_third_of_the_units_answer_alike():
    assert DynamicNetwork(n_patterns=500, random_state=0).fit(*TRAIN).score(*TEST) > 0.95


@pytest.mark.parametrize("hidden_sizes", [(), (48,), (48, 32), (48, 32, 32), (48, 32, 32, 32)])
def test_any_number_of_layers_learns(hidden_sizes):
    network = small_network(hidden_sizes).fit(*TRAIN)
    assert network.score(*TEST) > 0.97
    assert network.history_[-1] < network.history_[0]
    assert [states.shape[2] for states in network.run(PROTOTYPES)] == [36, *hidden_sizes, 24]


@pytest.mark.parametrize(
    "changes", [{"cost": "preactivation"}, {"learning_rate": 0.02}, {"input_schedule": (1, 1, 1)}, {"n_steps": 4}]
)
def test_each_setting_learns_with_the_other_defaults(changes):
    assert small_network(**changes).fit(*TRAIN).score(*TEST) > 0.95


def test_the_published_rule_learns_and_keeps_its_norms():
    norms = (0, 0, 3), (4, 1, 1), (3, 1, 1), (2, 1, 0)
    sizes = {"hidden_sizes": (48, 32), "code_size": 24, "code_active": 4, "n_active": (24, 12, 12, 12)}
    network = DynamicNetwork.published(**sizes, norms=norms, n_patterns=3000, random_state=0).fit(*TRAIN)
    assert network.score(*TEST) > 0.95
    np.testing.assert_allclose(np.linalg.norm(network.weights(1, 2), axis=0), 3, rtol=1e-4)


def test_feedback_completes_a_half_hidden_input(network):
    shown = PROTOTYPES * (np.arange(36) % 2)
    settled = network.run(shown)[0][:, -1]
    assert settled[shown < PROTOTYPES].mean() > 0.5 and settled[PROTOTYPES == 0].mean() < 0.05


def test_an_object_code_alone_brings_up_its_class(network):
    imagined = network.run({-1: network.object_codes(NAMES)})[0][:, -1]
    assert (imagined @ PROTOTYPES.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_an_input_at_one_step_moves_one_layer_a_step(network):
    states = network.run({(0, 2): PROTOTYPES}, steps=7)
    assert [layer.any(axis=(0, 2)).argmax() for layer in states] == [2, 3, 4, 5]
    np.testing.assert_array_equal(states[0][:, 2], PROTOTYPES)


def test_the_boost_scales_feedback_for_one_run_only(network):
    plain, boosted, again = (
        network.run({(1, 0): np.eye(48)}, steps=2, feedback_boost=boost, drives=True)[0] for boost in (1, 5, 1)
    )
    assert plain.any()
    np.testing.assert_allclose(boosted, 5 * plain, rtol=1e-5)
    np.testing.assert_array_equal(again, plain)


def test_links_that_are_switched_off_carry_and_learn_nothing():
    network = small_network(feedback=False, laterals=False).fit(*TRAIN)
    assert network.score(*TEST) > 0.95
    assert not network.weights(1, 0).any() and not network.weights(2, 2).any()
    assert not network.run({-1: network.object_codes(NAMES)})[2].any()


def test_probabilities_fall_as_the_input_fades(network):
    assert network.predict_proba(PROTOTYPES).diagonal().min() > 0.9
    np.testing.assert_allclose(network.predict_proba(np.zeros((1, 36))), 1 / 3)


def test_sparse_rows_and_their_scale_change_nothing(network):
    other = small_network().fit(sparse.coo_array(4 * TRAIN[0]), TRAIN[1])
    np.testing.assert_array_equal(other.predict_proba(sparse.csc_matrix(4 * TEST[0])), network.predict_proba(TEST[0]))


def test_object_codes_are_distinct_and_stay_as_classes_are_added():
    few, many = (draw_object_codes(count, 12, 3, 0) for count in (4, 100))
    assert len(np.unique(many, axis=0)) == 100 and set(many.sum(axis=1)) == {3}
    np.testing.assert_array_equal(many[:4], few)
    assert few.sum(axis=0).max() == 1


def test_the_papers_object_codes_overlap_by_chance():
    codes = draw_object_codes(25, 256, 10, 0, even=False).astype(int)
    overlaps = (codes @ codes.T)[np.triu_indices(25, 1)]
    assert set(codes.sum(axis=1)) == {10} and overlaps.mean() == pytest.approx(10 * 10 / 256, abs=0.1)


def test_a_code_schedule_shows_every_pattern_its_object_code():
    rows, classes, codes = sparse.csr_array(PROTOTYPES), np.arange(3), draw_object_codes(3, 24, 4, 0)
    lesson = recipe.course(small_network(code_schedule=(1, 0.5)), rows, classes, codes, 0).lesson(0)
    assert (lesson.channels[-1].layer, lesson.channels[-1].to_state.tolist()) == (3, [1, 0.5, 0, 0, 0, 0])
    np.testing.assert_array_equal(lesson.channels[-1].rows, codes[(lesson.first @ PROTOTYPES.T).argmax(axis=1)])


def test_training_leaves_what_it_is_given_as_it_was():
    settings, rows, classes = small_network(n_patterns=100), sparse.csr_array(PROTOTYPES), np.arange(3)
    net = recipe.untrained(settings, rows, classes, 0)
    before, course = net.weights.copy(), recipe.course(settings, rows, classes, draw_object_codes(3, 24, 4, 0), 0)
    with Runner(1) as runner:
        weights, _ = descend(net, course, Checkpoint(None), runner)
    assert (weights != before).any() and (net.weights == before).all()
    assert vars(settings) == vars(small_network(n_patterns=100))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("n_steps", 10**6, "n_steps"),
        ("hidden_sizes", np.array(5), "list of sizes"),
        ("hidden_sizes", (1,) * 2000, "limit"),
        ("n_steps", 3, "n_steps"),
        ("input_schedule", (np.nan,), "input_schedule"),
        ("weights_", np.zeros(3, np.float32), "shape"),
        ("weights_", lambda weights: weights[::-1], "contiguous"),
        ("layer_sizes_", lambda sizes: sizes * [9, 1, 1, 1], "first layer"),
        ("n_active_", np.zeros(4, np.int64), "impossible"),
        ("gains_", np.zeros((4, 3)), "shape"),
        ("codes_", lambda codes: codes[:2], "shape"),
    ],
)
def test_nothing_that_is_set_after_a_fit_reaches_a_kernel_unchecked(network, name, value, message):
    changed = copy(network)
    setattr(changed, name, value(getattr(network, name)) if callable(value) else value)
    for call in (changed.predict, changed.run):
        with pytest.raises(ValueError, match=message):
            call(PROTOTYPES)


def test_a_long_run_of_a_wide_network_is_refused():
    wide = DynamicNetwork((), code_size=4, code_active=1, n_patterns=100).fit(sparse.eye_array(2, 10**5), [0, 1])
    for call in (partial(wide.run, steps=1000), copy(wide).set_params(n_steps=1000).predict):
        with pytest.raises(ValueError, match="states in a run"):
            call(sparse.eye_array(1, 10**5))


@pytest.mark.parametrize(
    "changes",
    [
        {"norms": np.ones((4, 3)), "n_active": (1, 1, 1, 1), "dropout": 0.9},
        {"hidden_sizes": (10**9,) * 7, "code_size": 10**9, "code_active": 7},
        {"hidden_sizes": ()},
    ],
)
def test_settings_for_training_do_not_change_a_fitted_network(network, changes):
    changed = copy(network).set_params(**changes)
    np.testing.assert_array_equal(changed.predict_proba(TEST[0]), network.predict_proba(TEST[0]))


def test_digits_to_strokes_to_class():
    digits = load_digits()
    rows, labels = digits.images.reshape(-1, 64) > 127, digits.labels
    causes = BinaryMaximalCauses(24, repair=False, max_iter=20, random_state=0, n_jobs=1)
    pipeline = make_pipeline(causes, DynamicNetwork(n_patterns=6000, random_state=0))
    accuracy = pipeline.fit(rows[::2], labels[::2]).score(rows[1::2], labels[1::2])
    strokes = pipeline[0].transform(rows)
    assert accuracy > LogisticRegression().fit(strokes[::2], labels[::2]).score(strokes[1::2], labels[1::2]) - 0.03


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_sizes": (8, 0)}, "hidden_sizes must be"),
        ({"hidden_sizes": (8.5,)}, "hidden_sizes must be"),
        ({"hidden_sizes": (10**5, 10**5)}, "past the limit"),
        ({"n_active": (5, 5)}, "n_active must be 4"),
        ({"n_steps": 3}, "n_steps ≥ 4"),
        ({"norms": [[1, 1, 1]]}, "norms must"),
        ({"norms": [[1, -1, 1]] * 4}, "norms must"),
        ({"norms": [["a", "b", "c"]] * 4}, "norms must"),
        ({"input_schedule": (1,) * 6}, "input_schedule must"),
        ({"input_schedule": ()}, "input_schedule must"),
        ({"input_schedule": ("on",)}, "input_schedule must"),
        ({"code_active": 24}, "code_size is too small"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_impossible_settings_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        small_network(**changes).fit(*TRAIN)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda network: network.predict(-PROTOTYPES), "Negative"),
        (lambda network: network.run(PROTOTYPES, steps=0), "steps must be"),
        (lambda network: network.run(PROTOTYPES, feedback_boost=np.nan), "feedback_boost must"),
        (lambda network: network.run(np.ones((10**5, 36)), steps=1000), "fewer rows"),
        (lambda network: network.run({}), "at least one"),
        (lambda network: network.run({4: PROTOTYPES}), "no layer 4"),
        (lambda network: network.run({"top": PROTOTYPES}), "no layer 'top'"),
        (lambda network: network.run({(0, 6): PROTOTYPES}), "no step 6"),
        (lambda network: network.run({(0, 0.5): PROTOTYPES}), "no step 0.5"),
        (lambda network: network.run({1: PROTOTYPES}), "Layer 1 has 48 units"),
        (lambda network: network.run({0: PROTOTYPES * np.nan}), "NaN"),
        (lambda network: network.run({0: PROTOTYPES, -1: np.ones((2, 24))}), "same number of rows"),
        (lambda network: network.object_codes(["dog"]), "does not know 'dog'"),
        (lambda network: network.weights(0, 2), "no link"),
        (lambda network: network.weights(0, 0), "no link"),
        (lambda network: network.weights(3, 4), "no layer 4"),
    ],
)
def test_bad_calls_are_refused(network, call, message):
    with pytest.raises(ValueError, match=message):
        call(network)
