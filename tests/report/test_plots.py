import numpy as np
import pytest
from matplotlib.figure import Figure

from sparsight import SparseDictionary, report
from sparsight.report import illustrations
from sparsight.report.objects import INFERENCES
from sparsight.report.sheets import tile_sheet


def test_plots_draw_on_the_axes_that_they_are_given(table):
    ax = Figure().subplots()
    assert report.plot_cause(table, 0, ax, count=5) is ax
    assert len(ax.get_yticklabels()) == 5
    assert [bar.get_width() for bar in ax.patches] == table.summary(5).query("cause == 0")["probability"].tolist()
    with pytest.raises(ValueError, match="shape"):
        report.plot_causes(table, ax)
    signals = SparseDictionary(6, n_nonzero=2, random_state=0).fit(np.random.default_rng(0).normal(size=(200, 12)))
    assert len(report.plot_atoms(signals, Figure().subplots()).lines) == 6
    assert report.plot_atoms(signals, Figure().subplots(), shape=(3, 4)).images[0].get_array().shape == (7, 14, 4)


def test_tiles_keep_their_values_and_gaps_are_clear():
    sheet = tile_sheet(np.array([[[0.25]], [[0.5]], [[2.0]]]), columns=2)
    assert sheet[..., 0].tolist() == [[0.25, 0, 0.5], [0, 0, 0], [1, 0, 0]]
    assert sheet[..., 3].sum() == 3


@pytest.mark.parametrize("plot", [*INFERENCES.values(), report.plot_fields, report.plot_masks])
def test_each_plot_of_objects_draws_pictures(network_objects, plot):
    assert plot(network_objects, Figure().subplots()).images[0].get_array()[..., :3].std() > 0.01


def test_with_two_classes_an_absent_scene_holds_only_the_other(network_objects):
    first, masks = np.arange(6) < 3, np.ones((6, 64, 64), bool)
    labels = np.where(first, *network_objects.classes_)
    examples = report.Examples(masks * np.where(first, 0.25, 0.75)[:, None, None], masks, labels)
    rows, captions = illustrations.detection(network_objects, examples)
    for scene, caption in zip(rows["absent"], captions, strict=True):
        assert set(np.unique(scene)) - {0} == {0.75 if caption.startswith(labels[0]) else 0.25}
