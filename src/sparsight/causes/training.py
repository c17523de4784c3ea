"""The training loop of every model of causes: stepwise EM whose memory grows whenever the score stops rising."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from sparsight._core.compute.rows import Batch, RowSource, one_pass
from sparsight._core.compute.runner import Runner
from sparsight._core.progress import task
from sparsight.causes.cells import Cells

Learned = TypeVar("Learned")

_STEPS_PER_REVIEW = 32
_FULL_BATCH_LAG = 4  # a single step may dip, as winners change
_FIRST_MEMORY, _MEMORY_GROWTH, _LONGEST_MEMORY = 1.5, 4, 24  # in batches
_AVERAGING_FROM = 0.8  # of the steps allowed
_STREAM_SHARE, _LEAST_STREAM_SPAN = 0.1, 512  # of the rows seen, and in rows


class Statistics(NamedTuple):
    """Weighted sums over the rows seen, from which the M-step follows. The backgrounds come after the causes."""

    weight: float
    activity: np.ndarray  # of P(on): (causes,), or with groups (groups, causes + 1), where the last is of P(group)
    hits: np.ndarray  # (causes + groups, columns) of the credit for cells that are 1
    trials: np.ndarray  # (causes + groups, columns) of the credit for cells that are observed

    def followed_by(self, newer: Self, keep: float) -> Self:
        """Stepwise EM's running sums: a share `keep` of these, and all of the newer ones."""
        pairs: Iterable[tuple[Any, Any]] = zip(self, newer, strict=True)
        return type(self)(*(keep * old + new for old, new in pairs)) if keep else newer


class Expectation(NamedTuple):
    statistics: Statistics
    bound: float  # per row
    usefulness: np.ndarray  # (causes,): the nats per row that would be lost without each


class Learner(Protocol[Learned]):
    """The two steps of EM for one kind of model."""

    def stripe_rows(self, parameters: Learned) -> int:
        """The fewest rows that are worth a task."""

    def expect(
        self, runner: Runner, source: RowSource, parameters: Learned, batch: Batch | None, progress: float
    ) -> Expectation:
        """The E-step over a batch or all rows, at a `progress` from 0 to 1 through the steps allowed."""

    def maximise(self, statistics: Statistics, previous: Learned) -> Learned: ...


class Schedule(NamedTuple):
    batch_size: int | None
    max_iter: int
    tol: float  # 0 makes every pass


@dataclass
class TrainingState(Generic[Learned]):
    """All that the rest of a fit depends on."""

    seed: int
    parameters: Learned
    statistics: Statistics | None = None
    step: int = 0
    memory: float = 1  # how many batches the running statistics span
    is_level: bool = False  # the score has stopped rising at the longest memory
    history: list[float] = field(default_factory=list)

    @classmethod
    def restored(cls, saved: dict[str, Any], kind: type[Learned]) -> Self:
        parts: dict[str, Any] = {
            "parameters": kind(*saved["parameters"]),
            "statistics": Statistics(*saved["statistics"]),
        }
        return cls(**saved | parts)


@dataclass
class StepwiseEM(Generic[Learned]):
    """Its methods advance the `TrainingState` that they are given, which is what a checkpoint holds."""

    runner: Runner
    source: RowSource
    learner: Learner[Learned]
    schedule: Schedule

    def run(self, state: TrainingState[Learned], monitor: Cells, on_step: Callable[[], None] = lambda: None) -> int:
        """Train until the score of the `monitor` rows is level. Returns the number of passes begun.

        `on_step` is called wherever the loop could resume.
        """
        per_pass = next(self._batches(state, 0)).n_steps
        last_step, may_stop = per_pass * self.schedule.max_iter, self.schedule.tol > 0
        with task("Learning causes", None if may_stop else last_step - state.step) as advance:
            while True:
                n_pass, done = divmod(state.step, per_pass)
                for batch in islice(self._batches(state, n_pass), done, None):
                    self._step(state, batch, monitor, last_step)
                    # Every row is read at least once, and so checked.
                    if state.step == last_step or (may_stop and state.is_level and state.step >= per_pass):
                        return n_pass + 1
                    if state.statistics is not None:
                        on_step()
                    advance(1)

    def continue_stream(self, state: TrainingState[Learned], weight_seen: float) -> None:
        """One pass over rows that will not come again. The statistics span a fixed share of all that was seen."""
        total, weight = 0.0, 0.0
        for batch in self._batches(state, 0):
            fresh, bound, _ = self.learner.expect(self.runner, self.source, state.parameters, batch, 1.0)
            total, weight = total + bound * fresh.weight, weight + fresh.weight
            span = max(_LEAST_STREAM_SPAN, _STREAM_SHARE * (weight_seen + weight))
            self._absorb(state, fresh, span / (span + fresh.weight))
        state.history.append(total / weight)

    def _batches(self, state: TrainingState[Learned], n_pass: int) -> Iterator[Batch]:
        least = self.learner.stripe_rows(state.parameters)
        return one_pass(self.source.shape[0], self.schedule.batch_size, state.seed + n_pass, least)

    def _absorb(self, state: TrainingState[Learned], fresh: Statistics, keep: float) -> None:
        """Fade the running statistics to the share `keep`, add a batch's, and take the M-step."""
        state.step += 1
        if fresh.weight > 0:
            state.statistics = fresh if state.statistics is None else state.statistics.followed_by(fresh, keep)
            state.parameters = self.learner.maximise(state.statistics, state.parameters)

    def _step(self, state: TrainingState[Learned], batch: Batch, monitor: Cells, last_step: int) -> None:
        if state.is_level or state.step >= _AVERAGING_FROM * last_step:
            state.memory += 1  # a plain average from here on, which removes the noise of the batches
        state.memory = min(max(state.memory, _FIRST_MEMORY), batch.n_steps)
        progress = state.step / max(last_step - 1, 1)
        fresh, bound, _ = self.learner.expect(self.runner, self.source, state.parameters, batch, progress)
        self._absorb(state, fresh, 1 - 1 / state.memory)

        if batch.n_steps == 1:
            lag, steps_apart = _FULL_BATCH_LAG, _FULL_BATCH_LAG
        elif state.step % _STEPS_PER_REVIEW == 0 or state.step == last_step:
            lag, steps_apart = 1, _STEPS_PER_REVIEW
            bound = self.learner.expect(self.runner, monitor, state.parameters, None, progress).bound
        else:
            return
        state.history.append(bound)
        enough = self.schedule.tol * steps_apart * abs(bound)
        if len(state.history) > lag and bound - state.history[-1 - lag] <= enough:
            state.is_level = state.memory >= min(batch.n_steps, _LONGEST_MEMORY)
            state.memory = min(state.memory * _MEMORY_GROWTH, batch.n_steps)
