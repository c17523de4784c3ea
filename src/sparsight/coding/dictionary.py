"""The dictionary-learning estimator."""

from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsight import model_file
from sparsight.checkpoint import Checkpoint
from sparsight.coding.atoms import prepare
from sparsight.coding.codes import Coder, chunk_rows
from sparsight.coding.encode import CODER_CONSTRAINTS, COUNT, encode_rows, make_coder
from sparsight.coding.online import OnlineState, OnlineTrainer
from sparsight.coding.residuals import code_and_measure
from sparsight.coding.signals import CONVERSION, INFINITE_SIGNAL, as_block, as_rows, is_ready, precision
from sparsight.coding.starting import atoms_from_sample, given_atoms
from sparsight.model_file import SavedModel, require
from sparsight.rows import RowSource, spread_rows
from sparsight.runner import Runner, add_up

MAX_DICTIONARY_CELLS = 1 << 25


class SparseDictionary(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SavedModel, auto_wrap_output_keys=None):
    """Learn atoms D such that each signal x ≈ z @ D with a sparse code z."""

    _saved = ("components_", "history_", "usage_", "n_iter_", "_memory")
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CODER_CONSTRAINTS,
        "n_components": [COUNT, None],
        "dict_init": ["array-like", None],
        "max_iter": [COUNT, None],
        "batch_size": [COUNT, None],
        "checkpoint": [str, PathLike, None],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_nonzero: int | None = None,
        penalty: float | None = None,
        max_error: float | None = None,
        positive: bool = False,
        method: str = "greedy",
        dict_init: Any = None,
        max_iter: int | None = None,
        batch_size: int | None = None,
        checkpoint: str | PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_nonzero = n_nonzero
        self.penalty = penalty
        self.max_error = max_error
        self.positive = positive
        self.method = method
        self.dict_init = dict_init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the dictionary from the rows of `X`."""
        self._validate_params()
        X = self._rows(X, reset=True)
        with Runner(self.n_jobs) as runner:
            checkpoint = self._open_checkpoint(runner, X)
            trainer = self._online_trainer(runner, X, None, self._seed(checkpoint))
            history, self.n_iter_ = trainer.fit(self.max_iter, checkpoint)
        self._keep(trainer, history)
        checkpoint.finish()
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on learning, with one pass over the rows of `X`."""
        self._validate_params()
        started = hasattr(self, "components_")
        X = self._rows(X, reset=not started)
        state = OnlineState(self.components_, usage=self.usage_, **self._memory) if started else None
        with Runner(self.n_jobs) as runner:
            trainer = self._online_trainer(runner, X, state, self._seed(Checkpoint(None)))
            history = trainer.partial_fit()
        self._keep(trainer, np.concatenate([self.history_, history]) if started else history)
        self.n_iter_ = self.n_iter_ + 1 if started else 1
        return self

    def transform(self, X: Any) -> sparse.csr_array:
        """The code of each row of `X`."""
        X = self._rows(X, reset=False)
        return encode_rows(X, self._coder(), prepare(self.components_, precision(X)), self.n_jobs)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The signals that the codes `X` stand for, with no values missing."""
        check_is_fitted(self)
        codes = as_rows(X, "X")
        if codes.shape[1] != len(self.components_):
            raise ValueError(f"The codes have {codes.shape[1]} columns, but there are {len(self.components_)} atoms.")
        return codes @ self.components_

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared error of the observed values of `X` after coding, so that higher is better."""
        X = self._rows(X, reset=False)
        coder, atoms = self._coder(), prepare(self.components_, precision(X))
        with Runner(self.n_jobs) as runner:
            error, n_observed = add_up(runner.each(code_and_measure, X, chunk_rows(coder, atoms), coder, atoms))
        return float(-error / max(n_observed, 1))

    def _rows(self, X: Any, reset: bool) -> RowSource:
        if not reset and not hasattr(self, "components_"):
            check_is_fitted(self)
        if not is_ready(X):
            return validate_data(self, X, reset=reset, **CONVERSION)
        if reset or hasattr(self, "feature_names_in_") or X.shape[1] != self.n_features_in_:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _coder(self) -> Coder:
        return make_coder(self.n_features_in_, **{name: getattr(self, name) for name in CODER_CONSTRAINTS})

    def _open_checkpoint(self, runner: Runner, X: RowSource) -> Checkpoint:
        if self.checkpoint is None:
            return Checkpoint(None)
        return Checkpoint(self.checkpoint, self._settings(), tuple(X.shape), _sample(runner, X, 4096, 0))

    def _seed(self, checkpoint: Checkpoint) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _start(self, sample: np.ndarray, seed: int) -> np.ndarray:
        if self.dict_init is not None:
            return given_atoms(self.dict_init, self.n_components, sample, seed)
        return atoms_from_sample(sample, self._n_atoms(), seed)

    def _n_atoms(self) -> int:
        default = min(2 * self.n_features_in_, 1024) if self.dict_init is None else np.shape(self.dict_init)[0]
        n_atoms = int(self.n_components or default)
        if n_atoms * self.n_features_in_ > MAX_DICTIONARY_CELLS:
            raise ValueError(
                f"{n_atoms} atoms of {self.n_features_in_} features exceed the limit of {MAX_DICTIONARY_CELLS:,} "
                "numbers in a learned dictionary. Lower n_components, or cut the signals into patches."
            )
        return n_atoms

    def _online_trainer(self, runner: Runner, X: RowSource, state: OnlineState | None, seed: int) -> OnlineTrainer:
        n_atoms = self._n_atoms()
        sample = _sample(runner, X, max(2048, 2 * n_atoms), seed)
        if state is None:
            state = OnlineState.start(self._start(sample, seed), sample)
        sample = as_block(sample, state.matrix.dtype)
        batch_size = min(self.batch_size or max(1024, 4 * n_atoms), 2**31)
        return OnlineTrainer(runner, X, sample, self._coder(), replace(state), batch_size, seed)

    def _keep(self, trainer: OnlineTrainer, history: Any) -> None:
        self._memory = vars(trainer.state)
        self.components_, self.usage_ = self._memory.pop("matrix"), self._memory.pop("usage")
        self.history_ = np.asarray(history)

    def _check_loaded(self) -> None:
        model_file.check_array(self.components_, "components_", (None, self.n_features_in_), np.floating)
        require(self.components_.size > 0, "components_ is empty")

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _sample(runner: Runner, X: RowSource, count: int, seed: int) -> np.ndarray:
    """At most `count` rows from all over `X`."""
    count = min(count, max(1, MAX_DICTIONARY_CELLS // X.shape[1]))
    sample = as_block(runner.take(X, spread_rows(X.shape[0], count, seed)), precision(X))
    if np.isinf(sample).any():
        raise ValueError(INFINITE_SIGNAL)
    return sample
