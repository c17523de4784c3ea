"""Whole fits of the paper's model: the start, the training, and the refits that test a model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Cells
from sparsight.causes.inputs import TrainingRows
from sparsight.causes.jobs import run_jobs
from sparsight.causes.mixture import Mixture
from sparsight.causes.training import Schedule, Statistics, StepwiseEM, TrainingState
from sparsight.causes.truncated.em import TruncatedLearner, expect
from sparsight.causes.truncated.inference import TruncatedInference, Truncation
from sparsight.causes.truncated.repair import Repairer
from sparsight.causes.truncated.seeding import Seeder
from sparsight.causes.truncated.tables import Parameters

_BATCH_ROWS, _ROWS_PER_CAUSE, _MICROSECONDS_PER_BATCH = 512, 32, 22_000
_REFIT_TOL = 2e-5
MAX_RHO = 40  # the least weight to this power must not underflow


def rho_range(rho: Any) -> tuple[float, float]:
    """The first and the last rho of a fit."""
    if rho is None:
        return np.inf, np.inf
    ends = np.array([rho, rho] if np.isscalar(rho) else rho)
    is_valid = ends.shape == (2,) and ends.dtype.kind in "iuf" and ends.min() >= 1 and ends.max() <= MAX_RHO
    require(is_valid, f"rho must be None, or one or two numbers from 1 to {MAX_RHO}.")
    return float(ends[0]), float(ends[1])


def as_mixture(parameters: Parameters) -> Mixture:
    return Mixture(parameters.components, parameters.priors[None], parameters.background[None], np.ones(1), "max")


def as_parameters(mixture: Mixture) -> Parameters:
    return Parameters(mixture.components, mixture.prevalences[0], mixture.backgrounds[0])


def most_prevalent_first(parameters: Parameters, statistics: Statistics) -> tuple[Parameters, Statistics]:
    (components, priors, background), (weight, activity, hits, trials) = parameters, statistics
    order = np.argsort(-priors, kind="stable")
    with_background = np.append(order, len(order))
    return (
        Parameters(components[order], priors[order], background),
        Statistics(weight, activity[order], hits[with_background], trials[with_background]),
    )


@dataclass(frozen=True)
class TruncatedFitter:
    """The settings of a `BinaryMaximalCauses`, and the fits that they make. It is also a `Fitter`."""

    n_causes: int
    truncation: Truncation
    init: str
    repair: bool
    n_init: int
    rho: tuple[float, float]
    smoothing: bool
    batch_size: int | str | None
    max_iter: int
    tol: float

    @classmethod
    def of(cls, settings: dict[str, Any], truncation: Truncation) -> "TruncatedFitter":
        """From the estimator's `get_params`."""
        same = {
            name: settings[name] for name in ("init", "repair", "n_init", "smoothing", "batch_size", "max_iter", "tol")
        }
        return cls(settings["n_components"], truncation, rho=rho_range(settings["rho"]), **same)

    def start(self, runner: Runner, rows: TrainingRows, seed: int, trained: Parameters | None = None) -> Parameters:
        """What training on all rows starts from, found on a sample; or pruned from a `trained` model."""
        if trained is not None:
            if len(trained.priors) == self.n_causes:
                return trained
            expectation = expect(runner, rows.sample, trained, self.truncation)
            return self._repairer(runner, rows.sample, rows.weight).shrink(trained, expectation, self.n_causes)[0]
        items = [(rows.sample, rows.weight, start) for start in range(seed, seed + self.n_init)]
        starts = run_jobs(runner, self._one_start, items, "Finding causes to start from")
        if self.n_init == 1:
            return starts[0]
        return max(starts, key=lambda start: expect(runner, rows.sample, start, self.truncation).bound)

    def trainer(self, runner: Runner, rows: TrainingRows, weight_seen: float = 0.0) -> StepwiseEM[Parameters]:
        batch_size = self._usual_batch_size(rows) if isinstance(self.batch_size, str) else self.batch_size
        learner = TruncatedLearner(self.truncation, weight_seen + rows.weight, *self.rho, self.smoothing)
        is_annealed = self.rho[0] != self.rho[1]
        return StepwiseEM(
            runner, rows.source, learner, Schedule(batch_size, self.max_iter, 0 if is_annealed else self.tol)
        )

    def fit(self, runner: Runner, rows: TrainingRows, seed: int, trained: Parameters | None = None) -> Parameters:
        state = TrainingState(seed, self.start(runner, rows, seed, trained))
        self.trainer(runner, rows).run(state, rows.monitor)
        return state.parameters

    def row_cost(self, mixture: Mixture) -> float:
        return self.truncation.row_cost(mixture.n_causes, mixture.n_columns)

    def inference(self, mixture: Mixture) -> TruncatedInference:
        if mixture.n_causes == 0:  # the kernels need a cause, so they get one that does nothing
            mixture = mixture._replace(components=mixture.backgrounds, prevalences=np.full((1, 1), 0.5))
        return TruncatedInference.of(as_parameters(mixture), self.truncation)

    def from_scratch(self, runner: Runner, rows: Cells, like: Mixture, seed: int) -> Mixture:
        return as_mixture(self._resized(like).fit(runner, TrainingRows.in_memory(runner, rows), seed))

    def settled(self, runner: Runner, rows: Cells, mixture: Mixture, most_passes: int) -> Mixture:
        if mixture.n_causes == 0:
            return mixture
        fitter = replace(self._resized(mixture), rho=(np.inf, np.inf), max_iter=most_passes, tol=_REFIT_TOL)
        return as_mixture(fitter.fit(runner, TrainingRows.in_memory(runner, rows), 0, as_parameters(mixture)))

    def challenged(self, runner: Runner, rows: Cells, mixture: Mixture, seed: int) -> Mixture:
        seeder = Seeder(rows, np.random.default_rng(seed))
        return as_mixture(self._repairer(runner, rows, rows.weights.sum()).propose(as_parameters(mixture), seeder)[0])

    def _resized(self, like: Mixture) -> "TruncatedFitter":
        return replace(self, n_causes=like.n_causes)

    def _usual_batch_size(self, rows: TrainingRows) -> int | None:
        """All rows if they are few. Otherwise enough for rare causes to show up, where rows are cheap, and enough
        that the M-step, which visits every column, takes little of the time."""
        n_columns = rows.source.shape[1]
        affordable = int(_MICROSECONDS_PER_BATCH / self.truncation.row_cost(self.n_causes, n_columns))
        size = max(_BATCH_ROWS, min(_ROWS_PER_CAUSE * self.n_causes, affordable), n_columns // 4)
        return None if rows.source is rows.sample else size

    def _repairer(self, runner: Runner, sample: Cells, total_weight: float) -> Repairer:
        return Repairer(runner, sample, total_weight, self.truncation)

    def _one_start(self, runner: Runner, item: tuple[Cells, float, int]) -> Parameters:
        sample, total_weight, seed = item
        seeder = Seeder(sample, np.random.default_rng(seed))
        parameters = seeder.start(self.init, self.n_causes)
        return self._repairer(runner, sample, total_weight).improve(parameters, seeder) if self.repair else parameters
