"""The `CauseModel` estimator."""

from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from sparsight._core.base import draw_seed, fits_afresh, fits_further
from sparsight._core.checks import require, require_array
from sparsight._core.compute.rows import RowSource
from sparsight._core.compute.runner import Runner
from sparsight._core.frames import as_pandas, is_frame
from sparsight._core.parameters import BOOLEAN, COUNT, JOBS, NONE, PATH, SEED, Constraints, one_of, real, whole
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight._core.persist.safe_write import PathLike
from sparsight.causes import results
from sparsight.causes.findings import FINDINGS, CauseEstimator
from sparsight.causes.grouped.choice import SizeTrial, Wishes
from sparsight.causes.grouped.em import GroupedLearner
from sparsight.causes.grouped.fitting import GroupedFitter
from sparsight.causes.grouped.inference import Sampler
from sparsight.causes.grouped.start import Start, find_start, largest_first
from sparsight.causes.inputs import TrainingRows, check_rows, check_size, check_weights, compared_rows, rows_for_levels
from sparsight.causes.levels import Levels, find_categories, find_counts, with_level_numbers
from sparsight.causes.mixture import MAX_CHANCE, MIN_CHANCE, Mixture, Rule
from sparsight.causes.questions import Questions
from sparsight.causes.training import Schedule, Statistics, StepwiseEM, TrainingState

MAX_DRAWS = 16_384
MAX_DRAWN_STATES = 1 << 24  # draws × causes


