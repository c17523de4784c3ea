"""The report on an object model."""

from typing import Any

import numpy as np
from scipy import special

from sparsight.objects import ObjectModel
from sparsight.report import illustrations
from sparsight.report.contents import network
from sparsight.report.sheets import tinted

_MOST_VIEWS, _MOST_CLASS_ROWS = 120, 100
_GOOD_ACCURACY = 0.9
_BEYOND_CHANCE = 0.001  # the chance of doing as well by guessing, below which a model has learned something


def contents(model: ObjectModel) -> dict[str, Any]:
    labels, has_network = model.view_labels_, model.engine == "network"
    shown = _views_of_every_class(model)
    inferences = illustrations.INFERENCES | ({"fields": illustrations.fields} if has_network else {})
    return {
        "engine": model.engine,
        "classes": model.classes_.tolist(),
        "n_views": len(labels),
        "views": [([picture], labels[row]) for picture, row in zip(tinted(model, shown), shown, strict=True)],
        "n_classes_shown": len(set(labels[shown])),
        "inferences": {name: illustrate(model) for name, illustrate in inferences.items()},
        "network": network.contents(model.network_) if has_network else None,
        **_accuracy(model),
    }


def _views_of_every_class(model: ObjectModel) -> np.ndarray:
    labels, each = model.view_labels_, int(np.clip(_MOST_VIEWS // (2 * len(model.classes_)), 1, 6))
    rows = [np.flatnonzero(labels == label) for label in model.classes_[:_MOST_VIEWS]]
    return np.concatenate([own[np.unique(np.arange(each) * len(own) // each)] for own in rows])


def _accuracy(model: ObjectModel) -> dict[str, Any]:
    if (figures := model.held_out_) is None:
        return {"doubtful": True, "held_out": None}
    n_tried, n_right = figures.tried.sum(), figures.right[:, 0].sum()
    chance = figures.tried.max() / n_tried  # of always naming the commonest class
    tried = np.flatnonzero(figures.tried)
    worst_first = tried[np.argsort(figures.right[tried].sum(axis=1) / figures.tried[tried], kind="stable")]
    by_class = [(model.classes_[at], figures.tried[at], figures.right[at] / figures.tried[at]) for at in worst_first]
    beats_chance = special.bdtrc(n_right - 1, n_tried, min(chance, 0.5 if len(tried) == 1 else 1)) < _BEYOND_CHANCE
    return {
        "doubtful": not beats_chance or n_right < _GOOD_ACCURACY * n_tried,
        "held_out": figures,
        "n_right": n_right,
        "chance": chance,
        "beats_chance": beats_chance,
        "is_good": n_right >= _GOOD_ACCURACY * n_tried,
        "by_class": by_class[:_MOST_CLASS_ROWS],
        "n_classes_tried": len(tried),
    }
