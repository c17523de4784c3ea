"""Many image files as one lazy sequence, with labels from folders, file names or a list."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags

from sparsight._core.persist.safe_write import PathLike
from sparsight.io.folders import files_under
from sparsight.io.images.files import (
    NotAnImageError,
    has_colour,
    has_image_extension,
    open_image,
    picture_pages,
    read_image,
)
from sparsight.io.wording import count, some_of

_LIST_EXTENSIONS = (".csv", ".tsv", ".txt", ".xlsx")
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_WORDS_FOR_A_PICTURE = {"image", "photo", "pic", "picture", "frame", "view", "shot", "scan", "capture", "sample"}
_NEARLY_BLACK = 0.2


@dataclass(frozen=True)
class ImageFile:
    """One picture, as far as its file's header tells."""

    path: Path
    page: int | None  # None unless the file has several pages
    shape: tuple[int, int]  # height and width, upright and at full size
    colour: bool
    alpha: bool
    label: str | None = None

    @property
    def name(self) -> str:
        return str(self.path) if self.page is None else f"{self.path}#{self.page + 1}"


@dataclass(frozen=True)
class ImageCollection(Sequence[Any]):
    """Images that are decoded each time they are asked for, so that only one is in memory at a time.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight.io import read_images, write_image
    >>> write_image("cup.png", np.zeros((6, 8)))
    >>> read_images("cup.png").describe()
    '1 grey image of 8x6'
    """

    files: Sequence[ImageFile]
    mode: str = "grey"
    max_side: int | None = None
    skipped: Sequence[Path] = ()

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        """An image for an integer; a smaller collection for a slice, a list of indices or a mask."""
        if isinstance(index, int | np.integer):
            return self._read(self.files[int(index)])
        return replace(self, files=[self.files[at] for at in np.arange(len(self))[index]])

    def __iter__(self) -> Iterator[Any]:
        return map(self._read, self.files)

    def _read(self, file: ImageFile) -> np.ndarray | None:
        pixels = read_image(file.path, self.mode, page=file.page or 0, max_side=self.max_side)
        if not file.alpha or pixels.shape[2:] == (4,):
            return pixels
        # Transparency is read as black, unless the shape itself is black and would vanish.
        layers = read_image(file.path, "alpha", page=file.page or 0, max_side=self.max_side)
        shown, clear = layers[layers[..., 3] >= 0.5, :3], 1 - layers[..., 3]
        if not len(shown) or np.median(shown.max(axis=1)) > _NEARLY_BLACK:
            return pixels
        return np.minimum(pixels + (clear if pixels.ndim == 2 else clear[..., None]), 1)

    @property
    def paths(self) -> list[Path]:
        """Each image's file."""
        return [file.path for file in self.files]

    @property
    def names(self) -> list[str]:
        """The paths as text, with `#2` and so on after the pages of a multi-page file."""
        return [file.name for file in self.files]

    @property
    def labels(self) -> np.ndarray | None:
        """Each image's label. None unless they were read with `labelled=True`."""
        labels = [file.label for file in self.files]
        return None if None in labels else np.array(labels)

    @property
    def masks(self) -> "ImageCollection | None":
        """For each image its opaque pixels, or None if it has no transparent ones. None if no file has alpha."""
        return _AlphaMasks(self.files, "alpha", self.max_side) if any(file.alpha for file in self.files) else None

    def describe(self) -> str:
        """What was understood, in one line."""
        shapes = sorted({file.shape for file in self.files}, key=lambda shape: shape[0] * shape[1])
        sizes = [f"{width}x{height}" for height, width in shapes]
        parts = [
            count(len(self), "grey image" if self.mode == "grey" else "colour image")
            + (f" of {sizes[0]}" if len(sizes) == 1 else f" from {sizes[0]} to {sizes[-1]}")
        ]
        if (labels := self.labels) is not None:
            classes = list(dict.fromkeys(labels.tolist()))
            parts.append(f"{count(len(classes), 'class', 'classes')} ({some_of(classes)})")
        if with_alpha := sum(file.alpha for file in self.files):
            parts.append(f"{with_alpha:,} with an alpha channel")
        if self.skipped:
            parts.append(f"skipped {some_of([path.name for path in self.skipped])}")
        return "; ".join(parts)


class _AlphaMasks(ImageCollection):
    def _read(self, file: ImageFile) -> np.ndarray | None:
        pixels = super()._read(file) if file.alpha else None
        if pixels is None:
            return None
        opaque = pixels[..., 3] >= 0.5
        return None if opaque.all() else opaque  # screenshots often have an alpha channel that marks nothing


