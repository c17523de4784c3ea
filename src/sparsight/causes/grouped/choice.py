"""Choosing the rule and the numbers of causes and groups on held-out rows.

Both numbers double for as long as that helps: alone, and then together. The best model is then pruned for as long as
that costs nothing, and tried under the other rule. Each model starts from the one before it, within each fold.

The search takes no seed. Many models of a real table are about equally good, and a table should have one answer.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight.causes.folds import Difference, Fold, infer_all
from sparsight.causes.grouped.fitting import Axis, GroupedFitter, Shape
from sparsight.causes.jobs import run_jobs
from sparsight.causes.mixture import Mixture, Rule, independent

_FIRST_CAUSES = 4
_LEAST_ERROR = 0.002  # nats; equal rows have no error of their own
_NOISE = 0.5  # standard errors. A whole one gives up too much, since all rows then support a larger model than a fold.
_STRUCTURE_ERRORS = 2.5  # by which some model must beat independent columns
_ALWAYS_TRIED_GROUPS = 4
_FINE_BELOW = 24  # smaller numbers are chosen exactly, and larger ones to within a quarter
_MAX_SLOWDOWN = 12  # the maximum visits every 0, and is not tried where that takes so many times as long
_QUICK_MICROSECONDS = 60_000  # for a pass. Below this every model is tried, and above it the search takes short cuts.


class Wishes(NamedTuple):
    """What the user has fixed, or None, and how far the search may go."""

    n_causes: int | None
    n_groups: int | None
    rule: Rule | None
    absence: bool | None
    most_causes: int
    most_groups: int


class SizeTrial(NamedTuple):
    mixtures: list[Mixture]  # one for each fold
    is_reversed: bool
    scores: np.ndarray  # of the folds' held-out rows

    @property
    def shape(self) -> Shape:
        return Shape.of(self.mixtures[0])

    @classmethod
    def restored(cls, saved: list[Any]) -> "SizeTrial":
        return cls([Mixture(*mixture) for mixture in saved[0]], *saved[1:])


@dataclass
class SizeSearch:
    """`folds` has the rows as they are (False), with the mostly-yes columns reversed (True), or both."""

    runner: Runner
    folds: dict[bool, list[Fold]]
    wishes: Wishes
    on_trial: Callable[[list[SizeTrial]], None]
    resumed: list[SizeTrial]  # the trials that an interrupted search had made
    trials: list[SizeTrial] = field(default_factory=list)
    _made: dict[tuple[Any, ...], SizeTrial] = field(default_factory=dict)

    def run(self) -> SizeTrial:
        """The smallest model that is as good as any, within noise."""
        rule, wishes = self.wishes.rule or "or", self.wishes
        roots = [self._root(is_reversed, rule) for is_reversed in self.folds]
        causes = self._climb(self._best([self._grow(root, "n_causes") for root in roots]), "n_causes")
        root = roots[list(self.folds).index(causes.is_reversed)]
        if wishes.n_causes is None and not self._helps(causes, root):
            causes = root
        groups = self._climb(root, "n_groups")
        if wishes.n_groups is None and groups is not root:  # the last doubling overshot, and the best may lie between
            self._prune(self.trials[-1], groups)
            groups = self._best(
                [trial for trial in self.trials if trial.shape.n_causes == 0 and trial.is_reversed == root.is_reversed]
            )
        starts = [self._climb(causes, "n_groups")] if causes is not root else []
        is_settled = (
            bool(starts)
            and self._is_slow(starts[0])
            and starts[0].shape.n_groups > 1
            and self._helps(starts[0], groups)
        )
        if groups is not root and not is_settled:
            starts.append(self._climb(groups, "n_causes"))
        best = self._best([trial for trial in (*starts, causes, groups) if self._is_wished(trial)])
        if best.shape.n_causes and best.shape.n_groups > 1 and not is_settled:
            best = self._climb(self._climb(best, "n_groups"), "n_causes")
        for trial in (best, causes):
            if self._is_wished(trial) and self._could_win_once_pruned(trial, best) and self._has_structure():
                pruned = self._prune(trial, best)
                if wishes.rule is None and pruned.shape.n_causes and self._can_afford_maximum(pruned):
                    other = self._try(pruned, [pruned.shape._replace(rule="max")])
                    if self._is_as_good(other, pruned):
                        self._prune(other, self._best(self.trials))
            if best is causes:
                break
        return self.choice()

    def choice(self) -> SizeTrial:
        wished = [trial for trial in self.trials if self._is_wished(trial)]
        best = self._best(wished)
        good = [trial for trial in wished if self._is_as_good(trial, best)] if self._has_structure() else wished
        return min(good, key=lambda trial: (trial.shape.n_causes + trial.shape.n_groups, -self.score(trial)))

    def rivals(self) -> dict[str, SizeTrial]:
        """The best of each simpler kind of model that was tried."""
        kinds = {
            "independent columns": self.trials[:1],
            "groups only": [trial for trial in self.trials if trial.shape.n_causes == 0 and trial.shape.n_groups > 1],
            "causes only": [trial for trial in self.trials if trial.shape.n_causes > 0 and trial.shape.n_groups == 1],
        }
        return {kind: max(trials, key=self.score) for kind, trials in kinds.items() if trials}

    def score(self, trial: SizeTrial) -> float:
        return self._compare(trial.scores).mean

    def lead(self, trial: SizeTrial, other: SizeTrial) -> Difference:
        return self._compare(trial.scores - other.scores)

    def _compare(self, values: np.ndarray) -> Difference:
        return Difference.of(values, next(iter(self.folds.values())))

    def _best(self, trials: list[SizeTrial]) -> SizeTrial:
        return max(trials, key=self._worth)

    def _has_structure(self) -> bool:
        leads = (self.lead(trial, self.trials[0]) for trial in self.trials)
        return any(lead.mean > _STRUCTURE_ERRORS * max(lead.error, _LEAST_ERROR) for lead in leads)

    def _worth(self, trial: SizeTrial) -> float:
        """The score, less ½ log n nats in all for each cause and group.

        A model with idle parts scores almost exactly as one without does, so no standard error would tell them apart.
        """
        n_rows = sum(cells.weights.sum() for cells in next(iter(self.folds.values()))[0])
        return self.score(trial) - (trial.shape.n_causes + trial.shape.n_groups) * np.log(n_rows) / (2 * n_rows)

    def _is_as_good(self, trial: SizeTrial, best: SizeTrial) -> bool:
        return self._worth(best) - self._worth(trial) <= max(_NOISE * self.lead(best, trial).error, _LEAST_ERROR)

    def _could_win_once_pruned(self, trial: SizeTrial, best: SizeTrial) -> bool:
        """Doubling leaves idle causes, which must not count against a model until pruning has had its turn."""
        behind = self.lead(best, trial)
        return behind.mean <= behind.error or self._is_as_good(trial, best)

    def _helps(self, larger: SizeTrial, trial: SizeTrial) -> bool:
        return self._worth(larger) - self._worth(trial) > max(_NOISE * self.lead(larger, trial).error, _LEAST_ERROR)

    def _is_wished(self, trial: SizeTrial) -> bool:
        return all(wish in (None, size) for wish, size in zip(self.wishes[:2], trial.shape[:2], strict=True))

    def _is_slow(self, trial: SizeTrial) -> bool:
        training = self.folds[trial.is_reversed][0].training
        return training.shape[0] * GroupedFitter.of(training).row_cost(trial.mixtures[0]) > _QUICK_MICROSECONDS

    def _can_afford_maximum(self, trial: SizeTrial) -> bool:
        training, mixture = self.folds[trial.is_reversed][0].training, trial.mixtures[0]
        fitter = GroupedFitter.of(training)
        cost = fitter.row_cost(mixture._replace(rule="max"))
        return cost <= max(_MAX_SLOWDOWN * fitter.row_cost(mixture), _QUICK_MICROSECONDS / training.shape[0])

    def _root(self, is_reversed: bool, rule: Rule) -> SizeTrial:
        start = SizeTrial(
            [independent(fold.training, rule) for fold in self.folds[is_reversed]], is_reversed, np.empty(0)
        )
        return self._try(start, [])

    def _grow(self, trial: SizeTrial, axis: Axis) -> SizeTrial:
        """Twice as large, or as large as the user wishes; the same trial if it may not grow."""
        size, wish = getattr(trial.shape, axis), getattr(self.wishes, axis)
        most = self.wishes.most_causes if axis == "n_causes" else self.wishes.most_groups
        target = (
            min(
                (4 if axis == "n_groups" and size < _FINE_BELOW and self._is_slow(trial) else 2) * size
                or _FIRST_CAUSES,
                most,
            )
            if wish is None
            else wish
        )
        if target <= size:
            return trial
        shape = trial.shape.with_size(axis, target)
        spares = trial.shape.with_size(axis, getattr(shape.with_spares(), axis))
        return self._try(trial, [shape] if wish is None else [spares, shape])

    def _climb(self, trial: SizeTrial, axis: Axis) -> SizeTrial:
        """Grow for as long as that helps."""
        best = trial
        while (larger := self._grow(trial, axis)) is not trial:
            if getattr(self.wishes, axis) is not None or self._helps(larger, best):
                best = larger
            elif axis == "n_causes" or larger.shape.n_groups >= _ALWAYS_TRIED_GROUPS:
                break
            trial = larger
        return best

    def _prune(self, trial: SizeTrial, best: SizeTrial) -> SizeTrial:
        """Shrink for as long as the model is as good as the `best`, or is getting better."""
        axes: list[Axis] = ["n_causes", "n_groups"]
        steps = {axis: max(1, getattr(trial.shape, axis) // 4) for axis in axes if getattr(self.wishes, axis) is None}
        while steps:
            for axis in list(steps):
                size, least = getattr(trial.shape, axis), int(axis == "n_groups")
                step = min(steps[axis], max(1, size // 4), size - least)
                smaller = self._try(trial, [trial.shape.with_size(axis, size - step)]) if step else None
                if smaller is not None and (
                    self._is_as_good(smaller, best) or self._worth(smaller) > self._worth(trial)
                ):
                    trial, best = smaller, self._best([best, smaller])
                elif step > 1 and size <= _FINE_BELOW:
                    steps[axis] = step // 2
                else:
                    del steps[axis]
        return trial

    def _try(self, parent: SizeTrial, shapes: list[Shape]) -> SizeTrial:
        request = id(parent.mixtures), *shapes
        if shapes and request in self._made:
            return self._made[request]
        if len(self.trials) < len(self.resumed):
            trial = self.resumed[len(self.trials)]
        else:
            job = partial(_fit_fold, shapes, len(self.trials))
            label = "Trying {} causes in {} groups".format(*(shapes or [parent.shape])[-1])
            fits = run_jobs(
                self.runner, job, list(zip(self.folds[parent.is_reversed], parent.mixtures, strict=True)), label
            )
            trial = SizeTrial(
                [mixture for mixture, _ in fits], parent.is_reversed, np.concatenate([scores for _, scores in fits])
            )
        self.trials.append(trial)
        self._made[request] = trial
        self.on_trial(self.trials)
        return trial


def _fit_fold(shapes: list[Shape], seed: int, runner: Runner, item: tuple[Fold, Mixture]) -> tuple[Mixture, np.ndarray]:
    fold, start = item
    fitter = GroupedFitter.of(fold.training)
    mixture = fitter.resized(runner, fold.training, start, shapes, seed)
    return mixture, infer_all(runner, fold.held_out, fitter.inference(mixture)).scores
