"""What the page is told about a model of causes, and the answers to its questions."""

from typing import Any

import numpy as np
import pandas as pd

from sparsight._core.checks import require
from sparsight.causes.findings import CauseEstimator
from sparsight.causes.levels import Levels
from sparsight.report.sheets import image_shape

_EXPECTED = 12


class CausesExplorer:
    """Rows that are images are drawn, and any others are described by ticking."""

    def __init__(self, model: CauseEstimator) -> None:
        self.model, self.shape = model, image_shape(model)
        self.template = "explore/drawing.html" if self.shape else "explore/ticking.html"
        self.levels: dict[int, Levels] = {levels.column: levels for levels in model._questions().levels}
        self.outcomes = model.outcome_names_
        self.outcome_columns = np.repeat(np.arange(model.n_features_in_), np.diff(model._questions().first_outcomes))
        self.has_groups = len(model.groups_) > 1

    def describe(self) -> dict[str, Any]:
        model = self.model
        names = [_marked(cause) for cause in model.causes_.itertuples()]
        if self.shape:
            causes = [{"name": f"Cause {number}"} for number in range(len(names))]
            return {"shape": self.shape, "causes": causes, "components": model.components_.round(2).tolist()}
        features = {
            cause: list(zip(rows["feature"].astype(str), rows["probability"], strict=True))
            for cause, rows in model.summary().groupby("cause")
        }
        overall = model.inverse_transform(model.causes_["prevalence"].to_numpy()[None])[0]
        rates = np.bincount(self.outcome_columns, overall).round(6)  # 1 for a column of levels, which so comes first
        return {
            "names": [str(name) for name in model.column_names_],
            "levels": {column: levels.labels() for column, levels in self.levels.items()},
            "order": np.argsort(-rates, kind="stable").tolist(),
            "causes": [{"name": name, "features": features.get(cause, [])} for cause, name in enumerate(names)],
            "groups": [_marked(group) for group in model.groups_.itertuples()] if self.has_groups else [],
        }

    def warm_up(self) -> None:
        self.answer({})

    def answer(self, question: dict[str, Any]) -> dict[str, Any]:
        row, given = self._row(question)
        model: Any = self.model
        cells = model.predict_cells(row)[0].astype(float).round(4)
        answer = {"causes": model.transform(row)[0].astype(float).round(4).tolist()}
        if self.shape:
            return answer | {"cells": cells.tolist()}
        open_outcomes = np.flatnonzero(~np.isin(self.outcome_columns, given))
        likeliest = open_outcomes[np.argsort(-cells[open_outcomes], kind="stable")[:_EXPECTED]]
        return answer | {
            "groups": model.predict_proba(row)[0].astype(float).round(4).tolist() if self.has_groups else [],
            "expected": [(str(self.outcomes[outcome]), cells[outcome]) for outcome in likeliest],
        }

    def _row(self, question: dict[str, Any]) -> tuple[Any, list[int]]:
        """The row that a question describes, in the model's own terms, and the columns that it sets."""
        threshold = self.model._questions().threshold
        no, yes = (0.0, 1.0) if threshold is None else (threshold + side * (1 + abs(threshold)) for side in (-1, 1))
        row = np.full((1, self.model.n_features_in_), np.nan if question.get("rest_hidden") else no, float)
        for key, value in (("hidden", np.nan), ("on", yes)):
            columns = question.get(key, [])
            require(all(type(at) is int and 0 <= at < row.size for at in columns), "There is no such feature.")
            row[0, columns] = value
        names, chosen = getattr(self.model, "feature_names_in_", None), dict(question.get("levels", []))
        frame = pd.DataFrame(row, columns=names)
        for column, levels in self.levels.items():
            frame.isetitem(
                column, pd.Series([levels.values[chosen[column]] if column in chosen else None], dtype=object)
            )
        return frame, [*question.get("on", []), *chosen]


def _marked(unit: Any) -> str:
    return unit.name + f" ({unit.verdict})" * (unit.verdict in ("could be noise", "unstable"))
