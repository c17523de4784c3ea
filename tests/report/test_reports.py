"""The reports, as a browser shows them."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import sparsight
from sparsight import BinaryMaximalCauses, CauseModel, ObjectModel, SparseDictionary, report
from sparsight.cli.main import main
from tests.report.conftest import LONG, MARKUP, PHONE
from tests.saved_models import FOLDER, VERSION_1


@pytest.fixture
def show(page, tmp_path):
    """Opens a model's report, and returns its first lines."""

    def show(model, **options):
        report.write_report(model, tmp_path / "page.html", **options)
        page.goto((tmp_path / "page.html").as_uri())
        return page.locator("#verdict").inner_text()

    return show


@pytest.fixture(scope="module")
def signals():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(2000, 30)) * (rng.random((2000, 30)) < 0.07)) @ rng.normal(size=(30, 12))
    return pd.DataFrame(values + 0.05 * rng.normal(size=values.shape)).add_prefix("波長 ")


@pytest.fixture(scope="module")
def dictionary(signals):
    return SparseDictionary(30, n_nonzero=3, random_state=0).fit(signals)


@pytest.mark.parametrize("name", ["objects", "network_objects", "table", "animals", "bars", "dictionary"])
def test_a_report_fits_a_phone_and_keeps_its_text_as_text(request, page, tmp_path, name):
    request.getfixturevalue(name).save(tmp_path / "model.npz")
    assert main(["report", str(tmp_path / "model.npz")]) == 0
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "model.html").as_uri())
    assert page.title() == "model.npz · sparsight"
    expect(page.get_by_text("How far to trust it")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    sizes = page.evaluate("[...document.querySelectorAll('body *')].map((it) => getComputedStyle(it).fontSize)")
    assert min(float(size.removesuffix("px")) for size in sizes) >= 12
    assert (MARKUP in page.locator("body").text_content()) == (name in ("objects", "table"))


@pytest.mark.parametrize("path", [*VERSION_1.values(), *sorted(FOLDER.glob("commands-v1/*.npz"))], ids=lambda p: p.name)
def test_a_released_model_has_a_report_that_claims_no_test(tmp_path, path):
    report.write_report(sparsight.load(path), tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text()
    assert any(words in text for words in ("not been tested", "no record", "no test"))


def test_real_causes_and_noise_read_differently(show, page, table, noise):
    verdict = show(table)
    assert all(words in verdict for words in ("10 causes in 400 rows", "real structure", "Training converged"))
    expect(page.locator("#baselines")).to_contain_text("Independent columns")
    assert "Do not interpret it" in show(BinaryMaximalCauses(3, random_state=0).fit(noise).assess(noise))
    expect(page.locator(".card", has_text="Could be noise")).to_have_count(3)
    assert "No structure was found" in show(CauseModel(random_state=0).fit(noise))


def test_a_card_shows_chances_counts_and_whole_names_without_padding(show, page, table):
    show(table)
    expect(page.locator(".card .row")).to_have_count(50)  # ten bars of five cells
    expect(page.locator(".card .row").first).to_contain_text(re.compile(r"\d%\d+ of \d+"))
    for name in (LONG + "corn", LONG + "rolls", "発熱"):
        assert page.get_by_text(name, exact=True).first.evaluate("(it) => it.scrollWidth <= it.clientWidth")


def test_in_print_bars_need_no_backgrounds_and_cards_are_not_split(show, page, table):
    show(table)
    page.emulate_media(media="print")
    page.add_style_tag(content="* { background: none !important; }")
    shot = np.asarray(Image.open(io.BytesIO(page.locator(".bar").first.screenshot())).convert("RGB"))
    assert (shot == (0x3B, 0x78, 0xB5)).all(axis=2).mean() > 0.5
    expect(page.locator(".card").first).to_have_css("break-inside", "avoid")


def test_with_data_the_rows_and_their_associations_are_shown(page, rows, table, tmp_path):
    labelled = rows.assign(ward=np.where(rows.iloc[:, :5].sum(axis=1) > 3, "east", "west"))
    labelled.to_csv(tmp_path / "rows.csv", index=False)
    table.save(tmp_path / "model.npz")
    assert main(["report", str(tmp_path / "model.npz"), "--data", str(tmp_path / "rows.csv"), "--label", "ward"]) == 0
    page.goto((tmp_path / "model.html").as_uri())
    expect(page.locator(".strips").last).to_contain_text("発熱")
    expect(page.locator("#associations td.text").first).to_contain_text("ward")


def test_shuffled_labels_are_called_out(show, page, objects, toys):
    assert "guessing" not in show(objects)
    expect(page.locator("#accuracy tr")).to_have_count(5)
    expect(page.locator("#views figcaption").last).to_have_text("第三")
    shuffled = ObjectModel().fit(toys.images[:36], np.random.default_rng(0).permutation(toys.labels[:36]))
    assert "no better than guessing" in show(shuffled)


def test_a_dictionary_shows_every_atom_with_its_columns_and_says_whether_it_is_done(show, page, dictionary, signals):
    assert "Learning finished" in show(dictionary)
    expect(page.locator(".atom")).to_have_count(30)
    expect(page.locator(".atom").first).to_contain_text("波長")
    assert "had not finished" in show(SparseDictionary(70, n_nonzero=3, max_iter=1, random_state=0).fit(signals))
    expect(page.locator(".left-out")).to_contain_text("60 of the 70 atoms")


def test_a_large_table_says_what_was_left_out(show, page, table, monkeypatch):
    monkeypatch.setattr("sparsight.report.contents.causes._MOST_CARDS", 4)
    show(table)
    expect(page.locator(".left-out")).to_contain_text("4 of the 10 causes")
