"""Many small pictures as one sheet."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from sparsight.safe_write import PathLike, replacing


def axes_or_new(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def plot_tiles(images: ArrayLike, ax: Axes | None = None, columns: int | None = None, signed: bool = False) -> Axes:
    """Draw (n, h, w[, 3]) pictures in a grid. Values are in [0, 1]; if `signed`, each tile is scaled about grey."""
    tiles = np.asarray(images, dtype=np.float32)
    if tiles.ndim == 3:
        tiles = tiles[..., None]
    if signed:
        tiles = 0.5 + 0.5 * tiles / np.maximum(np.abs(tiles).max(axis=(1, 2, 3), keepdims=True), 1e-12)
    count, height, width, _ = tiles.shape
    columns = columns or math.ceil(math.sqrt(count))
    sheet = np.zeros((math.ceil(count / columns) * (height + 1) - 1, columns * (width + 1) - 1, 4), np.float32)
    for index, tile in enumerate(tiles):
        top, left = index // columns * (height + 1), index % columns * (width + 1)
        place = sheet[top : top + height, left : left + width]
        place[..., :3], place[..., 3] = tile.clip(0, 1), 1
    ax = axes_or_new(ax)
    ax.imshow(sheet, interpolation="nearest")
    ax.set_axis_off()
    return ax


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure as a PNG file."""
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110, facecolor="white", bbox_inches="tight")
