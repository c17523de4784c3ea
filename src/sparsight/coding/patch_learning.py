"""Fitting a dictionary to patches: what `learn` shares with the restorations that learn from their own input."""

import math
from typing import Any

import numpy as np

from sparsight._core.checks import require
from sparsight.coding.dictionary import MAX_DICTIONARY_CELLS, SparseDictionary
from sparsight.coding.online import DEFAULT_STEPS
from sparsight.coding.patches import PatchShape

DEFAULT_SIDES = {1: (32,), 2: (8, 8), 3: (4, 4, 4)}
MAX_PATCH_FEATURES = 16_384
N_PATCHES = 100_000


def patch_shape_of(model: SparseDictionary) -> PatchShape:
    """The shape of a dictionary's patches, once it is known to be safe to code with."""
    require(isinstance(model, SparseDictionary), f"The model must be a SparseDictionary, not {type(model).__name__}.")
    model._check_usable()
    shape = model.patch_shape_
    if shape is None:
        raise ValueError(
            "This is not a dictionary of image patches or of pieces of a signal. Learn one with "
            "`sparsight dictionary learn` or `sparsight.coding.learn`, or restore without a model."
        )
    return PatchShape(shape[:-1], shape[-1])


def most_patches(shape: PatchShape) -> int:
    """How many patches of this shape to learn from."""
    return min(N_PATCHES, MAX_DICTIONARY_CELLS // shape.n_features)


def unfitted_for(shape: PatchShape, **settings: Any) -> SparseDictionary:
    """A dictionary with checked settings, and with defaults that suit these patches."""
    require(
        shape.channels < shape.n_features <= MAX_PATCH_FEATURES,
        f"A patch must have at least 2 pixels and at most {MAX_PATCH_FEATURES:,} values. Change the patch size.",
    )
    model = SparseDictionary(**settings)
    if model.n_components is None and model.dict_init is None:
        model.n_components = min(4 * shape.n_pixels, 512)
    if (model.n_nonzero, model.penalty, model.max_error, model.lambda_max) == (None,) * 4:
        model.n_nonzero = round(0.75 * math.sqrt(shape.n_features))
    model._check_parameters()
    return model


def worth_learning(patches: np.ndarray, noise_energy: float) -> np.ndarray:
    """The patches that are neither mostly gaps nor only noise."""
    observed = np.isfinite(patches).mean(axis=1)
    values = patches if observed.min() == 1 else np.nan_to_num(patches)
    useful = (np.einsum("ij,ij->i", values, values) > noise_energy * observed) & (observed >= observed.mean() / 2)
    useful[::50] |= useful.mean() < 0.02  # data of nothing but noise must still give some
    return patches[useful]


def fitted_to(
    patches: np.ndarray, shape: PatchShape, unfitted: SparseDictionary, noise_energy: float, n_seen: int = N_PATCHES
) -> SparseDictionary:
    """A dictionary with the settings of `unfitted`, which by default has seen about `n_seen` patches."""
    given = unfitted.get_params()
    model = SparseDictionary(**given)
    if model.method == "greedy":
        model.max_error = model.max_error or noise_energy  # atoms must not learn the noise
        model.max_iter = model.max_iter or min(max(1, round(n_seen / len(patches))), DEFAULT_STEPS)
    model.fit(patches).set_params(**given)
    model.preprocessing_ = shape.describe()
    return model
