"""Limits on what a file may ask for. They are checked before the memory is taken."""

from sparsight.archive import MAX_UNPACKED_BYTES

MAX_PIXELS = 120_000_000
MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 10_000_000
MAX_SPARSE_ROWS = 200_000_000


def check_unpacked(n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB. "
            "Save the rows as a .npy file or a folder of shards, which are streamed."
        )


def check_cells(n_rows: int, n_columns: int) -> None:
    """Refuse a dense table that is too large to hold in memory."""
    check_sparse_shape(n_rows, n_columns)
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"{n_rows:,} x {n_columns:,} cells are more than the limit of {MAX_CELLS:,}. "
            "Use a sparse format, a .npy file or a folder of shards."
        )


def check_sparse_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a shape that takes too much memory even when nearly all of its cells are zero."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"{n_columns:,} columns are more than the limit of {MAX_COLUMNS:,}. Leave some out.")
    if n_rows > MAX_SPARSE_ROWS:
        raise ValueError(f"{n_rows:,} rows are more than the limit of {MAX_SPARSE_ROWS:,}. Use a folder of shards.")
