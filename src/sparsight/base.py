"""What all four estimators share: seeding, and saving in the format that docs/model-files.md describes."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from sparsight.archive import write_archive
from sparsight.checks import require, require_array
from sparsight.safe_write import PathLike

FORMAT_VERSION = 1
# These say where a fit runs, not what it learns, and mean nothing on another machine.
_LOCAL_PARAMETERS = ("n_jobs", "client", "checkpoint")
_ABOUT_THE_INPUT = ("n_features_in_", "feature_names_in_", "preprocessing_")


def draw_seed(random_state: Any) -> int:
    """One number from which all of a job's chance follows, so that a checkpoint or a worker can repeat it."""
    return int(check_random_state(random_state).randint(2**31 - 1))


class SavedModel(BaseEstimator):
    """An estimator that can be saved. Subclasses name their fitted attributes and check them after loading."""

    _kind: ClassVar[str]  # its name in a file, which a user's subclass keeps
    _saved: ClassVar[tuple[str, ...]]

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
        fitted = {name: getattr(self, name) for name in (*self._saved, *_ABOUT_THE_INPUT) if hasattr(self, name)}
        return {
            "kind": self._kind,
            "parameters": self._settings(),
            "fitted": {name: value for name, value in fitted.items() if not isinstance(value, SavedModel)},
            "parts": {name: value._describe() for name, value in fitted.items() if isinstance(value, SavedModel)},
        }

    def _restore(self, fitted: dict[str, Any]) -> Self:
        """Take on fitted attributes from a file, and check them."""
        for name, value in fitted.items():
            require(name in (*self._saved, *_ABOUT_THE_INPUT), f"unknown {name}")
            setattr(self, name, value)
        if hasattr(self, "feature_names_in_"):
            require_array(self.feature_names_in_, "feature_names_in_", (self.n_features_in_,), object)
        require(isinstance(getattr(self, "preprocessing_", {}), dict), "preprocessing_ is not a mapping")
        self._validate_params()
        self._check_loaded()
        return self

    def _check_loaded(self) -> None:
        """Raise a ValueError unless the fitted attributes are safe for the kernels, which check no bounds."""
        raise NotImplementedError
