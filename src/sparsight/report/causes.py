"""Plots of a model of causes."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from sparsight.causes.findings import CauseEstimator
from sparsight.report.charts import plot_curve, plot_shares
from sparsight.report.sheets import image_shape
from sparsight.report.tiles import axes_or_new, plot_tiles

_NAME_WIDTH = 40


def plot_causes(model: CauseEstimator, ax: Axes | None = None, shape: tuple[int, ...] | None = None) -> Axes:
    """Draw each cause of a model of images as a picture.

    Parameters
    ----------
    model : CauseModel or BinaryMaximalCauses
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    shape : tuple of int, optional
        The images' height and width. A model from the command line knows them.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses, report
    >>> model = BinaryMaximalCauses(2, random_state=0).fit([[1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]] * 20)
    >>> report.plot_causes(model, shape=(2, 2)).figure.savefig("figure.png")
    """
    sides = shape or image_shape(model)
    if sides is None:
        raise ValueError("Give the images' shape=(height, width), or use plot_cause for the causes of a table.")
    if not len(model.components_):
        raise ValueError("This model has no causes to draw.")
    return plot_tiles(model.components_.reshape(-1, *sides), ax)


def plot_cause(model: CauseEstimator, cause: int, ax: Axes | None = None, count: int = 8) -> Axes:
    """Draw one cause's most telling features as bars of their chance when it is on, with a tick at their overall rate.

    Parameters
    ----------
    model : CauseModel or BinaryMaximalCauses
        A fitted model.
    cause : int
        The cause's number.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    count : int, default=8
        The most features to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses, report
    >>> model = BinaryMaximalCauses(2, random_state=0).fit([[1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]] * 20)
    >>> report.plot_cause(model, 0).figure.savefig("figure.png")
    """
    summary, unit = model.summary(count), model.causes_.iloc[cause]
    rows = summary[summary["cause"] == cause]
    ax, places = axes_or_new(ax), np.arange(len(rows))
    ax.barh(places, rows["probability"], color="#3b78b5")
    ax.plot(rows["probability"] / rows["lift"], places, "|", color="black", markersize=10)
    ax.set_yticks(places, [textwrap.fill(str(name), _NAME_WIDTH) for name in rows["feature"]], parse_math=False)
    title = f"Cause {cause}, on in {unit['prevalence']:.1%}" + " (could be noise)" * (
        unit["verdict"] == "could be noise"
    )
    ax.set(xlim=(0, 1), ylim=(max(len(rows), 5) - 0.4, -0.6), title=title)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_priors(model: CauseEstimator, ax: Axes | None = None) -> Axes:
    """Draw the share of rows in which each cause is on.

    Parameters
    ----------
    model : CauseModel or BinaryMaximalCauses
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses, report
    >>> model = BinaryMaximalCauses(2, random_state=0).fit([[1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]] * 20)
    >>> report.plot_priors(model).figure.savefig("figure.png")
    """
    return plot_shares(model.causes_["prevalence"].to_numpy(), "cause", "share of rows", ax)


def plot_bound(model: CauseEstimator, ax: Axes | None = None) -> Axes:
    """Draw the learning curve: the score of the training rows as training went on.

    Parameters
    ----------
    model : CauseModel or BinaryMaximalCauses
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses, report
    >>> model = BinaryMaximalCauses(2, random_state=0).fit([[1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]] * 20)
    >>> report.plot_bound(model).figure.savefig("figure.png")
    """
    return plot_curve(model.history_, "nats per row", ax)
