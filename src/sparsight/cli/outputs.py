"""Messages, and the checks on an output path that come before any work."""

import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sparsight import io
from sparsight._core.persist.safe_write import replacing
from sparsight.io.wording import made_unique

if TYPE_CHECKING:
    import numpy as np

    from sparsight.io import ImageCollection

TABLES = (".csv", ".tsv", ".json", ".txt")
MODELS = (".npz",)
PAGES = (".html", ".htm")
FIGURES = (".png", ".svg", ".pdf")
PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif", ".pgm", ".ppm")
_WELL_KNOWN = {
    *(*TABLES, *MODELS, *PAGES, *FIGURES, *PICTURES),
    *(".npy", ".mat", ".mtx", ".h5", ".hdf5", ".h5ad", ".parquet", ".feather", ".arff", ".sav", ".dta", ".rds"),
    *(".xlsx", ".xls", ".ods", ".docx", ".pptx", ".md", ".tex", ".eps", ".xml", ".jsonl", ".heic", ".wav", ".py"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
}
_SIGNATURE = "sparsight"  # in a PNG file's standard field for the software that made it


def say(message: str) -> None:
    """One line on standard error, which keeps standard output for results."""
    line = " ".join(message.split())
    print("".join(letter if letter.isprintable() else "?" for letter in line), file=sys.stderr, flush=True)


def check_output(output: Path | None, *inputs: Path | None, formats: Sequence[str] = TABLES) -> None:
    """Refuse a file that cannot be written, that is an input, or whose extension promises another format.

    `formats` are the extensions of what the command can write there.
    """
    if output is None:
        return
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Give the name of a file to write.")
    if output.exists() and not output.is_file():  # a pipe or a device
        return
    check_not_inputs([output], inputs)
    check_extension(output, formats)
    if output.suffix.lower() in (".npy", ".npz"):
        _check_not_among_shards(output, filter(None, inputs))
    if output.exists() and not os.access(output, os.W_OK):
        raise ValueError(f"{output} is read-only. Choose another name, or make it writable.")
    folder = output.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {folder}. Create it or choose another path.")
    _try_writing_in(folder, output)


def check_extension(output: Path, formats: Sequence[str]) -> None:
    """Refuse a well-known extension of a format that is not among `formats`. Made-up ones promise nothing."""
    suffix = output.suffix.lower()
    if suffix in _WELL_KNOWN and suffix not in formats:
        *others, last = formats
        choices = f"{', '.join(others)} or {last}" if others else last
        raise ValueError(
            f"Cannot write {output.name}: this result does not come in the {suffix} format. End the name in {choices}."
        )


def check_distinct(*outputs: Path | None) -> None:
    """Refuse two outputs of one command that are the same file, under any of its names."""
    seen = set()
    for output in filter(None, outputs):
        if output.exists() and not output.is_file():  # a pipe or a device takes both
            continue
        # Letter case is ignored, since the usual file systems of Windows and macOS ignore it.
        name = _identity(output) if output.exists() else str(output.resolve()).casefold()
        if name in seen:
            raise ValueError(f"Two outputs both name {output}. Give each a file of its own.")
        seen.add(name)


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
        check_output(output, *images.paths, *other_inputs, formats=PICTURES)
        writable_format(output)
        return [output]
    if output.suffix and not output.is_dir():
        raise ValueError(f"There are {len(images):,} images, so the output must be a folder, not {output}.")
    targets = [output / f"{name}.png" for name in made_unique([path.stem for path in images.paths])]
    check_not_inputs(targets, [*images.paths, *other_inputs])
    make_output_folder(output)
    return targets


def check_replaceable(targets: Iterable[Path]) -> None:
    """Refuse to replace a user's file under a name that the command chose. Results of `write_picture` may go."""
    from PIL import Image, UnidentifiedImageError

    def is_a_result(path: Path) -> bool:
        try:
            with Image.open(path, formats=["PNG"]) as image:
                return image.info.get("Software") == _SIGNATURE
        except UnidentifiedImageError:
            return False

    for target in targets:
        if target.exists() and not is_a_result(target):
            raise ValueError(f"{target} is not an earlier result, and would be overwritten. Choose another folder.")


def write_picture(path: Path, picture: "np.ndarray") -> None:
    """Write a mask, or floats in [0, 1], as an image. A PNG file is signed, so that a later run may replace it."""
    import numpy as np
    from PIL import Image, PngImagePlugin

    if path.suffix.lower() != ".png":
        io.write_image(path, picture)
        return
    fields = PngImagePlugin.PngInfo()
    fields.add_text("Software", _SIGNATURE)
    levels = picture if picture.dtype == np.uint8 else np.rint(255 * np.clip(picture, 0.0, 1.0)).astype(np.uint8)
    with replacing(path) as file:
        Image.fromarray(levels).save(file, "PNG", pnginfo=fields)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _try_writing_in(folder: Path, output: Path) -> None:
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"0")
    except OSError as error:
        raise ValueError(f"Cannot write {output}: {error.strerror}. Choose another path.") from error
