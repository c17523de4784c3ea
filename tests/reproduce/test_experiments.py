"""The experiments on the network, at a small fraction of their size."""

import csv
from typing import get_args

import numpy as np
import pytest

from sparsight.cli.main import main
from sparsight.cli.reproduce import Experiment
from sparsight.network.recipe import PUBLISHED
from sparsight.reproduce import Study, experiments
from sparsight.reproduce.edge_codes import edges
from sparsight.reproduce.states import cosines, states_at
from sparsight.reproduce.study import Recipe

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
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PUBLISHED, "hidden_sizes", (32, 32))
        patch.setattr("sparsight.network.recipe._SAMPLE_ROWS", 10)  # no experiment uses probabilities
        yield Study(n_epochs=1, n_jobs=1, n_views=5, n_patches=400)


@pytest.mark.parametrize("name", FIGURES)
def test_an_experiment_gives_its_table_and_figures(study, name, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)  # rendering takes most of the time
    rows = experiments(study)[name](tmp_path)
    assert sorted({int(path.name[7:9]) for path in tmp_path.glob("figure-*.png")}) == FIGURES[name]
    assert len({measure for measure, _, _ in rows}) == len(rows) > 1
    assert all(any(map(str.isdigit, ours)) and "nan" not in ours for _, _, ours in rows)


def test_no_test_view_is_trained_on(study):
    train, test = study.train.images / 255, study.trials["whole"].images
    assert (len(train), len(test)) == (40, 10)
    assert np.abs(train[:, None] - test).max(axis=(2, 3)).min() > 0.1


def test_trials_hide_surround_and_move_the_same_views(study):
    whole, occluded, cluttered, _, shifted = (trial.images for trial in study.trials.values())
    assert np.all((occluded == whole) | (occluded == 0))
    assert 0.35 < (occluded > 0).sum() / (whole > 0).sum() < 0.65
    np.testing.assert_array_equal(cluttered[whole > 0], whole[whole > 0])
    assert (cluttered > 0).sum() > 1.5 * (whole > 0).sum()
    np.testing.assert_array_equal(shifted[:10, 1:], whole[:, :-1])


def test_codes_are_sparse_and_draw_the_edges_back(study):
    images = study.trials["whole"].images
    drawn = study.coder.draw(study.coder.coefficients(images))
    assert cosines(drawn.reshape(10, -1), edges(images).reshape(10, -1)).min() > 0.6
    codes = study.codes("whole")
    assert set(codes.data) == {1} and codes.nnz < 0.04 * np.prod(codes.shape)


def test_a_network_is_trained_once(study):
    assert study.networks([Recipe(1), Recipe(1)]) == [study.network] * 2


def test_states_at_matches_one_run(study):
    codes = study.codes("train")
    np.testing.assert_equal(states_at(study.network, codes, [2, 5]), [s[:, [1, 4]] for s in study.network.run(codes)])


def test_a_silent_state_is_like_no_object(study):
    rows = study.codes("train").toarray()[[0, 4, 8]] * [[1], [1], [0]]
    assert study.nearest_labels(rows).tolist() == ["aeroplane", "boat", ""]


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
