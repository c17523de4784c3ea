"""What every estimator shares: fits that change all or nothing, checks before use, and saving."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from sparsight._core.checks import INCONSISTENT, require, require_array
from sparsight._core.parameters import Constraints, check_parameters
from sparsight._core.persist.archive import as_read_back, write_archive
from sparsight._core.persist.checkpoint import keeping_checkpoints
from sparsight._core.persist.loading import rebuild
from sparsight._core.persist.migrations import FORMAT_VERSION
from sparsight._core.persist.safe_write import PathLike

Model = TypeVar("Model", bound="SavedModel")
Arguments = ParamSpec("Arguments")

# These say where a fit runs, not what it learns, and mean nothing on another machine.
_LOCAL_PARAMETERS = ("n_jobs", "client", "checkpoint")
_ABOUT_THE_INPUT = ("n_features_in_", "feature_names_in_", "preprocessing_")


def draw_seed(random_state: Any) -> int:
    """One number from which all of a job's chance follows, so that a checkpoint or a worker can repeat it."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def fits_afresh(method: Callable[Concatenate[Model, Arguments], Any]) -> Callable[Concatenate[Model, Arguments], Model]:
    """For `fit`: it works on an unfitted draft, which becomes the estimator only if it succeeds."""
    return _on_a_draft(method, keeps_learned=False)


def fits_further(
    method: Callable[Concatenate[Model, Arguments], Any],
) -> Callable[Concatenate[Model, Arguments], Model]:
    """For `partial_fit` and the like: as `fits_afresh`, but the draft starts with a checked copy of what is learned."""
    return _on_a_draft(method, keeps_learned=True)


def _on_a_draft(
    method: Callable[Concatenate[Model, Arguments], Any], keeps_learned: bool
) -> Callable[Concatenate[Model, Arguments], Model]:
    @wraps(method)
    def all_or_nothing(self: Model, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Model:
        draft = self._draft(keeps_learned)
        generator = getattr(self, "random_state", None)
        undrawn = copy.deepcopy(generator)
        with keeping_checkpoints():
            try:
                method(draft, *args, **kwargs)
            except BaseException:
                if isinstance(generator, np.random.RandomState) and undrawn is not None:
                    generator.set_state(undrawn.get_state())
                raise
            self.__dict__ = draft.__dict__  # one step, which Ctrl-C cannot cut in half
        return self

    return all_or_nothing


class SavedModel(BaseEstimator):
    """An estimator that cannot be corrupted, and can be saved.

    A subclass declares `_kind`, `_saved` and `_constraints`, decorates its training methods with `fits_afresh` or
    `fits_further`, calls `_check_usable` before any kernel runs, and says what a sound model is in `_check_fitted` and
    `_check_loaded`.
    """

    _kind: ClassVar[str]  # its name in a file, which a user's subclass keeps
    _saved: ClassVar[tuple[str, ...]]  # what a fit leaves; the model counts as fitted once it has the first
    _derived: ClassVar[tuple[str, ...]] = ()  # attributes that follow from the saved ones, and end with them
    _constraints: ClassVar[Constraints]

    def save(self, path: PathLike) -> None:
        """Write the fitted model to a file that `sparsight.load` opens.

        Parameters
        ----------
        path : str or path-like
            The file, usually named `.npz`. An existing one is replaced only once the new one is complete.

        Raises
        ------
        ValueError
            If changes since the fit have left a model that would not load. Nothing is written then.
        """
        self._require_fitted()
        try:
            description = self._describe()
            rebuild(as_read_back(description))
        except INCONSISTENT as error:
            raise ValueError(
                f"This {self._kind} cannot be saved, because it would not load again: {str(error).rstrip('.')}. "
                "Undo what has changed since the fit, or fit it again."
            ) from error
        write_archive(path, {"format": "sparsight", "version": FORMAT_VERSION, **description})

    def __sklearn_is_fitted__(self) -> bool:
        return self._saved[0] in self.__dict__

    def __sklearn_clone__(self) -> Self:
        """A clone shares its cluster's client, which cannot be copied."""
        if getattr(self, "client", None) is None:
            return super().__sklearn_clone__()
        return clone(copy.copy(self).set_params(client=None)).set_params(client=self.get_params()["client"])

    def __copy__(self) -> Self:
        """Unlike a pickle, a copy keeps the client."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """A live connection to a cluster stays behind, as it does in a model file. An address travels."""
        state = dict(super().__getstate__())
        if not isinstance(state.get("client"), str | None):
            state["client"] = None
        return state

    def _draft(self, keeps_learned: bool) -> Self:
        self._check_parameters()
        learned = (*self._saved, *_ABOUT_THE_INPUT)
        draft = copy.copy(self)
        for name in (*learned, *self._derived):
            draft.__dict__.pop(name, None)
        if keeps_learned and self.__sklearn_is_fitted__():
            self._check_whole()
            draft.__dict__.update(
                copy.deepcopy({name: self.__dict__[name] for name in learned if name in self.__dict__})
            )
        return draft

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def _check_usable(self) -> None:
        """Call before any kernel reads the model: users may have set parameters or attributes since the fit."""
        self._require_fitted()
        self._check_parameters()
        try:
            self._check_fitted()
        except AttributeError as error:
            raise ValueError(f"This {self._kind} is incomplete ({error}). Fit it before changing it.") from error

    def _check_whole(self) -> None:
        self._check_usable()
        if hasattr(self, "feature_names_in_"):
            require_array(self.feature_names_in_, "feature_names_in_", (self.n_features_in_,), object)
        require(isinstance(getattr(self, "preprocessing_", {}), dict), "preprocessing_ is not a mapping")
        self._check_loaded()

    def _check_parameters(self) -> None:
        """Raise a ValueError for a parameter that is not allowed. Subclasses add the rules that span several."""
        check_parameters(self._constraints, self.__dict__, type(self).__name__)

    def _check_fitted(self) -> None:
        """Raise a ValueError unless the model is safe for the kernels, which check no bounds.

        It runs at every use, so it must be quick: types, shapes, and the values that a kernel indexes with.
        """

    def _check_loaded(self) -> None:
        """The slower checks, beyond `_check_fitted`, for a model that is loaded, saved or trained further."""

    def _settings(self) -> dict[str, Any]:
        """The parameters that decide what is learned, in a form that can be saved."""
        own = (name for name in self._constraints if name not in _LOCAL_PARAMETERS)
        settings = {name: getattr(self, name) for name in sorted(own)}
        if isinstance(settings.get("random_state"), np.random.RandomState):
            settings["random_state"] = None
        return {name: np.asarray(v) if hasattr(v, "to_numpy") else v for name, v in settings.items()}

    def _describe(self) -> dict[str, Any]:
        fitted = {name: self.__dict__[name] for name in (*self._saved, *_ABOUT_THE_INPUT) if name in self.__dict__}
        return {
            "kind": self._kind,
            "parameters": self._settings(),
            "fitted": {name: value for name, value in fitted.items() if not isinstance(value, SavedModel)},
            "parts": {name: value._describe() for name, value in fitted.items() if isinstance(value, SavedModel)},
        }

    def _restore(self, fitted: dict[str, Any]) -> Self:
        """Take on fitted attributes from a file, and check them."""
        for name in fitted:
            require(name in (*self._saved, *_ABOUT_THE_INPUT), f"unknown {name}")
        require(self._saved[0] in fitted, f"{self._saved[0]} is missing")
        self.__dict__.update(fitted)
        self._check_whole()
        return self
