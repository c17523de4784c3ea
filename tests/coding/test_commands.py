import json
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sparsight import coding, load
from sparsight.cli.main import main
from sparsight.io import read_image, write_image
from tests.coding import naive

QUICK = "-k 64 --passes 2 -j 1"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd, photograph):
    """Runs `sparsight dictionary ...` in a folder that holds photo.png, and returns its output and messages."""
    monkeypatch.chdir(tmp_path)
    write_image("photo.png", photograph)

    def run(command, status=0):
        result = main(["dictionary", *shlex.split(command)])
        output, messages = capfd.readouterr()
        assert result == status, messages
        return output, messages

    return run


def error_of(path):
    return np.abs(read_image(path, "colour") - read_image("photo.png", "colour")).mean()


def test_three_ways_to_mark_damage_repair_alike(run):
    photograph = read_image("photo.png", "colour")
    mask = np.zeros(photograph.shape[:2], bool)
    mask[40:43], mask[:, 70:72] = True, True
    write_image("mask.png", mask)
    write_image("painted.png", np.where(mask[..., None], [1.0, 0, 1], photograph))
    write_image("erased.png", np.dstack([photograph, ~mask]))
    run(f"learn painted.png --damage magenta -o model.npz {QUICK}")
    assert "4.6" in run("inpaint model.npz painted.png --damage magenta -o a.png")[1]
    run("inpaint model.npz painted.png --mask mask.png -o b.png")
    run("inpaint model.npz erased.png -o c.png")
    assert error_of("a.png") < error_of("painted.png") / 5
    assert error_of("a.png") == error_of("b.png") == error_of("c.png")
    assert "8.1" in run("inpaint model.npz erased.png --grow 1 -o d.png")[1]


def test_denoises_a_folder(run, photograph, tmp_path):
    (tmp_path / "noisy").mkdir()
    for name in ("a.png", "a.bmp"):
        write_image(f"noisy/{name}", photograph + np.random.default_rng(0).normal(0, 0.1, photograph.shape))
    run(f"learn noisy -o model.npz --patch 6x5 {QUICK}")
    assert load("model.npz").preprocessing_ == {"patch_size": [5, 6], "channels": 3}
    assert "the noise is about 2" in run("denoise model.npz noisy -o clean")[1]
    assert [error_of(path) < 0.6 * error_of("noisy/a.png") for path in (tmp_path / "clean").iterdir()] == [True, True]


def test_encodes_images(run):
    run(f"learn photo.png -o model.npz {QUICK}")
    expected = coding.encode(read_image("photo.png", "colour"), load("model.npz").set_params(n_nonzero=2))
    run("encode model.npz photo.png --nonzero 2 -o codes.npz")
    assert_array_equal(sparse.load_npz("codes.npz").toarray(), expected.codes.toarray())
    assert_array_equal(np.load("codes.npz")["means"], expected.means)
    last = json.loads(run("encode model.npz photo.png --nonzero 2 --json")[0])[-1]
    assert (last["top"], last["left"], last["atoms"]) == (92, 112, expected.codes.indices[-2:].tolist())


def test_learns_and_encodes_a_table_by_column_name(run):
    signals = naive.planted(6, 8, 100, (2, 2), seed=0)[1]
    signals[3, 2] = np.nan
    table = pd.DataFrame(signals, columns=list("uvwxyz"), index=pd.Index([f"s{at}" for at in range(100)], name="id"))
    table.to_csv("signals.csv")
    table.iloc[:, ::-1].to_csv("reversed.csv")
    run("learn signals.csv -k 8 --nonzero 2 --passes 5 -o model.npz")
    assert "Warning" not in run("encode model.npz reversed.csv -o codes.csv")[1]
    codes = pd.read_csv("codes.csv", index_col=0)
    assert codes.index.tolist() == table.index.tolist()
    assert_allclose(codes, load("model.npz").transform(table).toarray(), atol=1e-4)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn photo.png -o photo.png", "also an input"),
        ("learn photo.png -o nowhere/model.npz", "no folder"),
        ("learn absent.png -o new.npz", "Check the path"),
        ("learn photo.png --patch big -o new.npz", "--patch"),
        ("denoise model.npz photo.png -o photo.png", "also an input"),
        ("denoise model.npz photo.png -o .", "also an input"),
        ("denoise model.npz photo.png -o out.txt", "format"),
        ("denoise model.npz photo.png small.png -o out.png", "must be a folder"),
        ("inpaint model.npz photo.png -o out.png", "--mask"),
        ("inpaint model.npz photo.png --mask small.png -o out.png", "must match"),
        ("encode model.npz photo.png -o model.npz", "also an input"),
    ],
)
def test_mistakes_are_explained(run, command, message):
    write_image("small.png", np.eye(9))
    run(f"learn small.png -o model.npz {QUICK}")
    assert message in run(command, status=1)[1]
