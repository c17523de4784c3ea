"""Explain data by a few active causes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparsight.causes import BinaryMaximalCauses
    from sparsight.coding import SparseDictionary, sparse_encode
    from sparsight.model_file import load
    from sparsight.network import DynamicNetwork
    from sparsight.objects import ObjectModel
    from sparsight.progress import show_progress

__all__ = [
    "BinaryMaximalCauses",
    "DynamicNetwork",
    "ObjectModel",
    "SparseDictionary",
    "load",
    "show_progress",
    "sparse_encode",
]

# Names are imported on first use, so that the command line starts without Numba and scikit-learn.
_HOME = {
    "BinaryMaximalCauses": "causes",
    "DynamicNetwork": "network",
    "ObjectModel": "objects",
    "SparseDictionary": "coding",
    "load": "model_file",
    "show_progress": "progress",
    "sparse_encode": "coding",
}
_SUBPACKAGES = ("causes", "coding", "datasets", "io", "network", "objects", "report")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"sparsight.{name}")
    if name in _HOME:
        globals()[name] = getattr(import_module(f"sparsight.{_HOME[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module 'sparsight' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
