"""The `BinaryMaximalCauses` estimator."""

from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from sparsight._core.base import draw_seed, fits_afresh, fits_further
from sparsight._core.checks import require, require_array
from sparsight._core.compute.runner import Runner
from sparsight._core.parameters import ARRAY, BOOLEAN, COUNT, JOBS, NONE, PATH, SEED, Constraints, one_of, real
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight._core.persist.safe_write import PathLike
from sparsight.causes.cells import Cells
from sparsight.causes.findings import FINDINGS, CauseEstimator
from sparsight.causes.inputs import TrainingRows, check_rows, check_size, check_weights
from sparsight.causes.mixture import Mixture
from sparsight.causes.questions import Questions
from sparsight.causes.training import Statistics, TrainingState
from sparsight.causes.truncated.fitting import MAX_RHO, TruncatedFitter, as_mixture, most_prevalent_first, rho_range
from sparsight.causes.truncated.inference import TruncatedInference, Truncation
from sparsight.causes.truncated.tables import MAX_PROBABILITY, MIN_PROBABILITY, Parameters

MAX_CANDIDATES = 16
_MOST_COUNTED_ROWS = 8192  # by `fit`; `assess` counts more


class BinaryMaximalCauses(CauseEstimator):
    """Explain yes/no data by a given number of overlapping causes (Bornschein, Shelton, Sheikh and Lücke).

    Cause h is on with the probability π_h, and a cell is yes with the largest weight among the causes that are on and
    the background::

        s_h ~ Bernoulli(π_h)        y_d ~ Bernoulli(max(b_d, max_h s_h W_hd))

    This is `CauseModel` with one group and the maximum. It has inference of its own, which is faster for that case and
    whose score is a strict lower bound. Rows are arrays, sparse matrices or DataFrames of 0, 1 and NaN, which marks a
    missing cell.

    Parameters
    ----------
    n_components : int, default=8
        The number of causes. `select_causes` chooses it from the data.
    n_candidates : int, default=8
        How many causes, for each row, have all their joint states summed (the paper's H'; at most 16). Inference is
        exact if this covers all causes. It can be changed after fitting.
    threshold : float, optional
        If given, a cell is 1 when it is above this, and otherwise 0.
    init : {"parts", "noise"}, default="parts"
        Start from groups of correlated columns, or from the column means with noise.
    repair : bool, default=True
        Escape local optima by trying new causes in place of the least useful.
    search : {"climb", "rank"}, default="climb"
        "climb" takes the causes most in doubt at a likely state as candidates, and holds the rest as they are. "rank"
        takes those that explain the row best alone, and holds the rest off, as Expectation Truncation does.
    rho : float or pair of floats, optional
        The softness of the maximum in the M-step, from 1 to 40, or a pair to anneal from one to the other over
        `max_iter` passes. By default the maximum is hard.
    smoothing : bool, default=True
        Whether the M-step has pseudo-counts and learns a background. Without, it is the paper's plain ratio.
    batch_size : int, "auto" or None, default="auto"
        The rows in a step of EM, or None for all. "auto" is all of a small table, and otherwise 512 or more.
    max_iter : int, default=300
        The most passes over the rows.
    tol : float, default=1e-4
        Training ends when a step raises the bound by less than this share. With 0 it makes every pass.
    n_init : int, default=1
        How many starts to try on a sample. The best is trained on all rows.
    checkpoint : str or path-like, optional
        A file from which a fit that was killed resumes.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        The number of threads, by default one for each core. It never changes a result.
    client : dask.distributed.Client or str, optional
        A client or a scheduler's address, to work on a cluster. It never changes a result.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_columns)
        W. `fit` puts the most prevalent cause first.
    priors_ : ndarray of shape (n_components,)
        π, the share of rows in which each cause is on.
    background_ : ndarray of shape (n_columns,)
        b, each column's chance of being 1 with no cause on.
    causes_, baselines_ : DataFrame
        The causes with their evidence, and the held-out score beside that of independent columns. `assess` and
        `bootstrap` fill them in.
    n_samples_seen_ : float
        The number of rows, or their total weight.
    converged_ : bool
        Whether training ended because the bound was level.
    history_ : ndarray
        The learning curve: the bound per row after every 32 steps, or before every full-batch step.
    n_iter_ : int
        The number of passes begun.

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses
    >>> from sparsight.datasets import make_bars
    >>> images, bars = make_bars(500, random_state=0)
    >>> model = BinaryMaximalCauses(10, random_state=0).fit(images)
    >>> model.assign(bars).sum(axis=1).tolist()  # each bar is one cause
    [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    """

    _kind = "BinaryMaximalCauses"
    _saved = (
        "components_",
        "priors_",
        "background_",
        "history_",
        "n_iter_",
        "n_samples_seen_",
        "statistics_",
        *FINDINGS,
    )
    _constraints: ClassVar[Constraints] = {
        "n_components": COUNT,
        "n_candidates": COUNT,
        "threshold": real() | NONE,
        "init": one_of("parts", "noise"),
        "repair": BOOLEAN,
        "search": one_of("climb", "rank"),
        "rho": real(1, MAX_RHO) | ARRAY | NONE,
        "smoothing": BOOLEAN,
        "batch_size": COUNT | one_of("auto") | NONE,
        "max_iter": COUNT,
        "tol": real(0),
        "n_init": COUNT,
        "checkpoint": PATH | NONE,
        "random_state": SEED,
        "n_jobs": JOBS,
    }

    def __init__(
        self,
        n_components: int = 8,
        *,
        n_candidates: int = 8,
        threshold: float | None = None,
        init: Literal["parts", "noise"] = "parts",
        repair: bool = True,
        search: Literal["climb", "rank"] = "climb",
        rho: float | tuple[float, float] | None = None,
        smoothing: bool = True,
        batch_size: int | Literal["auto"] | None = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        n_init: int = 1,
        checkpoint: PathLike | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        client: Any = None,
    ) -> None:
        self.n_components = n_components
        self.n_candidates = n_candidates
        self.threshold = threshold
        self.init = init
        self.repair = repair
        self.search = search
        self.rho = rho
        self.smoothing = smoothing
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client

    @fits_afresh
    def fit(
        self, X: Any, y: None = None, sample_weight: Any = None, *, start: "BinaryMaximalCauses | None" = None
    ) -> Self:
        """Learn the causes.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            Memory maps, folders of shards and Dask arrays are read a batch at a time. NaN marks a missing cell.
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional
            A row of weight 2 counts as two copies of it. Weights that average below 1 are scaled up to 1.
        start : BinaryMaximalCauses, optional
            A fitted model to train on from. If it has more causes, the least useful are dropped first.

        Returns
        -------
        self
        """
        trained = None if start is None else start._parameters()
        with self._runner(X) as runner:
            rows, fitter = self._training_rows(runner, X, sample_weight, reset=True), self._fitter()
            fits = trained is None or (
                len(trained.priors) >= self.n_components and len(trained.background) == self.n_features_in_
            )
            require(fits, "start must have the same columns, and at least as many causes.")
            in_memory = isinstance(rows.source, Cells)
            identity = self._settings(), rows.source if in_memory else None, trained
            checkpoint = Checkpoint(self.checkpoint, *identity, rows=None if in_memory else (runner, rows.source))
            if (saved := checkpoint.restore()) is None:
                seed = draw_seed(self.random_state)
                state = TrainingState(seed, fitter.start(runner, rows, seed, trained))
            else:
                state = TrainingState.restored(saved, Parameters)
            n_iter = fitter.trainer(runner, rows).run(
                state, rows.monitor, lambda: checkpoint.offer(lambda: vars(state))
            )
            assert state.statistics is not None
            parameters, statistics = most_prevalent_first(state.parameters, state.statistics)
            self._keep(replace(state, parameters=parameters, statistics=statistics), n_iter, rows.weight)
            self.converged_ = bool(state.is_level)
            is_few = isinstance(rows.source, Cells) and rows.source.shape[0] <= _MOST_COUNTED_ROWS
            self._count(runner, rows.source if is_few and isinstance(rows.source, Cells) else rows.sample)
        checkpoint.finish()
        return self

    @fits_further
    def partial_fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn from one pass over more rows. It drops the gains, counts and intervals of the model as it was.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            The first call also finds the start, so give it a thousand rows or more.
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional

        Returns
        -------
        self
        """
        is_new = not self.__sklearn_is_fitted__()
        with self._runner(X) as runner:
            rows, fitter = self._training_rows(runner, X, sample_weight, reset=is_new), self._fitter()
            if is_new:
                seed, n_seen, n_iter = draw_seed(self.random_state), 0.0, 0
                state = TrainingState(seed, fitter.start(runner, rows, seed))
            else:
                require(len(self.priors_) == self.n_components, "n_components has changed. Call fit to start again.")
                statistics, n_seen, n_iter = Statistics(**self.statistics_), self.n_samples_seen_, self.n_iter_
                state = TrainingState(n_iter, self._parameters(), statistics, history=list(self.history_))
            fitter.trainer(runner, rows, n_seen).continue_stream(state, n_seen)
        self._forget_evidence()
        return self._keep(state, n_iter + 1, n_seen + rows.weight)

    def _truncation(self, n_causes: int) -> Truncation:
        require(
            min(self.n_candidates, n_causes) <= MAX_CANDIDATES,
            f"n_candidates is {self.n_candidates}, but time doubles with each: use at most {MAX_CANDIDATES}.",
        )
        return Truncation(int(self.n_candidates), self.search == "climb", self._questions())

    def _parameters(self) -> Parameters:
        self._check_usable()
        return Parameters(self.components_, self.priors_, self.background_)

    def _mixture(self) -> Mixture:
        return as_mixture(self._parameters())

    def _questions(self) -> Questions:
        return Questions(self.n_features_in_, self.threshold, getattr(self, "feature_names_in_", None))

    def _inference(self) -> TruncatedInference:
        return TruncatedInference.of(self._parameters(), self._truncation(len(self.priors_)))

    def _fitter(self) -> TruncatedFitter:
        n_causes = len(self.priors_) if self.__sklearn_is_fitted__() else self.n_components
        return TruncatedFitter.of(self.get_params(), self._truncation(n_causes))

    def _training_rows(self, runner: Runner, X: Any, sample_weight: Any, reset: bool) -> TrainingRows:
        source = check_rows(self, X, reset)
        check_size(self.n_components, source.shape[1])
        weights = None if sample_weight is None else check_weights(sample_weight, source)
        return TrainingRows.of(runner, source, weights, self._truncation(self.n_components).pack)

    def _keep(self, state: TrainingState[Parameters], n_iter: int, n_samples_seen: float) -> Self:
        assert state.statistics is not None
        self.components_, self.priors_, self.background_ = state.parameters
        self.statistics_ = state.statistics._asdict()
        self.history_, self.n_iter_, self.n_samples_seen_ = np.array(state.history), n_iter, n_samples_seen
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        rho_range(self.rho)

    def _check_fitted(self) -> None:
        bounds = MIN_PROBABILITY, MAX_PROBABILITY
        require_array(self.priors_, "priors_", (None,), np.float64, *bounds)
        require_array(self.background_, "background_", (self.n_features_in_,), np.float64, *bounds)
        require_array(
            self.components_, "components_", (len(self.priors_), len(self.background_)), np.float64, 0, bounds[1]
        )
        require(self.components_.size > 0, "components_ is empty")
        check_size(*self.components_.shape)

    def _check_loaded(self) -> None:
        self._truncation(len(self.priors_))
        self._check_training((len(self.priors_),))
        self._findings()
