"""Limits on what a file may ask for. They are checked before the memory is taken."""

MAX_PIXELS = 120_000_000
MAX_BYTES = 1 << 30  # of a table that is read whole, once unpacked
MAX_CELLS = 500_000_000
MAX_ROWS = 100_000_000
MAX_COLUMNS = 2_000_000

_STREAM = "Save the rows as a .npy file or a folder of shards, which are streamed."


def check_bytes(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(f"unpacked, it is larger than the limit of {MAX_BYTES >> 20:,} MiB. {_STREAM}")


def check_cells(n_rows: int, n_columns: int) -> None:
    """Refuse a dense table that is too large to hold in memory."""
    check_shape(n_rows, n_columns)
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(f"{n_rows:,} x {n_columns:,} cells are more than the limit of {MAX_CELLS:,}. {_STREAM}")


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a shape that takes too much memory even when nearly all of its cells are zero."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"{n_columns:,} columns are more than the limit of {MAX_COLUMNS:,}. Leave some out.")
    if n_rows > MAX_ROWS:
        raise ValueError(f"{n_rows:,} rows are more than the limit of {MAX_ROWS:,}. {_STREAM}")
