"""What the two estimators of causes say about what they found, and how far to trust it."""

from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import check_scalar

from sparsight._core.base import draw_seed, fits_further
from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight._core.frames import as_pandas, is_frame
from sparsight.causes import results
from sparsight.causes.base import RowMethods
from sparsight.causes.cells import Cells
from sparsight.causes.evidence import tables
from sparsight.causes.evidence.counting import count_members
from sparsight.causes.evidence.gains import assess_afresh
from sparsight.causes.evidence.matching import unit_shares
from sparsight.causes.evidence.records import Counts, HeldOutGains, Resampled
from sparsight.causes.evidence.resampling import resample, resampling_seconds
from sparsight.causes.features import feature_chances
from sparsight.causes.folds import Fitter
from sparsight.causes.inputs import check_weights, compared_rows
from sparsight.causes.questions import Questions
from sparsight.causes.results import Inference

if TYPE_CHECKING:
    from pandas import DataFrame

FINDINGS = ("converged_", "counts_", "held_out_", "resampled_", "names_")  # all optional in a file
N_RESAMPLES, MAX_RESAMPLES = 40, 10_000


def _observed_features(block: Any, questions: Questions, _: Inference, features: Any) -> np.ndarray:
    yes, missing = (matrix.toarray() for matrix in questions(block).matrices())
    is_missing = np.repeat(missing[:, questions.firsts[:-1]], np.diff(questions.first_outcomes), axis=1)
    return np.where(is_missing, np.nan, feature_chances(questions, yes))[:, features]


