"""What a user can say about a table. The command line makes a flag of each field."""

import math
from dataclasses import dataclass
from typing import Any, Literal

_LISTS = ("label", "exclude", "one_hot", "categories", "ordered", "split", "yes", "no", "missing")
_TEXTS = ("id", "item", "value", "samples", "sheet", "separator", "encoding")
_CHOICES = {"layout": ("table", "baskets", "pairs"), "blank": ("absent", "missing", "unticked")}


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a table. Columns are given by name or number (from 1): `legs`, `14`, `2-5` or `legs,tail`.

    Examples
    --------
    >>> from sparsight.io import TableOptions
    >>> TableOptions(exclude="legs", threshold=3).given
    {'exclude': ('legs',), 'threshold': 3}
    """

    layout: Literal["table", "baskets", "pairs"] | None = None
    """A column for each feature; a list of items on each line; or long form, with an ID and one item on each line."""
    transpose: bool | None = None
    """The samples are in columns."""
    header: int | None = None
    """The line that holds the column names, or 0 for none."""
    id: str | None = None
    """The column that names the rows."""
    item: str | None = None
    """In long form, the column that holds the items."""
    value: str | None = None
    """In long form, the column that holds the answers, ratings or quantities."""
    samples: str | None = None
    """In long form, a file that lists all the IDs, so that those without a line are rows too."""
    label: tuple[str, ...] = ()
    """Columns to carry through to the results without learning from them."""
    exclude: tuple[str, ...] = ()
    """Columns or items to leave out."""
    one_hot: tuple[str, ...] = ()
    """Columns to turn into one yes/no column for each value, or 'all' for those that are not yes/no."""
    categories: tuple[str, ...] = ()
    """Columns whose values are categories in no order, even if they are numbers."""
    ordered: tuple[str, ...] = ()
    """Columns of ordered answers. Give an order as in 'size=small<medium<large'."""
    split: tuple[str, ...] = ()
    """Columns whose cells list several answers."""
    threshold: float | None = None
    """Numbers above this mean yes."""
    yes: tuple[str, ...] = ()
    """Further values that mean yes."""
    no: tuple[str, ...] = ()
    """Further values that mean no."""
    missing: tuple[str, ...] = ()
    """Further values that mean unknown."""
    blank: Literal["absent", "missing", "unticked"] | None = None
    """What an empty cell means. With 'unticked' it is no in columns that never say no, and unknown in the others."""
    min_count: int | None = None
    """Leave out items and columns that are yes in fewer rows than this."""
    sheet: str | None = None
    """The worksheet, or the matrix in a MATLAB, npz or h5ad file."""
    separator: str | None = None
    """The character between cells, or 'tab' or 'space'."""
    encoding: str | None = None
    """The text encoding, if not Unicode or Western European: cp1251, shift_jis, gbk..."""

    def __post_init__(self) -> None:
        # From Python and from a model's saved plan come lists, single values and numbers.
        for name in _LISTS:
            given = getattr(self, name)
            object.__setattr__(self, name, tuple(map(str, [given] if isinstance(given, str | int | float) else given)))
        for name in _TEXTS:
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise ValueError(f"--{name} must be one of {', '.join(choices)}.")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise ValueError("--threshold must be a finite number.")
        if min(self.header or 0, self.min_count or 0) < 0:
            raise ValueError("--header and --min-count cannot be negative.")

    @property
    def given(self) -> dict[str, Any]:
        """The options that are set."""
        return {name: value for name, value in vars(self).items() if value not in (None, ())}


PLAIN = TableOptions()
