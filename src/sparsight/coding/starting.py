"""The dictionary that learning starts from."""

from typing import Any

import numpy as np

from sparsight.coding.atoms import normalize
from sparsight.coding.signals import as_block, as_rows


def atoms_from_sample(sample: np.ndarray, n_atoms: int, seed: int) -> np.ndarray:
    """Distinct signals at unit length, and noisy copies of them where there are too few."""
    random = np.random.default_rng(seed)
    atoms, factors = normalize(np.nan_to_num(sample[random.permutation(len(sample))]))
    atoms = atoms[factors > 0]
    _, first = np.unique(np.einsum("ij,j->i", atoms, random.normal(size=atoms.shape[1])), return_index=True)
    atoms = atoms[np.sort(first)[:n_atoms]]
    extra = normalize(random.normal(size=(n_atoms - len(atoms), sample.shape[1])).astype(sample.dtype))[0]
    if len(atoms):
        extra = normalize(atoms[random.integers(len(atoms), size=len(extra))] + extra / 2)[0]
    return np.concatenate([atoms, extra])


def given_atoms(dict_init: Any, n_atoms: int, sample: np.ndarray, seed: int) -> np.ndarray:
    """The user's starting atoms at unit length, with signals in place of any that are zero."""
    atoms = as_block(as_rows(dict_init, "dict_init"), sample.dtype)
    expected = (n_atoms, sample.shape[1])
    if atoms.shape != expected:
        raise ValueError(f"dict_init has shape {atoms.shape}, but (n_components, n_features) is {expected}.")
    atoms, factors = normalize(atoms)
    atoms[factors == 0] = atoms_from_sample(sample, int(np.count_nonzero(factors == 0)), seed)
    return atoms
