"""Plots of many small pictures."""

from collections.abc import Mapping, Sequence
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from sparsight._core.persist.safe_write import PathLike, replacing
from sparsight.report.sheets import tile_sheet


def axes_or_new(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def plot_tiles(images: ArrayLike, ax: Axes | None = None, columns: int | None = None, signed: bool = False) -> Axes:
    """Draw `tile_sheet(images, columns, signed)`."""
    ax = axes_or_new(ax)
    ax.imshow(tile_sheet(images, columns, signed), interpolation="nearest")
    ax.set_axis_off()
    return ax


def plot_rows(rows: Mapping[str, np.ndarray], ax: Axes | None = None, captions: Sequence[str] = ()) -> Axes:
    """Named rows of equally many pictures of one size, with a caption under each column."""
    tiles = np.concatenate([np.stack([row] * 3, axis=-1) if row.ndim == 3 else row for row in rows.values()])
    ax = plot_tiles(tiles, ax, len(tiles) // len(rows))
    ax.set_axis_on()
    ax.set_frame_on(False)
    ax.tick_params(length=0)
    height, width = tiles.shape[1:3]
    ax.set_yticks((np.arange(len(rows)) + 0.5) * (height + 1) - 1, list(rows), parse_math=False)
    ax.set_xticks((np.arange(len(captions)) + 0.5) * (width + 1) - 1, captions, parse_math=False, fontsize="small")
    return ax


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure as a PNG file."""
    with replacing(path) as file:
        write_figure(figure, file)


def write_figure(figure: Figure, file: BinaryIO) -> None:
    figure.savefig(file, format="png", dpi=110, facecolor="white", bbox_inches="tight")
