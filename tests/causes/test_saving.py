import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sparsight import BinaryMaximalCauses, load
from sparsight._core.persist.archive import read_archive, write_archive
from sparsight.datasets import make_bars
from tests.saved_models import VERSION_1

ROWS, BARS = make_bars(300, "noisy", 0)
FIXTURE = VERSION_1["causes"]


def test_a_reloaded_model_answers_and_learns_the_same(tmp_path):
    model = BinaryMaximalCauses(np.int64(6), rho=(3, 9), max_iter=5, random_state=0).fit(ROWS[:200])
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert_array_equal(loaded.transform(ROWS), model.transform(ROWS))
    assert_array_equal(loaded.partial_fit(ROWS[200:]).components_, model.partial_fit(ROWS[200:]).components_)


def test_a_model_from_the_first_release_still_gives_its_results():
    model = load(FIXTURE)
    assert_allclose(model.score_samples(ROWS[:3]), [-6.5122, -9.0772, -6.7867], atol=1e-3)
    assert_array_equal(model.assign(BARS).sum(axis=0), np.ones(10))


@pytest.mark.parametrize(
    ("part", "name", "damage"),
    [
        ("fitted", "components_", lambda weights: weights[:, :-1]),
        ("fitted", "components_", lambda weights: weights * np.nan),
        ("fitted", "components_", lambda weights: weights.astype(np.int64)),
        ("fitted", "priors_", lambda priors: priors[:-1]),
        ("fitted", "priors_", lambda priors: priors * 0),
        ("fitted", "background_", lambda background: background + 1),
        ("fitted", "n_features_in_", lambda _: None),
        ("fitted", "n_iter_", lambda _: -1),
        ("fitted", "n_samples_seen_", lambda _: "many"),
        ("fitted", "history_", lambda _: [1]),
        ("fitted", "statistics_", lambda sums: sums | {"hits": sums["hits"][1:]}),
        ("fitted", "statistics_", lambda _: {}),
        ("parameters", "n_components", lambda _: 0),
        ("parameters", "n_candidates", lambda _: 0),
        ("parameters", "rho", lambda _: ["a"]),
    ],
)
def test_an_inconsistent_file_is_refused(tmp_path, part, name, damage):
    content = read_archive(FIXTURE)
    content[part][name] = damage(content[part][name])
    write_archive(tmp_path / "model.npz", content)
    with pytest.raises(ValueError, match="Cannot load"):
        load(tmp_path / "model.npz")
