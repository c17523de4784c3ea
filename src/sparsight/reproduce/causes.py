"""The experiments of the Binary Maximal Causes paper (Bornschein, Shelton, Sheikh and Lücke).

Each writes its figures into a folder, and returns rows of (measure, published value, ours).
"""

from pathlib import Path
from typing import Any, get_args

import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Rectangle

from sparsight._core.progress import task
from sparsight.causes import BinaryMaximalCauses
from sparsight.datasets import load_mnist, make_bars
from sparsight.datasets.bars import Kind, bars_found
from sparsight.report.tiles import plot_tiles, save_figure

Rows = list[tuple[str, str, str]]

# The paper names Expectation Truncation and a finite rho, but gives no value for it. This range is ours.
# Its M-step is a plain ratio, and its model has no background.
PUBLISHED: dict[str, Any] = {
    "n_candidates": 8,
    "search": "rank",
    "rho": (2, 20),
    "smoothing": False,
    "init": "noise",
    "repair": False,
    "batch_size": None,
    "max_iter": 150,
    "tol": 0,
}
_NOT_GIVEN = "not given"


def bars(out: Path, n_jobs: int | None = None, n_runs: int = 10) -> Rows:
    """How often all bars are found, with the published method and with the defaults."""
    kinds, methods = get_args(Kind), {"published method": PUBLISHED, "defaults": {}}
    rows, panels = [], {}
    with task("Bars", len(kinds) * len(methods) * n_runs) as advance:
        for kind in kinds:
            panels[f"{kind.capitalize()} bars: data"] = make_bars(16, kind, 0)[0]
            for name, settings in methods.items():
                found = []
                for seed in range(n_runs):
                    images, truth = make_bars(1000, kind, seed)
                    model = BinaryMaximalCauses(len(truth), random_state=seed, n_jobs=n_jobs, **settings).fit(images)
                    found.append(bars_found(model.components_, truth))
                    panels.setdefault(f"{kind.capitalize()}: {name}, first run", model.components_)
                    advance(1)
                ours = f"{np.all(found, axis=1).sum()} of {n_runs} runs ({np.mean(found):.0%} of the bars)"
                rows.append((f"All {kind} bars found, {name}", "components are recovered; no rate given", ours))
    _draw(out / "causes-bars.png", panels, per_row=3, tile_columns=8, panel_size=(4, 1.4))
    return rows


def mnist(out: Path, n_jobs: int | None = None, n_digits: int = 40_000, n_iterations: int = 150) -> Rows:
    """The published run: 64 causes and 8 candidates, after the first iteration and the last; and the defaults."""
    train, test = _digits("train")[:n_digits], _digits("test")[:n_digits]
    runs: dict[str, dict[str, Any]] = {
        "After the first iteration": PUBLISHED | {"max_iter": 1},
        f"After {n_iterations} iterations": PUBLISHED | {"max_iter": n_iterations},
        "Defaults": {},
    }
    rows, panels = [], {}
    for name, settings in runs.items():
        model = BinaryMaximalCauses(64, random_state=0, n_jobs=n_jobs, **settings).fit(train)
        panels[name] = model.components_
        rows.append((f"{name}: test nats", _NOT_GIVEN, f"{model.score(test):.1f}"))
        rows.append((f"{name}: causes on in a digit", _NOT_GIVEN, f"{model.priors_.sum():.1f}"))
    _draw(out / "causes-mnist.png", panels, per_row=3, tile_columns=8, panel_size=(4, 4.2))
    return rows


def superposition(out: Path, n_jobs: int | None = None, n_digits: int = 10_000) -> Rows:
    """Digits rebuilt from the same causes by their maximum and by their sum."""
    test = _digits("test")[:1000]
    model = BinaryMaximalCauses(64, random_state=0, n_jobs=n_jobs).fit(_digits("train")[:n_digits])
    states = model.assign(test)
    by_max = model.inverse_transform(states)
    by_sum = model.background_ + states @ (model.components_ - model.background_)
    panels = {
        "Digits": test[:12],
        "The causes of the first": model.components_[states[0] > 0],
        "Maximum of each digit's causes": by_max[:12],
        "Their sum (white = 2 or more)": by_sum[:12] / 2,
    }
    _draw(out / "causes-superposition.png", panels, per_row=1, tile_columns=12, panel_size=(9, 1.2))
    ink = test > 0
    return [
        ("Inked pixels given a probability above 1, max", "none", f"{np.mean(by_max[ink] > 1):.0%}"),
        ("Inked pixels given a probability above 1, sum", "where strokes overlap", f"{np.mean(by_sum[ink] > 1):.0%}"),
        ("Squared error per digit, max", _NOT_GIVEN, f"{np.square(by_max - test).sum(axis=1).mean():.1f}"),
        ("Squared error per digit, sum", _NOT_GIVEN, f"{np.square(by_sum - test).sum(axis=1).mean():.1f}"),
    ]


def _digits(split: str) -> np.ndarray:
    images = load_mnist(split).images
    return (images.reshape(len(images), -1) > 127).astype(np.uint8)


def _draw(
    path: Path, panels: dict[str, np.ndarray], per_row: int, tile_columns: int, panel_size: tuple[float, float]
) -> None:
    """Titled panels of square images, which come as rows."""
    n_rows = len(panels) // per_row
    figure = Figure(
        figsize=(panel_size[0] * per_row, panel_size[1] * n_rows), layout=ConstrainedLayoutEngine(wspace=0.06)
    )
    for ax, (title, rows) in zip(np.ravel(figure.subplots(n_rows, per_row)), panels.items(), strict=True):
        side = round(rows.shape[1] ** 0.5)
        plot_tiles(rows.reshape(-1, side, side), ax, tile_columns).set_title(title)
        # A backdrop, or white pixels at a tile's edge would merge with the page.
        backdrop = Rectangle((0, 0), 1, 1, color="steelblue", linewidth=3, zorder=-1, clip_on=False)
        ax.add_patch(backdrop).set_transform(ax.transAxes)
    save_figure(figure, path)
