"""The search: the network's layer 2 shortlists views, and the top-down check tests them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from sparsight.network import DynamicNetwork, dynamics
from sparsight.network.dynamics import Channel
from sparsight.objects import pictures
from sparsight.objects.align import N_POINTS, climb
from sparsight.objects.edges import CELL, FRAME, GRID
from sparsight.objects.hypotheses import Calibration, Hypotheses, class_cues, known_signs
from sparsight.objects.shortlist import Filters, as_integers
from sparsight.objects.sight import Level, Sight, encode
from sparsight.objects.views import Templates, Views

SHORTLIST = 40  # units whose pose is searched for
CHECKED = 10  # of those, the ones that get the top-down check
NEAR_SHIFT = 8  # pixels beyond where the training pictures had their objects
OVERHANG = 20  # pixels by which a wide search lets the frame stick out of the picture
_SAMPLED_UNITS = 128
_CALIBRATED_SHIFTS = (2 * NEAR_SHIFT // CELL + 1) ** 2
_COARSE_STEPS, _FINE_STEPS = np.array([1.5]), np.array([0.7])


class Query(NamedTuple):
    sight: Sight
    wide: bool = False  # all positions and zoom levels, not only those near the training pictures'
    expected: int | None = None  # a class: it is fed to the last layer, and only its units are shortlisted
    barred: np.ndarray | None = None  # units that must stay silent


class _Pass(NamedTuple):
    """One zoom level of one query."""

    query: Query
    number: int
    level: Level
    shifts: np.ndarray
    centres: np.ndarray
    favour: np.ndarray


@lru_cache(maxsize=64)
def _shifts(shape: tuple[int, int], grid: tuple[int, int], reach: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frame's places within `reach` pixels of the centre: its first cell, its centre, and a weight for each."""
    limits = [int(min(reach, max(side - FRAME, 0) / 2 + OVERHANG) // CELL) for side in shape]
    steps = np.mgrid[-limits[0] : limits[0] + 1, -limits[1] : limits[1] + 1].reshape(2, -1).T
    favour = 1 - 0.04 * np.minimum(np.hypot(*steps.T), 3)
    first_cells = np.ascontiguousarray(steps + (np.array(grid) - GRID) // 2)
    return first_cells, steps * CELL + (np.array(shape) - 1) / 2, favour.astype(np.float32)


def _best(scores: np.ndarray, classes: np.ndarray, count: int, per_class: int) -> np.ndarray:
    """The positions of the best scores, with at most `per_class` of any class."""
    taken: dict[int, int] = {}
    best = []
    order = np.argsort(-scores)[: 8 * count]
    for position, number in zip(order.tolist(), classes[order].tolist(), strict=True):
        taken[number] = taken.get(number, 0) + 1
        if taken[number] <= per_class:
            best.append(position)
            if len(best) == count:
                break
    return np.array(best)


@dataclass(frozen=True)
class Searcher:
    dictionary: Any
    network: DynamicNetwork
    filters: Filters
    views: Views
    templates: Templates
    calibration: Calibration

    @cached_property
    def usual_levels(self) -> list[int]:
        return np.unique(self.views.homes[:, 0]).astype(int).tolist()

    @cached_property
    def wander(self) -> float:
        """How far from the centre the training pictures had their objects."""
        return float(np.quantile(np.hypot(*self.views.homes[:, 1:].T), 0.95))

    @cached_property
    def _thumbnails(self) -> dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each class that has been drawn, its units, their pictures at half size, and those pictures' energies."""
        return {}

    def all_levels(self, sight: Sight) -> list[int]:
        """The zoom levels that a wide search tries."""
        return [*range(max(pictures.deepest_level(sight.shape), *self.usual_levels) + 1)]

    def nearest_views(self, unit: int, count: int) -> np.ndarray:
        """The unit, then those of its class whose pictures are most like its own."""
        number = self.views.classes[unit]
        if number not in self._thumbnails:
            own = np.flatnonzero(self.views.classes == number)
            small = (self.templates.greys[own, ::2, ::2] * self.views.masks[own, ::2, ::2]).reshape(len(own), -1)
            self._thumbnails[number] = own, small.astype(float), np.square(small, dtype=float).sum(axis=1)
        own, small, energies = self._thumbnails[number]
        distances = energies - 2 * (small @ small[own == unit][0]) - (own == unit)  # whole numbers, so exact
        return own[np.argsort(distances, kind="stable")[:count]]

    def look(self, image: Any) -> Sight:
        return Sight(image, use_colour=len(self.templates.hues) > 0)

    def search(self, queries: Sequence[Query]) -> list[Hypotheses]:
        """The checked hypotheses for each query."""
        passes = [self._passes(query) for query in queries]
        flat = [one for several in passes for one in several]
        if not flat:
            return []
        drives, chosen = self._bottom_up(flat)
        ranks, votes = self._settle(flat, drives)
        found = map(self._top_down, flat, ranks, chosen, votes)
        joined = [Hypotheses.join([next(found) for _ in several]) for several in passes]
        for hypotheses, several in zip(joined, passes, strict=True):
            hypotheses.luck[:] = math.log(max(sum(len(one.shifts) for one in several) / _CALIBRATED_SHIFTS, 1))
        return joined

    def _passes(self, query: Query) -> list[_Pass]:
        numbers, reach = self.usual_levels, NEAR_SHIFT + self.wander
        if query.wide:
            numbers, reach = self.all_levels(query.sight), math.inf
        levels = {number: query.sight.level(number) for number in numbers}
        return [
            _Pass(query, number, level, *_shifts(level.shape, level.descriptors.shape[:2], reach))
            for number, level in levels.items()
        ]

    def _bottom_up(self, passes: list[_Pass]) -> tuple[np.ndarray, np.ndarray]:
        codes = encode(self.dictionary, [one.level.descriptors for one in passes])
        decoded = as_integers(codes @ self.dictionary.components_)
        drives = np.empty((len(passes), len(self.views.classes)), np.float32)
        chosen = np.empty(drives.shape, np.int32)
        first = 0
        for one, drive, shift in zip(passes, drives, chosen, strict=True):
            rows, columns, _ = shape = one.level.descriptors.shape
            grid = decoded[first : first + rows * columns].reshape(shape)
            units, stand_ins = self._units_to_drive(one.query.expected)
            values, places = self.filters.drive(units, grid, one.shifts, one.favour)
            drive[:], shift[:] = values[stand_ins], places[stand_ins]
            first += rows * columns
            if one.query.barred is not None:
                drive[one.query.barred] = np.median(drive)
        return drives, chosen

    def _units_to_drive(self, expected: int | None) -> tuple[np.ndarray, np.ndarray | slice]:
        """The units whose drive is worked out, and for every unit the one of those that stands for it.

        Beside an expected class's own units, the others only set the level of chance, and a sample does for that.
        """
        units = np.arange(len(self.views.classes))
        if expected is None:
            return units, slice(None)
        step = max(1, len(units) // _SAMPLED_UNITS)
        return np.unique(np.where(self.views.classes == expected, units, units - units % step), return_inverse=True)

    def _settle(self, passes: list[_Pass], drives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Layer 2's drives as standard scores, and each class's vote, after the upper layers have had their say."""
        net, n_steps = self.network._wiring(), self.network._n_steps - 1
        net.strengths[0] = 0  # each unit looks at its own shift of layer 1, so there is no one input to complete
        expectations = np.zeros((len(passes), self.network.code_size), np.float32)
        for row, one in enumerate(passes):
            if one.query.expected is not None:
                expectations[row] = self.network.codes_[one.query.expected]
        channels = [Channel(1, drives, to_drive=1.0), Channel(len(net.top_r) - 1, expectations, to_state=1.0)]
        settled, _ = dynamics.run(net, channels, n_steps, from_layer=1, last_steps=1)
        spread, mean = net.gain[1]
        return (settled[0][:, 0] - mean) / spread, self.network._read_classes(settled[-1][:, 0])

    def _top_down(self, one: _Pass, ranks: np.ndarray, chosen: np.ndarray, votes: np.ndarray) -> Hypotheses:
        classes, expected = self.views.classes, one.query.expected
        allowed = np.ones(len(classes), bool) if expected is None else classes == expected
        if one.query.barred is not None:
            allowed[one.query.barred] = False
        units = np.flatnonzero(allowed)
        # A few classes must not crowd the others out, unless there are few.
        n_classes = len(votes) if expected is None else 1
        units = units[_best(ranks[units], classes[units], SHORTLIST, max(12, SHORTLIST // n_classes))]
        poses = np.zeros((len(units), 4))
        poses[:, :2] = one.centres[chosen[units]]
        field = one.level.field()
        promise = climb(self.templates.points, units, N_POINTS // 2, field, poses, _COARSE_STEPS)
        promise *= np.maximum(ranks[units], 0.5)
        if not one.query.wide:
            promise *= np.exp(self._placement(one, poses))
        kept = _best(promise, classes[units], CHECKED, max(3, CHECKED // n_classes))
        units, poses = units[kept], poses[kept]
        agreements = climb(self.templates.points, units, N_POINTS, field, poses, _FINE_STEPS)
        measures, areas = self.templates.check(one.level.seen, units, poses)[1], self.templates.areas[units]
        return Hypotheses(
            units,
            classes[units],
            np.full(len(units), one.number),
            poses,
            measures,
            class_cues(measures, poses, areas, ranks[units], votes[classes[units]]),
            known_signs(measures, areas, agreements, ranks[units], is_shared=not one.level.seen.free.all()),
            self._placement(one, poses),
            np.zeros(len(units)),
        )

    def _placement(self, one: _Pass, poses: np.ndarray) -> np.ndarray:
        """The log prior of each position: nearly flat where the training objects were, and low but level far away."""
        height, width = one.level.shape
        off_centre = np.hypot(poses[:, 0] - (height - 1) / 2, poses[:, 1] - (width - 1) / 2)
        beyond = np.maximum(off_centre - self.wander, 0)
        return -np.minimum(0.02 * beyond + 0.012 * np.maximum(beyond - 10, 0) ** 2, 0.9)
