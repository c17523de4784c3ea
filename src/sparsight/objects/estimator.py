"""The object model: one estimator for all five kinds of inference."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import column_or_1d

from sparsight._core import progress
from sparsight._core.base import SavedModel, draw_seed, fits_afresh, fits_further
from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight._core.parameters import (
    BOOLEAN,
    JOBS,
    NONE,
    PATH,
    SEED,
    Constraints,
    one_of,
    whole,
)
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.coding import SparseDictionary
from sparsight.network import DynamicNetwork
from sparsight.network.estimator import class_numbers
from sparsight.objects import drawing, explain, framing, pictures, stored, tracing, training
from sparsight.objects.calibration import calibrate
from sparsight.objects.explain import Answer
from sparsight.objects.hypotheses import USUAL, Calibration
from sparsight.objects.results import FoundObject, Segmentation, Trace, stacked
from sparsight.objects.search import Searcher
from sparsight.objects.shortlist import Filters
from sparsight.objects.sight import Sight
from sparsight.objects.views import Templates, Views, make_templates

Result = TypeVar("Result")
MAX_UNITS = 8192
_CHUNK_PIXELS = 1 << 16  # sixteen small pictures, or one large one
_LARGEST_IMAGINED = 256
_ARRAYS = {"filters": Filters, "views": Views, "templates": Templates, "calibration": Calibration}


class ObjectModel(ClassifierMixin, SavedModel):
    """Recognises, completes, imagines, segments and detects objects under occlusion and clutter.

    Pictures are sparsely coded, a `DynamicNetwork` whose second layer has a unit for each view of each object
    shortlists hypotheses, and a top-down check compares their pictures with the input. Images are always a batch: an
    (n, h, w[, 3]) array or a list of mixed sizes; uint8, or floats in [0, 1].

    Parameters
    ----------
    n_units : the most views that layer 2 holds, however many pictures there are. None: 1,280, or 10 for each class.
    method : the sparse coder and dictionary learner, "greedy" or "focuss".
    feedback, laterals : whether the network has those links.
    checkpoint : a file from which a killed fit resumes.
    """

    classes_: np.ndarray
    dictionary_: SparseDictionary
    network_: DynamicNetwork
    image_shape_: np.ndarray  # the training pictures' median height and width
    background_: np.ndarray  # their usual colour behind the objects

    _kind = "ObjectModel"
    _saved = ("classes_", "dictionary_", "network_", "image_shape_", "background_", "_arrays")
    _constraints: ClassVar[Constraints] = {
        "n_units": whole(2, MAX_UNITS) | NONE,
        "method": one_of("greedy", "focuss"),
        "feedback": BOOLEAN,
        "laterals": BOOLEAN,
        "checkpoint": PATH | NONE,
        "random_state": SEED,
        "n_jobs": JOBS,
    }

    def __init__(
        self,
        n_units: int | None = None,
        *,
        method: str = "greedy",
        feedback: bool = True,
        laterals: bool = True,
        checkpoint: str | PathLike[str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.method = method
        self.feedback = feedback
        self.laterals = laterals
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fits_afresh
    def fit(self, images: Any, labels: Any, masks: Any = None) -> Self:
        """Learn the objects. `masks` has, for each image, an array that is true on the object, or None."""
        return self._learn(images, labels, masks, keep=False)

    @fits_further
    def partial_fit(self, images: Any, labels: Any, masks: Any = None) -> Self:
        """Add objects, or more pictures of known ones. The stored views are rehearsed, so nothing is forgotten."""
        return self._learn(images, labels, masks, keep=hasattr(self, "classes_"))

    def predict(self, images: Any) -> np.ndarray:
        """The most prominent object's class, which is always a known one."""
        numbers = self._each(images, lambda _, answer: answer.found.classes[0])
        return self.classes_[numbers]

    def predict_proba(self, images: Any) -> np.ndarray:
        """The probability of each class, given that the picture shows a known object."""
        return np.array(self._each(images, lambda _, answer: answer.proba(len(self.classes_))))

    def familiarity(self, images: Any) -> np.ndarray:
        """The log-odds that a known object is there. At 0 or below, the picture counts as unknown."""
        return np.array(self._each(images, lambda _, answer: answer.known))

    def recognize(self, images: Any) -> list[list[FoundObject]]:
        """For each image, all its known objects, the most prominent first. An empty list means unknown."""
        searcher, labels = self._searcher(), self.classes_.tolist()

        def describe(sight: Sight, answer: Answer) -> FoundObject:
            number = answer.found.classes[0]
            probability = special.expit(answer.known) * answer.proba_here(len(labels))[number]
            box = drawing.bounding_box(searcher.views, sight, answer.best)
            return FoundObject(labels[number], float(probability), box)

        return self._each(
            images, lambda sight, first: [describe(sight, one) for one in explain.all_objects(searcher, sight, first)]
        )

    def reconstruct(self, images: Any) -> Any:
        """The whole object alone, with its hidden parts filled in, as floats at each image's size."""
        return self.segment(images).image

    def segment(self, images: Any, expect: Any = None) -> Segmentation:
        """The masks and the picture of the most prominent object, or of the expected one (a label, or one each)."""
        searcher = self._searcher()
        drawings = self._each(
            images, lambda sight, answer: drawing.draw(searcher, sight, answer.best, self.background_), expect
        )
        return Segmentation(*(stacked(list(field)) for field in zip(*drawings, strict=True)))

    def detect(self, images: Any, expect: Any) -> np.ndarray:
        """The probability that the expected object (a label, or one for each image) is there."""
        require(expect is not None, "detect needs the label of the object to look for.")
        searcher = self._searcher()
        return special.expit(
            self._each(images, lambda sight, answer: explain.presence(searcher, sight, answer), expect)
        )

    def imagine(self, labels: Any, random_state: Any = None) -> np.ndarray:
        """A picture for each label, of the training pictures' usual shape and at most 256 pixels a side."""
        searcher = self._searcher()
        rng = np.random.default_rng(draw_seed(self.random_state if random_state is None else random_state))
        height, width = np.rint(self.image_shape_ * min(_LARGEST_IMAGINED / self.image_shape_.max(), 1)).clip(1)
        numbers, shape = class_numbers(self.classes_, labels), (int(height), int(width))
        return np.array([drawing.imagine(searcher, number, shape, self.background_, rng) for number in numbers])

    def trace(self, images: Any, expect: Any = None) -> Trace:
        """Every layer's state at every step, as the network runs on the part of each image where the object is."""
        searcher = self._searcher()
        frames = self._each(images, lambda sight, answer: tracing.frame_of(sight, answer.best), expect)
        return tracing.trace(searcher, np.array(frames), self._expected(expect, len(frames)), self.n_jobs)

    @property
    def views_(self) -> np.ndarray:
        """The picture that each unit of layer 2 reads out to: (units, 64, 64[, 3]), uint8."""
        return self._searcher().views.pixels

    @property
    def masks_(self) -> np.ndarray:
        """Each view's mask, as given or inferred."""
        return self._searcher().views.masks

    @property
    def view_labels_(self) -> np.ndarray:
        numbers = self._searcher().views.classes
        return self.classes_[numbers]

    def _inspect(self, image: Any, expect: Any) -> tuple[np.ndarray, float, drawing.Drawing, Trace]:
        """Every inference on one image from one search: probabilities, log-odds of presence, drawing and trace."""
        searcher = self._searcher()

        def inspect(sight: Sight, answer: Answer) -> Any:
            trace = tracing.trace(searcher, tracing.frame_of(sight, answer.best)[None], self._expected(expect, 1), 1)
            drawn = drawing.draw(searcher, sight, answer.best, self.background_)
            known = answer.known if expect is None else explain.presence(searcher, sight, answer)
            return answer.proba(len(self.classes_)), known, drawn, trace

        return self._each([image], inspect, expect)[0]

    def _learn(self, images: Any, labels: Any, masks: Any, keep: bool) -> Self:
        images, labels = pictures.as_batch(images), column_or_1d(labels)
        require(len(labels) == len(images), f"There are {len(images)} images but {len(labels)} labels.")
        require(masks is None or len(masks) == len(images), "Give one mask, or None, for each image.")
        check_classification_targets(np.repeat(labels, 3))  # repeated, or one picture a class draws a warning
        classes = unique_labels(self.classes_, np.repeat(labels, 3)) if keep else np.unique(labels)
        n_units = self.n_units or max(1280, 10 * len(classes))
        require(len(classes) <= n_units <= MAX_UNITS, f"{len(classes)} classes need n_units from there to {MAX_UNITS}.")
        numbers = class_numbers(classes, labels)
        rows = framing.pictures_to_read(numbers, n_units)
        with Runner(self.n_jobs) as runner:
            seen, shape = framing.frame_pictures(images, masks, rows, numbers[rows], runner)
            known_codes = {}
            if keep:
                old, shape, renumbered = (
                    self._searcher().views,
                    self.image_shape_,
                    class_numbers(classes, self.classes_),
                )
                seen = old._replace(classes=renumbered[old.classes]).joined(seen)
                known_codes = dict(zip(renumbered.tolist(), self.network_.codes_, strict=True))
            require(len(seen.classes) > 1, "Training needs at least two pictures.")
            checkpoint = Checkpoint(self.checkpoint, self._settings(), seen)
            seed = (checkpoint.restore() or {}).get("seed", draw_seed(self.random_state))
            units = framing.choose_views(seen, n_units)
            views = seen.take(units)
            network = DynamicNetwork(feedback=self.feedback, laterals=self.laterals, n_jobs=self.n_jobs)
            network.classes_ = classes
            dictionary, filters = training.train(views, network, known_codes, self.method, seed, checkpoint, runner)
            templates = make_templates(views)
            searcher = Searcher(dictionary, network, filters, views, templates, USUAL)
            calibration = calibrate(searcher, seen, units, seed, runner)
        self.classes_, self.dictionary_, self.network_ = classes, dictionary, network
        self.image_shape_, self.background_ = shape, views.background()
        parts: list[Any] = [filters, views, templates, calibration]
        self._arrays = {role: part._asdict() for role, part in zip(_ARRAYS, parts, strict=True)}
        checkpoint.finish()
        return self

    def _searcher(self) -> Searcher:
        self._check_usable()
        parts: list[Any] = [kind(**self._arrays[role]) for role, kind in _ARRAYS.items()]
        return Searcher(self.dictionary_, self.network_, *parts)

    def _expected(self, expect: Any, count: int) -> np.ndarray | None:
        if expect is None:
            return None
        numbers = class_numbers(self.classes_, expect)
        require(len(numbers) in (1, count), f"Expect one label, or one for each of the {count} images.")
        return np.broadcast_to(numbers, count)

    def _each(self, images: Any, work: Callable[[Sight, Answer], Result], expect: Any = None) -> list[Result]:
        """Search each image and pass what was found to `work`, on all cores, with few images in memory at once."""
        searcher, images = self._searcher(), pictures.as_batch(images)
        expected = self._expected(expect, len(images))

        def answer(sights: list[Sight], rows: Sequence[int]) -> list[Result]:
            if expected is None:
                answers = explain.main_objects(searcher, sights, self.image_shape_)
            else:
                answers = explain.expected_objects(searcher, sights, expected[rows].tolist())
            return [work(sight, found) for sight, found in zip(sights, answers, strict=True)]

        def chunk(start: int) -> list[Result]:
            results: list[Result] = []
            sights, stop = [], min(start + size, len(images))
            for row in range(start, stop):
                sights.append(searcher.look(images[row]))
                if row == stop - 1 or sum(sight.pixels.size for sight in sights) >= _CHUNK_PIXELS:
                    results += answer(sights, range(row + 1 - len(sights), row + 1))
                    sights = []
            return results

        results: list[Result] = []
        with Runner(self.n_jobs) as runner, progress.task("Looking", len(images)) as advance:
            size = 1  # judging by the first image, a chunk is short enough for Ctrl-C, and the cores get equal shares
            if len(images) > 2 * runner.n_workers:
                size = max(1, min(4 * _CHUNK_PIXELS // (np.size(images[0]) + 1), 16, len(images) // runner.n_workers))
            for some in runner.map(chunk, range(0, len(images), size)):
                results += some
                advance(len(some))
        return results

    def _check_loaded(self) -> None:
        stored.check_model(self._searcher(), self.classes_, self.image_shape_, self.background_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
