"""A table that has been read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from sparsight._core.compute.rows import is_streamed
from sparsight.io.tables.names import column_names, numbered
from sparsight.io.tables.plan import LEVELS, ReadingPlan
from sparsight.io.tables.words import GAP, TEXT, Words, encode_texts
from sparsight.io.wording import brief, count, some_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Table:
    """Samples in rows, with their names. `read_table` and `read_signals` return one.

    Attributes
    ----------
    values : ndarray, CSR array or streamed rows
        NaN marks a missing cell. A category or an ordered answer is the number of its level, from 0.
    column_names, row_names : list of str or None
        None if the file has none.
    id_name : str
        The heading of the row names.
    labels : dict of str to list of str
        The columns that are carried along without being learned from.
    image_shape : tuple of int or None
        The height and width, if each row is an image.
    lists_items : bool
        Whether the file names what is present, so that all else is absent.
    plan : ReadingPlan
        What became of each column and line of the file.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight.io import Table
    >>> Table(np.eye(2), ["tea", "jam"]).describe()
    '2 rows x 2 columns (tea, jam); none missing'
    """

    values: Any
    column_names: list[str] | None = None
    row_names: list[str] | None = None
    id_name: str = "id"
    labels: dict[str, list[str]] = field(default_factory=dict)
    image_shape: tuple[int, ...] | None = None
    lists_items: bool = False
    plan: ReadingPlan = field(default_factory=ReadingPlan)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.values.shape

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns, which are `column 1` and so on if the file has none."""
        return column_names(self.column_names, self.shape[1])

    @property
    def carried(self) -> dict[str, list[str]]:
        """The ID and label columns, which results repeat."""
        return self.labels if self.row_names is None else {self.id_name: self.row_names, **self.labels}

    @property
    def has_levels(self) -> bool:
        """Whether any column holds categories, ordered answers or counts."""
        return bool(self.plan.named(*LEVELS))

    def to_frame(self) -> "pd.DataFrame":
        """The values as a dense pandas DataFrame, as `CauseModel` takes them.

        Returns
        -------
        DataFrame
            Categories and ordered answers are `Categorical`, and all else is floats. The index holds the IDs.
        """
        import pandas as pd

        values = self.values[:] if is_streamed(self.values) else self.values
        values = values.toarray() if sparse.issparse(values) else values
        index = None if self.row_names is None else pd.Index(self.row_names, name=self.id_name)
        frame = pd.DataFrame(values, index, self.feature_names)
        frame = frame if values.dtype.kind == "f" else frame.astype(np.float32)
        for name, role, levels, _ in self.plan.columns:
            if role in ("category", "ordered") and name in frame:
                codes = frame[name].fillna(-1).to_numpy(int)
                frame[name] = pd.Categorical.from_codes(codes, list(levels), ordered=role == "ordered")
        return frame

    def covariates(self) -> "pd.DataFrame":
        """The label columns as a DataFrame, with numbers and yes/no values as floats and text as categories."""
        import pandas as pd

        columns = {name: typed_column(*encode_texts(cells)) for name, cells in self.labels.items()}
        return pd.DataFrame(columns, pd.Index(self.row_names or range(self.shape[0]), name=self.id_name))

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
            parts.append(f"IDs from {brief([*self.plan.named('id'), self.id_name][0])} ({some_of(self.row_names, 1)})")
        if len(self.labels) > 3:
            parts.append(f"labels from {some_of(list(self.labels), 8)}")
        else:
            parts += [
                f"labels from {brief(at)} ({some_of(list(dict.fromkeys(self.labels[at])))})" for at in self.labels
            ]
        return "; ".join([*parts, *self.plan.summary(), *self._near_twins()])

    def _near_twins(self) -> list[str]:
        """A stray full stop makes a new item or answer. It may be meant, so the two are named and not merged."""
        families = [self.column_names or [], *(column.levels for column in self.plan.columns)]
        twins = [name for names in map(set, families) for name in names if name[-1:] == "." and name[:-1] in names]
        return [f"{some_of(sorted(twins))} also occurs without its full stop, and is kept apart"] * bool(twins)

    def noting(self, *notes: str, **decided: Any) -> Self:
        """The table with more in its plan.

        Parameters
        ----------
        *notes : str
            Phrases for `describe`.
        **decided
            Fields of the plan.
        """
        return replace(self, plan=replace(self.plan, notes=(*self.plan.notes, *notes), **decided))

    def keeping(self, columns: Sequence[int] | np.ndarray) -> Self:
        """Only these columns, in this order. Unnamed columns are named by their place in the file.

        Parameters
        ----------
        columns : sequence of int
        """
        if np.array_equal(columns, np.arange(self.shape[1])):
            return self
        if is_streamed(self.values):
            raise ValueError("columns cannot be left out of streamed rows. Save the rows without them.")
        names = [numbered(at) if self.column_names is None else self.column_names[at] for at in columns]
        return replace(self, values=self.values[:, columns], column_names=names, image_shape=None)

    def _share_missing(self) -> str:
        stored = self.values.data if sparse.issparse(self.values) else self.values
        n_missing = int(np.count_nonzero(np.isnan(stored))) if stored.dtype.kind == "f" else 0
        share = n_missing / (self.shape[0] * self.shape[1])
        if 0 < share < 0.001:
            return f"{count(n_missing, 'cell')} missing"
        return f"{share:.1%} missing" if n_missing else "none missing"


def typed_column(words: Words, codes: np.ndarray) -> Any:
    """A column as floats, or as a pandas Categorical if it holds text."""
    import pandas as pd

    if not (words.kinds[codes] & TEXT).any():
        return words.values(None, keep_numbers=True)[codes]
    return pd.Categorical(pd.Series(words.spell(codes)).mask(words.kinds[codes] & GAP > 0))
