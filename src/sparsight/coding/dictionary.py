"""The dictionary-learning estimator."""

from dataclasses import replace
from os import PathLike
from typing import Any, ClassVar, Self, cast

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from sparsight._core.base import SavedModel, draw_seed, fits_afresh, fits_further
from sparsight._core.checks import require, require_array, require_shape
from sparsight._core.compute.placement import runner_for
from sparsight._core.compute.rows import RowSource, spread_rows
from sparsight._core.compute.runner import Runner, add_up
from sparsight._core.frames import as_numbers
from sparsight._core.parameters import (
    ARRAY,
    COUNT,
    JOBS,
    NONE,
    PATH,
    SEED,
    Constraints,
    real,
)
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.coding import cndl
from sparsight.coding.atoms import prepare
from sparsight.coding.codes import Coder, chunk_rows
from sparsight.coding.curve import LearningCurve
from sparsight.coding.encoding import CODER_CONSTRAINTS, DIVERSITY, default_nonzero, encode_rows, make_coder
from sparsight.coding.focuss import FocussCoder
from sparsight.coding.online import OnlineTrainer
from sparsight.coding.patches import PatchShape
from sparsight.coding.residuals import code_and_measure
from sparsight.coding.signals import CONVERSION, INFINITE_SIGNAL, as_block, as_rows, is_ready, precision
from sparsight.coding.starting import atoms_from_sample, given_atoms
from sparsight.coding.state import LearningState

MAX_DICTIONARY_CELLS = 1 << 25
_CURVE_ROWS = {"greedy": 1024, "focuss": 256}


