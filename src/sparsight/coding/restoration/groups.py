"""The second stage of denoising: each patch becomes a weighted sum of the noisy patches that are most like it.

The first estimate X says which patches are alike, and gives the weights: those that would best rebuild X from noisy
copies of itself, which is a ridge regression. Herbreteau and Kervrann call this NL-Ridge.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sparsight._core.compute.rows import spread_rows
from sparsight._core.compute.runner import Runner
from sparsight._core.progress import track
from sparsight.coding.patches import Box, Canvas, PatchShape, Piece, box_around, offsets_in, size_of, starts_in
from sparsight.coding.restoration.group_kernels import LANES, filter_groups, predict_patches

_GROUPS_PER_TASK = 1024
_CANDIDATES_PER_MEMBER = 4
_DETAIL_SPAN = 3  # details are differences between values this far apart
_N_DETAILS = 50_000
_GUIDES_SHARE = 0.9
_MOST_GUIDES = 4
_STIFFNESS = 0.05
_DOUBT = 0.3  # what a signal's missing sample adds to a squared distance, as a share of the variance
_BASELINE_SPAN = 4  # patches


@dataclass(frozen=True)
class Grouping:
    """How patches are gathered: their sides, the steps between those that lead a group, and where the rest may lie."""

    sides: tuple[int, ...]
    steps: tuple[int, ...]
    window: tuple[int, ...]  # candidates along each axis
    size: int  # patches in a group, a multiple of `LANES`

    def within(self, size: tuple[int, ...]) -> "Grouping | None":
        """As much of this as data of that size has room for."""
        sides = tuple(min(side, max(1, length // 2)) for side, length in zip(self.sides, size, strict=True))
        window = tuple(min(most, n - side + 1) for most, n, side in zip(self.window, size, sides, strict=True))
        n_members = min(self.size, math.prod(window) // _CANDIDATES_PER_MEMBER // LANES * LANES)
        return Grouping(sides, self.steps, window, n_members) if n_members else None


class Neighbourhood:
    """The box in which the patches at `corners` look for their like, laid out for the kernels."""

    def __init__(self, corners: np.ndarray, size: tuple[int, ...], grouping: Grouping) -> None:
        n_places, window = np.subtract(size, grouping.sides) + 1, np.array(grouping.window)
        firsts = np.clip(corners - window // 2, 0, n_places - window)
        self.box: Box = box_around(firsts, tuple(window + grouping.sides - 1))
        self.size, self.n_pixels = size_of(self.box), math.prod(size_of(self.box))
        # A run of candidates may pass the end of a row, so rows get room for one more run, in which nothing starts.
        self._roomy = (*self.size[:-1], self.size[-1] + LANES)
        layout = tuple(slice(part.start, part.start + n) for part, n in zip(self.box, self._roomy, strict=True))
        self.starts, self.windows = starts_in(layout, corners), starts_in(layout, firsts)
        self.offsets = offsets_in(layout, grouping.sides)
        self.runs = offsets_in(layout, tuple(window)).reshape(-1, window[-1])[:, ::LANES].ravel()
        self.barred = np.full(self._roomy, np.inf, np.float32)
        self.barred[tuple(slice(n - side + 1) for n, side in zip(self.size, grouping.sides, strict=True))] = 0

    def flat(self, planes: np.ndarray) -> np.ndarray:
        """The box's part of the data, with a flat row for each channel."""
        result = np.zeros((planes.shape[-1], *self._roomy), np.float32)
        result[..., :-LANES] = np.moveaxis(planes[self.box], -1, 0)
        return result.reshape(len(result), -1)

    def piece(self, sums: np.ndarray) -> Piece:
        """The kernels' (value, weight) pairs as planes."""
        values, weights = np.moveaxis(sums.reshape(len(sums), *self._roomy, 2)[..., :-LANES, :], (-1, 0), (0, -1))
        return Piece(self.box, values, weights)

    def scratch(self, group_size: int) -> np.ndarray:
        return np.zeros((2 * len(self.offsets) + group_size + 12) * group_size + (len(self.runs) + 4) * LANES, "f4")


