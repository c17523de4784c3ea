"""Online dictionary learning: code a batch, move the atoms, and replace those that nothing uses."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsight._core.compute.rows import Batch, RowSource, one_pass
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight._core.progress import task
from sparsight.coding.atoms import Atoms, normalize
from sparsight.coding.codes import Coder, chunk_rows, task_rows
from sparsight.coding.curve import LearningCurve
from sparsight.coding.residuals import ResidualSums, code_and_subtract, code_and_sum
from sparsight.coding.state import LearningState

DEFAULT_STEPS = 300
_SETTLED = 0.9  # past this maturity, codes are not shrunk and atoms not replaced
_DEAD_AFTER = 100  # uses of the average atom
_STREAM_HALF_MATURE = 30  # batches


@dataclass
class OnlineTrainer:
    """Trains on the rows of `source`. `sample`, a few of them in memory, supplies replacements for dead atoms."""

    runner: Runner
    source: RowSource
    sample: np.ndarray
    coder: Coder
    state: LearningState
    batch_size: int
    seed: int
    history: list[float] = field(default_factory=list)  # each step's mean squared error

    def __post_init__(self) -> None:
        atoms = Atoms(self.state.matrix)
        self._stripe_rows, self._max_rows = task_rows(self.coder, atoms), chunk_rows(self.coder, atoms)

    def fit(
        self, n_passes: int | None, curve: LearningCurve, checkpoint: Checkpoint, saved: dict[str, Any] | None
    ) -> int:
        """Train to the end, from what the checkpoint `saved` if anything, and return the number of passes."""
        if saved:
            self.state, self.history, curve.points = LearningState(**saved["state"]), saved["history"], saved["curve"]
        steps_per_pass = next(self._pass(0)).n_steps
        n_passes = n_passes or math.ceil(DEFAULT_STEPS / steps_per_pass)
        n_steps, batches = n_passes * steps_per_pass, itertools.chain.from_iterable(map(self._pass, range(n_passes)))
        with task("Learning the dictionary", n_steps) as advance:
            advance(len(self.history))
            curve.offer(self.state.matrix, self.state.n_seen, n_in_all := n_passes * self.source.shape[0])
            for batch in itertools.islice(batches, len(self.history), None):
                self._step(batch, len(self.history) / n_steps)
                curve.offer(self.state.matrix, self.state.n_seen, n_in_all)
                checkpoint.offer(
                    lambda: {
                        "state": vars(self.state),
                        "seed": self.seed,
                        "history": self.history,
                        "curve": curve.points,
                    }
                )
                advance(1)
        return n_passes

    def partial_fit(self) -> None:
        """Make one pass. A stream has no known end, so it matures by the rows seen and never stops adapting."""
        for batch in self._pass(self.state.n_seen):
            maturity = self.state.n_seen / (self.state.n_seen + _STREAM_HALF_MATURE * self.batch_size)
            self._step(batch, min(maturity, _SETTLED))

    def _pass(self, number: int) -> Iterator[Batch]:
        return one_pass(self.source.shape[0], self.batch_size, self.seed + number, self._stripe_rows)

    def _step(self, batch: Batch, maturity: float) -> None:
        # Early codes are full of wrong atoms with small values. Shrinking those away avoids most poor local minima.
        shrinkage = 0.5 * max(0.0, 1 - maturity / _SETTLED)
        arguments = self.coder, Atoms(self.state.matrix), shrinkage
        sums = ResidualSums(*self.runner.total(code_and_sum, self.source, batch, self._max_rows, *arguments))
        self.state.move(self.state.absorb(sums, maturity))
        if maturity <= _SETTLED and self.state.idle.max() > _DEAD_AFTER:
            self._revive(np.flatnonzero(self.state.idle > _DEAD_AFTER))
        self.history.append(sums.mean_squared_error)

    def _revive(self, dead: np.ndarray) -> None:
        """Replace atoms by what is left of the worst-coded signals."""
        state = self.state
        blocks = self.runner.each(code_and_subtract, self.sample, self._max_rows, self.coder, Atoms(state.matrix))
        directions, factors = normalize(np.concatenate(list(blocks)))
        worst = np.argsort(factors, kind="stable")[np.count_nonzero(factors == 0) :][: len(dead)]
        state.matrix, state.idle = state.matrix.copy(), np.where(state.idle > _DEAD_AFTER, 0.0, state.idle)
        state.matrix[dead[: len(worst)]] = directions[worst]
