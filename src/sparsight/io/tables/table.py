"""A table that has been read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from sparsight._core.compute.rows import is_streamed
from sparsight.io.wording import brief, count, some_of


@dataclass(frozen=True)
class Table:
    """Samples in rows, with their names."""

    values: Any  # an array (NaN = missing), a CSR array for sparse formats, or a streamed row source
    column_names: list[str] | None = None
    row_names: list[str] | None = None
    id_name: str = "id"  # the heading of the row names
    labels: dict[str, list[str]] = field(default_factory=dict)  # further columns that are not features
    image_shape: tuple[int, ...] | None = None  # set if each row is an image
    lists_items: bool = False  # whether the file names what is present, so that all else is absent
    notes: tuple[str, ...] = ()  # what was decided while reading
    answers: dict[str, Any] = field(default_factory=dict)  # what a model saves in order to read new files alike

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def carried(self) -> dict[str, list[str]]:
        """The ID and label columns, which results repeat."""
        return self.labels if self.row_names is None else {self.id_name: self.row_names, **self.labels}

    def noting(self, *notes: str, **answers: Any) -> Self:
        return replace(self, notes=(*self.notes, *notes), answers={**self.answers, **answers})

    def keeping(self, columns: Sequence[int] | np.ndarray) -> Self:
        """Only these columns, in this order. Unnamed columns are named by their place in the file."""
        if np.array_equal(columns, np.arange(self.shape[1])):
            return self
        if is_streamed(self.values):
            raise ValueError("columns cannot be left out of streamed rows. Save the rows without them.")
        names = [numbered(at) if self.column_names is None else self.column_names[at] for at in columns]
        return replace(self, values=self.values[:, columns], column_names=names, image_shape=None)

    def describe(self) -> str:
        """What was understood, in one line."""
        n_rows, n_columns = self.shape
        rows, columns = ("basket", "item") if self.lists_items else ("row", "column")
        size = f"{count(n_rows, rows)} x {count(n_columns, columns)}"
        if self.image_shape is not None:
            size = f"{count(n_rows, 'image')} of {self.image_shape[1]}x{self.image_shape[0]}"
        elif self.column_names is not None:
            size += f" ({some_of(self.column_names)})"
        parts = [size, "streamed from disk" if is_streamed(self.values) else self._share_missing()]
        if self.row_names is not None:
            parts.append(f"IDs from {brief(self.answers.get('id', self.id_name))} ({some_of(self.row_names, 1)})")
        parts += [f"labels from {name} ({some_of(list(dict.fromkeys(cells)))})" for name, cells in self.labels.items()]
        return "; ".join([*parts, *self.notes])

    def _share_missing(self) -> str:
        stored = self.values.data if sparse.issparse(self.values) else self.values
        n_missing = int(np.count_nonzero(np.isnan(stored))) if stored.dtype.kind == "f" else 0
        share = n_missing / (self.shape[0] * self.shape[1])
        if 0 < share < 0.001:
            return f"{count(n_missing, 'cell')} missing"
        return f"{share:.1%} missing" if n_missing else "none missing"


def numbered(column: int) -> str:
    """The name of a column that has none."""
    return f"column {column + 1}"
