"""New causes, for the start of a fit and for repairs."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsight.causes.cells import Cells
from sparsight.causes.pairs import PAIRED_COLUMNS, draw_index, standing_out, striking_pairs
from sparsight.causes.truncated.tables import MAX_PROBABILITY, MIN_PROBABILITY, Parameters

_BACKGROUND_SHARE = 0.1  # of a column's mean
_CUT = 0.3  # a part keeps the columns that stand out at least this share as much as its leading ones
_PAIRED = 0.5  # the share of parts seeded by two columns
_MIN_PRIOR, _MAX_PRIOR, _MAX_WEIGHT = 1e-3, 0.1, 0.95
_TINY = 1e-12


class Seed(NamedTuple):
    weights: np.ndarray
    prior: float


def extended(parameters: Parameters, seeds: list[Seed]) -> Parameters:
    """The model with more causes."""
    components, priors, background = parameters
    added = [np.maximum(seed.weights, background) for seed in seeds]
    return Parameters(np.vstack([components, *added]), np.append(priors, [seed.prior for seed in seeds]), background)


class Seeder:
    """Makes causes out of cells that tend to be 1 together in a sample."""

    def __init__(self, sample: Cells, rng: np.random.Generator) -> None:
        self.sample, self.rng = sample, rng
        self.ones, self.missing = sample.matrices()
        n_observed = sample.weights.sum() - sample.weights @ self.missing
        means = (sample.weights @ self.ones + 0.5) / (np.maximum(n_observed, 0) + 1)
        self.means = np.clip(means, MIN_PROBABILITY, MAX_PROBABILITY)

    def start(self, kind: str, n_causes: int) -> Parameters:
        """Parameters to start from: the "parts" that correlated columns form, or the column means with "noise"."""
        background = np.clip(self.means * _BACKGROUND_SHARE, MIN_PROBABILITY, MAX_PROBABILITY)
        empty = Parameters(np.empty((0, len(background))), np.empty(0), background)
        if kind == "parts":
            return extended(empty, self.from_pairs(n_causes, 1 - self.means[self.ones.indices]))
        noisy = np.minimum(self.means * self.rng.uniform(0.5, 1.5, (n_causes, len(background))), _MAX_WEIGHT)
        return extended(empty, [Seed(weights, 1 / (n_causes + 1)) for weights in noisy])

    def from_cells(self, count: int, unexplained: np.ndarray) -> list[Seed]:
        """Causes grown around unexplained cells, given how unexplained each 1 in the sample is, from 0 to 1."""
        residual = sparse.csr_array((unexplained, self.ones.indices, self.ones.indptr), self.ones.shape).tocsc()
        odds, seeds = np.sqrt(np.maximum(self.sample.weights @ residual, 0)), []
        for _ in range(count):
            first = draw_index(self.rng, odds)
            members = self._column(residual, first)
            seed, salience = self._common_to(members)
            if self.rng.random() < _PAIRED:  # a column often belongs to several causes, and two columns seldom do
                second = draw_index(self.rng, np.where(np.arange(len(odds)) == first, 0, salience**2))
                seed, salience = self._common_to(members * self._column(residual, second))
            seeds.append(seed)
            odds *= (1 - 0.9 * salience / max(salience.max(), _TINY)) ** 2  # the next one looks elsewhere
            odds /= max(odds.max(), _TINY)
        return seeds

    def from_pairs(self, count: int, unexplained: np.ndarray) -> list[Seed]:
        """Causes around the pairs of columns that are unexplained together far more often than by chance."""
        if len(self.means) == 1:
            return self.from_cells(count, unexplained)
        residual = sparse.csr_array((unexplained**2, self.ones.indices, self.ones.indptr), self.ones.shape)
        masses, weights = self.sample.weights @ residual, self.sample.weights
        columns = np.argsort(-masses * self.rng.random(len(masses)))[:PAIRED_COLUMNS]
        cells = residual[:, columns].astype(np.float32).toarray()
        together = (cells.T * weights.astype(np.float32)) @ cells
        firsts, seconds, evidence = striking_pairs(together, np.outer(masses[columns], masses[columns]) / weights.sum())
        odds, seeds = evidence**2, []
        for _ in range(count):
            pair = draw_index(self.rng, odds)
            seeds.append(self._common_to(np.sqrt(cells[:, firsts[pair]] * cells[:, seconds[pair]], dtype=float))[0])
            is_part = seeds[-1].weights[columns] > 0
            odds[is_part[firsts] & is_part[seconds]] *= 1e-3  # the next one looks elsewhere
        return seeds

    def from_causes(self, count: int, chances: np.ndarray) -> list[Seed]:
        """Causes for the rows in which two others are on together. Independent ones do that only by chance."""
        shares = self.sample.weights / self.sample.weights.sum()
        deviations = chances - shares @ chances
        covariance = (deviations.T * shares) @ deviations
        spread = np.sqrt(np.diag(covariance)) + _TINY
        odds, seeds = np.maximum(np.triu(covariance / np.outer(spread, spread), 1), 0) ** 4, []
        for _ in range(count):
            first, second = divmod(draw_index(self.rng, odds.ravel()), len(odds))
            odds[first, second] = 0
            seeds.append(self._common_to(chances[:, first] * chances[:, second])[0])
        return seeds

    @staticmethod
    def _column(matrix: sparse.csc_array, column: int) -> np.ndarray:
        values, span = np.zeros(matrix.shape[0]), slice(*matrix.indptr[column : column + 2])
        values[matrix.indices[span]] = matrix.data[span]
        return values

    def _common_to(self, members: np.ndarray) -> tuple[Seed, np.ndarray]:
        """A cause for some rows, and how far, in standard deviations, each column is above its mean in them."""
        weights = np.maximum(members, 0) / max(members.max(), _TINY) * self.sample.weights
        n_observed = np.maximum(weights.sum() - weights @ self.missing, 0)
        means = (weights @ self.ones + self.means) / (n_observed + 1)
        salience, is_part = standing_out(means, self.means, _CUT)
        prior = np.clip(weights.sum() / self.sample.weights.sum() / 2, _MIN_PRIOR, _MAX_PRIOR)
        return Seed(np.where(is_part, np.minimum(means, _MAX_WEIGHT), 0), prior), salience
