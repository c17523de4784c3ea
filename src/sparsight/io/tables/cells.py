"""The cells of a file before anything is known about them, and the rectangle of data among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import Self

import numpy as np

from sparsight.io.limits import check_cells
from sparsight.io.tables.names import choose, column_names
from sparsight.io.tables.plan import ColumnPlan
from sparsight.io.tables.words import GAP, Words, encode_texts

_CELLS_PER_BLOCK = 1 << 16


@dataclass(frozen=True)
class RawCells:
    """Rows of one cell or more. Row n is `codes[starts[n]:starts[n + 1]]`."""

    words: Words
    codes: np.ndarray
    starts: np.ndarray
    lines: np.ndarray  # where in the file each row is, from 1
    place: str = "row"  # what `lines` counts
    separator: str | None = None  # None unless the file is delimited text
    is_bare: bool = False  # whether the format holds data only, with no room for a title or a header among them
    header: list[str] | None = None  # of such a format
    declared: dict[str, ColumnPlan] = field(default_factory=dict)  # what the format says about its columns
    notes: tuple[str, ...] = ()

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]], is_bare: bool = False) -> Self:
        words, codes = encode_texts(chain.from_iterable(row or [""] for row in rows))
        starts = np.cumsum([0, *(len(row) or 1 for row in rows)])
        return cls(words, codes, starts, np.arange(1, len(rows) + 1), is_bare=is_bare)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def filled(self) -> np.ndarray:
        """The number of cells in each row that are not empty."""
        empty = np.flatnonzero(self.codes == 0)
        return self.lengths - np.diff(np.searchsorted(empty, self.starts)) if len(empty) else self.lengths

    @cached_property
    def filled_rows(self) -> np.ndarray:
        return np.arange(len(self.lines), dtype=np.int32)[self.filled > 0]

    def row(self, row: int) -> np.ndarray:
        return self.codes[self.starts[row] : self.starts[row + 1]]

    def column(self, rows: np.ndarray, at: int) -> np.ndarray:
        """The codes at one place in some rows, with empty cells for rows that are too short."""
        return np.where(self.lengths[rows] > at, self.codes.take(self.starts[rows] + at, mode="clip"), 0)

    def row_on_line(self, line: int) -> int:
        """The place among `filled_rows` of the row that --header names."""
        at = int(np.searchsorted(self.lines[self.filled_rows], line))
        if line not in self.lines[self.filled_rows[at : at + 1]]:
            raise ValueError(f"{self.place} {line} is empty, so it cannot be the header. Check --header.")
        return at

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """The codes of some ascending rows, padded with empty cells to the longest."""
        lengths = self.lengths[rows]
        width = int(lengths.max(initial=0))
        check_cells(len(rows), width)
        if width == 0:
            return np.zeros((0, 0), np.int32)
        first, last = rows[0], rows[-1] + 1
        codes = self.codes[self.starts[first] : self.starts[last]]
        if len(rows) < last - first:
            codes = codes[np.repeat(np.isin(np.arange(first, last), rows), self.lengths[first:last])]
        if len(codes) == len(rows) * width:
            return codes.reshape(len(rows), width)
        padded = np.zeros((len(rows), width), np.int32)
        padded[np.arange(width) < lengths[:, None]] = codes
        return padded


@dataclass(frozen=True)
class Rectangle:
    """The rows of data, at one length."""

    words: Words
    codes: np.ndarray
    lines: np.ndarray
    place: str
    header: list[str] | None
    notes: tuple[str, ...] = ()
    aliases: Sequence[str] = ()  # a survey's other names for its columns
    declared: dict[str, ColumnPlan] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return column_names(self.header, self.codes.shape[1])

    @cached_property
    def blocks(self) -> list[slice]:
        step = max(1, _CELLS_PER_BLOCK // self.codes.shape[1])
        return [slice(start, start + step) for start in range(0, len(self.codes), step)]

    @cached_property
    def kinds(self) -> np.ndarray:
        """All the kinds of words that each column holds."""
        kinds = np.zeros(self.codes.shape[1], np.uint16)
        for rows in self.blocks:
            block = self.words.kinds.take(self.codes[rows])
            kinds |= np.bitwise_or.reduce(np.asfortranarray(block) if len(kinds) < 16 else block, axis=0)  # for speed
        return kinds

    def keeping(self, rows: np.ndarray, *notes: str) -> Self:
        return replace(self, codes=self.codes[rows], lines=self.lines[rows], notes=(*self.notes, *notes))

    def texts(self, column: int) -> list[str]:
        return self.words.spell(self.codes[:, column])

    def tally(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The codes of a column's different answers, gaps aside, and how often each occurs."""
        return self._counted(column)[1:]

    def distinct(self, column: int) -> np.ndarray:
        """The different codes in a column, gaps included."""
        return self._counted(column)[0]

    @cached_property
    def _counted(self) -> Callable[[int], tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return cache(partial(_count, self.codes, self.words.kinds))

    def choose(self, wanted: Sequence[str] | str | None, option: str) -> list[int]:
        wanted = [wanted] if isinstance(wanted, str) else wanted or ()
        chosen = choose(self.names, wanted, option, aliases=self.aliases)
        if len(chosen) > 1 and option in ("--id", "--item", "--value"):
            raise ValueError(f"{option} takes one column, not {len(chosen)}.")
        return chosen


def _count(table: np.ndarray, kinds: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if len(kinds) > 4 * len(table):  # too many words to count them all
        codes, counts = np.unique(table[:, column], return_counts=True)
    else:
        counts = np.bincount(table[:, column])
        codes, counts = np.flatnonzero(counts), counts[counts > 0]
    is_answer = kinds[codes] & GAP == 0
    return codes, codes[is_answer], counts[is_answer]
