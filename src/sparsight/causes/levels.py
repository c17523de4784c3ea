"""Columns that are not yes/no: finding their levels, and moving between a user's values and level numbers."""

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsight._core.checks import require

if TYPE_CHECKING:
    import pandas as pd

MAX_LEVELS = 100
_COUNT_LEVELS = 6  # the most ranges into which a count is cut
KINDS = ("category", "ordered", "count")


class Levels(NamedTuple):
    """What one column can hold."""

    column: int
    kind: str  # one of KINDS
    values: list[Any]  # the levels; for a count, the least number of each range
    numbers: list[float]  # for a count, the mean of each range; otherwise each level's place among the questions

    def labels(self) -> list[str]:
        if self.kind != "count":
            return [_spelled(value) for value in self.values]
        ends = [*(int(value) - 1 for value in self.values[1:]), None]
        ranges = zip(map(int, self.values), ends, strict=True)
        return [
            f"{low} or more" if high is None else str(low) if high == low else f"{low} to {high}"
            for low, high in ranges
        ]

    def places(self) -> np.ndarray:
        """For each level, the question that settles it."""
        return np.arange(len(self.values)) if self.kind == "count" else np.array(self.numbers, int)

    def check(self, n_columns: int) -> None:
        require(type(self.column) is int and 0 <= self.column < n_columns and self.kind in KINDS, "levels_ is damaged")
        require(1 <= len(self.values) == len(self.numbers) <= MAX_LEVELS, "levels_ has the wrong number of levels")
        if self.kind == "count":
            is_sound = (np.diff(np.array(self.values, float)) > 0).all() and np.isfinite(
                np.array(self.numbers, float)
            ).all()
        else:
            is_sound = sorted(self.numbers) == list(range(len(self.values))) and len(set(self.labels())) == len(
                self.values
            )
        require(is_sound, "levels_ has impossible levels")


def find_categories(frame: "pd.DataFrame") -> list[Levels]:
    """The columns of text, and those of pandas' category type that hold more than 0 and 1."""
    import pandas as pd

    found = []
    for place, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_numeric_dtype(dtype):
            continue
        column, name = frame.iloc[:, place], frame.columns[place]
        if isinstance(dtype, pd.CategoricalDtype):
            values, is_ordered = dtype.categories.tolist(), bool(dtype.ordered)
            if all(value in (0, 1) for value in values):
                continue
        elif pd.to_numeric(column.astype(object), errors="coerce").count() == column.count():
            continue
        else:
            values, is_ordered = sorted(column.dropna().unique().tolist(), key=str), False
        require(
            len(values) <= MAX_LEVELS,
            f"Column {name!r} has {len(values):,} different values, and a category can have {MAX_LEVELS}. "
            "Leave it out, or merge its rare values.",
        )
        values = list(
            {
                _spelled(value): value if isinstance(value, str | int | float) else str(value) for value in values
            }.values()
        )
        # The rarest is asked for first, so that causes raise the rare levels and the commonest is what remains.
        counts = np.bincount(_level_numbers(column, values)[0] + 1, minlength=len(values) + 1)[1:]
        places = np.arange(len(values)) if is_ordered else counts.argsort(kind="stable").argsort()
        found.append(Levels(place, "ordered" if is_ordered else "category", values, places.tolist()))
    return found


def find_counts(rows: Any, weights: np.ndarray, skipped: set[int]) -> list[Levels]:
    """The columns of numbers that go above 1, each cut into ranges that hold about as many rows."""
    if sparse.issparse(rows):
        rows = sparse.csc_array(rows)
        columns = np.unique(np.repeat(np.arange(rows.shape[1]), np.diff(rows.indptr))[rows.data > 1])
    else:
        columns = np.flatnonzero((rows > 1).any(axis=0))
    found = []
    for column in (int(column) for column in columns if column not in skipped):
        cells = rows[:, [column]].toarray()[:, 0] if sparse.issparse(rows) else rows[:, column]
        is_seen = np.isfinite(cells)
        values, index = np.unique(cells[is_seen], return_inverse=True)
        if len(values) == 0:
            continue
        masses, firsts = np.bincount(index, weights[is_seen]) + 1e-12, [0]
        for n_left in range(_COUNT_LEVELS, 1, -1):  # each range takes an equal share of the rows that are left
            rest = np.cumsum(masses[firsts[-1] :])
            length = 1 if len(rest) <= n_left else int(np.searchsorted(rest, rest[-1] / n_left)) + 1
            if length < len(rest):
                firsts.append(firsts[-1] + length)
        means = np.add.reduceat(masses * values, firsts) / np.add.reduceat(masses, firsts)
        found.append(Levels(column, "count", values[firsts].tolist(), means.tolist()))
    return found


def with_level_numbers(frame: "pd.DataFrame", levels: list[Levels]) -> "pd.DataFrame":
    """A copy in which each category holds its levels' numbers. They are matched by name; unknown ones are missing."""
    numbered = frame.copy(deep=False)
    for column, kind, values, _ in levels:
        if kind != "count":
            numbers, unknown = _level_numbers(frame.iloc[:, column], values)
            if unknown:
                message = f"Column {frame.columns[column]!r} holds {unknown[0]!r}, which is none of its known levels."
                warnings.warn(f"{message} Such cells count as missing.", stacklevel=2)
            numbered.isetitem(column, np.where(numbers < 0, np.nan, numbers))
    return numbered


def with_level_names(numbers: np.ndarray, levels: list[Levels], index: Any, columns: Any) -> "pd.DataFrame":
    """Undo `with_level_numbers`."""
    import pandas as pd

    frame = pd.DataFrame(numbers, index, columns)
    for column, kind, values, _ in levels:
        if kind != "count":
            codes = numbers[:, column].astype(int)
            frame.isetitem(column, pd.Categorical.from_codes(codes, pd.Index(values), ordered=kind == "ordered"))
    return frame


def _level_numbers(column: "pd.Series", values: list[Any]) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among `values` or −1, and the names of what is not among them."""
    codes, found = column.factorize()
    known, names = {_spelled(value): place for place, value in enumerate(values)}, [_spelled(value) for value in found]
    return np.array([*(known.get(name, -1) for name in names), -1])[codes], [
        name for name in names if name not in known
    ]


def _spelled(value: Any) -> str:
    """The same for 3, 3.0 and "3", since a gap turns a column of whole numbers into floats."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
