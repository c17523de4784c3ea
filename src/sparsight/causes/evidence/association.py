"""Causes and groups against covariates, when it is not certain which rows have them.

A row's cells give a likelihood ratio for having a unit. A logistic regression of the unit on the covariates is fitted
by maximum likelihood with the unit left unobserved, as in the two-step method for latent classes. Regressing on the
likeliest assignments, or on their probabilities, would pull every effect toward 0.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from sparsight._core.checks import require
from sparsight.causes.levels import MAX_LEVELS

_PRIOR_SD = 4.0  # of a log odds ratio. It keeps an effect finite where a label and a unit coincide.
_SUREST = 1e-9
_Z = 1.96
COLUMNS = ["unit", "covariate", "level", "effect", "low", "high", "odds_ratio", "p_value", "q_value", "n_rows"]


class Effect(NamedTuple):
    estimate: float
    error: float
    p_value: float


def aligned(covariates: Any, X: Any, n_rows: int) -> pd.DataFrame:
    """The covariates as a frame with one row for each of X."""
    is_labelled = isinstance(covariates, pd.DataFrame | pd.Series) and isinstance(X, pd.DataFrame)
    frame = pd.DataFrame(covariates).infer_objects()
    require(frame.columns.is_unique, "Two covariates have the same name. Rename one.")
    if is_labelled and not frame.index.equals(X.index):
        require(
            frame.index.is_unique and X.index.isin(frame.index).any(),
            "The covariates' index does not match that of the rows. Give both the same one.",
        )
        return frame.reindex(X.index)
    require(len(frame) == n_rows, f"There are {len(frame):,} rows of covariates for {n_rows:,} rows of the table.")
    return frame


def associations(chances: np.ndarray, priors: np.ndarray, covariates: pd.DataFrame, adjust: list[Any]) -> pd.DataFrame:
    """One row for each unit and each number or level among the covariates that are not adjusted for."""
    unknown = [name for name in adjust if name not in covariates]
    require(
        not unknown,
        f"There is no covariate {[*unknown, None][0]!r} to adjust for. There are: {', '.join(map(str, covariates))}.",
    )
    tested = [name for name in covariates if name not in adjust]
    require(tested, "There is no covariate left to test. Give at least one that is not adjusted for.")
    log_ratios = special.logit(chances.clip(_SUREST, 1 - _SUREST)) - special.logit(priors)
    fixed = np.column_stack(
        [np.ones(len(chances)), *(values for name in adjust for _, values in _terms(covariates[name]))]
    )
    is_complete, records = covariates[adjust].notna().all(axis=1).to_numpy(), []
    for name in tested:
        rows = is_complete & covariates[name].notna().to_numpy()
        terms = [
            (level, values[rows])
            for level, values in _terms(covariates[name])
            if rows.any() and np.ptp(values[rows]) > 0
        ]
        for unit, prior in enumerate(priors if terms else []):
            start = np.append(special.logit(prior), np.zeros(fixed.shape[1] - 1))
            null = _fit(log_ratios[rows, unit], fixed[rows], start)
            for level, values in terms:
                estimate, error, p_value = _effect(log_ratios[rows, unit], fixed[rows], values, null)
                ends = estimate - _Z * error, estimate + _Z * error
                records.append([unit, name, level, estimate, *ends, np.exp(estimate), p_value, np.nan, int(rows.sum())])
    table = pd.DataFrame(records, columns=COLUMNS).sort_values("unit", kind="stable", ignore_index=True)
    return table.assign(q_value=stats.false_discovery_control(table["p_value"].to_numpy(float))) if records else table


def _terms(column: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    """A number in standard deviations, or each level against the others. Of two levels, the second stands for both."""
    if pd.api.types.is_numeric_dtype(column.dtype) and column.nunique() > 2:
        values = column.to_numpy(np.float64, na_value=np.nan)
        require(
            not np.isinf(values).any(), f"The covariate {column.name!r} holds infinity. Replace it by a number or NaN."
        )
        yield "per standard deviation", (values - np.nanmean(values)) / np.nanstd(values)
        return
    levels = column.astype("category").cat.remove_unused_categories()
    names = levels.cat.categories
    require(
        len(names) <= MAX_LEVELS,
        f"The covariate {column.name!r} has {len(names):,} levels, and the limit is {MAX_LEVELS}. Leave it out.",
    )
    for code in range(int(len(names) == 2), len(names)):
        name = names[code]
        yield f"{name:g}" if isinstance(name, float) else str(name), (levels.cat.codes == code).to_numpy(np.float64)


def _effect(log_ratios: np.ndarray, fixed: np.ndarray, values: np.ndarray, null: optimize.OptimizeResult) -> Effect:
    """With a Wald error, and the p-value of the likelihood ratio, which holds up better for rare units and labels."""
    full = _fit(log_ratios, np.column_stack([fixed, values]), np.append(null.x, 0))
    p_value = stats.chi2.sf(2 * max(null.fun - full.fun, 0), 1)
    return Effect(full.x[-1], np.sqrt(np.abs(np.linalg.pinv(full.hess)[-1, -1])), p_value)


def _fit(log_ratios: np.ndarray, design: np.ndarray, start: np.ndarray) -> optimize.OptimizeResult:
    precision = np.append(1 / (10 * _PRIOR_SD) ** 2, np.full(len(start) - 1, 1 / _PRIOR_SD**2))

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        before = design @ coefficients
        value = (special.log_expit(-before - log_ratios) - special.log_expit(-before)).sum()
        slope = (special.expit(before) - special.expit(before + log_ratios)) @ design
        return value + precision @ np.square(coefficients) / 2, slope + precision * coefficients

    def curvature(coefficients: np.ndarray) -> np.ndarray:
        before, after = special.expit(design @ coefficients), special.expit(design @ coefficients + log_ratios)
        return (design.T * (before * (1 - before) - after * (1 - after))) @ design + np.diag(precision)

    return optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact", options={"gtol": 1e-3})
