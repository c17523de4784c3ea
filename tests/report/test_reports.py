import numpy as np
import pytest
from matplotlib.figure import Figure

import sparsight
from sparsight import SparseDictionary, report
from sparsight.cli.main import main
from sparsight.report.sheets import tile_sheet
from tests.report.conftest import MARKUP
from tests.saved_models import VERSION_1


@pytest.mark.parametrize(("kind", "pictures", "named"), [("objects", 8, True), ("table", 2, True), ("bars", 3, False)])
def test_a_report_shows_its_pictures_and_keeps_names_as_text(request, page, tmp_path, kind, pictures, named):
    request.getfixturevalue(kind).save(tmp_path / "model.npz")
    assert main(["report", str(tmp_path / "model.npz")]) == 0
    page.goto((tmp_path / "model.html").as_uri())
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 300)") == [True] * pictures
    assert (MARKUP in page.locator("body").text_content()) == named
    assert page.title() == "model.npz · sparsight"


@pytest.mark.parametrize(("name", "heading"), [("dictionary", "atoms of"), ("network", "learning curve")])
def test_other_kinds_of_model_have_reports(tmp_path, name, heading):
    report.write_report(sparsight.load(VERSION_1[name]), tmp_path / "page.html")
    assert heading in (tmp_path / "page.html").read_text()


def test_plots_draw_on_the_axes_that_they_are_given(table):
    ax = Figure().subplots()
    assert report.plot_cause(table, 0, ax, count=5) is ax
    assert {label.get_text() for label in ax.get_yticklabels()} <= {*table.feature_names_in_, MARKUP[:25] + "…"}
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([1] * 5, abs=0.02)
    with pytest.raises(ValueError, match="shape"):
        report.plot_causes(table, ax)
    signals = SparseDictionary(6, n_nonzero=2, random_state=0).fit(np.random.default_rng(0).normal(size=(200, 12)))
    assert len(report.plot_atoms(signals, Figure().subplots()).lines) == 6
    assert report.plot_atoms(signals, Figure().subplots(), shape=(3, 4)).images[0].get_array().shape == (7, 14, 4)


def test_tiles_keep_their_values_and_gaps_are_clear():
    sheet = tile_sheet(np.array([[[0.25]], [[0.5]], [[2.0]]]), columns=2)
    assert sheet[..., 0].tolist() == [[0.25, 0, 0.5], [0, 0, 0], [1, 0, 0]]
    assert sheet[..., 3].sum() == 3
