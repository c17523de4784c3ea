"""Starting a fit, several times over if asked, and running such whole jobs side by side."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sparsight._core.compute.runner import Result, Runner
from sparsight._core.progress import collect, task
from sparsight.causes.cells import Cells
from sparsight.causes.em import expect
from sparsight.causes.inference import Method
from sparsight.causes.repair import Repairer
from sparsight.causes.start import Seeder
from sparsight.causes.tables import Parameters


class _JobRunner(Runner):
    """Runs a job's own blocks in turn. Ctrl-C reaches only the main thread, so it checks between them for a flag."""

    def __init__(self) -> None:
        super().__init__(n_jobs=1)
        self.is_cancelled = False

    def map(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        for item in items:
            if self.is_cancelled:
                raise CancelledError
            yield work(item)


def run_jobs(runner: Runner, job: Callable[[Runner, Any], Result], items: Sequence[Any], label: str) -> list[Result]:
    """`job(runner, item)` for each item, with one worker each. A single job gets all the workers."""
    if len(items) == 1:
        with task(label):
            return [job(runner, items[0])]
    inner = _JobRunner()
    try:
        return collect(label, runner.spread(partial(job, inner), items), len(items))
    finally:
        inner.is_cancelled = True


@dataclass(frozen=True)
class Starter:
    """Finds the parameters that training on all rows starts from, using only a sample of them."""

    sample: Cells
    total_weight: float
    method: Method
    n_causes: int
    kind: str
    repair: bool

    def best_of(self, runner: Runner, n_starts: int, seed: int) -> Parameters:
        starts = run_jobs(runner, self._start, range(seed, seed + n_starts), "Finding causes to start from")
        if n_starts == 1:
            return starts[0]
        return max(starts, key=lambda start: expect(runner, self.sample, start, self.method).bound)

    def pruned(self, runner: Runner, trained: Parameters) -> Parameters:
        """Start from a trained model that has as many causes or more."""
        if len(trained.priors) == self.n_causes:
            return trained
        expectation = expect(runner, self.sample, trained, self.method)
        return self._repairer(runner).shrink(trained, expectation, self.n_causes)[0]

    def _repairer(self, runner: Runner) -> Repairer:
        return Repairer(runner, self.sample, self.total_weight, self.method)

    def _start(self, runner: Runner, seed: int) -> Parameters:
        seeder = Seeder(self.sample, np.random.default_rng(seed))
        parameters = seeder.start(self.kind, self.n_causes)
        return self._repairer(runner).improve(parameters, seeder) if self.repair else parameters
