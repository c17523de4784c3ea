"""Built-in data: generators that need no network, and public data sets."""

from sparsight.datasets.bars import make_bars
from sparsight.datasets.image_set import ImageSet
from sparsight.datasets.planted import make_causes
from sparsight.datasets.public import load_coil20, load_digits, load_mnist, load_orl_faces
from sparsight.datasets.turntable import make_objects

__all__ = [
    "ImageSet",
    "load_coil20",
    "load_digits",
    "load_mnist",
    "load_orl_faces",
    "make_bars",
    "make_causes",
    "make_objects",
]
