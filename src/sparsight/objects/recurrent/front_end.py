"""From pictures to the first layer and back: edges, cut into patches, each coded by a few atoms (section 6).

`PublishedCoder` has the paper's settings. `OrientedCoder` is the engine's: it codes gradients, which change less than
the Laplacian does when a view turns a little, in smaller patches, fewer of which straddle the object's outline.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from sparsight._core.checks import require
from sparsight.coding import SparseDictionary

SIDE = 64
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_EDGE_LIMIT = 0.5


def as_floats(pictures: np.ndarray) -> np.ndarray:
    return pictures / np.float32(255) if pictures.dtype == np.uint8 else pictures.astype(np.float32, copy=False)


def as_greys(pictures: np.ndarray) -> np.ndarray:
    """A batch of grey or colour pictures as grey floats."""
    return as_floats(pictures) @ _LUMA if pictures.ndim == 4 else as_floats(pictures)


def gradients(pictures: np.ndarray) -> np.ndarray:
    """The step from each pixel to the next one down and to the next one right: (n, 64, 64, 2)."""
    greys, steps = as_greys(pictures), np.zeros((len(pictures), SIDE, SIDE, 2), np.float32)
    steps[:, :-1, :, 0], steps[:, :, :-1, 1] = np.diff(greys, axis=1), np.diff(greys, axis=2)
    return steps


def _centre_surround(steps: np.ndarray) -> np.ndarray:
    """The 3x3 Laplacian, with a positive centre, of the picture that has these gradients."""
    zero = np.float32(0)
    return -np.diff(steps[..., 0], axis=1, prepend=zero) - np.diff(steps[..., 1], axis=2, prepend=zero)


def edges(pictures: np.ndarray) -> np.ndarray:
    """The paper's edge maps."""
    return _centre_surround(gradients(pictures)).clip(-_EDGE_LIMIT, _EDGE_LIMIT)


def _cut(maps: np.ndarray, patch: int) -> np.ndarray:
    grid = SIDE // patch
    return maps.reshape(len(maps), grid, patch, grid, -1).swapaxes(2, 3).reshape(len(maps) * grid * grid, -1)


