"""Reading a command's inputs. Each reader says in one line on standard error what it understood."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sparsight
from sparsight import io
from sparsight.cli.outputs import say
from sparsight.io.options import PLAIN, TableOptions
from sparsight.progress import task

if TYPE_CHECKING:
    from sparsight.io import ImageCollection, Table

_COMMAND_FOR = {"BinaryMaximalCauses": "causes", "SparseDictionary": "dictionary", "ObjectModel": "objects"}


def load_model(path: Path, kind: str) -> Any:
    """Open a model file, which must hold the estimator class named `kind`."""
    model = sparsight.load(path)
    if (found := type(model).__name__) != kind:
        remedy = f"Use it with 'sparsight {_COMMAND_FOR[found]}'." if found in _COMMAND_FOR else "Use it from Python."
        raise ValueError(f"{path} holds a model of the kind {found}, and this command needs {kind}. {remedy}")
    return model


def read_for_fit(path: Path, options: TableOptions = PLAIN) -> "Table":
    """A yes/no table to train on. Fit `table.values` with no threshold, then call `remember`."""
    with task(f"Reading {path.name}"):
        table = io.read_table(path, options)
    say(f"{path}: {table.describe()}")
    return table


def remember(model: Any, table: "Table") -> None:
    """Put the table's column names and how it was read into a fitted model, so that they are saved with it.

    If the rows are images, `model.preprocessing_["image_shape"]` is their [height, width].
    """
    import numpy as np

    model.preprocessing_ = {**getattr(model, "preprocessing_", {}), **table.answers}
    if table.column_names is not None:
        model.feature_names_in_ = np.array(table.column_names, dtype=object)


def read_for_model(path: Path, model: Any, options: TableOptions = PLAIN) -> "Table":
    """A table read as the model's training table was, with the model's columns in the model's order."""
    with task(f"Reading {path.name}"):
        table = io.read_table(path, options, like=model)
    say(f"{path}: {table.describe()}")
    return table


def read_signal_rows(path: Path, options: TableOptions = PLAIN, model: Any = None) -> "Table":
    """Real-valued signals, one in each row; with `model`, read as its training signals were and in its column order."""
    with task(f"Reading {path.name}"):
        table = io.read_signals(path, options, like=model)
    say(f"{path}: {table.describe()}")
    return table


def read_pictures(
    paths: Sequence[Path], mode: str = "auto", *, labelled: bool = False, max_side: int | None = None
) -> "ImageCollection":
    """The images in files, folders and lists; see `io.read_images`."""
    images = io.read_images(paths, mode, labelled=labelled, max_side=max_side)
    say(f"{paths[0]}: {images.describe()}" if len(paths) == 1 else images.describe())
    return images
