"""A model without some of its causes or groups, in which what is left stands in for them as well as it can."""

from typing import Any

import numpy as np

from sparsight.causes.mixture import MIN_CHANCE, Mixture, cosines, possible

ALIKE = 0.6  # the similarity above which a cause can stand in for another
_MOST_TAKEN = 0.7  # of a background, to make room for causes


def without_cause(mixture: Mixture, cause: int) -> Mixture:
    """A similar cause takes over its rows, and the backgrounds what is left, so that each group keeps its means."""
    excesses, prevalences = mixture.excesses(), mixture.prevalences.copy()
    similarity = cosines(excesses[cause, None], excesses)[0]
    similarity[cause] = 0
    if similarity.max() > ALIKE:
        heir = similarity.argmax()
        prevalences[:, heir] += prevalences[:, cause] * (1 - prevalences[:, heir]) * similarity[heir] ** 2
    others = np.delete(np.arange(mixture.n_causes), cause)
    smaller = mixture._replace(prevalences=possible(prevalences)).reordered(others, np.arange(mixture.n_groups))
    return with_means(smaller, mixture.group_means())


def without_group(mixture: Mixture, group: int) -> Mixture:
    """Merged into the group that is most like it."""
    heirs = np.arange(mixture.n_groups)
    heirs[group] = _merging_losses(mixture)[group].argmin()
    return _pooled(mixture, heirs)


def fewer_groups(mixture: Mixture, n_groups: int) -> Mixture:
    """Merge the most similar pairs. A group takes part in one merger at most, so it may leave more than `n_groups`."""
    losses = _merging_losses(mixture)
    pairs: list[list[Any]] = []
    while len(pairs) < mixture.n_groups - n_groups and np.isfinite(losses.min()):
        pairs.append(list(np.unravel_index(losses.argmin(), losses.shape)))
        losses[pairs[-1]] = losses[:, pairs[-1]] = np.inf
    heirs = np.arange(mixture.n_groups)
    for first, second in pairs:
        heirs[first] = second
    return _pooled(mixture, heirs)


def _pooled(mixture: Mixture, heirs: np.ndarray) -> Mixture:
    parts = (np.unique(heirs)[:, None] == heirs) * mixture.shares
    shares = parts.sum(axis=1)
    prevalences, backgrounds = (possible(parts @ rates / shares[:, None]) for rates in mixture[1:3])
    return Mixture(mixture.components, prevalences, backgrounds, shares, mixture.rule)


def _merging_losses(mixture: Mixture) -> np.ndarray:
    """About the nats per row lost by merging each pair. Groups that overlap lose less than their distance says."""
    angles = np.arcsin(np.sqrt(np.hstack([mixture.backgrounds, mixture.prevalences])))
    lengths = np.square(angles).sum(axis=1)
    distances = np.maximum(lengths[:, None] + lengths - 2 * angles @ angles.T, 0)
    shares = mixture.shares
    losses = 2 * distances * np.outer(shares, shares) / (shares[:, None] + shares) * distances / (distances + 1)
    np.fill_diagonal(losses, np.inf)
    return losses


def with_means(mixture: Mixture, means: np.ndarray) -> Mixture:
    """With backgrounds under which the groups have about these means."""
    now, backgrounds = mixture.group_means(), mixture.backgrounds
    wanted = 1 - (1 - backgrounds) * (1 - means) / np.maximum(1 - now, MIN_CHANCE)
    return mixture._replace(
        backgrounds=possible(np.maximum(wanted, (1 - _MOST_TAKEN) * backgrounds * np.minimum(means / now, 1)))
    )