@dataclass(frozen=True)
class EdgeCoder:
    """Turns 64x64 pictures into rows for the first layer, and such rows back into edge maps.

    A row has the units of one patch after another. With a signed dictionary, each atom has two: on and off.
    """

    dictionary: SparseDictionary
    patch: ClassVar[int]

    @property
    def atoms(self) -> np.ndarray:
        """What each of a patch's units draws."""
        atoms = np.asarray(self.dictionary.components_, np.float32)
        return atoms if self.dictionary.positive else np.concatenate([atoms, -atoms])

    @property
    def n_units(self) -> int:
        return (SIDE // self.patch) ** 2 * len(self.atoms)

    def _code(self, maps: np.ndarray, dictionary: SparseDictionary) -> sparse.csr_array:
        codes, n_patches = dictionary.transform(_cut(maps, self.patch)), (SIDE // self.patch) ** 2
        patches = np.repeat(np.arange(codes.shape[0]) % n_patches, np.diff(codes.indptr))
        units = patches * len(self.atoms) + codes.indices + codes.shape[1] * (codes.data < 0)
        parts = np.abs(codes.data), units, codes.indptr[::n_patches]
        return sparse.csr_array(parts, shape=(len(maps), self.n_units), dtype=np.float32)

    def _paint(self, rows: Any) -> np.ndarray:
        atoms, grid = self.atoms, SIDE // self.patch
        dense = (rows.toarray() if sparse.issparse(rows) else rows).reshape(-1, self.n_units)
        patches = (dense.reshape(-1, len(atoms)) @ atoms).reshape(len(dense), grid, grid, self.patch, -1)
        return patches.swapaxes(2, 3).reshape(len(patches), SIDE, SIDE, -1)


class PublishedCoder(EdgeCoder):
    """Laplacian edges, 8x8 patches, FOCUSS+ and binarisation (appendix A)."""

    patch = 8
    threshold = 0.02

    @classmethod
    def learn(cls, pictures: np.ndarray, n_atoms: int, n_patches: int) -> Self:
        """FOCUSS-CNDL+ on patches that are not blank."""
        patches = _cut(edges(pictures), cls.patch)
        patches = np.random.default_rng(0).permutation(patches[patches.any(axis=1)])[:n_patches]
        # λ depends on the pictures' contrast. The paper's 2e-4 leaves 1,000 units on in ours; this leaves its 200.
        settings: dict[str, Any] = {"method": "focuss", "positive": True, "lambda_max": 0.02, "random_state": 0}
        dictionary = SparseDictionary(n_atoms, n_nonzero=5, max_iter=20, n_jobs=1, **settings)
        return cls(dictionary.fit(patches).set_params(n_nonzero=None))

    def coefficients(self, pictures: np.ndarray) -> sparse.csr_array:
        return self._code(edges(pictures), self.dictionary)

    def encode(self, pictures: np.ndarray) -> sparse.csr_array:
        return (self.coefficients(pictures) > self.threshold).astype(np.float32)

    def draw(self, rows: Any) -> np.ndarray:
        """The edge maps of coefficients, states or weights."""
        return self._paint(rows)[..., 0]


@dataclass(frozen=True)
class OrientedCoder(EdgeCoder):
    """Gradients in 4x4 patches. Coefficients are in units of `contrast`, the size of a strong training patch."""

    contrast: float
    patch = 4
    n_atoms = 20
    n_seen, n_drawn = 3, 8  # atoms to a patch
    faintest_seen, faintest_drawn = 0.02, 0.04
    saturation = 0.15
    n_training_patches = 15_000

    @classmethod
    def learn(cls, pictures: np.ndarray, method: str, seed: int) -> Self:
        patches = _cut(gradients(pictures), cls.patch)
        sizes = np.linalg.norm(patches, axis=1)
        require(sizes.any(), "The training pictures are blank: they have no edges to learn from.")
        contrast = float(np.quantile(sizes[sizes > 0.05 * sizes.max()], 0.9))
        chosen = np.flatnonzero(sizes > cls.faintest_seen * contrast)
        chosen = np.random.default_rng([seed, 20]).choice(chosen, min(10 * len(chosen) + 100, cls.n_training_patches))
        settings: dict[str, Any] = {"method": method, "random_state": seed, "n_jobs": 1}
        dictionary = SparseDictionary(cls.n_atoms, n_nonzero=cls.n_seen, max_iter=8, **settings)
        dictionary.fit(patches[chosen] / sizes[chosen, None])  # faint edges need atoms as much as strong ones do
        return cls(dictionary.set_params(penalty=cls.faintest_seen**2 / 2), contrast)

    def encode(self, pictures: np.ndarray) -> sparse.csr_array:
        """Which edges are there. Like the paper's binarisation, saturation stops strong ones from drowning the rest."""
        rows = self._code(gradients(pictures) / np.float32(self.contrast), self.dictionary)
        rows.data = np.sqrt(np.minimum(rows.data / np.float32(self.saturation), 1))
        return rows

    def amplitudes(self, pictures: np.ndarray) -> sparse.csr_array:
        """Edges in finer detail and at their true strengths, for feedback to draw. Each picture's strongest are 1."""
        steps = gradients(pictures)
        strongest = np.linalg.norm(_cut(steps, self.patch), axis=1).reshape(len(steps), -1).max(axis=1)
        finer = copy(self.dictionary).set_params(n_nonzero=self.n_drawn, penalty=self.faintest_drawn**2 / 2)
        rows = self._code(steps / np.maximum(0.6 * strongest, 1e-6)[:, None, None, None], finer)
        rows.data = np.minimum(rows.data, 1)
        return rows

    def draw(self, rows: Any) -> np.ndarray:
        """The edge maps of states or weights, of the same kind as the paper's."""
        return _centre_surround(self._paint(rows)) * np.float32(self.contrast)
