"""The training loop: stepwise EM whose memory grows whenever the bound stops rising."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

import numpy as np

from sparsight._core.compute.rows import Batch, RowSource, one_pass
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight._core.progress import task
from sparsight.causes.cells import Cells
from sparsight.causes.em import Statistics, expect, maximise, stripe_rows
from sparsight.causes.inference import Method
from sparsight.causes.tables import Parameters

_STEPS_PER_REVIEW = 32
_FULL_BATCH_LAG = 4  # a single step may dip, as winners change
_FIRST_MEMORY, _MEMORY_GROWTH, _LONGEST_MEMORY = 1.5, 4, 24  # in batches
_AVERAGING_FROM = 0.8  # of the steps allowed
_STREAM_SHARE, _LEAST_STREAM_SPAN = 0.1, 512  # of the rows seen, and in rows


@dataclass(frozen=True)
class Schedule:
    batch_size: int | None
    max_iter: int
    tol: float
    first_rho: float
    last_rho: float

    def rho_at(self, progress: float) -> float:
        if self.first_rho == self.last_rho:
            return self.first_rho
        return self.first_rho * (self.last_rho / self.first_rho) ** progress


@dataclass
class State:
    """All that the rest of a fit depends on."""

    seed: int
    parameters: Parameters
    statistics: Statistics | None = None
    step: int = 0
    memory: float = 1  # how many batches the running statistics span
    is_level: bool = False  # the bound has stopped rising at the longest memory
    history: list[float] = field(default_factory=list)

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        saved["parameters"], saved["statistics"] = Parameters(*saved["parameters"]), Statistics(*saved["statistics"])
        return cls(**saved)

    def absorb(self, fresh: Statistics, keep: float, total_weight: float, rho: float) -> None:
        """Fade the running statistics to the share `keep`, add a batch's, and take the M-step."""
        self.step += 1
        if fresh.weight > 0:
            self.statistics = fresh if self.statistics is None else self.statistics.followed_by(fresh, keep)
            self.parameters = maximise(self.statistics, total_weight, is_hard=bool(np.isinf(rho)))

    def sort_causes(self) -> None:
        """Put the most prevalent cause first."""
        assert self.statistics is not None
        components, priors, background = self.parameters
        weight, activity, hits, trials = self.statistics
        order = np.argsort(-priors, kind="stable")
        with_background = np.append(order, len(order))
        self.parameters = Parameters(components[order], priors[order], background)
        self.statistics = Statistics(weight, activity[order], hits[with_background], trials[with_background])


@dataclass
class Trainer:
    runner: Runner
    source: RowSource
    total_weight: float
    method: Method
    schedule: Schedule

    def run(self, state: State, monitor: Cells, checkpoint: Checkpoint) -> int:
        """Train until the bound on the `monitor` rows is level. Returns the number of passes begun."""
        per_pass = next(self._batches(state, 0)).n_steps
        last_step = per_pass * self.schedule.max_iter
        may_stop = self.schedule.tol > 0 and self.schedule.first_rho == self.schedule.last_rho
        with task("Learning causes", None if may_stop else last_step - state.step) as advance:
            while True:
                n_pass, done = divmod(state.step, per_pass)
                for batch in islice(self._batches(state, n_pass), done, None):
                    self._step(state, batch, monitor, last_step)
                    # Every row is read at least once, and so checked.
                    if state.step == last_step or (may_stop and state.is_level and state.step >= per_pass):
                        return n_pass + 1
                    if state.statistics is not None:
                        checkpoint.offer(lambda: vars(state))
                    advance(1)

    def continue_stream(self, state: State, weight_seen: float) -> None:
        """One pass over rows that will not come again. The statistics span a fixed share of all that was seen."""
        total, weight, rho = 0.0, 0.0, self.schedule.last_rho
        for batch in self._batches(state, 0):
            fresh, bound, _ = expect(self.runner, self.source, state.parameters, self.method, batch, rho)
            total, weight = total + bound * fresh.weight, weight + fresh.weight
            span = max(_LEAST_STREAM_SPAN, _STREAM_SHARE * (weight_seen + weight))
            state.absorb(fresh, span / (span + fresh.weight), weight_seen + self.total_weight, rho)
        state.history.append(total / weight)

    def _batches(self, state: State, n_pass: int) -> Iterator[Batch]:
        least = stripe_rows(self.method, *state.parameters.components.shape)
        return one_pass(self.source.shape[0], self.schedule.batch_size, state.seed + n_pass, least)

    def _step(self, state: State, batch: Batch, monitor: Cells, last_step: int) -> None:
        if state.is_level or state.step >= _AVERAGING_FROM * last_step:
            state.memory += 1  # a plain average from here on, which removes the noise of the batches
        state.memory = min(max(state.memory, _FIRST_MEMORY), batch.n_steps)
        rho = self.schedule.rho_at(state.step / max(last_step - 1, 1))
        fresh, bound, _ = expect(self.runner, self.source, state.parameters, self.method, batch, rho)
        state.absorb(fresh, 1 - 1 / state.memory, self.total_weight, rho)

        if batch.n_steps == 1:
            lag, steps_apart = _FULL_BATCH_LAG, _FULL_BATCH_LAG
        elif state.step % _STEPS_PER_REVIEW == 0 or state.step == last_step:
            lag, steps_apart = 1, _STEPS_PER_REVIEW
            bound = expect(self.runner, monitor, state.parameters, self.method).bound
        else:
            return
        state.history.append(bound)
        enough = self.schedule.tol * steps_apart * abs(bound)
        if len(state.history) > lag and bound - state.history[-1 - lag] <= enough:
            state.is_level = state.memory >= min(batch.n_steps, _LONGEST_MEMORY)
            state.memory = min(state.memory * _MEMORY_GROWTH, batch.n_steps)
