"""Every command refuses a bad output before it does any work, and destroys nothing of the user's."""

import errno
import shutil

import numpy as np
import pytest
from PIL import Image

import sparsight
from sparsight.cli.main import main
from tests.saved_models import VERSION_1


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for kind in ("causes", "objects"):
        shutil.copy(VERSION_1[kind], f"{kind}.npz")
    return lambda line: (main(line.split()), capsys.readouterr().err)


@pytest.mark.parametrize(
    "line",
    [
        "causes fit absent.csv -o model.csv",
        "causes select absent.csv -o scores.xlsx",
        "causes select absent.csv --save model.png",
        "causes transform absent.npz absent.csv -o rows.parquet",
        "causes score absent.npz absent.csv -o rows.pdf",
        "dictionary learn absent.png -o atoms.png",
        "dictionary encode absent.npz absent.png -o codes.npy",
        "objects train absent -o model.json",
        "objects evaluate absent.npz absent --confusion matrix.xlsx",
        "report absent.npz -o page.pdf",
    ],
)
def test_a_wrong_extension_is_refused_before_the_inputs_are_opened(run, line):
    status, said = run(line)
    assert status == 1
    assert "End the name in" in said


@pytest.mark.parametrize(
    "line",
    [
        "causes select absent.csv -o same --save ./same",
        "objects evaluate absent.npz absent -o same.csv --confusion SAME.csv",
    ],
)
def test_two_outputs_cannot_be_one_file(run, line):
    status, said = run(line)
    assert status == 1
    assert "a file of its own" in said


def test_imagined_pictures_replace_earlier_results_but_never_a_users_picture(run, tmp_path):
    assert run("objects imagine objects.npz -o pics")[0] == 0
    assert run("objects imagine objects.npz -o pics --seed 1")[0] == 0
    *others, own = sorted((tmp_path / "pics").iterdir())
    Image.new("L", (9, 9), 7).save(own)
    before = [path.read_bytes() for path in (*others, own)]
    status, said = run("objects imagine objects.npz -o pics --seed 2")
    assert (status, [path.read_bytes() for path in (*others, own)]) == (1, before)
    assert own.name in said


def test_the_checkpoint_stays_until_the_model_is_written(run, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    np.save("rows.npy", sparsight.datasets.make_bars(300, random_state=0)[0])
    monkeypatch.setattr("sparsight._core.persist.checkpoint.SECONDS_BETWEEN_WRITES", 0)
    with monkeypatch.context() as patch:
        patch.setattr("sparsight._core.base.write_archive", full)
        assert run("causes fit rows.npy -k 3 -o bars.npz")[0] == 1
    assert [path.name for path in tmp_path.glob("bars*")] == ["bars.npz.checkpoint"]
    assert run("causes fit rows.npy -k 3 -o bars.npz")[0] == 0
    assert [path.name for path in tmp_path.glob("bars*")] == ["bars.npz"]
