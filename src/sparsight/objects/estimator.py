"""The object model: one estimator for all five kinds of inference, by either engine."""

from dataclasses import replace
from os import PathLike
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import column_or_1d

from sparsight._core.base import SavedModel, draw_seed, fits_afresh, fits_further
from sparsight._core.checks import require, require_array
from sparsight._core.compute.runner import Runner
from sparsight._core.parameters import (
    BOOLEAN,
    JOBS,
    NONE,
    PATH,
    SEED,
    Constraints,
    check_parameters,
    one_of,
    real,
    whole,
)
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.coding import SparseDictionary
from sparsight.network import DynamicNetwork
from sparsight.network.estimator import class_numbers
from sparsight.objects import framing, held_out, pictures, selection
from sparsight.objects.centred import CentredNetwork
from sparsight.objects.matcher.engine import Matcher, serial_opencv
from sparsight.objects.matcher.index import Index
from sparsight.objects.recurrent import NetworkEngine
from sparsight.objects.results import HeldOut, Inspection, Recognition, Segmentation, Trace, stacked
from sparsight.objects.views import Views

MAX_UNITS = 8192
_USUAL_UNITS, _UNITS_PER_CLASS = 1440, 10
_LARGEST_IMAGINED = 256
_FAINTEST = 1e-20  # a threshold of 0 lies below every score


