"""Denoising and inpainting: code overlapping patches, and average what the codes draw."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter

from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight._core.progress import task
from sparsight.coding.atoms import Atoms, prepare
from sparsight.coding.codes import chunk_rows
from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.encoding import encode_block
from sparsight.coding.greedy import GreedyCoder
from sparsight.coding.noise import estimate_noise, noise_energy
from sparsight.coding.patches import Band, Canvas, Grid, PatchShape, as_planes
from sparsight.coding.smooth_fill import smooth_fill

# Atoms for an 8 x 8 patch in each round of inpainting: strong edges cross the gaps first, and then the detail.
_ROUNDS = (2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 10, 12)
_OVERSHOOT = 1.8  # each round moves the gaps only a little, so going further in its direction saves rounds


def denoise(image: ArrayLike, model: SparseDictionary, noise: float | None = None, stride: int = 1) -> np.ndarray:
    """Remove white noise of standard deviation `noise` (by default estimated), coding each patch down to that level.

    The result is float32 of the image's shape, in [0, 1] for uint8 and uint16; `noise` is on that scale too. Missing
    pixels are inpainted first. A larger `stride` is faster and a little worse.
    """
    planes = as_planes(image)
    noise = estimate_noise(planes) if noise is None else noise
    require(0 <= noise < math.inf, f"The noise is a standard deviation, and cannot be {noise}.")
    if np.isnan(planes).any():
        planes = inpaint(planes, model)

    def restore(painter: _Painter, part: np.ndarray) -> np.ndarray:
        n_features = painter.shape.n_features
        # The penalty turns away atoms that explain no more than the luckiest one would of pure noise.
        coder = GreedyCoder(max(1, n_features // 2), 4.5 * noise**2, 0.93 * noise_energy(noise, n_features))
        return painter.redraw(part, coder) if noise > 0 else part

    return _restore("Denoising", planes, model, stride, 1, restore).reshape(np.shape(image))


def inpaint(
    image: ArrayLike, model: SparseDictionary, mask: ArrayLike | None = None, stride: int | None = None
) -> np.ndarray:
    """Fill in the pixels that are NaN, or true in the (height, width) `mask`. All others stay exactly as they are.

    The result is float32 of the image's shape, in [0, 1] for uint8 and uint16. `stride` is by default a quarter of
    the patch size.
    """
    planes, shape = as_planes(image), PatchShape.of(model)
    if mask is not None:
        gaps = np.asarray(mask, bool)
        require(gaps.shape == planes.shape[:2], f"The mask has the shape {gaps.shape}, not {planes.shape[:2]}.")
        planes = np.where(gaps[..., None], np.nan, planes)
    require(not np.isnan(planes).all(axis=(0, 1)).any(), "Every pixel is missing. The mask must mark only the damage.")
    size = math.sqrt(shape.height * shape.width) / 8

    def restore(painter: _Painter, part: np.ndarray) -> np.ndarray:
        gaps, window = np.isnan(part), (shape.height, shape.width)
        touched = maximum_filter(gaps.any(axis=2), window, origin=[-(side // 2) for side in window])
        filled = np.dstack([smooth_fill(part[..., channel]) for channel in range(shape.channels)])
        for count in _ROUNDS:
            drawn = painter.redraw(filled, GreedyCoder(max(1, round(count * size))), touched)
            filled[gaps] += _OVERSHOOT * (drawn[gaps] - filled[gaps])
        return filled

    stride = max(1, min(shape.height, shape.width) // 4) if stride is None else stride
    return _restore("Inpainting", planes, model, stride, len(_ROUNDS), restore).reshape(np.shape(image))


@dataclass(frozen=True)
class _Painter:
    runner: Runner
    shape: PatchShape
    grid: Grid
    atoms: Atoms
    advance: Callable[[float], None]

    def redraw(self, planes: np.ndarray, coder: GreedyCoder, wanted: np.ndarray | None = None) -> np.ndarray:
        """The image as its codes draw it, from all patches or those whose corners are true in `wanted`."""

        def draw(corners: np.ndarray) -> tuple[int, Band]:
            chosen = corners if wanted is None else corners[wanted[corners[:, 0], corners[:, 1]]]
            patches, means = self.shape.cut(planes, chosen)
            codes = encode_block(patches, coder, self.atoms)
            trust = 1 / (1 + np.diff(codes.starts).astype(np.float32))  # each atom lets some noise through
            drawn = codes.to_csr(self.atoms.n_atoms) @ self.atoms.matrix
            return len(corners), self.shape.paste(planes.shape[1], chosen, drawn, means, trust)

        canvas = Canvas(planes.shape, self.shape)
        for n_done, band in self.runner.map(draw, self.grid.chunks(chunk_rows(coder, self.atoms))):
            canvas.add(band)
            self.advance(n_done)
        return canvas.average()


def _restore(
    description: str,
    planes: np.ndarray,
    model: SparseDictionary,
    stride: int,
    n_rounds: int,
    restore: Callable[[_Painter, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Apply `restore` to the image, or with a grey dictionary to each channel, and keep to the image's range."""
    shape, atoms = PatchShape.of(model), prepare(model.components_, np.dtype(np.float32))
    parts = np.dsplit(planes, planes.shape[2]) if shape.channels == 1 else [planes]
    grid, (height, width) = shape.grid(planes.shape, stride), planes.shape[:2]
    with Runner(model.n_jobs) as runner, task(description, len(parts) * n_rounds * len(grid)) as advance:
        painter = _Painter(runner, shape, grid, atoms, advance)
        restored = np.dstack([restore(painter, shape.planes(part))[:height, :width] for part in parts])
    return np.clip(restored, np.nanmin(planes), np.nanmax(planes), out=restored)
