"""Opening a path with the reader for its format, which gives words or numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from sparsight.io import limits
from sparsight.io.arrays import read_array, table_of
from sparsight.io.cells import Cells
from sparsight.io.delimited import read_delimited
from sparsight.io.expected import Expected
from sparsight.io.formats import holds_images, is_npy, unpack
from sparsight.io.image_sets import read_images
from sparsight.io.options import PLAIN, TableOptions
from sparsight.io.shards import Shards
from sparsight.io.sheets import read_parquet, read_xlsx
from sparsight.io.table import Table
from sparsight.safe_write import PathLike

STREAM_FROM_BYTES = 256 << 20


def open_source(
    path: Path, options: TableOptions = PLAIN, expected: Expected | None = None
) -> tuple[str, Cells | Table, TableOptions]:
    """A file's format, its words or numbers, and the options together with the model's answers for such a file."""
    is_large_array = is_npy(path) and path.stat().st_size >= STREAM_FROM_BYTES
    if path.is_dir() or (is_large_array and (path.stat().st_size > limits.MAX_BYTES or _can_stream(path, options))):
        options = options if expected is None else expected.fill_in(options, "folder")
        return "folder", _open_folder(path, options), options
    with _reporting_damage():
        file_format, data = unpack(path)
    options = options if expected is None else expected.fill_in(options, file_format)
    if file_format == "text":
        usual = None if expected is None else expected.separator
        return file_format, read_delimited(data, path.name, options.separator, options.encoding, usual), options
    with _reporting_damage():
        if file_format == "xlsx":
            return file_format, read_xlsx(data, options.sheet), options
        if file_format == "parquet":
            return file_format, read_parquet(data), options
        return file_format, read_array(file_format, data, options), options


@contextmanager
def _reporting_damage() -> Iterator[None]:
    """The libraries that parse binary formats raise errors of every kind on a damaged file."""
    try:
        yield
    except (ValueError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:  # about the file, not its content
            raise
        raise ValueError(f"it is damaged or cut short ({error}). Save or download it again.") from error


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


@contextmanager
def naming_errors(path: PathLike) -> Iterator[None]:
    """Start every complaint about the content with the file's name."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from error
