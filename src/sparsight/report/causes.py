"""Plots of a Binary Maximal Causes model."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sparsight.causes import BinaryMaximalCauses
from sparsight.report.charts import plot_curve, plot_shares
from sparsight.report.tiles import axes_or_new, plot_tiles


def image_shape(model: BinaryMaximalCauses) -> list[int] | None:
    """The shape of the images that the command line fitted the model to, if its rows were images."""
    shape: Any = getattr(model, "preprocessing_", {}).get("image_shape")
    is_shape = isinstance(shape, list) and len(shape) >= 2 and all(type(side) is int and side > 0 for side in shape)
    return shape if is_shape and shape[2:] in ([], [3]) and math.prod(shape) == model.n_features_in_ else None


def plot_causes(model: BinaryMaximalCauses, ax: Axes | None = None, shape: tuple[int, ...] | None = None) -> Axes:
    """Each cause as a picture of `shape`, which a model from the command line knows."""
    sides = shape or image_shape(model)
    if sides is None:
        raise ValueError("Give the images' shape=(height, width), or use plot_cause for the causes of a table.")
    return plot_tiles(model.components_.reshape(-1, *sides), ax)


def plot_cause(model: BinaryMaximalCauses, cause: int, ax: Axes | None = None, count: int = 8) -> Axes:
    """One cause's most telling features, as bars of their chance when it is on, with a tick at their overall rate."""
    summary = model.summary(count)
    rows, prior = summary[summary["cause"] == cause], model.priors_[cause]
    ax, places = axes_or_new(ax), np.arange(len(rows))
    ax.barh(places, rows["probability"], color="#3b78b5")
    ax.plot(rows["probability"] / rows["lift"], places, "|", color="black", markersize=10)
    names = [name if len(name) <= 26 else name[:25] + "…" for name in map(str, rows["feature"])]
    ax.set_yticks(places, names, parse_math=False)
    ax.set(xlim=(0, 1), ylim=(max(len(rows), 5) - 0.4, -0.6), title=f"Cause {cause}, on in {prior:.1%}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_priors(model: BinaryMaximalCauses, ax: Axes | None = None) -> Axes:
    """The share of rows in which each cause is on."""
    return plot_shares(model.priors_, "cause", "share of rows", ax)


def plot_bound(model: BinaryMaximalCauses, ax: Axes | None = None) -> Axes:
    """The learning curve."""
    return plot_curve(model.history_, "bound, nats per row", ax)
