"""PNG, JPEG and the other formats that hold one picture."""

import logging
import math
import re
import struct
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from sparsight.io.images.files import LOSSY_FORMATS, QUALITY, has_colour, obstacle_to_storing, open_image
from sparsight.io.originals.original import Appearance, FileLayer, Original, upright

# These depend on how the pixels are stored, which may change: a palette, for one, cannot hold the new colours.
_ABOUT_THE_PIXELS = (b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"bKGD", b"hIST", b"sBIT", b"iDOT")
_END_OF_PNG_HEADER = 33
# The header of a binary PGM or PPM file whose white is not 255.
_DEEP_NETPBM = re.compile(rb"P[56](?:(?:\s|#.*\n)+\d+){2}(?:\s|#.*\n)+(?!255\s)\d+\s")
_WITH_EXIF = ("PNG", "JPEG", "WEBP", "AVIF")
_KEPT_MODES = ("L", "LA", "RGB", "RGBA", "CMYK", "F", "I", "I;16", "I;16B", "I;16L")

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # it warns about every interlaced PNG file


def read_picture(path: Path) -> Original:
    with open_image(path) as image:
        if image.format != "MPO" and getattr(image, "n_frames", 1) > 1 and image.format != "HEIF":
            raise ValueError("it is an animation, whose other frames would be lost. Save them as a TIFF stack")
        if image.format == "PPM" and (header := _DEEP_NETPBM.match(content := path.read_bytes())):
            return _deep_netpbm(path, content, header.end(), (image.height, image.width, len(image.getbands())))
        chunks = None
        if image.format == "PNG":  # Pillow would read 16-bit colour at 8 bits
            content = path.read_bytes()
            image.load()  # which finds any damage
            values, chunks = imagecodecs.png_decode(content), b"".join(_metadata_chunks(content))
        elif image.format == "JPEG2000":
            values = imagecodecs.jpeg2k_decode(path.read_bytes())
        else:
            values = _pixels(image)
        n_samples, is_cmyk = values.shape[2] if values.ndim == 3 else 1, image.mode == "CMYK"
        colours = "CMYK" if is_cmyk else "RGB" if n_samples > 2 else "grey"
        layer = FileLayer(values, "YXS"[: values.ndim], colours, n_samples in (2, 4) and not is_cmyk)
        info, orientation = image.info, image.getexif().get(ExifTags.Base.Orientation, 1)
        dpi = info.get("dpi") if all(0 < float(density) < 1e6 for density in info.get("dpi", [0])) else None
        comment = info.get("comment") if isinstance(info.get("comment"), bytes) else None
        appearance = Appearance(
            info.get("icc_profile"), dpi, info.get("exif"), info.get("xmp"), comment, orientation, chunks
        )
        return Original(path, (layer,), appearance, is_lossy=image.format in (*LOSSY_FORMATS, "MPO", "WEBP", "HEIF"))


def _deep_netpbm(path: Path, content: bytes, start: int, shape: tuple[int, int, int]) -> Original:
    """Pillow would stretch its values to 8 or 16 bits."""
    stored = np.dtype(">u2" if int(content[:start].split()[-1]) > 255 else "u1")
    values = np.frombuffer(content, stored, math.prod(shape), start).reshape(shape).astype(stored.newbyteorder("="))

    def rewrite(file: BinaryIO, layers: Sequence[FileLayer]) -> None:
        file.write(content[:start] + layers[0].values.astype(stored).tobytes())

    layer = FileLayer(values[..., 0], "YX") if shape[2] == 1 else FileLayer(values, "YXS", "RGB")
    return Original(path, (layer,), suffixes=(".pgm" if shape[2] == 1 else ".ppm", ".pnm"), rewrite=rewrite)


def _pixels(image: Image.Image) -> np.ndarray:
    if image.format == "PPM" and image.mode == "I":
        return np.asarray(image).astype(np.uint16)
    if image.mode in _KEPT_MODES:
        return np.array(image)
    return np.array(image.convert(("RGB" if has_colour(image) else "L") + "A" * image.has_transparency_data))


def _metadata_chunks(png: bytes) -> Iterator[bytes]:
    at = 8
    while at + 12 <= len(png):
        length, kind = struct.unpack_from(">I4s", png, at)
        if kind == b"IEND":
            return
        if kind not in _ABOUT_THE_PIXELS:
            yield png[at : at + length + 12]
        at += length + 12


def obstacle_to_picture(layer: FileLayer, file_format: str, exactly: bool) -> str | None:
    """Why a picture format cannot hold this layer, if it cannot. With `exactly`, it must not round any value."""
    values = layer.values
    if not layer.is_picture and (layer.axes or values.ndim not in (2, 3) or values.shape[2:] not in ((), (3,))):
        return "anything but a single picture"
    if layer.colours not in ("grey", "RGB") and (layer.colours, file_format) != ("CMYK", "JPEG"):
        return f"{layer.colours} colours"
    if (
        values.ndim == 3
        and values.shape[2] - layer.has_alpha != {"grey": 1, "RGB": 3, "CMYK": 4}[layer.colours]
        and layer.axes
    ):
        return f"{values.shape[2]} channels"
    if exactly and file_format in LOSSY_FORMATS:
        return "the other pixels unchanged"
    is_colour = values.ndim == 3 and values.shape[2] > 2
    if values.dtype == np.uint16 and file_format == "PNG":
        return None
    return obstacle_to_storing(values.dtype, is_colour, layer.has_alpha, file_format, keep_colours=True)


def write_picture(file: BinaryIO, layer: FileLayer, appearance: Appearance, file_format: str) -> None:
    values = (
        layer.values if file_format in _WITH_EXIF and appearance.exif else upright(layer.values, appearance.orientation)
    )
    values = np.ascontiguousarray(values * np.uint8(255) if values.dtype == bool else values)
    metadata: dict[str, Any] = {
        name: getattr(appearance, name) for name in ("icc_profile", "dpi", "exif", "xmp", "comment")
    }
    metadata = {name: value for name, value in metadata.items() if value}
    if file_format == "PNG":
        chunks, encoded = appearance.png_chunks, bytes(imagecodecs.png_encode(values))
        if chunks is None:
            Image.new("L", (1, 1)).save(stub := BytesIO(), "PNG", **metadata)
            chunks = b"".join(_metadata_chunks(stub.getvalue()))
        file.write(encoded[:_END_OF_PNG_HEADER] + chunks + encoded[_END_OF_PNG_HEADER:])
        return
    image = Image.frombytes("CMYK", values.shape[1::-1], values) if layer.colours == "CMYK" else Image.fromarray(values)
    image.save(file, file_format, **QUALITY.get(file_format, {}), **metadata)
