"""Fits of groups and causes to rows in memory, each of which starts from a model of another size."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from sparsight._core.compute.rows import spread_rows
from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Cells
from sparsight.causes.grouped.em import GroupedLearner
from sparsight.causes.grouped.inference import Sampler, row_cost
from sparsight.causes.grouped.resizing import Resizer, with_rule
from sparsight.causes.grouped.workspace import LANES
from sparsight.causes.mixture import Mixture, Rule, independent
from sparsight.causes.removal import fewer_groups
from sparsight.causes.training import Schedule, StepwiseEM, TrainingState

Axis = Literal["n_causes", "n_groups"]

_SAMPLE_ROWS, _MONITOR_ROWS = 4096, 512
_SCORING_DRAWS = 64
_FIT_MICROSECONDS, _FEWEST_PASSES, _MOST_PASSES = 300_000, 5, 60
_TOL = 5e-5
_WHOLE_STEP_MICROSECONDS, _FEWEST_BATCH_ROWS, _BATCH_ROWS = 12_000, 256, 1024
_SHORT_SHARE = 0.25  # of the passes, between two changes of size


class Shape(NamedTuple):
    n_causes: int
    n_groups: int
    rule: Rule

    @classmethod
    def of(cls, mixture: Mixture) -> "Shape":
        return cls(mixture.n_causes, mixture.n_groups, mixture.rule)

    def with_size(self, axis: Axis, size: int) -> "Shape":
        return self._replace(n_causes=size) if axis == "n_causes" else self._replace(n_groups=size)

    def with_spares(self) -> "Shape":
        """A model with some to spare seldom misses a cause or a group."""
        spare_causes, spare_groups = max(2, self.n_causes // 4), max(2, self.n_groups // 4)
        return Shape(
            self.n_causes + spare_causes * (self.n_causes > 0),
            self.n_groups + spare_groups * (self.n_groups > 1),
            self.rule,
        )


@dataclass(frozen=True)
class GroupedFitter:
    """A `Fitter`."""

    n_ones: float  # in an average row

    @classmethod
    def of(cls, rows: Cells) -> "GroupedFitter":
        row_numbers, codes = rows.listed()
        return cls(float(rows.weights[row_numbers] @ (codes < rows.n_columns) / rows.weights.sum()))

    def row_cost(self, mixture: Mixture) -> float:
        return row_cost(mixture, LANES, self.n_ones)

    def inference(self, mixture: Mixture) -> Sampler:
        return Sampler.of(mixture, _SCORING_DRAWS, self.n_ones)

    def batch_size(self, mixture: Mixture, n_rows: int) -> int | None:
        """All rows where they are few and cheap."""
        if n_rows <= 4 * _BATCH_ROWS and n_rows * self.row_cost(mixture) <= _WHOLE_STEP_MICROSECONDS:
            return None
        return max(int(np.clip(n_rows // 8, _FEWEST_BATCH_ROWS, _BATCH_ROWS)), mixture.n_columns // 4)

    def settled(self, runner: Runner, rows: Cells, mixture: Mixture, most_passes: int) -> Mixture:
        n_rows, state = rows.shape[0], TrainingState(mixture.n_causes + mixture.n_groups, mixture)
        schedule = Schedule(self.batch_size(mixture, n_rows), most_passes, _TOL)
        StepwiseEM(runner, rows, self._learner(rows), schedule).run(state, rows[spread_rows(n_rows, _MONITOR_ROWS, 0)])
        return state.parameters

    def from_scratch(self, runner: Runner, rows: Cells, like: Mixture, seed: int) -> Mixture:
        return self.resized(
            runner, rows, independent(rows, like.rule), [Shape.of(like).with_spares(), Shape.of(like)], seed
        )

    def challenged(self, runner: Runner, rows: Cells, mixture: Mixture, seed: int) -> Mixture:
        return self.resized(runner, rows, mixture, [Shape.of(mixture).with_spares(), Shape.of(mixture)], seed)

    def resized(self, runner: Runner, rows: Cells, mixture: Mixture, shapes: list[Shape], seed: int) -> Mixture:
        """Trained at each of these shapes in turn."""
        sample = rows[spread_rows(rows.shape[0], _SAMPLE_ROWS, seed)]
        resizer = Resizer(runner, sample, self._learner(rows), np.random.default_rng(seed))
        for shape in shapes:
            mixture = _one_change(resizer, with_rule(mixture, shape.rule), shape)
            while Shape.of(mixture) != shape:
                mixture = self.settled(runner, rows, mixture, int(self.passes(rows, mixture) * _SHORT_SHARE))
                mixture = _one_change(resizer, mixture, shape)
            mixture = self.settled(runner, rows, mixture, self.passes(rows, mixture))
        return mixture

    def passes(self, rows: Cells, mixture: Mixture) -> int:
        return int(np.clip(_FIT_MICROSECONDS / (rows.shape[0] * self.row_cost(mixture)), _FEWEST_PASSES, _MOST_PASSES))

    def _learner(self, rows: Cells) -> GroupedLearner:
        return GroupedLearner(rows.weights.sum(), self.n_ones)


def _one_change(resizer: Resizer, mixture: Mixture, shape: Shape) -> Mixture:
    if mixture.n_causes < shape.n_causes:
        return resizer.more_causes(mixture, shape.n_causes - mixture.n_causes)
    if mixture.n_groups < shape.n_groups:
        return resizer.more_groups(mixture, shape.n_groups - mixture.n_groups)
    if mixture.n_groups > shape.n_groups:
        return fewer_groups(mixture, shape.n_groups)
    return resizer.fewer_causes(mixture, shape.n_causes) if mixture.n_causes > shape.n_causes else mixture
