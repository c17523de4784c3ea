"""The learning curve: the error on the same few rows, from the starting dictionary to the last."""

from dataclasses import dataclass, field

import numpy as np

from sparsight._core.compute.runner import Runner, add_up
from sparsight.coding.atoms import Atoms
from sparsight.coding.codes import Coder, chunk_rows
from sparsight.coding.residuals import code_and_measure

_MOST_POINTS = 10  # after the first
_SEEN_PER_ROW = 10  # signals learned from between two points, for each that a point codes
_SETTLED = 0.003  # the share by which the error may still fall in a usual batch
_SOLVED = 1e-4  # of the first error


@dataclass
class LearningCurve:
    """`points` are (signals seen, mean squared error)."""

    runner: Runner
    rows: np.ndarray
    coder: Coder
    points: list[list[float]] = field(default_factory=list)

    def offer(self, matrix: np.ndarray, n_seen: int, n_in_all: int) -> None:
        """Add a point at the start, at the end, and between them as often as is cheap."""
        n_stretches = min(_MOST_POINTS, max(1, n_in_all // (_SEEN_PER_ROW * len(self.rows))))
        if n_seen * n_stretches >= len(self.points) * n_in_all:
            atoms = Atoms(matrix)
            parts = self.runner.each(code_and_measure, self.rows, chunk_rows(self.coder, atoms), self.coder, atoms)
            error, n_observed = add_up(parts)
            self.points.append([float(n_seen), float(error / max(n_observed, 1))])

    def has_flattened(self, usual_batch: int) -> bool:
        """Whether the last stretch is nearly level. Every fit gains a little to its end, as its steps shrink."""
        seen, errors = np.transpose(self.points)
        allowed = (1 - _SETTLED) ** ((seen[-1] - seen[-2]) / usual_batch)
        return bool(errors[-1] >= allowed * errors[:-1].min() or errors[-1] <= _SOLVED * errors[0])
