"""The two plain charts that every kind of model has."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sparsight.report.tiles import axes_or_new


def _labelled(ax: Axes, across: str, up: str) -> Axes:
    ax.set(xlabel=across, ylabel=up)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_shares(shares: np.ndarray, across: str, up: str, ax: Axes | None = None) -> Axes:
    ax = axes_or_new(ax)
    ax.stairs(shares, np.arange(len(shares) + 1) - 0.5, fill=True, color="#3b78b5")
    return _labelled(ax, across, up)


def plot_curve(history: np.ndarray, up: str, ax: Axes | None = None) -> Axes:
    ax = axes_or_new(ax)
    ax.plot(history, ".-" if len(history) < 40 else "-", color="#3b78b5")
    return _labelled(ax, "stage of training", up)
