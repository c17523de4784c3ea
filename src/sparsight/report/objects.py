"""Plots of an object model: each kind of inference on example scenes, its fields and its masks."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from sparsight.objects import ObjectModel
from sparsight.report import illustrations
from sparsight.report.illustrations import Examples, Illustration
from sparsight.report.sheets import masked_views
from sparsight.report.tiles import plot_rows, plot_tiles

_CAPTION_WIDTH = 12


def _plot(illustration: Illustration, ax: Axes | None) -> Axes:
    def wrapped(text: str) -> str:
        return "\n".join(textwrap.fill(line, _CAPTION_WIDTH) for line in text.splitlines())

    rows = {wrapped(name): np.asarray(row, np.float32) for name, row in illustration.rows.items()}
    return plot_rows(rows, ax, [wrapped(caption) for caption in illustration.captions])


def plot_recognition(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """Draw half-hidden objects in clutter, each with the model's name for it, its seen part and its completion.

    Parameters
    ----------
    model : ObjectModel
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    examples : Examples, optional
        The objects to build scenes from. By default, the model's stored views.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import ObjectModel, datasets, report
    >>> toys = datasets.make_objects(n_views=1)
    >>> report.plot_recognition(ObjectModel().fit(toys.images, toys.labels)).figure.savefig("figure.png")
    """
    return _plot(illustrations.recognition(model, examples), ax)


def plot_reconstruction(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """Draw half-hidden objects and their completions. With the network engine, also the edges that feedback fills in.

    Parameters
    ----------
    model : ObjectModel
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    examples : Examples, optional
        The objects to build scenes from. By default, the model's stored views.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import ObjectModel, datasets, report
    >>> toys = datasets.make_objects(n_views=1)
    >>> report.plot_reconstruction(ObjectModel().fit(toys.images, toys.labels)).figure.savefig("figure.png")
    """
    return _plot(illustrations.reconstruction(model, examples), ax)


def plot_imagination(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """Draw each object three times from its label alone.

    Parameters
    ----------
    model : ObjectModel
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    examples : Examples, optional
        The objects to build scenes from. By default, the model's stored views.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import ObjectModel, datasets, report
    >>> toys = datasets.make_objects(n_views=1)
    >>> report.plot_imagination(ObjectModel().fit(toys.images, toys.labels)).figure.savefig("figure.png")
    """
    return _plot(illustrations.imagination(model, examples), ax)


def plot_segmentation(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """Draw two overlapping objects, and what the model draws when it expects the one behind or the one in front.

    Parameters
    ----------
    model : ObjectModel
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    examples : Examples, optional
        The objects to build scenes from. By default, the model's stored views.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import ObjectModel, datasets, report
    >>> toys = datasets.make_objects(n_views=1)
    >>> report.plot_segmentation(ObjectModel().fit(toys.images, toys.labels)).figure.savefig("figure.png")
    """
    return _plot(illustrations.segmentation(model, examples), ax)


def plot_detection(model: ObjectModel, ax: Axes | None = None, examples: Examples | None = None) -> Axes:
    """Draw a scene that has an object and one that does not, with the probability that the model gives it in each.

    Parameters
    ----------
    model : ObjectModel
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    examples : Examples, optional
        The objects to build scenes from. By default, the model's stored views.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import ObjectModel, datasets, report
    >>> toys = datasets.make_objects(n_views=1)
    >>> report.plot_detection(ObjectModel().fit(toys.images, toys.labels)).figure.savefig("figure.png")
    """
    return _plot(illustrations.detection(model, examples), ax)


INFERENCES = {
    "recognition": plot_recognition,
    "reconstruction": plot_reconstruction,
    "imagination": plot_imagination,
    "segmentation": plot_segmentation,
    "detection": plot_detection,
}


def plot_fields(model: ObjectModel, ax: Axes | None = None) -> Axes:
    """Draw some second-layer units' weights from the first layer (receptive) and to it (projective), as edges.

    With the matcher engine, the network is first trained from the stored views, if it has not been yet.

    Parameters
    ----------
    model : ObjectModel
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    return _plot(illustrations.fields(model), ax)


def plot_masks(model: ObjectModel, ax: Axes | None = None) -> Axes:
    """Draw a sample of the stored views, tinted blue outside their masks.

    Parameters
    ----------
    model : ObjectModel
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sparsight import ObjectModel, datasets, report
    >>> toys = datasets.make_objects(n_views=1)
    >>> report.plot_masks(ObjectModel().fit(toys.images, toys.labels)).figure.savefig("figure.png")
    """
    return plot_tiles(masked_views(model, 60), ax, columns=12)
