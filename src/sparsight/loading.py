"""Opening a model file of any kind."""

import os
from typing import Any

import sparsight
from sparsight.archive import read_archive
from sparsight.base import FORMAT_VERSION
from sparsight.checks import require
from sparsight.safe_write import PathLike

_KINDS = ("BinaryMaximalCauses", "SparseDictionary", "DynamicNetwork", "ObjectModel")


def load(path: PathLike) -> Any:
    """Open a model written by any estimator's `save`. Loading runs no code from the file."""
    try:
        content = read_archive(path)
        require(content.get("format") == "sparsight", "it holds other data")
        require(
            content["version"] == FORMAT_VERSION,
            f"its format is version {content['version']}, and this release reads {FORMAT_VERSION}: upgrade sparsight",
        )
        return _rebuild(content)
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError) as error:
        reason = error if isinstance(error, ValueError) else f"its contents are inconsistent ({error})"
        raise ValueError(f"Cannot load {os.fspath(path)} as a sparsight model: {reason}") from error


def _rebuild(description: dict[str, Any]) -> Any:
    """Make the estimator that `SavedModel._describe` described. Only its own kind is imported."""
    require(description["kind"] in _KINDS, f"unknown kind of model {description['kind']!r}")
    parts = {name: _rebuild(part) for name, part in description["parts"].items()}
    model = getattr(sparsight, description["kind"])(**description["parameters"])
    return model._restore({**description["fitted"], **parts})
