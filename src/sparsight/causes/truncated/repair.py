"""Escaping local optima on a sample: add causes where cells are unexplained, then drop as many of the least useful."""

from dataclasses import dataclass

from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Cells
from sparsight.causes.results import Posterior
from sparsight.causes.training import Expectation
from sparsight.causes.truncated.em import expect, maximise
from sparsight.causes.truncated.inference import TruncatedInference, Truncation
from sparsight.causes.truncated.pruning import prune
from sparsight.causes.truncated.seeding import Seeder, extended
from sparsight.causes.truncated.tables import Parameters

_BUDGET = 2e6  # in the microseconds of `Truncation.row_cost`
_PATIENCE, _REAL_GAIN = 4, 2e-3  # stop after this many repairs in a row gain less than this share
_FIRST_STEPS, _GROWN_STEPS, _PRUNED_STEPS = 6, 4, 3  # of EM
_EXTRA_SHARE, _MIN_EXTRA = 0.25, 3  # the causes added in a repair


def _n_extra(n_causes: int) -> int:
    return max(_MIN_EXTRA, int(n_causes * _EXTRA_SHARE))


@dataclass
class Repairer:
    runner: Runner
    sample: Cells
    total_weight: float
    truncation: Truncation

    def improve(self, parameters: Parameters, seeder: Seeder) -> Parameters:
        """Try repairs, keeping those that raise the sample's bound, until several fail or the budget is spent."""
        n_causes, n_columns = parameters.components.shape
        step_cost = self.sample.shape[0] * self.truncation.row_cost(n_causes + _n_extra(n_causes), n_columns)
        parameters, best = self._settle(parameters, _FIRST_STEPS)
        failures = 0
        repair_cost = step_cost * (_GROWN_STEPS + _PRUNED_STEPS + 3)
        for _ in range(max(1, int(_BUDGET / repair_cost))):
            proposal, expectation = self.propose(parameters, seeder)
            failures = 0 if expectation.bound > best.bound + _REAL_GAIN * abs(best.bound) else failures + 1
            if expectation.bound > best.bound:
                parameters, best = proposal, expectation
            else:
                parameters, best = self._settle(parameters, 1)
            if failures == _PATIENCE:
                break
        return parameters

    def propose(self, parameters: Parameters, seeder: Seeder) -> tuple[Parameters, Expectation]:
        """One repair."""
        n_causes = len(parameters.priors)
        return self.shrink(*self._settle(self._grow(parameters, _n_extra(n_causes), seeder), _GROWN_STEPS), n_causes)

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
            expectation = expect(self.runner, self.sample, parameters, self.truncation)
            parameters = maximise(expectation.statistics, self.total_weight)
        return parameters, expectation

    def _grow(self, parameters: Parameters, n_extra: int, seeder: Seeder) -> Parameters:
        sample, inference = self.sample, TruncatedInference.of(parameters, self.truncation)
        posterior = Posterior.joined(sample, self.runner.each(inference.infer, sample, inference.block_rows, "listed"))
        unexplained = 1 - posterior.predictions[sample.listed()[1] < sample.n_columns]
        seeds = seeder.from_causes(n_extra // 3, posterior.causes)
        seeds += seeder.from_pairs((n_extra + 2) // 3, unexplained)
        return extended(parameters, seeds + seeder.from_cells(n_extra - len(seeds), unexplained))