def read_images(
    paths: PathLike | Sequence[PathLike], mode: str = "auto", *, labelled: bool = False, max_side: int | None = None
) -> ImageCollection:
    """Collect the images in files, in folders at any depth, and in CSV lists of paths and labels.

    Parameters
    ----------
    paths : path-like or list of path-like
        Image files, folders, and CSV or Excel lists.
    mode : {"auto", "grey", "colour", "alpha"}, default="auto"
        With "auto", all are read in colour if any has colour. Except with "alpha", transparent parts are black, or
        white around a shape that is itself nearly black.
    labelled : bool, default=False
        Give each image a label: its folder's name where there is a folder for each class, and otherwise the start of
        its own name (`obj10__3.png`, `cat_07.jpg`).
    max_side : int, optional
        Shrink larger images to this many pixels along their longer side.

    Returns
    -------
    ImageCollection
        A sequence of floats in [0, 1], with `labels`, `masks` and `names`. An image is read when it is asked for.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight.io import read_images, write_image
    >>> write_image("cup__1.png", np.zeros((6, 8)))
    >>> images = read_images("cup__1.png", labelled=True)
    >>> images[0].shape, images.labels.tolist()
    ((6, 8), ['cup'])
    """
    sources = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    files: list[ImageFile] = []
    skipped: list[Path] = []
    for source in sources:
        if source.is_dir():
            found = _scan_folder(source, skipped)
            files += _label_folder(source, found, skipped) if labelled else found
        elif source.suffix.lower() in _LIST_EXTENSIONS:
            files += _read_list(source, labelled)
        else:
            label = _class_in_name(source) or source.resolve().parent.name
            files += _pages(source, label if labelled else None)
    if not files:
        raise ValueError("No images were given. Name image files, a folder of them, or a CSV of paths and labels.")
    if mode == "auto":
        mode = "colour" if any(file.colour for file in files) else "grey"
    return ImageCollection(files, mode, max_side, skipped)


def _pages(path: Path, label: str | None = None) -> list[ImageFile]:
    with open_image(path) as image:
        numbers, pages = picture_pages(image), []
        for page in numbers:
            if image.format == "TIFF":
                image.seek(page)
            # Without EXIF in the header there is nothing to turn, and asking for it would decode a whole PNG.
            turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            shape = image.size if turned else image.size[::-1]
            number = page if numbers != [0] else None
            pages.append(ImageFile(path, number, shape, has_colour(image), image.has_transparency_data, label))
        return pages


def _scan_folder(folder: Path, skipped: list[Path]) -> list[ImageFile]:
    files = []
    for path in files_under(folder):
        try:
            files += _pages(path)
        except NotAnImageError:
            if has_image_extension(path):
                raise
            skipped.append(path)
    if not files:
        raise ValueError(f"There are no images in {folder}. Name a folder of PNG, JPEG, TIFF or similar files.")
    return files


def _label_folder(folder: Path, files: list[ImageFile], skipped: list[Path]) -> list[ImageFile]:
    top = Path(os.path.commonpath([file.path.parent for file in files]))  # past the wrappers that unzipping leaves
    loose = [file for file in files if file.path.parent == top]
    if len(loose) == len(files):
        names = _classes_from_names(top, [file.path for file in files])
        return [replace(file, label=name) for file, name in zip(files, names, strict=True)]
    filed = [replace(file, label=file.path.relative_to(top).parts[0]) for file in files if file.path.parent != top]
    classes = sorted({str(file.label) for file in filed})
    if len(loose) >= len(filed) or len(classes) == 1:
        raise ValueError(
            f"{folder} has images both loose ({loose[0].path.name}) and in folders ({some_of(classes)}), so their "
            "classes are unclear. Put each class in a folder of its own, or list paths and labels in a CSV."
        )
    if {name.lower() for name in classes} <= _SPLITS:
        raise ValueError(f"The folders in {folder} are splits ({some_of(classes)}), not classes. Name one of them.")
    skipped += [file.path for file in loose]
    return filed


def _classes_from_names(folder: Path, paths: list[Path]) -> list[str]:
    """A final number usually counts the pictures of one class, but may be part of a name: `route66`, `person2`."""
    names, own = [_class_in_name(path) for path in paths], folder.resolve().name
    if not all(names):  # camera names, such as IMG_0042
        return [own] * len(paths)
    stems: dict[str, set[str]] = {}
    for name, path in zip(names, paths, strict=True):
        stems.setdefault(name, set()).add(path.stem)
    if all("__" in path.name or not has_image_extension(path) for path in paths):
        return names
    if len(stems) == 1:
        name, folder_name = names[0].casefold(), own.casefold()
        if len(stems[names[0]]) == 1 or name in _WORDS_FOR_A_PICTURE or name in folder_name or folder_name in name:
            return [own] * len(paths)
        raise ValueError(
            f"In {folder}, {some_of(sorted(stems[names[0]]))} could be pictures of one object, or one picture each of "
            f"several. For one, name the folder {names[0]}. For several, give each a folder of its own, or end its "
            f"name in two underscores and a number: {paths[0].stem}__1{paths[0].suffix}."
        )
    # Beside pictures that have no number, each of its own class, a number that is joined to a word belongs to it.
    if any(own_stems == {name} for name, own_stems in stems.items()):
        return [
            path.stem
            if name not in stems[name] and re.fullmatch(r".*[^\W\d_]\d+", path.stem) and "__" not in path.stem
            else name
            for name, path in zip(names, paths, strict=True)
        ]
    return names


def _class_in_name(path: Path) -> str:
    """`obj10__3.png` → obj10, `cat (2).jpg` → cat, `subject01.happy` → subject01, `0042.png` → nothing."""
    stem = path.stem if has_image_extension(path) else path.name
    if "__" in stem:
        return stem.partition("__")[0]
    if not has_image_extension(path) and "." in stem:
        return stem.partition(".")[0]
    name = re.sub(r"[ _.-]*\(?\d+\)?$", "", stem)
    return "" if re.match(r"(?i)(img|dsc[nf]?|pxl|screenshot)(\W|_|$)", name) else name


def _read_list(path: Path, labelled: bool) -> list[ImageFile]:
    from sparsight.io.images.lists import read_image_list

    files = []
    for image_path, label in read_image_list(path, labelled):
        if not image_path.is_file():
            raise FileNotFoundError(errno.ENOENT, f"No such image (it is listed in {path})", str(image_path))
        files += _pages(image_path, label)
    return files
