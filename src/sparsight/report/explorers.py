"""What the explore page is told about a model, and the answers to its questions."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import expit

from sparsight._core.checks import require
from sparsight.objects.pictures import as_bytes
from sparsight.report.causes import image_shape

MAX_SIDE = 512
_EXAMPLES = 36


def _data_url(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _grid(values: np.ndarray) -> dict[str, Any]:
    return {
        "height": values.shape[0],
        "width": values.shape[1],
        "values": base64.b64encode(as_bytes(values).tobytes()).decode(),
    }


class ObjectsExplorer:
    template = "objects.html"

    def __init__(self, model: Any) -> None:
        self.model, self.labels = model, [str(label) for label in model.classes_]

    def describe(self) -> dict[str, Any]:
        model, examples = self.model, []
        for label in model.classes_[:_EXAMPLES]:
            units = np.flatnonzero(model.view_labels_ == label)
            for unit in np.array_split(units, min(len(units), max(18 // len(self.labels), 1))):
                view = np.broadcast_to(np.atleast_3d(model.views_[unit[len(unit) // 8]]), (64, 64, 3))
                pixels = np.dstack([view, as_bytes(model.masks_[unit[len(unit) // 8]])])
                examples.append({"label": str(label), "picture": _data_url(pixels)})
        return {"classes": self.labels, "examples": examples}

    def first_question(self) -> dict[str, Any]:
        return {"picture": _data_url(self.model.views_[0]).partition(",")[2], "expect": None}

    def answer(self, question: dict[str, Any]) -> dict[str, Any]:
        with Image.open(io.BytesIO(base64.b64decode(question["picture"])), formats=["PNG"]) as image:
            require(max(image.size) <= MAX_SIDE, f"A picture may have at most {MAX_SIDE} pixels a side.")
            layers = np.asarray(image.convert("RGBA")) / np.float32(255)
        number = question["expect"]
        require(number is None or (type(number) is int and 0 <= number < len(self.labels)), "There is no such class.")
        expect = None if number is None else self.model.classes_[number]
        picture = layers[..., :3] * layers[..., 3:]
        _, subject, _, proba, drawn = self.model.inspect(picture, expect)
        known, trace = subject.score, self.model.trace([picture], expect)
        if number is None:
            name = self.labels[proba.argmax()] if known > 0 else "unknown"
            bars = [(self.labels[at], proba[at]) for at in np.argsort(-proba)[:5]] + [("a known object", expit(known))]
        else:
            name, bars = f"{self.labels[number]}: {'there' if known > 0 else 'not there'}", [("is there", expit(known))]
        mask = np.where(drawn.visible[..., None], 1, drawn.mask[..., None] * np.array([0.23, 0.47, 0.71]))
        return {
            "name": name,
            "bars": [(label, round(float(share), 4)) for label, share in bars],
            "mask": _data_url(as_bytes(mask)),
            "completion": _data_url(as_bytes(drawn.image)),
            "edges": [_grid(step) for step in trace.edges[0]],
            "layers": [_grid(_narrowed(np.sqrt(states[0]))) for states in trace.states[1:]],
        }


def _narrowed(states: np.ndarray, width: int = 256) -> np.ndarray:
    """Neighbouring units share a column, or a lone active one would fall between the screen's pixels."""
    return np.maximum.reduceat(states, np.arange(0, states.shape[1], -(-states.shape[1] // width)), axis=1)


class CausesExplorer:
    template = "causes.html"

    def __init__(self, model: Any) -> None:
        self.model = model

    def describe(self) -> dict[str, Any]:
        model = self.model
        if shape := image_shape(model):
            return {"shape": shape, "components": model.components_.round(2).tolist()}
        leading = model.summary(3).groupby("cause")["feature"].agg(lambda names: ", ".join(map(str, names)))
        names = getattr(model, "feature_names_in_", [f"x{column}" for column in range(model.n_features_in_)])
        return {
            "shape": None,
            "names": [str(name) for name in names],
            "order": np.argsort(-model.inverse_transform(model.priors_[None])[0], kind="stable").tolist(),
            "causes": [f"{cause}: {leading.get(cause, '')}" for cause in range(len(model.priors_))],
        }

    def first_question(self) -> dict[str, Any]:
        return {"on": []}

    def answer(self, question: dict[str, Any]) -> dict[str, Any]:
        import pandas as pd

        # Values on either side of the model's threshold.
        threshold = self.model.threshold
        no, yes = (
            (0.0, 1.0) if threshold is None else (threshold - 1.0 - abs(threshold), threshold + 1.0 + abs(threshold))
        )
        row = np.full((1, self.model.n_features_in_), np.nan if question.get("rest_hidden") else no)
        for key, value in (("hidden", np.nan), ("on", yes)):
            columns = question.get(key, [])
            require(all(type(at) is int and 0 <= at < row.size for at in columns), "There is no such feature.")
            row[0, columns] = value
        named = (
            pd.DataFrame(row, columns=self.model.feature_names_in_) if hasattr(self.model, "feature_names_in_") else row
        )
        causes, cells = self.model.transform(named)[0], self.model.predict_cells(named)[0]
        return {"causes": causes.astype(float).round(4).tolist(), "cells": cells.astype(float).round(4).tolist()}
