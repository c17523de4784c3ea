"""Opening what a user names as a table: a file that is read whole, rows that are streamed, or a folder of images."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sparsight.io import limits
from sparsight.io.arrays.files import table_of
from sparsight.io.arrays.shards import Shards
from sparsight.io.formats import holds_images, is_npy
from sparsight.io.images.collection import read_images
from sparsight.io.tables.cells import Cells
from sparsight.io.tables.expected import Expected
from sparsight.io.tables.files import open_file
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.table import Table

STREAM_FROM_BYTES = 256 << 20


def open_source(
    path: Path, options: TableOptions, expected: Expected | None, real: bool
) -> tuple[str, Cells | Table, TableOptions]:
    """As `open_file`, for folders and large arrays too."""
    is_large_array = is_npy(path) and path.stat().st_size >= STREAM_FROM_BYTES
    if path.is_dir() or (is_large_array and (path.stat().st_size > limits.MAX_BYTES or _can_stream(path, options))):
        options = options if expected is None else expected.fill_in(options, "folder")
        return "folder", _open_folder(path, options), options
    return open_file(path, options, expected, real)


def _can_stream(path: Path, options: TableOptions) -> bool:
    if options.transpose or options.exclude or options.min_count or needs_words(options, None):
        return False
    return np.load(path, mmap_mode="r").flags.c_contiguous


def _open_folder(path: Path, options: TableOptions) -> Table:
    if options.transpose:
        raise ValueError("streamed rows cannot be transposed. Save them with the samples in rows.")
    if not holds_images(path):
        shards = Shards(path)
        return Table(shards, image_shape=shards.image_shape)
    images = read_images(path, "grey")
    if other := next((file for file in images.files if file.shape != images.files[0].shape), None):
        raise ValueError(f"{other.name} and {images.names[0]} differ in size. As rows, images must all have one size.")
    limits.check_cells(len(images), int(np.prod(images.files[0].shape)))
    return replace(table_of(np.stack(list(images))), row_names=images.names, id_name="image")


def needs_words(options: TableOptions, expected: Expected | None) -> bool:
    """Whether numbers must be treated as the words of a text table, as for one-hot coding."""
    by_model = expected is not None and bool(expected.categories)
    return by_model or any((options.id, options.label, options.one_hot, options.yes, options.no, options.missing))
