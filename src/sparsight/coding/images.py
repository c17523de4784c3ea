"""Dictionaries of image patches, and the codes of whole images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight._core.progress import collect, task
from sparsight.coding.atoms import prepare
from sparsight.coding.codes import Codes, chunk_rows, stack
from sparsight.coding.dictionary import MAX_DICTIONARY_CELLS, SparseDictionary
from sparsight.coding.encoding import encode_block
from sparsight.coding.noise import estimate_noise, noise_energy
from sparsight.coding.online import DEFAULT_STEPS
from sparsight.coding.patches import Canvas, PatchShape, as_planes

MAX_PATCH_FEATURES = 16_384
_N_PATCHES = 100_000


@dataclass(frozen=True)
class ImageCodes:
    """An image as one row for each patch, in reading order."""

    codes: sparse.csr_array
    means: np.ndarray  # (n_patches, channels): what was taken out before coding
    corners: np.ndarray  # (n_patches, 2): top and left
    image_shape: tuple[int, ...]


def learn(
    images: Sequence[Any] | np.ndarray, patch_size: int | tuple[int, int] = 8, **settings: Any
) -> SparseDictionary:
    """Learn a dictionary from patches of images, which may be noisy and have NaN for missing pixels.

    `images` is a list of grey or of colour images of any sizes, or an (n, height, width[, 3]) array. They are read one
    at a time, and at most 100,000 patches are drawn from them. `settings` go to `SparseDictionary`. By default
    there are four atoms for each pixel of a patch, at most 512, and ¾ √(values in a patch) of them in a code.
    """
    require(len(images) > 0, "There are no images to learn from.")
    first = np.asarray(images[0])
    require(
        first.ndim > 1 and not (isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] == 3),
        "`learn` takes a list of images. Pass a single one as [image].",
    )
    sides = np.broadcast_to(patch_size, 2) if np.size(patch_size) in (1, 2) else np.zeros(2)
    require(sides.dtype.kind in "iu" and sides.min() > 0, f"patch_size is a side or (height, width), not {patch_size}.")
    shape = PatchShape(int(sides[0]), int(sides[1]), as_planes(first).shape[2])
    require(
        shape.channels < shape.n_features <= MAX_PATCH_FEATURES,
        f"A patch must have at least 2 pixels and at most {MAX_PATCH_FEATURES:,} values. Change the patch size.",
    )
    model = SparseDictionary(**settings)
    if model.n_components is None and model.dict_init is None:
        model.n_components = min(4 * shape.height * shape.width, 512)
    if (model.n_nonzero, model.penalty, model.max_error, model.lambda_max) == (None,) * 4:
        model.n_nonzero = round(0.75 * math.sqrt(shape.n_features))
    model._check_parameters()
    patches, noise = _training_patches(images, shape)
    given = model.get_params()
    if model.method == "greedy":
        model.max_error = model.max_error or noise  # atoms must not learn the noise
        model.max_iter = model.max_iter or min(max(1, round(_N_PATCHES / len(patches))), DEFAULT_STEPS)
    model.fit(patches).set_params(**given)
    model.preprocessing_ = shape.describe()
    return model


def _training_patches(images: Sequence[Any] | np.ndarray, shape: PatchShape) -> tuple[np.ndarray, float]:
    """Patches from each image, less those that are mostly gaps or only noise; and the least noise energy."""
    random = np.random.default_rng(0)  # fixed, so that a checkpoint finds its data again
    n_patches = min(_N_PATCHES, MAX_DICTIONARY_CELLS // shape.n_features)
    chosen = np.sort(random.permutation(len(images))[: n_patches // 16])
    drawn, least_noise = [], math.inf
    with task("Reading patches", len(chosen)) as advance:
        for index in chosen:
            planes = shape.planes(images[int(index)])
            patches = shape.sample(planes, math.ceil(n_patches / len(chosen)), random)
            values, observed = patches, np.ones(len(patches))
            if np.isnan(planes).any():
                require(
                    np.isfinite(planes).any(), f"Every pixel of image {index + 1} is missing. Mark only the damage."
                )
                values, observed = np.nan_to_num(patches), np.isfinite(patches).mean(axis=1)
            noise = noise_energy(estimate_noise(planes, 2000), shape.n_features)
            useful = (np.einsum("ij,ij->i", values, values) > noise * observed) & (observed >= observed.mean() / 2)
            useful[::50] |= useful.mean() < 0.02  # an image of nothing but noise must still give some
            least_noise = min(least_noise, noise)
            drawn.append(patches[useful])
            advance(1)
    return drawn[0] if len(drawn) == 1 else np.concatenate(drawn), least_noise


def encode(image: ArrayLike, model: SparseDictionary, stride: int | None = None) -> ImageCodes:
    """Code an image's patches as `model.transform` would. They lie `stride` pixels apart; by default, side by side."""
    shape = PatchShape.of(model)
    planes, coder, atoms = shape.planes(image), model._coder(), prepare(model.components_, np.dtype(np.float32))
    grid = shape.grid(planes.shape, stride)

    def code(corners: np.ndarray) -> tuple[Codes, np.ndarray, np.ndarray]:
        patches, means = shape.cut(planes, corners)
        return encode_block(patches, coder, atoms), means, corners

    with Runner(model.n_jobs) as runner:
        size = chunk_rows(coder, atoms)
        blocks = collect("Coding", runner.map(code, grid.chunks(size)), len(grid) / size)
    codes, means, corners = zip(*blocks, strict=True)
    return ImageCodes(stack(codes).to_csr(atoms.n_atoms), np.vstack(means), np.vstack(corners), np.shape(image))


def decode(coded: ImageCodes, model: SparseDictionary) -> np.ndarray:
    """The image that `encode`'s result stands for, with overlapping patches averaged."""
    shape = PatchShape.of(model)
    canvas, (height, width), n_patches = Canvas(coded.image_shape, shape), coded.image_shape[:2], coded.codes.shape[0]
    require(
        (coded.corners.shape, coded.means.shape) == ((n_patches, 2), (n_patches, shape.channels))
        and np.all((coded.corners >= 0) & (np.add(coded.corners, (shape.height, shape.width)) <= canvas.weights.shape)),
        "These codes do not fit this dictionary's patches. Use the dictionary that made them.",
    )
    for start in range(0, n_patches, step := max(1, 1_000_000 // shape.n_features)):
        rows = start + np.flatnonzero(np.isfinite(coded.means[start : start + step, 0]))
        if len(rows):
            patches, means = model.inverse_transform(coded.codes[rows]), coded.means[rows].astype(np.float32)
            weights = np.ones(len(rows), np.float32)
            canvas.add(shape.paste(canvas.weights.shape[1], coded.corners[rows], patches, means, weights))
    return canvas.average()[:height, :width].reshape(coded.image_shape)
