"""One step of EM for groups under shared causes."""

from dataclasses import dataclass

import numpy as np

from sparsight._core.compute.rows import Batch, RowSource, one_pass
from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Pack, as_cells
from sparsight.causes.grouped.inference import Sampler, credit_block, row_cost
from sparsight.causes.grouped.workspace import FLOAT, LANES
from sparsight.causes.mixture import MAX_CHANCE, Mixture, possible
from sparsight.causes.training import Expectation, Statistics

# Pseudo-counts, in rows: from a group's prevalences to the pooled ones, and from a weight to 0.
_PREVALENCE_ROWS, _WEIGHT_ROWS = 2.0, 1.0
# From a group's background to the pooled one. Each column gets as many as the spread between its groups suggests.
_FEWEST_POOLED_ROWS, _MOST_POOLED_ROWS = 1.0, 30.0
_INERTIA = 3.0  # a batch in which fewer events than this are expected moves a probability less than half way
_FRACTION = 0.2  # of a 0 and a 1 in each column, so that no cell is ever impossible
_LEAST_Z = 1.0  # a weight that is fewer standard errors above nothing is dropped. Sparse causes are faster.
_MICROSECONDS_PER_TASK = 2000


@dataclass(frozen=True)
class GroupedLearner:
    total_weight: float
    n_ones: float  # in an average row
    pack: Pack = as_cells
    n_draws: int = LANES

    def row_cost(self, mixture: Mixture) -> float:
        return row_cost(mixture, self.n_draws, self.n_ones)

    def stripe_rows(self, parameters: Mixture) -> int:
        return max(int(_MICROSECONDS_PER_TASK / self.row_cost(parameters)), parameters.n_columns // 12, 16)

    def expect(
        self, runner: Runner, source: RowSource, parameters: Mixture, batch: Batch | None = None, progress: float = 0.0
    ) -> Expectation:
        if batch is None:
            batch = next(one_pass(source.shape[0], None, 0, self.stripe_rows(parameters)))
        # All rows get the same draws at every step, so that the score shows when they have converged.
        sampler = Sampler.of(parameters, self.n_draws, self.n_ones, batch.seed * (batch.n_steps > 1))
        probes = np.maximum(parameters.components, self._probes(parameters)).astype(FLOAT)
        sums = runner.total(credit_block, source, batch, sampler.block_rows, self.pack, sampler, probes)
        weight, score, activity, need, by_code = sums
        n_causes, n_groups, n_columns = parameters.n_causes, parameters.n_groups, parameters.n_columns
        by_unit = np.concatenate([by_code.T[n_groups : n_groups + n_causes], by_code.T[:n_groups]])
        hits, others = np.ascontiguousarray(by_unit[:, :n_columns]), by_unit[:, n_columns:]
        if sampler.tables.is_max:
            trials = hits + others
        else:
            present = np.concatenate([activity[:, :-1].sum(axis=0), activity[:, -1]]).astype(FLOAT)
            trials = np.maximum(present[:, None] - others, hits)
        rows = max(weight, 1e-300)  # a batch may hold only rows of weight 0
        usefulness = (need + activity[:, -1] @ np.log1p(-parameters.prevalences)) / rows
        return Expectation(Statistics(float(weight), activity, hits, trials), score / rows, usefulness)

    def maximise(self, statistics: Statistics, previous: Mixture) -> Mixture:
        """Each probability is its hits over its trials, with pseudo-counts.

        Statistics from a part of the rows get the same part of the pseudo-counts.
        """
        weight, activity, hits, trials = statistics
        unit, n_causes = min(1.0, weight / self.total_weight), previous.n_causes
        sizes, active = activity[:, -1:], activity[:, :-1]

        def damped(new: np.ndarray, old: np.ndarray, n_rows: np.ndarray | float) -> np.ndarray:
            """Small batches would otherwise drive rare things to 0, from where they do not return."""
            if unit > 0.999:
                return new
            events = n_rows * old * (1 - old)
            return old + (new - old) * (unit + (1 - unit) * events / (events + _INERTIA))

        shares = (sizes[:, 0] + unit / 2) / (sizes.sum() + unit * len(sizes) / 2)
        shares = damped(shares, previous.shares, weight)
        pooled = (active.sum(axis=0) + unit / 2) / (sizes.sum() + unit)
        prevalences = (active + unit * _PREVALENCE_ROWS * pooled) / (sizes + unit * _PREVALENCE_ROWS)
        prevalences = possible(damped(prevalences, previous.prevalences, sizes))
        backgrounds = _pooled_backgrounds(hits[n_causes:], trials[n_causes:], unit)
        backgrounds = possible(damped(backgrounds, previous.backgrounds, sizes))
        mixture = Mixture(previous.components, prevalences, backgrounds, shares / shares.sum(), previous.rule)
        if n_causes == 0:
            return mixture
        hits, trials = hits[:n_causes], trials[:n_causes]
        components = hits / (trials + unit * _WEIGHT_ROWS * (0.3 if previous.rule == "max" else 1.0))
        components = damped(components, np.maximum(previous.components, self._probes(previous)), trials)
        floor, rate = self._noise(mixture)
        is_kept = components > floor + _least_excess(
            rate, mixture.priors[:, None] * self.total_weight + 1, previous.rule
        )
        return mixture._replace(components=np.where(is_kept, np.minimum(components, MAX_CHANCE), 0).astype(np.float64))

    def _noise(self, mixture: Mixture) -> tuple[np.ndarray | float, np.ndarray]:
        """The weight that changes nothing, and the rate of 1s against which a larger one must be told."""
        backgrounds = mixture.backgrounds
        if mixture.rule == "max":  # groups whose backgrounds are about as low as the lowest all count
            floor = np.where(backgrounds <= 1.5 * backgrounds.min(axis=0) + 0.01, backgrounds, 0).max(axis=0)
            return floor, floor
        return 0.0, mixture.shares @ backgrounds - np.expm1(-mixture.priors @ mixture.components) / 2

    def _probes(self, mixture: Mixture) -> np.ndarray | float:
        """Weights to credit in place of those that are 0, such that one step revives them if the rows call for it."""
        if mixture.n_causes == 0:
            return 0.0
        floor, rate = self._noise(mixture)
        if mixture.rule == "max":
            return floor
        least = _least_excess(rate, mixture.priors[:, None] * self.total_weight + 1, mixture.rule)
        return np.where(mixture.components > 0, 0, least * rate / (least + rate))


def _least_excess(rate: np.ndarray, n_rows: np.ndarray, rule: str) -> np.ndarray:
    variance = rate * (1 - rate) if rule == "max" else np.minimum(rate, 0.5)
    return _LEAST_Z * np.sqrt(variance / n_rows) + 0.25 / n_rows


def _pooled_backgrounds(hits: np.ndarray, trials: np.ndarray, unit: float) -> np.ndarray:
    """Each group's rates, shrunk toward the column's by a beta prior that is fitted by moments (empirical Bayes)."""
    all_trials = trials.sum(axis=0, dtype=np.float64) + 2 * unit * _FRACTION
    pooled = (hits.sum(axis=0, dtype=np.float64) + unit * _FRACTION) / all_trials
    if len(hits) == 1:
        return pooled[None]
    scatter = (np.square(hits - trials * pooled) / (trials + unit)).sum(axis=0) / (pooled * (1 - pooled))
    correlation = (scatter - unit * (len(hits) - 1)) / (all_trials - np.square(trials).sum(axis=0) / all_trials)
    rows = unit * np.clip(1 / np.maximum(correlation, 1e-9) - 1, _FEWEST_POOLED_ROWS, _MOST_POOLED_ROWS)
    return (hits + rows * pooled) / (trials + rows)
