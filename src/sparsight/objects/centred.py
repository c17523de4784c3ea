"""The network engine's answers for pictures of any size, each of which it sees as one centred object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from scipy import special

from sparsight._core import progress
from sparsight._core.compute.runner import Runner
from sparsight.objects import pictures
from sparsight.objects.matcher import poses
from sparsight.objects.matcher.draw import nothing_like
from sparsight.objects.pictures import FRAME
from sparsight.objects.recurrent import NetworkEngine
from sparsight.objects.results import FoundObject, Inspection, Recognition, Segmentation
from sparsight.objects.scenes import overlay

Result = TypeVar("Result")
_FRAMES_AT_ONCE = 256
_EXPECTATION_ODDS = 3.0  # log-odds: to expect an object is to say that it is probably there


def frame_of(pixels: np.ndarray) -> np.ndarray:
    """The whole picture in the middle of a frame, with its edges repeated, as a training picture is framed."""
    zoom = FRAME / max(pixels.shape[:2])
    small = pictures.as_floats(pictures.resize(pixels, [max(round(side * zoom), 1) for side in pixels.shape[:2]]))
    down, across = FRAME - small.shape[0], FRAME - small.shape[1]
    return cv2.copyMakeBorder(
        small, down - down // 2, down // 2, across - across // 2, across // 2, cv2.BORDER_REPLICATE
    )


def _unframed(frame: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    to_frame = poses.filling(FRAME) @ poses.inverse(poses.centred(shape, max(shape[:2]) / FRAME))
    return poses.pull(frame, to_frame, shape, repeat_edge=True)


@dataclass(frozen=True)
class CentredNetwork:
    engine: NetworkEngine
    labels: list[Any]
    usual_shape: np.ndarray
    background: np.ndarray
    threshold: float  # log-odds
    n_jobs: int | None

    def probabilities(self, images: Sequence[Any]) -> np.ndarray:
        return np.array(self._each(images, None, lambda frames, *_: self.engine.probabilities(frames)))

    def presence(self, images: Sequence[Any], expected: np.ndarray | None) -> np.ndarray:
        return np.array(self._each(images, expected, lambda frames, wanted, _: self.engine.presence(frames, wanted)))

    def recognize(self, images: Sequence[Any]) -> list[Recognition]:
        def answer(frames: np.ndarray, _: None, shapes: list[tuple[int, ...]]) -> list[Recognition]:
            guesses = self._subjects(frames, None, shapes)
            return [Recognition([guess] * (guess.score > self.threshold), guess) for guess in guesses]

        return self._each(images, None, answer)

    def segment(self, images: Sequence[Any], expected: np.ndarray | None) -> list[Segmentation]:
        def answer(frames: np.ndarray, wanted: np.ndarray | None, shapes: list[tuple[int, ...]]) -> list[Segmentation]:
            are_found = self.engine.presence(frames, wanted) > self._bar(wanted)
            drawn = map(Segmentation, *self.engine.segment(frames, wanted))
            return [self._laid(*parts) for parts in zip(drawn, shapes, are_found, strict=True)]

        return self._each(images, expected, answer)

    def inspect(self, image: Any, expected: np.ndarray | None) -> Inspection:
        [subject], [found] = self._each([image], expected, self._subjects), self.recognize([image])
        drawn = self.segment([image], expected)[0]
        return Inspection(found, subject, subject.score > self._bar(expected), self.probabilities([image])[0], drawn)

    def imagine(self, numbers: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        drawn = map(Segmentation, *self.engine.imagine(numbers, rng))
        return np.array([self._laid(one, shape + self.background.shape[2:], True).image for one in drawn])

    def frames(self, images: Sequence[Any], expected: np.ndarray | None) -> np.ndarray:
        return np.array(self._each(images, expected, lambda frames, *_: frames))

    def _bar(self, expected: np.ndarray | None) -> float:
        """The log-odds above which an object is drawn."""
        return self.threshold - (0 if expected is None else _EXPECTATION_ODDS)

    def _subjects(
        self, frames: np.ndarray, wanted: np.ndarray | None, shapes: list[tuple[int, ...]]
    ) -> list[FoundObject]:
        numbers = self.engine.probabilities(frames).argmax(axis=1) if wanted is None else wanted
        odds, masks, subjects = self.engine.presence(frames, wanted), self.engine.segment(frames, wanted).mask, []
        for number, score, share, shape in zip(numbers, odds.tolist(), masks, shapes, strict=True):
            mask = _unframed(share, shape) > 0.5
            left, top, width, height = cv2.boundingRect((mask if mask.any() else ~mask).view(np.uint8))
            right, bottom = left + width, top + height
            corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)
            found = FoundObject(self.labels[number], float(special.expit(score)), (left, top, right, bottom))
            subjects.append(found._with_pose(corners, 0.0, float(max(shape[:2]) / self.usual_shape.max()), score))
        return subjects

    def _laid(self, drawn: Segmentation, shape: tuple[int, ...], is_found: bool) -> Segmentation:
        empty = nothing_like(np.empty(shape, bool), self.background)
        if not is_found:
            return empty
        share, seen, image = (_unframed(part, shape) for part in drawn)
        image = overlay(empty.image, pictures.with_channels(image, len(shape) == 3).clip(0, 1), share > 0.25)
        return Segmentation(share > 0.5, (share > 0.5) & (seen > 0.5), image)

    def _each(
        self, images: Sequence[Any], expected: np.ndarray | None, answer: Callable[[np.ndarray, Any, Any], Any]
    ) -> list[Any]:
        """Call `answer(frames, expected, shapes)` on runs of the pictures, and join the results."""

        def chunk(start: int) -> Any:
            frames, shapes = [], []
            for row in range(start, min(start + size, len(images))):
                pixels = pictures.as_pixels(images[row])
                frames.append(pictures.with_channels(frame_of(pixels), self.background.ndim == 3).clip(0, 1))
                shapes.append(pixels.shape)
            return answer(np.array(frames), None if expected is None else expected[start : start + size], shapes)

        results: list[Any] = []
        with Runner(self.n_jobs) as runner, progress.task("Looking", len(images)) as advance:
            size = min(-(-len(images) // runner.n_workers), _FRAMES_AT_ONCE)
            for some in runner.map(chunk, range(0, len(images), size)):
                results += list(some)
                advance(len(some))
        return results
