"""One image file as an array of floats in [0, 1], and back."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from sparsight._core.persist.safe_write import PathLike, replacing
from sparsight.io.limits import MAX_PIXELS

# Pillow knows more formats, but some of those start other programs or claim files that are not images.
_FORMATS = ("PNG", "JPEG", "TIFF", "PPM", "BMP", "GIF", "WEBP", "AVIF", "JPEG2000", "HEIF")
_MODES = {
    **dict.fromkeys(("grey", "gray", "l"), "L"),
    **dict.fromkeys(("colour", "color", "rgb"), "RGB"),
    **dict.fromkeys(("alpha", "rgba"), "RGBA"),
    "auto": "auto",
}
QUALITY: dict[str, dict[str, int]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"lossless": True, "exact": True},
    "AVIF": {"quality": 95},
}
LOSSY_FORMATS = ("JPEG", "AVIF", "HEIF")
_WITH_16_BITS = ("PNG", "TIFF", "PPM", "JPEG2000")
_WITH_ALPHA = ("PNG", "TIFF", "WEBP", "AVIF", "JPEG2000", "HEIF")
_SUBFILE_TYPE, _SIGNED = 254, (2,)
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError, IndexError, OverflowError, struct.error)


class NotAnImageError(ValueError):
    """The file is in no image format that we read, as opposed to being a damaged image."""


def read_image(path: PathLike, mode: str = "grey", *, page: int = 0, max_side: int | None = None) -> np.ndarray:
    """Read an image for a model: as floats in [0, 1], turned upright.

    Parameters
    ----------
    path : str or path-like
        A PNG, JPEG, TIFF, BMP, GIF, WebP, AVIF, JPEG 2000, PGM or HEIC file.
    mode : {"grey", "colour", "auto", "alpha"}, default="grey"
        The channels of the result. "auto" is grey or colour, as the file is. Except with "alpha", transparent parts
        are black.
    page : int, default=0
        The page of a TIFF file.
    max_side : int, optional
        Shrink larger images to this, which is far faster than reading them whole.

    Returns
    -------
    ndarray of shape (height, width), (height, width, 3) or (height, width, 4)
        float32. Whole numbers are scaled by their depth; floats only as far as the whole file needs to fit.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import io
    >>> io.write_image("dots.png", np.array([[0, 255]], np.uint8))
    >>> io.read_image("dots.png").tolist()
    [[0.0, 1.0]]
    """
    if mode.lower() not in _MODES:
        raise ValueError(f"mode must be 'grey', 'colour', 'auto' or 'alpha', not {mode!r}.")
    with open_image(path, page) as image:
        wanted = _MODES[mode.lower()]
        if wanted == "auto":
            wanted = "RGB" if has_colour(image) else "L"
        if max_side is not None:
            image.draft(None, _shrunk_size(image.size, max_side))
        if _is_deep(image):
            return _deep_pixels(image, Path(path), wanted, max_side)
        return _byte_pixels(image, wanted, max_side)


def write_image(path: PathLike, image: np.ndarray) -> None:
    """Write an image in the format of the extension.

    Parameters
    ----------
    path : str or path-like
        The file. An existing one is replaced only once the new one is complete.
    image : ndarray of shape (height, width), (height, width, 3) or (height, width, 4)
        Floats in [0, 1], which are written with 8 bits; uint8; bool; or uint16 if it is grey.

    Raises
    ------
    ValueError
        If the format cannot hold 16 bits, or transparency, and the image has them.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import io
    >>> io.write_image("counts.tif", np.array([[400, 1235]], np.uint16))
    >>> (65535 * io.read_image("counts.tif")).round().tolist()
    [[400.0, 1235.0]]
    """
    file_format = writable_format(path)
    pixels = np.asarray(image)
    if pixels.size == 0 or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))):
        raise ValueError(f"An image has the shape (h, w), (h, w, 3) or (h, w, 4), not {pixels.shape}.")
    if pixels.dtype.kind in "fb":
        if not np.isfinite(pixels).all():
            raise ValueError("An image to write must not hold NaN or infinity.")
        pixels = np.rint(np.clip(pixels, 0, 1) * 255.0).astype(np.uint8)
    elif pixels.dtype != np.uint8 and (pixels.dtype != np.uint16 or pixels.ndim != 2):
        raise ValueError(f"Pixels must be floats in [0, 1], uint8, bool, or uint16 if grey, not {pixels.dtype}.")
    has_alpha = pixels.shape[2:] == (4,) and bool((pixels[..., 3] < 255).any())
    if obstacle := obstacle_to_storing(pixels.dtype, pixels.ndim == 3, has_alpha, file_format):
        raise ValueError(f"The format of {path} cannot hold {obstacle}. End the name in .png or .tif.")
    if pixels.ndim == 3 and file_format not in _WITH_ALPHA:
        pixels = pixels[..., :3]
    with replacing(path) as file:
        Image.fromarray(pixels).save(file, file_format, **QUALITY.get(file_format, {}))


def obstacle_to_storing(
    dtype: np.dtype, is_colour: bool, has_alpha: bool, file_format: str, keep_colours: bool = False
) -> str | None:
    """What Pillow would lose of such pixels in this format, if anything."""
    is_deep_grey = dtype == np.uint16 and not (is_colour or has_alpha) and file_format in _WITH_16_BITS
    if dtype not in (np.uint8, np.bool_) and not is_deep_grey:
        return f"{dtype.name} values"
    if has_alpha and file_format not in _WITH_ALPHA:
        return "transparency"
    return "all of a picture's colours" if keep_colours and is_colour and file_format == "GIF" else None


def writable_format(path: PathLike) -> str:
    """The name of the image format that the extension of `path` stands for."""
    file_format = Image.registered_extensions().get(Path(path).suffix.lower(), "")
    if file_format not in _FORMATS or file_format not in Image.SAVE:
        raise ValueError(f"Cannot tell which image format to write to {path}. End the name in .png, .jpg or .tif.")
    return file_format


def has_image_extension(path: Path) -> bool:
    suffix = path.suffix.lower()
    return Image.registered_extensions().get(suffix) in _FORMATS or suffix in (".heic", ".heif")


def has_colour(image: Image.Image) -> bool:
    if image.mode in ("P", "PA") and image.palette is not None:
        colours = np.reshape(image.getpalette("RGB") or [], (-1, 3))
        return bool((colours != colours[:, :1]).any())
    return Image.getmodebase(image.mode) != "L"


def picture_pages(image: Image.Image) -> list[int]:
    """The numbers of the pages that are pictures. It leaves `image` on any page.

    A TIFF's thumbnails are not, nor are other formats' further frames, which are animation, thumbnails or depth maps.
    """
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return [0]
    pages = []
    for page in range(image.n_frames):
        image.seek(page)
        pages += [] if image.tag_v2.get(_SUBFILE_TYPE, 0) & 1 else [page]
    return pages or [0]


@contextmanager
def open_image(path: PathLike, page: int = 0) -> Iterator[Image.Image]:
    """Open an image without decoding it. Damage that shows inside the block becomes a ValueError naming the file."""
    too_large = f"it has more than the limit of {MAX_PIXELS:,} pixels. Scale it down first"
    with Path(path).open("rb") as file:
        is_heic = file.peek(12)[4:11] in (b"ftyphei", b"ftypmif", b"ftyphev")
        complaint: type[ValueError] = NotAnImageError  # text may start like an image: "BMW", "P1"
        try:
            with Image.open(file, formats=_known_formats(is_heic)) as image:
                complaint = ValueError
                if page:
                    image.seek(page)
                if image.width * image.height > MAX_PIXELS:
                    raise ValueError(too_large)
                yield image
        except UnidentifiedImageError as error:
            if is_heic and "HEIF" not in Image.OPEN:
                raise ValueError(f"{path} is a HEIC image. Install the heic extra, or pillow-heif.") from error
            raise NotAnImageError(
                f"Cannot read {path}: it is damaged, or not a PNG, JPEG, TIFF, BMP, GIF, WebP or PGM image."
            ) from error
        except Image.DecompressionBombError as error:
            raise ValueError(f"Cannot read the image {path}: {too_large}.") from error
        except _DAMAGE as error:
            raise complaint(f"Cannot read the image {path}: {error}.") from error


@cache
def _known_formats(with_heic: bool) -> tuple[str, ...]:
    Image.init()
    if with_heic:
        with suppress(ImportError):
            from pillow_heif import register_heif_opener

            register_heif_opener()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _shrunk_size(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    scale = 1.0 if max_side is None else min(1.0, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _shrink(image: Image.Image, max_side: int | None) -> Image.Image:
    size = _shrunk_size(image.size, max_side)
    return image if size == image.size else image.resize(size, Image.Resampling.HAMMING, reducing_gap=3.0)


def _byte_pixels(image: Image.Image, wanted: str, max_side: int | None) -> np.ndarray:
    _rescale_transparent_colour(image)
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if wanted != "RGBA":
            image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
    elif image.mode == "LAB":
        image = image.convert("RGB")
    return np.divide(np.asarray(_shrink(image.convert(wanted), max_side)), 255, dtype=np.float32)


def _rescale_transparent_colour(image: Image.Image) -> None:
    """Pillow brings a PNG's samples to 8 bits, but leaves its transparent colour at the file's depth."""
    key, tiles = image.info.get("transparency"), getattr(image, "tile", None)
    if image.format != "PNG" or key is None or not tiles:
        return
    stored_as = tiles[0].args
    if stored_as == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in key)
    elif stored_as in ("L;2", "L;4"):
        levels = 2 ** int(stored_as[-1]) - 1
        image.info["transparency"] = (key & levels) * 255 // levels


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F")) or _has_signed_bytes(image)


def _has_signed_bytes(image: Image.Image) -> bool:
    """Pillow reads those as unsigned."""
    return image.mode == "L" and getattr(image, "tag_v2", {}).get(TiffImagePlugin.SAMPLEFORMAT) == _SIGNED


def _samples(image: Image.Image, is_signed_byte: bool) -> np.ndarray:
    return (np.asarray(image).view(np.int8) if is_signed_byte else np.asarray(image)).astype(np.float32)


@lru_cache(maxsize=16)
def _range_of_stack(path: Path, _modified: int, _size: int) -> tuple[float, float]:
    """The least and the greatest value on all deep pages of a file, which share one scale."""
    low, high = 0.0, 0.0
    with open_image(path) as image:
        for page in picture_pages(image):
            image.seek(page)
            if _is_deep(image):
                samples = _samples(image, _has_signed_bytes(image))
                finite = samples[np.isfinite(samples)]
                low, high = float(finite.min(initial=low)), float(finite.max(initial=high))
    return low, high


def _deep_pixels(image: Image.Image, path: Path, wanted: str, max_side: int | None) -> np.ndarray:
    """Grey images that are signed or have more than 8 bits, which Pillow's own conversion would clip."""
    tags = getattr(image, "tag_v2", {})
    bits = tags.get(TiffImagePlugin.BITSPERSAMPLE, (32 if image.mode == "F" else 16,))[0]
    white_is_zero = tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0
    is_signed_byte, is_stack = _has_signed_bytes(image), getattr(image, "is_animated", False)
    ImageOps.exif_transpose(image, in_place=True)
    samples = _samples(image, is_signed_byte)
    if not np.isfinite(samples).all():
        raise ValueError("it holds NaN or infinity")
    # Floats and 32-bit integers have no natural white, so they are scaled only as far as is needed to fit.
    low, high = samples.min(), samples.max()
    if is_stack and not image.mode.startswith("I;16"):
        low, high = _range_of_stack(path.resolve(), (status := path.stat()).st_mtime_ns, status.st_size)
    black, white = min(0.0, low), max(1.0, high) if bits > 16 else 2.0**bits - 1
    grey = (samples - black) / (white - black)
    opacity = np.asarray(samples != image.info.get("transparency", np.nan), dtype=np.float32)
    planes = [1 - grey if white_is_zero else grey, opacity]
    grey, opacity = (np.asarray(_shrink(Image.fromarray(plane), max_side)).clip(0, 1) for plane in planes)
    if wanted == "RGBA":
        return np.dstack([grey, grey, grey, opacity])
    return grey * opacity if wanted == "L" else np.dstack([grey * opacity] * 3)
