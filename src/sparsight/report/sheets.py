"""Many small pictures as one, without Matplotlib."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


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


def masked_views(model: Any, count: int = 144) -> np.ndarray:
    """A sample of an object model's stored views, tinted blue outside their masks."""
    rows = np.unique(np.linspace(0, len(model.views_) - 1, count).astype(int))
    views = (model.views_[rows] / 255).reshape(*model.masks_[rows].shape, -1)
    return np.where(model.masks_[rows, ..., None], views, 0.4 * views + [0.1, 0.25, 0.55])
