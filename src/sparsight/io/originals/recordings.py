"""Signals in the columns of a CSV file. Only cells whose values change are written anew."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from sparsight.io import limits
from sparsight.io.originals.original import FileLayer, Original
from sparsight.io.tables.delimited import choose_separator, open_text
from sparsight.io.wording import some_of

_GAP_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".")
_TIME_HEADING = re.compile(
    r"(?i)[#\s'\"]*(t|time|timestamp|elapsed|date|datetime|index|sample|frame|seconds?|id)(\b|_)"
)
_DIGITS = 5  # beyond the first of a signal's standard deviation


@dataclass(frozen=True)
class _Sheet:
    """The file's cells, and where the signals lie among them."""

    cells: list[list[str]]
    separator: str
    decimal_mark: str
    line_end: str
    has_byte_order_mark: bool
    rows: np.ndarray
    columns: list[int]
    values: np.ndarray

    def rewrite(self, file: BinaryIO, layers: Sequence[FileLayer]) -> None:
        cells = [list(row) for row in self.cells]
        for column, old, new in zip(self.columns, self.values.T, layers[0].values.T, strict=True):
            known = old[np.isfinite(old)]
            is_whole = bool((known == np.rint(known)).all())
            decimals = 0 if is_whole else max(0, _DIGITS - math.floor(math.log10(known.std() or 1)))
            changed = np.isfinite(new) & (new != old)
            for row, value in zip(self.rows[changed].tolist(), new[changed].tolist(), strict=True):
                cells[row] += [""] * (column + 1 - len(cells[row]))
                cells[row][column] = f"{value:z.{decimals}f}".replace(".", self.decimal_mark)
        csv.writer(text := StringIO(), delimiter=self.separator, lineterminator=self.line_end).writerows(cells)
        file.write(text.getvalue().encode("utf-8-sig" if self.has_byte_order_mark else "utf-8"))


def read_recording(path: Path, wanted: Sequence[str] = ()) -> Original:
    """The `wanted` columns; by default those of numbers, but for times and markers."""
    limits.check_bytes(path.stat().st_size)
    text = open_text(content := path.read_bytes(), None).read()
    separator = choose_separator(text[:100_000], None, True)[0]
    if separator == "," and _is_one_column_with_decimal_commas(text):
        separator = ";"
    lines = [" ".join(line.split()) for line in text.split("\n")] if separator == " " else StringIO(text)
    cells = list(csv.reader(lines, delimiter=separator))
    limits.check_cells(len(cells), max(map(len, cells), default=0))
    words = pd.DataFrame(cells, dtype=object).fillna("").map(lambda cell: cell.strip().replace("−", "-"))
    numbers, is_gap, decimal_mark = _numbers(words)
    is_number = np.isfinite(numbers)
    numeric = np.flatnonzero(is_number.sum(axis=0) > np.maximum(0.5 * (~is_gap).sum(axis=0), 1))
    if not len(numeric):
        raise ValueError("it has no column of numbers. Each signal must be a column, with a row for each sample.")
    rows, names = _rows_and_names(
        words,
        numbers,
        is_gap,
        numeric,
        np.array([len(row) < 2 and not "".join(row).strip(" ") and row != [""] for row in cells]),
    )
    if len(numeric) > len(rows):
        raise ValueError("it has more columns than rows. Each signal must be a column, with a row for each sample.")
    columns = _choose(wanted, names, numeric, numbers[rows])
    if len(odd := np.argwhere(~(is_number | is_gap)[rows][:, columns])):
        row, column = rows[odd[0, 0]], columns[odd[0, 1]]
        raise ValueError(
            f"line {row + 1} has {cells[row][column]!r} in {names[column]}, which is not a number. Mend it."
        )
    line_end, is_marked = "\r\n" if b"\r" in content[:10_000] else "\n", content[:1] in (b"\xef", b"\xff", b"\xfe")
    sheet = _Sheet(cells, separator, decimal_mark, line_end, is_marked, rows, columns, numbers[rows][:, columns])
    others = [name for at, name in enumerate(names) if at not in columns and not is_gap[rows, at].all()]
    note = some_of([names[at] for at in columns]) + (f"; leaving {some_of(others)} as it is" if others else "")
    return Original(
        path, (FileLayer(sheet.values, "TS"),), suffixes=(path.suffix.lower(),), rewrite=sheet.rewrite, note=note
    )


