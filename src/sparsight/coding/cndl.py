"""FOCUSS-CNDL: column-normalised dictionary learning (Kreutz-Delgado et al., Neural Computation 15, 2003).

Every signal keeps its code, which takes one FOCUSS step at each visit. After a block of B signals, with the atoms as
the columns of A and x̃ the largest entries of x,

    δA = (A Σ x̃x̃ᵀ − Σ y x̃ᵀ) / B,   A = A − γ (δA − tr(AᵀδA) A),

and every column is scaled back to the length 1 / √n. Here the atoms have unit length, and λ and γ are converted.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight._core.progress import task
from sparsight.coding.atoms import Atoms
from sparsight.coding.codes import Codes, stack, task_rows
from sparsight.coding.curve import LearningCurve
from sparsight.coding.focuss import FocussCoder
from sparsight.coding.residuals import ResidualSums, sum_residuals
from sparsight.coding.signals import as_block
from sparsight.coding.state import LearningState

DEFAULT_BLOCK_SIZE = 200
_MAX_CODE_CELLS = 1 << 27


def max_signals(n_atoms: int) -> int:
    """How many signals to train on. Each holds a dense code, so larger data is sampled."""
    return min(max(20_000, 50 * n_atoms), _MAX_CODE_CELLS // n_atoms)


@dataclass
class CndlTrainer:
    """Trains on `signals`. Without a `learning_rate` γ, each atom takes the step that its curvature allows."""

    runner: Runner
    signals: np.ndarray
    coder: FocussCoder
    state: LearningState
    block_size: int
    learning_rate: float | None
    reinit_every: int
    seed: int
    history: list[float] = field(default_factory=list)  # each epoch's mean squared error

    def fit(
        self, n_epochs: int | None, curve: LearningCurve, checkpoint: Checkpoint, saved: dict[str, Any] | None
    ) -> int:
        """Train to the end, from what the checkpoint `saved` if anything, and return the number of epochs."""
        n_signals = len(self.signals)
        n_epochs = n_epochs or min(max(20, math.ceil(300_000 / n_signals)), 150)
        codes = np.zeros((n_signals, len(self.state.matrix)), self.signals.dtype)
        if saved:
            self.state, self.history, codes = LearningState(**saved["state"]), saved["history"], saved["codes"]
            curve.points = saved["curve"]
        signals = as_block(self.signals[np.random.default_rng(self.seed).permutation(n_signals)], codes.dtype)
        with task("Learning the dictionary", n_epochs * n_signals) as advance:
            advance(len(self.history) * n_signals)
            curve.offer(self.state.matrix, self.state.n_seen, n_epochs * n_signals)
            for epoch in range(len(self.history), n_epochs):
                if epoch % self.reinit_every == 0:
                    codes[:] = 0  # a coefficient that has reached zero can come back in no other way
                error, n_observed = 0.0, 0
                for start in range(0, n_signals, self.block_size):
                    block = slice(start, start + self.block_size)
                    sums = self._step(signals[block], codes[block], epoch / n_epochs)
                    error, n_observed = error + sums.squared_error, n_observed + sums.n_observed
                    advance(sums.n_signals)
                self.history.append(error / max(n_observed, 1))
                curve.offer(self.state.matrix, self.state.n_seen, n_epochs * n_signals)
                checkpoint.offer(
                    lambda: {
                        "state": vars(self.state),
                        "seed": self.seed,
                        "history": self.history,
                        "codes": codes,
                        "curve": curve.points,
                    }
                )
        return n_epochs

    def _step(self, signals: np.ndarray, codes: np.ndarray, maturity: float) -> ResidualSums:
        atoms = Atoms(self.state.matrix)
        size = task_rows(self.coder, atoms)

        def improve(start: int) -> Codes:
            return self.coder.improve(signals[start : start + size], atoms, codes[start : start + size])

        sums = sum_residuals(signals, stack(self.runner.map(improve, range(0, len(signals), size))), atoms)
        moves = self.state.absorb(sums, maturity)
        if self.learning_rate is not None:
            along_itself = np.vdot(atoms.matrix, sums.pull) * atoms.matrix
            moves = self.learning_rate / sums.n_signals * (atoms.n_atoms * sums.pull - along_itself)
        self.state.move(moves)
        return sums
