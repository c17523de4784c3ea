"""The rows of a table sorted by their group and their causes, for a figure. Nothing here draws."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from sparsight.causes.findings import CauseEstimator

MAX_ROWS, MAX_FEATURES, MAX_UNITS = 2000, 60, 40


class SortedRows(NamedTuple):
    feature_names: list[str]  # shortened
    cells: np.ndarray  # (features, rows) of 0, 1 and NaN
    unit_names: list[str]  # the groups, if there are several, and then the causes
    memberships: np.ndarray  # (units, rows): each one's probability
    labels: dict[str, np.ndarray]  # for each label, its values in the rows' order
    n_rows_total: int  # of which at most MAX_ROWS are here, evenly spread
    n_groups: int  # among the units


def shown_units(model: "CauseEstimator") -> dict[str, str]:
    """The name for each of "group_0", ..., "cause_0", ..., marked if it is in doubt. Of many, the most prevalent."""
    names = {}
    for kind, units in (("group", model.groups_), ("cause", model.causes_)):
        if kind == "cause" or len(units) > 1:
            for number, unit in units.head(MAX_UNITS).iterrows():
                doubt = f" ({unit['verdict']})" if unit["verdict"] in ("could be noise", "unstable") else ""
                names[f"{kind}_{number}"] = f"{kind.capitalize()} {number}: {unit['name']}{doubt}"
    return names


def shown_features(model: "CauseEstimator") -> np.ndarray:
    """The places in `feature_probabilities` of those that tell most, in the order of the units that they tell of."""
    import pandas as pd

    groups, causes = model.group_summary(), model.summary()
    telling = pd.concat([groups[groups["group"] < MAX_UNITS], causes[causes["cause"] < MAX_UNITS]], ignore_index=True)
    if telling.empty:
        return np.argsort(-model.feature_probabilities().loc["overall"].to_numpy(), kind="stable")[:MAX_FEATURES]
    telling["rank"] = telling.groupby(["group", "cause"], dropna=False).cumcount()
    # A feature stands with the unit that it leads best, and what a unit has counts before what it lacks.
    is_lacked = telling["feature"] != model.feature_probabilities().columns[telling["feature_number"]]
    best = telling.assign(rank=telling["rank"] + 2 * is_lacked).sort_values(["rank", "lift"], ascending=[True, False])
    return best.drop_duplicates("feature_number").head(MAX_FEATURES).sort_index()["feature_number"].to_numpy()


def sort_rows(model: "CauseEstimator", X: Any, labels: Any = None) -> SortedRows:
    """By group, then by which causes are on, and then by the features. `labels` are as `associate`'s covariates."""
    from sparsight._core.compute.rows import spread_rows
    from sparsight._core.frames import as_pandas, is_frame
    from sparsight.causes.evidence.association import aligned

    X = as_pandas(X) if is_frame(X) else X if hasattr(X, "shape") else np.asarray(X)
    rows = spread_rows(X.shape[0], MAX_ROWS, 0)
    some = X.iloc[rows] if is_frame(X) else X.tocsr()[rows] if hasattr(X, "tocsr") else X[rows]
    units, features = shown_units(model), shown_features(model)
    n_groups = sum(key.startswith("group") for key in units)
    groups = model.predict_proba(some) if hasattr(model, "predict_proba") else np.ones((len(rows), 1))
    causes, cells = np.asarray(model.transform(some))[:, :MAX_UNITS], model.observed_features(some, features)
    order = np.lexsort([*-np.nan_to_num(cells.T[::-1]), *(causes.T[::-1] <= 0.5), groups.argmax(axis=1)])
    frame = {} if labels is None else aligned(as_pandas(labels) if is_frame(labels) else labels, X, X.shape[0])
    return SortedRows(
        list(model.feature_probabilities(short_names=True).columns[features]),
        cells[order].T,
        list(units.values()),
        np.hstack([groups[:, :n_groups], causes])[order].T,
        {str(name): np.asarray(frame[name])[rows[order]] for name in frame},
        X.shape[0],
        n_groups,
    )
