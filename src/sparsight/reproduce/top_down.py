"""The inferences that need feedback (sections 6.2 to 6.4, figures 9 to 14).

The paper shows single examples. The tables measure the same things over all test views or many draws.
"""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import cosine_similarity

from sparsight.network import DynamicNetwork
from sparsight.objects.recurrent.front_end import edges
from sparsight.reproduce.causes import Rows
from sparsight.reproduce.drawing import draw_activity, draw_strips, moments
from sparsight.reproduce.states import cosines, states_at
from sparsight.reproduce.study import Study

_BOOST = 5.0
_RANDOM_UNITS = 10
_DRAWS = 20


def reconstruction(out: Path, study: Study) -> Rows:
    """Half-hidden objects completed by feedback, and the fields of the second layer's units."""
    network, coder, (images, labels) = study.network, study.coder, study.trials["half hidden"]
    shown, row = study.codes("half hidden"), study.example("teapot")
    steps = moments(network.run(shown[[row]]), (1, 2, 3, 4, 5, 8), dict.fromkeys((1, 2, 3), images[row]))
    draw_activity(out / "figure-09.png", steps, coder, network.object_codes(labels[row])[0])
    claims = {1: "the input", 3: "much of the outline", 8: "more detail"}
    units = np.argsort(-cosine_similarity(network.weights(1, 0), study.codes("train")).max(axis=1))[:8]
    fields = {
        "Receptive fields of the units in layer 2 that are most like a training view": coder.draw(
            network.weights(0, 1).T[units]
        ),
        "Their projective fields": coder.draw(network.weights(1, 0)[units]),
    }
    draw_strips(out / "figure-10.png", fields)

    whole, given, rows = study.codes("whole").toarray(), shown.toarray(), []
    for name, trained in study.readings.items():
        first = states_at(trained, shown, list(claims))[0]
        for (time, claim), states in zip(claims.items(), first.swapaxes(0, 1), strict=True):
            restored, spurious = (np.mean(states[units] > 0) for units in (whole > given, whole + given == 0))
            ours = (
                f"{restored:.0%} of the hidden units on, {spurious:.1%} of the others; "
                f"{_verdict(study, states, labels)}, likeness {_likeness(study, states):.2f}"
            )
            rows.append((f"{name}: layer 1 at t = {time}", claim, ours))
    return rows


def _path(out: Path, number: int, index: int) -> Path:
    return out / f"figure-{number}{'-codes-shown' if index else ''}.png"


def imagination(out: Path, study: Study) -> Rows:
    """An object code held on, and random units of the second layer switched on at t = 3."""
    classes = np.unique(study.train.labels)
    labels, rows = np.tile(classes, _DRAWS), []
    strips = {"Objects": study.trials["whole"].images[[study.example(label) for label in classes]]}
    for index, (name, network) in enumerate(study.readings.items()):
        one, inputs = _imagining(network, np.array(["teapot"])), _imagining(network, labels)
        steps = moments(network.run(one, 8, feedback_boost=_BOOST), range(3, 9), {})
        draw_activity(_path(out, 11, index), steps, study.coder, one[-1][0])
        # The noise starts activity at every other step only, so both kinds of step are read.
        twelfth, before, last = states_at(network, inputs, [12, 14, 15], feedback_boost=_BOOST)[0].swapaxes(0, 1)
        unboosted = states_at(network, inputs, [14])[0][:, 0]
        for time, states in ((14, before), (15, last)):
            strips[f"{name}, t = {time}"] = study.coder.draw(states[: len(classes)])
        single = cosine_similarity(before, study.codes("train")).max(axis=1).mean()
        alternating = cosines(before, twelfth) > cosines(before, last) + 0.2
        rows += [
            (f"{name}: layer 1 at t = 14", "mostly the object", _verdict(study, before, labels)),
            (f"{name}: layer 1 at t = 15", "mostly the object", _verdict(study, last, labels)),
            (f"{name}: t = 14 without the boost", "very likely silent", _verdict(study, unboosted, labels)),
            (f"{name}: cosine with the nearest training view", "at times a superposition", f"{single:.2f}"),
            (f"{name}: draws that alternate between two states", "a minority", f"{alternating.mean():.0%}"),
        ]
    draw_strips(out / "figure-12.png", strips)
    return rows


def _imagining(network: DynamicNetwork, labels: np.ndarray) -> dict[Any, np.ndarray]:
    noise = np.tile(np.arange(network.layer_sizes_[1]) < _RANDOM_UNITS, (len(labels), 1))
    return {-1: network.object_codes(labels), (1, 2): np.random.default_rng(0).permuted(noise, axis=1)}


def segmentation(out: Path, study: Study) -> Rows:
    """Half-hidden objects in clutter, with an expectation and without."""
    (images, labels), scenes = study.trials["half hidden in clutter"], study.codes("half hidden in clutter")
    row, rows = study.example("teapot"), []
    for index, (name, network) in enumerate(study.readings.items()):
        object_codes = network.object_codes(labels)
        expectation: dict[Any, Any] = {(-1, step): object_codes for step in range(4)}
        for given, claim, picture_times, expected, number in (
            ("scene and expectation", "the outline, in one example", (2, 3), expectation, 13),
            ("scene alone", "silent, in one example", (1, 2, 3), {}, 14),
            ("expectation alone", "not given", (), expectation, None),
        ):
            inputs = expected | {(0, time - 1): scenes for time in picture_times}
            first = states_at(network, inputs, [12], feedback_boost=_BOOST)[0][:, 0]
            ours = f"{_verdict(study, first, labels)}, likeness {_likeness(study, first):.2f}"
            rows.append((f"{name}: {given}", claim, ours))
            if number:
                run = network.run({key: value[[row]] for key, value in inputs.items()}, 12, feedback_boost=_BOOST)
                steps = moments(run, (2, 3, 4, 5, 8, 12), dict.fromkeys(picture_times, images[row]))
                draw_activity(_path(out, number, index), steps, study.coder, object_codes[row])
    return rows


def _verdict(study: Study, first_layer: np.ndarray, labels: np.ndarray) -> str:
    """How often the training view most like the first layer is of the right object, and how often no unit is on."""
    nearest = study.nearest_labels(first_layer)
    return f"right object {np.mean(nearest == labels):.0%}, silent {np.mean(nearest == ''):.0%}"


def _likeness(study: Study, first_layer: np.ndarray) -> float:
    """The mean cosine between the edge maps that the first layer draws and those of the whole test views."""
    drawn, wanted = study.coder.draw(first_layer), edges(study.trials["whole"].images)
    return float(cosines(drawn.reshape(len(drawn), -1), wanted.reshape(len(drawn), -1)).mean())
