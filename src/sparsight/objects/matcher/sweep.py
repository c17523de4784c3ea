"""Proposing poses for any shape, plain or textured: coarse matched filters at every place, scale and turn."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from sparsight._core.compute.compilation import helper, kernel
from sparsight.objects.matcher import filters, poses
from sparsight.objects.matcher.features import CELL, CHANNELS, FeatureLayer, f32, make_layer, pooled
from sparsight.objects.matcher.poses import Candidates
from sparsight.objects.matcher.sampling import CORE
from sparsight.objects.matcher.templates import PLAIN
from sparsight.objects.matcher.verify import Templates
from sparsight.objects.pictures import FRAME

SIDE = 32  # pixels across the frame, at the level where it is sought
N_TURNS = 24
_GRID = SIDE // CELL
_OVERHANG = 2  # cells by which a frame may stick out of the picture
_JITTER = 0.1
_RIDGE = 0.03
_HARMONICS = 8
_UPRIGHT = 0.3  # in favour of the turn that a view had in training
_QUIET, _LEVELLING = 1.0, 0.35
_HUE_CELLS, _HUE_COST, _HUE_TOLERANCE, _HUE_SLACK = 4, 4.5, 0.15, 0.1
_KEPT_ENERGY, _MOST_COMPONENTS = 0.92, 56  # of the filters, in complex principal components
_LEAST_BOUND, _UNUSUAL, _NEAR_HIGHEST = 4.5, 1.5, 0.85  # for a window to be summed at every turn
_LEAST_RESPONSE = 3.3  # in standard deviations of clutter
_SECOND_TURN = 0.8  # another turn is proposed too if it has this share of the best one's response
_WINDOWS_AT_ONCE, _FEWEST_ROWS = 1024, 4
_TURNS = np.arange(N_TURNS) * (2 * np.pi / N_TURNS)
_WAVES = np.array([wave(order * _TURNS) for order in range(_HARMONICS) for wave in (np.cos, np.sin)], np.float32)
_WAVES[1::2] *= -1
_CLUTTER_SIDE, _CLUTTER_SHAPES = 768, 5000


@cache
def _clutter(channels: int) -> tuple[np.ndarray, np.ndarray]:
    """The features' means and whitener in a "dead leaves" picture, which has the statistics of photographs."""
    rng, picture = np.random.default_rng(0), np.zeros((_CLUTTER_SIDE, _CLUTTER_SIDE, 3), np.uint8)
    radii = 3 * rng.random((_CLUTTER_SHAPES, 1)) ** -0.55 * np.exp(rng.normal(0, 0.6, (_CLUTTER_SHAPES, 2)))
    centres, turns = rng.uniform(0, _CLUTTER_SIDE, (_CLUTTER_SHAPES, 2)), rng.uniform(0, 180, _CLUTTER_SHAPES)
    colours = rng.uniform(0, 255, (_CLUTTER_SHAPES, 1)) * np.exp(rng.normal(0, 0.25, (_CLUTTER_SHAPES, 3)))
    for centre, size, turn, colour in zip(centres, 2 * radii.clip(max=80), turns, colours, strict=True):
        corners = cv2.boxPoints((centre.tolist(), size.tolist(), turn))
        cv2.fillConvexPoly(picture, corners.astype(np.int32), colour.tolist(), cv2.LINE_AA)
    cells = pooled(make_layer(picture if channels == CHANNELS else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)), channels)
    means = cells.mean(axis=(0, 1))
    return means, filters.whitener((cells - means)[None], _GRID, _RIDGE)


class Peaks(NamedTuple):
    """Local maxima of the responses in one layer."""

    views: np.ndarray
    responses: np.ndarray
    places: np.ndarray  # (n, 3): the window's row and column, and the turn in steps

    def candidates(self, rows: np.ndarray) -> Candidates:
        row, column, turn = self.places[rows].T
        x, y = (CELL * (place - _OVERHANG) + (SIDE - 1) / 2 for place in (column, row))
        return Candidates(self.views[rows], poses.similarities(x, y, SIDE / FRAME, turn * _TURNS[1]))


