"""Rows held out from a fit, and comparing models on them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Cells, Pack
from sparsight.causes.mixture import Mixture
from sparsight.causes.results import Inference, Posterior

MIN_ROWS = 8
_MOST_FOR_FOUR_FOLDS, _MOST_FOR_TWO = 4096, 8192  # rows
_CELLS_PER_ROW, _FEWEST_LONG_ROWS = 128, 1000  # given enough rows, one that lists more cells counts as several
_PATTERN = 1 << 12  # how many rows in turn are dealt before the deal repeats


class Fitter(Protocol):
    """Fits of one kind of model to rows in memory, for choosing, testing and resampling it. It can be pickled."""

    def row_cost(self, mixture: Mixture) -> float:
        """Roughly the microseconds that a row takes in one step of EM."""

    def inference(self, mixture: Mixture) -> Inference: ...

    def from_scratch(self, runner: Runner, rows: Cells, like: Mixture, seed: int) -> Mixture:
        """A fit that takes only its sizes and its rule from `like`."""

    def settled(self, runner: Runner, rows: Cells, mixture: Mixture, most_passes: int) -> Mixture:
        """Trained on. The causes and groups keep their places."""

    def challenged(self, runner: Runner, rows: Cells, mixture: Mixture, seed: int) -> Mixture:
        """After new causes and groups have been added, and as many of the least useful dropped."""


def infer_all(runner: Runner, rows: Cells, inference: Inference) -> Posterior:
    return Posterior.joined(rows, runner.each(inference.infer, rows, inference.block_rows))


class Fold(NamedTuple):
    training: Cells
    held_out: Cells

    def recoded(self, recode: Pack) -> "Fold":
        return Fold(recode(self.training), recode(self.held_out))


def make_folds(rows: Cells) -> list[Fold]:
    """Four folds of a small table, so that every row is held out once, and fewer of a larger one; none of a tiny one.

    The folds follow from the rows alone and not from a seed, so that a choice made on them varies less.
    """
    n_rows, are_copies = rows.shape[0], bool((rows.weights == np.rint(rows.weights)).all())
    size = max(n_rows, rows.lengths.sum() / _CELLS_PER_ROW * (n_rows >= _FEWEST_LONG_ROWS))
    n_folds, n_parts = (4, 4) if size <= _MOST_FOR_FOUR_FOLDS else (2, 4) if size <= _MOST_FOR_TWO else (1, 5)
    if are_copies and n_rows <= _MOST_FOR_FOUR_FOLDS:
        rows = rows.distinct()
    copies = rows.weights.astype(np.int64) if are_copies else np.ones(n_rows, np.int64)
    if copies.sum() < MIN_ROWS:
        return []
    # Every run of a few rows goes one to each part, in a shuffled order. A row's copies are dealt as separate rows.
    deal = np.random.RandomState(0).rand(_PATTERN, n_parts).argsort(axis=1).ravel()
    rounds, rest = np.divmod(np.append(0, copies.cumsum()), len(deal))
    folds = []
    for part in range(n_folds):
        dealt = np.append(0, np.cumsum(deal == part))
        share = np.diff(rounds * dealt[-1] + dealt[rest]) / copies
        folds.append(Fold(rows.reweighted(rows.weights * (1 - share)), rows.reweighted(rows.weights * share)))
    return folds


class Difference(NamedTuple):
    mean: float
    error: float

    @classmethod
    def of(cls, differences: np.ndarray, folds: Sequence[Fold]) -> "Difference":
        """From one value for each held-out row of the folds."""
        weights = np.concatenate([fold.held_out.weights for fold in folds])
        mean = np.average(differences, weights=weights)
        return cls(float(mean), float(np.sqrt(weights @ np.square(differences - mean)) / weights.sum()))
