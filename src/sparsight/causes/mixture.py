"""The parameters of groups under shared causes, and what follows from them without any rows."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from sparsight._core.compute.compilation import kernel
from sparsight.causes.cells import Cells

Rule = Literal["max", "or"]
MIN_CHANCE, MAX_CHANCE = 1e-6, 1 - 1e-5  # of any parameter; the kernel multiplies three such factors at a time


class Raised(NamedTuple):
    """The weights that matter: column d has the `causes` and `weights` from `starts[d]` to `starts[d + 1]`."""

    starts: np.ndarray
    causes: np.ndarray
    weights: np.ndarray  # ascending within a column

    @classmethod
    def of(cls, components: np.ndarray, least: np.ndarray | float) -> "Raised":
        columns, causes = np.nonzero((components > least).T)
        weights = components[causes, columns]
        order = np.argsort(columns + weights / 2, kind="stable")
        return cls(np.searchsorted(columns, np.arange(components.shape[1] + 1)), causes[order], weights[order])


class Mixture(NamedTuple):
    """c ~ Categorical(shares), s_h ~ Bernoulli(prevalences[c, h]), and a cell is 1 by the `rule`:

    max:  p_d = max(b_cd, max_h s_h W_hd)        or:  p_d = 1 − (1 − b_cd) Π_h (1 − s_h W_hd)
    """

    components: np.ndarray  # W, (causes, columns)
    prevalences: np.ndarray  # (groups, causes)
    backgrounds: np.ndarray  # b, (groups, columns)
    shares: np.ndarray  # (groups,)
    rule: Rule

    @property
    def n_causes(self) -> int:
        return len(self.components)

    @property
    def n_groups(self) -> int:
        return len(self.shares)

    @property
    def n_columns(self) -> int:
        return self.backgrounds.shape[1]

    @property
    def priors(self) -> np.ndarray:
        """The share of all rows in which each cause is on."""
        return self.shares @ self.prevalences

    def raised(self) -> Raised:
        return Raised.of(self.components, self.backgrounds.min(axis=0) if self.rule == "max" else 0.0)

    def expected_cells(self, on: np.ndarray, groups: np.ndarray, raised: Raised | None = None) -> np.ndarray:
        """P(cell = 1) for rows of these `groups` whose causes are `on` independently, with these chances."""
        cells = np.ascontiguousarray(self.backgrounds.T[:, groups])
        by_cause = np.ascontiguousarray(on.T, np.float64)
        _raise_cells(cells, by_cause, *(raised or self.raised()), self.rule == "max")
        return cells.T

    def group_means(self, raised: Raised | None = None) -> np.ndarray:
        """P(cell = 1 | group), as (groups, columns)."""
        return self.expected_cells(self.prevalences, np.arange(self.n_groups), raised)

    def groups_given(self, on: np.ndarray) -> np.ndarray:
        """P(group | the causes that are on), as (rows, groups)."""
        logs = np.log(self.shares) + on @ np.log(self.prevalences.T) + (1 - on) @ np.log1p(-self.prevalences.T)
        return softmax(logs, axis=1)

    def contrasts(self, group: int) -> np.ndarray:
        """In one group, P(cell = 1 | the cause is on) − P(cell = 1), as (causes, columns)."""
        on = np.maximum(self.prevalences[group], np.eye(self.n_causes + 1, self.n_causes))
        cells = self.expected_cells(on, np.full(len(on), group))
        return cells[:-1] - cells[-1]

    def shown_components(self) -> np.ndarray:
        """Under the maximum, any weight below every background means the same, and is shown as the lowest of them."""
        return np.maximum(self.components, self.backgrounds.min(axis=0)) if self.rule == "max" else self.components

    def bases(self) -> np.ndarray:
        """The mean background of each cause's rows, as (causes, columns)."""
        return (self.prevalences.T * self.shares / self.priors[:, None]) @ self.backgrounds

    def excesses(self) -> np.ndarray:
        """How far each cause, on alone, lifts each cell above that."""
        bases = self.bases()
        return np.maximum(self.components - bases, 0) if self.rule == "max" else self.components * (1 - bases)

    def reordered(self, causes: np.ndarray, groups: np.ndarray) -> "Mixture":
        """With these causes and groups only, in this order."""
        shares, prevalences = self.shares[groups], self.prevalences[np.ix_(groups, causes)]
        return Mixture(self.components[causes], prevalences, self.backgrounds[groups], shares / shares.sum(), self.rule)


def possible(chances: np.ndarray) -> np.ndarray:
    return np.clip(chances, MIN_CHANCE, MAX_CHANCE)


def independent(rows: Cells, rule: Rule) -> Mixture:
    """No causes and one group."""
    ones, missing = rows.matrices()
    means = (rows.weights @ ones + 0.2) / (np.maximum(rows.weights.sum() - rows.weights @ missing, 0) + 0.4)
    return Mixture(np.empty((0, rows.n_columns)), np.empty((1, 0)), possible(means[None]), np.ones(1), rule)


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each row of one and each row of the other; 0 for a row of zeros."""
    left, right = (rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30) for rows in (first, second))
    return left @ right.T


@kernel
def _raise_cells(
    cells: np.ndarray, on: np.ndarray, starts: np.ndarray, causes: np.ndarray, weights: np.ndarray, is_max: bool
) -> None:
    """Turn the backgrounds in `cells` (columns, rows) into means over the causes that are `on` (causes, rows)."""
    for column in range(cells.shape[0]):
        for row in range(cells.shape[1]):
            chance = base = cells[column, row]
            for edge in range(starts[column], starts[column + 1]):
                if not is_max:
                    chance += on[causes[edge], row] * weights[edge] * (1 - chance)
                elif weights[edge] > base:  # a cause that is on overrides the weaker ones, which came before it
                    chance += on[causes[edge], row] * (weights[edge] - chance)
            cells[column, row] = chance
