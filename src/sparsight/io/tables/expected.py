"""What a fitted model expects of a new table, and bringing the table into that form."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from sparsight.io.tables.choosing import places_by_name
from sparsight.io.tables.meanings import name_key
from sparsight.io.tables.options import PLAIN, TableOptions
from sparsight.io.tables.table import Table, numbered
from sparsight.io.wording import count, some_of

_ABOUT_VALUES = ("threshold", "yes", "no", "missing", "blank")
_ABOUT_THE_FILE = ("transpose", "sheet", "encoding")


@dataclass(frozen=True)
class Expected:
    """A model's features, and the answers that it saved about its training table."""

    n_features: int
    features: list[str] | None = None
    options: TableOptions = PLAIN
    format: str | None = None
    layout: str | None = None
    separator: str | None = None
    columns: list[str] = field(default_factory=list)  # all of the training file's, in order
    had_header: bool = True
    id: str | None = None
    item: str | None = None
    labels: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)  # of the columns that were one-hot coded
    image_threshold: float | None = None

    @classmethod
    def by(cls, model: Any) -> Self:
        saved = getattr(model, "preprocessing_", {})
        names = getattr(model, "feature_names_in_", None)
        try:
            return cls(
                n_features=int(model.n_features_in_),
                features=None if names is None else list(map(str, names)),
                options=TableOptions(**saved.get("options", {})),
                had_header=bool(saved.get("had_header", True)),
                categories={name: list(map(str, values)) for name, values in saved.get("categories", {}).items()},
                image_threshold=float(saved["image_threshold"]) if "image_threshold" in saved else None,
                **{name: list(map(str, saved.get(name, ()))) for name in ("columns", "labels")},  # type: ignore[arg-type]
                **{name: str(saved[name]) for name in ("format", "layout", "separator", "id", "item") if name in saved},  # type: ignore[arg-type]
            )
        except (TypeError, AttributeError, ValueError) as error:
            raise ValueError(f"The model is not fitted, or its saved answers are damaged ({error}).") from error

    @cached_property
    def known_names(self) -> set[str]:
        """The keys of the names that a header or a basket should hold."""
        return set(map(name_key, self.sources))

    @cached_property
    def sources(self) -> list[str]:
        """The file's columns that the features come from."""
        origin = {f"{name}={value}": name for name, values in self.categories.items() for value in values}
        return list(dict.fromkeys(origin.get(feature, feature) for feature in self.features or ()))

    def fill_in(self, options: TableOptions, file_format: str) -> TableOptions:
        """The options, with the saved answers where none are given."""
        names = (*_ABOUT_VALUES, *(_ABOUT_THE_FILE if file_format == self.format else ()))
        unset = [name for name in names if getattr(options, name) in (None, ())]
        return replace(options, **{name: getattr(self.options, name) for name in unset})

    def name_columns(self, header: list[str] | None, width: int) -> list[str] | None:
        """The names under which the model knows a file's columns: the header, or else names by position."""
        if self.features is None:
            return header
        known = self.known_names | set(map(name_key, self.features))
        if header is not None and (self.had_header or known & set(map(name_key, header))):
            return header
        for names in (self.columns, self.sources, self.features):
            if len(names) == width:
                return names
        raise ValueError(
            f"it has {count(width, 'column')} and no names that the model knows, but the model was trained on "
            f"{len(self.columns or self.features):,}. Add a header, or check --header and --transpose."
        )

    def places(self, names: list[str], wanted: list[str]) -> np.ndarray:
        """Where each wanted name is among `names`, or -1."""
        place_of = places_by_name(names)
        return np.array([place_of.get(name, place_of.get(name_key(name), -1)) for name in wanted], int)

    def require(self, names: list[str], wanted: list[str]) -> np.ndarray:
        places = self.places(names, wanted)
        if lacking := [name for name, place in zip(wanted, places, strict=True) if place < 0]:
            raise ValueError(
                f"it lacks {count(len(lacking), 'column')} that the model needs ({some_of(lacking)}); it has "
                f"{some_of(names)}. Add them, with ? in each cell if they are unknown."
            )
        return places

    def align(self, table: Table) -> Table:
        """The table with the model's columns in the model's order."""
        width = table.shape[1]
        if self.features is None:
            if table.lists_items:
                raise ValueError("it lists items by name, but the model's columns have no names. Give it a table.")
            if width != self.n_features:
                raise ValueError(
                    f"it has {count(width, 'column')}, but the model was trained on {self.n_features:,}. "
                    "Use --exclude or --label for extra columns, or check --transpose."
                )
            return table
        names = self.name_columns(table.column_names, width) if not table.lists_items else table.column_names
        names = names or [numbered(at) for at in range(width)]
        if table.column_names is None:
            table = table.noting("columns matched by position")
        places = self.places(names, self.features) if table.lists_items else self.require(names, self.features)
        if unused := [names[at] for at in np.setdiff1d(np.arange(width), places)]:
            if table.lists_items and len(unused) == width:
                raise ValueError(
                    f"the model knows none of its items ({some_of(unused)}). Check --layout and --separator."
                )
            table = table.noting(f"ignored what the model does not know ({some_of(unused)})")
        if table.lists_items:
            found = np.flatnonzero(places >= 0)
            picker = sparse.csr_array((np.ones(len(found), np.float32), (places[found], found)), (width, len(places)))
            table = replace(table, values=(table.values @ picker).sorted_indices())
        else:
            table = table.keeping(places)
        return replace(table, column_names=self.features)
