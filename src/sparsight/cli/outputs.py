"""Messages, and the checks on an output path that come before any work."""

import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from sparsight import io
from sparsight.io.wording import made_unique

if TYPE_CHECKING:
    from sparsight.io import ImageCollection


def say(message: str) -> None:
    """One line on standard error, which keeps standard output for results."""
    line = " ".join(message.split())
    print("".join(letter if letter.isprintable() else "?" for letter in line), file=sys.stderr, flush=True)


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse a file that cannot be written, or that is an input or an existing image or shard in an input folder."""
    if output is None:
        return
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Give the name of a file to write.")
    if output.exists() and not output.is_file():  # a pipe or a device
        return
    check_not_inputs([output], inputs)
    if output.suffix.lower() in (".npy", ".npz"):
        _check_not_among_shards(output, filter(None, inputs))
    if output.exists() and not os.access(output, os.W_OK):
        raise ValueError(f"{output} is read-only. Choose another name, or make it writable.")
    folder = output.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {folder}. Create it or choose another path.")
    _try_writing_in(folder, output)


def checkpoint_for(model: Path) -> Path:
    """Where the fit that will write `model` keeps its state."""
    return model.with_name(model.name + ".checkpoint")


def make_output_folder(folder: Path) -> None:
    """Create a folder for results, if need be, and refuse one that cannot be written in."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Give the name of a folder to write in.")
    folder.mkdir(parents=True, exist_ok=True)
    _try_writing_in(folder, folder)


def check_not_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse to replace an input under any of its names. For a list of images, pass the collection's `paths`."""
    existing = {_identity(output): output for output in filter(None, outputs) if output.is_file()}
    if not existing:
        return
    from sparsight.io.formats import data_files

    for source in filter(None, inputs):
        for path in data_files(source) if source.is_dir() else [source]:
            if path.exists() and (output := existing.get(_identity(path))):
                raise ValueError(f"{output} is also an input, and would be overwritten. Choose another output.")


def _check_not_among_shards(output: Path, inputs: Iterable[Path]) -> None:
    for folder in inputs:
        if folder.is_dir() and output.resolve().is_relative_to(folder.resolve()) and not io.holds_images(folder):
            raise ValueError(f"In {folder}, {output.name} would be taken for a shard. Write it somewhere else.")


def picture_targets(output: Path, images: "ImageCollection", *other_inputs: Path | None) -> list[Path]:
    """Where each image's result goes: `output` itself, or a PNG file of the same name in that folder."""
    from sparsight.io.images.files import writable_format

    if len(images) == 1 and output.suffix and not output.is_dir():
        check_output(output, *images.paths, *other_inputs)
        writable_format(output)
        return [output]
    if output.suffix and not output.is_dir():
        raise ValueError(f"There are {len(images):,} images, so the output must be a folder, not {output}.")
    targets = [output / f"{name}.png" for name in made_unique([path.stem for path in images.paths])]
    check_not_inputs(targets, [*images.paths, *other_inputs])
    make_output_folder(output)
    return targets


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _try_writing_in(folder: Path, output: Path) -> None:
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"0")
    except OSError as error:
        raise ValueError(f"Cannot write {output}: {error.strerror}. Choose another path.") from error
