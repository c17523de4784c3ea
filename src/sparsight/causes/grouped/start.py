"""From a sample of the rows to the model that training on all rows starts from, and the evidence for it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Cells
from sparsight.causes.evidence.gains import baseline_rows, held_out_gains
from sparsight.causes.evidence.records import HeldOutGains
from sparsight.causes.folds import infer_all, make_folds
from sparsight.causes.grouped.choice import SizeSearch, SizeTrial, Wishes
from sparsight.causes.grouped.fitting import GroupedFitter, Shape
from sparsight.causes.inputs import MAX_CAUSES, MAX_WEIGHTS
from sparsight.causes.jobs import run_jobs
from sparsight.causes.mixture import Mixture, independent
from sparsight.causes.questions import Questions
from sparsight.causes.training import Statistics

_MOSTLY = 0.6
_ROWS_PER_UNIT = 4  # "auto" tries no more causes or groups than leave each so many rows
_MOST_CHALLENGES, _CHALLENGE_MICROSECONDS = 4, 3000  # one more challenge for each time that a pass fits into this


class Start(NamedTuple):
    mixture: Mixture
    reversed_columns: np.ndarray
    n_ones: float
    fold_mixtures: list[Mixture]
    baselines: dict[str, list[Any]]
    trials: list[list[Any]]

    @classmethod
    def restored(cls, saved: list[Any]) -> "Start":
        return cls(Mixture(*saved[0]), saved[1], saved[2], [Mixture(*mixture) for mixture in saved[3]], *saved[4:])

    def evidence(self, runner: Runner, mixture: Mixture, rows: Cells, questions: Questions) -> HeldOutGains | None:
        """For the final `mixture` and its `questions`, from the `rows` of the search."""
        folds, fitter = [fold.recoded(questions.reverse) for fold in make_folds(rows)], GroupedFitter(self.n_ones)
        if not folds:
            return None
        n_rows = float(sum(fold.held_out.weights.sum() for fold in folds))
        return HeldOutGains(n_rows, self.baselines, *held_out_gains(runner, fitter, mixture, folds, self.fold_mixtures))


def find_start(
    runner: Runner,
    rows: Cells,
    questions: Questions,
    wishes: Wishes,
    on_trial: Callable[[list[SizeTrial]], None],
    resumed: list[SizeTrial],
) -> Start:
    """`rows` are those of `questions`, which reverse no column."""
    means = independent(rows, "or").backgrounds[0, questions.firsts[:-1]]
    mostly_yes = np.flatnonzero((means > _MOSTLY) & questions.is_yes_no).astype(np.int64)
    may_reverse = len(mostly_yes) > 0 and wishes.n_causes != 0
    ways = [False] if not may_reverse else [False, True] if wishes.absence is None else [wishes.absence]
    reverse = replace(questions, reversed_columns=mostly_yes).reverse
    coded = {way: reverse(rows) if way else rows for way in ways}
    plain_folds = make_folds(rows)
    folds = {way: [fold.recoded(reverse) if way else fold for fold in plain_folds] for way in ways}
    if not folds[ways[0]]:
        cells, rule = coded[ways[0]].distinct(), wishes.rule or "or"
        fitter, shape = GroupedFitter.of(cells), Shape(wishes.n_causes or 0, wishes.n_groups or 1, rule)
        mixture = fitter.resized(runner, cells, independent(cells, rule), [shape], 0)
        return Start(mixture, mostly_yes[: len(mostly_yes) * ways[0]], fitter.n_ones, [], {}, [])

    most = max(1, min(int(rows.weights.sum() // _ROWS_PER_UNIT), MAX_CAUSES, MAX_WEIGHTS // rows.n_columns))
    wishes = wishes._replace(most_causes=min(wishes.most_causes, most), most_groups=min(wishes.most_groups, most))
    search = SizeSearch(runner, folds, wishes, on_trial, resumed)
    chosen = search.run()
    cells, own_folds = coded[chosen.is_reversed], folds[chosen.is_reversed]
    fitter, mixture = GroupedFitter.of(cells), chosen.mixtures[0]
    if len(own_folds) > 1:
        job = partial(_polished, fitter, cells.distinct())
        mixture = max(run_jobs(runner, job, chosen.mixtures, "Polishing"), key=lambda scored: scored[0])[1]
    rivals = search.rivals() | {"this model": chosen}
    baselines = baseline_rows({kind: (trial.mixtures[0], trial.scores) for kind, trial in rivals.items()}, own_folds)
    trials = [[*trial.shape, search.score(trial)] for trial in search.trials]
    return Start(
        mixture, mostly_yes[: len(mostly_yes) * chosen.is_reversed], fitter.n_ones, chosen.mixtures, baselines, trials
    )


def _polished(fitter: GroupedFitter, rows: Cells, runner: Runner, mixture: Mixture) -> tuple[float, Mixture]:
    """Each fold's model is a restart. It is trained on all rows, and keeps those challenges that raise its score."""

    def scored(model: Mixture) -> tuple[float, Mixture]:
        return float(rows.weights @ infer_all(runner, rows, fitter.inference(model)).scores), model

    best = scored(fitter.settled(runner, rows, mixture, fitter.passes(rows, mixture)))
    affordable = 1 + int(_CHALLENGE_MICROSECONDS / (rows.shape[0] * fitter.row_cost(mixture)))
    for challenge in range(
        min(affordable, _MOST_CHALLENGES) if fitter.batch_size(mixture, rows.shape[0]) is None else 0
    ):
        best = max(best, scored(fitter.challenged(runner, rows, best[1], challenge)), key=lambda pair: pair[0])
    return best


def largest_first(mixture: Mixture, statistics: Statistics) -> tuple[Mixture, Statistics]:
    causes, groups = np.argsort(-mixture.priors, kind="stable"), np.argsort(-mixture.shares, kind="stable")
    (weight, activity, hits, trials), units = statistics, np.append(causes, mixture.n_causes + groups)
    activity = activity[np.ix_(groups, np.append(causes, mixture.n_causes))]
    return mixture.reordered(causes, groups), Statistics(weight, activity, hits[units], trials[units])
