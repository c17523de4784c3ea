"""What the `causes` commands say, print and draw."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from sparsight._core.persist.safe_write import replacing
from sparsight.cli.outputs import FIGURES, say
from sparsight.cli.results import write_results
from sparsight.io.wording import count, some_of

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    from sparsight.causes import RankedCells

_MAX_PICTURES = 4096
_MAX_TESTED_LEVELS = 30  # a label with more, such as a name or a date, is tested only when it is asked for
_DOUBTS = {
    "could be noise": "Could be noise, with no clear gain on held-out rows",
    "unstable": "Unstable over resampled rows",
}


def announce(model: Any) -> None:
    for line in _overview(model):
        say(line)
    announce_doubts(model)
    if redundant := model.redundant_causes():
        say(f"Fewer causes would do: {count(len(redundant), 'cause')} came out dead or duplicate.")


def announce_doubts(model: Any) -> None:
    units = as_one_table(model, None)
    for verdict, words in _DOUBTS.items():
        if doubted := units.loc[units["verdict"] == verdict, "unit"].tolist():
            say(f"{words}: {some_of(doubted, 20)}.")


def _overview(model: Any) -> list[str]:
    n_causes, n_groups, baselines = len(model.priors_), getattr(model, "n_groups_", 1), model.baselines_
    rows = f"{model.n_samples_seen_:,.0f} rows"
    if n_causes == 0 and n_groups == 1:
        return [
            f"No structure found in {rows}: nothing predicts held-out rows clearly better than independent columns."
        ]
    found = [count(n_groups, "group")] * (n_groups > 1) + [count(n_causes, "cause") if n_causes else "no causes"]
    rule = f", which combine by the rule '{getattr(model, 'rule_', 'max')}'" * (n_causes > 0)
    lines = [f"The model of {rows} has {' and '.join(found)}{rule}."]
    if len(baselines):
        sizes = {"groups only": "n_groups", "causes only": "n_components"}
        scores = [
            f"{kind}{f' ({row[sizes[kind]]:.0f})' if kind in sizes else ''} {row['score']:.3f}"
            for kind, row in baselines.iloc[::-1].iterrows()
        ]
        lines.append(f"Held-out nats a row, where higher is better: {'; '.join(scores)}.")
    if not getattr(model, "converged_", True):
        lines.append("Training reached its last pass before the score was level. More --passes may improve it.")
    return lines


def print_model(model: Any, top: int) -> None:
    """Each group and cause with its evidence, and under it its features."""
    from sparsight.causes.features import shortened

    print(*_overview(model), sep="\n")
    features, redundant = as_one_table(model, top), model.redundant_causes()
    short = dict(zip(map(str, model.column_names_), shortened(model.column_names_), strict=True))
    words = zip(features["feature"], features["column"], strict=True)
    features["feature"] = [_printable(feature.replace(str(column), short[str(column)], 1)) for feature, column in words]
    width = max(map(len, features["feature"]), default=0)
    for _, unit in as_one_table(model, None).iterrows():
        kind, number = unit["unit"].split("_")
        notes = [redundant[int(number)]] if kind == "cause" and int(number) in redundant else []
        share = f"{unit['prevalence']:.1%} of rows{_interval(unit['prevalence_low'], unit['prevalence_high'])}"
        print(f"\n{kind.capitalize()} {number}: {'on in ' * (kind == 'cause')}{share}: {_printable(unit['name'])}")
        measures = {
            "gain": f"held-out gain {unit['gain']:.3f} ± {unit['gain_error']:.3f} nats a row",
            "stability": f"stability {unit['stability']:.2f}",
            "n_rows": f"{unit['n_rows']:,.0f} rows",
        }
        known = [text for name, text in measures.items() if _is_known(unit[name])]
        print(f"  [{'; '.join([unit['verdict'], *notes, *known])}]")
        for _, row in features[features["unit"] == unit["unit"]].iterrows():
            seen = f"  {row['count']:,.0f} of {row['out_of']:,.0f}" if _is_known(row["out_of"]) else ""
            chance = f"{row['probability']:>6.1%}{_interval(row['low'], row['high']):<{19 * _is_known(row['low'])}}"
            print(f"  {row['feature']:<{width}}  {chance}  lift {row['lift']:>4.1f}{seen}")
    n_counted = getattr(model, "counts_", {}).get("n_counted", model.n_samples_seen_)
    if n_counted < model.n_samples_seen_:
        print(f"\nThe counts of rows are from a sample of {n_counted:,.0f}.")


def as_one_table(model: Any, top: int | None) -> "pd.DataFrame":
    """The groups, if there are several, and then the causes: a row for each, or for each of their `top` features."""
    import pandas as pd

    causes = model.causes_.reset_index() if top is None else model.summary(top)
    causes = causes.drop(columns="feature_number", errors="ignore").assign(
        unit=[f"cause_{at}" for at in causes["cause"]]
    )
    if getattr(model, "n_groups_", 1) == 1:
        return causes
    groups = model.groups_.reset_index() if top is None else model.group_summary(top)
    groups = groups.assign(unit=[f"group_{at}" for at in groups["group"]], cause=None)
    parts = [
        part.astype({"cause": object}) for part in (groups, causes.assign(group=None)) if len(part) or part is groups
    ]
    return pd.concat([part.astype({"group": object}) for part in parts], ignore_index=True)[["group", *causes.columns]]


def write_frame(output: Path | None, frame: "pd.DataFrame", as_json: bool) -> None:
    write_results(output, list(frame.columns), [list(frame.itertuples(index=False))], as_json=as_json)


def testable(covariates: "pd.DataFrame", keeps_all: bool) -> "pd.DataFrame":
    """Without the labels that have too many levels to be worth testing unasked."""
    is_text = covariates.dtypes == "category"
    left_out = [] if keeps_all else list(covariates.columns[is_text & (covariates.nunique() > _MAX_TESTED_LEVELS)])
    if left_out:
        say(f"Left out {some_of(left_out)}, with too many levels. Name one in --covariates to test it.")
    return covariates.drop(columns=left_out)


def as_rows(block: Any, is_hard: bool = False) -> Any:
    """Filled or made-up rows in a form that `write_results` takes."""
    if hasattr(block, "itertuples"):
        return list((block.round() if is_hard else block).itertuples(index=False))
    return (block > 0.5).astype("uint8") if is_hard else block


def named_cells(cells: "RankedCells", model: Any, block: Any = None) -> list[list[Any]]:
    """For each row, its cells' names and their probabilities. With the rows' `block`, the names say what they hold."""
    import numpy as np

    names, with_levels = list(map(str, model.column_names_)), {own[0] for own in getattr(model, "levels_", [])}
    rows = np.broadcast_to(np.arange(len(cells.columns))[:, None], cells.columns.shape)
    block = block.to_numpy() if hasattr(block, "to_numpy") else block
    values = np.ones(rows.shape) if block is None else block[rows.ravel(), cells.columns.ravel()].reshape(rows.shape)

    def spelled(column: int, value: Any) -> str:
        if column in with_levels:
            return f"{names[column]} = {value:g}" if isinstance(value, float) else f"{names[column]} = {value}"
        return ("" if value else "not ") + names[column]

    named = []
    for columns, probabilities, row in zip(*(part.tolist() for part in (*cells, values)), strict=True):
        words = [spelled(at, value) for at, value in zip(columns, row, strict=True) if at >= 0]
        named.append([words, [float(f"{probability:.3g}") for probability in probabilities[: len(words)]]])
    return named


def is_figure(output: Path | None) -> TypeGuard[Path]:
    return output is not None and output.suffix.lower() in FIGURES


def draw_model(model: Any, output: Path) -> None:
    import numpy as np

    from sparsight.report.cause_figures import plot_feature_map
    from sparsight.report.causes import image_shape

    if image_shape(model) is None or getattr(model, "levels_", None):
        _save(plot_feature_map(model), output)
        return
    backgrounds = model.backgrounds_ if getattr(model, "n_groups_", 1) > 1 or not len(model.priors_) else []
    draw_images(model, np.vstack([*backgrounds, *model.components_]), output)
    announce_doubts(model)


def draw_rows(model: Any, X: Any, labels: "pd.DataFrame | None", output: Path) -> None:
    from sparsight.report.cause_figures import plot_sorted_rows

    _save(plot_sorted_rows(model, X, labels), output)


def check_drawable(model: Any, n_pictures: int) -> list[int]:
    """The shape of the model's images. Raises a ValueError if it has none, or they would not fit in one picture."""
    from sparsight.report.causes import image_shape

    if (shape := image_shape(model)) is None:
        raise ValueError("This model was not fitted to images, so there is nothing to draw. Write a .csv or a .json.")
    if n_pictures > _MAX_PICTURES:
        raise ValueError(f"One picture holds at most {_MAX_PICTURES:,} images. Ask for fewer, or write a .csv.")
    return shape


def draw_images(model: Any, rows: "np.ndarray", output: Path) -> None:
    from matplotlib.figure import Figure

    from sparsight.report.tiles import plot_tiles

    figure = Figure(figsize=(5, 5))
    plot_tiles(rows.reshape(len(rows), *check_drawable(model, len(rows))), figure.subplots())
    _save(figure, output)


def _save(figure: "Figure", output: Path) -> None:
    from matplotlib import rc_context

    # Text stays text, which an editor can change and a journal can typeset.
    with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}), replacing(output) as file:
        figure.savefig(file, format=output.suffix[1:].lower(), dpi=200, facecolor="white", bbox_inches="tight")
    say(f"Wrote {output}.")


def _interval(low: float, high: float) -> str:
    return f" ({low:.1%} to {high:.1%})" if _is_known(low) else ""


def _is_known(value: float) -> bool:
    return not math.isnan(value)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)
