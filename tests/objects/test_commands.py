import csv
import io
import json

import numpy as np
import pytest

import sparsight
from sparsight.cli.main import main
from sparsight.io import read_image, read_images, write_image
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
    write_image(tmp_path / "large.png", np.kron(held_out.images[0], np.ones((16, 16), np.uint8)))
    assert run("recognize", folder / "model.npz", tmp_path / "large.png", "--json") == 0
    found, columns = json.loads(capsys.readouterr().out)[0], np.flatnonzero(held_out.masks[0].any(axis=0))
    assert [found["left"], found["right"]] == pytest.approx(16 * (columns[[0, -1]] + [0, 1]), abs=65)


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


def test_the_result_is_drawn_and_unknown_has_a_best_guess(folder, toys, capsys, tmp_path):
    model, other = folder / "model.npz", tmp_path / "other.png"
    assert run("recognize", model, folder / "test/second/6.png", "--json", "-o", tmp_path / "out.png") == 0
    [row] = json.loads(capsys.readouterr().out)
    assert abs(row["angle"]) < 10 and row["x1"] < row["x2"] and row["best_guess"] is None
    assert np.ptp(read_image(tmp_path / "out.png", "colour"), axis=2).max() > 0.3
    write_image(other, toys[2].images[0])
    assert run("recognize", model, other, "--json") == run("segment", model, other, "-o", tmp_path / "mask.png") == 0
    said = capsys.readouterr()
    [row] = json.loads(said.out)
    assert row["label"] == "unknown" and row["guess_probability"] < 0.5 and "Nothing was found" in said.err
    assert run("segment", model, other, "--threshold", 0, "-o", tmp_path / "guess.png") == 0
    assert read_image(tmp_path / "guess.png").any() and not read_image(tmp_path / "mask.png").any()


def test_the_network_engine_is_chosen_and_kept(folder, tmp_path):
    assert run("train", folder / "test", "--engine", "network", "-o", tmp_path / "one.npz") == 0
    assert run("train", folder / "test/second", "--add-to", tmp_path / "one.npz", "-o", tmp_path / "two.npz") == 0
    assert sparsight.load(tmp_path / "two.npz").engine == "network"


@pytest.mark.parametrize("trained_on", ["clear", "white"])
def test_black_shapes_on_transparency(held_out, trained_on, capsys, tmp_path):
    for kind in ("clear", "white"):
        (tmp_path / kind).mkdir()
    for name, mask in zip(held_out.labels[::6], held_out.masks[::6], strict=True):
        write_image(tmp_path / f"clear/{name}.png", np.dstack([0.0 * mask] * 3 + [mask]))
        write_image(tmp_path / f"white/{name}.png", ~mask)
    assert run("train", tmp_path / trained_on, "-o", tmp_path / "model.npz") == 0
    assert run("recognize", tmp_path / "model.npz", tmp_path / "clear", tmp_path / "white", "--json") == 0
    assert [row["label"] for row in json.loads(capsys.readouterr().out)] == 2 * held_out.labels[::6].tolist()


@pytest.mark.parametrize(
    ("folder_name", "names", "labels"),
    [
        ("signs", "route66 route101 stop", "route66 route101 stop"),
        ("pets", "cat1 cat2 dog1", "cat cat dog"),
        ("pets", "cat cat2 dog", "cat cat dog"),
        ("mugs", "Mug1 Mug2", "mugs mugs"),
        ("mug", "photo_1 photo_2", "mug mug"),
        ("people", "person1 person2 person3", None),
    ],
)
def test_numbered_names_are_not_merged_silently(folder_name, names, labels, tmp_path):
    (tmp_path / folder_name).mkdir()
    for name in names.split():
        write_image(tmp_path / folder_name / f"{name}.png", np.eye(8))
    if labels is None:
        with pytest.raises(ValueError, match="one picture each"):
            read_images(tmp_path / folder_name, labelled=True)
    else:
        assert read_images(tmp_path / folder_name, labelled=True).labels.tolist() == labels.split()


def test_mistakes_get_a_message_and_harm_nothing(folder, capsys):
    picture = folder / "test/second/6.png"
    before = picture.read_bytes()
    assert run("reconstruct", folder / "model.npz", picture, "-o", picture) == 1
    assert run("detect", folder / "model.npz", picture, "--expect", "zebra") == 1
    errors = capsys.readouterr().err
    assert "also an input" in errors and "does not know zebra" in errors
    assert picture.read_bytes() == before
