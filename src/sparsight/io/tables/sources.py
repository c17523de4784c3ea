"""Opening what a user names as a table: a file that is read whole, rows that are streamed, or a folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sparsight.io import limits
from sparsight.io.arrays.files import table_of
from sparsight.io.arrays.shards import Shards
from sparsight.io.arrays.single_cell import read_10x, read_h5ad
from sparsight.io.formats import data_files, holds_images, parquet_files, signature_of, tenx_files
from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.files import open_file, read_text_rows, reporting_damage
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.table import Table
from sparsight.io.tables.typed import cells_of_table, read_parquet_folder

STREAM_FROM_BYTES = 256 << 20
ABOUT_WORDS = {"id", "item", "label", "one_hot", "categories", "ordered", "yes", "no", "missing"}  # they need cells


def open_source(
    path: Path, options: TableOptions, model: ModelInputs | None
) -> tuple[str, RawCells | Table, TableOptions]:
    """As `open_file`, for folders and large arrays too."""
    signature = signature_of(path)
    if (tenx := tenx_files(path)) and (model is None or model.plan.format != "mtx"):
        file_format = "10x"
    elif path.is_dir():
        file_format = "parquet" if parquet_files(path) else "folder"
    elif signature == "hdf5":
        file_format = "h5ad"
    elif signature == "npy" and path.stat().st_size >= STREAM_FROM_BYTES and _must_or_can_stream(path, options):
        file_format = "folder"
    else:
        return open_file(path, options, model)
    options = options if model is None else model.fill_in(options, file_format)
    if file_format == "folder":
        return file_format, _open_folder(path, options), options
    with reporting_damage():
        if file_format == "parquet":
            return file_format, cells_of_table(read_parquet_folder(path, parquet_files(path))), options
        if file_format == "h5ad":
            return file_format, read_h5ad(path, options), options
        features, barcodes = (list(read_text_rows(file).values()) for file in tenx[1:])
        return file_format, read_10x(tenx[0], features, barcodes, options), options


def _must_or_can_stream(path: Path, options: TableOptions) -> bool:
    if path.stat().st_size > limits.MAX_BYTES:
        return True
    needs_all_rows = options.transpose or options.given.keys() & {"exclude", "min_count", *ABOUT_WORDS}
    return not needs_all_rows and np.load(path, mmap_mode="r").flags.c_contiguous


def _open_folder(path: Path, options: TableOptions) -> Table:
    from sparsight.io.images.collection import read_images

    if options.transpose:
        raise ValueError("streamed rows cannot be transposed. Save them with the samples in rows.")
    if not holds_images(path):
        shards = Shards(path)
        return Table(shards, image_shape=shards.image_shape)
    if not data_files(path):
        raise ValueError("it holds no shards, Parquet files, 10x matrix or images. Name a table or a folder inside it.")
    images = read_images(path, "grey")
    if other := next((file for file in images.files if file.shape != images.files[0].shape), None):
        raise ValueError(f"{other.name} and {images.names[0]} differ in size. As rows, images must all have one size.")
    limits.check_cells(len(images), int(np.prod(images.files[0].shape)))
    return replace(table_of(np.stack(list(images))), row_names=images.names, id_name="image")
