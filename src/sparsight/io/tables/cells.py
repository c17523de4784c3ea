"""The cells of a text file or a sheet before anything is known about them.

Each different cell is kept once, as a word, and the table is the words' numbers. So whatever is decided about a word is
decided once, and is applied to millions of cells by one look-up.
"""

import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np

from sparsight.io.limits import check_cells

# What is put around a cell to protect it from spreadsheets: '=x, ="007" and 'y'.
_PROTECTED = re.compile(r"""'([=+\-@].*)|="(.*)"|'([^']*)'""", re.DOTALL)
_INVISIBLE = " \t\r\n\u00a0\u202f\u3000\ufeff\u200b\x1a"
_WRAPPING = frozenset(_INVISIBLE + "'")


@dataclass(frozen=True)
class Cells:
    """Rows of any lengths. Row n is `codes[starts[n]:starts[n + 1]]`, and code 0 is the empty cell."""

    words: Sequence[str]
    codes: np.ndarray
    starts: np.ndarray
    lines: np.ndarray  # where in the file each row is, from 1
    place: str = "line"  # what `lines` counts
    separator: str | None = None  # None unless the file is text
    has_header: bool | None = None  # None unless the format tells
    measurements: np.ndarray = field(default_factory=partial(np.empty, 0))  # the last words' values, if already known

    @classmethod
    def of_matrix(cls, words: Sequence[str], codes: np.ndarray, place: str, has_header: bool | None = None) -> Self:
        rows = np.arange(len(codes) + 1)
        lines = rows[:-1] if has_header else rows[1:]
        return cls(words, codes.ravel(), rows * codes.shape[1], lines, place, has_header=has_header)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def filled(self) -> np.ndarray:
        """The number of cells in each row that are not empty."""
        return self.lengths - np.diff(np.searchsorted(np.flatnonzero(self.codes == 0), self.starts))

    def row(self, row: int) -> np.ndarray:
        return self.codes[self.starts[row] : self.starts[row + 1]]

    def texts(self, codes: np.ndarray) -> list[str]:
        return [self.words[code] for code in codes.tolist()]

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """The codes of some ascending rows, padded with empty cells to the longest."""
        lengths = self.lengths[rows]
        width = int(lengths.max(initial=0))
        check_cells(len(rows), width)
        if width == 0:
            return np.zeros((len(rows), 0), np.int32)
        first, last = rows[0], rows[-1] + 1
        codes = self.codes[self.starts[first] : self.starts[last]]
        if len(codes) != lengths.sum():
            codes = codes[np.repeat(np.isin(np.arange(first, last), rows), self.lengths[first:last])]
        if len(codes) == len(rows) * width:
            return codes.reshape(len(rows), width)
        padded = np.zeros((len(rows), width), np.int32)
        padded[np.arange(width) < lengths[:, None]] = codes
        return padded


class CellCollector:
    """Gathers rows of text into `Cells`."""

    def __init__(self) -> None:
        self.code_of: dict[str, int] = defaultdict(itertools.count(1).__next__, {"": 0})
        self.codes, self.starts, self.lines = array("i"), array("q", [0]), array("q")

    def encode(self, cells: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.code_of.__getitem__, cells), np.int32)

    def add(self, line: int, cells: Iterable[str]) -> None:
        self.codes.extend(map(self.code_of.__getitem__, cells))
        self.starts.append(len(self.codes))
        self.lines.append(line)

    def add_rows(self, codes: np.ndarray, ends: np.ndarray) -> None:
        """Add the rows of the next lines, which end at `ends` among the codes. Negative codes are kept as they are."""
        self.starts.frombytes((ends.astype(np.int64) + len(self.codes)).tobytes())
        self.lines.extend(range(len(self.lines) + 1, len(self.lines) + 1 + len(ends)))
        self.codes.frombytes(codes.data.cast("B"))

    def tidied(self, codes: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The words without what surrounds them, and the codes with one number for words that are then equal."""
        words = list(self.code_of)
        doubtful = [code for code, word in enumerate(words) if not (word[-1:].isalnum() and word[0] not in _WRAPPING)]
        changes = {code: tidy for code in doubtful if (tidy := _tidy(words[code])) != words[code]}
        if not changes:
            return words, codes
        renumbered = np.arange(len(words), dtype=np.int32)
        for code, tidy in changes.items():
            words[code], renumbered[code] = tidy, self.code_of.setdefault(tidy, code)
        return words, np.where(codes < 0, codes, renumbered.take(codes, mode="clip"))

    def finish(self, place: str, separator: str | None = None) -> Cells:
        words, codes = self.tidied(np.frombuffer(self.codes, np.int32))
        return Cells(words, codes, np.array(self.starts), np.array(self.lines), place, separator)


def _tidy(word: str) -> str:
    word = word.strip(_INVISIBLE)
    protected = _PROTECTED.fullmatch(word)
    return protected[protected.lastindex or 0] if protected else word
