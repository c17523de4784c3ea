"""The inferences that need feedback (sections 6.2 to 6.4, figures 9 to 14).

The paper shows single examples. The tables measure the same things over all test views or many draws.
"""

from pathlib import Path
from typing import Any

import numpy as np

from sparsight.network import DynamicNetwork
from sparsight.reproduce.causes import Rows
from sparsight.reproduce.drawing import draw_activity, draw_strips, moments
from sparsight.reproduce.states import cosines, states_at
from sparsight.reproduce.study import Study

_BOOST = 5.0
_RANDOM_UNITS = 10
_DRAWS = 20


def reconstruction(out: Path, study: Study) -> Rows:
    """Half-hidden objects completed by feedback, and the fields of the second layer's units."""
    network, coder, (images, labels) = study.network, study.coder, study.trials["occluded"]
    shown, row = study.codes("occluded"), study.example("teapot")
    steps = moments(network.run(shown[[row]]), (1, 2, 3, 4, 5, 8), dict.fromkeys((1, 2, 3), images[row]))
    draw_activity(out / "figure-09.png", steps, coder, network.object_codes(labels[row])[0])
    first, second, *_ = (layer[:, 0] for layer in states_at(network, shown, [8]))
    units = np.argsort(-second.sum(axis=0), kind="stable")[:8]
    fields = {
        "Receptive fields of the most active units in layer 2": coder.draw(network.weights(0, 1).T[units]),
        "Their projective fields": coder.draw(network.weights(1, 0)[units]),
    }
    draw_strips(out / "figure-10.png", fields)

    whole, shown = study.codes("whole").toarray(), shown.toarray()
    restored, spurious = (np.mean(first[units] > 0) for units in (whole > shown, whole + shown == 0))
    before, after = (cosines(states, whole).mean() for states in (shown, first))
    return [
        ("Hidden units of layer 1 that come on", "much of the outline", f"{restored:.0%}"),
        ("Units outside the object's code that come on", "not given", f"{spurious:.1%}"),
        ("Cosine with the whole view's code, input / t = 8", "not given", f"{before:.2f} / {after:.2f}"),
        ("Layer 1 is most like the right object", "one example", _right(study, first, labels)),
    ]


def imagination(out: Path, study: Study) -> Rows:
    """An object code held on, and random units of the second layer switched on at t = 3."""
    network, coder = study.network, study.coder
    labels = np.tile(network.classes_, _DRAWS)
    inputs = _imagining(network, labels)
    one = _imagining(network, np.array(["teapot"]))
    steps = moments(network.run(one, 8, feedback_boost=_BOOST), range(3, 9), {})
    draw_activity(out / "figure-11.png", steps, coder, one[-1][0])
    two_before, before, last = states_at(network, inputs, [13, 14, 15], feedback_boost=_BOOST)[0].swapaxes(0, 1)
    unboosted = states_at(network, inputs, [15])[0][:, 0]
    n_classes, images = len(network.classes_), study.trials["whole"].images
    strips = {
        "Objects": images[[study.example(label) for label in network.classes_]],
        "Imagined, with feedback five times as strong": coder.draw(last[:n_classes]),
        "Imagined, with feedback as trained": coder.draw(unboosted[:n_classes]),
    }
    draw_strips(out / "figure-12.png", strips)
    alternating = cosines(last, two_before) > cosines(last, before) + 0.2
    return [
        ("Layer 1 is most like the right object", "most, some superposed", _right(study, last, labels)),
        ("The same without the boost", "not given", _right(study, unboosted, labels)),
        ("Layer 1 is silent without the boost", "very likely", f"{np.mean(~unboosted.any(axis=1)):.0%}"),
        ("Draws that alternate between two states", "a minority", f"{alternating.mean():.0%}"),
    ]


def _imagining(network: DynamicNetwork, labels: np.ndarray) -> dict[Any, np.ndarray]:
    noise = np.tile(np.arange(network.layer_sizes_[1]) < _RANDOM_UNITS, (len(labels), 1))
    return {-1: network.object_codes(labels), (1, 2): np.random.default_rng(0).permuted(noise, axis=1)}


def segmentation(out: Path, study: Study) -> Rows:
    """Half-hidden objects in clutter, with an expectation and without."""
    network, (images, labels) = study.network, study.trials["occluded in clutter"]
    scenes, whole, row = study.codes("occluded in clutter"), study.codes("whole").toarray(), study.example("teapot")
    expectation: dict[Any, Any] = dict.fromkeys([(-1, step) for step in range(4)], network.object_codes(labels))
    rows = []
    for name, claim, picture_times, expected, number in (
        ("With the expectation", "the outline, in one example", (2, 3), expectation, 13),
        ("Without it", "activity dies out", (1, 2, 3), {}, 14),
        ("The expectation alone", "not given", (), expectation, None),
    ):
        inputs = expected | {(0, time - 1): scenes for time in picture_times}
        first = states_at(network, inputs, [12], feedback_boost=_BOOST)[0][:, 0]
        ours = (
            f"right object {_right(study, first, labels)}; cosine with its view {cosines(first, whole).mean():.2f}; "
            f"silent {np.mean(~first.any(axis=1)):.0%}"
        )
        rows.append((f"{name}: layer 1 at t = 12", claim, ours))
        if number:
            run = network.run({key: value[[row]] for key, value in inputs.items()}, 12, feedback_boost=_BOOST)
            steps = moments(run, (2, 3, 4, 5, 8, 12), dict.fromkeys(picture_times, images[row]))
            draw_activity(out / f"figure-{number}.png", steps, study.coder, network.object_codes(labels[row])[0])
    return rows


def _right(study: Study, first_layer: np.ndarray, labels: np.ndarray) -> str:
    return f"{np.mean(study.nearest_labels(first_layer) == labels):.0%}"
