"""TIFF files: stacks, any type of number, and the metadata of ImageJ, OME and GeoTIFF."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from sparsight.io.originals.original import Appearance, FileLayer, Original, check_size, upright

TIFF_SUFFIXES = (".tif", ".tiff", ".btf")
_ORIENTATION, _XMP, _ICC_PROFILE, _NO_DATA = 274, 700, 34675, 42113
# Tags that describe the picture. Others describe its storage, or may point to places in the old file.
_KEPT_TAGS = (
    *(269, 271, 272, _ORIENTATION, 285, 286, 287, 297, 306, 315, 316, 318, 319, _XMP, 33432, 33723, _ICC_PROFILE),
    *(33550, 33922, 34264, 34735, 34736, 34737, 42112, _NO_DATA),  # GeoTIFF and GDAL
    *(50838, 50839),  # ImageJ
)
_DESCRIBED_KINDS = ("imagej", "ome", "shaped")  # their description says what the axes are
_PLAIN_KINDS = ("generic", "uniform")
_COLOURS = {PHOTOMETRIC.MINISBLACK: "grey", PHOTOMETRIC.RGB: "RGB", PHOTOMETRIC.SEPARATED: "CMYK"}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_DPI_PER_UNIT = {tifffile.RESUNIT.INCH: 1.0, tifffile.RESUNIT.CENTIMETER: 2.54}
_STEEPEST_RAMP = 0.1  # of white, from one index to the next
_LARGEST_CLASSIC = 2**32 - 2**25


@dataclass(frozen=True)
class _Write:
    """One call of `TiffWriter.write`: a whole layer, or one `page` of it."""

    position: int
    layer: int
    page: int | None
    options: dict[str, Any]


def read_tiff(path: Path) -> Original:
    with tifffile.TiffFile(path) as tiff:
        series = [one for one in tiff.series if not one.keyframe.is_reduced] or tiff.series
        if not series:
            raise ValueError("it holds no picture.")
        check_size(sum(math.prod(one.shape) for one in series))
        layers, writes = [], []
        for number, one in enumerate(series):
            if one.is_multifile:
                raise ValueError("its pages lie in several files. Save them as one.")
            layer, changed = _layer(one)
            layers.append(layer)
            writes += _writes(one, number, changed)
        note = "thumbnails are left out" if len(series) < len(tiff.series) or series[0].is_pyramidal else ""
        rewrite = partial(_rewrite, sorted(writes, key=lambda write: write.position), tiff.byteorder)
        return Original(path, tuple(layers), _appearance(series[0].keyframe), TIFF_SUFFIXES, rewrite, note=note)


def _layer(series: Any) -> tuple[FileLayer, dict[str, Any]]:
    """The layer, and those of its page's options that no longer hold for it."""
    page, values, axes = series.keyframe, series.asarray(), series.axes
    photometric, changed = page.photometric, {}
    if photometric == PHOTOMETRIC.PALETTE and series.kind in _PLAIN_KINDS and not _is_ramp(page.colormap, values):
        each = zip(series.pages, values.reshape(-1, *page.shape), strict=True)
        coloured = [(own.aspage().colormap.T >> 8).astype(np.uint8).take(indices, axis=0) for own, indices in each]
        values, axes, photometric = np.reshape(coloured, (*values.shape, 3)), axes + "S", PHOTOMETRIC.RGB
        changed = {"photometric": photometric, "colormap": None}
    elif photometric == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        photometric = PHOTOMETRIC.RGB  # which the decoder gives
        changed = {"photometric": photometric}
    colours = _COLOURS.get(photometric, getattr(photometric, "name", "unknown").lower())
    has_alpha = bool(page.extrasamples) and page.extrasamples[-1] in _ALPHAS and "S" in axes
    return FileLayer(values, axes, colours, has_alpha, page.nodata if _NO_DATA in page.tags else None), changed


