"""The learned linear read-out from layer 2's states to an object's picture and mask (the paper's eq. 3.6)."""

from typing import Any

import numpy as np
from scipy import linalg, ndimage, sparse

from sparsight.objects.recurrent.front_end import SIDE, as_floats, as_greys

_RIDGE = 0.01
_TOLERANCE = 0.13  # the difference in grey, as a share of the contrast, up to which a pixel agrees with the drawing
_AGREEMENT_BLUR = 1.5


def shares(views: np.ndarray) -> sparse.csr_array:
    """Layer 2's states as shares of their sum. A silent layer has none."""
    return sparse.csr_array(views / np.maximum(views.sum(axis=1, keepdims=True), np.float32(1e-9)))


def learn_readout(states: Any, shown: np.ndarray, pixels: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Ridge regression from the `shares` in some scenes to the views that were `shown` in them.

    Returns (units, 64, 64, channels), where the last channel is the mask and the others are the object on black.
    """
    gram = (states.T @ states).toarray() + _RIDGE * np.eye(states.shape[1], dtype=np.float32)
    which = sparse.csr_array(
        (np.ones(len(shown), np.float32), (np.arange(len(shown)), shown)), (len(shown), len(masks))
    )
    mixes = linalg.solve(gram, (states.T @ which).toarray(), assume_a="pos")
    mixes = sparse.csr_array(np.where(np.abs(mixes) > 1e-3, mixes, 0))
    colours = as_floats(pixels).reshape(len(pixels), SIDE, SIDE, -1)
    wanted = np.concatenate([colours * masks[..., None], masks[..., None]], axis=3, dtype=np.float32)
    return (mixes @ wanted.reshape(len(wanted), -1)).reshape(-1, *wanted.shape[1:]).astype(np.float16)


def read_out(readout: np.ndarray, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pictures and the masks that states of layer 2 stand for."""
    on = np.flatnonzero(views.any(axis=0))
    weights = readout[on].astype(np.float32).reshape(len(on), readout[0].size)
    drawn = (shares(views)[:, on] @ weights).reshape(len(views), *readout.shape[1:]).clip(0, 1)
    return drawn[..., 0] if drawn.shape[3] == 2 else drawn[..., :3], drawn[..., -1]


def visible_parts(frames: np.ndarray, pictures: np.ndarray, masks: np.ndarray, contrast: float) -> np.ndarray:
    """How much of each mask shows in its frame: the pixels around which the frame agrees with the drawing."""
    differences = as_greys(frames) - as_greys(pictures) / np.maximum(masks, np.float32(0.5))
    agreement = masks * np.exp(-np.square(differences / np.float32(_TOLERANCE * contrast)) / 2)
    nearby, inside = (ndimage.gaussian_filter(one, _AGREEMENT_BLUR, axes=(1, 2)) for one in (agreement, masks))
    return np.minimum(masks, nearby / np.maximum(inside, np.float32(1e-3)))
