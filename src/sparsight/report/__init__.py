"""Plots, reports and the page to explore a model with. Each plot takes and returns Matplotlib axes."""

from importlib import import_module
from typing import Any

_NAMES = {
    "causes": ("plot_bound", "plot_cause", "plot_causes", "plot_priors"),
    "coding": ("plot_atoms", "plot_error", "plot_usage"),
    "objects": (
        "Examples",
        "plot_detection",
        "plot_fields",
        "plot_imagination",
        "plot_masks",
        "plot_recognition",
        "plot_reconstruction",
        "plot_segmentation",
    ),
    "page": ("write_report",),
}
__all__ = [name for names in _NAMES.values() for name in names]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that one kind of model does not load the others."""
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f"sparsight.report.{module}"), name)
    raise AttributeError(f"module 'sparsight.report' has no attribute {name!r}")
