"""The experiments on the network, at a small fraction of their size."""

import csv
import re
from functools import cache
from typing import get_args

import numpy as np
import pytest

from sparsight.cli.main import main
from sparsight.cli.reproduce import Experiment
from sparsight.datasets import turntable
from sparsight.io import read_image
from sparsight.network.recipe import PUBLISHED
from sparsight.objects.recurrent.front_end import edges
from sparsight.report.tiles import save_figure
from sparsight.reproduce import Study, drawing, experiments
from sparsight.reproduce.states import cosines, states_at
from sparsight.reproduce.study import Recipe

TOYS = "aeroplane", "chair", "house", "teapot"
FIGURES = {
    "activation": [2],
    "coding": [5],
    "overcompleteness": [15],
    "recognition": [6, 7, 8],
    "reconstruction": [9, 10],
    "imagination": [11, 12],
    "segmentation": [13, 14],
    "settings": [],
}


@pytest.fixture(scope="module")
def study():
    """Four toys at every 12°, and hidden layers of a quarter of the size."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(turntable, "TOYS", [toy for toy in turntable.TOYS if toy.__name__ in TOYS])
        patch.setitem(PUBLISHED, "hidden_sizes", (128, 128))
        patch.setitem(PUBLISHED, "n_active", (430, 25, 25, 25))
        patch.setitem(PUBLISHED, "norms", ((0, 0, 6), *PUBLISHED["norms"][1:]))
        patch.setattr("sparsight.network.recipe._SAMPLE_ROWS", 10)  # no experiment uses probabilities
        patch.setattr("sparsight.reproduce.top_down._DRAWS", 3)
        # Laying out and rendering figures takes most of the time. One test does it.
        patch.setattr("sparsight.reproduce.drawing.save_figure", lambda _, path: path.touch())
        for module in ("recognition", "top_down"):
            patch.setattr(f"sparsight.reproduce.{module}.draw_activity", lambda path, *_: path.touch())
        yield Study(n_epochs=12, n_jobs=1, n_views=30, n_patches=800)


@pytest.fixture(scope="module")
def results(study, tmp_path_factory):
    """Runs an experiment once, and gives the numbers in each row of its table, and its folder."""

    @cache
    def run(name):
        folder = tmp_path_factory.mktemp(name)
        rows = experiments(study)[name](folder)
        assert len({measure for measure, _, _ in rows}) == len(rows) and "nan" not in str(rows)
        return {measure: [float(n) for n in re.findall(r"-?[\d.]*\d", ours)] for measure, _, ours in rows}, folder

    return run


@pytest.mark.parametrize("name", FIGURES)
def test_an_experiment_draws_its_figures(results, name):
    assert sorted({int(path.name[7:9]) for path in results(name)[1].glob("figure-*.png")}) == FIGURES[name]


def test_more_atoms_give_codes_that_are_sparser_and_more_exact(results):
    table, _ = results("coding")
    assert table["196 atoms: mean squared error"] < table["64 atoms: mean squared error"]
    shares = [table[f"{n_atoms} atoms: diversity, max / mean / min"][1] for n_atoms in (64, 128, 196)]
    assert shares[0] > 1.5 * shares[1] and shares[1] > 1.3 * shares[2]


def test_the_published_network_recognises_less_as_more_is_in_the_way(results):
    table, _ = results("recognition")
    whole, both = (table[f"Trained on pictures: {trial}"][0] for trial in ("whole", "half hidden in clutter"))
    assert whole > 85 and both < whole - 20
    assert table["The network engine: half hidden in clutter"][0] > both + 20


def test_invariance_grows_through_the_layers(results):
    first, second, third, last = results("recognition")[0]["Cosine of views 90° apart, layers 1 to 4"]
    assert third > max(first, second) + 0.2 and last > second


def test_showing_the_object_code_trades_recognition_for_imagination(results):
    named, imagined = results("recognition")[0], results("imagination")[0]
    readings = "Trained on pictures", "Trained with codes shown"
    alone, shown = (named[f"{name}: whole"][0] + named[f"{name}: in clutter"][0] for name in readings)
    assert shown < alone - 20
    alone, shown = (imagined[f"{name}: layer 1 at t = 15"][0] for name in readings)
    assert alone <= 25 and shown >= 50  # chance is 25


def test_feedback_turns_on_the_hidden_units_more_than_others(results):
    table, _ = results("reconstruction")
    assert table["Trained on pictures: layer 1 at t = 1"][:2] == [0, 0]
    hidden, others = table["Trained on pictures: layer 1 at t = 3"][:2]
    assert hidden > 4 * others > 0


def test_an_expectation_draws_its_object_out_of_clutter(results):
    table, _ = results("segmentation")
    with_it, without = (table[f"Trained with codes shown: scene {given}"][0] for given in ("and expectation", "alone"))
    assert with_it > without + 20


def test_each_dictionary_is_scored_with_its_own_network(results, study):
    (network,) = study.networks([Recipe(study.n_epochs, 64)])
    expected = 100 * network.score(study.codes("in clutter", 64), study.trials["in clutter"].labels)
    assert results("overcompleteness")[0]["In clutter, 64 / 128 / 196 atoms"][0] == pytest.approx(expected, abs=0.06)


def test_the_sparsity_term_quietens_the_hidden_layers(study):
    networks = study.networks([Recipe(3, changes=(("sparsity_weight", weight),)) for weight in (0.0, 0.1)])
    without, with_it = (states_at(network, study.codes("whole"), [4])[2].sum() for network in networks)
    assert with_it < 0.8 * without


def test_no_test_view_is_trained_on(study):
    train, test = study.train.images / 255, study.trials["whole"].images
    assert (len(train), len(test)) == (96, 24)
    assert np.abs(train[:, None] - test).max(axis=(2, 3)).min() > 0.1


def test_trials_hide_surround_and_move_the_same_views(study):
    whole, occluded, cluttered, _, shifted = (trial.images for trial in study.trials.values())
    assert np.all((occluded == whole) | (occluded == 0))
    assert 0.35 < (occluded > 0).sum() / (whole > 0).sum() < 0.65
    np.testing.assert_array_equal(cluttered[whole > 0], whole[whole > 0])
    assert (cluttered > 0).sum() > 1.5 * (whole > 0).sum()
    np.testing.assert_array_equal(shifted[:24, 1:], whole[:, :-1])


def test_codes_are_sparse_and_draw_the_edges_back(study):
    images = study.trials["whole"].images
    drawn = study.coder.draw(study.coder.coefficients(images))
    assert cosines(drawn.reshape(24, -1), edges(images).reshape(24, -1)).min() > 0.6
    codes = study.codes("whole")
    assert set(codes.data) == {1} and codes.nnz < 0.04 * np.prod(codes.shape)


def test_activity_is_drawn_with_a_row_for_each_moment(study, tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "save_figure", save_figure)
    rows = drawing.moments(study.network.run(study.codes("whole")[:1]), (1, 4), {1: study.trials["whole"].images[0]})
    drawing.draw_activity(tmp_path / "figure.png", rows, study.coder, study.network.codes_[0])
    assert [row.picture is None for row in rows] == [False, True] and read_image(tmp_path / "figure.png").std() > 0.1


def test_a_network_is_trained_once(study):
    assert study.networks([Recipe(study.n_epochs)] * 2) == [study.network] * 2


def test_states_at_matches_one_run(study):
    codes = study.codes("train")
    np.testing.assert_equal(states_at(study.network, codes, [2, 5]), [s[:, [1, 4]] for s in study.network.run(codes)])


def test_a_silent_state_is_like_no_object(study):
    rows = study.codes("train").toarray()[[0, 24, 48]] * [[1], [1], [0]]
    assert study.nearest_labels(rows).tolist() == ["aeroplane", "chair", ""]


def test_the_command_offers_every_experiment():
    assert [*experiments(Study()), "all"] == list(get_args(Experiment))


def test_the_command_writes_and_prints_the_table(tmp_path, capsys):
    assert main(["reproduce", "activation", "-o", str(tmp_path / "new")]) == 0
    with (tmp_path / "new" / "activation.csv").open() as file:
        assert [row["Ours"] for row in csv.DictReader(file)] == ["68%", "0%"]  # f(v) ≤ 0 below v = 0.478
    assert "68%" in capsys.readouterr().out
    assert (tmp_path / "new" / "figure-02.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["figure-99"], "segmentation"), (["all", "--epochs", "0"], "at least 1"), (["all", "-o", __file__], "is a file")],
)
def test_bad_arguments_are_refused_before_any_work(arguments, message, capsys):
    assert main(["reproduce", *arguments]) != 0
    assert message in capsys.readouterr().err
