"""Tables with planted groups and causes, whose truth is known."""

from typing import Literal, NamedTuple

import numpy as np

_CAUSE_SHARE, _GROUP_SHARE = 0.3, 0.15  # of the columns, that each cause and each group raises
_WEIGHTS, _GROUP_RATES, _BACKGROUND, _PREVALENCES = (0.4, 0.85), (0.5, 0.8), (0.02, 0.08), (0.1, 0.4)


class PlantedTable(NamedTuple):
    """What `make_causes` returns.

    Attributes
    ----------
    rows : ndarray of shape (n_samples, n_columns)
        The table, of 0 and 1.
    causes : ndarray of shape (n_samples, n_causes)
        Whether each cause is on in each row.
    groups : ndarray of shape (n_samples,)
        Each row's group.
    components : ndarray of shape (n_causes, n_columns)
        The causes' weights.
    priors : ndarray of shape (n_causes,)
        The probability that each cause is on.
    """

    rows: np.ndarray
    causes: np.ndarray
    groups: np.ndarray
    components: np.ndarray
    priors: np.ndarray


def make_causes(
    n_samples: int = 1000,
    n_causes: int = 4,
    n_groups: int = 1,
    rule: Literal["max", "or"] = "or",
    *,
    n_columns: int = 40,
    random_state: int | None = None,
) -> PlantedTable:
    """Draw a yes/no table from a random model of the kind that `CauseModel` fits.

    Each cause raises 30% of the columns, with weights from 0.4 to 0.85, and is on in 10% to 40% of a group's rows.
    The groups are about equally large, and each raises 15% of the columns above a background of 2% to 8%.

    Parameters
    ----------
    n_samples : int, default=1000
    n_causes : int, default=4
    n_groups : int, default=1
    rule : {"max", "or"}, default="or"
    n_columns : int, default=40
    random_state : int, optional
        The same seed gives the same model for any `n_samples`.

    Returns
    -------
    PlantedTable

    Examples
    --------
    >>> from sparsight.datasets import make_causes
    >>> make_causes(100, n_causes=3, n_groups=2, random_state=0).rows.shape
    (100, 40)
    """
    from sparsight.causes.mixture import Mixture  # it brings Numba, which the other data sets do without

    if rule not in ("max", "or"):
        raise ValueError(f"The rule must be 'max' or 'or', not {rule!r}.")
    rng = np.random.default_rng(random_state)

    def raised(count: int, share: float, ends: tuple[float, float]) -> np.ndarray:
        is_raised = rng.random((count, n_columns)).argsort(axis=1) < share * n_columns
        return is_raised * rng.uniform(*ends, is_raised.shape)

    components, backgrounds = raised(n_causes, _CAUSE_SHARE, _WEIGHTS), rng.uniform(*_BACKGROUND, n_columns)
    backgrounds = np.maximum(backgrounds, raised(n_groups, _GROUP_SHARE * (n_groups > 1), _GROUP_RATES))
    prevalences, shares = rng.uniform(*_PREVALENCES, (n_groups, n_causes)), rng.dirichlet(np.full(n_groups, 20.0))
    mixture, groups = (
        Mixture(components, prevalences, backgrounds, shares, rule),
        rng.choice(n_groups, n_samples, p=shares),
    )
    on = rng.random((n_samples, n_causes)) < prevalences[groups]
    rows = rng.random((n_samples, n_columns)) < mixture.expected_cells(on, groups)
    return PlantedTable(rows.astype(np.uint8), on, groups, components, mixture.priors)
