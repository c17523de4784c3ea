"""The `BinaryMaximalCauses` estimator."""

from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state, check_scalar

from sparsight._core.base import SavedModel, draw_seed, fits_afresh, fits_further
from sparsight._core.checks import require, require_array
from sparsight._core.compute.placement import runner_for
from sparsight._core.compute.rows import RowSource
from sparsight._core.compute.runner import Runner
from sparsight._core.frames import as_numbers, as_pandas, is_frame, like_frame
from sparsight._core.parameters import ARRAY, BOOLEAN, COUNT, JOBS, NONE, PATH, SEED, Constraints, one_of, real
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight._core.persist.safe_write import PathLike
from sparsight._core.progress import track
from sparsight.causes import answers
from sparsight.causes.answers import RankedCells
from sparsight.causes.cells import Cells, Packer
from sparsight.causes.em import Statistics
from sparsight.causes.inference import Describer, Method
from sparsight.causes.inputs import TrainingRows, check_rows, check_size, check_weights
from sparsight.causes.restarts import Starter
from sparsight.causes.summary import find_redundant, summarise
from sparsight.causes.tables import MAX_PROBABILITY, MIN_PROBABILITY, Parameters
from sparsight.causes.training import Schedule, State, Trainer

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_CANDIDATES = 16
MAX_RHO = 40  # the least weight to this power must not underflow
MAX_SAMPLED_CELLS = 1 << 32
_CELLS_PER_CHUNK = 1 << 21


