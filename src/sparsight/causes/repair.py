"""Escaping local optima on a sample: add causes where cells are unexplained, then drop as many of the least useful."""

from dataclasses import dataclass

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Cells
from sparsight.causes.em import Expectation, expect, maximise
from sparsight.causes.inference import Describer, Method, describe_block
from sparsight.causes.pruning import prune
from sparsight.causes.start import Seeder, extended
from sparsight.causes.tables import Parameters

_BUDGET = 2e6  # in the microseconds of `Method.row_cost`
_PATIENCE, _REAL_GAIN = 4, 2e-3  # stop after this many repairs in a row gain less than this share
_FIRST_STEPS, _GROWN_STEPS, _PRUNED_STEPS = 6, 4, 3  # of EM
_EXTRA_SHARE, _MIN_EXTRA = 0.25, 3  # the causes added in a repair


@dataclass
class Repairer:
    runner: Runner
    sample: Cells
    total_weight: float
    method: Method

    def improve(self, parameters: Parameters, seeder: Seeder) -> Parameters:
        """Try repairs, keeping those that raise the sample's bound, until several fail or the budget is spent."""
        n_causes, n_columns = parameters.components.shape
        n_extra = max(_MIN_EXTRA, int(n_causes * _EXTRA_SHARE))
        step_cost = self.sample.shape[0] * self.method.row_cost(n_causes + n_extra, n_columns)
        parameters, best = self._settle(parameters, _FIRST_STEPS)
        failures = 0
        repair_cost = step_cost * (_GROWN_STEPS + _PRUNED_STEPS + 3)
        for _ in range(max(1, int(_BUDGET / repair_cost))):
            proposal, expectation = self._settle(self._grow(parameters, n_extra, seeder), _GROWN_STEPS)
            proposal, expectation = self.shrink(proposal, expectation, n_causes)
            failures = 0 if expectation.bound > best.bound + _REAL_GAIN * abs(best.bound) else failures + 1
            if expectation.bound > best.bound:
                parameters, best = proposal, expectation
            else:
                parameters, best = self._settle(parameters, 1)
            if failures == _PATIENCE:
                break
        return parameters

    def shrink(self, parameters: Parameters, expectation: Expectation, n_causes: int) -> tuple[Parameters, Expectation]:
        """Drop causes in rounds, since each one dropped changes how useful the others are."""
        target = (len(parameters.priors) + n_causes) // 2
        while len(parameters.priors) > n_causes:
            parameters, target = prune(parameters, expectation.usefulness, target), n_causes
            n_steps = 1 if len(parameters.priors) > n_causes else _PRUNED_STEPS
            parameters, expectation = self._settle(parameters, n_steps)
        return parameters, expectation

    def _settle(self, parameters: Parameters, n_steps: int) -> tuple[Parameters, Expectation]:
        """The parameters after some steps of EM, and the last step's expectation."""
        for _ in range(n_steps):
            expectation = expect(self.runner, self.sample, parameters, self.method)
            parameters = maximise(expectation.statistics, self.total_weight)
        return parameters, expectation

    def _grow(self, parameters: Parameters, n_extra: int, seeder: Seeder) -> Parameters:
        sample, block_rows = self.sample, self.method.block_rows(*parameters.components.shape)
        describer = Describer.of(parameters, self.method)
        blocks = list(self.runner.each(describe_block, sample, block_rows, describer, "listed"))
        is_one = sample.listed()[1] < sample.n_columns
        unexplained = 1 - np.concatenate([block.predictions for block in blocks])[is_one]
        seeds = seeder.from_causes(n_extra // 3, np.concatenate([block.chances for block in blocks]))
        seeds += seeder.from_pairs((n_extra + 2) // 3, unexplained)
        return extended(parameters, seeds + seeder.from_cells(n_extra - len(seeds), unexplained))
