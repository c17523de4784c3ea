"""Bringing the content of an older model file up to today's format, one version at a time.

A step works on plain descriptions (`kind`, `parameters`, `fitted` and `parts`) and knows no class, so the code behind a
model can change freely. Released steps are never edited: a new format adds a step.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparsight._core.checks import require

Description = dict[str, Any]


def _keep_object_views(model: Description) -> Description:
    """Format 1 also held what its search derived from the views, and a network on a front end that is gone.

    The views are all that today's engines need. The network and its dictionary stay open to inspection.
    """
    fitted = dict(model["fitted"])
    old = fitted["_arrays"]["Views"]
    # A view was cut from a copy of its picture whose longer side was 64 pixels, and doubled every three levels.
    zooms = np.max(fitted["image_shape_"]) / 64 / 2 ** (old["homes"][:, 0] / 3)
    no_details = {"details": np.zeros(0, np.uint8), "detail_ends": np.zeros(len(zooms), np.int64)}
    views = {name: old[name] for name in ("pixels", "masks", "classes")} | {"zooms": zooms} | no_details
    fitted.update(_arrays={"views": views}, _seed=model["parameters"].get("random_state") or 0)
    return {**model, "fitted": fitted, "parts": {f"former_{name}": part for name, part in model["parts"].items()}}


# For each older version, the step that takes each kind of model to the next. Other kinds did not change.
_STEPS: dict[int, dict[str, Callable[[Description], Description]]] = {
    1: {"ObjectModel": _keep_object_views},
}
FORMAT_VERSION = len(_STEPS) + 1


def migrated(model: Description, version: object) -> Description:
    """The description of a model from a file of that `version`, as today's release would write it."""
    require(
        type(version) is int and 1 <= version <= FORMAT_VERSION,
        f"its format is version {version}, and this release reads up to {FORMAT_VERSION}: upgrade sparsight",
    )
    assert isinstance(version, int)
    for older in range(version, FORMAT_VERSION):
        model = _stepped(model, _STEPS[older])
    return model


def _stepped(model: Description, steps: dict[str, Callable[[Description], Description]]) -> Description:
    model = {**model, "parts": {name: _stepped(part, steps) for name, part in model["parts"].items()}}
    return steps[model["kind"]](model) if model["kind"] in steps else model
