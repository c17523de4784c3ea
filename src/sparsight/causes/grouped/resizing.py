"""Turning a model into one with other numbers of causes and groups, or another rule, to train on from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sparsight._core.compute.runner import Runner
from sparsight.causes.cells import Cells
from sparsight.causes.grouped.em import GroupedLearner
from sparsight.causes.grouped.inference import Sampler
from sparsight.causes.mixture import MAX_CHANCE, Mixture, Rule, cosines, independent, possible
from sparsight.causes.pairs import PAIRED_COLUMNS, draw_index, standing_out, striking_pairs
from sparsight.causes.removal import ALIKE, with_means, without_cause
from sparsight.causes.results import Posterior, Predict

_CUT = 0.4  # a new cause keeps the columns that stand out at least this share as much as its leading ones
_MAX_WEIGHT = 0.9  # of a new cause
_ANCHORS = 192  # the most columns on which a group may be split
_SPLIT_ROWS = 4.0  # pseudo-counts, from each half toward its group


def with_rule(mixture: Mixture, rule: Rule) -> Mixture:
    """Under the other rule, with each cause alone doing about what it did."""
    if rule == mixture.rule:
        return mixture
    excesses, base = mixture.excesses(), mixture.bases()
    weights = np.where(excesses > 0, base + excesses, 0) if rule == "max" else excesses / (1 - base)
    return mixture._replace(components=np.minimum(weights, MAX_CHANCE), rule=rule)


@dataclass
class Resizer:
    """The changes that look at a sample of the rows."""

    runner: Runner
    sample: Cells
    learner: GroupedLearner
    rng: np.random.Generator

    def more_causes(self, mixture: Mixture, count: int) -> Mixture:
        """Seed each cause from the rows in which two columns are surprising 1s together, more often than by chance."""
        posterior, means, weights = self._infer(mixture, "listed"), mixture.group_means(), self.sample.weights
        (ones, gaps), sizes = self._matrices, self.sample.weights @ posterior.groups
        unexplained = 1 - posterior.predictions[self.sample.listed()[1] < self.sample.n_columns]
        residual = sparse.csr_array((np.square(unexplained), ones.indices, ones.indptr), ones.shape)
        columns = np.argsort(-(weights @ residual) * self.rng.random(ones.shape[1]))[:PAIRED_COLUMNS]
        cells = residual[:, columns].astype(np.float32).toarray()
        by_group = (posterior.groups.T * weights).astype(np.float32) @ cells
        together, by_chance = (cells.T * weights.astype(np.float32)) @ cells, by_group.T / (sizes + 1e-9) @ by_group
        firsts, seconds, odds = striking_pairs(together, by_chance)
        components, prevalences = [mixture.components], [mixture.prevalences]
        for _ in range(count):
            pair = draw_index(self.rng, odds)
            members = np.sqrt(cells[:, firsts[pair]] * cells[:, seconds[pair]], dtype=float)
            members *= weights / max(members.max(), 1e-9)
            in_groups, n_seen = members @ posterior.groups, np.maximum(members.sum() - members @ gaps, 0)
            usual = possible((in_groups + 1e-9 * mixture.shares) @ means / (in_groups.sum() + 1e-9))
            own = np.maximum(possible((members @ ones + usual) / (n_seen + 1)), usual)
            is_part = standing_out(own, usual, _CUT)[1]
            raised = own if mixture.rule == "max" else (own - usual) / (1 - np.minimum(usual, _MAX_WEIGHT))
            components.append(np.where(is_part, np.minimum(raised, _MAX_WEIGHT), 0))
            prevalences.append((in_groups + 0.01) / (sizes + 2))
            odds[is_part[columns[firsts]] & is_part[columns[seconds]]] *= 1e-3  # the next one looks elsewhere
        larger = mixture._replace(components=np.vstack(components), prevalences=possible(np.column_stack(prevalences)))
        return with_means(larger, means)

    def fewer_causes(self, mixture: Mixture, n_causes: int) -> Mixture:
        """Drop the least useful. Each of two duplicates looks useless, so it may leave more than `n_causes`."""
        excesses = mixture.excesses()
        is_alike = cosines(excesses, excesses) > ALIKE
        dropped: list[int] = []
        for cause in self.least_useful(mixture)[: mixture.n_causes - n_causes]:
            if not is_alike[cause, dropped].any():
                dropped.append(cause)
        for cause in sorted(dropped, reverse=True):
            mixture = without_cause(mixture, cause)
        return mixture

    def least_useful(self, mixture: Mixture) -> np.ndarray:
        """The causes in order of use. A cause is of little use if others, or the backgrounds, can stand in for it."""
        needed = self.learner.expect(self.runner, self.sample, mixture).usefulness
        means, excesses = np.minimum(mixture.group_means(), MAX_CHANCE), np.square(mixture.excesses())
        spread = mixture.prevalences * (1 - mixture.prevalences)
        precision = 1 / (means * (1 - means) + 0.01)
        # Half the squared correlations that it gives to pairs of columns is about what independence would lose.
        pairs = np.square(spread) * (np.square(precision @ excesses.T) - np.square(precision) @ np.square(excesses).T)
        return np.argsort(np.minimum(needed, mixture.shares @ pairs / 4), kind="stable")

    def more_groups(self, mixture: Mixture, count: int) -> Mixture:
        """Split up to `count` groups, each on the column or cause that goes with others more than is expected."""
        posterior = self._infer(mixture, "none")
        members, means = posterior.groups * self.sample.weights[:, None], mixture.group_means()
        anchors, missing = self._anchors
        values = np.hstack([anchors, posterior.causes.astype(np.float32)])
        is_seen = np.hstack([1 - missing, np.ones(posterior.causes.shape, np.float32)])
        splits = [
            self._best_split(mixture, group, members[:, group], values, is_seen) for group in range(mixture.n_groups)
        ]
        chosen = np.argsort([-promise for promise, _ in splits], kind="stable")[:count]
        sides = np.column_stack([splits[group][1] for group in chosen])
        halves, parents = (
            np.hstack([members[:, chosen] * sides, members[:, chosen] * (1 - sides)]).T,
            np.tile(chosen, 2),
        )
        ones, gaps = self._matrices
        sizes = halves.sum(axis=1, keepdims=True) + _SPLIT_ROWS
        new_means = (halves @ ones + _SPLIT_ROWS * means[parents]) / (sizes - halves @ gaps)
        prevalences = (halves @ posterior.causes + _SPLIT_ROWS * mixture.prevalences[parents]) / sizes
        shares = mixture.shares[parents] * sizes[:, 0] / np.tile(sizes.reshape(2, -1).sum(axis=0), 2)
        new = Mixture(mixture.components, possible(prevalences), mixture.backgrounds[parents], shares, mixture.rule)
        new = with_means(new, new_means) if mixture.n_causes else new._replace(backgrounds=possible(new_means))
        kept = np.setdiff1d(np.arange(mixture.n_groups), chosen)
        prevalences, backgrounds, shares = (
            np.concatenate([old[kept], added]) for old, added in zip(mixture[1:4], new[1:4], strict=True)
        )
        return Mixture(mixture.components, prevalences, backgrounds, shares, mixture.rule)

    def _best_split(
        self, mixture: Mixture, group: int, members: np.ndarray, values: np.ndarray, is_seen: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """How promising it is, and each row's side of it from 0 to 1."""
        rows = np.flatnonzero(members > 0.02 * self.sample.weights)
        weights, size = members[rows].astype(np.float32), members[rows].sum() + 1e-9
        means = weights @ values[rows] / (weights @ is_seen[rows] + 1e-9)
        deviations = (values[rows] - means) * is_seen[rows]
        excess = (deviations.T * weights) @ deviations / size
        if mixture.n_causes:
            on = mixture.prevalences[group]
            effects = np.hstack(
                [mixture.contrasts(group)[:, self._anchor_columns] / (1 - on[:, None]), np.eye(len(on))]
            )
            seen = weights @ is_seen[rows] / size
            excess -= (effects.T * on * (1 - on)) @ effects * np.outer(seen, seen)
        np.fill_diagonal(excess, 0)
        variances = np.maximum(means * (1 - means), 0) + 2 / size
        promise = np.maximum(size * np.square(excess) / np.outer(variances, variances) - 2, 0).sum(axis=1)
        anchor = promise.argmax()
        sides = np.where(is_seen[:, anchor], values[:, anchor], means[anchor])
        return float(promise[anchor] + 1e-6 * size), 0.02 + 0.96 * sides

    @cached_property
    def _matrices(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        return self.sample.matrices()

    @cached_property
    def _anchor_columns(self) -> np.ndarray:
        means = independent(self.sample, "or").backgrounds[0]
        return np.argsort(-means * (1 - means) * self.rng.uniform(0.3, 1, len(means)))[:_ANCHORS]

    @cached_property
    def _anchors(self) -> list[np.ndarray]:
        return [matrix[:, self._anchor_columns].astype(np.float32).toarray() for matrix in self._matrices]

    def _infer(self, mixture: Mixture, predict: Predict) -> Posterior:
        sampler = Sampler.of(mixture, self.learner.n_draws, self.learner.n_ones)
        return Posterior.joined(self.sample, self.runner.each(sampler.infer, self.sample, sampler.block_rows, predict))
