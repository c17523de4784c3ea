"""What a fitted model expects of a new table, and bringing the table into that form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from sparsight.io.tables.names import name_key, numbered, places_of
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import FEATURES, ColumnPlan, ReadingPlan
from sparsight.io.tables.table import Table
from sparsight.io.tables.words import spell_number
from sparsight.io.wording import count, some_of

_ABOUT_VALUES = ("threshold", "yes", "no", "missing", "blank")
_ABOUT_THE_FILE = ("transpose", "sheet", "encoding")


@dataclass(frozen=True)
class ModelInputs:
    """A model's features, and the plan by which its training table was read."""

    n_features: int
    features: list[str] | None
    plan: ReadingPlan

    @classmethod
    def of(cls, model: Any) -> Self:
        saved, names = getattr(model, "preprocessing_", {}), getattr(model, "feature_names_in_", None)
        features = None if names is None else list(map(str, names))
        try:
            if "plan" in saved:
                plan = ReadingPlan.from_json(saved["plan"])
            elif features and getattr(model, "levels_", None):  # a CauseModel that was fitted in Python
                columns = [ColumnPlan(name, "yes/no") for name in features]
                for at, kind, levels, _ in model.levels_:
                    words = (spell_number(level) if isinstance(level, float) else str(level) for level in levels)
                    columns[at] = ColumnPlan(features[at], kind, tuple(words))
                plan = ReadingPlan(columns=tuple(columns))
            else:
                plan = ReadingPlan.from_format_1(saved, features)
            return cls(int(model.n_features_in_), features, plan)
        except (TypeError, AttributeError, ValueError, KeyError) as error:
            raise ValueError(f"The model is not fitted, or its saved answers are damaged ({error}).") from error

    @cached_property
    def lists_items(self) -> bool:
        return self.plan.layout == "baskets" or (self.plan.layout == "pairs" and not self.plan.named(*FEATURES))

    @cached_property
    def sources(self) -> list[ColumnPlan]:
        """The file's columns that the features come from."""
        origin = {feature: column for column in self.plan.columns for feature in column.features}
        columns = (origin.get(feature) or ColumnPlan(feature, "yes/no") for feature in self.features or ())
        return list({column.name: column for column in columns}.values())

    @cached_property
    def known_names(self) -> set[str]:
        """The keys of the names that a header or a basket should hold."""
        return {name_key(column.name) for column in self.sources}

    def share_known(self, words: list[str]) -> float:
        return sum(name_key(word) in self.known_names for word in words) / max(len(words), 1)

    def fill_in(self, options: TableOptions, file_format: str) -> TableOptions:
        """The options, with the saved answers where none are given."""
        names = (*_ABOUT_VALUES, *(_ABOUT_THE_FILE if file_format == self.plan.format else ()))
        return replace(
            options, **{name: getattr(self.plan.options, name) for name in names if name not in options.given}
        )

    def name_columns(self, header: list[str] | None, width: int) -> list[str] | None:
        """The names under which the model knows a file's columns: the header, or else names by position."""
        if self.features is None:
            return header
        if header and (self.plan.had_header or self.share_known(header) or set(header) & set(self.features)):
            return header
        in_training = [column.name for column in self.plan.columns]
        for names in (in_training, [column.name for column in self.sources], self.features):
            if len(names) == width:
                return names
        raise ValueError(
            f"it has {count(width, 'column')} and no names that the model knows, but the model was trained on "
            f"{len(in_training or self.features):,}. Add a header, or check --header and --transpose."
        )

    def align(self, table: Table) -> Table:
        """The table with the model's columns in the model's order."""
        width = table.shape[1]
        if self.features is None:
            if table.lists_items and table.plan.format != "svmlight":
                raise ValueError("it lists items by name, but the model's columns have no names. Give it a table.")
            if width != self.n_features:
                raise ValueError(
                    f"it has {count(width, 'column')}, but the model was trained on {self.n_features:,}. "
                    "Use --exclude or --label for extra columns, or check --transpose."
                )
            return table
        names = table.column_names if table.lists_items else self.name_columns(table.column_names, width)
        names = names or [numbered(at) for at in range(width)]
        if table.column_names is None:
            table = table.noting("columns matched by position")
        places = np.array(places_of(self.features, names) if table.lists_items else require(self.features, names))
        if unused := [names[at] for at in np.setdiff1d(np.arange(width), places)]:
            if table.lists_items and len(unused) == width:
                raise ValueError(
                    f"the model knows none of its items ({some_of(unused)}). Check that it is the right file."
                )
            table = table.noting(f"ignored what the model does not know ({some_of(unused)})")
        if not table.lists_items:
            return replace(table.keeping(places), column_names=self.features)
        found = np.flatnonzero(places >= 0)
        picker = sparse.csr_array((np.ones(len(found), np.float32), (places[found], found)), (width, len(places)))
        return replace(table, values=(table.values @ picker).sorted_indices(), column_names=self.features)


def require(wanted: list[str], names: list[str]) -> list[int]:
    places = places_of(wanted, names)
    if lacking := [name for name, place in zip(wanted, places, strict=True) if place < 0]:
        raise ValueError(
            f"it lacks {count(len(lacking), 'column')} that the model needs ({some_of(lacking)}); it has "
            f"{some_of(names)}. Add them, with ? in each cell if they are unknown."
        )
    return places
