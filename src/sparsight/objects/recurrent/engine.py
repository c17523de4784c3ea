"""The network engine: every answer is read from the states that one recurrent network settles on."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from sparsight._core import progress
from sparsight._core.checks import require, require_array, require_shape
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.coding import SparseDictionary
from sparsight.network import DynamicNetwork, dynamics
from sparsight.network.estimator import check_recordable
from sparsight.network.kernels import Wiring
from sparsight.network.object_codes import draw_object_codes
from sparsight.objects.recurrent import presence, readout
from sparsight.objects.recurrent.circuit import CODE_ACTIVE, CODE_SIZE, N_STEPS
from sparsight.objects.recurrent.front_end import SIDE, OrientedCoder, as_greys
from sparsight.objects.recurrent.scenes import Stage
from sparsight.objects.recurrent.settling import PICTURE_SCHEDULE, Given, Settled, channels, settle
from sparsight.objects.recurrent.training import EngineTrainer
from sparsight.objects.recurrent.units import choose_units
from sparsight.objects.results import Segmentation, Trace

_CHUNK = 16
_DICTIONARY_VIEWS = 300
_NOISE = 2.0  # the standard deviation of the drive that chooses an imagined view
_ARRAYS = "contrast", "sources", "readout", "familiarity", "detection"
_Parts = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class NetworkEngine:
    """The parts of a trained engine, which cost nothing to put together.

    It works on frames, which are (n, 64, 64[, 3]) pictures of centred objects, and on class numbers. `arrays` holds
    the front end's `contrast`, the number of the training picture that each unit of layer 2 started from (`sources`),
    the `readout` to pictures and masks, and the weights of `familiarity` and `detection`.
    """

    dictionary: SparseDictionary
    network: DynamicNetwork
    arrays: Mapping[str, np.ndarray]

    @classmethod
    def train(
        cls,
        pixels: np.ndarray,
        masks: np.ndarray,
        classes: np.ndarray,
        *,
        labels: np.ndarray | None = None,
        n_units: int | None = None,
        method: str = "greedy",
        feedback: bool = True,
        laterals: bool = True,
        seed: int = 0,
        checkpoint: Checkpoint | None = None,
        runner: Runner | None = None,
        known_codes: Mapping[int, np.ndarray] | None = None,
    ) -> Self:
        """Learn from uint8 frames, their masks and their class numbers. Classes in `known_codes` keep those codes."""
        require_shape(pixels, "pixels", (None, SIDE, SIDE, 3)[: max(np.ndim(pixels), 3)], np.uint8)
        require_shape(masks, "masks", (len(pixels), SIDE, SIDE), np.bool_)
        require_array(classes, "classes", (len(pixels),), np.integer, 0, len(pixels) - 1)
        require(len(classes) and np.bincount(classes).all(), "Every class needs at least one picture.")
        units = choose_units(pixels, masks, classes, n_units)
        stage = Stage(as_greys(units.pixels), units.masks, units.classes)
        codes = _object_codes(int(classes.max()) + 1, known_codes or {}, seed)
        with _running(runner) as runner:
            sample = np.arange(0, len(units.classes), 1 + len(units.classes) // _DICTIONARY_VIEWS)
            coder = OrientedCoder.learn(stage.alone(sample), method, seed)
            trainer = EngineTrainer(units, stage, coder, codes, seed, runner)
            net = trainer.connect(feedback, laterals)
            replaceable = trainer.replaceable(net)
            weights, history = trainer.descend(net, replaceable, checkpoint or Checkpoint(None))
            net = net._replace(weights=weights)
            arrays = {"contrast": np.array([coder.contrast]), "sources": units.sources}
            arrays["readout"] = trainer.learn_readout(net)
            sharpness, arrays["familiarity"], arrays["detection"] = trainer.calibrate(net, replaceable)
        network = DynamicNetwork(n_steps=N_STEPS, input_schedule=PICTURE_SCHEDULE, feedback=feedback, laterals=laterals)
        labels = np.arange(len(codes)) if labels is None else labels
        return cls(coder.dictionary, network._wired(net, labels, codes, sharpness, history), arrays)

    def check(self, n_classes: int | None = None, values: bool = False) -> None:
        """Raise a ValueError unless the parts fit together. With `values`, also read every number."""
        require(isinstance(self.dictionary, SparseDictionary), "dictionary_ is not a SparseDictionary")
        require(isinstance(self.network, DynamicNetwork), "network_ is not a DynamicNetwork")
        for part in (self.dictionary, self.network):
            part._check_whole() if values else part._check_usable()
        require(set(self.arrays) == set(_ARRAYS), f"the engine's arrays are not {', '.join(_ARRAYS)}")
        require_array(self.arrays["contrast"], "contrast", (1,), np.floating, 1e-6)
        require_array(self.arrays["familiarity"], "familiarity", (presence.N_CUES + 1,), np.floating)
        require_array(self.arrays["detection"], "detection", (2 * presence.N_CUES + 1,), np.floating)
        sizes, coder = self.network.layer_sizes_, self._coder
        require(coder.atoms.shape[1] == 2 * coder.patch**2, "dictionary_ is not for the engine's patches")
        require(len(sizes) == 4 and sizes[0] == coder.n_units, "network_ does not match dictionary_")
        require(n_classes in (None, len(self.network.classes_)), "network_ has other classes")
        require_shape(self.arrays["sources"], "sources", (int(sizes[1]),), np.integer)
        shape = int(sizes[1]), SIDE, SIDE, None
        (require_array if values else require_shape)(self.arrays["readout"], "readout", shape, np.floating)
        require(self.arrays["readout"].shape[3] in (2, 4), "readout is neither grey nor in colour")

    def probabilities(self, frames: np.ndarray, runner: Runner | None = None) -> np.ndarray:
        """The probability of each class, given that the frame shows a known object."""
        (evidence,) = self._look(frames, None, runner, lambda net, given, _: (self._settle(net, given).evidence,))
        return special.softmax(self.network.sharpness_ * evidence, axis=1)

    def name_without(self, frames: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        """Each frame's class number, with the units of one training picture silenced, as if that picture were new."""
        self.check()
        require_shape(left_out, "left_out", (len(frames),), np.integer)
        net, coder = self.network._wiring(), self._coder

        def name(rows: slice) -> _Parts:
            given = Given(coder.encode(frames[rows]), silenced=left_out[rows, None] == self.arrays["sources"])
            return (self._settle(net, given).evidence.argmax(axis=1),)

        return _in_chunks(name, len(frames), None)[0]

    def presence(self, frames: np.ndarray, expected: Any = None, runner: Runner | None = None) -> np.ndarray:
        """The log-odds that the expected class is there, or, with none expected, that any known object is."""

        def weigh(net: Wiring, given: Given, _: np.ndarray) -> _Parts:
            runs = [given] if expected is None else [given, given._replace(expected=None)]
            cues = np.hstack([presence.cues(net, given.picture, self._settle(net, run)) for run in runs])
            return (presence.log_odds(self.arrays["familiarity" if expected is None else "detection"], cues),)

        return self._look(frames, expected, runner, weigh)[0]

    def segment(self, frames: np.ndarray, expected: Any = None, runner: Runner | None = None) -> Segmentation:
        """The whole object's mask and the part of it that shows, both in [0, 1], and the object alone on black."""

        def draw(net: Wiring, given: Given, shown: np.ndarray) -> _Parts:
            pictures, masks = readout.read_out(self.arrays["readout"], self._settle(net, given).views)
            return masks, readout.visible_parts(shown, pictures, masks, self._coder.contrast), pictures

        return Segmentation(*self._look(frames, expected, runner, draw))

    def imagine(self, classes: Any, rng: np.random.Generator, runner: Runner | None = None) -> Segmentation:
        """An object for each class number, from its object code and noise in layer 2."""

        def draw(net: Wiring, given: Given) -> _Parts:
            pictures, masks = readout.read_out(self.arrays["readout"], self._settle(net, given).views)
            return masks, masks.copy(), pictures

        return Segmentation(*self._dream(classes, rng, runner, draw))

    def trace(self, frames: np.ndarray, expected: Any = None, runner: Runner | None = None) -> Trace:
        """Every layer's state at every step."""
        self._check_recordable(len(frames))
        greys, edges, *states = self._look(
            frames, expected, runner, lambda net, given, shown: (as_greys(shown), *self._record(net, given))
        )
        return Trace(states, edges, greys)

    def trace_imagining(self, classes: Any, rng: np.random.Generator, runner: Runner | None = None) -> Trace:
        """The run behind `imagine`. Its frames are black."""
        self._check_recordable(len(classes))
        edges, *states = self._dream(classes, rng, runner, self._record)
        return Trace(states, edges, np.zeros_like(edges[:, 0]))

    @property
    def _coder(self) -> OrientedCoder:
        return OrientedCoder(self.dictionary, float(self.arrays["contrast"][0]))

    def _settle(self, net: Wiring, given: Given) -> Settled:
        return settle(net, self.network.codes_, given)

    def _check_recordable(self, count: int) -> None:
        self.check()
        check_recordable(count * N_STEPS * int(self.network.layer_sizes_.sum()))

    def _record(self, net: Wiring, given: Given) -> _Parts:
        _, states = dynamics.run(net, channels(given, self.network.codes_), N_STEPS)
        return self._coder.draw(states[0]).reshape(-1, N_STEPS, SIDE, SIDE), *(layer.copy() for layer in states)

    def _numbers(self, classes: Any, count: int | None) -> np.ndarray:
        numbers = np.asarray(classes)
        require(numbers.size, "Give at least one class.")
        require_array(numbers, "The class numbers", (count,), np.integer, 0, len(self.network.codes_) - 1)
        return numbers

    def _look(
        self, frames: np.ndarray, expected: Any, runner: Runner | None, read: Callable[[Wiring, Given, Any], _Parts]
    ) -> _Parts:
        self.check()
        require_array(frames, "frames", (None, SIDE, SIDE, 3)[: max(np.ndim(frames), 3)], np.number, 0, 255)
        require(len(frames), "Give at least one frame.")
        net, coder = self.network._wiring(), self._coder
        expected = None if expected is None else self._numbers(expected, len(frames))

        def work(rows: slice) -> _Parts:
            given = Given(coder.encode(frames[rows]), None if expected is None else expected[rows])
            return read(net, given, frames[rows])

        return _in_chunks(work, len(frames), runner)

    def _dream(
        self, classes: Any, rng: np.random.Generator, runner: Runner | None, read: Callable[[Wiring, Given], _Parts]
    ) -> _Parts:
        self.check()
        net, classes = self.network._wiring(), self._numbers(classes, None)
        seeds, n_units = rng.integers(2**63, size=len(classes)), self.network.layer_sizes_[1]

        def work(rows: slice) -> _Parts:
            noise = np.array([np.random.default_rng(seed).normal(0, _NOISE, n_units) for seed in seeds[rows]])
            return read(net, Given(expected=classes[rows], noise=noise))

        return _in_chunks(work, len(classes), runner)


def _running(runner: Runner | None) -> Runner | nullcontext[Runner]:
    return Runner(1) if runner is None else nullcontext(runner)


def _in_chunks(work: Callable[[slice], _Parts], count: int, runner: Runner | None) -> _Parts:
    chunks = [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]
    with _running(runner) as runner:
        parts = progress.collect("Running the network", runner.map(work, chunks), len(chunks))
    return tuple(np.concatenate(part) for part in zip(*parts, strict=True))


def _object_codes(n_classes: int, known: Mapping[int, np.ndarray], seed: int) -> np.ndarray:
    """The known classes' codes, and for the others new ones that overlap with those as little as can be."""
    drawn = draw_object_codes(2 * n_classes, CODE_SIZE, CODE_ACTIVE, seed)
    taken = np.array(list(known.values()), int).reshape(-1, CODE_SIZE)
    fresh = iter(drawn[np.argsort((drawn @ taken.T).max(axis=1, initial=0), kind="stable")])
    return np.array([known[number] if number in known else next(fresh) for number in range(n_classes)], bool)
