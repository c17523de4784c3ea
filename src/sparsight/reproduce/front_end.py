"""The activation function (figure 2) and the sparse codes (table 3, figure 5)."""

from pathlib import Path

import numpy as np
from scipy import special, stats

from sparsight.network import kernels
from sparsight.objects.recurrent.front_end import edges
from sparsight.report.tiles import save_figure
from sparsight.reproduce.causes import Rows
from sparsight.reproduce.drawing import draw_strips, panels
from sparsight.reproduce.study import ATOMS, Study

# The mean squared error, then the largest, mean and least share of non-zero coefficients.
_TABLE_3 = (0.00460, 0.0449, 0.0266, 0.0103), (0.00398, 0.0339, 0.0240, 0.0128), (0.00292, 0.0221, 0.0156, 0.0085)


def activation(out: Path) -> Rows:
    """What the paper's sigmoid and the usual one make of a standard normal drive."""
    sigmoid = np.vectorize(kernels.activation.py_func)  # type: ignore[attr-defined]
    figure, axes = panels(1, 3, (10, 2.8))
    drives = np.linspace(-2, 6, 200)
    axes[0].plot(drives, sigmoid(drives))
    axes[0].set(title="A: activation function", xlabel="v", ylabel="f(v)")
    normal, rows = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000), []
    for ax, letter, name, states, claim in (
        (axes[1], "B", "the paper's sigmoid", sigmoid(normal), "a sharp peak"),
        (axes[2], "C", "the usual sigmoid", special.expit(normal), "not sparse"),
    ):
        ax.hist(states, 80, density=True)
        ax.set(title=f"{letter}: {name}", xlabel="x", ylabel="density")
        rows.append((f"Units at or below 0 with {name}", claim, f"{np.mean(states <= 0):.0%}"))
    save_figure(figure, out / "figure-02.png")
    return rows


def coding(out: Path, study: Study) -> Rows:
    """The error and the diversity of the test views' codes, for each size of dictionary."""
    images, rows = study.trials["whole"].images, []
    for n_atoms, coder, (error, *shares) in zip(ATOMS, study.coders(ATOMS), _TABLE_3, strict=True):
        codes = coder.coefficients(images)
        our_error, used = np.mean((coder.draw(codes) - edges(images)) ** 2), np.diff(codes.indptr) / codes.shape[1]
        published, ours = (" / ".join(f"{x:.4f}" for x in xs) for xs in (shares, (used.max(), used.mean(), used.min())))
        rows.append((f"{n_atoms} atoms: mean squared error", f"{error:.5f}", f"{our_error:.5f}"))
        rows.append((f"{n_atoms} atoms: diversity, max / mean / min", published, ours))
    sample = images[[study.example(label) for label in np.unique(study.train.labels)]]
    strips = {
        "Pictures": sample,
        "Edges": edges(sample),
        "From the FOCUSS+ codes": study.coder.draw(study.coder.coefficients(sample)),
        "From the binarised codes": study.coder.draw(study.coder.encode(sample)),
    }
    draw_strips(out / "figure-05.png", strips)
    return rows
