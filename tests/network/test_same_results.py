"""One model, whatever the threads, files and interruptions. Damaged files are refused."""

import numpy as np
import pytest

from sparsight import DynamicNetwork, load
from sparsight._core.persist.archive import read_archive, write_archive
from sparsight.network import dynamics
from tests.network.planted import NAMES, PROTOTYPES, noisy_rows, small_network
from tests.saved_models import VERSION_1

TRAIN, (ROWS, _) = noisy_rows(90, 0), noisy_rows(700, 1)
RECIPES = {
    "default": lambda **changes: small_network(n_patterns=500, **changes),
    "published": lambda **changes: DynamicNetwork.published(
        **{"hidden_sizes": (48, 32), "n_patterns": 500, "random_state": 0, **changes}
    ),
}
each_recipe = pytest.mark.parametrize("make", RECIPES.values(), ids=RECIPES)


def assert_same(one, other):
    np.testing.assert_array_equal(one.weights_, other.weights_)
    np.testing.assert_array_equal(one.history_, other.history_)
    np.testing.assert_array_equal(one.predict_proba(ROWS), other.predict_proba(ROWS))


@each_recipe
def test_one_thread_and_two(make):
    assert_same(make(n_jobs=1).fit(*TRAIN), make(n_jobs=2).fit(*TRAIN))


@each_recipe
def test_save_and_load(make, tmp_path):
    network = make().fit(*TRAIN)
    network.save(tmp_path / "network.npz")
    loaded = load(tmp_path / "network.npz")
    assert_same(network, loaded)
    np.testing.assert_equal(loaded.run(PROTOTYPES), network.run(PROTOTYPES))


@each_recipe
def test_a_killed_fit_resumes_where_it_stopped(make, tmp_path, monkeypatch):
    whole, path, epochs, learn = make().fit(*TRAIN), tmp_path / "checkpoint", [], dynamics.learn

    def die_in_the_fourth_epoch(*arguments):
        epochs.append(learn(*arguments))
        if len(epochs) == 4:
            raise KeyboardInterrupt
        return epochs[-1]

    monkeypatch.setattr("sparsight._core.persist.checkpoint.SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setattr(dynamics, "learn", die_in_the_fourth_epoch)
    with pytest.raises(KeyboardInterrupt):
        make(checkpoint=path).fit(*TRAIN)
    assert_same(make(checkpoint=path).fit(*TRAIN), whole)
    assert len(epochs) == 5 + 1 and not path.exists()


def test_a_version_1_file_gives_the_results_that_it_gave():
    network = load(VERSION_1["network"])
    assert network.predict(PROTOTYPES).tolist() == NAMES.tolist()
    evidence = [[3.67, -0.025, -0.071], [0.015, 3.66, 0.007], [0.202, 0.146, 3.724]]
    np.testing.assert_allclose(network.decision_function(PROTOTYPES), evidence, atol=2e-3)


@pytest.mark.parametrize(
    ("part", "name", "spoil"),
    [
        ("fitted", "weights_", lambda weights: weights[:-1]),
        ("fitted", "weights_", lambda weights: weights * np.nan),
        ("fitted", "weights_", lambda weights: weights.astype(np.float64)),
        ("fitted", "layer_sizes_", lambda sizes: sizes + 1),
        ("fitted", "n_active_", lambda counts: -counts),
        ("fitted", "codes_", lambda codes: codes[:, 1:]),
        ("fitted", "codes_", lambda codes: codes & False),
        ("fitted", "classes_", lambda classes: classes[1:]),
        ("fitted", "lifts_", lambda lifts: lifts[1:]),
        ("fitted", "sharpness_", lambda _: -1.0),
        ("parameters", "hidden_sizes", lambda _: [24, -24]),
        ("parameters", "n_steps", lambda _: 10**9),
        ("parameters", "input_schedule", lambda _: [1] * 50),
    ],
)
def test_an_inconsistent_file_is_refused(tmp_path, part, name, spoil):
    content = read_archive(VERSION_1["network"])
    content[part][name] = spoil(content[part][name])
    write_archive(tmp_path / "network.npz", content)
    with pytest.raises(ValueError, match="Cannot load"):
        load(tmp_path / "network.npz")