class BinaryMaximalCauses(TransformerMixin, SavedModel):
    """Explain yes/no data by overlapping causes (Bornschein, Shelton, Sheikh and Lücke).

        s_h ~ Bernoulli(π_h)        y_d ~ Bernoulli(max(b_d, max_h s_h W_hd))

    Rows are arrays, sparse matrices or DataFrames of 0, 1 and NaN, which marks a missing cell.

    Parameters
    ----------
    n_components : The number of causes. `select_causes` chooses it from the data.
    n_candidates : How many causes, for each row, have all their joint states summed (the paper's H'; at most 16).
    threshold : If given, a cell is 1 when it is above this, and otherwise 0.
    init : Start from "parts", groups of correlated columns, or from the column means with "noise".
    repair : Escape local optima by trying new causes in place of the least useful.
    search : "climb" takes the causes most in doubt at a likely state as candidates, and holds the rest as they are.
        "rank" takes those that explain the row best alone, and holds the rest off, as Expectation Truncation does.
    rho : The softness of the max in the M-step, from 1 to 40; a pair to anneal from one to the other over `max_iter`
        passes; or None for the hard max.
    batch_size : Rows in a step of EM, or None for all.
    max_iter : The most passes over the rows.
    tol : Training ends when a step raises the bound by less than this share. With 0 it makes every pass.
    n_init : How many starts to try on a sample. The best is trained on all rows.
    checkpoint : A file from which a fit that was killed resumes.
    random_state, n_jobs : The seed, and the number of threads (None: all cores), which never changes a result.
    client : A Dask client or a scheduler's address, to work on a cluster. It never changes a result either.

    Attributes
    ----------
    components_ : W, as (causes, columns). `fit` puts the most prevalent cause first.
    priors_ : π, the share of rows in which each cause is on.
    background_ : b, each column's chance of being 1 with no cause on.
    history_ : The learning curve: the bound per row after every 32 steps, or before every full-batch step.
    n_iter_ : The number of passes begun.
    """

    _kind = "BinaryMaximalCauses"
    _saved = ("components_", "priors_", "background_", "history_", "n_iter_", "n_samples_seen_", "statistics_")
    _constraints: ClassVar[Constraints] = {
        "n_components": COUNT,
        "n_candidates": COUNT,
        "threshold": real() | NONE,
        "init": one_of("parts", "noise"),
        "repair": BOOLEAN,
        "search": one_of("climb", "rank"),
        "rho": real(1, MAX_RHO) | ARRAY | NONE,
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
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client

    @fits_afresh
    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn the causes. A row of weight 2 counts as two copies of it."""
        with self._runner(X) as runner:
            return self._fit(runner, self._training_rows(runner, X, sample_weight, reset=True))

    @fits_further
    def partial_fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn from one pass over more rows. The first call also finds the start, so give it a thousand or more."""
        is_new = not hasattr(self, "components_")
        with self._runner(X) as runner:
            rows = self._training_rows(runner, X, sample_weight, reset=is_new)
            if is_new:
                state, n_seen, n_iter = self._start(runner, rows), 0.0, 0
            else:
                require(len(self.priors_) == self.n_components, "n_components has changed. Call fit to start again.")
                statistics, n_seen, n_iter = Statistics(**self.statistics_), self.n_samples_seen_, self.n_iter_
                state = State(n_iter, self._parameters(), statistics, history=list(self.history_))
            self._trainer(runner, rows).continue_stream(state, n_seen)
        return self._keep(state, n_iter + 1, n_seen + rows.weight)

    def transform(self, X: Any) -> np.ndarray:
        """P(cause is on | row), as (rows, causes)."""
        return self._answer(answers.chances, X)

    def assign(self, X: Any) -> np.ndarray:
        """Each row's likeliest set of causes, as 0 and 1 in (rows, causes)."""
        return self._answer(answers.states, X)

    def score_samples(self, X: Any) -> np.ndarray:
        """A lower bound on each row's log probability in nats; exact if `n_candidates` ≥ `n_components`."""
        return self._answer(answers.bounds, X)

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`."""
        scores = self.score_samples(X)
        return float(
            np.average(scores, weights=None if sample_weight is None else check_weights(sample_weight, scores))
        )

    def impute(self, X: Any) -> Any:
        """The rows as 0 and 1, with P(cell = 1 | observed cells) for NaN. Sparse rows and DataFrames stay so."""
        filled = self._answer(answers.imputed, X)
        if is_frame(X):
            from pandas import DataFrame

            given = as_pandas(X)
            dense = filled.toarray() if sparse.issparse(filled) else filled
            return like_frame(DataFrame(dense, given.index, given.columns), X)
        return sparse.csr_matrix(filled) if sparse.isspmatrix(X) else filled

    def predict_cells(self, X: Any) -> np.ndarray:
        """P(cell = 1 | the row's other cells) for every cell, as (rows, columns)."""
        return self._answer(answers.cell_probabilities, X)

    def odd_cells(self, X: Any, count: int = 3) -> RankedCells:
        """Each row's most surprising cells: their `columns`, and the `probabilities` of the values found there."""
        return self._rank(answers.odd_cells, X, count)

    def recommend(self, X: Any, count: int = 5) -> RankedCells:
        """The absent or unknown items most likely to belong in each row: their `columns` and `probabilities`."""
        return self._rank(answers.recommendations, X, count)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """P(cell = 1) for rows of causes that are on (1), off (0), or on independently with a probability."""
        parameters = self._parameters()
        on = check_array(as_numbers(X), dtype=np.float64)
        require(on.shape[1] == len(self.priors_), f"Expected {len(self.priors_)} causes in a row, not {on.shape[1]}.")
        require(on.min() >= 0 and on.max() <= 1, "A cause's state must be from 0 to 1. Pass what transform returns.")
        return answers.stacked(
            (answers.expected_cells(on[chunk], parameters) for chunk in self._chunks(len(on))), len(on)
        )

    def sample(self, n_samples: int = 1, random_state: int | np.random.RandomState | None = None) -> np.ndarray:
        """New rows of 0 and 1. Without a `random_state` of its own it uses the estimator's."""
        parameters = self._parameters()
        check_scalar(n_samples, "n_samples", Integral, min_val=1, max_val=MAX_SAMPLED_CELLS // len(self.background_))
        rng = check_random_state(self.random_state if random_state is None else random_state)
        rows = np.empty((n_samples, len(self.background_)), np.uint8)
        for chunk in self._chunks(n_samples):
            on = rng.random_sample((len(rows[chunk]), len(self.priors_))) < self.priors_
            rows[chunk] = rng.random_sample(rows[chunk].shape) < answers.expected_cells(on, parameters)
        return rows

    def summary(self, count: int = 8) -> "DataFrame":
        """Each cause's `prevalence` and up to `count` of its features, with P(feature | cause is on) and its lift."""
        from pandas import DataFrame

        parameters = self._parameters()
        check_scalar(count, "count", Integral, min_val=1)
        return DataFrame(summarise(parameters, OneToOneFeatureMixin.get_feature_names_out(self), count))

    def redundant_causes(self) -> dict[int, str]:
        """The causes that are dead or repeat another, with the reason. Any at all suggest fewer `n_components`."""
        return find_redundant(self._parameters(), self.n_samples_seen_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `transform`'s columns: cause_0, cause_1 and so on."""
        self._check_usable()
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # refuses names that are not those of the fit
        return np.array([f"cause_{cause}" for cause in range(len(self.priors_))], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _runner(self, X: Any) -> Runner:
        return runner_for(X, self.n_jobs, self.client)

    def _method(self, n_causes: int) -> Method:
        require(
            min(self.n_candidates, n_causes) <= MAX_CANDIDATES,
            f"n_candidates is {self.n_candidates}, but time doubles with each: use at most {MAX_CANDIDATES}.",
        )
        pack = Packer(self.threshold, getattr(self, "feature_names_in_", None))
        return Method(int(self.n_candidates), self.search == "climb", pack)

    def _parameters(self) -> Parameters:
        self._check_usable()
        return Parameters(self.components_, self.priors_, self.background_)

    def _training_rows(self, runner: Runner, X: Any, sample_weight: Any, reset: bool) -> TrainingRows:
        source = check_rows(self, X, reset)
        check_size(self.n_components, source.shape[1])
        weights = None if sample_weight is None else check_weights(sample_weight, source)
        return TrainingRows.of(runner, source, weights, self._method(self.n_components).pack)

    def _trainer(self, runner: Runner, rows: TrainingRows) -> Trainer:
        method = self._method(self.n_components)
        batch_size = rows.usual_batch_size(method, self.n_components) if self.batch_size == "auto" else self.batch_size
        schedule = Schedule(batch_size, self.max_iter, self.tol, *_rho_range(self.rho))
        return Trainer(runner, rows.source, rows.weight, method, schedule)

    def _start(self, runner: Runner, rows: TrainingRows, trained: Parameters | None = None) -> State:
        seed = draw_seed(self.random_state)
        starter = Starter(
            rows.sample, rows.weight, self._method(self.n_components), self.n_components, self.init, self.repair
        )
        start = starter.best_of(runner, self.n_init, seed) if trained is None else starter.pruned(runner, trained)
        return State(seed, start)

    def _fit(self, runner: Runner, rows: TrainingRows, trained: Parameters | None = None) -> Self:
        """Train from scratch, or on from a `trained` model that has as many causes or more."""
        trainer = self._trainer(runner, rows)
        in_memory = isinstance(rows.source, Cells)
        identity = self._settings(), rows.source if in_memory else None, trained
        checkpoint = Checkpoint(self.checkpoint, *identity, rows=None if in_memory else (runner, rows.source))
        saved = checkpoint.restore()
        state = self._start(runner, rows, trained) if saved is None else State.restored(saved)
        n_iter = trainer.run(state, rows.monitor, checkpoint)
        state.sort_causes()
        self._keep(state, n_iter, rows.weight)
        checkpoint.finish()
        return self

    def _keep(self, state: State, n_iter: int, n_samples_seen: float) -> Self:
        assert state.statistics is not None
        self.components_, self.priors_, self.background_ = state.parameters
        self.statistics_ = state.statistics._asdict()
        self.history_, self.n_iter_, self.n_samples_seen_ = np.array(state.history), n_iter, n_samples_seen
        return self

    def _answer(self, work: Callable[..., Any], X: Any, *args: Any, join: Callable[..., Any] = answers.stacked) -> Any:
        """`work` for each block of rows, put together by `join(results, n_rows)`."""
        parameters = self._parameters()
        source: RowSource = check_rows(self, X, reset=False)
        with self._runner(X) as runner:
            method = self._method(len(self.priors_))
            block_rows = method.block_rows(*self.components_.shape)
            blocks = runner.each(work, source, block_rows, Describer.of(parameters, method), *args)
            with track("Inferring causes", blocks, source.shape[0] / block_rows) as tracked:
                return join(tracked, source.shape[0])

    def _rank(self, work: Callable[..., RankedCells], X: Any, count: int) -> RankedCells:
        check_scalar(count, "count", Integral, min_val=1)
        return self._answer(work, X, count, join=RankedCells.joined)

    def _chunks(self, n_rows: int) -> list[slice]:
        step = max(1, _CELLS_PER_CHUNK // max(self.components_.shape))
        return [slice(start, start + step) for start in range(0, n_rows, step)]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        _rho_range(self.rho)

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
        require(type(self.n_features_in_) is int, "n_features_in_ is not a whole number")
        n_causes, n_columns = self.components_.shape
        self._method(n_causes)
        require_array(self.history_, "history_", (None,), np.float64)
        require(type(self.n_iter_) is int and self.n_iter_ >= 0, "n_iter_ is not a count")
        weight, activity, hits, trials = Statistics(**self.statistics_)
        require_array(np.array([weight, self.n_samples_seen_]), "n_samples_seen_", (2,), np.float64, 0)
        require_array(activity, "statistics_", (n_causes,), np.float64, 0)
        for counts in (hits, trials):
            require_array(counts, "statistics_", (n_causes + 1, n_columns), np.float32, 0)


def _rho_range(rho: Any) -> tuple[float, float]:
    """The first and the last rho of a fit."""
    if rho is None:
        return np.inf, np.inf
    ends = np.array([rho, rho] if np.isscalar(rho) else rho)
    is_valid = ends.shape == (2,) and ends.dtype.kind in "iuf" and ends.min() >= 1 and ends.max() <= MAX_RHO
    require(is_valid, f"rho must be None, or one or two numbers from 1 to {MAX_RHO}.")
    return float(ends[0]), float(ends[1])
