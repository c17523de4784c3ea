"""Recognition (section 6.1, figures 6 to 8), and how it depends on the dictionary (figure 15) and the settings."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from sparsight.network import DynamicNetwork
from sparsight.network.descent import EPOCH
from sparsight.network.kernels import FULL_DRIVE
from sparsight.network.recipe import PUBLISHED
from sparsight.report.tiles import save_figure
from sparsight.reproduce.causes import Rows
from sparsight.reproduce.drawing import Moment, draw_activity, moments, panels
from sparsight.reproduce.states import cosines, states_at
from sparsight.reproduce.study import ATOMS, Recipe, Study

_FIGURE_15 = {
    "whole": ("99–100%", "99–100%", "100%"),
    "half hidden": ("90%", "96–97%", "97%"),
    "in clutter": ("44%", "only plotted", "73%"),
}
_VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "Unchanged": ("100%", {}),
    "Half the feedback to layer 1": ("not tried", {"norms": ((0, 0, 6), *PUBLISHED["norms"][1:])}),
    "λ = 0": ("the same accuracy and error; 30% and 60% more units on", {"sparsity_weight": 0.0}),
    "r₂ = 512": ("over ten times as slow", {"n_active": (430, 512, 100, 100)}),
    "r₃ = r₄ = 30": ("no effect", {"n_active": (430, 100, 30, 30)}),
    "Input for 6 of 12 steps": ("85%", {"n_steps": 12, "input_schedule": (1,) * 6}),
    "Input fading over 6 of 12 steps": ("90%", {"n_steps": 12, "input_schedule": tuple(1 - t / 6 for t in range(6))}),
}


def recognition(out: Path, study: Study) -> Rows:
    """Accuracy beside the network engine's, the growth of invariance, and whether drives are Gaussian."""
    rows = [("Training patterns", "100,000", f"{EPOCH * study.n_epochs:,}")]
    published = {"shifted": "96.9%"} | {trial: figures[-1] for trial, figures in _FIGURE_15.items()}
    for trial, (images, labels) in study.trials.items():
        for reading, network in study.readings.items():
            of_drives, of_states = study.accuracy(network, trial), _accuracy_of_states(study, network, trial)
            ours = f"{of_drives:.1%} (from the states {of_states:.1%})"
            rows.append((f"{reading}: {trial}", published.get(trial, "not given"), ours))
        named = study.engine.network.classes_[study.engine.probabilities(images).argmax(axis=1)]
        rows.append((f"The network engine: {trial}", "", f"{np.mean(named == labels):.1%}"))
    return rows + _settling(out, study) + _distributions(out, study)


def _accuracy_of_states(study: Study, network: DynamicNetwork, trial: str) -> float:
    """Eq. 5.3 as printed. Unlike `predict`, which reads the drives, it has no answer once the last layer is silent."""
    overlap = states_at(network, study.codes(trial), [8])[-1][:, 0] @ network.codes_.T
    right = network.classes_[overlap.argmax(axis=1)] == study.trials[trial].labels
    return float(np.mean(right & overlap.any(axis=1)))


