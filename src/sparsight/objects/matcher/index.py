"""Everything that the search derives from a model's views. Each part is built when it is first needed."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import cv2
import numpy as np

from sparsight.objects.matcher import poses, sweep
from sparsight.objects.matcher.keypoints import KeypointIndex
from sparsight.objects.matcher.shortlist import Shortlist
from sparsight.objects.matcher.templates import make_templates
from sparsight.objects.matcher.verify import Templates
from sparsight.objects.pictures import FRAME
from sparsight.objects.selection import choose_views
from sparsight.objects.views import Views

Part = TypeVar("Part")
SOUGHT_VIEWS = 128  # views sought all over a scene, or one of each class; the rest are tried wherever those lead
ONLY_VIEW = np.zeros(1, np.int64)  # of a fine template
_MOST_FINE_TEMPLATES = 256
_FINE_SIDES, _LEAST_USE = (2 * FRAME, 4 * FRAME), 0.7


class Index:
    def __init__(self, views: Views) -> None:
        self.views = views
        self._parts: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        self._fine: dict[tuple[int, int], Templates] = {}

    def _once(self, name: Hashable, make: Callable[[], Part]) -> Part:
        if name not in self._parts:
            with self._locks.setdefault(name, threading.Lock()):
                if name not in self._parts:
                    self._parts[name] = make()
        return self._parts[name]

    def templates(self, side: int = FRAME) -> Templates:
        """All the views, at the frame's size or less."""
        return self._once(side, lambda: make_templates(zip(self.views.pixels, self.views.masks, strict=True), side))

    def fine_sides(self, view: int, pose: np.ndarray) -> list[int]:
        """The sizes above the frame's for which both the view and a scene that shows it in `pose` have the pixels."""
        shared = FRAME * min(float(poses.scales(pose)), self.views.zooms[view]) if self.views.details[view] else 0
        return [side for side in _FINE_SIDES if shared >= _LEAST_USE * side]

    def fine_template(self, view: int, side: int) -> Templates:
        """One view, at more than the frame's size."""
        if (template := self._fine.get((view, side))) is None:
            if len(self._fine) >= _MOST_FINE_TEMPLATES:
                self._fine = {}
            template = self._fine[view, side] = make_templates([self.views.finest(view)], side)
        return template

    @property
    def corners(self) -> np.ndarray:
        """(views, 4, 2): the corners of each mask's upright box in the frame, clockwise from the top left."""
        return self._once("corners", lambda: np.array([box_corners(mask) for mask in self.views.masks]))

    def outline(self, view: int) -> np.ndarray:
        """The corners of the view's upright box and then of its convex hull, in the frame, from its finest mask."""

        def make() -> np.ndarray:
            mask = self.views.finest(view)[1]
            hull = cv2.convexHull(np.argwhere(mask)[:, ::-1].astype(np.int32))
            around = hull + np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
            return np.vstack([box_corners(mask), (around.reshape(-1, 2) / len(mask) - 0.5) * FRAME])

        return self._once(("outline", view), make)

    def nearest_views(self, view: int, count: int) -> np.ndarray:
        """The view, then those of its class whose pictures are most like its own."""
        own = np.flatnonzero(self.views.classes == self.views.classes[view])

        def make() -> np.ndarray:
            greys = self.templates().greys[own].reshape(-1, FRAME, FRAME)
            small = (greys * self.views.masks[own])[:, ::2, ::2].reshape(len(own), -1).astype(float)
            return (np.square(small).sum(axis=1) - 2 * small @ small.T - np.eye(len(own))).argsort(kind="stable")[
                :, :count
            ]

        return own[self._once(("nearest", int(own[0]), count), make)[np.searchsorted(own, view)]]

    @property
    def sought(self) -> np.ndarray:
        return self._once("sought", lambda: choose_views(self.views, SOUGHT_VIEWS))

    @property
    def shortlist(self) -> Shortlist:
        return self._once("shortlist", lambda: Shortlist(self.templates()))

    def sweep(self, in_colour: bool) -> sweep.Sweep:
        return self._once(("sweep", in_colour), lambda: sweep.Sweep(self.templates(sweep.SIDE), self.sought, in_colour))

    @property
    def keypoints(self) -> KeypointIndex:
        return self._once("keypoints", lambda: KeypointIndex(self.views, self.sought))


def box_corners(mask: np.ndarray) -> np.ndarray:
    """The corners of a square mask's upright box, in the frame."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]]) + np.array([left, top])
    return (corners / len(mask) - 0.5) * FRAME
