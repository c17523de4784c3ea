"""Which causes a model can best do without."""

import numpy as np

from sparsight.causes.mixture import cosines
from sparsight.causes.removal import ALIKE
from sparsight.causes.truncated.tables import Parameters

_WITHIN = 0.75  # the share of a cause that another must cover, to have it as a part


def prune(parameters: Parameters, usefulness: np.ndarray, n_kept: int) -> Parameters:
    """Drop the least useful causes, leaving `n_kept` or more.

    Each of two duplicates looks useless, so dropping one spares the other until its usefulness is measured again.
    """
    similarity, priors = similarities(parameters, parameters), parameters.priors.copy()
    is_kept, is_spared = np.ones(len(priors), bool), np.zeros(len(priors), bool)
    for dropped in np.argsort(_allow_for_parts(parameters, usefulness), kind="stable")[: len(priors) - n_kept]:
        if is_spared[dropped]:
            continue
        is_kept[dropped] = False
        heir = np.where(is_kept, similarity[dropped], -1).argmax()
        if similarity[dropped, heir] > ALIKE:
            is_spared[heir] = True
            priors[heir] += priors[dropped] * (1 - priors[heir]) * similarity[dropped, heir] ** 2
    return Parameters(parameters.components[is_kept], priors[is_kept], parameters.background)


def _allow_for_parts(parameters: Parameters, usefulness: np.ndarray) -> np.ndarray:
    """Lower the usefulness of causes that are unions of others.

    The E-step takes them to be vital, since it never tries switching on two causes in place of one.
    """
    components, priors, background = parameters
    excess = np.maximum(components - background, 0)
    overlap = excess @ excess.T
    energy = overlap.diagonal() + 1e-30
    is_part = (overlap > _WITHIN * energy) & ~np.eye(len(priors), dtype=bool)  # the column's cause, of the row's
    uncovered = np.square(np.maximum(excess - is_part @ excess, 0)).sum(axis=1) / energy
    prices = np.log((1 - priors) / priors)
    return np.minimum(usefulness, uncovered * usefulness + priors * np.maximum(is_part @ prices - prices, 0))


def similarities(first: Parameters, second: Parameters) -> np.ndarray:
    """The cosine between each pair of causes' excesses over the background; 0 for a cause that has none."""
    return cosines(*(np.maximum(model.components - model.background, 0) for model in (first, second)))
