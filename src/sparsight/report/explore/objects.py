"""What the page is told about an object model, and the answers to its questions."""

import base64
import io
import secrets
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sparsight._core.checks import require
from sparsight.io import read_images
from sparsight.objects import FoundObject, ObjectModel, pictures
from sparsight.report.templating import percent, png

MAX_SHOWN_SIDE = 800  # of a picture on the page; the model sees it at its own size
_KEPT_UPLOADS = 4
_HIDDEN_COLOUR = np.array([59, 120, 181], np.uint8)
_MATCHER_SCENE = 1.75  # the side of an example's scene over the example's, which leaves room for clutter
_LAYER_COLUMNS = 256


class ObjectsExplorer:
    template = "explore/objects.html"

    def __init__(self, model: ObjectModel) -> None:
        self.model, self.labels = model, [str(label) for label in model.classes_]
        self.uploads: dict[str, np.ndarray] = {}

    def describe(self) -> dict[str, Any]:
        model, examples = self.model, []
        views, masks, labels = model.views_, model.masks_, model.view_labels_
        for label in model.classes_:
            own = np.flatnonzero(labels == label)
            row = own[len(own) // 8]  # on a turntable, a three-quarter view
            examples.append(png(np.dstack([np.atleast_3d(views[row]), pictures.as_bytes(masks[row])])))
        side, has_layers = views.shape[1], model.engine == "network"
        return {
            "classes": self.labels,
            "examples": examples,
            "example_side": side,
            "scene_side": side if has_layers else round(_MATCHER_SCENE * side),
            "background": "#" + np.resize(pictures.as_bytes(model.background_), 3).tobytes().hex(),
            "has_layers": has_layers,
        }

    def warm_up(self) -> None:
        self.answer({"upload": None, "edits": png(self.model.views_[0]).partition(",")[2], "expect": None})

    def upload(self, name: str, content: bytes) -> dict[str, str]:
        """Read a file as the commands do, and keep it."""
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "upload")).write_bytes(content)
            try:
                picture = pictures.as_floats(read_images([path])[0])
            except ValueError as error:
                raise ValueError(str(error).replace(str(path), name)) from error
        key = secrets.token_hex(8)
        self.uploads = dict([*self.uploads.items(), (key, picture)][-_KEPT_UPLOADS:])
        return {"upload": key, "preview": _shown(picture)}

    def answer(self, question: dict[str, Any]) -> dict[str, Any]:
        picture, number = self._picture(question["upload"], question["edits"]), question["expect"]
        require(number is None or (type(number) is int and 0 <= number < len(self.labels)), "There is no such class.")
        expect = None if number is None else self.model.classes_[number]
        seen = self.model.inspect(picture, expect)
        subject, (mask, visible, image) = seen.subject, seen.segmentation
        if number is not None:
            objects = [one for one in seen.found if one.label == expect] or [subject] * seen.is_found
            headline = f"{self.labels[number]}: {'there' if seen.is_found else 'not there'}"
            note = f"The probability that it is there is {percent(subject.probability)}."
        elif objects := list(seen.found):
            headline, note = str(objects[0].label) + f" and {len(objects) - 1} more" * (len(objects) > 1), ""
        else:
            headline, guess = "unknown", seen.found.best_guess
            note = (
                f"The nearest known object is {guess.label}, with a probability of only {percent(guess.probability)}."
            )
        outline = np.where(visible[..., None], np.uint8(255), mask[..., None] * _HIDDEN_COLOUR)
        return {
            "headline": headline,
            "note": note,
            "objects": [_outlined(one, picture.shape) for one in objects],
            "mask": _shown(outline) if seen.is_found else None,
            "completion": _shown(image) if seen.is_found else None,
            **(self._layers(picture, expect) if self.model.engine == "network" else {}),
        }

    def _picture(self, upload: str | None, edits: str) -> np.ndarray:
        """What the visitor has drawn, over an uploaded picture or else over the training pictures' background."""
        with Image.open(io.BytesIO(base64.b64decode(edits)), formats=["PNG"]) as image:
            require(max(image.size) <= MAX_SHOWN_SIDE, f"A drawing may have at most {MAX_SHOWN_SIDE} pixels a side.")
            drawing = image.convert("RGBA")
        if upload is None:
            behind = np.broadcast_to(np.atleast_3d(self.model.background_), (drawing.height, drawing.width, 3))
        else:
            require(upload in self.uploads, "This picture is no longer kept. Choose its file again.")
            behind = self.uploads[upload]
        if drawing.getbbox() is None:
            return behind
        layers = np.asarray(drawing.resize(behind.shape[1::-1], Image.Resampling.BILINEAR)) / np.float32(255)
        return (np.atleast_3d(behind) * (1 - layers[..., 3:]) + layers[..., :3] * layers[..., 3:]).clip(0, 1)

    def _layers(self, picture: np.ndarray, expect: object) -> dict[str, list[str]]:
        trace = self.model.trace([picture], None if expect is None else np.array([expect]))
        return {
            "edges": [png(step) for step in trace.edges[0]],
            "layers": [png(_narrowed(np.sqrt(states[0].clip(0)))) for states in trace.states[1:]],
        }


def _shown(picture: np.ndarray) -> str:
    zoom = min(MAX_SHOWN_SIDE / max(picture.shape[:2]), 1)
    height, width = (max(round(side * zoom), 1) for side in picture.shape[:2])
    return png(np.asarray(Image.fromarray(pictures.as_bytes(picture)).resize((width, height))))


def _outlined(found: FoundObject, shape: tuple[int, ...]) -> dict[str, Any]:
    """With its corners as shares of the picture's width and height."""
    corners = (found.corners / shape[1::-1]).astype(float).round(4).tolist()
    return {"label": str(found.label), "probability": found.probability, "corners": corners}


def _narrowed(states: np.ndarray) -> np.ndarray:
    """Neighbouring units share a column, or a lone active one would fall between the screen's pixels."""
    return np.maximum.reduceat(states, np.arange(0, states.shape[1], -(-states.shape[1] // _LAYER_COLUMNS)), axis=1)
