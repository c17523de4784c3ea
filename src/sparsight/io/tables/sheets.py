"""Excel workbooks, Parquet files and arrays as cells."""

import datetime
from io import BytesIO
from typing import Any

import numpy as np

from sparsight.io import limits
from sparsight.io.tables.cells import CellCollector, Cells
from sparsight.io.tables.choosing import choose
from sparsight.io.wording import some_of


def read_xlsx(data: bytes, sheet: str | None) -> Cells:
    from openpyxl import load_workbook

    workbook = load_workbook(BytesIO(data), read_only=True, data_only=True)
    names = [worksheet.title for worksheet in workbook.worksheets]
    if sheet is None:
        tables = [worksheet.title for worksheet in workbook.worksheets if _holds_table(worksheet)]
        if len(tables) > 1:
            raise ValueError(f"it has several sheets ({some_of(tables, 8)}). Choose one with --sheet.")
        name = (tables or names)[0]
    else:
        name = names[choose(names, [sheet], "--sheet")[0]]
    collector = CellCollector()
    for line, row in enumerate(_rows(workbook[name]), 1):
        collector.add(line, map(_text, row))
        limits.check_cells(line, len(collector.codes) // line)
    cells = collector.finish("row")
    if not cells.codes.all():  # a formula that was never calculated reads as an empty cell
        formulas = _rows(load_workbook(BytesIO(data), read_only=True)[name])
        for at, (row, results) in enumerate(zip(formulas, _rows(workbook[name], False), strict=True)):
            for cell, result in zip(row, results, strict=True):
                if cell is not None and result.value is None and result.data_type != "str":
                    raise ValueError(
                        f"row {at + 1} has a formula with no result. Open it in a spreadsheet and save it."
                    )
    return cells


def read_parquet(data: bytes) -> Cells:
    import pyarrow as pa
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(data))
    limits.check_cells(file.metadata.num_rows, file.metadata.num_columns)
    limits.check_bytes(sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)))
    frame = file.read()
    index = [name for name in (frame.schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]
    order = sorted(range(frame.num_columns), key=lambda at: frame.column_names[at] not in index)  # pandas puts it last
    collector = CellCollector()
    codes = np.empty((frame.num_columns, frame.num_rows + 1), np.int32)
    for place, at in enumerate(order):
        name, column = frame.column_names[at], frame.column(at)
        if pa.types.is_nested(column.type):
            raise ValueError(f"column '{name}' holds lists or records. Save one ID and one item in each row instead.")
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        words = ["" if name == "__index_level_0__" else name, *map(_text, encoded.dictionary.to_pylist())]
        code_of = collector.encode(words)
        codes[place, 0], codes[place, 1:] = code_of[0], code_of[1:][encoded.indices.to_numpy()]
    return Cells.of_matrix(*collector.tidied(codes.T), "row", has_header=True)


def array_as_cells(values: np.ndarray, names: list[str] | None) -> Cells:
    """For arrays that need the options of text tables, such as one-hot coding."""
    collector = CellCollector()
    distinct, places = np.unique(values, return_inverse=True)
    codes = collector.encode(map(_text, distinct.tolist()))[places].reshape(values.shape)
    if names is not None:
        codes = np.vstack([collector.encode(names), codes])
    return Cells.of_matrix(*collector.tidied(codes), "row", has_header=names is not None)


def _rows(worksheet: Any, values_only: bool = True) -> Any:
    worksheet.reset_dimensions()  # some programs state a wrong size
    return worksheet.iter_rows(values_only=values_only)


def _holds_table(worksheet: Any) -> bool:
    """Whether a sheet is in view and has more than notes: two rows of two cells or more, near the top."""
    wide_rows = 0
    for _, row in zip(range(100), _rows(worksheet), strict=False):
        wide_rows += sum(cell is not None for cell in row) > 1
    return worksheet.sheet_state == "visible" and wide_rows > 1


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)
