"""The bootstrap: intervals from refits to resampled rows, and how often each cause and group holds its place."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Cells
from sparsight.causes.evidence.matching import match, unit_shares
from sparsight.causes.evidence.records import Resampled
from sparsight.causes.features import Profiles
from sparsight.causes.folds import Fitter
from sparsight.causes.inputs import MAX_COMPARED_ROWS
from sparsight.causes.jobs import run_jobs
from sparsight.causes.mixture import Mixture
from sparsight.causes.questions import Questions

_SAME = 0.8  # the cosine from which a unit counts as found again
_Z = 1.96
_MICROSECONDS, _FEWEST_PASSES, _MOST_PASSES = 300_000, 6, 60  # for one refit
_CHALLENGES = 3  # one alone often finds no rival for a spurious cause
_PASSES_PER_RESAMPLE = 1 + _CHALLENGES  # as a multiple of one refit's


class _Replicate(NamedTuple):
    angles: list[np.ndarray]  # of what `_estimates` gives
    is_found: np.ndarray


def resampling_seconds(fitter: Fitter, mixture: Mixture, n_rows: float, n_resamples: int) -> float:
    """Roughly how long `resample` takes on one core."""
    one_pass = min(n_rows, MAX_COMPARED_ROWS) * fitter.row_cost(mixture)
    return n_resamples * _PASSES_PER_RESAMPLE * _passes(one_pass) * one_pass / 1e6


def resample(
    runner: Runner,
    fitter: Fitter,
    mixture: Mixture,
    questions: Questions,
    rows: Cells,
    total_weight: float,
    seeds: range,
) -> Resampled:
    """`rows` may be a sample of rows that weigh `total_weight` in all. The intervals are those for all of them."""
    replicates = run_jobs(runner, partial(_refit, fitter, mixture, questions, rows), seeds, "Resampling")
    scale, counts = np.sqrt(rows.weights.sum() / total_weight), total_weight * unit_shares(mixture)[:, None] + 1
    intervals = []
    for part, (estimate, n_rows) in enumerate(
        zip(_estimates(mixture, questions), (total_weight, counts[: mixture.n_causes], counts), strict=True)
    ):
        angle, replicated = _angles(estimate), np.array([replicate.angles[part] for replicate in replicates])
        # No rate is known better than from counting its rows. Near 0 and 1, smoothing hides that from the refits.
        spread = np.maximum(scale * replicated.std(axis=0, ddof=1), 0.5 / np.sqrt(n_rows))
        ends = np.stack([angle - _Z * spread, angle + _Z * spread]).clip(0, np.pi / 2)
        intervals.append(np.square(np.sin(ends)))
    if mixture.n_groups == 1:
        intervals[0][:, -1] = 1
    stability = np.mean([replicate.is_found for replicate in replicates], axis=0)
    return Resampled(len(seeds), stability, intervals[0], *(ends.astype(np.float32) for ends in intervals[1:]))


def _refit(
    fitter: Fitter, mixture: Mixture, questions: Questions, rows: Cells, runner: Runner, seed: int
) -> _Replicate:
    """A refit from the model would keep even a spurious cause, so each must also hold its place against new ones."""
    drawn = np.random.default_rng(seed).poisson(rows.weights)
    resampled = rows.reweighted(drawn) if drawn.any() else rows
    refitted = fitter.settled(runner, resampled, mixture, _passes(rows.shape[0] * fitter.row_cost(mixture)))
    survivor = refitted
    for challenge in range(_CHALLENGES):
        survivor = fitter.challenged(runner, resampled, survivor, _CHALLENGES * seed + challenge)
    similarity = match(mixture, survivor, rows.weights.sum())[1]
    return _Replicate(
        [_angles(estimate).astype(np.float32) for estimate in _estimates(refitted, questions)], similarity >= _SAME
    )


def _estimates(mixture: Mixture, questions: Questions) -> list[np.ndarray]:
    return [unit_shares(mixture), mixture.shown_components(), Profiles.of(mixture, questions).given]


def _angles(chances: np.ndarray) -> np.ndarray:
    """The scale on which a rate's error does not depend on the rate."""
    return np.arcsin(np.sqrt(np.clip(chances, 0, 1)))


def _passes(one_pass: float) -> int:
    return int(np.clip(_MICROSECONDS / one_pass, _FEWEST_PASSES, _MOST_PASSES))
