"""A fitted model in words and numbers: each cause's columns, and the causes that add nothing."""

import numpy as np

from sparsight.causes.answers import expected_cells
from sparsight.causes.pruning import similarities
from sparsight.causes.tables import Parameters

_DUPLICATE_SIMILARITY = 0.98


def find_redundant(parameters: Parameters, total_weight: float) -> dict[int, str]:
    """What is wrong with each cause that raises less than half a cell in all the rows seen, or repeats another."""
    raised = parameters.priors * total_weight * np.maximum(parameters.components - parameters.background, 0).sum(axis=1)
    is_dead = (raised < 0.5) | (parameters.priors * (total_weight + 1) < 1)
    is_copy = np.tril(similarities(parameters, parameters) > _DUPLICATE_SIMILARITY, -1) & ~is_dead
    return {
        int(cause): "dead" if is_dead[cause] else f"duplicate of cause {is_copy[cause].argmax()}"
        for cause in np.flatnonzero(is_dead | is_copy.any(axis=1))
    }


def summarise(parameters: Parameters, names: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """For each cause, the `count` columns that tell most about whether it is on."""
    priors = parameters.priors
    overall = expected_cells(priors[None], parameters)[0]
    given_on = expected_cells(np.maximum(priors, np.eye(len(priors))), parameters)
    # The divergence from the overall rate favours neither the merely common columns nor the merely rare.
    divergence = given_on * np.log(given_on / overall) + (1 - given_on) * np.log((1 - given_on) / (1 - overall))
    divergence[parameters.components <= parameters.background] = -np.inf
    causes = np.repeat(np.arange(len(priors)), min(count, len(names)))
    columns = np.argsort(-divergence, axis=1, kind="stable")[:, :count].ravel()
    causes, columns = (part[np.isfinite(divergence[causes, columns])] for part in (causes, columns))
    return {
        "cause": causes,
        "prevalence": priors[causes],
        "feature": names[columns],
        "probability": given_on[causes, columns],
        "lift": given_on[causes, columns] / overall[columns],
    }
