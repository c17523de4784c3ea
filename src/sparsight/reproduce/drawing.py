"""The kinds of figure that the network's paper uses."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsight.objects.recurrent.front_end import PublishedCoder
from sparsight.report.tiles import plot_tiles, save_figure


class Moment(NamedTuple):
    """The network at one step of one run."""

    title: str
    picture: np.ndarray | None  # what the first layer is being shown
    states: Sequence[np.ndarray]


def moments(run: Sequence[np.ndarray], times: Sequence[int], shown: Mapping[int, np.ndarray]) -> list[Moment]:
    """Moments of a run of one pattern. Times count from 1, as in the paper."""
    return [Moment(f"t = {time}", shown.get(time), [layer[0, time - 1] for layer in run]) for time in times]


def panels(n_rows: int, n_columns: int, size: tuple[float, float]) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=size, layout="constrained")
    return figure, np.ravel(figure.subplots(n_rows, n_columns))


def draw_activity(path: Path, rows: Sequence[Moment], coder: PublishedCoder, object_code: np.ndarray) -> None:
    """A row for each moment: the picture, the first layer as an edge map, and the other layers unit by unit."""
    figure = Figure(figsize=(10, 0.5 + 1.05 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), 5, squeeze=False, width_ratios=(1, 1, 2.3, 2.3, 2.3))
    for moment, axes in zip(rows, grid, strict=True):
        if moment.picture is None:
            axes[0].set_frame_on(False)
        else:
            axes[0].imshow(moment.picture, cmap="gray", vmin=0, vmax=1)
        axes[0].set_ylabel(moment.title)
        plot_tiles(coder.draw(moment.states[0]), axes[1], signed=True)
        for ax, state in zip(axes[2:], moment.states[1:], strict=True):
            ax.vlines(np.flatnonzero(state), 0, state[state > 0], color="0.3", linewidth=0.8)
            ax.set(xlim=(-4, len(state) + 4), ylim=(-0.1, 1.1))
        _mark_object_code(axes[4], moment.states[-1], object_code > 0)
        for ax in axes:
            ax.set(xticks=[], yticks=[])
    for ax, title in zip(grid[0], ("Input", "Layer 1", "Layer 2", "Layer 3", "Layer 4"), strict=True):
        ax.set_title(title)
    figure.legend(*grid[0, 4].get_legend_handles_labels(), loc="outside lower right", ncols=3, frameon=False)
    save_figure(figure, path)


def _mark_object_code(ax: Axes, state: np.ndarray, wanted: np.ndarray) -> None:
    for units, style, label in (
        (wanted & (state > 0), "sC0", "on, in the object code"),
        (wanted & (state == 0), "oC1", "off, in the object code"),
        (~wanted & (state > 0), "xC3", "on, not in it"),
    ):
        ax.plot(np.flatnonzero(units), state[units], style, markersize=4, label=label)


def draw_strips(path: Path, strips: Mapping[str, np.ndarray]) -> None:
    """Titled rows of pictures. Edge maps, which have negative values or are blank, are drawn about mid-grey."""
    width = max(map(len, strips.values()))
    figure, axes = panels(len(strips), 1, (width, 1.3 * len(strips)))
    for ax, (title, pictures) in zip(axes, strips.items(), strict=True):
        is_edges = bool(pictures.min() < 0 or not pictures.any())
        plot_tiles(pictures, ax, width, signed=is_edges).set_title(title)
    save_figure(figure, path)
