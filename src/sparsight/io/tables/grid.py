"""The rectangle of data among a file's cells, without titles, empty rows and footers."""

import re
from dataclasses import dataclass

import numpy as np

from sparsight.io.tables.cells import Cells
from sparsight.io.tables.expected import Expected
from sparsight.io.tables.header import find_top, row_on_line
from sparsight.io.tables.meanings import NO, OTHER, TEXT, VALUE, Meanings, tidy_name
from sparsight.io.tables.options import TableOptions
from sparsight.io.wording import brief, count

_SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|mean|average):?")
_REMARK = re.compile(r"(?i)#|(source|note)s?\b.*:|\(?[0-9]+ rows")


@dataclass(frozen=True)
class Grid:
    """Rows of equal length, as codes of `cells.words`."""

    cells: Cells
    meanings: Meanings
    codes: np.ndarray
    lines: np.ndarray
    header: list[str] | None
    notes: tuple[str, ...] = ()

    def texts(self, column: int) -> list[str]:
        return self.cells.texts(self.codes[:, column])

    def kinds(self, column: int) -> np.ndarray:
        return self.meanings.kinds[self.codes[:, column]]


def find_grid(cells: Cells, meanings: Meanings, options: TableOptions, expected: Expected | None = None) -> Grid:
    header_line = options.header
    if options.transpose:
        cells, header_line = _transposed(cells, meanings, header_line), None
    top, has_header = find_top(cells, meanings, header_line, () if expected is None else expected.known_names)
    end = end_of_data(cells, meanings, top)
    rows = _data_rows(cells, meanings, np.arange(top + has_header, end), cells.row(top) if has_header else None)
    if not len(rows):
        raise ValueError("it has column names but no rows. If that line is data, give --header 0.")
    if cells.separator is not None and not cells.filled[rows].all():  # empty rows are samples, so the last ones too
        rows = np.append(rows, end + np.flatnonzero((cells.filled[end:] == 0) & (cells.lengths[end:] > 1)))
    codes = cells.matrix(rows)
    header = _fit_header(cells, meanings, top, codes) if has_header else None
    if cells.separator is not None:
        _check_lengths(cells, meanings, rows, codes, header)
    if header is not None:
        codes, header = _named_or_filled(codes, header)
    elif expected is None or codes.shape[1] != (len(expected.columns) or expected.n_features):
        filled = np.flatnonzero(codes.any(axis=0))  # an empty margin, or a separator that ends each line, is not data
        codes = codes[:, filled[0] : filled[-1] + 1]
    skipped = {
        "above the table": np.count_nonzero(cells.filled[:top]),
        "below the table": np.count_nonzero(cells.filled[end:]),
        "with no data": rows[-1] + 1 - rows[0] - len(rows),
    }
    notes = [f"skipped {count(number, cells.place)} {where}" for where, number in skipped.items() if number]
    names = None if header is None else list(map(tidy_name, cells.texts(header)))
    return Grid(cells, meanings, codes, cells.lines[rows], names, (*notes, *([] if has_header else ["no header"])))


def end_of_data(cells: Cells, meanings: Meanings, top: int) -> int:
    """The row after the last one of data: totals and remarks at the foot are not data."""
    rows = np.flatnonzero(cells.filled[top:]) + top
    end = len(rows)
    is_double_spaced = 2 * np.count_nonzero(np.diff(rows) > 1) > len(rows)
    for at in range(len(rows) - 1, max(len(rows) - 10, 0), -1):
        codes = cells.row(rows[at])
        first = cells.words[codes[codes > 0][0]]
        has_values = (meanings.kinds[codes] & VALUE).any()
        is_text_alone = not has_values and cells.filled[rows[at]] == 1 < cells.filled[top]
        is_set_apart = rows[at] > rows[at - 1] + 1 and not is_double_spaced and " " in first
        is_summary = _SUMMARY.fullmatch(first) and np.count_nonzero(meanings.kinds[codes] & OTHER) > 1  # or a name
        if is_summary or (not has_values and _REMARK.match(first)) or (is_text_alone and is_set_apart):
            end = at
        elif not is_text_alone:
            break
    return int(rows[end - 1]) + 1 if end < len(rows) or cells.has_header is None else len(cells.lengths)