def principal_channels(planes: np.ndarray) -> tuple[np.ndarray, int]:
    """The rotation after which the channels' details are uncorrelated, and how many of them hold most of the detail."""
    values = planes.reshape(-1, planes.shape[-1])
    places = spread_rows(max(1, len(values) - _DETAIL_SPAN), _N_DETAILS, 0)
    details = (values[np.minimum(places + _DETAIL_SPAN, len(values) - 1)] - values[places]).astype(np.float64)
    powers, directions = np.linalg.eigh(details.T @ details)
    n_guides = 1 + np.count_nonzero(np.cumsum(powers[::-1])[:-1] < _GUIDES_SHARE * powers.sum())
    return directions[:, ::-1].astype(np.float32), min(int(n_guides), _MOST_GUIDES)


def guide_from(planes: np.ndarray, grouping: Grouping) -> np.ndarray:
    """What patches are compared in. A signal loses its baseline, which wanders while its shapes repeat."""
    if planes.ndim > 2:
        return planes
    return planes - ndimage.uniform_filter1d(planes, _BASELINE_SPAN * grouping.sides[0], axis=0)


def filter_in_groups(
    runner: Runner, noisy: np.ndarray, estimate: np.ndarray, n_guides: int, variance: np.ndarray, wanted: Grouping
) -> np.ndarray:
    """A better estimate, from patches that are alike in its first `n_guides` channels.

    `variance` is the noise's, for each channel or each value. Data too small to fill a group keeps its estimate.
    """
    size = noisy.shape[:-1]
    if (grouping := wanted.within(size)) is None:
        return estimate
    shape, guide = PatchShape(grouping.sides, noisy.shape[-1]), guide_from(estimate[..., :n_guides], grouping)

    def filter_tile(corners: np.ndarray) -> Piece:
        near = Neighbourhood(corners, size, grouping)
        local = shape.cut(variance, corners)[1] if variance.ndim > 1 else np.tile(variance, (len(corners), 1))
        ridges, values = (shape.n_pixels * local).astype(np.float32), near.flat(noisy)
        sums, members = np.zeros((*values.shape, 2), np.float32), np.empty(grouping.size + 1, np.int64)
        search = near.flat(guide), near.barred.ravel(), near.runs, near.starts, near.windows, near.offsets
        filter_groups(*search, values, near.flat(estimate), ridges, members, near.scratch(grouping.size), sums)
        return near.piece(sums)

    canvas, grid = Canvas(noisy.shape, noisy.shape[-1]), shape.grid(size, grouping.steps)
    pieces = runner.map(filter_tile, grid.tiles(_GROUPS_PER_TASK))
    with track("Comparing patches", pieces, len(grid) / _GROUPS_PER_TASK) as tracked:
        for piece in tracked:
            canvas.add(piece)
    return canvas.average()


def predict_from_groups(runner: Runner, estimate: np.ndarray, gaps: np.ndarray, wanted: Grouping) -> np.ndarray:
    """The data round the gaps as like patches predict it from the known values, and NaN elsewhere."""
    size, canvas = estimate.shape[:-1], Canvas(estimate.shape, estimate.shape[-1])
    if (grouping := wanted.within(size)) is None:
        return canvas.average()
    shape, (rotation, n_guides) = PatchShape(grouping.sides, 1), principal_channels(estimate)
    guide, marked = guide_from(estimate @ rotation[:, :n_guides], grouping), np.asarray(gaps.any(axis=-1))
    touched = shape.touching(marked)
    # A piece of a signal with gaps of its own is a poor witness. A picture's gaps are filled well enough by now.
    doubt = np.zeros(size, np.float32)
    if len(size) == 1:
        missing = ndimage.uniform_filter1d(marked, shape.n_pixels, output=np.float32, origin=-(shape.n_pixels // 2))
        doubt = np.maximum(missing * np.float32(_DOUBT * shape.n_pixels * guide.var()), 0)

    def predict_tile(corners: np.ndarray) -> Piece | None:
        if not len(corners := corners[touched[tuple(corners.T)]]):
            return None
        near = Neighbourhood(corners, size, grouping)
        values, barred = near.flat(estimate), near.barred.ravel() + near.flat(doubt[..., None])[0]
        sums, members = np.zeros((*values.shape, 2), np.float32), np.empty(grouping.size + 1, np.int64)
        search = near.flat(guide), barred, near.runs, near.starts, near.windows, near.offsets
        predict_patches(*search, values, near.flat(gaps) == 0, _STIFFNESS, members, near.scratch(grouping.size), sums)
        return near.piece(sums)

    for piece in filter(None, runner.map(predict_tile, shape.grid(size, grouping.steps).tiles(_GROUPS_PER_TASK))):
        canvas.add(piece)
    return canvas.average()
