"""Dictionaries of patches, and the codes of whole images, long signals and volumes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight._core.progress import collect, task
from sparsight.coding.atoms import prepare
from sparsight.coding.codes import Codes, chunk_rows, stack
from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.encoding import encode_block
from sparsight.coding.layout import ChannelAxis, Layout, as_values, describe_channels
from sparsight.coding.patch_learning import (
    DEFAULT_SIDES,
    fitted_to,
    most_patches,
    patch_shape_of,
    unfitted_for,
    worth_learning,
)
from sparsight.coding.patches import Canvas, PatchShape, extremes
from sparsight.coding.restoration.noise import fit_noise, noise_energy

_FEWEST_FROM_EACH = 16  # patches; from more images than that allows, some are chosen
_NOISE_PATCHES = 2000


@dataclass(frozen=True)
class ImageCodes:
    """An image, a long signal or a volume as one row for each patch, in reading order. `encode` makes it.

    Attributes
    ----------
    codes : scipy.sparse.csr_array of shape (n_patches, n_components)
        Each patch's code.
    means : ndarray of shape (n_patches, channels)
        What was taken out of each patch before coding.
    corners : ndarray of shape (n_patches, n_dimensions)
        Where each patch starts: for an image, its top and left.
    image_shape : tuple of int
        The shape of what was coded.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import coding
    >>> image = np.random.default_rng(0).random((16, 24))
    >>> coding.encode(image, coding.learn([image], n_components=16, max_iter=1)).corners[-1].tolist()
    [8, 16]
    """

    codes: sparse.csr_array
    means: np.ndarray
    corners: np.ndarray
    image_shape: tuple[int, ...]


def learn(
    images: Sequence[Any] | np.ndarray,
    patch_size: int | tuple[int, ...] | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    **settings: Any,
) -> SparseDictionary:
    """Learn a dictionary from the patches of images, long signals or volumes, which may be noisy and have gaps.

    At most 100,000 patches are drawn, and those that hold only noise are left out. Each loses its mean in each channel.

    Parameters
    ----------
    images : list of array-like, or ndarray
        Data of one kind but of any sizes, read one at a time; or an array whose first axis runs over them. uint8 and
        uint16 are scaled to [0, 1]. Values that are NaN or masked are missing.
    patch_size : int or tuple of int, optional
        The side of a patch, or each of its sides. By default 32 for signals, 8 for images and 4 for volumes.
    channel_axis : int, None or "auto", default="auto"
        The axis of channels in each of `images`, as for `denoise`.
    **settings
        Parameters of `SparseDictionary`. By default there are four atoms for each pixel of a patch, at most 512, and
        ¾ √(values in a patch) of them in a code: 256 and 6 for grey images.

    Returns
    -------
    SparseDictionary
        Fitted, with a `patch_shape_`.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import coding
    >>> stripes = np.sin(np.add.outer(np.arange(40), np.arange(40)) / 2)
    >>> coding.learn([stripes], n_components=16, max_iter=1).patch_shape_
    (8, 8, 1)
    """
    is_one = isinstance(images, np.ndarray) and (images.ndim < 3 or (images.ndim == 3 and images.shape[2] == 3))
    require(not is_one, "`learn` takes a list of images or signals. Pass a single one as [image].")
    require(len(images) > 0, "There are no images to learn from.")
    shape = _shape_for(as_values(images[0]).shape, patch_size, channel_axis)
    unfitted = unfitted_for(shape, **settings)
    patches, noise = _training_patches(images, shape, channel_axis)
    return fitted_to(patches, shape, unfitted, noise)


def _shape_for(first: tuple[int, ...], patch_size: Any, channel_axis: ChannelAxis) -> PatchShape:
    if isinstance(channel_axis, str) and len(first) == 2 and np.size(patch_size) == 2:
        channel_axis = None  # an image, however thin
    layout = Layout.of(first, channel_axis)
    n_dimensions = min(len(first) - (layout.channel_axis is not None), 3)
    sides = np.ravel(DEFAULT_SIDES[n_dimensions] if patch_size is None else patch_size)
    require(
        1 <= len(sides) <= n_dimensions and sides.dtype.kind in "iu" and sides.min() > 0,
        f"patch_size is a side, or up to {n_dimensions} sides for this data, not {patch_size}.",
    )
    return PatchShape(tuple(sides.tolist()) * (n_dimensions if len(sides) == 1 else 1), layout.channels)


def _pages(image: Any, shape: PatchShape, channel_axis: ChannelAxis) -> np.ndarray:
    """A user's data as float32 (pages, *size, channels), for these patches."""
    values, dtype = as_values(image), getattr(image, "dtype", None)
    if dtype in (np.uint8, np.uint16):
        values = np.divide(values, np.iinfo(dtype).max, dtype=np.float32)
    layout = Layout.of(values.shape, channel_axis, shape)
    found, wanted = (describe_channels(n, len(shape.sides)) for n in (layout.channels, shape.channels))
    require(found == wanted, f"The image is {found}, but the dictionary is {wanted}. Convert it, or learn another.")
    return layout.pages(values).astype(np.float32, copy=False)


