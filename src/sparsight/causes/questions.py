"""A user's columns as the yes/no questions that the kernels see, and the kernels' answers in the user's terms.

A column of L levels becomes L − 1 questions, asked in turn, and those after the one that settles it are missing. The
levels' probabilities then add up to 1. A category asks "is it this level?", and an ordered column or a count "is it
above this level?". A *reversed* yes/no column asks "is it no?", so that a cause can take it away.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sparsight.causes.cells import Cells, Packer
from sparsight.causes.levels import Levels

_CELLS_PER_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Questions:
    """Called on a block of numbers, in which categories hold their levels' numbers, it returns the block's `Cells`.

    An *outcome* is a yes/no column's yes, or one level of any other column.
    """

    n_columns: int
    threshold: float | None = None
    column_names: np.ndarray | None = None
    levels: list[Levels] = field(default_factory=list)
    reversed_columns: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each column's first question, and then the number of questions."""
        return self._starts(lambda n_levels: max(n_levels - 1, 1))

    @cached_property
    def first_outcomes(self) -> np.ndarray:
        return self._starts(lambda n_levels: n_levels)

    @cached_property
    def is_yes_no(self) -> np.ndarray:
        return ~np.isin(np.arange(self.n_columns), [levels.column for levels in self.levels])

    @cached_property
    def asked_after(self) -> np.ndarray:
        """For each question, the answer to the one before that leads to it, or −1 for a column's first."""
        answers = np.full(self.firsts[-1], -1, np.int8)
        for levels, span, _ in self._spans():
            answers[span.start + 1 : span.stop] = levels.kind != "category"
        return answers

    def __call__(self, block: Any) -> Cells:
        if isinstance(block, Cells):
            return block
        if not self.levels:
            return self.reverse(Packer(self.threshold, self.column_names)(block))
        step, columns = (
            max(1, _CELLS_PER_CHUNK // self.firsts[-1]),
            np.repeat(np.arange(self.n_columns), np.diff(self.firsts)),
        )
        pack = Packer(None, columns if self.column_names is None else self.column_names[columns])
        starts = range(0, max(block.shape[0], 1), step)
        return self.reverse(
            Cells.joined([pack(self._answers(block[start : start + step], columns)) for start in starts])
        )

    def reverse(self, cells: Cells) -> Cells:
        """With 0 and 1 swapped in the reversed columns. Doing it twice changes nothing."""
        if len(self.reversed_columns) == 0:
            return cells
        (rows, codes), width, swapped = cells.listed(), cells.n_columns, self.firsts[self.reversed_columns]
        place = np.full(2 * width, -1)
        place[swapped] = place[swapped + width] = np.arange(len(swapped))
        is_swapped, is_zero = place[codes] >= 0, np.ones((cells.shape[0], len(swapped)), bool)
        is_zero[rows[is_swapped], place[codes[is_swapped]]] = False
        is_kept, (new_rows, new) = ~is_swapped | (codes >= width), np.nonzero(is_zero)
        rows, codes = np.append(rows[is_kept], new_rows), np.append(codes[is_kept], swapped[new].astype(np.uint32))
        order = np.argsort(rows * width + codes % width, kind="stable")
        return replace(
            Cells.of(codes[order], np.bincount(rows, minlength=cells.shape[0]), width), weights=cells.weights
        )

    def outcome_chances(self, yes: np.ndarray) -> np.ndarray:
        """From each question's chance of a yes if it is asked, as (rows, questions), to (rows, outcomes)."""
        if not self.levels and len(self.reversed_columns) == 0:
            return yes
        chances = np.empty((len(yes), self.first_outcomes[-1]))
        chances[:, self.first_outcomes[:-1]] = yes[:, self.firsts[:-1]]
        swapped = self.first_outcomes[self.reversed_columns]
        chances[:, swapped] = 1 - chances[:, swapped]
        for levels, span, outcomes in self._spans():
            goes_on = (1 - yes[:, span] if levels.kind == "category" else yes[:, span])[:, : len(levels.values) - 1]
            reached = np.pad(goes_on.cumprod(axis=1), ((0, 0), (1, 1)), constant_values=((0, 0), (1, 0)))
            chances[:, outcomes] = (reached[:, :-1] - reached[:, 1:])[:, levels.places()]
        return chances

    def typical_values(self, chances: np.ndarray) -> np.ndarray:
        """From outcomes' chances to (rows, columns): the chance of a yes, the likeliest level, or the mean count."""
        values = chances[:, self.first_outcomes[:-1]].astype(np.float64)
        for levels, _, outcomes in self._spans():
            own = chances[:, outcomes]
            values[:, levels.column] = own @ np.array(levels.numbers) if levels.kind == "count" else own.argmax(axis=1)
        return values

    def outcome_names(self, column_names: np.ndarray) -> np.ndarray:
        names = np.repeat(column_names, np.diff(self.first_outcomes))
        for levels, _, outcomes in self._spans():
            names[outcomes] = [f"{column_names[levels.column]} = {label}" for label in levels.labels()]
        return names

    def _starts(self, length_of: Any) -> np.ndarray:
        lengths = np.ones(self.n_columns, int)
        for levels in self.levels:
            lengths[levels.column] = length_of(len(levels.values))
        return np.append(0, lengths.cumsum())

    def _spans(self) -> Iterator[tuple[Levels, slice, slice]]:
        """Each column that has levels, with its questions and its outcomes."""
        for levels in self.levels:
            ends = slice(levels.column, levels.column + 2)
            yield levels, slice(*self.firsts[ends]), slice(*self.first_outcomes[ends])

    def _answers(self, block: Any, columns: np.ndarray) -> np.ndarray:
        numbers = np.asarray(block.toarray() if sparse.issparse(block) else block, np.float64)
        answers = numbers[:, columns]
        if self.threshold is not None:
            answers = np.where(np.isfinite(answers), answers > self.threshold, answers)
        for levels, span, _ in self._spans():
            is_seen = ~np.isnan(numbers[:, levels.column])
            cells = np.where(is_seen, numbers[:, levels.column], 0)
            if (is_wrong := (cells < 0) | (cells != np.floor(cells)) | np.isinf(cells)).any():
                name = levels.column if self.column_names is None else repr(self.column_names[levels.column])
                raise ValueError(
                    f"Column {name} holds the value {cells[is_wrong][0]:g}, which is neither yes/no nor a count. "
                    "Cut the column into levels, leave it out, or set a threshold above which a cell is 1."
                )
            is_count = levels.kind == "count"
            place = (
                np.searchsorted(levels.values[1:], cells, "right") if is_count else levels.places()[cells.astype(int)]
            )
            further = place[:, None] - np.arange(span.stop - span.start)
            is_asked = (further >= 0) & is_seen[:, None] & (len(levels.values) > 1)
            answers[:, span] = np.where(is_asked, (further == 0) == (levels.kind == "category"), np.nan)
        return answers
