"""The report on a model of causes."""

from typing import Any

import numpy as np
import pandas as pd

from sparsight.causes.findings import CauseEstimator
from sparsight.report.contents.curves import curve
from sparsight.report.sheets import image_shape
from sparsight.report.sorted_rows import sort_rows

_MOST_CARDS, _MOST_TILES, _MOST_ASSOCIATIONS = 60, 400, 40
_CLEAR_ERRORS = 2
_FALSE_DISCOVERY_RATE = 0.05
_MOST_STRIPS_PER_LABEL = 16
_INK, _MISSING = np.array([0.11, 0.23, 0.35]), 0.75
_LEAST_LIFT = 1.15  # a feature that is hardly commoner with a cause than without says nothing about it


def contents(model: CauseEstimator) -> dict[str, Any]:
    causes, groups, baselines = model.causes_, model.groups_, model.baselines_
    groups = groups if len(groups) > 1 else groups[:0]
    verdicts = [*causes["verdict"], *groups["verdict"]]
    independent = baselines.loc["independent columns"] if "independent columns" in baselines.index else None
    is_better = independent is not None and independent["behind"] > _CLEAR_ERRORS * independent["error"]
    converged, shape = getattr(model, "converged_", None), image_shape(model)
    return {
        "doubtful": not is_better or converged is False or "could be noise" in verdicts,
        "n_rows": model.n_samples_seen_,
        "n_columns": model.n_features_in_,
        "causes": causes,
        "groups": groups,
        "verdicts": {word: verdicts.count(word) for word in set(verdicts)},
        "baselines": baselines,
        "independent": independent,
        "is_better": is_better,
        "converged": converged,
        "redundant": model.redundant_causes(),
        "learning": curve(model.history_),
        "is_images": shape is not None,
        "cause_cards": [] if shape else _cards(causes, model.summary(), "cause"),
        "group_cards": [] if shape else _cards(groups, model.group_summary(), "group"),
        "cause_tiles": _tiles(causes, model.components_, shape),
        "group_tiles": _tiles(groups, getattr(model, "backgrounds_", model.components_), shape),
        "strips": None,
        "associations": None,
    }


def data_contents(model: CauseEstimator, data: Any, covariates: Any) -> dict[str, Any]:
    """The rows sorted by group and cause, and what the causes and groups go with."""
    rows = sort_rows(model, data, covariates)
    named = {
        "Groups and causes": zip(rows.unit_names, rows.memberships, strict=True),
        "Labels": (strip for name, values in rows.labels.items() for strip in _label_strips(name, values)),
        "Features": zip(rows.feature_names, rows.cells, strict=True),
    }
    facts = {
        "strips": {heading: [(name, _inked(row)) for name, row in strips] for heading, strips in named.items()},
        "n_rows_shown": rows.cells.shape[1],
        "n_data_rows": rows.n_rows_total,
        "n_features": model.feature_probabilities().shape[1],
    }
    if covariates is None or not rows.unit_names:
        return facts
    tests = model.associate(data, covariates)
    passed = tests[tests["q_value"] < _FALSE_DISCOVERY_RATE].sort_values("p_value").fillna({"level": ""})
    listed = [(row, np.exp(row.low), np.exp(row.high)) for row in passed[:_MOST_ASSOCIATIONS].itertuples()]
    return facts | {"associations": listed, "n_tests": len(tests), "n_discoveries": len(passed)}


def _label_strips(name: str, values: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """A measurement as one strip of its ranks, and a label as a strip for each of its commonest values."""
    column = pd.Series(values)
    if pd.api.types.is_numeric_dtype(column):
        return [(f"{name} (darker is higher)", column.rank(pct=True, method="dense").to_numpy())]
    commonest = column.value_counts().index[:_MOST_STRIPS_PER_LABEL]
    return [(f"{name}: {value}", np.where(column.isna(), np.nan, column == value)) for value in commonest]


def _inked(shares: np.ndarray) -> np.ndarray:
    return np.nan_to_num(1 - shares[None, :, None] * (1 - _INK), nan=_MISSING)


def _cards(units: pd.DataFrame, features: pd.DataFrame, kind: str) -> list[tuple[Any, list[Any]]]:
    telling = features[features["lift"] >= _LEAST_LIFT]
    return [
        (unit, list(telling[telling[kind] == unit.Index].itertuples())) for unit in units[:_MOST_CARDS].itertuples()
    ]


def _tiles(units: pd.DataFrame, chances: np.ndarray, shape: list[int] | None) -> list[tuple[Any, np.ndarray]]:
    return [(unit, chances[unit.Index].reshape(shape)) for unit in units[:_MOST_TILES].itertuples()] if shape else []
