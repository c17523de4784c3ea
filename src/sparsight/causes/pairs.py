"""What both ways of seeding a cause share: pairs of columns that are 1 together, and the columns that stand out."""

import numpy as np

PAIRED_COLUMNS = 512  # the most whose pairs are compared
_PAIRS = 16_384  # the most to draw from
_TINY = 1e-12


def striking_pairs(together: np.ndarray, by_chance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first and second columns of the pairs that most exceed chance, and a Poisson count's evidence for each."""
    firsts, seconds = np.triu_indices(len(together), int(len(together) > 1))
    expected = by_chance[firsts, seconds] + 0.5
    ratio = np.maximum(together[firsts, seconds] / expected, 1)
    evidence = np.maximum(expected * (ratio * np.log(ratio) - ratio + 1), 0).astype(np.float64)
    best = np.argsort(-evidence)[:_PAIRS]
    return firsts[best], seconds[best], evidence[best]


def draw_index(rng: np.random.Generator, odds: np.ndarray) -> int:
    return int(rng.choice(len(odds), p=(odds + _TINY) / (odds + _TINY).sum()))


def standing_out(means: np.ndarray, usual: np.ndarray, cut: float) -> tuple[np.ndarray, np.ndarray]:
    """How far each mean is above the usual in standard deviations, and whether that is `cut` of the leading ones'."""
    middle = usual + (means - usual) / 3  # rare columns would stand out on their own variance
    salience = np.maximum(means - usual, 0) / np.sqrt(middle * (1 - middle))
    return salience, salience > cut * np.sort(salience)[-min(3, len(salience))]  # the first two may be the seeds
