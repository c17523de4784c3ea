"""The report on a dictionary."""

from typing import Any

import numpy as np

from sparsight.coding import SparseDictionary
from sparsight.report.contents.curves import curve, points
from sparsight.report.sheets import atom_pictures, tile_sheet

_MOST_TILES, _MOST_CARDS, _MOST_WEIGHTS = 1024, 60, 6


def contents(model: SparseDictionary) -> dict[str, Any]:
    order, shape = np.argsort(-model.usage_, kind="stable"), model.patch_shape_
    learning = getattr(model, "learning_curve_", None)
    converged = getattr(model, "converged_", None)
    facts = {
        "doubtful": not converged,
        "n_atoms": len(order),
        "n_values": model.n_features_in_,
        "patch_shape": shape,
        "n_used": model.usage_.sum(),
        "n_unused": int((model.usage_ == 0).sum()),
        "converged": converged,
        "errors": None if learning is None else learning[:, 1],
        "learning": None if learning is None else curve(learning[:, 1], learning[:, 0], from_zero=True),
        "usage": curve(100 * model.usage_[order], from_zero=True),
    }
    if shape is not None and len(shape) > 2:
        shown = model.components_[order[:_MOST_TILES]]
        return facts | {"n_shown": len(shown), "sheet": tile_sheet(atom_pictures(shown, shape), signed=True)}
    cards = [_card(model, atom) for atom in order[:_MOST_CARDS]]
    return facts | {"n_shown": len(cards), "sheet": None, "cards": cards}


def _card(model: SparseDictionary, atom: int) -> dict[str, Any]:
    """An atom as a line for each channel and, where the columns have names, by its largest weights."""
    values = model.components_[atom]
    peak, channels = np.abs(values).max(), values.reshape(model.patch_shape_ or (-1, 1)).T
    names = getattr(model, "feature_names_in_", None)
    largest = np.argsort(-np.abs(values), kind="stable")[:_MOST_WEIGHTS]
    return {
        "number": atom,
        "usage": model.usage_[atom],
        "lines": [points(np.arange(len(line)), line, -1.05 * peak, 1.05 * peak) for line in channels],
        "weights": [] if names is None else [(names[column], values[column]) for column in largest],
    }
