import csv
import io
import json

import numpy as np
import pytest

import sparsight
from sparsight.cli.main import main
from sparsight.io import read_image, write_image
from tests.objects.test_inference import overlap


def run(*arguments):
    return main(["objects", *map(str, arguments)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory, toys):
    """Training and test pictures of '=first' and 'second', with a trained model."""
    folder = tmp_path_factory.mktemp("objects")
    for name, examples, count in (("train", toys[0], 30), ("test", toys[1], 6)):
        for index, image in enumerate(examples.images[: 2 * count]):
            path = folder / name / ("=first", "second")[index // count] / f"{index}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            write_image(path, image)
    assert run("train", folder / "train", "-o", folder / "model.npz", "--show-masks", folder / "masks.png") == 0
    return folder


def test_recognize_names_objects_and_says_unknown(folder, capsys, tmp_path):
    write_image(tmp_path / "blank.png", np.zeros((50, 70)))
    assert run("recognize", folder / "model.npz", folder / "test", tmp_path / "blank.png") == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["label"] for row in rows] == ["'=first"] * 6 + ["second"] * 6 + ["unknown"]
    assert read_image(folder / "masks.png", "colour").std() > 0.1


def test_boxes_of_large_pictures_are_in_their_own_pixels(folder, held_out, capsys, tmp_path):
    write_image(tmp_path / "large.png", np.kron(held_out.images[0], np.ones((32, 32), np.uint8)))
    assert run("recognize", folder / "model.npz", tmp_path / "large.png", "--json") == 0
    found, columns = json.loads(capsys.readouterr().out)[0], np.flatnonzero(held_out.masks[0].any(axis=0))
    assert [found["left"], found["right"]] == pytest.approx(32 * (columns[[0, -1]] + [0, 1]), abs=130)


def test_pictures_and_masks_are_written(folder, held_out, tmp_path):
    model, picture = folder / "model.npz", folder / "test/second/6.png"
    assert run("segment", model, picture, "--expect", "second", "-o", tmp_path / "mask.png") == 0
    assert overlap(read_image(tmp_path / "mask.png") > 0.5, held_out.masks[6]) > 0.8
    assert run("reconstruct", model, folder / "test", "-o", tmp_path / "whole") == 0
    assert np.abs(read_image(tmp_path / "whole/6.png") - read_image(picture)).mean() < 0.02
    assert run("imagine", model, "-n", 3, "-o", tmp_path / "sheet.png") == 0
    assert read_image(tmp_path / "sheet.png").shape == (129, 194)


def test_detect_and_evaluate(folder, capsys, tmp_path):
    assert run("detect", folder / "model.npz", folder / "test", "--expect", "second", "--json") == 0
    assert [row["probability"] > 0.5 for row in json.loads(capsys.readouterr().out)] == [False] * 6 + [True] * 6
    assert (
        run("evaluate", folder / "model.npz", folder / "test", "--hide", 0, 0.5, "--confusion", tmp_path / "c.csv") == 0
    )
    assert capsys.readouterr().out.startswith("hidden,accuracy\n0,1\n0.5,")
    assert (tmp_path / "c.csv").read_text() == "class,'=first,second\n'=first,6,0\nsecond,0,6\n"


def test_a_class_is_added(folder, toys, tmp_path):
    for index, image in enumerate(toys[2].images[:6]):
        write_image(tmp_path / f"third__{index}.png", image)
    assert run("train", tmp_path, "--add-to", folder / "model.npz", "-o", tmp_path / "more.npz") == 0
    assert sparsight.load(tmp_path / "more.npz").classes_.tolist() == ["=first", "second", "third"]


def test_mistakes_get_a_message_and_harm_nothing(folder, capsys):
    picture = folder / "test/second/6.png"
    before = picture.read_bytes()
    assert run("reconstruct", folder / "model.npz", picture, "-o", picture) == 1
    assert run("detect", folder / "model.npz", picture, "--expect", "zebra") == 1
    errors = capsys.readouterr().err
    assert "also an input" in errors and "does not know zebra" in errors
    assert picture.read_bytes() == before