class CauseModel(CauseEstimator):
    """Explain a table by exclusive groups and overlapping causes, and choose how many of each it supports.

    Each row is in one group, which has its own background b and its own prevalences π of the causes. The causes are
    shared by all groups. A cell is yes with the probability::

        rule "max":  max(b_cd, max_h s_h W_hd)        rule "or":  1 − (1 − b_cd) Π_h (1 − s_h W_hd)

    With no causes this is a latent class model, and with one group and the maximum it is `BinaryMaximalCauses`.

    Columns may be yes/no (0 and 1), categories (text or pandas' category type), ordered levels (an ordered category)
    or counts (whole numbers that go above 1). Any cell may be missing.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of causes, from 0 up. "auto" chooses it on held-out rows.
    n_groups : int or "auto", default="auto"
        The number of groups, from 1 up. "auto" chooses it on held-out rows.
    rule : {"auto", "max", "or"}, default="auto"
        How causes combine. Under "max" the strongest one decides a cell, and under "or" each has its own chance to
        make it yes.
    absence : bool or "auto", default="auto"
        Whether causes take away, and do not add, the yes/no columns that are yes in more than 60% of rows. "auto" tries
        both on held-out rows.
    max_components : int, default=64
        The most causes that "auto" tries.
    max_groups : int, default=256
        The most groups that "auto" tries.
    n_draws : int, default=256
        The weighted draws of a group and causes from which a row's results are estimated. They are exact where the
        groups times 2 to the power of the causes are at most four times this. It can be changed after fitting.
    threshold : float, optional
        If given, a number is yes when it is above this, and no column is a count.
    batch_size : int, "auto" or None, default="auto"
        The rows in a step of the final training, or None for all.
    max_iter : int, default=300
        The most passes over the rows in the final training.
    tol : float, default=2e-5
        Training ends when a step raises the score by less than this share. With 0 it makes every pass.
    checkpoint : str or path-like, optional
        A file from which a fit that was killed resumes.
    random_state : int or RandomState, optional
        The seed for the order of the batches in the final training, for `bootstrap` and for `sample`. The choice of
        the model follows from the rows alone.
    n_jobs : int, optional
        The number of threads, by default one for each core. It never changes a result.
    client : dask.distributed.Client or str, optional
        A client or a scheduler's address, to work on a cluster. It never changes a result.

    Attributes
    ----------
    n_components_, n_groups_ : int
        The numbers of causes and groups. 0 and 1 mean that no structure was found.
    rule_ : str
        "max" or "or".
    causes_, groups_, baselines_ : DataFrame
        The causes and groups with their evidence, and held-out scores beside those of simpler models.
    components_ : ndarray of shape (n_components_, n_questions)
        W. A yes/no column is one question, and a column of L levels is L − 1. `summary` and `feature_probabilities`
        speak in the table's own columns.
    prevalences_ : ndarray of shape (n_groups_, n_components_)
        π, the share of each group's rows in which each cause is on. `priors_` is that share in all rows.
    backgrounds_ : ndarray of shape (n_groups_, n_questions)
        b. `background_` is its mean over the groups.
    group_shares_ : ndarray of shape (n_groups_,)
        The share of rows in each group. `fit` puts the largest group and the most prevalent cause first.
    absent_columns_ : ndarray of int
        The columns that causes take away. For these, W and b are chances of a no.
    levels_ : list
        For each column that is not yes/no: its number, its kind, its levels, and how they are coded.
    trials_ : list
        For each model that was tried: its causes, groups, rule and held-out score.
    n_samples_seen_ : float
        The number of rows, or their total weight.
    converged_ : bool
        Whether training ended because the score was level.
    history_ : ndarray
        The learning curve of the final training, in nats per row.
    n_iter_ : int
        The passes that it began.

    Examples
    --------
    >>> import pandas as pd
    >>> from sparsight import CauseModel
    >>> birds, cats = [[1, 0, 2, "eggs"]] * 40, [[0, 1, 4, "live"]] * 20
    >>> animals = pd.DataFrame(birds + cats, columns=["feathers", "fur", "legs", "young"])
    >>> model = CauseModel(random_state=0).fit(animals)
    >>> model.n_components_, model.n_groups_
    (0, 2)
    >>> model.impute(animals.head(1).assign(young=None))["young"].tolist()
    ['eggs']
    """

    levels_: list[list[Any]]

    _kind = "CauseModel"
    _saved = (
        *("components_", "prevalences_", "backgrounds_", "group_shares_", "rule_", "levels_", "absent_columns_"),
        *("n_ones_", "trials_", "history_", "n_iter_", "n_samples_seen_", "statistics_", *FINDINGS),
    )
    _constraints: ClassVar[Constraints] = {
        "n_components": whole(0, 2**31 - 1) | one_of("auto"),
        "n_groups": COUNT | one_of("auto"),
        "rule": one_of("auto", "max", "or"),
        "absence": BOOLEAN | one_of("auto"),
        "max_components": whole(0, 2**31 - 1),
        "max_groups": COUNT,
        "n_draws": whole(1, MAX_DRAWS),
        "threshold": real() | NONE,
        "batch_size": COUNT | one_of("auto") | NONE,
        "max_iter": COUNT,
        "tol": real(0),
        "checkpoint": PATH | NONE,
        "random_state": SEED,
        "n_jobs": JOBS,
    }

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        n_groups: int | Literal["auto"] = "auto",
        rule: Literal["auto", "max", "or"] = "auto",
        *,
        absence: bool | Literal["auto"] = "auto",
        max_components: int = 64,
        max_groups: int = 256,
        n_draws: int = 256,
        threshold: float | None = None,
        batch_size: int | Literal["auto"] | None = "auto",
        max_iter: int = 300,
        tol: float = 2e-5,
        checkpoint: PathLike | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        client: Any = None,
    ) -> None:
        self.n_components = n_components
        self.n_groups = n_groups
        self.rule = rule
        self.absence = absence
        self.max_components = max_components
        self.max_groups = max_groups
        self.n_draws = n_draws
        self.threshold = threshold
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client

    @fits_afresh
    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Choose the model on held-out rows, and train it on all rows.

        The choice uses at most 25,000 rows. With fewer than 8, nothing is held out and "auto" finds no structure.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            Memory maps, folders of shards and Dask arrays are read a batch at a time. NaN marks a missing cell.
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional
            A row of weight 2 counts as two copies of it. Weights that average below 1 are scaled up to 1.

        Returns
        -------
        self
        """
        with self._runner(X) as runner:
            return self._fit(runner, X, sample_weight)

    @fits_further
    def partial_fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn from one pass over more rows.

        The first call is a `fit`, which settles the levels, the rule and the numbers, so give it plenty of rows. Later
        calls drop the gains, counts and intervals, which `assess` and `bootstrap` measure again.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,), optional

        Returns
        -------
        self
        """
        with self._runner(X) as runner:
            if not self.__sklearn_is_fitted__():
                return self._fit(runner, X, sample_weight)
            mixture, source = self._mixture(), self._source(X)
            for name, fitted in (
                ("n_components", mixture.n_causes),
                ("n_groups", mixture.n_groups),
                ("rule", mixture.rule),
            ):
                require(getattr(self, name) in ("auto", fitted), f"{name} has changed. Call fit to start again.")
            weights = None if sample_weight is None else check_weights(sample_weight, source)
            rows = TrainingRows.of(runner, source, weights, self._questions())
            state = TrainingState(self.n_iter_, mixture, Statistics(**self.statistics_), history=list(self.history_))
            self._trainer(runner, rows, mixture, self.n_samples_seen_).continue_stream(state, self.n_samples_seen_)
        self._forget_evidence()
        return self._keep(state, self.n_iter_ + 1, self.n_samples_seen_ + rows.weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability that each row is in each group.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows, n_groups_)
        """
        return self._answer(results.posterior_part, X, "groups")

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest group of each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,)

        Examples
        --------
        >>> from sparsight import CauseModel
        >>> model = CauseModel(0, 2, random_state=0).fit([[1, 1, 0, 0]] * 30 + [[0, 0, 1, 1]] * 10)
        >>> model.predict([[1, 1, 0, 0], [0, 0, 1, 1]]).tolist()
        [0, 1]
        """
        return self.predict_proba(X).argmax(axis=1)

    @property
    def n_components_(self) -> int:
        """The number of causes."""
        return len(self.components_)

    @property
    def n_groups_(self) -> int:
        """The number of groups."""
        return len(self.group_shares_)

    @property
    def priors_(self) -> np.ndarray:
        """The share of all rows in which each cause is on."""
        return self._mixture().priors

    @property
    def background_(self) -> np.ndarray:
        """The mean of `backgrounds_` over all rows."""
        return self._mixture().shares @ self.backgrounds_

    def _fit(self, runner: Runner, X: Any, sample_weight: Any) -> Self:
        source, weights = self._find_levels(runner, X, sample_weight)
        plain = self._questions()
        wishes, compared = self._wishes(int(plain.firsts[-1])), compared_rows(runner, source, weights, plain)
        checkpoint = Checkpoint(self.checkpoint, self._settings(), self.levels_, weights, rows=(runner, source))
        saved = checkpoint.restore() or {"trials": []}
        if "start" in saved:
            start, state = Start.restored(saved["start"]), TrainingState.restored(saved["state"], Mixture)
        else:

            def on_trial(trials: list[SizeTrial]) -> None:
                checkpoint.offer(lambda: {"trials": trials})

            resumed = [SizeTrial.restored(trial) for trial in saved["trials"]]
            start = find_start(runner, compared, plain, wishes, on_trial, resumed)
            state = TrainingState(draw_seed(self.random_state), start.mixture)
        self.absent_columns_, self.n_ones_, self.trials_ = start.reversed_columns, start.n_ones, start.trials
        rows = TrainingRows.of(runner, source, weights, self._questions())
        trainer = self._trainer(runner, rows, state.parameters)
        n_iter = trainer.run(
            state, rows.monitor, lambda: checkpoint.offer(lambda: {"start": start, "state": vars(state)})
        )
        assert state.statistics is not None
        mixture, statistics = largest_first(state.parameters, state.statistics)
        self._keep(replace(state, parameters=mixture, statistics=statistics), n_iter, rows.weight)
        self.converged_ = bool(state.is_level)
        if (held_out := start.evidence(runner, mixture, compared, self._questions())) is not None:
            self.held_out_ = held_out._asdict()
        self._count(runner, self._questions().reverse(compared))
        checkpoint.finish()
        return self

    def _find_levels(self, runner: Runner, X: Any, sample_weight: Any) -> tuple[RowSource, np.ndarray | None]:
        """Set `levels_`, and return the rows as numbers, with their weights."""
        levels = find_categories(as_pandas(X)) if is_frame(X) else []
        source = check_rows(self, with_level_numbers(as_pandas(X), levels) if levels else X, reset=True)
        weights = None if sample_weight is None else check_weights(sample_weight, source)
        if self.threshold is None:
            levels += find_counts(*rows_for_levels(runner, source, weights), {own.column for own in levels})
        self.levels_, self.absent_columns_ = [list(own) for own in sorted(levels)], np.empty(0, np.int64)
        return source, weights

    def _wishes(self, n_questions: int) -> Wishes:
        n_causes, n_groups = (
            None if isinstance(size, str) else int(size) for size in (self.n_components, self.n_groups)
        )
        check_size(n_causes or 0, n_questions)
        check_size(n_groups or 1, n_questions, "groups")
        self._check_draws(n_causes or 0)
        rule, absence = (
            None if self.rule == "auto" else self.rule,
            None if self.absence == "auto" else bool(self.absence),
        )
        return Wishes(n_causes, n_groups, rule, absence, int(self.max_components), int(self.max_groups))

    def _trainer(
        self, runner: Runner, rows: TrainingRows, mixture: Mixture, weight_seen: float = 0.0
    ) -> StepwiseEM[Mixture]:
        usual = self._fitter().batch_size(mixture, rows.source.shape[0])
        schedule = Schedule(usual if isinstance(self.batch_size, str) else self.batch_size, self.max_iter, self.tol)
        return StepwiseEM(
            runner, rows.source, GroupedLearner(weight_seen + rows.weight, self.n_ones_, self._questions()), schedule
        )

    def _keep(self, state: TrainingState[Mixture], n_iter: int, n_samples_seen: float) -> Self:
        assert state.statistics is not None
        _, self.prevalences_, self.backgrounds_, self.group_shares_, self.rule_ = state.parameters
        self.components_, self.statistics_ = state.parameters.shown_components(), state.statistics._asdict()
        self.history_, self.n_iter_, self.n_samples_seen_ = np.array(state.history), n_iter, n_samples_seen
        return self

    def _mixture(self) -> Mixture:
        self._check_usable()
        rule: Rule = self.rule_
        least = self.backgrounds_.min(axis=0) if rule == "max" else 0
        components = np.where(self.components_ > least, self.components_, 0)
        return Mixture(components, self.prevalences_, self.backgrounds_, self.group_shares_, rule)

    def _questions(self) -> Questions:
        names, levels = getattr(self, "feature_names_in_", None), [Levels(*own) for own in self.levels_]
        return Questions(self.n_features_in_, self.threshold, names, levels, self.absent_columns_)

    def _inference(self) -> Sampler:
        return Sampler.of(self._mixture(), int(self.n_draws), self.n_ones_)

    def _fitter(self) -> GroupedFitter:
        return GroupedFitter(self.n_ones_)

    def _source(self, X: Any) -> RowSource:
        categories = [own for own in self._questions().levels if own.kind != "count"]
        if categories:
            from pandas import DataFrame

            X = as_pandas(X) if is_frame(X) else DataFrame(X)
            names = getattr(self, "feature_names_in_", X.columns)
            if X.shape[1] == self.n_features_in_ and list(X.columns) in (list(names), list(range(X.shape[1]))):
                X = with_level_numbers(X, categories)
            else:  # say what is wrong with the columns, and not that they hold text
                check_rows(self, DataFrame(np.zeros((1, X.shape[1])), columns=X.columns), reset=False)
        return check_rows(self, X, reset=False)

    def _check_draws(self, n_causes: int) -> None:
        require(
            self.n_draws * n_causes <= MAX_DRAWN_STATES,
            f"{self.n_draws:,} draws of {n_causes:,} causes would take too much memory. Lower n_draws.",
        )

    def _check_fitted(self) -> None:
        require(isinstance(self.rule_, str) and self.rule_ in ("max", "or"), "rule_ is neither 'max' nor 'or'")
        require(isinstance(self.n_ones_, float) and 0 <= self.n_ones_ < np.inf, "n_ones_ is not a count")
        require(isinstance(self.levels_, list) and all(len(own) == 4 for own in self.levels_), "levels_ is damaged")
        require_array(self.group_shares_, "group_shares_", (None,), np.float64, 1e-300, 1)
        require(abs(self.group_shares_.sum() - 1) < 1e-8, "group_shares_ does not add up to 1")
        require_array(self.backgrounds_, "backgrounds_", (self.n_groups_, None), np.float64, MIN_CHANCE, MAX_CHANCE)
        n_questions, questions = self.backgrounds_.shape[1], self._questions()
        require(1 <= self.n_features_in_ <= n_questions, "backgrounds_ has too few columns")
        for levels in questions.levels:
            levels.check(self.n_features_in_)
        require((np.diff([levels.column for levels in questions.levels]) > 0).all(), "levels_ is out of order")
        require(questions.firsts[-1] == n_questions, "backgrounds_ has the wrong number of columns")
        require_array(self.absent_columns_, "absent_columns_", (None,), np.int64, 0, self.n_features_in_ - 1)
        is_sound = (np.diff(self.absent_columns_) > 0).all() and questions.is_yes_no[self.absent_columns_].all()
        require(is_sound, "absent_columns_ must list yes/no columns in order")
        require_array(self.components_, "components_", (None, n_questions), np.float64, 0, MAX_CHANCE)
        shape = self.n_groups_, self.n_components_
        require_array(self.prevalences_, "prevalences_", shape, np.float64, MIN_CHANCE, MAX_CHANCE)
        check_size(self.n_components_, n_questions)
        check_size(self.n_groups_, n_questions, "groups")
        self._check_draws(self.n_components_)

    def _check_loaded(self) -> None:
        require(isinstance(self.trials_, list) and all(len(trial) == 4 for trial in self.trials_), "trials_ is damaged")
        self._check_training((self.n_groups_, self.n_components_ + 1))
        self._findings()
