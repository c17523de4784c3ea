"""Lines for SVG drawings of 100 by 100, whose labels the page sets as text."""

from typing import NamedTuple

import numpy as np

from sparsight.report.templating import number

_MOST_POINTS = 400
_LEAST_RANGE = 0.01  # as a share of the values, so that a level curve looks level


class Curve(NamedTuple):
    points: str
    left: str
    right: str
    bottom: str
    top: str


def points(across: np.ndarray, up: np.ndarray, low: float, high: float) -> str:
    kept = np.unique(np.linspace(0, len(up) - 1, _MOST_POINTS).astype(int))
    right = 100 * (across[kept] - across[0]) / (np.ptp(across) or 1)
    down = 100 * (high - up[kept]) / ((high - low) or 1)
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(right, down, strict=True))


def curve(up: np.ndarray, across: np.ndarray | None = None, from_zero: bool = False) -> Curve | None:
    """None if there are too few points for a line."""
    if len(up) < 2:
        return None
    across = np.arange(1, len(up) + 1) if across is None else across
    high = up.max()
    low = 0 if from_zero else min(up.min(), high - _LEAST_RANGE * abs(high))
    return Curve(points(across, up, low, high), number(across[0]), number(across[-1]), f"{low:.4g}", f"{high:.4g}")
