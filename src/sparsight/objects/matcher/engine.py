"""The matcher's answers for batches of pictures."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from scipy import special

from sparsight._core import progress
from sparsight._core.compute.runner import Runner
from sparsight.objects import pictures
from sparsight.objects.matcher import draw, poses
from sparsight.objects.matcher.explain import Explanation, Finding, Search
from sparsight.objects.matcher.index import Index
from sparsight.objects.matcher.propose import Mapper
from sparsight.objects.matcher.scene import Scene
from sparsight.objects.pictures import FRAME
from sparsight.objects.results import FoundObject, Inspection, Recognition, Segmentation

Result = TypeVar("Result")
_CHUNK_PIXELS, _LONGEST_CHUNK = 1 << 16, 8  # small pictures go to a thread several at a time


@contextmanager
def serial_opencv() -> Iterator[None]:
    """Hold OpenCV to the calling thread, so that `n_jobs` alone decides how many cores are used."""
    before = cv2.getNumThreads()
    if before > 1:
        cv2.setNumThreads(1)
    try:
        yield
    finally:
        if before > 1:  # of callers that overlap, only the first restores it
            cv2.setNumThreads(before)


@dataclass(frozen=True)
class Matcher:
    index: Index
    labels: list[Any]
    usual_shape: np.ndarray
    background: np.ndarray
    threshold: float  # log-odds
    n_jobs: int | None

    def probabilities(self, images: Sequence[Any]) -> np.ndarray:
        def answer(search: Search, _: np.ndarray, row: int) -> np.ndarray:
            return self._subject(search, None, row).verdict.probabilities(len(self.labels))

        return np.array(self._each(images, answer))

    def presence(self, images: Sequence[Any], expected: np.ndarray | None) -> np.ndarray:
        def answer(search: Search, _: np.ndarray, row: int) -> float:
            if expected is not None:
                return search.expected(int(expected[row])).odds
            framed = search.framed()
            return framed.odds if framed.odds > self.threshold else search.everything(framed).guess.odds

        return np.array(self._each(images, answer))

    def recognize(self, images: Sequence[Any]) -> list[Recognition]:
        return self._each(images, lambda search, *_: self._recognition(search, search.everything()))

    def segment(self, images: Sequence[Any], expected: np.ndarray | None) -> list[Segmentation]:
        return self._each(
            images, lambda search, pixels, row: self._drawn(search, pixels, self._subject(search, expected, row))
        )

    def inspect(self, image: Any, expected: np.ndarray | None) -> Inspection:
        def answer(search: Search, pixels: np.ndarray, _: int) -> Inspection:
            prominent, explained = search.most_prominent(self.usual_shape)
            explained = explained or search.everything(prominent)
            subject = prominent if expected is None else search.expected(int(expected[0]), explained)
            return Inspection(
                self._recognition(search, explained),
                self._described(search, subject),
                subject.odds > self.threshold,
                prominent.verdict.probabilities(len(self.labels)),
                self._drawn(search, pixels, subject),
            )

        return self._each([image], answer)[0]

    def imagine(self, numbers: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        return np.array([draw.imagine(self.index, number, shape, self.background, rng) for number in numbers])

    def frames(self, images: Sequence[Any], expected: np.ndarray | None) -> np.ndarray:
        """The part of each picture where its object is, in grey and in the frame of a stored view."""

        def answer(search: Search, _: np.ndarray, row: int) -> np.ndarray:
            pose, scene = self._subject(search, expected, row).verdict.pose, search.scene
            level = int(scene.levels_for(pose, FRAME))
            to_level = scene.to_level(level) @ pose @ poses.inverse(poses.filling(FRAME))
            return poses.pull(scene.layer(level).grey, to_level, (FRAME, FRAME))

        return np.array(self._each(images, answer))

    def name_without(self, images: Sequence[Any], views: np.ndarray) -> np.ndarray:
        """The class of each framed picture, when the stored view `views[row]` may not be used."""
        everything = np.arange(len(self.index.views))
        return np.array(
            self._each(images, lambda search, _, row: search.framed(everything != views[row]).verdict.number)
        )

    def _subject(self, search: Search, expected: np.ndarray | None, row: int) -> Finding:
        return search.most_prominent(self.usual_shape)[0] if expected is None else search.expected(int(expected[row]))

    def _drawn(self, search: Search, pixels: np.ndarray, finding: Finding) -> Segmentation:
        if finding.odds <= self.threshold:
            return draw.nothing_like(pixels, self.background)
        return draw.draw(self.index, search.scene, pixels, finding.verdict, self.background)

    def _recognition(self, search: Search, explained: Explanation) -> Recognition:
        found = list(search.mapper(lambda one: self._described(search, one), explained.found))
        return Recognition(found, found[0] if found else self._described(search, explained.guess))

    def _described(self, search: Search, finding: Finding) -> FoundObject:
        verdict, odds = finding
        pose = draw.polished(self.index, search.scene, verdict)
        outline = poses.project(pose, self.index.outline(verdict.view)) + 0.5  # from the picture's corner
        ends = np.rint([outline[4:].min(axis=0), outline[4:].max(axis=0)]).clip(0, search.scene.shape[::-1])
        left, top, right, bottom = ends.astype(int).ravel().tolist()
        angle = -math.degrees(np.angle(poses.likeness_to_similarity(pose)[0]))
        scale = math.sqrt(abs(np.linalg.det(poses.linear_parts(pose)))) / float(self.index.views.zooms[verdict.view])
        found = FoundObject(self.labels[verdict.number], float(special.expit(odds)), (left, top, right, bottom))
        return found._with_pose(outline[:4], angle, scale, odds)

    def _each(self, images: Sequence[Any], answer: Callable[[Search, np.ndarray, int], Result]) -> list[Result]:
        """Answer for each picture, with few in memory at once. The threads share out the pictures, or one's search."""

        def one(row: int, mapper: Mapper = map) -> Result:
            pixels = pictures.as_pixels(images[row])
            scene = Scene(pixels, self.index.views.in_colour)
            return answer(Search(self.index, scene, self.threshold, mapper), pixels, row)

        results: list[Result] = []
        with serial_opencv(), Runner(self.n_jobs) as runner, progress.task("Looking", len(images)) as advance:
            if len(images) <= 2 * runner.n_workers:
                chunks: Iterator[list[Result]] = ([one(row, runner.map)] for row in range(len(images)))
            else:  # judging by the first picture, a chunk is short enough for Ctrl-C, and the cores get equal shares
                size = max(
                    min(_CHUNK_PIXELS // (np.size(images[0]) + 1), _LONGEST_CHUNK, len(images) // runner.n_workers), 1
                )
                rows = range(len(images))
                chunks = runner.map(lambda start: [one(row) for row in rows[start : start + size]], rows[::size])
            for some in chunks:
                results += some
                advance(len(some))
        return results