class CauseEstimator(RowMethods):
    """A subclass also gives the `_fitter` that refits it."""

    converged_: bool
    counts_: dict[str, Any]
    held_out_: dict[str, Any]
    resampled_: dict[str, Any]
    names_: list[str | None]

    @property
    def causes_(self) -> "DataFrame":
        """A DataFrame with a row for each cause.

        It has the `name`, the `prevalence` with its 95% interval from `prevalence_low` to `prevalence_high`, the
        `stability`, the held-out `gain` in nats per row with its `gain_error`, the `n_rows` that have the cause, and a
        `verdict`. What has not been measured yet is NaN.

        The verdict is "untested" before `assess`, and "could be noise" if the gain is within two standard errors of
        nothing. Otherwise it is "supported" before `bootstrap`, and then "stable" at a stability of 0.8 or "unstable".
        """
        return self._findings().units("cause")

    @property
    def groups_(self) -> "DataFrame":
        """As `causes_`, for the groups. A model without groups has one row, for all rows."""
        return self._findings().units("group")

    @property
    def baselines_(self) -> "DataFrame":
        """A DataFrame of held-out scores: this model's, and those of the simpler models that it was compared with.

        Each row has `n_components`, `n_groups`, the `score` in nats per row, how far it is `behind` this model, and the
        standard `error` of that. It has no rows before `assess`.
        """
        return self._findings().baselines()

    @property
    def components_interval_(self) -> np.ndarray:
        """The ends of a 95% interval for `components_`, as (2, causes, columns). NaN before `bootstrap`."""
        resampled = self._findings().resampled
        return np.full((2, *self.components_.shape), np.nan) if resampled is None else resampled.components

    def summary(self, count: int = 8) -> "DataFrame":
        """The features that tell most about each cause.

        Parameters
        ----------
        count : int, default=8
            The most features to list for a cause. Those that it hardly changes are left out.

        Returns
        -------
        DataFrame
            A row for each cause and feature, best first. `probability` is the model's for the feature when the cause
            is on, and `lift` is that over its probability in all rows. `low` and `high` are the ends of its 95%
            interval, after `bootstrap`. Of the rows that have the cause, `out_of` have the column observed and `count`
            show the feature. `prevalence`, `name` and `verdict` are those of `causes_`. The feature is about the
            table's `column`, and `feature_number` is its place in `feature_probabilities`.

        Examples
        --------
        >>> import pandas as pd
        >>> from sparsight import BinaryMaximalCauses
        >>> rows = pd.DataFrame([[1, 1, 0]] * 9 + [[0, 0, 1], [0, 0, 0]] * 20, columns=["fever", "cough", "rash"])
        >>> BinaryMaximalCauses(1, random_state=0).fit(rows).summary()[["feature", "count", "out_of"]]
          feature  count  out_of
        0   fever    9.0     9.0
        1   cough    9.0     9.0
        """
        check_scalar(count, "count", Integral, min_val=1)
        return self._findings().features("cause", count)

    def group_summary(self, count: int = 8) -> "DataFrame":
        """The features that tell most about each group, by their presence or by their absence.

        Parameters
        ----------
        count : int, default=8
            The most features to list for a group.

        Returns
        -------
        DataFrame
            As from `summary`, with a column `group` in place of `cause`. It is empty for a model without groups.
        """
        check_scalar(count, "count", Integral, min_val=1)
        return self._findings().features("group", count)

    def feature_probabilities(self, short_names: bool = False) -> "DataFrame":
        """The probability of every feature given each cause and each group, and in all rows.

        Parameters
        ----------
        short_names : bool, default=False
            Whether long names lose the question that they share with their neighbours.

        Returns
        -------
        DataFrame
            Its rows are cause_0, cause_1, ..., group_0, ... and "overall". Its columns are the features: a yes/no
            column, a level of a category, or an ordered column or a count reaching a level.
        """
        return self._findings().probabilities(short_names)

    def observed_features(self, X: Any, features: Any = None) -> np.ndarray:
        """Which features each row has.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        features : array of int, optional
            The places of the features wanted, among the columns of `feature_probabilities`. By default, all.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            0 and 1, and NaN where the column is missing.
        """
        return self._answer(_observed_features, X, slice(None) if features is None else np.asarray(features, int))

    def redundant_causes(self) -> dict[int, str]:
        """The causes that are dead or repeat another. Any at all suggest that fewer would do.

        Returns
        -------
        dict
            The reason for each such cause, by its number.
        """
        return tables.find_redundant(self._mixture(), self.n_samples_seen_)

    @fits_further
    def rename(self, names: Mapping[Any, str | None]) -> Self:
        """Give causes and groups names of your own, which are saved with the model.

        Parameters
        ----------
        names : dict
            The new name for each of "cause_0", "group_2" and so on, a cause's number, or a present name. None brings
            back the name that is made from the features.

        Returns
        -------
        self

        Examples
        --------
        >>> from sparsight import BinaryMaximalCauses
        >>> model = BinaryMaximalCauses(1, random_state=0).fit([[1, 1, 0], [0, 0, 0]] * 20)
        >>> model.causes_["name"].tolist()
        ['column 1 + column 2']
        >>> model.rename({"cause_0": "flu"}).causes_["name"].tolist()
        ['flu']
        """
        self.names_ = self._findings().renamed(names)
        return self

    @fits_further
    def assess(self, X: Any, sample_weight: Any = None) -> Self:
        """Measure what the model, and each of its causes and groups, gains on held-out rows.

        Models of the same size are fitted afresh to parts of `X` and scored on the rest, which takes up to three times
        as long as a fit. `CauseModel.fit` has done this already. It uses at most 25,000 rows.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            The rows of `fit`.
        sample_weight : array of shape (n_rows,), optional

        Returns
        -------
        self
            Now with `baselines_`, and with gains, counts and verdicts in `causes_` and `groups_`.

        Examples
        --------
        >>> from sparsight import BinaryMaximalCauses
        >>> rows = [[1, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]] * 20
        >>> BinaryMaximalCauses(1, random_state=0).fit(rows).assess(rows).causes_["verdict"].tolist()
        ['supported']
        """
        with self._runner(X) as runner:
            self._assess(runner, self._compared_rows(runner, X, sample_weight)[0])
        return self

    @fits_further
    def bootstrap(self, X: Any, n_resamples: int = N_RESAMPLES, sample_weight: Any = None) -> Self:
        """Refit the model to resampled rows, for intervals and for the stability of each cause and group.

        In each resample, new causes and groups compete with the model's for its places. The stability is the share of
        resamples in which one keeps its place and its features. The intervals take the numbers of causes and groups as
        given. The resamples run on all cores, or on the cluster. It runs `assess` first, if that has not been done.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            The rows of `fit`. Of more than 25,000, a sample is used and the intervals are scaled to all.
        n_resamples : int, default=40
        sample_weight : array of shape (n_rows,), optional

        Returns
        -------
        self
            Now with intervals in `causes_`, `groups_`, `summary` and `components_interval_`.

        Examples
        --------
        >>> from sparsight import BinaryMaximalCauses
        >>> rows = [[1, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]] * 20
        >>> model = BinaryMaximalCauses(1, random_state=0).fit(rows).bootstrap(rows, n_resamples=5)
        >>> model.causes_[["stability", "verdict"]].values.tolist()
        [[1.0, 'stable']]
        """
        check_scalar(n_resamples, "n_resamples", Integral, min_val=2, max_val=MAX_RESAMPLES)
        with self._runner(X) as runner:
            rows, total_weight = self._compared_rows(runner, X, sample_weight)
            if not hasattr(self, "held_out_"):
                self._assess(runner, rows)
            seed = draw_seed(self.random_state)
            model = self._fitter(), self._mixture(), self._questions()
            self.resampled_ = resample(runner, *model, rows, total_weight, range(seed, seed + n_resamples))._asdict()
        return self

    def bootstrap_seconds(self, n_resamples: int = N_RESAMPLES) -> float:
        """Roughly how long `bootstrap` would take on one core. It follows from the sizes, and not from a clock.

        Parameters
        ----------
        n_resamples : int, default=40

        Returns
        -------
        float
        """
        return resampling_seconds(self._fitter(), self._mixture(), self.n_samples_seen_, n_resamples)

    def associate(self, X: Any, covariates: Any, adjust: Any = ()) -> "DataFrame":
        """Test each cause and group against labels and numbers that the model was not fitted to.

        Each test is a logistic regression of having the cause on one covariate, which allows for the doubt about which
        rows have it. Rows that lack the covariate, or one that is adjusted for, are left out of that test.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        covariates : DataFrame, Series, dict or array with n_rows rows
            Where both it and `X` are pandas objects, rows are matched by their index, and otherwise by their order. A
            column of numbers is a measurement. Any other column is a label, and each of its levels is compared with
            all its others.
        adjust : str or list of str, optional
            The columns of `covariates` to adjust every test for. They are not tested themselves.

        Returns
        -------
        DataFrame
            A row for each `cause` (as "cause_0" or "group_0", with its `name` and `verdict`), `covariate` and `level`.
            `effect` is the log `odds_ratio`, for a measurement per standard deviation, and `low` and `high` are the
            ends of its 95% interval. `p_value` is from the likelihood ratio, and `q_value` is Benjamini and Hochberg's
            false discovery rate over the whole table. `n_rows` is the number of rows in the test.

        Examples
        --------
        >>> from sparsight import BinaryMaximalCauses
        >>> rows, wards = [[1, 1, 1], [0, 0, 0]] * 30, ["west", "east"] * 25 + ["east", "west"] * 5
        >>> found = BinaryMaximalCauses(1, random_state=0).fit(rows).associate(rows, {"ward": wards})
        >>> found[["cause", "level"]].values.tolist(), bool(found["low"][0] > 0)
        ([['cause_0', 'west']], True)
        """
        from sparsight.causes.evidence.association import aligned, associations

        mixture, chances = self._mixture(), self._answer(results.posterior_part, X, "units")
        frame = aligned(as_pandas(covariates) if is_frame(covariates) else covariates, X, len(chances))
        n_units = mixture.n_causes + mixture.n_groups * (mixture.n_groups > 1)
        names = [adjust] if isinstance(adjust, str) else list(adjust)
        return self._findings().labelled(
            associations(chances[:, :n_units], unit_shares(mixture)[:n_units], frame, names)
        )

    def _fitter(self) -> Fitter:
        raise NotImplementedError

    def _findings(self) -> tables.Findings:
        mixture, questions = self._mixture(), self._questions()
        sizes = mixture.n_causes + mixture.n_groups, mixture.n_columns, int(questions.first_outcomes[-1])
        records: list[Any] = []
        for name, kind in (("counts_", Counts), ("held_out_", HeldOutGains), ("resampled_", Resampled)):
            records.append(kind(**getattr(self, name)) if hasattr(self, name) else None)
            if records[-1] is not None:
                records[-1].check(*sizes)
        names = getattr(self, "names_", [None] * sizes[0])
        is_sound = (
            isinstance(names, list) and len(names) == sizes[0] and all(isinstance(name, str | None) for name in names)
        )
        require(is_sound and isinstance(getattr(self, "converged_", True), bool), "names_ or converged_ is damaged")
        return tables.Findings(mixture, questions, self.column_names_, names, *records)

    def _compared_rows(self, runner: Runner, X: Any, sample_weight: Any) -> tuple[Cells, float]:
        """The rows to test the model on, and the weight of all that they stand for."""
        self._check_usable()
        source = self._source(X)
        weights = None if sample_weight is None else check_weights(sample_weight, source)
        total_weight = float(source.shape[0] if weights is None else weights.sum())
        return compared_rows(runner, source, weights, self._questions()), total_weight

    def _assess(self, runner: Runner, rows: Cells) -> None:
        held_out = assess_afresh(runner, self._fitter(), self._mixture(), rows, draw_seed(self.random_state))
        if held_out is not None:
            self.held_out_ = held_out._asdict()
        self._count(runner, rows)

    def _count(self, runner: Runner, rows: Cells) -> None:
        self.counts_ = count_members(runner, rows, self._inference())._asdict()

    def _forget_evidence(self) -> None:
        """It no longer describes a model that has learned from more rows."""
        for name in ("converged_", "counts_", "held_out_", "resampled_"):
            self.__dict__.pop(name, None)
