"""Opening a file with the reader for its format, which gives words or numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparsight._core.persist.safe_write import PathLike
from sparsight.io.arrays.files import read_array
from sparsight.io.formats import unpack
from sparsight.io.tables.cells import Cells
from sparsight.io.tables.delimited import read_delimited
from sparsight.io.tables.expected import Expected
from sparsight.io.tables.options import PLAIN, TableOptions
from sparsight.io.tables.sheets import read_parquet, read_xlsx
from sparsight.io.tables.table import Table


def open_file(
    path: Path, options: TableOptions = PLAIN, expected: Expected | None = None, real: bool = False
) -> tuple[str, Cells | Table, TableOptions]:
    """A file's format, its words or numbers, and the options together with the model's answers for such a file."""
    with _reporting_damage():
        file_format, data = unpack(path)
    options = options if expected is None else expected.fill_in(options, file_format)
    if file_format == "text":
        usual = None if expected is None else expected.separator
        has_measurements = real or (options.threshold is not None and options.layout is None and options.item is None)
        cells = read_delimited(data, path.name, options.separator, options.encoding, usual, has_measurements)
        return file_format, cells, options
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


@contextmanager
def naming_errors(path: PathLike) -> Iterator[None]:
    """Start every complaint about the content with the file's name."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from error


def read_text_rows(path: Path) -> dict[str, list[str]]:
    """The filled rows of a text table or workbook, padded to one length, under their places, such as "line 3"."""
    _, cells, _ = open_file(path)
    if not isinstance(cells, Cells) or not cells.filled.any():
        raise ValueError("it is empty, or is not a table of text.")
    rows = cells.filled.nonzero()[0]
    places = (f"{cells.place} {line}" for line in cells.lines[rows])
    return dict(zip(places, map(cells.texts, cells.matrix(rows)), strict=True))
