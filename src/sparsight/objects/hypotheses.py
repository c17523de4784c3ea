"""Checked hypotheses about a picture, and how they are weighed."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from sparsight.objects.check import BLOCK_SUPPORT, FREE, GAIN, OFFSET, SHOWN, SUPPORT


class Hypotheses(NamedTuple):
    """Each says: this unit's view lies in this pose at this zoom level."""

    units: np.ndarray
    classes: np.ndarray
    levels: np.ndarray
    poses: np.ndarray
    measures: np.ndarray
    cues: np.ndarray  # what tells classes apart; see `class_cues`
    signs: np.ndarray  # what tells known objects from unknown ones; see `known_signs`
    placement: np.ndarray  # log prior of the position, in units of the first cue
    luck: np.ndarray  # log of how many times more places were tried than calibration tries

    def take(self, rows: np.ndarray | list[int]) -> "Hypotheses":
        return Hypotheses(*(array[rows] for array in self))

    @staticmethod
    def join(parts: list["Hypotheses"]) -> "Hypotheses":
        return parts[0] if len(parts) == 1 else Hypotheses(*map(np.concatenate, zip(*parts, strict=True)))


class Calibration(NamedTuple):
    """Weights that turn cues and signs into log-odds."""

    cues: np.ndarray
    signs: np.ndarray

    def merit(self, found: Hypotheses) -> np.ndarray:
        """Log-probabilities, up to a constant, wherever each hypothesis lies."""
        return found.cues @ self.cues

    def known(self, found: Hypotheses) -> np.ndarray:
        """Log-odds that a known object is there. The threshold for `unknown` is folded in, so it lies at 0."""
        return found.signs @ self.signs - 0.45 * found.luck

    def prominence(self, found: Hypotheses, wide: bool) -> np.ndarray:
        """Merit with the position counted. A wide search meets many chance matches, so being known counts too."""
        prominence = self.merit(found) + self.cues[0] * found.placement
        if not wide:
            return prominence
        # At a deeper level a view accounts for less of the picture.
        return prominence + 3 * log_expit(self.known(found)) - 0.05 * self.cues[0] * found.levels


# Where calibration starts from, and what it stays near when there are few pictures.
USUAL = Calibration(np.array([8.0, 0.0, 2.4, 0.0]), np.array([2.0, 4.0, 0.0, 0.5, 1.0, 0.0, 0.0]))


def class_cues(
    measures: np.ndarray, poses: np.ndarray, areas: np.ndarray, drives: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """The check's verdict, the view's size, its unit's drive in layer 2 and its class's in the last layer."""
    relighting = 1.8 * np.log(measures[:, GAIN]) ** 2 + 15 * measures[:, OFFSET] ** 2
    strain = 4 * (poses[:, 2] ** 2 + poses[:, 3] ** 2) + relighting / (1 + 2 * relighting)
    log_areas = np.log(areas / 2000)
    verdict = np.log(measures[:, SUPPORT] + 50) - 0.6 * log_areas - strain
    return np.array([verdict, log_areas, np.log(np.maximum(drives, 0.5)), votes]).T


def known_signs(
    measures: np.ndarray, areas: np.ndarray, agreements: np.ndarray, drives: np.ndarray, is_shared: bool
) -> np.ndarray:
    """Evidence for each pixel that could show the view, by block and by pixel; the share shown; the edge points'
    agreement; the size; the unit's drive; and a constant.
    """
    # What lies behind another known object or beyond the picture is not held against a view, up to a point.
    pixels = np.maximum(measures[:, FREE], 0.45 * areas)
    # Only in a scene shared with known objects, or a stranger that sticks out of the picture would gain by it.
    share = pixels / areas if is_shared else 1
    densities = np.log(measures[:, [BLOCK_SUPPORT, SUPPORT, SHOWN]].T / pixels + 0.02)
    rest = [
        np.log(agreements / share + 0.01),
        np.log(pixels / share / 2000),
        np.log(np.maximum(drives, 0.5) / np.sqrt(share) / 4),
        np.ones(len(areas)),
    ]
    return np.vstack([densities, rest]).T