class SparseDictionary(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SavedModel, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Learn atoms D such that each signal x ≈ z @ D with a sparse code z.

    Signals and atoms are rows. A value that is NaN or masked is missing. For the patches of images, long signals and
    volumes, `sparsight.coding.learn` makes one of these.

    Parameters
    ----------
    n_components : int, optional
        The number of atoms: by default that of `dict_init`, or twice the number of features and at most 1,024.
    n_nonzero : int, optional
        The most atoms in a code. With no other limit and no `lambda_max`, it is a tenth of the number of features.
    penalty : float, optional
        The price of an atom, in |x − z @ D|² / 2 + penalty · nnz(z).
    max_error : float, optional
        The squared error that is good enough. For the greedy method only.
    positive : bool, default=False
        Whether codes must be non-negative. Atoms may still have negative values.
    method : {"greedy", "focuss"}, default="greedy"
        Forward selection with online learning, or FOCUSS with FOCUSS-CNDL.
    dict_init : array-like of shape (n_components, n_features), optional
        The atoms to start from; by default, signals.
    max_iter : int, optional
        The number of passes over the data. By default, enough for about 300 steps (FOCUSS-CNDL: 20 to 150 passes).
    batch_size : int, optional
        The signals in a step. By default 1,024, or four for each atom if that is more (FOCUSS-CNDL: 200). Several
        cores need several thousand to pay off.
    p : float, default=0.5
        FOCUSS's diversity measure Σ |z|^p in `transform`.
    lambda_max : float, optional
        FOCUSS's regularisation. See `sparse_encode`.
    focuss_steps : int, optional
        A fixed number of FOCUSS iterations in `transform`. See `sparse_encode`.
    learning_p : float, default=1.0
        FOCUSS-CNDL's p.
    learning_rate : float, optional
        FOCUSS-CNDL's γ, on the papers' scale. By default each atom's step adapts.
    reinit_every : int, default=10
        The passes after which FOCUSS-CNDL's codes start afresh.
    checkpoint : str or path-like, optional
        A file in which a long `fit` keeps its state. The same fit, run again after a kill, resumes from it.
    random_state : int or RandomState, optional
        The same value gives the same model.
    n_jobs : int, optional
        The number of threads; all cores by default. It does not change the result.
    client : Dask client or str, optional
        A cluster, or its scheduler's address, to work on. It does not change the result either.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The atoms, of unit length.
    usage_ : ndarray of shape (n_components,)
        The share of signals that used each atom towards the end of training.
    learning_curve_ : ndarray of shape (n_points, 2)
        The number of signals seen, and the mean squared error then on the same 1,024 training rows (FOCUSS: 256).
        Only `fit` leaves it.
    converged_ : bool
        Whether that error ended by falling less than 0.3% for each batch of the default size. Only `fit` leaves it.
    history_ : ndarray
        The mean squared error of each step's own batch (FOCUSS-CNDL: of each pass).
    n_iter_ : int
        The number of passes made.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import SparseDictionary
    >>> X = np.random.default_rng(0).normal(size=(200, 8))
    >>> model = SparseDictionary(12, n_nonzero=2, max_iter=20, random_state=0).fit(X)
    >>> model.transform(X[:5]).nnz
    10
    """

    _kind = "SparseDictionary"
    _saved = ("components_", "history_", "usage_", "n_iter_", "_memory", "learning_curve_", "converged_")
    _constraints: ClassVar[Constraints] = {
        **CODER_CONSTRAINTS,
        "n_components": COUNT | NONE,
        "dict_init": ARRAY | NONE,
        "max_iter": COUNT | NONE,
        "batch_size": COUNT | NONE,
        "learning_p": DIVERSITY,
        "learning_rate": real(0, closed="neither") | NONE,
        "reinit_every": COUNT,
        "checkpoint": PATH | NONE,
        "random_state": SEED,
        "n_jobs": JOBS,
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
        p: float = 0.5,
        lambda_max: float | None = None,
        focuss_steps: int | None = None,
        learning_p: float = 1.0,
        learning_rate: float | None = None,
        reinit_every: int = 10,
        checkpoint: str | PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        client: Any = None,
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
        self.p = p
        self.lambda_max = lambda_max
        self.focuss_steps = focuss_steps
        self.learning_p = learning_p
        self.learning_rate = learning_rate
        self.reinit_every = reinit_every
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client

    @fits_afresh
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the dictionary.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The signals. They may be a data frame, sparse, memory-mapped, in shards or a Dask array.
        y : None
            Ignored.

        Returns
        -------
        SparseDictionary
            The model itself. If the fit fails, the model stays as it was.
        """
        X = self._rows(X, reset=True)
        with runner_for(X, self.n_jobs, self.client) as runner:
            checkpoint = Checkpoint(self.checkpoint, self._settings(), rows=(runner, X))
            saved = checkpoint.restore()
            seed = saved["seed"] if saved else draw_seed(self.random_state)
            trainer = self._online(runner, X, seed) if self.method == "greedy" else self._cndl(runner, X, seed)
            rows = _sample(runner, X, _CURVE_ROWS[self.method], seed + 1)
            curve = LearningCurve(runner, rows, self._coder())
            n_passes = trainer.fit(self.max_iter and int(self.max_iter), curve, checkpoint, saved)
        self._keep(trainer.state, trainer.history, n_passes)
        self.learning_curve_ = np.array(curve.points)
        self.converged_ = curve.has_flattened(min(X.shape[0], self._usual_batch()))
        checkpoint.finish()
        return self

    @fits_further
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on learning, with one pass over more signals. Either method's codes drive the online update.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The signals.
        y : None
            Ignored.

        Returns
        -------
        SparseDictionary
            The model itself.
        """
        started = self.__sklearn_is_fitted__()
        X = self._rows(X, reset=not started)
        with runner_for(X, self.n_jobs, self.client) as runner:
            trainer = self._online(runner, X, draw_seed(self.random_state), self._state() if started else None)
            trainer.partial_fit()
        history, n_passes = (self.history_, self.n_iter_) if started else ([], 0)
        self._keep(trainer.state, np.concatenate([history, trainer.history]), n_passes + 1)
        for name in ("learning_curve_", "converged_"):  # they described the last `fit`, and a stream has no end
            self.__dict__.pop(name, None)
        return self

    def transform(self, X: Any) -> sparse.csr_array:
        """Find each signal's code.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The signals. float32 is coded as such, and all else as float64.

        Returns
        -------
        scipy.sparse.csr_array of shape (n_samples, n_components)
        """
        X = self._rows(X, reset=False)
        return encode_rows(X, self._coder(), prepare(self.components_, precision(X)), self.n_jobs, self.client)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Draw the signals that codes stand for, with no values missing.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_components)
            The codes.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        self._check_usable()
        codes = as_rows(X, "X")
        if codes.shape[1] != len(self.components_):
            raise ValueError(f"The codes have {codes.shape[1]} columns, but there are {len(self.components_)} atoms.")
        return codes @ self.components_

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well signals are coded.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The signals.
        y : None
            Ignored.

        Returns
        -------
        float
            Minus the mean squared error of the observed values, so that higher is better.
        """
        X = self._rows(X, reset=False)
        coder, atoms = self._coder(), prepare(self.components_, precision(X))
        with runner_for(X, self.n_jobs, self.client) as runner:
            error, n_observed = add_up(runner.each(code_and_measure, X, chunk_rows(coder, atoms), coder, atoms))
        return float(-error / max(n_observed, 1))

    def _rows(self, X: Any, reset: bool) -> RowSource:
        if not reset:
            self._check_usable()
        if not is_ready(X):
            return validate_data(self, as_numbers(X), reset=reset, **CONVERSION)
        if reset or hasattr(self, "feature_names_in_") or X.shape[1] != self.n_features_in_:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _coder(self) -> Coder:
        return make_coder(self.n_features_in_, **{name: getattr(self, name) for name in CODER_CONSTRAINTS})

    def _n_atoms(self) -> int:
        default = min(2 * self.n_features_in_, 1024) if self.dict_init is None else np.shape(self.dict_init)[0]
        n_atoms = int(self.n_components or default)
        if n_atoms * self.n_features_in_ > MAX_DICTIONARY_CELLS:
            raise ValueError(
                f"{n_atoms} atoms of {self.n_features_in_} features exceed the limit of {MAX_DICTIONARY_CELLS:,} "
                "numbers in a learned dictionary. Lower n_components, or cut the signals into patches."
            )
        return n_atoms

    def _usual_batch(self) -> int:
        return max(1024, 4 * self._n_atoms())

    def _start(self, sample: np.ndarray, seed: int) -> LearningState:
        if self.dict_init is not None:
            return LearningState.start(given_atoms(self.dict_init, self._n_atoms(), sample, seed), sample)
        return LearningState.start(atoms_from_sample(sample, self._n_atoms(), seed), sample)

    def _online(self, runner: Runner, X: RowSource, seed: int, state: LearningState | None = None) -> OnlineTrainer:
        n_atoms = self._n_atoms()
        sample = _sample(runner, X, max(2048, 2 * n_atoms), seed)
        state = state or self._start(sample, seed)
        batch_size = int(self.batch_size or self._usual_batch())
        return OnlineTrainer(runner, X, as_block(sample, state.matrix.dtype), self._coder(), state, batch_size, seed)

    def _cndl(self, runner: Runner, X: RowSource, seed: int) -> cndl.CndlTrainer:
        n_largest = int(self.n_nonzero or default_nonzero(self.n_features_in_))
        coder = replace(cast(FocussCoder, self._coder()), n_nonzero=n_largest, p=float(self.learning_p), n_steps=1)
        signals = _sample(runner, X, cndl.max_signals(self._n_atoms()), seed)
        state, block_size = self._start(signals, seed), int(self.batch_size or cndl.DEFAULT_BLOCK_SIZE)
        return cndl.CndlTrainer(runner, signals, coder, state, block_size, self.learning_rate, self.reinit_every, seed)

    def _keep(self, state: LearningState, history: Any, n_passes: int) -> None:
        self._memory = dict(vars(state))  # what `partial_fit` needs to go on
        self.components_, self.usage_ = self._memory.pop("matrix"), self._memory.pop("usage")
        self.history_, self.n_iter_ = np.asarray(history), n_passes

    def _state(self) -> LearningState:
        return LearningState(self.components_, self.usage_, **self._memory)

    def _check_fitted(self) -> None:
        require_shape(self.components_, "components_", (None, self.n_features_in_), np.number)
        require(len(self.components_), "components_ is empty")
        require(self.components_.dtype.kind != "c", "components_ must be real numbers")

    def _check_loaded(self) -> None:
        require(isinstance(self.n_features_in_, int) and isinstance(self.n_iter_, int), "a count is not an integer")
        self._state().check(self.n_features_in_)
        require_array(self.history_, "history_", (None,), np.float64, 0)
        if hasattr(self, "learning_curve_") or hasattr(self, "converged_"):
            require_array(self.learning_curve_, "learning_curve_", (None, 2), np.float64, 0)
            require(isinstance(self.converged_, bool), "converged_ is not True or False")
        self._coder()
        _ = self.patch_shape_  # which checks it

    @property
    def patch_shape_(self) -> tuple[int, ...] | None:
        """What an atom reshapes to, with the channels last; None unless it was learned on patches."""
        self._require_fitted()
        if "patch_size" not in getattr(self, "preprocessing_", {}):
            return None
        shape = PatchShape.described(self.preprocessing_, self.n_features_in_)
        return (*shape.sides, shape.channels)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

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