def _is_one_column_with_decimal_commas(text: str) -> bool:
    """Whether one heading stands over numbers like -0,145. Without one, they are two columns."""
    heading, *lines = [line for line in text[:100_000].split("\n")[:-1] if line] or [""]
    return "," not in heading and all(re.fullmatch(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?", line) for line in lines[1:])


def _numbers(words: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, str]:
    """The cells' values, where they say that there is none, and the decimal mark."""
    flat = pd.Series(words.to_numpy().ravel(), dtype=object)
    is_gap = flat.str.lower().isin(_GAP_WORDS).to_numpy()
    numbers, mark = pd.to_numeric(flat, errors="coerce").to_numpy(float), "."
    if (np.isnan(numbers) & ~is_gap).any():
        swapped = flat.mask(flat.str.contains(".", regex=False), "").str.replace(",", ".")
        with_commas = pd.to_numeric(swapped, errors="coerce").to_numpy(float)
        if np.isfinite(with_commas).sum() > np.isfinite(numbers).sum():
            numbers, mark = with_commas, ","
    return numbers.reshape(words.shape), is_gap.reshape(words.shape), mark


def _rows_and_names(
    words: pd.DataFrame, numbers: np.ndarray, is_gap: np.ndarray, numeric: np.ndarray, is_empty_line: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """The rows of samples, which lie below any titles and headings, and each column's name."""
    is_number, is_blank = np.isfinite(numbers[:, numeric]), (words == "").all(axis=1).to_numpy()
    is_sample = (is_number | is_gap[:, numeric]).all(axis=1) & is_number.any(axis=1)
    is_sample |= is_number.mean(axis=1) > 0.5  # with a mistyped cell, which is then reported
    if not is_sample.any():
        raise ValueError("none of its rows holds only numbers where the others do.")
    first, last = np.flatnonzero(is_sample)[[0, -1]]
    says_missing = is_gap[:, numeric].all(axis=1) & ~words.iloc[:, numeric].isin(["", "-"]).any(axis=1).to_numpy()
    while first and says_missing[first - 1]:
        first -= 1
    while last + 1 < len(words) and says_missing[last + 1]:
        last += 1
    counted = numbers[first, numeric][is_number[first]]
    is_top = is_blank[:first].all()
    if is_top and len(counted) > 1 and np.array_equal(counted, np.arange(len(counted))):  # pandas' own headings
        first += 1
    rows = np.arange(first, last + 1)
    # A row of empty cells is a missing sample. An empty line is one only in a single column that is not double-spaced.
    if words.shape[1] > 1 or is_empty_line[rows].mean() > 0.45:
        rows = rows[~is_empty_line[rows]]
    above = [row for row in range(first) if (words.iloc[row, numeric] != "").mean() >= 0.5]
    fullest = max(above, key=lambda row: (words.iloc[row] != "").sum(), default=None)
    headings = [""] * words.shape[1] if fullest is None else words.iloc[fullest].tolist()
    return rows, [heading or f"column {at + 1}" for at, heading in enumerate(headings)]


def _choose(wanted: Sequence[str], names: list[str], numeric: np.ndarray, numbers: np.ndarray) -> list[int]:
    if wanted:
        known = {str(at + 1): int(at) for at in numeric} | {names[at].lower(): int(at) for at in numeric}
        if unknown := [name for name in wanted if name.strip().lower() not in known]:
            raise ValueError(
                f"it has no column of numbers called {unknown[0]}, but {some_of([names[at] for at in numeric])}."
            )
        return sorted({known[name.strip().lower()] for name in wanted})
    if columns := [int(at) for at in numeric if _is_signal(names[at], numbers[:, at])]:
        return columns
    raise ValueError("its columns of numbers look like times or markers. Name the signals with --columns.")


def _is_signal(name: str, column: np.ndarray) -> bool:
    """Not a time, which only ever rises, nor a marker or a label, which takes few whole values and seldom changes."""
    known = column[np.isfinite(column)]
    steps = np.diff(known)
    if (steps >= 0).all() or (steps <= 0).all():
        return not (_TIME_HEADING.match(name) or len(known) == len(column) or not steps.any())
    return not ((known == np.rint(known)).all() and np.mean(steps != 0) < 0.1 and len(np.unique(known)) <= 32)
