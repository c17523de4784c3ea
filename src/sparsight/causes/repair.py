"""Escaping local optima on a sample: add causes where cells are unexplained, then drop as many of the least useful."""

from dataclasses import dataclass

import numpy as np

from sparsight.causes.em import Expectation, expect, maximise
from sparsight.causes.inference import Describer, Method, describe_block
from sparsight.causes.start import Seeder, extended
from sparsight.causes.tables import Parameters
from sparsight.runner import Runner

_BUDGET = 2e6  # in the microseconds of `Method.row_cost`
_PATIENCE, _REAL_GAIN = 4, 2e-3  # stop after this many repairs in a row gain less than this share
_FIRST_STEPS, _GROWN_STEPS, _PRUNED_STEPS = 6, 4, 3  # of EM
_EXTRA_SHARE, _MIN_EXTRA = 0.25, 3  # the causes added in a repair
_ALIKE = 0.6  # the similarity above which a cause can stand in for another


@dataclass
class Repairer:
    runner: Runner
    seeder: Seeder
    total_weight: float
    method: Method

    def improve(self, parameters: Parameters) -> Parameters:
        """Try repairs, keeping those that raise the sample's bound, until several fail or the budget is spent."""
        n_causes, n_columns = parameters.components.shape
        n_extra = max(_MIN_EXTRA, int(n_causes * _EXTRA_SHARE))
        step_cost = self.seeder.sample.shape[0] * self.method.row_cost(n_causes + n_extra, n_columns)
        parameters, best = self._settle(parameters, _FIRST_STEPS)
        failures = 0
        repair_cost = step_cost * (_GROWN_STEPS + _PRUNED_STEPS + 3)
        for _ in range(max(1, int(_BUDGET / repair_cost))):
            proposal, expectation = self._settle(self._grow(parameters, n_extra), _GROWN_STEPS)
            for target in (n_causes + n_extra // 2, n_causes):
                proposal = _prune(proposal, expectation.usefulness, target)
                proposal, expectation = self._settle(proposal, _PRUNED_STEPS if target == n_causes else 1)
            failures = 0 if expectation.bound > best.bound + _REAL_GAIN * abs(best.bound) else failures + 1
            if expectation.bound > best.bound:
                parameters, best = proposal, expectation
            else:
                parameters, best = self._settle(parameters, 1)
            if failures == _PATIENCE:
                break
        return parameters

    def _settle(self, parameters: Parameters, n_steps: int) -> tuple[Parameters, Expectation]:
        """The parameters after some steps of EM, and the last step's expectation."""
        for _ in range(n_steps):
            expectation = expect(self.runner, self.seeder.sample, parameters, self.method)
            parameters = maximise(expectation.statistics, self.total_weight)
        return parameters, expectation

    def _grow(self, parameters: Parameters, n_extra: int) -> Parameters:
        sample, block_rows = self.seeder.sample, self.method.block_rows(*parameters.components.shape)
        describer = Describer.of(parameters, self.method)
        blocks = list(self.runner.each(describe_block, sample, block_rows, describer, "listed"))
        is_one = sample.listed()[1] < sample.n_columns
        unexplained = 1 - np.concatenate([block.predictions for block in blocks])[is_one]
        seeds = self.seeder.from_causes(n_extra // 2, np.concatenate([block.chances for block in blocks]))
        return extended(parameters, seeds + self.seeder.from_cells(n_extra - len(seeds), unexplained))


def _prune(parameters: Parameters, usefulness: np.ndarray, n_kept: int) -> Parameters:
    """Drop the least useful causes. Each of two duplicates looks useless, so dropping one protects the other."""
    similarity = similarities(parameters, parameters)
    usefulness, priors = usefulness.copy(), parameters.priors.copy()
    is_kept = np.ones(len(priors), bool)
    for _ in range(len(priors) - n_kept):
        dropped = np.where(is_kept, usefulness, np.inf).argmin()
        is_kept[dropped] = False
        heir = np.where(is_kept, similarity[dropped], -1).argmax()
        if similarity[dropped, heir] > _ALIKE:
            usefulness[heir] += 1e6  # finite, as there may be no others left to drop
            priors[heir] += priors[dropped] * (1 - priors[heir]) * similarity[dropped, heir] ** 2
    return Parameters(parameters.components[is_kept], priors[is_kept], parameters.background)


def similarities(first: Parameters, second: Parameters) -> np.ndarray:
    """The cosine between each pair of causes' excesses over the background; 0 for a cause that has none."""
    excesses = (np.maximum(model.components - model.background, 0) for model in (first, second))
    left, right = (excess / np.maximum(np.linalg.norm(excess, axis=1, keepdims=True), 1e-30) for excess in excesses)
    return left @ right.T
