"""From the measures of a check to the log-odds that the view is really there.

Two small neural networks do this, one for any candidate and one for the winner of a contest. Their weights are the same
for every model, and `python -m benchmarks.object_scorer` fits them.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsight._core.compute.compilation import kernel
from sparsight.objects.matcher import poses, verify
from sparsight.objects.matcher.poses import Candidates
from sparsight.objects.pictures import FRAME

WEIGHTS = Path(__file__).with_name("scorer.json")
(
    SQUASH,  # from 0 for a similarity
    PERSPECTIVE,  # the change of scale from the frame's centre to its side
    COARSENESS,  # −log of the scene's pixels for each of the frame's, if they are fewer
    TURNED,  # from upright, in radians, up to `_FULLY_TURNED`
    IS_ROUGH,  # 1 for a check at half the frame's size
    IS_FRAMED,  # 1 if the view was sought only where the training pictures have their objects; the rest is 0 otherwise
    OFF_CENTRE,  # in frames
    RESIZED,  # |log| of the scale
) = range(verify.N_MEASURES, N_CUES := verify.N_MEASURES + 8)
_MOST_SQUASH, _MOST_PERSPECTIVE = 0.6, 0.4  # beyond these, a pose is no view of anything
_LEAST_FREE, _LEAST_SCALE = 0.2, 0.3  # nor is there enough to go by below these
_FULLY_TURNED = 1.0
_LIKE_CENTRE, _LIKE_TURN = 8.0, 0.35  # frame pixels, and the change of scale and turn together
IMPOSSIBLE = -30.0


class Rated(NamedTuple):
    """Checked candidates."""

    views: np.ndarray
    poses: np.ndarray  # in the scene
    cues: np.ndarray  # (n, N_CUES)
    odds: np.ndarray  # the log-odds that each is right, taken alone
    merits: np.ndarray  # log-probabilities among candidates for one place, up to a constant

    @property
    def candidates(self) -> Candidates:
        return Candidates(self.views, self.poses)

    def take(self, rows: ArrayLike) -> "Rated":
        chosen = np.asarray(rows)
        return Rated(*(array[chosen] for array in self))

    @property
    def support(self) -> np.ndarray:
        """The log of the evidence for each, for each pixel of its view."""
        free = np.maximum(self.cues[:, verify.FREE], verify.LEAST_FREE)
        return np.where(self.odds > IMPOSSIBLE, self.cues[:, verify.BLOCK_SUPPORT] + np.log(free), -np.inf)

    def distinct(self) -> np.ndarray:
        """The rows that are left if, of like poses of one view, only that with the most evidence stays.

        The odds say whether a view is there. They are a poorer guide to its exact pose than the evidence itself.
        """
        order = np.lexsort((-self.support, self.views))
        placed = self.poses[order]
        centres = (placed[:, 0, 2] + 1j * placed[:, 1, 2]) / placed[:, 2, 2]
        return order[_unlike_earlier(self.views[order], centres, poses.likeness_to_similarity(placed)[0])]

    @staticmethod
    def join(parts: Sequence["Rated"]) -> "Rated":
        nothing = *poses.NO_CANDIDATES, np.zeros((0, N_CUES), np.float32), np.zeros(0), np.zeros(0)
        return Rated(*map(np.concatenate, zip(nothing, *parts, strict=True)))


@kernel
def _unlike_earlier(views: np.ndarray, centres: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Which candidates are unlike every earlier one that is kept. `views` is sorted, and the rest are complex."""
    is_kept = np.ones(len(views), np.bool_)
    for first in range(len(views)):
        other, size = first + 1, abs(turns[first])
        while is_kept[first] and other < len(views) and views[other] == views[first]:
            if abs(centres[other] - centres[first]) < _LIKE_CENTRE * size:
                is_kept[other] &= abs(turns[other] - turns[first]) > _LIKE_TURN * size
            other += 1
    return is_kept


@cache
def networks() -> dict[str, list[np.ndarray]]:
    stored = json.loads(WEIGHTS.read_text())
    return {name: [np.array(part, np.float32) for part in parts] for name, parts in stored.items()}


def rate(found: Candidates, measures: np.ndarray, is_rough: bool = False, usual: np.ndarray | None = None) -> Rated:
    """`usual` is the pose in which the training pictures have their objects, if the search kept near it."""
    cues = np.zeros((len(measures), N_CUES), np.float32)
    similarity, cues[:, SQUASH] = poses.likeness_to_similarity(found.poses)
    scales = np.maximum(np.abs(similarity), 1e-6)
    cues[:, : verify.N_MEASURES], cues[:, IS_ROUGH] = measures, is_rough
    cues[:, PERSPECTIVE] = (
        FRAME / 2 * np.hypot(found.poses[:, 2, 0], found.poses[:, 2, 1]) / np.abs(found.poses[:, 2, 2])
    )
    cues[:, COARSENESS] = -np.log(np.minimum(scales, 1))
    cues[:, TURNED] = np.minimum(np.abs(np.angle(similarity)), _FULLY_TURNED)
    if usual is not None:
        shifts = found.poses[:, :2, 2] / found.poses[:, 2:, 2] - usual[:2, 2]
        cues[:, IS_FRAMED], cues[:, OFF_CENTRE] = 1, np.hypot(*shifts.T) / (FRAME * usual[0, 0])
        cues[:, RESIZED] = np.abs(np.log(scales / usual[0, 0]))
    is_possible = (
        (cues[:, SQUASH] < _MOST_SQUASH) & (cues[:, PERSPECTIVE] < _MOST_PERSPECTIVE) & np.isfinite(cues).all(1)
    )
    is_possible &= (cues[:, verify.FREE] > _LEAST_FREE) & ((scales > _LEAST_SCALE) | (usual is not None))
    odds, merits = np.where(is_possible, forward(np.nan_to_num(cues)).T, IMPOSSIBLE).astype(float)
    return Rated(found.views, found.poses, cues, odds, merits)


def forward(cues: np.ndarray) -> np.ndarray:
    return _apply("candidates", cues)


def known_odds(signs: np.ndarray) -> float:
    """The log-odds that a contest's winner is right, from its `signs`."""
    return float(_apply("winners", signs[None])[0, 0]) if signs[N_CUES] > IMPOSSIBLE else IMPOSSIBLE


def _apply(name: str, inputs: np.ndarray) -> np.ndarray:
    """One hidden layer, beside a direct path. `einsum` gives each row the same result whatever the others are."""
    lowest, highest, first, first_biases, last, last_biases = networks()[name]
    inputs = inputs.clip(lowest, highest)  # nothing was learned beyond these
    hidden = np.tanh(np.einsum("ni,ih->nh", inputs, first) + first_biases)
    return np.einsum("ni,io->no", np.column_stack([inputs, hidden]), last) + last_biases
