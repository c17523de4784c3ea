"""Versioned model files. The format is described in docs/model-files.md."""

import copy
import os
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

import sparsight
from sparsight.archive import read_archive, write_archive
from sparsight.safe_write import PathLike

FORMAT_VERSION = 1
_KINDS = ("BinaryMaximalCauses", "SparseDictionary", "DynamicNetwork", "ObjectModel")
# These say where a fit runs, not what it learns, and mean nothing on another machine.
_LOCAL_PARAMETERS = ("n_jobs", "client", "checkpoint")


class SavedModel(BaseEstimator):
    """An estimator that can be saved. Subclasses name their fitted attributes and check them after loading."""

    _saved: ClassVar[tuple[str, ...]] = ()

    def save(self, path: PathLike) -> None:
        """Write the fitted model to `path`. An existing file is replaced only once the new one is complete."""
        check_is_fitted(self)
        write_archive(path, {"format": "sparsight", "version": FORMAT_VERSION, **self._describe()})

    def __sklearn_clone__(self) -> Self:
        """A clone shares its cluster's client, which cannot be copied."""
        if getattr(self, "client", None) is None:
            return super().__sklearn_clone__()
        return clone(copy.copy(self).set_params(client=None)).set_params(client=self.get_params()["client"])

    def _settings(self) -> dict[str, Any]:
        """The parameters that decide what is learned, in a form that can be saved."""
        settings = {name: value for name, value in self.get_params(deep=False).items() if name not in _LOCAL_PARAMETERS}
        if isinstance(settings.get("random_state"), np.random.RandomState):
            settings["random_state"] = None
        return {name: np.asarray(v) if hasattr(v, "to_numpy") else v for name, v in settings.items()}

    def _describe(self) -> dict[str, Any]:
        names = (*self._saved, "n_features_in_", "feature_names_in_", "preprocessing_")
        fitted = {name: getattr(self, name) for name in names if hasattr(self, name)}
        return {
            "kind": next(base.__name__ for base in type(self).__mro__ if base.__name__ in _KINDS),
            "parameters": self._settings(),
            "fitted": {name: value for name, value in fitted.items() if not isinstance(value, SavedModel)},
            "parts": {name: value._describe() for name, value in fitted.items() if isinstance(value, SavedModel)},
        }

    @classmethod
    def _rebuild(cls, description: dict[str, Any]) -> Self:
        model = cls(**description["parameters"])
        parts = {name: rebuild(part) for name, part in description["parts"].items()}
        for name, value in {**description["fitted"], **parts}.items():
            require(name in (*cls._saved, "n_features_in_", "feature_names_in_", "preprocessing_"), f"unknown {name}")
            setattr(model, name, value)
        if hasattr(model, "feature_names_in_"):
            check_array(model.feature_names_in_, "feature_names_in_", (model.n_features_in_,), object)
        require(isinstance(getattr(model, "preprocessing_", {}), dict), "preprocessing_ is not a mapping")
        model._validate_params()
        model._check_loaded()
        return model

    def _check_loaded(self) -> None:
        """Raise a ValueError unless the fitted attributes are safe for the kernels, which check no bounds."""
        raise NotImplementedError


def rebuild(description: dict[str, Any]) -> Any:
    """Make the estimator that `SavedModel._describe` described."""
    require(description["kind"] in _KINDS, f"unknown kind of model {description['kind']!r}")
    return getattr(sparsight, description["kind"])._rebuild(description)


def load(path: PathLike) -> Any:
    """Open a model written by any estimator's `save`. Loading runs no code from the file."""
    try:
        content = read_archive(path)
        require(content.get("format") == "sparsight", "it holds other data")
        require(
            content["version"] == FORMAT_VERSION,
            f"its format is version {content['version']}, and this release reads {FORMAT_VERSION}: upgrade sparsight",
        )
        return rebuild(content)
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError) as error:
        reason = error if isinstance(error, ValueError) else f"its contents are inconsistent ({error})"
        raise ValueError(f"Cannot load {os.fspath(path)} as a sparsight model: {reason}") from error


def require(condition: object, problem: str) -> None:
    """Raise a ValueError that states `problem` unless `condition` holds."""
    if not condition:
        raise ValueError(problem)


def check_array(
    array: Any, name: str, shape: tuple[int | None, ...], dtype: Any, low: float = -np.inf, high: float = np.inf
) -> None:
    """Require an array of this shape (None: any length) and type, whose numbers are finite and in [low, high]."""
    require(isinstance(array, np.ndarray) and np.issubdtype(array.dtype, dtype), f"{name} has the wrong type")
    require(array.dtype.isnative, f"{name} has a foreign byte order")
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    require(fits, f"{name} has shape {array.shape}, not {shape}")
    if array.size and array.dtype.kind in "fiu":
        least, most = array.min(), array.max()
        require(np.isfinite([least, most]).all() and low <= least and most <= high, f"{name} has impossible values")