class ObjectModel(ClassifierMixin, SavedModel):
    """Finds, names, outlines and completes particular objects, from as little as one picture of each.

    Images are always a batch: an `(n, h, w)` or `(n, h, w, 3)` array, or a list of pictures of any sizes. Pixels are
    `uint8`, or floats in [0, 1].

    Parameters
    ----------
    n_units : int, optional
        The most views that are stored, however many pictures there are. Classes share them evenly. By default 1,440,
        or 10 for each class. It is also the size of the network's second layer.
    engine : {"matcher", "network"}, default="matcher"
        The matcher finds every instance in a photograph, at any place, turn and size. The network is the recurrent
        system of Murray and Kreutz-Delgado (2007), and is for pictures of one centred object.
    threshold : float, default=0.5
        The probability above which an object counts as found. It may be changed after fitting.
    method : {"greedy", "focuss"}, default="greedy"
        The network's sparse coder and dictionary learner.
    feedback, laterals : bool, default=True
        Whether the network has those links.
    checkpoint : str or path-like, optional
        A file from which the network's training resumes if it is killed.
    random_state : int or RandomState, optional
        The seed of the network's training and of `imagine`. The matcher uses no chance.
    n_jobs : int, optional
        The threads to use, by default one for each core. They never change a result.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    image_shape_ : ndarray of shape (2,)
        The training pictures' median height and width.
    background_ : ndarray of shape (1, 1) or (1, 1, 3)
        Their usual colour behind the objects.

    Examples
    --------
    >>> from sparsight import ObjectModel
    >>> from sparsight.datasets import make_objects
    >>> toys = make_objects(n_views=1)
    >>> model = ObjectModel().fit(toys.images, toys.labels)
    >>> covered = toys.images.copy()
    >>> covered[:, :, 36:] = 0
    >>> model.score(covered, toys.labels)
    1.0
    """

    classes_: np.ndarray
    image_shape_: np.ndarray
    background_: np.ndarray
    _arrays: dict[str, dict[str, np.ndarray]]  # "views", and "held_out" and "network" once there are such
    _seed: int

    _kind = "ObjectModel"
    _saved = (
        *("classes_", "image_shape_", "background_", "_arrays", "_seed", "_dictionary", "_network"),
        *("former_dictionary_", "former_network_"),  # those of a file in format 1, which neither engine uses
    )
    _derived = ("_index",)
    _constraints: ClassVar[Constraints] = {
        "n_units": whole(2, MAX_UNITS) | NONE,
        "engine": one_of("matcher", "network"),
        "threshold": real(0, 1),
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
        engine: Literal["matcher", "network"] = "matcher",
        threshold: float = 0.5,
        method: str = "greedy",
        feedback: bool = True,
        laterals: bool = True,
        checkpoint: str | PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.engine = engine
        self.threshold = threshold
        self.method = method
        self.feedback = feedback
        self.laterals = laterals
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fits_afresh
    def fit(self, images: Any, labels: ArrayLike, masks: Any = None) -> Self:
        """Learn the objects.

        Parameters
        ----------
        images : array or list of arrays
            The training pictures, each of one object.
        labels : array-like of shape (n_images,)
            Each picture's class.
        masks : array or list, optional
            For each picture an array that is true on the object, or None to have it inferred.

        Returns
        -------
        ObjectModel
            The fitted model.
        """
        return self._learn(images, labels, masks)

    @fits_further
    def partial_fit(self, images: Any, labels: ArrayLike, masks: Any = None) -> Self:
        """Add objects, or more pictures of known ones. No view is forgotten unless there are more than `n_units`.

        Parameters
        ----------
        images, labels, masks
            As for `fit`.

        Returns
        -------
        ObjectModel
            The model, which now knows these too.
        """
        return self._learn(images, labels, masks)

    def predict(self, images: Any) -> np.ndarray:
        """Name each picture's most prominent object, always as one of `classes_`.

        Parameters
        ----------
        images : array or list of arrays

        Returns
        -------
        ndarray of shape (n_images,)
        """
        numbers = self.predict_proba(images).argmax(axis=1)
        return self.classes_[numbers]

    def predict_proba(self, images: Any) -> np.ndarray:
        """The probability of each class for the most prominent object, given that it is a known one.

        Parameters
        ----------
        images : array or list of arrays

        Returns
        -------
        ndarray of shape (n_images, n_classes)
        """
        return self._engine().probabilities(pictures.as_batch(images))

    def familiarity(self, images: Any) -> np.ndarray:
        """The log-odds that a known object is there. At 0 or below, the default threshold calls the picture unknown.

        Parameters
        ----------
        images : array or list of arrays

        Returns
        -------
        ndarray of shape (n_images,)
        """
        return self._engine().presence(pictures.as_batch(images), None)

    def recognize(self, images: Any, threshold: float | None = None) -> list[Recognition]:
        """Find every known object in each picture, with its pose.

        Parameters
        ----------
        images : array or list of arrays
        threshold : float, optional
            The probability above which an object is listed. By default the model's `threshold`.

        Returns
        -------
        list of Recognition
            For each picture a list of `FoundObject`, the most prominent first. An empty list means unknown, and its
            `best_guess` is the likeliest object that fell short.

        Examples
        --------
        >>> import numpy as np
        >>> from sparsight import ObjectModel
        >>> from sparsight.datasets import make_objects
        >>> toys = make_objects(n_views=1)
        >>> model = ObjectModel().fit(toys.images, toys.labels)
        >>> [found] = model.recognize([np.hstack([toys.images[0], toys.images[0], toys.images[1]])])
        >>> sorted(label for label, probability, box in found) == sorted(toys.labels[[0, 0, 1]])
        True
        """
        return self._engine(threshold).recognize(pictures.as_batch(images))

    def reconstruct(self, images: Any) -> Any:
        """Draw each picture's most prominent object alone, with its hidden parts filled in.

        Parameters
        ----------
        images : array or list of arrays

        Returns
        -------
        ndarray or list of ndarray
            Floats in [0, 1] at each picture's size, on `background_`. Where nothing is found there is only background.
        """
        return self.segment(images).image

    def segment(self, images: Any, expect: ArrayLike | None = None) -> Segmentation:
        """Outline each picture's most prominent object, or the expected one.

        Parameters
        ----------
        images : array or list of arrays
        expect : label or array-like of shape (n_images,), optional
            The class to look for.

        Returns
        -------
        Segmentation
            The whole object's `mask`, its `visible` part and its `image`. The masks are empty where nothing is found.
        """
        engine, images = self._engine(), pictures.as_batch(images)
        drawings = engine.segment(images, self._expected(expect, len(images)))
        return Segmentation(*(stacked(list(field)) for field in zip(*drawings, strict=True)))

    def detect(self, images: Any, expect: ArrayLike) -> np.ndarray:
        """The probability that an expected object is there.

        Parameters
        ----------
        images : array or list of arrays
        expect : label or array-like of shape (n_images,)
            The class to look for.

        Returns
        -------
        ndarray of shape (n_images,)
        """
        require(expect is not None, "detect needs the label of the object to look for.")
        engine, images = self._engine(), pictures.as_batch(images)
        return special.expit(engine.presence(images, self._expected(expect, len(images))))

    def inspect(self, image: Any, expect: Any = None) -> Inspection:
        """Every answer about one picture, in one call.

        Parameters
        ----------
        image : array
            A single picture, and not a batch.
        expect : label, optional
            The class to look for.

        Returns
        -------
        Inspection
            What `recognize`, `predict_proba`, `segment` and `detect` would give.
        """
        return self._engine().inspect(image, self._expected(expect, 1))

    def imagine(self, labels: ArrayLike, random_state: int | np.random.RandomState | None = None) -> np.ndarray:
        """Draw objects from their labels alone.

        Parameters
        ----------
        labels : array-like of shape (n_pictures,)
        random_state : int or RandomState, optional
            The seed. By default the model's.

        Returns
        -------
        ndarray
            Floats in [0, 1], of the training pictures' usual shape and at most 256 pixels a side.
        """
        engine = self._engine()
        rng = np.random.default_rng(draw_seed(self.random_state if random_state is None else random_state))
        height, width = np.rint(self.image_shape_ * min(_LARGEST_IMAGINED / self.image_shape_.max(), 1)).clip(1)
        return engine.imagine(class_numbers(self.classes_, labels), (int(height), int(width)), rng)

    def trace(self, images: Any, expect: ArrayLike | None = None) -> Trace:
        """Record every layer of the network as it runs on the part of each picture where the object is.

        With the matcher, the network is first trained from the stored views, if it has not been yet.

        Parameters
        ----------
        images : array or list of arrays
        expect : label or array-like of shape (n_images,), optional
            The class whose code enters at the last layer.

        Returns
        -------
        Trace
        """
        engine, images = self._engine(), pictures.as_batch(images)
        expected = self._expected(expect, len(images))
        frames, network = engine.frames(images, expected), self._network_engine()
        with Runner(self.n_jobs) as runner:
            return network.trace(frames, expected, runner=runner)

    @property
    def views_(self) -> np.ndarray:
        """The stored views, as `uint8` of shape (n_views, 64, 64) or (n_views, 64, 64, 3)."""
        return self._views().pixels

    @property
    def masks_(self) -> np.ndarray:
        """Each view's mask, as given or inferred."""
        return self._views().masks

    @property
    def view_labels_(self) -> np.ndarray:
        """Each view's label."""
        numbers = self._views().classes
        return self.classes_[numbers]

    @property
    def held_out_(self) -> HeldOut | None:
        """How well the model names pictures that it may not use. None if no class had a picture to spare."""
        self._check_usable()
        figures = self._arrays.get("held_out")
        return None if figures is None else held_out.from_arrays(figures, len(self.classes_))

    @property
    def network_(self) -> DynamicNetwork:
        """The four layers. With the matcher, they are trained from the stored views when first asked for."""
        return self._network_engine().network

    @property
    def dictionary_(self) -> SparseDictionary:
        """The atoms that code pictures for the network's first layer. They are learned with `network_`."""
        return self._network_engine().dictionary

    def _learn(self, images: Any, labels: Any, masks: Any) -> Self:
        images, labels = pictures.as_batch(images), column_or_1d(labels)
        require(len(labels) == len(images), f"There are {len(images)} images but {len(labels)} labels.")
        require(masks is None or len(masks) == len(images), "Give one mask, or None, for each image.")
        check_classification_targets(np.repeat(labels, 3))  # repeated, or one picture a class draws a warning
        is_adding = self.__sklearn_is_fitted__()
        classes = unique_labels(self.classes_, np.repeat(labels, 3)) if is_adding else np.unique(labels)
        n_views = self.n_units or min(max(_USUAL_UNITS, _UNITS_PER_CLASS * len(classes)), MAX_UNITS)
        require(len(classes) <= n_views, f"{len(classes)} classes need n_units from there to {MAX_UNITS}.")
        numbers = class_numbers(classes, labels)
        rows = selection.pictures_to_read(numbers, n_views)
        with serial_opencv(), Runner(self.n_jobs) as runner:
            seen, shape = framing.frame_pictures(images, masks, rows, numbers[rows], runner, self.engine == "matcher")
        codes = {}
        if is_adding:
            old, shape, renumbered = self._views(), self.image_shape_, class_numbers(classes, self.classes_)
            seen = replace(old, classes=renumbered[old.classes]).joined(seen)
            if "network" in self._arrays:
                codes = dict(zip(renumbered.tolist(), self.network_.codes_, strict=True))
        for name in (*self._saved, *self._derived):
            self.__dict__.pop(name, None)
        views = seen.take(selection.choose_views(seen, n_views))
        self.classes_, self.image_shape_, self.background_ = classes, shape, views.background()
        self._arrays, self._seed = {"views": views.as_arrays()}, draw_seed(self.random_state)
        if self.engine == "network":
            network, tried = self._train_network(seen, codes), held_out.views_to_try(seen.classes)
            figures = held_out.measure(seen, tried, lambda shown, own: network.name_without(np.array(shown), own))
        else:
            if codes:  # the old classes keep their object codes only if the network is trained now
                self._train_network(views, codes)
            figures = held_out.measure(views, held_out.views_to_try(views.classes), self._matcher(0).name_without)
        if figures is not None:
            self._arrays["held_out"] = figures._asdict()
        return self

    def _train_network(self, views: Views, known_codes: dict[int, np.ndarray]) -> NetworkEngine:
        checkpoint = Checkpoint(self.checkpoint, self._settings(), views.pixels, views.masks, views.classes)
        with Runner(self.n_jobs) as runner:
            trained = NetworkEngine.train(
                views.pixels,
                views.masks,
                views.classes,
                labels=self.classes_,
                n_units=self.n_units,
                method=self.method,
                feedback=self.feedback,
                laterals=self.laterals,
                seed=(checkpoint.restore() or {}).get("seed", self._seed),
                checkpoint=checkpoint,
                runner=runner,
                known_codes=known_codes,
            )
        arrays = self._arrays | {"network": trained.arrays}
        self.__dict__.update(_dictionary=trained.dictionary, _network=trained.network, _arrays=arrays)
        checkpoint.finish()
        return trained

    def _network_engine(self) -> NetworkEngine:
        views = self._views()
        if "network" not in self._arrays:
            return self._train_network(views, {})
        network = NetworkEngine(self.__dict__["_dictionary"], self.__dict__["_network"], self._arrays["network"])
        network.check(len(self.classes_))
        return network

    def _engine(self, threshold: float | None = None) -> Matcher | CentredNetwork:
        self._check_usable()
        threshold = self.threshold if threshold is None else threshold
        check_parameters({"threshold": self._constraints["threshold"]}, {"threshold": threshold}, "recognize")
        log_odds = float(special.logit(max(threshold, _FAINTEST)))
        if self.engine == "matcher":
            return self._matcher(log_odds)
        shared = self.classes_.tolist(), self.image_shape_, self.background_, log_odds, self.n_jobs
        return CentredNetwork(self._network_engine(), *shared)

    def _matcher(self, log_odds: float) -> Matcher:
        self._check_usable()
        return Matcher(self._index, self.classes_.tolist(), self.image_shape_, self.background_, log_odds, self.n_jobs)

    def _views(self) -> Views:
        self._check_usable()
        return self._index.views

    def _expected(self, expect: ArrayLike | None, count: int) -> np.ndarray | None:
        if expect is None:
            return None
        numbers = class_numbers(self.classes_, expect)
        require(len(numbers) in (1, count), f"Expect one label, or one for each of the {count} images.")
        return np.resize(numbers, count)

    def _check_fitted(self) -> None:
        require_array(self.classes_, "classes_", (None,), np.generic)
        if "_index" not in self.__dict__:
            self._index = Index(Views.from_arrays(self._arrays["views"], len(self.classes_)))
        views = self._index.views
        require(len(self.classes_) == views.classes.max() + 1, "classes_ does not match the stored views")
        require_array(self.image_shape_, "image_shape_", (2,), np.float64, 1, pictures.MAX_PIXELS)
        require_array(self.background_, "background_", (1, 1, *views.pixels.shape[3:]), np.float32, 0, 1)

    def _check_loaded(self) -> None:
        require(type(self._seed) is int and 0 <= self._seed < 2**32, "the seed is impossible")
        require(len(self._index.views) <= MAX_UNITS, "it has too many views")
        if "held_out" in self._arrays:
            held_out.from_arrays(self._arrays["held_out"], len(self.classes_))
        if "network" in self._arrays:
            self._network_engine().check(len(self.classes_), values=True)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in self._derived}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
