"""Finding the causes and groups of one model again in another."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from sparsight.causes.features import Profiles
from sparsight.causes.mixture import Mixture, cosines
from sparsight.causes.questions import Questions

_NEAR_COPY = 0.7  # the cosine from which a unit may be a piece of another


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


def leaders(mixture: Mixture, n_rows: float) -> np.ndarray:
    """For each unit, the most prevalent one of its kind of which it is a near-copy, or else itself."""
    own, shares = signatures(mixture, n_rows), unit_shares(mixture)
    is_cause = np.arange(len(shares)) < mixture.n_causes
    is_like = (cosines(own, own) > _NEAR_COPY) & (is_cause[:, None] == is_cause) | np.eye(len(shares), dtype=bool)
    return np.where(is_like, shares, -1).argmax(axis=1)


def match(first: Mixture, second: Mixture, n_rows: float, by_rank: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """For each unit of the first, its partner in the second and their cosine. Causes pair with causes only.

    With `by_rank`, a unit that is a near-copy of a more prevalent one prefers a partner that is one too.
    """
    similarity, n_causes = cosines(signatures(first, n_rows), signatures(second, n_rows)), first.n_causes
    if first.n_groups == 1:
        similarity[-1, -1] = 1
    appeal = similarity
    if by_rank:
        leads_first, leads_second = (leaders(model, n_rows) == np.arange(len(similarity)) for model in (first, second))
        appeal = similarity * np.where(leads_first[:, None] == leads_second, 1, _NEAR_COPY)
    causes = linear_sum_assignment(appeal[:n_causes, :n_causes], maximize=True)[1]
    groups = linear_sum_assignment(appeal[n_causes:, n_causes:], maximize=True)[1]
    partners = np.append(causes, n_causes + groups)
    return partners, similarity[np.arange(len(partners)), partners]