def _training_patches(
    images: Sequence[Any] | np.ndarray, shape: PatchShape, channel_axis: ChannelAxis
) -> tuple[np.ndarray, float]:
    """Patches from each image that are worth learning, and the least noise energy."""
    random = np.random.default_rng(0)  # fixed, so that a checkpoint finds its data again
    chosen = np.sort(random.permutation(len(images))[: most_patches(shape) // _FEWEST_FROM_EACH])
    drawn, least_noise = [], math.inf
    with task("Reading patches", len(chosen)) as advance:
        for index in chosen:
            pages = _pages(images[int(index)], shape, channel_axis)
            require(np.isfinite(pages).any(), f"Every pixel of image {index + 1} is missing. Mark only the damage.")
            count = math.ceil(most_patches(shape) / len(chosen) / len(pages))
            patches = np.vstack([shape.cut(shape.pad(p), shape.sample(p.shape[:-1], count, random))[0] for p in pages])
            if np.less(*extremes(pages)).any():
                noise = float(np.mean(fit_noise(pages, _NOISE_PATCHES).deviation ** 2)) * noise_energy(shape.n_features)
                least_noise = min(least_noise, noise)
                drawn.append(worth_learning(patches, noise))
            advance(1)
    require(drawn, "The input is blank: it has one value throughout, so there is nothing to learn from.")
    return np.vstack(drawn), least_noise


def encode(image: Any, model: SparseDictionary, stride: int | None = None) -> ImageCodes:
    """Code the patches of an image, a long signal or a volume, as `model.transform` would.

    Parameters
    ----------
    image : array-like
        Of the kind that `model` was learned on, with any channels last. uint8 and uint16 are scaled to [0, 1].
    model : SparseDictionary
        A dictionary from `learn`.
    stride : int, optional
        The step from one patch to the next. By default they lie side by side.

    Returns
    -------
    ImageCodes

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import coding
    >>> image = np.random.default_rng(0).random((16, 24))
    >>> coding.encode(image, coding.learn([image], n_components=16, max_iter=1)).codes.shape
    (6, 16)
    """
    shape = patch_shape_of(model)
    shape.check_stride(stride)
    pages = _pages(image, shape, -1 if np.ndim(image) > len(shape.sides) else None)
    require(len(pages) == 1, f"Code one page at a time, not an array of the shape {np.shape(image)}.")
    planes, coder, atoms = shape.pad(pages[0]), model._coder(), prepare(model.components_, np.dtype(np.float32))
    grid = shape.grid(planes.shape[:-1], stride)

    def code(corners: np.ndarray) -> tuple[Codes, np.ndarray, np.ndarray]:
        patches, means = shape.cut(planes, corners)
        return encode_block(patches, coder, atoms), means, corners

    with Runner(model.n_jobs) as runner:
        size = chunk_rows(coder, atoms)
        blocks = collect("Coding", runner.map(code, grid.chunks(size)), len(grid) / size)
    codes, means, corners = zip(*blocks, strict=True)
    return ImageCodes(stack(codes).to_csr(atoms.n_atoms), np.vstack(means), np.vstack(corners), np.shape(image))


def decode(coded: ImageCodes, model: SparseDictionary) -> np.ndarray:
    """Draw what `encode`'s result stands for, averaging where patches overlap.

    Parameters
    ----------
    coded : ImageCodes
        The codes, which may have been changed.
    model : SparseDictionary
        The dictionary that made them.

    Returns
    -------
    ndarray
        float32, of the shape that was coded.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import coding
    >>> image = np.random.default_rng(0).random((16, 24))
    >>> model = coding.learn([image], n_components=16, max_iter=1)
    >>> coding.decode(coding.encode(image, model), model).shape
    (16, 24)
    """
    shape, n_patches = patch_shape_of(model), coded.codes.shape[0]
    size, corners = coded.image_shape[: len(shape.sides)], np.asarray(coded.corners)
    require(
        (corners.shape, coded.means.shape) == ((n_patches, len(shape.sides)), (n_patches, shape.channels))
        and math.prod(coded.image_shape) == math.prod(size) * shape.channels
        and corners.dtype.kind in "iu"
        and np.all((corners >= 0) & (corners <= np.subtract(shape.padded_size(size), shape.sides))),
        "These codes do not fit this dictionary's patches. Use the dictionary that made them.",
    )
    canvas = Canvas((*shape.padded_size(size), shape.channels))
    for start in range(0, n_patches, step := max(1, 1_000_000 // shape.n_features)):
        rows = start + np.flatnonzero(np.isfinite(coded.means[start : start + step, 0]))
        if len(rows):
            patches, means = model.inverse_transform(coded.codes[rows]), coded.means[rows].astype(np.float32)
            canvas.add(shape.paste(corners[rows], patches, means, np.ones(len(rows), np.float32)))
    return canvas.average()[tuple(map(slice, size))].reshape(coded.image_shape)
