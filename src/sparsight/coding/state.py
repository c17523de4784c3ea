"""A dictionary in training, and the step that improves it.

A step moves every atom along its gradient, divided by a fading sum of the curvatures that the atom has met. That is the
block-coordinate update of online dictionary learning with only the diagonal of ZᵀZ kept, so it costs little more than
the codes. As training matures, the memory lengthens and the steps shrink.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsight._core.checks import require, require_array
from sparsight.coding.atoms import normalize
from sparsight.coding.residuals import ResidualSums

_MEMORY = 20  # uses of the average atom; smaller batches fade the past only in proportion


@dataclass
class LearningState:
    """All that training changes. Arrays are replaced, never written to, so a shallow copy is a snapshot."""

    matrix: np.ndarray
    usage: np.ndarray  # the share of recent signals that used each atom
    curvature: np.ndarray
    idle: np.ndarray  # how often the average atom has been used since this one last was
    n_recent: float = 0.0
    n_seen: int = 0

    @classmethod
    def start(cls, matrix: np.ndarray, sample: np.ndarray) -> Self:
        # The starting atoms weigh as much as one signal each, so that a tiny first batch cannot throw them far.
        energy = np.nansum(np.square(sample, dtype=np.float64)) / len(sample)
        return cls(matrix, np.zeros(len(matrix)), np.full(len(matrix), energy), np.zeros(len(matrix)))

    def absorb(self, sums: ResidualSums, maturity: float) -> np.ndarray:
        """Take in a batch, and return the moves that it calls for. `maturity` runs from 0 to 1 over the training."""
        kept = (0.5 + 0.5 * maturity**0.5) ** min(1.0, float(sums.uses.mean()) / _MEMORY)
        self.n_seen += sums.n_signals
        self.n_recent = kept * self.n_recent + sums.n_signals
        self.usage = np.clip(self.usage + (sums.uses - sums.n_signals * self.usage) / self.n_recent, 0, 1)
        self.idle = np.where(sums.uses > 0, 0.0, self.idle + sums.uses.mean())
        self.curvature = kept * self.curvature + sums.curvature
        require(np.isfinite(self.curvature).all(), "The signals are too large to square. Scale them down.")
        return sums.pull / np.maximum(self.curvature, 1e-300)[:, None]

    def move(self, moves: np.ndarray) -> None:
        """Add to the atoms, and bring them back to unit length."""
        self.matrix = normalize(self.matrix + moves)[0].astype(self.matrix.dtype)

    def check(self, n_features: int) -> None:
        """Raise a ValueError unless a loaded state is consistent."""
        require_array(self.matrix, "components_", (None, n_features), np.floating)
        require(self.matrix.size and self.matrix.itemsize in (4, 8), "components_ is empty or has the wrong type")
        shape = (len(self.matrix),)
        require_array(self.usage, "usage_", shape, np.float64, 0, 1)
        require_array(self.curvature, "the atoms' curvature", shape, np.float64, 0)
        require_array(self.idle, "the atoms' idle time", shape, np.float64, 0)
        counts_fit = isinstance(self.n_seen, int) and 0 <= self.n_seen < 2**62 and 0 <= self.n_recent < 2**62
        require(counts_fit, "the number of signals seen is impossible")
