"""The demo's picture of the network: its layers settling, objects imagined, and objects drawn out of clutter."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from sparsight.objects import ObjectModel
from sparsight.objects.recurrent.scenes import KINDS, Stage

_COLUMNS = 9
_EDGE_RANGE = 0.6


def network_figure(model: ObjectModel, held_out: Stage, seed: int) -> Figure:
    """`held_out` has views of the toys that `model` was not trained on."""
    figure, rng = Figure(figsize=(10, 6.6), layout="constrained"), np.random.default_rng(seed)
    settling, imagining, expecting = np.asarray(figure.subfigures(3, height_ratios=(2.9, 1.5, 1.7)))
    _settling(settling, model, held_out.scene(_view_of(held_out, "teapot"), KINDS["half hidden"], rng))
    _imagining(imagining, model, seed)
    _expecting(expecting, model, held_out, rng)
    return figure


def _view_of(stage: Stage, label: str) -> int:
    rows = np.flatnonzero(stage.classes == label)
    return int(rows[len(rows) // 12])


def _show(ax: Axes, picture: np.ndarray, title: str, is_edges: bool = False) -> None:
    low, high = (-_EDGE_RANGE, _EDGE_RANGE) if is_edges else (0, 1)
    ax.imshow(picture, cmap="gray", vmin=low, vmax=high)
    ax.set_title(title, fontsize="small")
    ax.set_axis_off()


def _headed(panel: SubFigure, heading: str, n_rows: int = 1, heights: Sequence[float] | None = None) -> np.ndarray:
    panel.suptitle(heading, x=0.005, ha="left", fontweight="bold")
    return panel.subplots(n_rows, _COLUMNS, squeeze=False, height_ratios=heights)


def _settling(panel: SubFigure, model: ObjectModel, scene: np.ndarray) -> None:
    top, *upper = _headed(panel, "The layers settle on a half-hidden object", 4, (3, 1, 1, 1))
    trace = model.trace([scene])
    _show(top[0], scene, "Picture")
    _show(top[-1], model.segment([scene], model.predict([scene])).image[0], "Read out")
    for step, drawn in enumerate(trace.edges[0]):
        _show(top[step + 1], drawn, "Feedback alone" if step == len(top) - 3 else f"Layer 1, t = {step + 1}", True)
    names = "Layer 2: views", "Layer 3: objects", "Layer 4: code"
    for axes, states, name in zip(upper, trace.states[1:], names, strict=True):
        for ax in axes[[0, -1]]:
            ax.set_axis_off()
        axes[0].text(1, 0.5, name, ha="right", va="center", fontsize="small")
        for ax, state in zip(axes[1:-1], states[0], strict=True):
            ax.vlines(np.flatnonzero(state) + 0.5, 0, state[state > 0], linewidth=1.5)
            ax.set(xlim=(0, len(state)), ylim=(0, 1.05), xticks=[], yticks=[])


def _imagining(panel: SubFigure, model: ObjectModel, seed: int) -> None:
    labels = np.repeat(["duck", "elephant", "truck"], _COLUMNS // 3)
    (axes,) = _headed(panel, "Objects are imagined from their code and noise")
    for ax, picture, label in zip(axes, model.imagine(labels, random_state=seed), labels, strict=True):
        _show(ax, picture, label)


def _expecting(panel: SubFigure, model: ObjectModel, stage: Stage, rng: np.random.Generator) -> None:
    (axes,) = _headed(panel, "An expectation draws its object out of clutter")
    for (left, middle, right), label in zip(axes.reshape(-1, 3), ("chair", "elephant", "house"), strict=True):
        scene = stage.scene(_view_of(stage, label), KINDS["half hidden in clutter"], rng)
        _show(left, scene, f"Expecting: {label}")
        _show(middle, model.trace([scene], label).edges[0, -1], "Layer 1", True)
        _show(right, model.segment([scene], label).image[0], "Read out")
