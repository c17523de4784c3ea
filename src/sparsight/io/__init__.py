"""Users' files: tables, signals and images."""

from sparsight.io.image_sets import ImageCollection, read_images
from sparsight.io.images import read_image, write_image

__all__ = ["ImageCollection", "read_image", "read_images", "write_image"]
