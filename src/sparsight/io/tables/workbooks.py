"""Excel workbooks."""

import datetime
import re
import zipfile
from dataclasses import replace
from io import BytesIO
from itertools import islice
from typing import Any

from sparsight.io import limits
from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.names import choose
from sparsight.io.tables.words import spell_number
from sparsight.io.wording import some_of

_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument|drawingml)/")


def read_xlsx(data: bytes, sheet: str | None) -> RawCells:
    """The cells of the sheet that is named or that holds a table, and a note on the other sheets."""
    from openpyxl import load_workbook

    data = _transitional(data)
    workbook = load_workbook(BytesIO(data), read_only=True, data_only=True)
    names = [worksheet.title for worksheet in workbook.worksheets]
    tables = [name for name in names if sheet is None and _holds_table(workbook[name])]
    if len(tables) > 1:
        raise ValueError(f"it has several sheets ({some_of(tables, 8)}). Choose one with --sheet.")
    name = (tables or names)[0] if sheet is None else names[choose(names, [sheet], "--sheet")[0]]
    rows, n_cells = [], 0
    for row in _rows(workbook[name]):
        rows.append(list(map(_text, row)))
        limits.check_cells(len(rows), (n_cells := n_cells + len(row)) // len(rows))
    if _has_formulas(data) and not all(map(all, rows)):  # a formula that was never calculated reads as an empty cell
        formulas = _rows(load_workbook(BytesIO(data), read_only=True)[name])
        for at, (row, results) in enumerate(zip(formulas, _rows(workbook[name], False), strict=True), 1):
            for cell, result in zip(row, results, strict=True):
                if cell is not None and result.value is None and result.data_type != "str":
                    raise ValueError(f"row {at} has a formula with no result. Open it in a spreadsheet and save it.")
    others = [other for other in names if other != name]
    return replace(RawCells.of_rows(rows), notes=(f"read sheet {name}, not {some_of(others)}",) if others else ())


def _transitional(data: bytes) -> bytes:
    """A "Strict Open XML" workbook in the usual form, which openpyxl reads. Its cells differ only in namespace."""
    with zipfile.ZipFile(BytesIO(data)) as strict, zipfile.ZipFile(usual := BytesIO(), "w") as archive:
        if not _STRICT.search(strict.read("xl/workbook.xml")):
            return data
        for name in strict.namelist():
            archive.writestr(name, _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", strict.read(name)))
    return usual.getvalue()


def _has_formulas(data: bytes) -> bool:
    with zipfile.ZipFile(BytesIO(data)) as archive:
        return any(re.search(rb"[<:]f[ >]", archive.read(name)) for name in archive.namelist() if "worksheets/" in name)


def _rows(worksheet: Any, values_only: bool = True) -> Any:
    worksheet.reset_dimensions()  # some programs state a wrong size
    return worksheet.iter_rows(values_only=values_only)


def _holds_table(worksheet: Any) -> bool:
    """Whether a sheet is in view and has more than notes: two rows of two cells or more, near the top."""
    wide_rows = sum(sum(cell is not None for cell in row) > 1 for row in islice(_rows(worksheet), 100))
    return worksheet.sheet_state == "visible" and wide_rows > 1


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else spell_number(value) if isinstance(value, float) else str(value)
