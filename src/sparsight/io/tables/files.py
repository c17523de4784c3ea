"""Opening a file with the reader for its format, which gives cells or a matrix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from sparsight._core.persist.safe_write import PathLike
from sparsight.io import limits
from sparsight.io.arrays.files import read_array
from sparsight.io.formats import unpack
from sparsight.io.tables import typed
from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.delimited import choose_separator, open_text, split
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.options import PLAIN, TableOptions
from sparsight.io.tables.table import Table
from sparsight.io.tables.workbooks import read_xlsx

_TEXT_FORMATS = {
    "arff": re.compile(r"(?i)(\s*+%.*\n)*+\s*@relation"),
    "json": re.compile(r'\s*(\[\s*[\[{]|\{\s*"[^"\n]*"\s*:|\[\s*("|\]\n|-?[0-9][^\n]*\]\n))'),
    "svmlight": re.compile(
        r"( *#.*\n|[-+.,0-9 ]*+\n){0,100}+[-+.,0-9]*( +qid:[0-9]+)?([ \t]+[0-9]+:[-+.0-9eE]+)+\s*(#|\n|$)"
    ),
    "markup": re.compile(r"\s*<(?!NA>)[!?a-zA-Z]+[ >]"),
}
_START = 1 << 18


def open_file(
    path: Path, options: TableOptions = PLAIN, model: ModelInputs | None = None
) -> tuple[str, RawCells | Table, TableOptions]:
    """A file's format, its cells or numbers, and the options together with the model's answers for such a file."""
    with reporting_damage():
        file_format, data = unpack(path)
        options = options if model is None else model.fill_in(options, file_format)
        if file_format != "text":
            return file_format, _read_whole(file_format, data, options), options
        if len(data) > limits.MAX_ROWS:  # otherwise it is too short to be past a limit
            n_lines = max(data.count(b"\n"), 1)
            limits.check_cells(n_lines, max(map(data.count, b",;\t")) // n_lines + 1)
        text = open_text(data, options.encoding)
        del data  # so that it is let go once the text is read
        start = text.read(_START)
        text.seek(0)
        if other := next((name for name, sign in _TEXT_FORMATS.items() if sign.match(start)), None):
            return other, _read_whole(other, text.read().encode(), options), options
        usual = None if model is None else model.plan.separator
        spaces_may_separate = not re.search(r"(?i)\.[ct]sv", path.name) and usual in (None, " ")
        return "text", split(text, choose_separator(start, options.separator, spaces_may_separate)), options


def _read_whole(file_format: str, data: bytes, options: TableOptions) -> RawCells | Table:
    match file_format:
        case "markup":
            raise ValueError("it looks like HTML or XML. Save the table as CSV.")
        case "arff":
            return typed.read_arff(data.decode())
        case "json":
            return typed.read_json(data.decode())
        case "xlsx":
            return read_xlsx(data, options.sheet)
        case "parquet":
            return typed.cells_of_table(typed.read_parquet(pa.BufferReader(data)))
        case "feather":
            return typed.cells_of_table(typed.with_index_first(pa.ipc.open_file(data).read_all()))
        case "sav" | "dta" | "xport" | "sas7bdat":
            return typed.read_statistics_file(file_format, data)
    return read_array(file_format, data, options)


def read_text_rows(path: Path) -> dict[str, list[str]]:
    """The filled rows of a text table or workbook, padded to one length, under their places, such as "line 3"."""
    _, cells, _ = open_file(path)
    if not isinstance(cells, RawCells) or not len(rows := cells.filled_rows):
        raise ValueError("it is empty, or is not a table of text.")
    codes = cells.matrix(rows)
    texts, width = cells.words.spell(codes.ravel()), codes.shape[1]
    found = {f"{cells.place} {line}": texts[at * width : (at + 1) * width] for at, line in enumerate(cells.lines[rows])}
    return found if cells.header is None else {"the header": cells.header} | found


@contextmanager
def reporting_damage() -> Iterator[None]:
    """The libraries that parse binary formats raise errors of every kind on a damaged file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if type(error) is ValueError or (isinstance(error, OSError) and error.filename):  # ours, or not about content
            raise
        raise ValueError(f"it is damaged or cut short ({error}). Save or download it again.") from error


@contextmanager
def naming_errors(path: PathLike) -> Iterator[None]:
    """Start every complaint about the content with the file's name."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from error
