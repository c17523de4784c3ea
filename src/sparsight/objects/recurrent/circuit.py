"""The engine's four layers, and their weights before gradient descent.

Layer 1 holds edges. Layer 2 has a unit for each view, layer 3 one for each class, and layer 4 the object codes. The
drives of layers 2 and 3 act as log-odds, because each of those layers shares a fixed amount of activity.
"""

from typing import Any

import numpy as np

from sparsight.network import wiring
from sparsight.network.kernels import ABOVE, BELOW, FULL_DRIVE, LATERAL, Wiring

N_STEPS = 7
CODE_SIZE, CODE_ACTIVE = 256, 10
TOP_R = 1000, 4, 4, 2 * CODE_ACTIVE
TYPICAL_MATCH = 6.0  # the drive that a whole view gives its unit. More makes one view win, and less blends more.
_VIEW_LEVEL, _CLASS_LEVEL = 2.0, 3.5  # at 2, the states of layer 2 add up to about 0.6 however many are on
_VIEW_ACTIVITY = 0.6
_VIEWS_TO_CLASS = 3.0
_CODE_TO_CLASS = 6.0  # an expectation overrules what layer 2 says
_UNDRAWN = 0.38  # just too little drive to fire, so that an edge which one view of two has still shows
_INHIBITION, _NEIGHBOUR = 8.0, 0.55  # views inhibit each other until their cosine reaches the second number
_LOCAL_SHARE = 0.7  # of the chance level, which is taken off patch by patch; the rest goes for the whole frame
_RARITY_FLOOR = 0.3


def receptive_fields(responses: np.ndarray, in_clutter: np.ndarray) -> np.ndarray:
    """Each view's feedforward weights: how much more often an edge shows in its scenes than by chance.

    `responses` is layer 1's mean state in each view's scenes, as (views, patches, a patch's units), and `in_clutter`
    the mean state of each of a patch's units in clutter. Rare edges count for more, and chance matches are scaled to
    one size for all views.
    """
    chance = (in_clutter / in_clutter.sum()).astype(np.float32)
    excess = np.sqrt(responses)
    local = excess.sum(axis=2, keepdims=True)
    excess -= (_LOCAL_SHARE * local + (1 - _LOCAL_SHARE) * local.mean(axis=1, keepdims=True)) * chance
    fields = excess / (chance + _RARITY_FLOOR * chance.mean())
    fields /= np.sqrt(np.einsum("vpu,vpu->v", fields, excess))[:, None, None] + 1e-9
    return fields.reshape(len(fields), -1)


def connect(
    fields: np.ndarray, seen: Any, drawn: Any, classes: np.ndarray, codes: np.ndarray, feedback: bool, laterals: bool
) -> Wiring:
    """Link each view to its edges and to its class, and each class to its object code, both ways.

    `seen` and `drawn` are CSR rows of layer 1 for each view: as the picture gives it, and as feedback should.
    """
    sizes = [fields.shape[1], len(fields), *codes.shape]
    wiring.check_size(sizes, N_STEPS)
    weights, shared = np.zeros(wiring.count_weights(sizes), np.float32), (0, _VIEW_LEVEL, _CLASS_LEVEL, 0)
    net = wiring.lay_out(weights, sizes, TOP_R, np.zeros((4, 2)), feedback, laterals, shared)
    matches, members = seen.multiply(fields).sum(axis=1), classes[:, None] == np.arange(len(codes))
    scale = TYPICAL_MATCH / np.median(matches[matches > 0])
    np.multiply(fields.T, np.float32(scale), out=wiring.matrix(net, 1, BELOW))
    wiring.matrix(net, 2, BELOW)[:] = _VIEWS_TO_CLASS / _VIEW_ACTIVITY * members
    wiring.matrix(net, 3, BELOW)[:] = FULL_DRIVE * codes
    if feedback:
        wiring.matrix(net, 2, ABOVE)[:] = _CODE_TO_CLASS / CODE_ACTIVE * codes.T
        # Enough to lift an expected class's views well above the best match that any other can have.
        wiring.matrix(net, 1, ABOVE)[:] = 2 * scale * matches.max() * members.T
        projective, entries = wiring.matrix(net, 0, ABOVE), drawn.tocoo()
        projective[:] = _UNDRAWN / _VIEW_ACTIVITY
        projective[entries.row, entries.col] = _drive_for(entries.data) / _VIEW_ACTIVITY
    if laterals:
        wiring.matrix(net, 1, LATERAL)[:] = -_INHIBITION * (1 - likeness(fields) / _NEIGHBOUR).clip(0, 1)
        np.fill_diagonal(wiring.matrix(net, 1, LATERAL), 0)
    return net


def likeness(fields: np.ndarray) -> np.ndarray:
    """The cosine between each two views' receptive fields."""
    products = fields @ fields.T
    lengths = np.sqrt(products.diagonal()) + np.float32(1e-9)
    return products / lengths / lengths[:, None]


def _drive_for(states: np.ndarray) -> np.ndarray:
    """The inverse of the activation function."""
    return 2 + np.log((states + 0.05) / (1.05 - states)) / 2
