"""Opening an original of any format, and writing its new values in any format that can hold them."""

import csv
import struct
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np

from sparsight._core.persist.safe_write import replacing
from sparsight.io.images.files import writable_format
from sparsight.io.originals.original import FileLayer, Original, check_size
from sparsight.io.originals.pictures import obstacle_to_picture, read_picture, write_picture
from sparsight.io.originals.tiffs import TIFF_SUFFIXES, read_tiff, write_tiff

SIGNAL_SUFFIXES = (".npy", ".wav", ".csv", ".tsv", ".txt")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# imagecodecs raises RuntimeErrors, and SciPy an UnboundLocalError for a WAV file without samples.
_DAMAGE = (
    ValueError,
    RuntimeError,
    EOFError,
    IndexError,
    KeyError,
    UnboundLocalError,
    ZeroDivisionError,
    struct.error,
    csv.Error,
    TokenError,
)


def read_original(path: Path, columns: Sequence[str] = ()) -> Original:
    """Read an image, a stack, a NumPy array, a WAV file or the signals in a CSV file's `columns`."""
    with path.open("rb") as file:
        start = file.read(12)
    try:
        if start.startswith(_TIFF_SIGNATURES):
            original = read_tiff(path)
        elif start.startswith(b"\x93NUMPY"):
            original = _read_array(path)
        elif start.startswith((b"RIFF", b"RF64")) and start.endswith(b"WAVE"):
            from sparsight.io.originals.sounds import read_sound

            original = read_sound(path)
        elif path.suffix.lower() in SIGNAL_SUFFIXES[2:]:
            from sparsight.io.originals.recordings import read_recording

            return read_recording(path, columns)
        elif path.suffix.lower() in SIGNAL_SUFFIXES:
            raise ValueError(f"it is damaged, or not a {path.suffix} file.")
        else:
            original = None
    except _DAMAGE as error:
        raise ValueError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error
    if columns:
        raise ValueError(f"--columns is for CSV files, and {path} is not one.")
    return original or read_picture(path)


def _read_array(path: Path) -> Original:
    mapped = np.load(path, mmap_mode="r")
    check_size(mapped.size)
    return Original(path, (FileLayer(np.array(mapped), ""),), suffixes=(".npy",))


def best_suffix(original: Original) -> str:
    """The extension of a format that holds all of it, exactly."""
    if original.suffixes:
        return own if (own := original.path.suffix.lower()) in original.suffixes else original.suffixes[0]
    return ".tif" if obstacle_to_picture(original.layers[0], "PNG", exactly=True) else ".png"


def check_can_hold(path: Path, original: Original, exactly: bool) -> None:
    """Refuse a format that would lose any of the original's values; with `exactly`, also one that would round them."""
    suffix, layer = path.suffix.lower(), original.layers[0]
    if suffix in original.suffixes:
        return
    if len(original.layers) > 1:
        obstacle = f"its {len(original.layers):,} parts"
    elif suffix == ".npy":
        obstacle = None
    elif suffix in SIGNAL_SUFFIXES or layer.axes == "TS" or layer.values.ndim < 2:
        obstacle = "this kind of data"
    elif suffix in TIFF_SUFFIXES:
        obstacle = None
    else:
        obstacle = obstacle_to_picture(layer, writable_format(path), exactly)
    if obstacle:
        raise ValueError(
            f"The {suffix} format cannot hold {obstacle}, as {original.path} needs ({original.describe()}). "
            f"End the name in {best_suffix(original)}."
        )


def write_like(path: Path, original: Original, layers: Sequence[FileLayer]) -> None:
    """Write the original's changed layers, with as much of its metadata as the format of `path` holds."""
    check_can_hold(path, original, exactly=False)
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if original.rewrite is not None and suffix in original.suffixes:
            original.rewrite(file, layers)
        elif suffix == ".npy":
            np.save(file, layers[0].values)
        elif suffix in TIFF_SUFFIXES:
            write_tiff(file, layers[0], original.appearance)
        else:
            write_picture(file, layers[0], original.appearance, writable_format(path))
