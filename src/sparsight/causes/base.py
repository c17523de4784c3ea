"""What the two estimators of causes answer about rows, whatever their kernels."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state, check_scalar

from sparsight._core.base import SavedModel
from sparsight._core.checks import require, require_array
from sparsight._core.compute.placement import runner_for
from sparsight._core.compute.rows import RowSource
from sparsight._core.compute.runner import Runner
from sparsight._core.frames import as_numbers, as_pandas, is_frame, like_frame
from sparsight._core.progress import track
from sparsight.causes import results
from sparsight.causes.inputs import check_rows, check_weights
from sparsight.causes.levels import with_level_names
from sparsight.causes.mixture import Mixture
from sparsight.causes.questions import Questions
from sparsight.causes.results import Inference, RankedCells
from sparsight.causes.training import Statistics

MAX_SAMPLED_CELLS = 1 << 32
_CELLS_PER_CHUNK = 1 << 21


class RowMethods(TransformerMixin, SavedModel):
    """A subclass gives its model in `_mixture`, how it reads rows in `_questions`, and its `_inference`."""

    components_: np.ndarray
    history_: np.ndarray
    n_iter_: int
    n_samples_seen_: float
    statistics_: dict[str, Any]
    random_state: int | np.random.RandomState | None
    n_jobs: int | None
    client: Any

    def transform(self, X: Any) -> np.ndarray:
        """The probability that each cause is on in each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            Rows like those of `fit`. NaN marks a missing cell.

        Returns
        -------
        ndarray of shape (n_rows, n_causes)

        Examples
        --------
        >>> from sparsight import BinaryMaximalCauses
        >>> rows = [[1, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]] * 20
        >>> BinaryMaximalCauses(1, random_state=0).fit(rows).transform([[1, 1, 1, 0], [0, 0, 0, 0]]).round().tolist()
        [[1.0], [0.0]]
        """
        return self._answer(results.posterior_part, X, "causes")

    def assign(self, X: Any) -> np.ndarray:
        """Each row's set of causes, as 0 and 1.

        `BinaryMaximalCauses` gives the likeliest set. `CauseModel` gives, of the sets that it weighed, the one that
        agrees best with `transform`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows, n_causes)
        """
        return self._answer(results.posterior_part, X, "states")

    def score_samples(self, X: Any) -> np.ndarray:
        """The log probability of each row's observed cells, in nats. The lowest are the odd rows.

        It is exact for small models. Otherwise `BinaryMaximalCauses` gives a lower bound, and `CauseModel` an
        estimate whose expectation is one.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._answer(results.posterior_part, X, "scores")

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional

        Returns
        -------
        float
        """
        scores = self.score_samples(X)
        return float(
            np.average(scores, weights=None if sample_weight is None else check_weights(sample_weight, scores))
        )

    def impute(self, X: Any) -> Any:
        """Fill each missing cell from the rest of its row.

        A yes/no cell gets the probability of a yes, a category or an ordered answer its likeliest level, and a count
        its expected value. `predict_cells` gives the probability of every level.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            Of the same kind as `X`.

        Examples
        --------
        >>> from sparsight import BinaryMaximalCauses
        >>> model = BinaryMaximalCauses(1, random_state=0).fit([[1, 1, 1], [0, 0, 0]] * 50)
        >>> model.impute([[1, 1, float("nan")]]).round().tolist()
        [[1.0, 1.0, 1.0]]
        """
        filled, levels = self._answer(results.imputed, X), self._questions().levels
        if not is_frame(X) and all(own.kind == "count" for own in levels):
            return sparse.csr_matrix(filled) if sparse.isspmatrix(X) else filled
        dense = filled.toarray() if sparse.issparse(filled) else filled
        if not is_frame(X):
            return with_level_names(dense, levels, None, None).to_numpy()
        given = as_pandas(X)
        return like_frame(with_level_names(dense, levels, given.index, given.columns), X)

    def predict_cells(self, X: Any) -> np.ndarray:
        """For every cell, observed or not, its probabilities given the other cells of its row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows, n_outcomes)
            The probability of a yes for a yes/no column, and of each level for any other. `outcome_names_` names them.
        """
        return self._answer(results.outcome_chances, X)

    def odd_cells(self, X: Any, count: int = 3) -> RankedCells:
        """The observed cells of each row that the rest of the row makes least likely.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        count : int, default=3
            The cells to give for each row.

        Returns
        -------
        RankedCells
            Their `columns`, and the `probabilities` of the values found there.

        Examples
        --------
        >>> from sparsight import BinaryMaximalCauses
        >>> model = BinaryMaximalCauses(1, random_state=0).fit([[1, 1, 1, 1], [0, 0, 0, 0]] * 50)
        >>> model.odd_cells([[1, 1, 0, 1]], count=1).columns.tolist()
        [[2]]
        """
        return self._rank(results.odd_cells, X, count)

    def recommend(self, X: Any, count: int = 5) -> RankedCells:
        """The absent or unknown yes/no items that are most likely to belong in each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        count : int, default=5
            The items to give for each row.

        Returns
        -------
        RankedCells
            Their `columns` and `probabilities`.
        """
        return self._rank(results.recommendations, X, count)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The probabilities of the cells, given the causes. The groups count as far as those causes suggest them.

        Parameters
        ----------
        X : array of shape (n_rows, n_causes)
            1 for a cause that is on, 0 for one that is off, or the probability with which it is on.

        Returns
        -------
        ndarray of shape (n_rows, n_outcomes)
            As from `predict_cells`.
        """
        mixture, questions = self._mixture(), self._questions()
        on = check_array(as_numbers(X), dtype=np.float64, ensure_min_features=0)
        require(on.shape[1] == mixture.n_causes, f"Expected {mixture.n_causes} causes in a row, not {on.shape[1]}.")
        require(((on >= 0) & (on <= 1)).all(), "A cause's state must be from 0 to 1. Pass what transform returns.")
        raised = mixture.raised()

        def expected(states: np.ndarray) -> np.ndarray:
            chances = mixture.groups_given(states)
            cells = (
                mixture.expected_cells(states, np.full(len(states), group), raised) for group in range(mixture.n_groups)
            )
            return np.asarray(
                sum(
                    chance[:, None] * questions.outcome_chances(own)
                    for chance, own in zip(chances.T, cells, strict=True)
                )
            )

        return results.stacked((expected(on[chunk]) for chunk in _chunks(len(on), mixture)), len(on))

    def sample(self, n_samples: int = 1, random_state: int | np.random.RandomState | None = None) -> Any:
        """Make up new rows.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int or RandomState, optional
            By default the estimator's own.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_columns)
            An array of 0 and 1 if every column is yes/no. Otherwise a DataFrame, in which a count is the rounded mean
            of the range that it falls in.
        """
        mixture, questions = self._mixture(), self._questions()
        check_scalar(n_samples, "n_samples", Integral, min_val=1, max_val=MAX_SAMPLED_CELLS // mixture.n_columns)
        rng = check_random_state(self.random_state if random_state is None else random_state)
        rows, raised = (
            np.empty((n_samples, questions.n_columns), float if questions.levels else np.uint8),
            mixture.raised(),
        )
        for chunk in _chunks(n_samples, mixture):
            n_rows = len(rows[chunk])
            groups = (
                rng.choice(mixture.n_groups, n_rows, p=mixture.shares)
                if mixture.n_groups > 1
                else np.zeros(n_rows, int)
            )
            on = rng.random_sample((n_rows, mixture.n_causes)) < mixture.prevalences[groups]
            yes = rng.random_sample((n_rows, mixture.n_columns)) < mixture.expected_cells(on, groups, raised)
            rows[chunk] = np.rint(questions.typical_values(questions.outcome_chances(yes.astype(np.float32))))
        return (
            with_level_names(rows, questions.levels, None, getattr(self, "feature_names_in_", None))
            if questions.levels
            else rows
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`: cause_0, cause_1 and so on.

        Parameters
        ----------
        input_features : list of str, optional
            If given, they must be the names of the columns of `fit`.

        Returns
        -------
        ndarray of str
        """
        n_causes = self._mixture().n_causes
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # refuses names that are not those of the fit
        return np.array([f"cause_{cause}" for cause in range(n_causes)], dtype=object)

    @property
    def column_names_(self) -> np.ndarray:
        """The names of the columns of `fit`, or "column 1", "column 2" and so on if they had none."""
        self._require_fitted()
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_
        return np.array([f"column {column + 1}" for column in range(self.n_features_in_)], dtype=object)

    @property
    def outcome_names_(self) -> np.ndarray:
        """The names of the columns of `predict_cells`: a yes/no column's own name, and "column = level" for a level."""
        self._check_usable()
        return self._questions().outcome_names(self.column_names_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _mixture(self) -> Mixture:
        """The fitted model, checked."""
        raise NotImplementedError

    def _questions(self) -> Questions:
        raise NotImplementedError

    def _inference(self) -> Inference:
        raise NotImplementedError

    def _source(self, X: Any) -> RowSource:
        """Rows for a fitted model, as numbers, with their shape and names checked."""
        return check_rows(self, X, reset=False)

    def _runner(self, X: Any) -> Runner:
        return runner_for(X, self.n_jobs, self.client)

    def _answer(self, work: Callable[..., Any], X: Any, *args: Any, join: Callable[..., Any] = results.stacked) -> Any:
        """`work` for each block of rows, put together by `join(results, n_rows)`."""
        inference, source = self._inference(), self._source(X)
        with self._runner(X) as runner:
            blocks = runner.each(work, source, inference.block_rows, self._questions(), inference, *args)
            with track("Inferring causes", blocks, source.shape[0] / inference.block_rows) as tracked:
                return join(tracked, source.shape[0])

    def _rank(self, work: Callable[..., RankedCells], X: Any, count: int) -> RankedCells:
        check_scalar(count, "count", Integral, min_val=1)
        return self._answer(work, X, count, join=RankedCells.joined)

    def _check_training(self, activity_shape: tuple[int, ...]) -> None:
        """Check what training leaves for `partial_fit` to go on from."""
        mixture = self._mixture()
        require(type(self.n_features_in_) is int, "n_features_in_ is not a whole number")
        require_array(self.history_, "history_", (None,), np.float64)
        require(type(self.n_iter_) is int and self.n_iter_ >= 0, "n_iter_ is not a count")
        weight, activity, hits, trials = Statistics(**self.statistics_)
        require_array(np.array([weight, self.n_samples_seen_]), "n_samples_seen_", (2,), np.float64, 0)
        require_array(activity, "statistics_", activity_shape, np.float64, 0)
        for counts in (hits, trials):
            require_array(
                counts, "statistics_", (mixture.n_causes + mixture.n_groups, mixture.n_columns), np.float32, 0
            )


def _chunks(n_rows: int, mixture: Mixture) -> list[slice]:
    step = max(1, _CELLS_PER_CHUNK // max(mixture.n_columns, mixture.n_causes, mixture.n_groups))
    return [slice(start, start + step) for start in range(0, n_rows, step)]
