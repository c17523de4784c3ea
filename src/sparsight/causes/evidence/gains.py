"""What each cause and group gains on rows that it was not learned from.

A model is fitted to each fold's training rows alone, and the held-out rows are scored with and without each of its
units. A unit of the final model gets the gains of its partners there. Starting those fits from the final model would
be quicker, but a pattern that noise had put into all the rows would then seem to hold in the held-out ones.

A model with too many units cuts a real one into pieces, each of which the others could replace. So a unit is taken out
together with its less prevalent near-copies, and the largest piece gets the gain of the whole.
"""

from functools import partial
from typing import Any

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Cells
from sparsight.causes.evidence.matching import leaders, match
from sparsight.causes.evidence.records import HeldOutGains
from sparsight.causes.folds import Difference, Fitter, Fold, infer_all, make_folds
from sparsight.causes.jobs import run_jobs
from sparsight.causes.mixture import Mixture, independent
from sparsight.causes.removal import without_cause, without_group

_LEAST_SIMILARITY = 0.3  # a fold with no partner this close did not find the unit, and gains nothing from it
_MICROSECONDS, _FEWEST_ROWS = 400_000, 200  # for scoring in all folds; rows for each unit
_MOST_REFIT_PASSES = 4


def assess_afresh(runner: Runner, fitter: Fitter, mixture: Mixture, rows: Cells, seed: int) -> HeldOutGains | None:
    """Fit a model like this one to each fold, and measure the gains. Too few rows give None."""
    folds = make_folds(rows)
    if not folds:
        return None
    fits = run_jobs(runner, partial(_fit_fold, fitter, mixture, seed), folds, "Refitting without some rows")
    fold_mixtures, *scores = zip(*fits, strict=True)
    own, plain = (np.concatenate(parts) for parts in scores)
    rivals = {"independent columns": (independent(rows, mixture.rule), plain), "this model": (mixture, own)}
    n_rows = float(sum(fold.held_out.weights.sum() for fold in folds))
    return HeldOutGains(
        n_rows, baseline_rows(rivals, folds), *held_out_gains(runner, fitter, mixture, folds, list(fold_mixtures))
    )


def _fit_fold(
    fitter: Fitter, like: Mixture, seed: int, runner: Runner, fold: Fold
) -> tuple[Mixture, np.ndarray, np.ndarray]:
    fitted = fitter.from_scratch(runner, fold.training, like, seed)
    models = fitted, independent(fold.training, like.rule)
    own, plain = (infer_all(runner, fold.held_out, fitter.inference(model)).scores for model in models)
    return fitted, own, plain


def baseline_rows(rivals: dict[str, tuple[Mixture, np.ndarray]], folds: list[Fold]) -> dict[str, list[Any]]:
    """`HeldOutGains.baselines`, from each kind of model and its scores on the folds' held-out rows."""
    own = rivals["this model"][1]
    return {
        kind: [
            mixture.n_causes,
            mixture.n_groups,
            Difference.of(scores, folds).mean,
            *Difference.of(own - scores, folds),
        ]
        for kind, (mixture, scores) in rivals.items()
    }


def held_out_gains(
    runner: Runner, fitter: Fitter, mixture: Mixture, folds: list[Fold], fold_mixtures: list[Mixture]
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's gain in nats per row, and its standard error."""
    n_units, n_rows = mixture.n_causes + mixture.n_groups, folds[0].training.weights.sum()
    matches = [match(mixture, other, n_rows, by_rank=True) for other in fold_mixtures]
    job = partial(_fold_gains, fitter, _MICROSECONDS / (len(folds) * n_units * fitter.row_cost(mixture)))
    by_fold = run_jobs(runner, job, list(zip(folds, fold_mixtures, strict=True)), "Testing on held-out rows")
    gains = np.hstack(
        [
            own[partners] * (similarity >= _LEAST_SIMILARITY)[:, None]
            for own, (partners, similarity) in zip(by_fold, matches, strict=True)
        ]
    )
    means, errors = np.array([Difference.of(unit, folds) for unit in gains]).T.copy()
    return means, errors


def _fold_gains(fitter: Fitter, rows_per_unit: float, runner: Runner, item: tuple[Fold, Mixture]) -> np.ndarray:
    """As (units, held-out rows). Where all rows would take too long, some stand for the rest, mostly the unit's own."""
    (training, held_out), mixture = item
    posterior = infer_all(runner, held_out, fitter.inference(mixture))
    members, points = (
        np.hstack([posterior.causes, posterior.groups]).T,
        np.random.RandomState(0).rand(held_out.shape[0]),
    )
    n_passes = min(int(rows_per_unit / training.shape[0]), _MOST_REFIT_PASSES)
    led_by = leaders(mixture, training.weights.sum())

    def gains(unit: int) -> np.ndarray:
        row_gains = np.zeros(len(points))
        if unit >= mixture.n_causes and mixture.n_groups == 1:
            return row_gains
        smaller = mixture
        for gone in sorted({unit, *np.flatnonzero(led_by == unit)}, reverse=True):
            if gone < mixture.n_causes:
                smaller = without_cause(smaller, gone)
            elif smaller.n_groups > 1:
                smaller = without_group(smaller, gone - mixture.n_causes)
        smaller = fitter.settled(Runner(1), training, smaller, n_passes) if n_passes else smaller
        own = members[(led_by == unit) | (np.arange(len(members)) == unit)].sum(axis=0)
        shares = own / (own.sum() + 1e-9) + 1 / len(points)
        chances = np.minimum(max(rows_per_unit, _FEWEST_ROWS) * shares, 1)
        scored = np.flatnonzero(points < chances)
        scores = infer_all(Runner(1), held_out[scored], fitter.inference(smaller)).scores
        row_gains[scored] = (posterior.scores[scored] - scores) / chances[scored]
        return row_gains

    return np.array(list(runner.map(gains, range(len(members)))))
