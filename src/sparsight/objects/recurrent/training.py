"""Training the engine on scenes of its own making: whole, half hidden and cluttered."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sparsight._core import progress
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.network import wiring
from sparsight.network.backpropagation import Rule
from sparsight.network.descent import EPOCH, Course, Lesson, descend
from sparsight.network.kernels import ABOVE, BELOW, Wiring
from sparsight.network.object_codes import fit_sharpness
from sparsight.objects.recurrent import circuit, presence, readout
from sparsight.objects.recurrent.circuit import N_STEPS
from sparsight.objects.recurrent.front_end import OrientedCoder
from sparsight.objects.recurrent.scenes import KINDS, Kind, Stage
from sparsight.objects.recurrent.settling import Given, channels, settle
from sparsight.objects.recurrent.units import ViewUnits

_CHUNK = 32
_WHOLE, _HIDDEN, _CLUTTERED, _BOTH = KINDS.values()
_LOOKS = (_WHOLE,) * 11 + (_CLUTTERED,)  # the moved scenes that a unit is tuned to, beside the view itself
_UNMOVED_WEIGHT = 3
_SHIFT, _STRETCH = 1.2, 0.1
_PRACTICE = _WHOLE, _HIDDEN, _HIDDEN, _CLUTTERED, _BOTH, _BOTH
_PRACTICE_SHIFT, _PRACTICE_STRETCH = 0.7, 0.03
_PATTERNS_PER_UNIT = 2
_FORWARD_RATE, _FEEDBACK_RATE, _EDGE_ERROR_WEIGHT = 1e-4, 14.0, 0.05
_REPLACEABLE = 0.5  # a view is left out in practice only if another of its class is this much like it
_FEWEST_TRIALS, _MOST_TRIALS = 4, 20  # chunks of scenes to calibrate on


@dataclass(frozen=True)
class EngineTrainer:
    """The steps of training. Each returns what it learned, and draws its scenes from `seed` alone."""

    units: ViewUnits
    stage: Stage
    coder: OrientedCoder
    codes: np.ndarray
    seed: int
    runner: Runner

    @cached_property
    def clean(self) -> tuple[Any, Any]:
        """Layer 1 for each view alone: as the picture gives it, and as feedback should draw it."""

        def code(rows: np.ndarray, _: np.random.Generator) -> tuple[Any, Any]:
            alone = self.stage.alone(rows)
            return self.coder.encode(alone), self.coder.amplitudes(alone)

        seen, drawn = zip(*self._for_each_unit("Coding the views", code, 21), strict=True)
        return sparse.vstack(seen, "csr"), sparse.vstack(drawn, "csr")

    def connect(self, feedback: bool, laterals: bool) -> Wiring:
        """Tune each unit of layer 2 to its view's scenes, against the edges that clutter has."""
        (seen, drawn), per_patch = self.clean, len(self.coder.atoms)
        sample = np.linspace(0, len(self.units.classes) - 1, 4 * _CHUNK).astype(int)
        in_clutter = self.coder.encode(self.stage.scenes(sample, _BOTH, self._rng(22, 0)))
        in_clutter = in_clutter.sum(axis=0).reshape(-1, per_patch).mean(axis=0) + 1e-3

        def tune(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            responses = _UNMOVED_WEIGHT * seen[rows].toarray()
            for kind in _LOOKS:
                responses += self.coder.encode(self.stage.scenes(rows, kind, rng, _SHIFT, _STRETCH)).toarray()
            return circuit.receptive_fields(responses.reshape(len(rows), -1, per_patch), in_clutter)

        fields = np.concatenate(self._for_each_unit("Tuning a unit to each view", tune, 23))
        return circuit.connect(fields, seen, drawn, self.units.classes, self.codes, feedback, laterals)

    def replaceable(self, net: Wiring) -> np.ndarray:
        """Which views could be recognised by their neighbours alone, as a new view would have to be."""
        classes, sources = self.units.classes, self.units.sources
        fields, result = wiring.matrix(net, 1, BELOW), np.zeros(len(classes), bool)
        for rows in (np.flatnonzero(classes == number) for number in range(len(self.codes))):
            others = sources[rows, None] != sources[rows]
            result[rows] = (circuit.likeness(fields[:, rows].T) * others).max(axis=1) > _REPLACEABLE
        return result

    def descend(self, net: Wiring, replaceable: np.ndarray, checkpoint: Checkpoint) -> tuple[np.ndarray, np.ndarray]:
        """Refine the links between edges and views by backpropagation through time. Returns weights and errors."""
        error_weights, rates = np.zeros((N_STEPS, 4)), np.zeros((4, 3))
        error_weights[-1, 0], error_weights[3:5, 3] = _EDGE_ERROR_WEIGHT, 1
        rates[1, BELOW], rates[0, ABOVE] = _FORWARD_RATE, _FEEDBACK_RATE

        def lesson(epoch: int) -> Lesson:
            rows, given = self._practice(EPOCH, replaceable, self._rng(24, epoch))
            wanted = self.codes[self.units.classes[rows]].astype(np.float32)
            return Lesson(channels(given, self.codes), self.clean[1][rows], wanted)

        rule, n_patterns = Rule(error_weights, rates, False, 0.0, 0.0), _PATTERNS_PER_UNIT * len(replaceable)
        return descend(net, Course(lesson, rule, n_patterns, self.seed), checkpoint, self.runner)

    def learn_readout(self, net: Wiring) -> np.ndarray:
        """Regress each view's picture and mask on the states that its scenes settle on."""
        kinds = _WHOLE, _BOTH

        def watch(rows: np.ndarray, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
            scenes = np.concatenate([self.stage.scenes(rows, kind, rng) for kind in kinds])
            shown = np.tile(rows, len(kinds))
            settled = settle(net, self.codes, Given(self.coder.encode(scenes), self.units.classes[shown]))
            is_right = self.units.classes[settled.views.argmax(axis=1)] == self.units.classes[shown]
            return readout.shares(settled.views[is_right]), shown[is_right]

        states, shown = zip(*self._for_each_unit("Learning to draw", watch, 25), strict=True)
        return readout.learn_readout(sparse.vstack(states, "csr"), np.concatenate(shown), *self.units[:2])

    def calibrate(self, net: Wiring, replaceable: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The sharpness of the classes' probabilities, and the weights behind familiarity and detection.

        An unknown object is played by a known one whose class is silenced, and by views that are mirrored about the
        diagonal. An absent one is another class than the scene's, or any class in a mirrored view.
        """
        classes, n_classes = self.units.classes, len(self.codes)

        def cues(given: Given) -> np.ndarray:
            return presence.cues(net, given.picture, settle(net, self.codes, given))

        def trial(number: int) -> tuple[np.ndarray, ...]:
            rng = self._rng(26, number)
            rows, given = self._practice(_CHUNK, replaceable, rng, left_out=0.8)
            truth, settled = classes[rows], settle(net, self.codes, given)
            mirrored = Given(self.coder.encode(self.stage.alone(rows[::2]).swapaxes(1, 2)))
            known, unknown = presence.cues(net, given.picture, settled), [cues(mirrored)]
            absent = [np.hstack([cues(mirrored._replace(expected=truth[::2])), unknown[0]])]
            if n_classes > 1:
                other = (truth + rng.integers(1, n_classes, _CHUNK)) % n_classes
                unknown.append(cues(given._replace(silenced=truth[:, None] == classes)))
                absent.append(np.hstack([cues(given._replace(expected=other)), known]))
            there = np.hstack([cues(given._replace(expected=truth)), known])
            return settled.evidence, truth, known, np.concatenate(unknown), there, np.concatenate(absent)

        n_trials = int(np.clip(len(classes) // _CHUNK, _FEWEST_TRIALS, _MOST_TRIALS))
        trials = progress.collect("Calibrating", self.runner.map(trial, range(n_trials)), n_trials)
        evidence, truth, known, unknown, there, absent = map(np.concatenate, zip(*trials, strict=True))
        return fit_sharpness(evidence, truth), presence.learn_odds(known, unknown), presence.learn_odds(there, absent)

    def _practice(
        self, count: int, replaceable: np.ndarray, rng: np.random.Generator, left_out: float = 0.5
    ) -> tuple[np.ndarray, Given]:
        """Scenes of each class equally often. In some the view's own units are silenced, so that it counts as new."""
        sizes, sources = np.bincount(self.units.classes), self.units.sources
        rows = rng.choice(len(sources), count, p=1 / sizes[self.units.classes] / len(sizes))
        kinds: list[Kind] = [_PRACTICE[number] for number in rng.integers(len(_PRACTICE), size=count)]
        moves = _PRACTICE_SHIFT, _PRACTICE_STRETCH
        scenes = np.array([self.stage.scene(row, kind, rng, *moves) for row, kind in zip(rows, kinds, strict=True)])
        is_left_out = replaceable[rows] & (rng.random(count) < left_out)
        silenced = (sources[rows, None] == sources) & is_left_out[:, None]
        return rows, Given(self.coder.encode(scenes), silenced=silenced)

    def _for_each_unit(self, title: str, work: Any, stream: int) -> list[Any]:
        """`work(rows, rng)` for chunks of the units, on all cores."""
        rows = np.arange(len(self.units.classes))
        starts = range(0, len(rows), _CHUNK)
        results = self.runner.map(lambda start: work(rows[start : start + _CHUNK], self._rng(stream, start)), starts)
        return progress.collect(title, results, len(starts))

    def _rng(self, stream: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, number])
