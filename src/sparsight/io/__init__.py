"""Users' files: tables, signals and images. The formats and options are described in docs/inputs.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparsight.io.formats import holds_images
    from sparsight.io.image_sets import ImageCollection, read_images
    from sparsight.io.images import read_image, write_image
    from sparsight.io.options import TableOptions
    from sparsight.io.reading import read_signals, read_table
    from sparsight.io.shards import Shards
    from sparsight.io.table import Table

__all__ = [
    "ImageCollection",
    "Shards",
    "Table",
    "TableOptions",
    "holds_images",
    "read_image",
    "read_images",
    "read_signals",
    "read_table",
    "write_image",
]

# Imported on first use, so that the command line can show its help without NumPy.
_HOME = {
    "ImageCollection": "image_sets",
    "Shards": "shards",
    "Table": "table",
    "TableOptions": "options",
    "holds_images": "formats",
    "read_image": "images",
    "read_images": "image_sets",
    "read_signals": "reading",
    "read_table": "reading",
    "write_image": "images",
}


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'sparsight.io' has no attribute {name!r}")
    return getattr(import_module(f"sparsight.io.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