def _settling(out: Path, study: Study) -> Rows:
    network, codes, (images, labels) = study.network, study.codes("whole"), study.trials["whole"]
    plane, turns = network.object_codes("aeroplane")[0], (0.1, 0.35, 0.6, 0.85)
    views = [study.example("aeroplane", turn) for turn in turns]
    run = network.run(codes[views])
    steps = moments(run, (1, 2, 3, 4, 5, 8), dict.fromkeys((1, 2, 3), images[views[0]]))
    draw_activity(out / "figure-06.png", steps, study.coder, plane)
    turned = [Moment("t = 7", images[view], [layer[row, 6] for layer in run]) for row, view in enumerate(views)]
    draw_activity(out / "figure-07.png", turned, study.coder, plane)

    settled = states_at(network, codes, [4, 7, 8])
    by_object = np.arange(len(labels)).reshape(len(network.classes_), -1)
    quarter_on = np.roll(by_object, by_object.shape[1] // 4, axis=1).ravel()
    likeness = " / ".join(f"{cosines(layer[:, 1], layer[quarter_on, 1]).mean():.2f}" for layer in settled)
    early, _, late = ((settled[-1] > 0) & (network.object_codes(labels)[:, None] == 0)).sum(axis=2).mean(axis=0)
    return [
        ("Cosine of views 90° apart, layers 1 to 4", "rises to 1", likeness),
        ("Wrong units on in layer 4, t = 4 / t = 8", "4 / 0 in one example", f"{early:.1f} / {late:.1f}"),
    ]


def _distributions(out: Path, study: Study) -> Rows:
    images, codes = study.trials["whole"].images, study.codes("whole")
    (untrained,) = study.networks([Recipe(1, changes=(("learning_rate", 1e-12),))])  # too slow to move a weight
    unit = states_at(untrained, codes, [3], drives=True)[2][:, 0, 0]
    drives, wanted = states_at(study.network, codes, [8], drives=True)[0][:, 0], codes.toarray()
    kept = drives > np.maximum(np.sort(drives, axis=1)[:, [-study.network.n_active_[0] - 1]], 0)
    errors = (drives * kept - FULL_DRIVE * wanted)[kept | (wanted > 0)]
    figure, axes = panels(1, 3, (10, 2.8))
    axes[0].hist(study.coder.coefficients(images).data, 60)
    axes[0].set_title("A: non-zero coefficients")
    for ax, title, values in (
        (axes[1], "B: a drive in layer 3, untrained", unit),
        (axes[2], "C: errors in layer 1, trained", errors),
    ):
        _, bins, _ = ax.hist(values, 30, density=True)
        ax.plot(bins, stats.norm.pdf(bins, values.mean(), max(values.std(), 1e-6)))
        ax.set_title(title)
    save_figure(figure, out / "figure-08.png")
    return [
        (f"{name}: skew / excess kurtosis", claim, _shape(values))
        for name, claim, values in (
            ("Untrained drive", "Gaussian", unit),
            ("Errors in layer 1", "nearly Gaussian, heavier on the left", errors),
        )
    ]


def _shape(values: np.ndarray) -> str:
    if np.ptp(values) == 0:  # a network that has hardly trained may be silent
        return f"all {values[0]:.2f}"
    return f"{stats.skew(values):.2f} / {stats.kurtosis(values):.2f}"


def overcompleteness(out: Path, study: Study) -> Rows:
    """Accuracy against the number of atoms, beside that of the nearest training code."""
    networks = study.networks([Recipe(study.n_epochs, n_atoms) for n_atoms in ATOMS])
    figure, (ax,) = panels(1, 1, (5.5, 3.4))
    rows = []
    for trial, published in _FIGURE_15.items():
        ours = [study.accuracy(network, trial, n_atoms) for network, n_atoms in zip(networks, ATOMS, strict=True)]
        nearest = [np.mean(study.nearest_labels(study.codes(trial, n), n) == study.trials[trial].labels) for n in ATOMS]
        ax.plot(ATOMS, 100 * np.array(ours), "o-", label=trial)
        name = f"{trial.capitalize()}, {' / '.join(map(str, ATOMS))} atoms"
        rows.append((name, " / ".join(published), " / ".join(f"{share:.1%}" for share in ours)))
        rows.append((f"{name}, nearest neighbour", "", " / ".join(f"{share:.1%}" for share in nearest)))
    ax.set(xticks=ATOMS, xlabel="atoms for 64 pixels", ylabel="accuracy, %")
    ax.legend()
    save_figure(figure, out / "figure-15.png")
    return rows


def settings(out: Path, study: Study) -> Rows:
    """The effects of λ, top-r and the input's schedule, on networks that train for a twentieth as long."""
    n_epochs = max(study.n_epochs // 20, 1)
    recipes = [Recipe(n_epochs, changes=tuple(changes.items())) for _, changes in _VARIANTS.values()]
    return [
        (name, claim, _summary(network, study))
        for (name, (claim, _)), network in zip(_VARIANTS.items(), study.networks(recipes), strict=True)
    ]


def _summary(network: DynamicNetwork, study: Study) -> str:
    codes = study.codes("whole")
    first, second, third, _ = (layer[:, 0] for layer in states_at(network, codes, [network._n_steps]))
    error, on = np.mean((first - codes.toarray()) ** 2), [(layer > 0).sum(axis=1).mean() for layer in (second, third)]
    return (
        f"{study.accuracy(network, 'whole'):.1%} whole, {study.accuracy(network, 'in clutter'):.1%} in clutter; "
        f"error {error:.4f}; {on[0]:.1f} and {on[1]:.1f} on in layers 2 and 3"
    )
