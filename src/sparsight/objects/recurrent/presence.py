"""Whether the object that the network settled on is really in the picture."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from sparsight.network import wiring
from sparsight.network.kernels import BELOW, Wiring
from sparsight.objects.recurrent.front_end import SIDE, OrientedCoder
from sparsight.objects.recurrent.readout import shares
from sparsight.objects.recurrent.settling import Settled

N_CUES = 7
ABSENT = -20.0  # the log-odds where the picture gives the settled views no support at all
_REGIONS = 4  # along each side of the frame


def cues(net: Wiring, picture: Any, settled: Settled) -> np.ndarray:
    """Measures of how a settled state fits the picture. They are logarithms, so that weighted sums give any ratio.

    A half-hidden object fits very well in some regions, and a look-alike fairly well in all, which tells them apart.
    """
    on = np.flatnonzero(settled.views.any(axis=0))
    field = shares(settled.views)[:, on] @ wiring.matrix(net, 1, BELOW)[:, on].T  # what the views that are on look for
    seen, drawn = picture.toarray(), np.sqrt(settled.edges)
    support, possible = _by_region(field * seen), _by_region(np.maximum(field, 0) * drawn)
    totals = [(one * other).sum(axis=1) for one, other in ((seen, drawn), (seen, seen), (drawn, drawn), (field, drawn))]
    totals.append(np.square(field * seen).sum(axis=1))
    regional = (np.square(np.maximum(support, 0)) / (possible + 0.1)).sum(axis=1)
    return np.log1p(100 * np.maximum(np.column_stack([support.sum(axis=1), regional, *totals]), 0))


def _by_region(rows: np.ndarray) -> np.ndarray:
    patches_down = SIDE // OrientedCoder.patch // _REGIONS
    return rows.reshape(len(rows), _REGIONS, patches_down, _REGIONS, -1).sum(axis=(2, 4)).reshape(len(rows), -1)


def learn_odds(there: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """The weights, and then the offset, that turn rows of cues into log-odds when both answers are equally likely."""
    examples, is_there = np.concatenate([there, absent]), np.repeat([True, False], [len(there), len(absent)])
    middle, spread = examples.mean(axis=0), examples.std(axis=0) + 1e-9
    model = LogisticRegression(class_weight="balanced").fit((examples - middle) / spread, is_there)
    weights = model.coef_[0] / spread
    return np.append(weights, model.intercept_[0] - weights @ middle).astype(np.float64)


def log_odds(weights: np.ndarray, examples: np.ndarray) -> np.ndarray:
    odds = (examples * weights[:-1]).sum(axis=1) + weights[-1]
    return np.where(examples[:, 0] > 0, odds, ABSENT)