def _data_rows(cells: Cells, meanings: Meanings, rows: np.ndarray, header: np.ndarray | None) -> np.ndarray:
    """The rows that are not empty, comments or the header again."""
    if cells.has_header is not None:  # the format has no layout to see through
        return rows
    is_data = cells.filled[rows] > 0
    if not is_data.all() and _has_only_marks(cells, meanings, rows[is_data]):
        is_data |= (cells.lengths[rows] > 1) | (cells.separator is None)  # a sample with no marks and no ID
    rows = rows[is_data]
    if not len(rows):
        return rows
    firsts = cells.codes[np.minimum(cells.starts[rows], len(cells.codes) - 1)]
    is_data = np.ones(len(rows), bool)
    for at in np.flatnonzero(cells.filled[rows] < cells.filled[rows].max() / 2 + 0.5):
        is_data[at] = not cells.words[firsts[at]].startswith("# ")
    if header is not None and (meanings.kinds[header] & OTHER).any():
        for at in np.flatnonzero(firsts == header[0]):
            is_data[at] &= not np.array_equal(cells.row(rows[at]), header)
    return rows[is_data]


def _has_only_marks(cells: Cells, meanings: Meanings, rows: np.ndarray) -> bool:
    sample = cells.matrix(rows[:1000])
    return not (meanings.kinds[sample] & (NO | OTHER)).any()


def _fit_header(cells: Cells, meanings: Meanings, top: int, codes: np.ndarray) -> np.ndarray:
    """The header's codes. R writes no name above the row names, so that its header is one short."""
    header = cells.row(top)
    is_one_short = cells.separator is not None and len(header) == codes.shape[1] - 1
    if is_one_short and codes[:, -1].any() and len(np.unique(codes[:, 0])) == len(codes):
        is_r = len(codes) > 2 or (meanings.kinds[codes[:, 0]] & OTHER).any()
        return np.append(0, header) if is_r else header
    return header


def _named_or_filled(codes: np.ndarray, header: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The data and the header at one width, without the columns that have neither a name nor a value."""
    width = max(codes.shape[1], len(header))
    if codes.shape[1] < width:
        codes = np.pad(codes, ((0, 0), (0, width - codes.shape[1])))
    header = np.pad(header, (0, width - len(header)))
    is_used = (header > 0) | codes.any(axis=0)
    return (codes, header) if is_used.all() else (codes[:, is_used], header[is_used])


def _check_lengths(
    cells: Cells, meanings: Meanings, rows: np.ndarray, codes: np.ndarray, header: np.ndarray | None
) -> None:
    """A line with too few or too many cells is cut short or shifted, unless it only leaves off blanks after marks."""
    lengths = cells.lengths[rows]
    if header is None:
        width = len(np.trim_zeros(codes[lengths == np.bincount(lengths).argmax()].any(axis=0), "b"))
    else:
        width = len(np.trim_zeros(header, "b"))
        if (lengths == len(header)).all():
            return
    is_wrong = codes[:, width:].any(axis=1)
    if (meanings.kinds[codes[:1000, 1:]] & (NO | OTHER)).any():
        is_wrong |= lengths < width
    elif header is None:
        return
    if is_wrong.any():
        at = is_wrong.argmax()
        remedy = "If each line lists items, give --layout baskets." if (meanings.kinds[codes[at]] & TEXT).any() else ""
        raise ValueError(
            f"line {cells.lines[rows[at]]} has {count(lengths[at], 'cell')} where {width} are expected (it starts with "
            f"'{brief(cells.words[codes[at, 0]])}'). Mend that line, or give --separator or --header. {remedy}".strip()
        )


def _transposed(cells: Cells, meanings: Meanings, header_line: int | None) -> Cells:
    rows = np.flatnonzero(cells.filled)
    is_full = cells.filled[rows] >= min(cells.filled.max() / 2 + 0.5, 3)
    top = row_on_line(cells, header_line) if header_line else int(rows[is_full.argmax()])
    rows = rows[(rows >= top) & (rows < end_of_data(cells, meanings, top))]
    codes = cells.matrix(rows)
    if len(rows) > 1 and cells.separator is not None:
        first = _fit_header(cells, meanings, top, cells.matrix(rows[1:]))
        _check_lengths(cells, meanings, rows[1:], codes[1:], first)
        codes = np.vstack([np.pad(first, (0, codes.shape[1] - len(first))), codes[1:]])
    return Cells.of_matrix(cells.words, codes.T, "column")
