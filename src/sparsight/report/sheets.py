"""The small pictures that models hold, and many of them as one. Nothing here needs Matplotlib."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from sparsight.causes.findings import CauseEstimator
    from sparsight.objects import ObjectModel


def tile_sheet(images: ArrayLike, columns: int | None = None, signed: bool = False) -> np.ndarray:
    """(n, h, w[, 3]) pictures in [0, 1] as one RGBA grid. If `signed`, each is scaled about mid-grey."""
    tiles = np.asarray(images, dtype=np.float32)
    if tiles.ndim == 3:
        tiles = tiles[..., None]
    if signed:
        tiles = 0.5 + 0.5 * tiles / np.maximum(np.abs(tiles).max(axis=(1, 2, 3), keepdims=True), 1e-12)
    count, height, width, _ = tiles.shape
    columns = columns or math.ceil(math.sqrt(count))
    sheet = np.zeros((math.ceil(count / columns) * (height + 1) - 1, columns * (width + 1) - 1, 4), np.float32)
    for index, tile in enumerate(tiles):
        top, left = index // columns * (height + 1), index % columns * (width + 1)
        place = sheet[top : top + height, left : left + width]
        place[..., :3], place[..., 3] = tile.clip(0, 1), 1
    return sheet


def atom_pictures(atoms: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Atoms of a `patch_shape_` as grey or colour pictures: a volume by its middle slice."""
    patches = atoms.reshape(-1, *shape)
    planes = patches[:, shape[0] // 2] if len(shape) == 4 else patches
    return planes if shape[-1] == 3 else planes[..., 0]


def tinted(model: "ObjectModel", rows: np.ndarray) -> np.ndarray:
    """These of an object model's stored views, tinted blue outside their masks."""
    views = (model.views_[rows] / 255).reshape(*model.masks_[rows].shape, -1)
    return np.where(model.masks_[rows, ..., None], views, 0.4 * views + [0.1, 0.25, 0.55])


def masked_views(model: "ObjectModel", count: int = 144) -> np.ndarray:
    """An even sample of the stored views, `tinted`."""
    return tinted(model, np.unique(np.linspace(0, len(model.views_) - 1, count).astype(int)))


def image_shape(model: "CauseEstimator") -> list[int] | None:
    """The shape of the images that the command line fitted the model to, if its rows were images."""
    shape: Any = getattr(model, "preprocessing_", {}).get("image_shape")
    is_shape = isinstance(shape, list) and len(shape) >= 2 and all(type(side) is int and side > 0 for side in shape)
    return shape if is_shape and shape[2:] in ([], [3]) and math.prod(shape) == model.n_features_in_ else None
