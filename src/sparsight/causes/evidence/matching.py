"""Finding the causes and groups of one model again in another."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from sparsight.causes.features import Profiles
from sparsight.causes.mixture import Mixture, cosines
from sparsight.causes.questions import Questions


def unit_shares(mixture: Mixture) -> np.ndarray:
    return np.append(mixture.priors, mixture.shares)


def signatures(mixture: Mixture, n_rows: float) -> np.ndarray:
    """How each unit's rows differ from the usual, as angles, whose errors are equal; less one such error."""
    given, usual, _ = Profiles.of(mixture, Questions(mixture.n_columns))
    shifts = np.arcsin(np.sqrt(given)) - np.arcsin(np.sqrt(usual))
    error = np.minimum(
        0.5 / np.sqrt(n_rows * unit_shares(mixture) + 1)[:, None], np.abs(shifts).max(axis=1, keepdims=True) / 2
    )
    return np.sign(shifts) * np.maximum(np.abs(shifts) - error, 0)


def match(first: Mixture, second: Mixture, n_rows: float) -> tuple[np.ndarray, np.ndarray]:
    """For each unit of the first, its partner in the second and their cosine. Causes pair with causes only."""
    similarity, n_causes = cosines(signatures(first, n_rows), signatures(second, n_rows)), first.n_causes
    if first.n_groups == 1:
        similarity[-1, -1] = 1
    causes = linear_sum_assignment(similarity[:n_causes, :n_causes], maximize=True)[1]
    groups = linear_sum_assignment(similarity[n_causes:, n_causes:], maximize=True)[1]
    partners = np.append(causes, n_causes + groups)
    return partners, similarity[np.arange(len(partners)), partners]
