"""The plan of how a file is read. It is worked out, printed, saved with a model, and applied to new files."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, get_args

from sparsight.io.tables.options import PLAIN, TableOptions
from sparsight.io.wording import brief, count, some_of

Role = Literal[
    "id", "label", "left out", "item", "value",
    "yes/no", "number", "tick box", "one-hot", "several answers", "category", "ordered", "count",
]  # fmt: skip
Wanted = Literal["yes/no", "levels", "numbers"]  # what the caller can use
GAPS_UNKNOWN = "gaps are unknown"  # the detail of a tick box under --blank missing
FREE_TEXT = "free text"
FEATURES, LEVELS = get_args(Role)[5:], ("category", "ordered", "count")
_IN_WORDS: dict[Role, str] = {
    "tick box": "of tick boxes",
    "one-hot": "one-hot coded",
    "several answers": "with several answers in a cell",
    "category": "of categories",
    "ordered": "of ordered answers",
    "count": "of counts or ratings",
}


class ColumnPlan(NamedTuple):
    """What becomes of one of a file's columns."""

    name: str
    role: Role
    levels: tuple[str, ...] = ()  # its answers, in order
    detail: str = ""  # why it is left out, or the mark between several answers

    @property
    def features(self) -> list[str]:
        """The columns of the table that come from it."""
        if self.role in ("one-hot", "several answers"):
            return [f"{self.name}={level}" for level in self.levels]
        return [self.name] if self.role in FEATURES else []


@dataclass(frozen=True)
class ReadingPlan:
    """How a file was read. Printing it lists what became of each column and of the lines that are not data.

    Attributes
    ----------
    format, layout : str
        Such as "text" or "parquet"; and "table", "baskets" or "pairs".
    columns : tuple of ColumnPlan
        Each column's `name`, `role`, `levels` and `detail`.
    notes : tuple of str
        What else was decided, such as lines that were skipped.
    options : TableOptions
        The options that were given, with those that the file implied.

    Examples
    --------
    >>> from pathlib import Path
    >>> from sparsight import io
    >>> _ = Path("ward.csv").write_text("id,fever,cough,class\\nann,1,0,flu\\nbob,0,1,cold\\n")
    >>> print(io.read_table("ward.csv").plan)
    text, read as table
      id      id
      yes/no  fever, cough
      label   class
    """

    format: str = ""
    layout: str = "table"
    columns: tuple[ColumnPlan, ...] = ()
    notes: tuple[str, ...] = ()
    options: TableOptions = PLAIN
    separator: str | None = None
    had_header: bool = True
    image_threshold: float | None = None
    ignores_values: bool = False  # of long form, as the first release did

    def named(self, *roles: str) -> list[str]:
        """The names of the columns that have one of these roles.

        Parameters
        ----------
        *roles : str
            Such as "label", "tick box" or "left out".
        """
        return [column.name for column in self.columns if column.role in roles]

    def summary(self) -> list[str]:
        """In a few phrases, everything but the plain columns."""
        roles = Counter(column.role for column in self.columns)
        phrases = [f"{count(roles[role], 'column')} {words}" for role, words in _IN_WORDS.items() if role in roles]
        left_out: dict[str, list[str]] = {}
        for column in self.columns:
            if column.role == "left out":
                left_out.setdefault(column.detail and f" ({column.detail})", []).append(column.name)
        return [*phrases, *(f"left out {some_of(names)}{why}" for why, names in left_out.items()), *self.notes]

    def __str__(self) -> str:
        rows: list[tuple[str, list[str]]] = []
        for name, role, levels, detail in self.columns:
            name = "".join(filter(str.isprintable, name))
            if rows and rows[-1][0] == role in ("yes/no", "number", "count"):
                rows[-1][1].append(name)
            else:
                shown = [*map(brief, levels[:12]), *["..."] * (len(levels) > 12)] * (role != "tick box")
                said = detail if role == "left out" else (" < " if role == "ordered" else " | ").join(shown)
                rows.append((role, [f"{name}: {said}" if said else name]))
        width = max((len(role) for role, _ in rows), default=0)
        lines = [f"{role:<{width}}  {names[0] if len(names) == 1 else some_of(names, 20)}" for role, names in rows]
        return "\n  ".join([f"{self.format}, read as {self.layout}", *lines, *self.notes])

    def to_json(self) -> dict[str, Any]:
        """The plan as a model saves it."""
        columns = [[name, role, list(levels), detail] for name, role, levels, detail in self.columns]
        options = {name: value for name, value in self.options.given.items() if name != "samples"}
        return vars(self) | {"columns": columns, "options": options, "notes": []}  # notes may quote the data

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        columns = [
            ColumnPlan(str(name), role, tuple(map(str, of)), str(why)) for name, role, of, why in saved["columns"]
        ]
        if not {column.role for column in columns} <= set(get_args(Role)):
            raise ValueError("a column has an unknown role")
        cut = saved.get("image_threshold")
        plan = replace(cls(**saved), columns=tuple(columns), options=TableOptions(**saved.get("options", {})))
        return replace(plan, notes=(), image_threshold=None if cut is None else float(cut))

    @classmethod
    def from_format_1(cls, saved: dict[str, Any], features: list[str] | None) -> Self:
        """The first release saved a list of columns for each role, and did not apply a threshold to items."""
        roles = dict.fromkeys(saved.get("columns", ()), "yes/no" if features is None else "left out")
        roles |= {name: "yes/no" for name in features or () if name in roles}
        roles |= dict.fromkeys(categories := saved.get("categories", {}), "one-hot")
        roles |= dict.fromkeys(saved.get("labels", ()), "label") | {
            saved[at]: at for at in ("id", "item") if at in saved
        }
        kept = {name: saved[name] for name in vars(cls()) if name in saved}
        if saved.get("layout", "table") != "table":
            kept["options"] = saved.get("options", {}) | {"threshold": None, "blank": None}
            kept |= {"ignores_values": True, "had_header": not saved.get("item", "column ").startswith("column ")}
        return cls.from_json(kept | {"columns": [(name, roles[name], categories.get(name, ()), "") for name in roles]})
