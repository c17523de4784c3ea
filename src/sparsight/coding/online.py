"""Online dictionary learning.

Each step codes a batch and moves every atom along its gradient, divided by a fading sum of the curvatures that it has
met. That is the block-coordinate update of online dictionary learning with only the diagonal of ZᵀZ kept, so a step
costs little more than its codes. As training matures, the memory lengthens and the steps shrink.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsight.checkpoint import Checkpoint
from sparsight.coding.atoms import Atoms, normalize
from sparsight.coding.codes import Coder, chunk_rows
from sparsight.coding.residuals import ResidualSums, code_and_subtract, code_and_sum
from sparsight.progress import task
from sparsight.rows import Batch, RowSource, one_pass
from sparsight.runner import Runner

DEFAULT_STEPS = 300
_TASK_COST = 25_000_000  # the least multiplications that are worth a thread
_SETTLED = 0.9  # from this maturity on, codes are not shrunk and atoms not replaced
_DEAD_AFTER = 100  # uses of the average atom
_STREAM_HALF_MATURE = 30  # batches


@dataclass
class OnlineState:
    """All that training changes."""

    matrix: np.ndarray
    curvature: np.ndarray
    usage: np.ndarray  # the share of recent signals that used each atom
    idle: np.ndarray  # how often the average atom has been used since this one last was
    n_recent: float = 0.0
    n_seen: int = 0

    @classmethod
    def start(cls, matrix: np.ndarray, sample: np.ndarray) -> Self:
        # The starting atoms weigh as much as one signal each, so that a tiny first batch cannot throw them far.
        energy = np.nansum(np.square(sample, dtype=np.float64)) / len(sample)
        return cls(matrix, np.full(len(matrix), energy), np.zeros(len(matrix)), np.zeros(len(matrix)))


@dataclass
class OnlineTrainer:
    """Trains on the rows of `source`. `sample`, a few of them in memory, supplies replacements for dead atoms."""

    runner: Runner
    source: RowSource
    sample: np.ndarray
    coder: Coder
    state: OnlineState
    batch_size: int
    seed: int

    def fit(self, n_passes: int | None, checkpoint: Checkpoint) -> tuple[list[float], int]:
        """Train to the end. Returns each step's mean squared error, and the number of passes."""
        steps_per_pass = next(self._pass(0)).n_steps
        n_passes = n_passes or math.ceil(DEFAULT_STEPS / steps_per_pass)
        history: list[float] = []
        if saved := checkpoint.restore():
            self.state, history = OnlineState(**saved["state"]), saved["history"]
        batches = itertools.chain.from_iterable(map(self._pass, range(n_passes)))
        with task("Learning the dictionary", n_passes * steps_per_pass) as advance:
            advance(len(history))
            for batch in itertools.islice(batches, len(history), None):
                history.append(self._step(batch, len(history) / (n_passes * steps_per_pass)))
                checkpoint.offer(lambda: {"state": vars(self.state), "history": history})
                advance(1)
        return history, n_passes

    def partial_fit(self) -> list[float]:
        """Make one pass. A stream has no known end, so it matures by the rows seen and never stops adapting."""
        history = []
        for batch in self._pass(self.state.n_seen):
            maturity = self.state.n_seen / (self.state.n_seen + _STREAM_HALF_MATURE * self.batch_size)
            history.append(self._step(batch, min(maturity, _SETTLED)))
        return history

    def _pass(self, number: int) -> Iterator[Batch]:
        stripe_rows = math.ceil(_TASK_COST / self.coder.cost(Atoms(self.state.matrix)))
        return one_pass(self.source.shape[0], self.batch_size, self.seed + number, stripe_rows)

    def _step(self, batch: Batch, maturity: float) -> float:
        """Learn from a batch, and return its mean squared error. `maturity` runs from 0 to 1 over the training."""
        state, atoms = self.state, Atoms(self.state.matrix)
        # Early codes are full of wrong atoms with small values. Shrinking those away avoids most poor local minima.
        shrinkage = 0.5 * max(0.0, 1 - maturity / _SETTLED)
        max_rows = chunk_rows(self.coder, atoms)
        sums = ResidualSums(
            *self.runner.total(code_and_sum, self.source, batch, max_rows, self.coder, atoms, shrinkage)
        )

        kept = (0.5 + 0.5 * maturity) ** min(1.0, sums.n_signals / self.batch_size)
        state.curvature = kept * state.curvature + sums.curvature
        moves = sums.pull / np.maximum(state.curvature, 1e-300)[:, None]
        state.matrix = normalize((state.matrix + moves).astype(atoms.dtype))[0]

        state.n_seen += sums.n_signals
        state.n_recent = kept * state.n_recent + sums.n_signals
        state.usage = np.clip(state.usage + (sums.uses - sums.n_signals * state.usage) / state.n_recent, 0, 1)
        state.idle = np.where(sums.uses > 0, 0.0, state.idle + sums.uses.mean())
        if maturity <= _SETTLED and state.idle.max() > _DEAD_AFTER:
            self._revive(np.flatnonzero(state.idle > _DEAD_AFTER), max_rows)
        return sums.mean_squared_error

    def _revive(self, dead: np.ndarray, max_rows: int) -> None:
        """Replace atoms by what is left of the worst-coded signals."""
        state = self.state
        blocks = self.runner.each(code_and_subtract, self.sample, max_rows, self.coder, Atoms(state.matrix))
        directions, factors = normalize(np.concatenate(list(blocks)))
        worst = np.argsort(factors, kind="stable")[np.count_nonzero(factors == 0) :][: len(dead)]
        state.matrix[dead[: len(worst)]] = directions[worst]
        state.idle[dead] = 0
