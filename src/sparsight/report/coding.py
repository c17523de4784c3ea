"""Plots of a dictionary."""

import numpy as np
from matplotlib.axes import Axes

from sparsight.coding import SparseDictionary
from sparsight.report.charts import plot_curve, plot_shares
from sparsight.report.sheets import atom_pictures
from sparsight.report.tiles import axes_or_new, plot_tiles

_MOST_CURVES = 32


def plot_atoms(model: SparseDictionary, ax: Axes | None = None, shape: tuple[int, ...] | None = None) -> Axes:
    """Draw the atoms, the most used first: as pictures if they are of images, and otherwise up to 32 as curves.

    Parameters
    ----------
    model : SparseDictionary
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    shape : tuple of int, optional
        The height and width of an atom. A dictionary that was learned from images knows them.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import SparseDictionary, report
    >>> model = SparseDictionary(8, max_iter=2).fit(np.random.default_rng(0).normal(size=(100, 9)))
    >>> report.plot_atoms(model, shape=(3, 3)).figure.savefig("figure.png")
    """
    order = np.argsort(-model.usage_, kind="stable")
    if shape is not None:
        return plot_tiles(model.components_[order].reshape(-1, *shape), ax, signed=True)
    if model.patch_shape_ is not None and len(model.patch_shape_) > 2:
        return plot_tiles(atom_pictures(model.components_[order], model.patch_shape_), ax, signed=True)
    ax, shown = axes_or_new(ax), order[:_MOST_CURVES]
    atoms = model.components_[shown].reshape(len(shown), *(model.patch_shape_ or (-1, 1)))
    for channel in atoms.transpose(2, 1, 0):
        ax.plot(0.5 * channel / max(np.abs(atoms).max(), 1e-12) - np.arange(len(shown)), linewidth=1)
    ax.set_yticks(-np.arange(len(shown)), map(str, shown))
    ax.set(
        xlabel="feature",
        ylabel="atom" if len(shown) == len(order) else f"the {len(shown)} most used of {len(order)} atoms",
    )
    return ax


def plot_usage(model: SparseDictionary, ax: Axes | None = None) -> Axes:
    """Draw the share of signals that use each atom.

    Parameters
    ----------
    model : SparseDictionary
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import SparseDictionary, report
    >>> model = SparseDictionary(8, max_iter=2).fit(np.random.default_rng(0).normal(size=(100, 9)))
    >>> report.plot_usage(model).figure.savefig("figure.png")
    """
    return plot_shares(np.sort(model.usage_)[::-1], "atom, by rank", "share of signals", ax)


def plot_error(model: SparseDictionary, ax: Axes | None = None) -> Axes:
    """Draw the learning curve: the error on one fixed sample or, for a model that has none, on each step's batch.

    Parameters
    ----------
    model : SparseDictionary
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import SparseDictionary, report
    >>> model = SparseDictionary(8, max_iter=2).fit(np.random.default_rng(0).normal(size=(100, 9)))
    >>> report.plot_error(model).figure.savefig("figure.png")
    """
    if hasattr(model, "learning_curve_"):
        return plot_curve(model.learning_curve_[:, 1], "mean squared error", ax)
    return plot_curve(model.history_, "mean squared error of each batch", ax)
