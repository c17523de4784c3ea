"""Plots of a dictionary."""

import numpy as np
from matplotlib.axes import Axes

from sparsight.coding import SparseDictionary
from sparsight.coding.patches import PatchShape
from sparsight.report.charts import plot_curve, plot_shares
from sparsight.report.tiles import axes_or_new, plot_tiles

_CURVES = 16


def plot_atoms(model: SparseDictionary, ax: Axes | None = None, shape: tuple[int, ...] | None = None) -> Axes:
    """The atoms, the most used first: as pictures of `shape` or of the model's patches, else the first 16 as curves."""
    order = np.argsort(-model.usage_, kind="stable")
    if shape is None and "patch_size" in getattr(model, "preprocessing_", {}):
        patch = PatchShape.of(model)
        shape = patch.height, patch.width, patch.channels
    if shape is not None:
        return plot_tiles(model.components_[order].reshape(-1, *shape), ax, signed=True)
    ax, atoms = axes_or_new(ax), model.components_[order[:_CURVES]]
    ax.plot(0.5 * atoms.T / max(np.abs(atoms).max(), 1e-12) - np.arange(len(atoms)), linewidth=1)
    ax.set_yticks(-np.arange(len(atoms)), map(str, order[:_CURVES]))
    ax.set(xlabel="feature", ylabel="atom")
    return ax


def plot_usage(model: SparseDictionary, ax: Axes | None = None) -> Axes:
    """The share of signals that use each atom."""
    return plot_shares(np.sort(model.usage_)[::-1], "atom, by rank", "share of signals", ax)


def plot_error(model: SparseDictionary, ax: Axes | None = None) -> Axes:
    """The learning curve."""
    return plot_curve(model.history_, "mean squared error", ax)
