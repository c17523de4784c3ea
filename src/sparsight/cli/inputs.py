"""Reading a command's inputs. Each reader says in one line on standard error what it understood."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sparsight
from sparsight import io
from sparsight._core.progress import task
from sparsight.cli.outputs import say
from sparsight.io.tables.options import TableOptions

if TYPE_CHECKING:
    from sparsight.io import ImageCollection, Table

_COMMAND_FOR = {
    "BinaryMaximalCauses": "causes",
    "CauseModel": "causes",
    "SparseDictionary": "dictionary",
    "ObjectModel": "objects",
}


def load_model(path: Path, kind: str, jobs: int | None = None) -> Any:
    """Open a model file, which must hold the estimator class named `kind`."""
    model = sparsight.load(path)
    if (found := model._kind) != kind:
        remedy = f"Use it with 'sparsight {_COMMAND_FOR[found]}'." if found in _COMMAND_FOR else "Use it from Python."
        raise ValueError(f"{path} holds a model of the kind {found}, and this command needs {kind}. {remedy}")
    return model.set_params(n_jobs=jobs)


def read_rows(read: Callable[..., "Table"], path: Path, options: TableOptions, model: Any = None) -> "Table":
    """A table through `io.read_table` or `io.read_signals`. After fitting a model to its values, call `remember`.

    With `model`, it is read as the training table was. Give its values to `for_bare_values(model)`.
    """
    with task(f"Reading {path.name}"):
        table = read(path, options, like=model)
    say(f"{path}: {table.describe()}")
    return table


def for_bare_values(model: Any) -> Any:
    """A copy of a model that takes a table's `values`, whose columns already match its own but carry no names."""
    bare = copy.copy(model)
    vars(bare).pop("feature_names_in_", None)
    return bare


def remember(model: Any, table: "Table") -> None:
    """Put the table's column names and how it was read into a fitted model, so that they are saved with it.

    If the rows are images, `model.preprocessing_["image_shape"]` is their [height, width].
    """
    import numpy as np

    shape = {} if table.image_shape is None else {"image_shape": list(table.image_shape)}
    model.preprocessing_ = {**getattr(model, "preprocessing_", {}), "plan": table.plan.to_json(), **shape}
    if table.column_names is not None:
        model.feature_names_in_ = np.array(table.column_names, dtype=object)


def read_pictures(
    paths: Sequence[Path], mode: str = "auto", *, labelled: bool = False, max_side: int | None = None
) -> "ImageCollection":
    """The images in files, folders and lists; see `io.read_images`."""
    images = io.read_images(paths, mode, labelled=labelled, max_side=max_side)
    say(f"{paths[0]}: {images.describe()}" if len(paths) == 1 else images.describe())
    return images
