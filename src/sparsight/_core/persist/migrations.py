"""Bringing the content of an older model file up to today's format, one version at a time.

A step works on plain descriptions (`kind`, `parameters`, `fitted` and `parts`) and knows no class, so the code behind a
model can change freely. Released steps are never edited: a new format adds a step.
"""

from collections.abc import Callable
from typing import Any

from sparsight._core.checks import require

Description = dict[str, Any]


def _name_object_arrays_by_role(model: Description) -> Description:
    """Format 1 filed an object model's arrays under the names of the classes that held them."""
    fitted = dict(model["fitted"])
    fitted["_arrays"] = {name.lower(): arrays for name, arrays in fitted["_arrays"].items()}
    return {**model, "fitted": fitted}


# For each older version, the step that takes each kind of model to the next. Other kinds did not change.
_STEPS: dict[int, dict[str, Callable[[Description], Description]]] = {
    1: {"ObjectModel": _name_object_arrays_by_role},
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