def _is_ramp(colormap: np.ndarray, indices: np.ndarray) -> bool:
    """Whether a palette only colours measurements, as a microscope's does, so that its indices are the data."""
    steps = np.abs(np.diff(colormap[:, int(indices.min()) : int(indices.max()) + 1].astype(float)))
    return bool(steps.size and steps.max() < _STEEPEST_RAMP * colormap.max())


def _writes(series: Any, number: int, changed: dict[str, Any]) -> list[_Write]:
    first = series.keyframe
    if series.kind in _PLAIN_KINDS:
        pages = [page.aspage() for page in series.pages]
        return [
            _Write(page.index, number, at if len(pages) > 1 else None, _options(page) | changed)
            for at, page in enumerate(pages)
        ]
    # ImageJ reads a stack only if it is not compressed. A maker's own metadata cannot be written, but its axes can.
    options = _options(first) | changed | ({"compression": None} if series.kind == "imagej" else {})
    if series.kind not in _DESCRIBED_KINDS:
        options |= {"metadata": {"axes": series.axes}}
    return [_Write(number, number, None, options)]


def _options(page: Any) -> dict[str, Any]:
    tags, has_samples = page.tags, page.samplesperpixel > 1
    options = {
        "photometric": page.photometric,
        "planarconfig": PLANARCONFIG(page.planarconfig) if has_samples else None,
        "extrasamples": page.extrasamples or None,
        "colormap": page.colormap if page.dtype in (np.uint8, np.uint16) and page.bitspersample >= 8 else None,
        "description": page.description.encode() or None,
        "software": page.software.encode() or False,
        "compression": None if page.compression == COMPRESSION.NONE else "zlib",
        "extratags": [tags[code].astuple() for code in _KEPT_TAGS if code in tags],
        "metadata": None,
    }
    if page.photometric == PHOTOMETRIC.PALETTE and options["colormap"] is None:
        options["photometric"] = PHOTOMETRIC.MINISBLACK
    resolution = tuple(tags.valueof(name) for name in ("XResolution", "YResolution"))
    if all(fraction and fraction[1] for fraction in resolution):
        options |= {"resolution": resolution, "resolutionunit": page.resolutionunit}
    return options


def _appearance(page: Any) -> Appearance:
    has_dpi = "XResolution" in page.tags and page.resolutionunit in _DPI_PER_UNIT
    across, down = np.multiply(page.resolution, _DPI_PER_UNIT[page.resolutionunit]).tolist() if has_dpi else (0, 0)
    dpi, xmp = (across, down) if across and down else None, page.tags.valueof(_XMP)
    orientation = int(page.tags.valueof(_ORIENTATION, 1))
    return Appearance(page.iccprofile, dpi, xmp=xmp if isinstance(xmp, bytes) else None, orientation=orientation)


def _rewrite(writes: list[_Write], byteorder: Any, file: BinaryIO, layers: Sequence[FileLayer]) -> None:
    is_big = sum(layer.values.nbytes for layer in layers) > _LARGEST_CLASSIC
    with tifffile.TiffWriter(file, byteorder=byteorder, bigtiff=is_big, ome=False) as writer:
        for write in writes:
            values = layers[write.layer].values
            writer.write(values if write.page is None else values[write.page], **write.options)


def write_tiff(file: BinaryIO, layer: FileLayer, appearance: Appearance) -> None:
    """A layer that comes from another format."""
    is_colour = layer.colours != "grey" or (not layer.axes and layer.values.ndim > 2 and layer.values.shape[-1] == 3)
    tifffile.imwrite(
        file,
        upright(layer.values, appearance.orientation),
        photometric="separated" if layer.colours == "CMYK" else "rgb" if is_colour else "minisblack",
        planarconfig="contig" if is_colour or layer.has_alpha else None,
        extrasamples=[EXTRASAMPLE.UNASSALPHA] if layer.has_alpha else None,
        resolution=appearance.dpi,
        resolutionunit="inch" if appearance.dpi else None,
        iccprofile=appearance.icc_profile,
        ome=False,
    )
