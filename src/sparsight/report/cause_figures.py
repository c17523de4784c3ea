"""The two figures that a paper on causes and groups prints."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.patches import Patch

from sparsight.report.sorted_rows import shown_features, shown_units, sort_rows

if TYPE_CHECKING:
    from sparsight.causes.findings import CauseEstimator

_LINE, _FONT, _LETTER = 0.135, 7.5, 0.058  # inches for a line of text, its points, and inches for a letter
_WIDTH = 7.5  # inches, for the rows
_MOST_LABELS, _MOST_LEVELS, _LONGEST = 6, 19, 72
_MISSING, _OTHER = "#e8dcc8", "#bbbbbb"
_CELLS = LinearSegmentedColormap.from_list("cells", ["white", "#1b2f4b"]).with_extremes(bad=_MISSING)
_MEMBERS = LinearSegmentedColormap.from_list("members", ["#f4f4f4", "#b8432f"])
_LEVEL_COLOURS = np.delete(colormaps["tab20"](np.r_[0:20:2, 1:20:2]), 17, axis=0)


def plot_sorted_rows(model: "CauseEstimator", X: Any, labels: Any = None) -> Figure:
    """Draw a table with its rows from left to right, sorted by their group and their causes.

    Above the table stand each row's labels, and its probability of each group and cause. Those that could be noise or
    are unstable say so. It shows at most 2,000 rows, evenly spread, 60 features, 40 groups, 40 causes and 6 labels.

    Parameters
    ----------
    model : CauseModel or BinaryMaximalCauses
        A fitted model.
    X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
    labels : DataFrame, Series or dict, optional
        Labels or numbers for the rows, each of which becomes a coloured strip.

    Returns
    -------
    matplotlib.figure.Figure
        Its `savefig` writes PNG, SVG or PDF.

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses
    >>> from sparsight.report import plot_sorted_rows
    >>> rows = [[1, 1, 0], [0, 0, 1], [0, 0, 0]] * 10
    >>> figure = plot_sorted_rows(BinaryMaximalCauses(1).fit(rows), rows, {"ward": ["east", "west", "west"] * 10})
    >>> figure.savefig("rows.svg")
    """
    table = sort_rows(model, X, labels)
    strips = {name: _strip(values) for name, values in list(table.labels.items())[:_MOST_LABELS]}
    panels = [
        (list(strips), np.array([colours for colours, _ in strips.values()]), None),
        (table.unit_names, table.memberships, _MEMBERS),
        (table.feature_names, table.cells, _CELLS),
    ]
    panels = [panel for panel in panels if panel[0]]
    keys = [(name, key) for name, (_, key) in strips.items()]
    n_lines = max(sum(len(names) + 1 for names, *_ in panels), sum(len(key) + 2.5 for _, key in keys))
    margins = _inches([name for names, *_ in panels for name in names]) + _inches(
        [patch.get_label() for _, key in keys for patch in key]
    )
    figure = Figure(figsize=(_WIDTH + margins, n_lines * _LINE + 0.8), layout="constrained")
    grid = figure.add_gridspec(
        len(panels), 2, height_ratios=[len(names) for names, *_ in panels], width_ratios=[1, 1e-3]
    )
    n_rows = table.cells.shape[1]
    groups = table.memberships[: table.n_groups].argmax(axis=0) if table.n_groups else np.zeros(n_rows)
    edges = np.flatnonzero(np.diff(groups)) + 0.5
    for place, (names, values, colours) in enumerate(panels):
        ax = figure.add_subplot(grid[place, 0])
        ax.imshow(values, colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
        ax.vlines(edges, -0.5, len(names) - 0.5, color="#777777", linewidth=0.4)
        ax.hlines(np.arange(1, len(names)) - 0.5, -0.5, n_rows - 0.5, color="white", linewidth=0.8)
        _name_lines(ax, names)
        ax.set_xticks([])
    shown = f"{n_rows:,} of {table.n_rows_total:,}" if n_rows < table.n_rows_total else f"{n_rows:,}"
    gaps = ", beige: missing" if np.isnan(table.cells).any() else ""
    order = "sorted by group and cause" if table.unit_names else "in which no structure was found"
    ax.set_xlabel(f"{shown} rows, {order}. Dark: present{gaps}.", fontsize=_FONT + 1)
    _add_keys(figure.add_subplot(grid[:, 1]), keys, n_lines)
    return figure


def plot_feature_map(model: "CauseEstimator") -> Figure:
    """Draw the probability of each telling feature in each group and under each cause, beside that in all rows.

    It shows at most 60 features, 40 groups and 40 causes.

    Parameters
    ----------
    model : CauseModel or BinaryMaximalCauses
        A fitted model.

    Returns
    -------
    matplotlib.figure.Figure
        Its `savefig` writes PNG, SVG or PDF.

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses
    >>> from sparsight.report import plot_feature_map
    >>> plot_feature_map(BinaryMaximalCauses(1).fit([[1, 1, 0], [0, 0, 1], [0, 0, 0]] * 10)).savefig("map.pdf")
    """
    units, shares = shown_units(model), {"group": model.groups_["prevalence"], "cause": model.causes_["prevalence"]}
    chances = model.feature_probabilities(short_names=True).iloc[:, shown_features(model)].loc[[*units, "overall"]]
    names = [f"{_cut(name)}, {shares[key[:5]][int(key[6:])]:.1%}" for key, name in units.items()] + ["All rows"]
    features, side = [_cut(name) for name in chances.columns], 1.25 * _LINE
    size = _inches(names) + max(len(features), 12) * side + 1.1, _inches(features) + max(len(names), 6) * side + 0.3
    figure = Figure(figsize=size, layout="constrained")
    ax = figure.subplots()
    mesh = ax.pcolormesh(
        np.arange(len(features)),
        np.arange(len(names)),
        chances.to_numpy(),
        cmap="Blues",
        vmin=0,
        vmax=1,
        edgecolors="white",
        linewidth=0.5,
    )
    ax.set_ylim(len(names) - 0.5, -0.5)
    _name_lines(ax, names)
    ax.set_xticks(range(len(features)), features, rotation=90, fontsize=_FONT, parse_math=False)
    bar = figure.colorbar(mesh, ax=ax, fraction=0.03, pad=0.015)
    bar.set_label("probability", fontsize=_FONT)
    bar.ax.tick_params(labelsize=_FONT)
    return figure


def _strip(values: np.ndarray) -> tuple[np.ndarray, list[Patch]]:
    """A colour for each row, and the key to them."""
    column = pd.Series(values).infer_objects()
    if pd.api.types.is_numeric_dtype(column.dtype) and column.nunique() > 2:
        shades, ends = colormaps["viridis"].with_extremes(bad=_MISSING), column.quantile([0, 0.5, 1]).to_numpy(float)
        key = [Patch(color=shades((end - ends[0]) / np.ptp(ends)), label=f"{end:.3g}") for end in ends]
        return shades((column.to_numpy(float) - ends[0]) / np.ptp(ends)), key
    levels = column.value_counts().index[:_MOST_LEVELS]
    codes = np.where(column.isna(), -2, levels.get_indexer(pd.Index(column)))
    colours = np.vstack([_LEVEL_COLOURS[: len(levels)], to_rgba_array([_MISSING, _OTHER])])
    names = {code: f"{level:g}" if isinstance(level, float) else str(level) for code, level in enumerate(levels)}
    names |= {code: name for code, name in ((-1, "others"), (-2, "missing")) if code in codes}
    return colours[codes], [Patch(color=colours[code], label=_cut(name)) for code, name in names.items()]


def _add_keys(ax: Axes, keys: list[tuple[str, list[Patch]]], n_lines: float) -> None:
    ax.set_axis_off()
    top = 1.0
    for name, patches in keys:
        labels = [str(patch.get_label()) for patch in patches]
        style: dict[str, Any] = {"fontsize": _FONT, "title_fontsize": _FONT, "frameon": False, "labelspacing": 0.25}
        legend = Legend(
            ax, patches, labels, title=_cut(name), loc="upper left", bbox_to_anchor=(0, top), alignment="left", **style
        )
        for text in (legend.get_title(), *legend.get_texts()):
            text.set_parse_math(False)
        ax.add_artist(legend).set_clip_on(False)
        top -= (len(patches) + 2.5) / n_lines


def _name_lines(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), [_cut(name) for name in names], fontsize=_FONT, parse_math=False)
    ax.tick_params(length=0)
    ax.spines[:].set(color="#999999", linewidth=0.5)


def _cut(name: str) -> str:
    """Both ends of a long name, since either may be what tells it from the others."""
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST // 2]}…{name[1 - _LONGEST // 2 :]}"


def _inches(texts: list[Any]) -> float:
    return _LETTER * max((len(_cut(str(text))) + 6 for text in texts), default=0)
