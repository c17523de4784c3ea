"""Redrawing data from the sparse codes of its overlapping patches."""

from dataclasses import dataclass

import numpy as np

from sparsight._core.compute.runner import Runner
from sparsight._core.progress import track
from sparsight.coding.atoms import Atoms, prepare
from sparsight.coding.codes import chunk_rows
from sparsight.coding.dictionary import SparseDictionary
from sparsight.coding.encoding import encode_block
from sparsight.coding.greedy import GreedyCoder
from sparsight.coding.patch_learning import (
    DEFAULT_SIDES,
    fitted_to,
    most_patches,
    patch_shape_of,
    unfitted_for,
    worth_learning,
)
from sparsight.coding.patches import Canvas, PatchShape, Piece
from sparsight.coding.restoration.noise import noise_energy

_STRIDE_SHARES = {1: 1 / 16, 2: 1 / 4, 3: 1 / 2}  # of a patch's side, so that 16, 16 and 8 patches cover each value
_MOST_JOINT_CHANNELS = 4
_MOST_PASSES = 10
_N_SEEN = 30_000  # patches to learn from; twice as many gain 0.01 dB


@dataclass(frozen=True)
class Painter:
    """A dictionary of patches, and the step from one patch to the next."""

    runner: Runner
    shape: PatchShape
    atoms: Atoms
    stride: int

    @classmethod
    def of(cls, runner: Runner, model: SparseDictionary, stride: int | None) -> "Painter":
        shape = patch_shape_of(model)
        stride = stride or max(1, round(min(shape.sides) * _STRIDE_SHARES[len(shape.sides)]))
        return cls(runner, shape, prepare(model.components_, np.dtype(np.float32)), stride)

    def redraw(
        self, planes: np.ndarray, coder: GreedyCoder, variance: np.ndarray | None = None, gaps: np.ndarray | None = None
    ) -> np.ndarray:
        """The average of what the codes draw. A dictionary of one channel draws each channel by itself.

        Each patch is coded in units of the root of its mean `variance`, which is given for each channel or each value.
        With `gaps`, only the patches that hold one are drawn, and the result is NaN elsewhere.
        """
        if self.shape.channels < planes.shape[-1]:
            parts = [
                self.redraw(planes[..., own], coder, *(None if a is None else a[..., own] for a in (variance, gaps)))
                for own in (slice(channel, channel + 1) for channel in range(planes.shape[-1]))
            ]
            return np.concatenate(parts, axis=-1)
        size, shape, padded = planes.shape[:-1], self.shape, self.shape.pad(planes)
        variance = variance if variance is None or variance.ndim == 1 else shape.pad(variance)
        touched = None if gaps is None else shape.touching(np.asarray(shape.pad(gaps).any(axis=-1)))

        def draw(corners: np.ndarray) -> Piece | None:
            corners = corners if touched is None else corners[touched[tuple(corners.T)]]
            if not len(corners):
                return None
            patches, means = shape.cut(padded, corners)
            units = 1 if variance is None else noise_units(shape, variance, corners)
            codes = encode_block(patches / units, coder, self.atoms)
            trust = 1 / (1 + np.diff(codes.starts).astype(np.float32))  # each atom lets some noise through
            return shape.paste(corners, codes.to_csr(self.atoms.n_atoms) @ self.atoms.matrix * units, means, trust)

        canvas, grid, tile = Canvas(padded.shape), shape.grid(size, self.stride), chunk_rows(coder, self.atoms)
        with track("Coding patches", self.runner.map(draw, grid.tiles(tile)), len(grid) / tile) as pieces:
            for piece in filter(None, pieces):
                canvas.add(piece)
        return canvas.average()[tuple(map(slice, size))]


def noise_units(shape: PatchShape, variance: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """What to divide the patches at `corners` by, for their noise to have a variance of 1."""
    return np.tile(np.sqrt(variance if variance.ndim == 1 else shape.cut(variance, corners)[1]), shape.n_pixels)


def learn_from(noisy: np.ndarray, variance: np.ndarray, n_jobs: int | None) -> SparseDictionary:
    """A dictionary of the data's own patches. Many channels share one dictionary of single channels."""
    size, n_channels = noisy.shape[:-1], noisy.shape[-1]
    sides = tuple(min(side, max(2, length)) for side, length in zip(DEFAULT_SIDES[len(size)], size, strict=True))
    whole, random = PatchShape(sides, n_channels), np.random.default_rng(0)
    shape = whole if n_channels <= _MOST_JOINT_CHANNELS else PatchShape(sides, 1)
    corners = whole.sample(size, max(1, min(_N_SEEN, most_patches(shape)) * shape.channels // n_channels), random)
    patches = whole.cut(whole.pad(noisy), corners)[0]
    patches /= noise_units(whole, variance if variance.ndim == 1 else whole.pad(variance), corners)
    if shape != whole:
        patches = patches.reshape(len(patches), -1, n_channels).transpose(0, 2, 1).reshape(-1, shape.n_features)
    energy, unfitted = noise_energy(shape.n_features), unfitted_for(shape, random_state=0, n_jobs=n_jobs)
    patches = worth_learning(patches, energy)
    return fitted_to(patches, shape, unfitted, energy, min(_N_SEEN, _MOST_PASSES * len(patches)))
