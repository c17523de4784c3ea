"""Opening a model file of any kind."""

import os
from typing import Any

import sparsight
from sparsight._core.checks import INCONSISTENT, require
from sparsight._core.persist.archive import read_archive
from sparsight._core.persist.migrations import Description, migrated
from sparsight._core.persist.safe_write import PathLike

_KINDS = ("BinaryMaximalCauses", "CauseModel", "SparseDictionary", "DynamicNetwork", "ObjectModel")


def load(path: PathLike) -> Any:
    """Open a model that any estimator's `save` wrote, in this release or an earlier one.

    Loading runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator
        The fitted model, of the kind that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, holds other data, or comes from a later release.

    Examples
    --------
    >>> import sparsight
    >>> rows, _ = sparsight.datasets.make_bars(300, random_state=0)
    >>> sparsight.BinaryMaximalCauses(10, random_state=0).fit(rows).save("bars.npz")
    >>> sparsight.load("bars.npz").components_.shape
    (10, 25)
    """
    try:
        content = read_archive(path)
        require(content.get("format") == "sparsight", "it holds other data")
        return rebuild(migrated(content, content["version"]))
    except INCONSISTENT as error:
        reason = error if isinstance(error, ValueError) else f"its contents are inconsistent ({error})"
        raise ValueError(f"Cannot load {os.fspath(path)} as a sparsight model: {reason}") from error


def rebuild(description: Description) -> Any:
    """Make and check the estimator that `SavedModel._describe` described. Only its own kind is imported."""
    require(description["kind"] in _KINDS, f"unknown kind of model {description['kind']!r}")
    parts = {name: rebuild(part) for name, part in description["parts"].items()}
    model = getattr(sparsight, description["kind"])(**description["parameters"])
    return model._restore({**description["fitted"], **parts})