class Sweep:
    """The filters of some views, at every turn.

    A response is a short Fourier series in the turn, and each harmonic's filters are spanned by a few principal
    components. So a window is projected once, and a view then costs about as much as two turns of it would.
    """

    def __init__(self, templates: Templates, views: np.ndarray, in_colour: bool) -> None:
        # A plain shape is known by its outline alone, so it is also sought with the opposite contrast to its ground.
        energies = np.square(templates.edges[views], dtype=np.float32).sum(axis=1)
        is_plain = (energies * (templates.regions[views] == CORE)).sum(axis=1) < PLAIN * energies.sum(axis=1)
        self.views = views = np.concatenate([views, views[is_plain]])
        self.means, factor = _clutter(CHANNELS if in_colour else CHANNELS - 2)
        maps = filters.feature_maps(templates, views, self.means)
        maps[:2, len(is_plain) :] *= -1
        grids = [filters.grids_of(maps, filters.pooling(SIDE, turn, _JITTER), turn) for turn in _TURNS.tolist()]
        middle = slice((_GRID - _HUE_CELLS) // 2, (_GRID + _HUE_CELLS) // 2)
        shares = filters.pooling(SIDE, 0, 0).reshape(_GRID, _GRID, -1)[middle, middle].mean(axis=(0, 1))
        covered = (templates.regions[views] == CORE) @ shares
        self.hues = np.column_stack([(maps[-2:] @ shares / np.maximum(covered, 1e-3)).T, covered**2]).astype(np.float32)
        rows = filters.whitened(np.concatenate(grids), factor).reshape(N_TURNS, len(views), -1)
        series = np.fft.rfft(rows, axis=0)[:_HARMONICS] * (2 / N_TURNS)
        series[0] /= 2
        parts = [linalg.svd(one if order else one.real, full_matrices=False) for order, one in enumerate(series)]
        least = _least_singular_value([values for _, values, _ in parts])
        components, self.weights, energies = [], [], np.full(len(views), 1e-9)
        for order, (left, values, right) in enumerate(parts):
            kept = values >= min(least, values[0])
            weights, axes = left[:, kept] * values[kept], right[kept]
            energies += np.square(np.abs(weights)).sum(axis=1) / (2 if order else 1)
            components += [axes.real, axes.imag] if order else [axes]
            pair = (
                [[weights.real, -weights.imag], [weights.imag, weights.real]] if order else [[weights], [0 * weights]]
            )
            self.weights.append(np.array([np.hstack(halves) for halves in pair]))
        self.weights = [(one / np.sqrt(energies)[:, None]).astype(np.float32) for one in self.weights]
        self.components = filters.as_filters(np.vstack(components), factor)

    def propose(self, layer: FeatureLayer, wanted: np.ndarray) -> Peaks:
        """The peaks of the views `self.views[wanted]` in this layer."""
        cells, found = pooled(layer, len(self.means), _OVERHANG) - self.means, [np.zeros((0, 5), np.float32)]
        height, width = (max(side - _GRID + 1, 0) for side in cells.shape[:2])
        weights = [one[:, wanted].reshape(2 * len(wanted), -1) for one in self.weights]
        ends, step = (
            np.cumsum([one.shape[1] for one in weights])[:-1],
            max(_WINDOWS_AT_ONCE // max(width, 1), _FEWEST_ROWS),
        )
        hues = cv2.blur(cells[..., -2:] + self.means[-2:], (_HUE_CELLS, _HUE_CELLS))[_GRID // 2 :, _GRID // 2 :][
            :height
        ]
        for top in range(0, height if width else 0, step):
            windows = sliding_window_view(cells[top : top + step + _GRID - 1], (_GRID, _GRID, len(self.means)))
            projections = self.components @ windows.reshape(-1, self.components.shape[1]).T
            # A busy window responds to everything, so each is judged partly against its own energy.
            projections *= (np.einsum("kw,kw->w", projections, projections) / len(projections) + _QUIET) ** -_LEVELLING
            series = np.empty((_HARMONICS, 2 * len(wanted), projections.shape[1]), np.float32)
            for own, part, out in zip(weights, np.split(projections, ends), series, strict=True):
                np.matmul(own, part, out=out)
            series[1, : len(wanted)] += _UPRIGHT
            if len(self.means) == CHANNELS:
                seen = hues[top : top + step, :width].reshape(-1, 2).T.copy()
                _weigh_hues(self.hues[wanted], seen, series[0, : len(wanted)])
            found.append(_peaks(series.reshape(2 * _HARMONICS, len(wanted), -1), width, top, _WAVES))
        peaks = np.concatenate(found)
        return Peaks(self.views[wanted][peaks[:, 0].astype(np.int64)], peaks[:, 1], peaks[:, 2:])


def _least_singular_value(by_harmonic: list[np.ndarray]) -> float:
    values = np.sort(np.concatenate(by_harmonic))[::-1]
    energies = np.cumsum(np.square(values))
    return float(values[min(int(np.searchsorted(energies, _KEPT_ENERGY * energies[-1])), _MOST_COMPONENTS - 1)])


@kernel
def _weigh_hues(own: np.ndarray, seen: np.ndarray, responses: np.ndarray) -> None:
    """Lower the responses of windows whose middle is of another colour than the view's."""
    reds, blues = seen[0], seen[1]
    for view in range(len(own)):
        red, blue, row = own[view, 0], own[view, 1], responses[view]
        most, tolerance = f32(_HUE_COST * own[view, 2]), f32(_HUE_TOLERANCE**2 + _HUE_SLACK * (red * red + blue * blue))
        for at in range(len(row)):
            miss = (reds[at] - red) * (reds[at] - red) + (blues[at] - blue) * (blues[at] - blue)
            row[at] -= most * miss / (miss + tolerance)


@helper
def _at_every_turn(series: np.ndarray, view: int, window: int, waves: np.ndarray, responses: np.ndarray) -> float:
    """Sum the Fourier series into `responses`, and return the largest."""
    responses.fill(0)
    for term in range(2 * _HARMONICS):
        value, wave = series[term, view, window], waves[term]
        for turn in range(len(responses)):
            responses[turn] += value * wave[turn]
    best = responses[0]
    for response in responses:
        best = response if response > best else best
    return best


@kernel
def _peaks(series: np.ndarray, width: int, top: int, waves: np.ndarray) -> np.ndarray:
    """Rows of (view, response, row, column, turn) from (terms, views, windows) Fourier coefficients."""
    _, n_views, count = series.shape
    peaks, n_peaks = np.empty((n_views * (count // 8 + 8), 5), np.float32), 0
    bounds, turned = np.empty(count, np.float32), np.empty(N_TURNS, np.float32)
    for view in range(n_views):
        # No turn can respond more than the sum of the amplitudes, and few windows need a closer look than that.
        for at in range(count):
            bounds[at] = series[0, view, at]
        for order in range(1, _HARMONICS):
            real, imaginary = series[2 * order, view], series[2 * order + 1, view]
            for at in range(count):
                bounds[at] += np.sqrt(real[at] * real[at] + imaginary[at] * imaginary[at])
        total = squares = highest = f32(0)
        for at in range(count):
            total, squares = total + bounds[at], squares + bounds[at] * bounds[at]
        for at in range(count):
            highest = bounds[at] if bounds[at] > highest else highest
        unusual = total / count + _UNUSUAL * np.sqrt(abs(squares / count - (total / count) ** 2))
        least = max(min(unusual, _NEAR_HIGHEST * highest), _LEAST_BOUND)
        for at in range(count):
            bounds[at] = _at_every_turn(series, view, at, waves, turned) if bounds[at] > least else f32(0)
        for at in range(count):
            best = bounds[at]
            if best < _LEAST_RESPONSE:
                continue
            row, column, is_peak = at // width, at % width, True
            for other_row in range(max(row - 1, 0), min(row + 2, count // width)):
                for other in range(other_row * width + max(column - 1, 0), other_row * width + min(column + 2, width)):
                    is_peak &= bounds[other] <= best
            if not is_peak:
                continue
            _at_every_turn(series, view, at, waves, turned)
            for turn in range(N_TURNS):
                before, here, after = turned[turn - 1], turned[turn], turned[(turn + 1) % N_TURNS]
                if here >= before and here > after and here >= f32(_SECOND_TURN) * best and n_peaks < len(peaks):
                    peak, n_peaks = peaks[n_peaks], n_peaks + 1
                    peak[0], peak[1], peak[2], peak[3] = view, here, top + row, column
                    peak[4] = turn + 0.5 * (after - before) / (2 * here - before - after)
    return peaks[:n_peaks]
