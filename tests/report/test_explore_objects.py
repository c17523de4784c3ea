import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from sparsight import ObjectModel
from sparsight.cli.main import main
from tests.report.conftest import MARKUP
from tests.report.visiting import drag, drawn, settle, visit


@pytest.fixture
def at_objects(page, servers, objects):
    visit(page, servers.start(objects))


@pytest.mark.parametrize("name", ["large.tif", "large.pgm"])
def test_a_large_picture_gets_the_commands_answer(page, at_objects, objects, toys, tmp_path, capsys, name):
    scene = np.zeros((500, 1100), np.uint8)
    scene[40:104, 900:964], scene[300:364, 100:164] = toys.images[14], toys.images[27]
    Image.fromarray(scene).save(tmp_path / name)
    objects.save(tmp_path / "model.npz")
    assert main(["objects", "recognize", str(tmp_path / "model.npz"), str(tmp_path / name), "--json"]) == 0
    labels = [row["label"] for row in json.loads(capsys.readouterr().out)]
    assert sorted(labels) == ["second", "第三"]
    page.set_input_files("#file", tmp_path / name)
    expect(page.locator("#details .row > :first-child")).to_have_text([f"1. {labels[0]}", f"2. {labels[1]}"])
    picture, outline = (
        page.locator(place).nth(at).bounding_box() for place, at in (("#input", 0), ("polygon", labels.index("second")))
    )
    assert (outline["x"] + outline["width"] / 2 - picture["x"]) / picture["width"] == pytest.approx(0.85, abs=0.02)


def test_the_same_file_can_be_chosen_twice_and_a_bad_one_leaves_no_answer(page, at_objects, toys, tmp_path):
    Image.fromarray(toys.images[27]).save(tmp_path / "own.png")
    for _ in range(2):
        page.get_by_role("button", name="second").click()
        expect(page.locator("#headline")).to_have_text("second")
        page.set_input_files("#file", tmp_path / "own.png")
        expect(page.locator("#headline")).to_have_text("第三")
        assert page.input_value("#file") == ""  # or the browser would not report the same choice
    (tmp_path / "notes.png").write_text("not a picture")
    page.set_input_files("#file", tmp_path / "notes.png")
    expect(page.locator("#status")).to_contain_text("notes.png")
    expect(page.locator("#headline")).to_be_empty()
    expect(page.locator("#mask")).to_be_empty()


def test_added_clutter_is_found_when_it_is_expected(page, at_objects):
    page.evaluate("let seed = 1; Math.random = () => (seed = seed * 48271 % 2147483647) / 2147483647")
    answers = []
    for _ in range(8):
        page.click("#restore")
        page.click("#clutter")
        page.select_option("#expect", label=page.locator("#caption").text_content().removeprefix("Added: "))
        settle(page)
        answers.append(page.locator("#headline").text_content().rpartition(": ")[2])
    assert answers.count("there") >= 7


def test_unknown_comes_with_no_invented_object_and_reset_puts_everything_back(page, at_objects):
    first = drawn(page)
    page.fill("#brush", "40")
    drag(page, (0.2, 0.35), (0.8, 0.35), (0.8, 0.65), (0.2, 0.65))
    settle(page)
    expect(page.locator("#headline")).to_have_text("unknown")
    expect(page.locator("#mask img, #completion img, polygon, #details .row")).to_have_count(0)
    page.select_option("#expect", label="second")
    expect(page.locator("#headline")).to_have_text("second: not there")
    page.fill("#search", "sec")
    page.click("#restore")
    expect(page.locator("#headline")).to_have_text(MARKUP)
    assert [drawn(page), *map(page.input_value, ("#expect", "#search", "#brush"))] == [first, "", "", "12"]


def test_every_class_can_be_found_by_name(page, servers, toys):
    visit(page, servers.start(ObjectModel().fit(toys.images[:70], [f"thing {at}" for at in range(70)])))
    expect(page.locator("#found")).to_contain_text("70 of 70 classes. The first 60 are listed")
    page.fill("#search", "thing 9")
    expect(page.locator("#examples button")).to_have_text(["thing 9"])


def test_the_networks_page_shows_its_layers(page, servers, network_objects):
    visit(page, servers.start(network_objects))
    expect(page.locator("#headline")).to_have_text(network_objects.classes_[0])
    expect(page.locator("#layers img")).to_have_count(3)
