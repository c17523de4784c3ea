"""What a model keeps about its evidence. Each record is saved as a dict, and has one entry for each unit."""

from typing import Any, NamedTuple

import numpy as np

from sparsight._core.checks import require, require_array

BASELINES = ("independent columns", "groups only", "causes only", "this model")
_CLEAR_ERRORS = 2  # a gain counts if it is more standard errors above 0
STABLE_SHARE = 0.8


class Counts(NamedTuple):
    """Among the rows counted, those that more likely than not have each cause, or are likeliest in each group."""

    n_counted: float
    n_rows: np.ndarray  # (units,)
    yes: np.ndarray  # (units, questions)
    asked: np.ndarray  # (units, questions)

    def check(self, n_units: int, n_questions: int, _: int) -> None:
        require_array(np.array([self.n_counted]), "counts_", (1,), np.float64, 0)
        require_array(self.n_rows, "counts_", (n_units,), np.float64, 0)
        for counts in (self.yes, self.asked):
            require_array(counts, "counts_", (n_units, n_questions), np.float32, 0)


class HeldOutGains(NamedTuple):
    n_rows: float
    baselines: dict[str, list[Any]]  # for some BASELINES: causes, groups, score, how far behind, and the error of that
    gains: np.ndarray  # (units,), in nats per row
    errors: np.ndarray

    def check(self, n_units: int, *_: int) -> None:
        require(isinstance(self.baselines, dict) and set(self.baselines) <= set(BASELINES), "held_out_ is damaged")
        require_array(np.array(list(self.baselines.values())), "held_out_", (None, 5), np.float64)
        require_array(np.array([self.n_rows]), "held_out_", (1,), np.float64, 0)
        for values in (self.gains, self.errors):
            require_array(values, "held_out_", (n_units,), np.float64)


class Resampled(NamedTuple):
    """The intervals have their low and high ends first."""

    n_resamples: int
    stability: np.ndarray  # (units,)
    prevalences: np.ndarray  # (2, units)
    components: np.ndarray  # (2, causes, questions)
    profiles: np.ndarray  # (2, units, features)

    def check(self, n_units: int, n_questions: int, n_features: int) -> None:
        require(type(self.n_resamples) is int, "resampled_ is damaged")
        shapes = (n_units,), (2, n_units), (2, None, n_questions), (2, n_units, n_features)
        for values, shape in zip(self[1:], shapes, strict=True):
            require_array(values, "resampled_", shape, np.floating, 0, 1)


def verdicts(gains: np.ndarray, errors: np.ndarray, stability: np.ndarray) -> np.ndarray:
    """A word for each unit. NaN stands for what has not been measured."""
    conditions = [np.isnan(gains), gains <= _CLEAR_ERRORS * errors, np.isnan(stability), stability < STABLE_SHARE]
    return np.select(conditions, ["untested", "could be noise", "supported", "unstable"], "stable").astype(object)
