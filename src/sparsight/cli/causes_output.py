"""What the `causes` commands say, print and draw."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from sparsight.cli.outputs import say
from sparsight.io.wording import count

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from sparsight.causes import BinaryMaximalCauses, RankedCells, Selection

_MAX_PICTURES = 4096


def feature_names(model: "BinaryMaximalCauses") -> "np.ndarray":
    """The model's column names, or the ones that the readers give to unnamed columns."""
    import numpy as np

    from sparsight.io.tables.table import numbered

    if hasattr(model, "feature_names_in_"):
        return model.feature_names_in_
    return np.array([numbered(column) for column in range(model.n_features_in_)], dtype=object)


def announce_choice(selection: "Selection") -> None:
    tried = selection.scores.index
    say(f"Chose {count(selection.n_components, 'cause')} on held-out rows, out of {', '.join(map(str, tried))}.")
    if len(tried) > 1 and selection.scores["behind"].iloc[-1] == 0 and selection.n_components > 0.75 * tried[-1]:
        say("The most causes tried scored best, so more may be better still.")
    stabilities = ", ".join(f"{cause}: {stability:.2f}" for cause, stability in enumerate(selection.stability))
    say(f"Stability of each cause (1 = the same in every restart): {stabilities}.")


def print_causes(model: "BinaryMaximalCauses", summary: "pd.DataFrame") -> None:
    """Each cause, and under it its features with P(yes | the cause is on) and the lift over all rows."""
    names = ["".join(letter if letter.isprintable() else "?" for letter in str(name)) for name in summary["feature"]]
    summary, width = summary.assign(feature=names), max(map(len, names), default=0)
    redundant = model.redundant_causes()
    for cause, prevalence in enumerate(model.priors_):
        print(
            f"Cause {cause}: on in {prevalence:.1%} of rows" + (f" ({redundant[cause]})" if cause in redundant else "")
        )
        for row in summary[summary["cause"] == cause].itertuples():
            print(f"  {row.feature:<{width}}  {row.probability:>6.1%}  lift {row.lift:.1f}")


def named_cells(cells: "RankedCells", names: list[str], block: Any = None) -> list[list[Any]]:
    """For each row, its cells' names and their probabilities. With the rows' `block`, a 0 is named "not ..."."""
    import numpy as np

    rows = np.broadcast_to(np.arange(len(cells.columns))[:, None], cells.columns.shape)
    values = np.ones(rows.shape) if block is None else block[rows.ravel(), cells.columns.ravel()].reshape(rows.shape)
    named = []
    for columns, probabilities, row in zip(*(part.tolist() for part in (*cells, values)), strict=True):
        words = [("" if value else "not ") + names[at] for at, value in zip(columns, row, strict=True) if at >= 0]
        named.append([words, [float(f"{probability:.3g}") for probability in probabilities[: len(words)]]])
    return named


def is_picture(output: Path | None) -> TypeGuard[Path]:
    return output is not None and output.suffix.lower() == ".png"


def check_drawable(model: "BinaryMaximalCauses", n_pictures: int) -> list[int]:
    """The shape of the model's images. Raises a ValueError if it has none, or they would not fit in one picture."""
    from sparsight.report.causes import image_shape

    if (shape := image_shape(model)) is None:
        raise ValueError("This model was not fitted to images, so there is nothing to draw. Write a .csv or a .json.")
    if n_pictures > _MAX_PICTURES:
        raise ValueError(f"One picture holds at most {_MAX_PICTURES:,} images. Ask for fewer, or write a .csv.")
    return shape


def draw(model: "BinaryMaximalCauses", rows: "np.ndarray", output: Path) -> None:
    from matplotlib.figure import Figure

    from sparsight.report.tiles import plot_tiles, save_figure

    figure = Figure(figsize=(8, 8))
    plot_tiles(rows.reshape(len(rows), *check_drawable(model, len(rows))), figure.subplots())
    save_figure(figure, output)
    say(f"Wrote {output}.")
