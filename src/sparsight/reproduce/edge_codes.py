"""The paper's front end (section 6, appendix A): Laplacian edges, 8x8 patches, FOCUSS+ and binarisation."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import ndimage, sparse

from sparsight.coding import SparseDictionary
from sparsight.objects.pictures import as_floats

SIDE, PATCH = 64, 8
THRESHOLD = 0.02
_GRID = SIDE // PATCH
# λ depends on the pictures' contrast. The paper's 2e-4 leaves 1,000 units on in these; this leaves about its 200.
_LAMBDA = 0.02
_LEARNED_NONZERO = 5
_EPOCHS = 20


def edges(images: np.ndarray) -> np.ndarray:
    return np.clip(-ndimage.laplace(as_floats(images), axes=(1, 2), mode="nearest"), -0.5, 0.5)


def _patches(images: np.ndarray) -> np.ndarray:
    return edges(images).reshape(-1, _GRID, PATCH, _GRID, PATCH).swapaxes(2, 3).reshape(-1, PATCH * PATCH)


@dataclass(frozen=True)
class EdgeCoder:
    """Turns 64x64 pictures into rows for the network's first layer, and such rows back into edge maps."""

    dictionary: SparseDictionary

    @classmethod
    def learn(cls, images: np.ndarray, n_atoms: int, n_patches: int) -> Self:
        """FOCUSS-CNDL+ on patches that are not blank."""
        patches = _patches(images)
        patches = np.random.default_rng(0).permutation(patches[patches.any(axis=1)])[:n_patches]
        dictionary = SparseDictionary(
            n_atoms,
            method="focuss",
            positive=True,
            n_nonzero=_LEARNED_NONZERO,
            lambda_max=_LAMBDA,
            max_iter=_EPOCHS,
            random_state=0,
            n_jobs=1,
        )
        return cls(dictionary.fit(patches).set_params(n_nonzero=None))

    def coefficients(self, images: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array(self.dictionary.transform(_patches(images)).reshape(len(images), -1))

    def encode(self, images: np.ndarray) -> sparse.csr_array:
        return (self.coefficients(images) > THRESHOLD).astype(np.float32)

    def draw(self, rows: Any) -> np.ndarray:
        """The edge maps of coefficients, states or weights."""
        patches = self.dictionary.inverse_transform(rows.reshape(-1, len(self.dictionary.components_)))
        return patches.reshape(-1, _GRID, _GRID, PATCH, PATCH).swapaxes(2, 3).reshape(-1, SIDE, SIDE)
