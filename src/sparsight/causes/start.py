"""New causes, for the start of a fit and for repairs."""

import numpy as np
from scipy import sparse

from sparsight.causes.cells import Cells
from sparsight.causes.tables import MAX_PROBABILITY, MIN_PROBABILITY, Parameters

_BACKGROUND_SHARE = 0.1  # of a column's mean
_CUT = 0.3  # a part keeps the columns that stand out at least this share as much as its leading ones
_PAIRED = 0.5  # the share of parts seeded by two columns
_MAX_PRIOR = 0.1


class Seeder:
    """Makes causes out of cells that tend to be 1 together in a sample."""

    def __init__(self, sample: Cells, rng: np.random.Generator) -> None:
        self.sample, self.rng = sample, rng
        self.ones, self.missing = sample.matrices()
        self.n_observed = sample.weights.sum() - sample.weights @ self.missing
        self.means = (sample.weights @ self.ones + 0.5) / (np.maximum(self.n_observed, 0) + 1)

    def start(self, kind: str, n_causes: int) -> Parameters:
        """Parameters to start from: the "parts" that correlated columns form, or the column means with "noise"."""
        background = np.clip(self.means * _BACKGROUND_SHARE, MIN_PROBABILITY, MAX_PROBABILITY)
        if kind == "noise":
            noise = self.rng.uniform(0.5, 1.5, (n_causes, len(self.means)))
            components, priors = (
                np.clip(self.means * noise, MIN_PROBABILITY, 0.99),
                np.full(n_causes, 1 / (n_causes + 1)),
            )
        else:
            components, priors = self.parts(n_causes, 1 - self.means[self.ones.indices])
        return Parameters(np.maximum(components, background), priors, background)

    def parts(self, count: int, unexplained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and priors of `count` causes, given how unexplained each 1 in the sample is, from 0 to 1."""
        residual = sparse.csr_array((unexplained, self.ones.indices, self.ones.indptr), self.ones.shape).tocsc()
        mass = np.sqrt(self.sample.weights @ residual) + 1e-12
        components, priors = np.zeros((count, len(mass))), np.empty(count)
        for cause in range(count):
            first = self._draw(mass)
            members = self._column(residual, first)
            means, correlation = self._profile(members)
            if self.rng.random() < _PAIRED:
                # A column often belongs to several causes, and two columns seldom do.
                second = self._draw(np.where(np.arange(len(mass)) == first, 0, correlation**2) + 1e-12)
                members = members * self._column(residual, second)
                means, correlation = self._profile(members)
            runner_up = np.sort(correlation)[-min(3, len(mass))]
            is_part = correlation >= _CUT * runner_up
            components[cause] = np.where(is_part & (correlation > 0), np.minimum(means, 0.95), 0)
            priors[cause] = np.clip(members @ self.sample.weights / self.sample.weights.sum() / 2, 1e-3, _MAX_PRIOR)
            mass *= (1 - 0.9 * correlation / max(correlation.max(), 1e-12)) ** 2
            mass /= mass.max()
        return components, priors

    def _draw(self, odds: np.ndarray) -> int:
        return int(self.rng.choice(len(odds), p=odds / odds.sum()))

    @staticmethod
    def _column(matrix: sparse.csc_array, column: int) -> np.ndarray:
        values, span = np.zeros(matrix.shape[0]), slice(*matrix.indptr[column : column + 2])
        values[matrix.indices[span]] = matrix.data[span]
        return values

    def _profile(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column means among some rows, and how far, in standard deviations, each is above that of all rows."""
        rows = np.flatnonzero(members)
        weights = members[rows] * self.sample.weights[rows]
        n_observed = np.maximum(weights.sum() - weights @ self.missing[rows], 0)
        means = (weights @ self.ones[rows] + self.means) / (n_observed + 1)
        middle = self.means + (means - self.means) / 3  # rare columns would stand out on their own variance
        return means, np.maximum(means - self.means, 0) / np.sqrt(middle * (1 - middle))
