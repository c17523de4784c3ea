"""Models that the command line of format 1 trained read new files, and answer, as they did then."""

import pandas as pd
import pytest

from sparsight.cli.main import main
from tests.saved_models import FOLDER


@pytest.fixture
def then_and_now(tmp_path, monkeypatch):
    monkeypatch.chdir(FOLDER / "commands-v1")

    def run(line):
        _, command, model, *_ = words = line.split()
        assert main([*words, "-o", str(tmp_path / "now.csv")]) == 0
        return pd.read_csv(model.replace(".npz", f"-{command}.csv")), pd.read_csv(tmp_path / "now.csv")

    return run


@pytest.mark.parametrize(
    "line",
    [
        "causes transform table.npz patients.csv",
        "causes impute table.npz patients.csv",
        "causes score baskets.npz baskets.csv",
        "dictionary encode signals.npz signals.csv",
        "dictionary encode patches.npz patch.png",
    ],
)
def test_the_same_results(then_and_now, line):
    then, now = then_and_now(line)
    pd.testing.assert_frame_equal(now, then, atol=1e-4, rtol=1e-4)


def test_the_same_objects_in_the_same_places(then_and_now):
    then, now = then_and_now("objects recognize toys.npz aeroplane.png boat.png")
    assert now[["image", "label"]].equals(then[["image", "label"]])
    sides = ["left", "top", "right", "bottom"]
    assert (now[sides] - then[sides]).abs().max(axis=None) <= 2
