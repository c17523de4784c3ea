"""The bars test (Földiák 1990): images made of horizontal and vertical bars, whose causes are known."""

from typing import Literal

import numpy as np

Kind = Literal["plain", "noisy", "overlapping"]

# Side, bar width, a bar's prior, and the chances that a pixel is on with and without a bar on it.
_KINDS = {
    "plain": (5, 1, 0.2, 1.0, 0.0),
    "noisy": (5, 1, 0.2, 0.9, 0.02),
    "overlapping": (9, 2, 0.125, 1.0, 0.0),
}


def make_bars(
    n_samples: int = 1000, kind: Kind = "plain", random_state: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Square 0/1 images as rows, and the bars that they are made of as rows.

    Parameters
    ----------
    n_samples : int, default=1000
    kind : {"plain", "noisy", "overlapping"}, default="plain"
        "plain" has 10 bars on 5x5 pixels, each present with probability 0.2. In "noisy", a pixel is on with probability
        0.9 on a bar and 0.02 off it. "overlapping" has 16 bars of width 2 on 9x9 pixels, each with probability 1/8.
    random_state : int, optional

    Returns
    -------
    images : ndarray of shape (n_samples, n_pixels)
    bars : ndarray of shape (n_bars, n_pixels)

    Examples
    --------
    >>> from sparsight.datasets import make_bars
    >>> images, bars = make_bars(100, random_state=0)
    >>> images.shape, bars.shape
    ((100, 25), (10, 25))
    """
    if kind not in _KINDS:
        raise ValueError(f"Unknown kind of bars {kind!r}. Choose from: {', '.join(_KINDS)}.")
    side, width, prior, on_bar, off_bar = _KINDS[kind]
    lines = sum(np.eye(side - width + 1, side, offset, np.uint8) for offset in range(width))
    bars = np.vstack([np.repeat(lines, side, axis=1), np.tile(lines, side)])
    rng = np.random.default_rng(random_state)
    is_covered = (rng.random((n_samples, len(bars))) < prior) @ bars > 0
    return (rng.random(is_covered.shape) < np.where(is_covered, on_bar, off_bar)).astype(np.uint8), bars


def bars_found(components: np.ndarray, bars: np.ndarray) -> np.ndarray:
    """For each bar, whether some component has its largest weights on exactly that bar and correlates above 0.9."""
    is_found = np.zeros(len(bars), bool)
    for index, bar in enumerate(bars > 0):
        matching = components[components[:, bar].min(axis=1) > components[:, ~bar].max(axis=1)]
        is_found[index] = any(np.corrcoef(component, bar)[0, 1] > 0.9 for component in matching)
    return is_found
