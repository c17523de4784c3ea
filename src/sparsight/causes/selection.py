"""Choosing the number of causes by the likelihood of held-out rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.utils import check_random_state, check_scalar

from sparsight._core.checks import require
from sparsight._core.compute.placement import runner_for
from sparsight._core.compute.runner import Runner
from sparsight._core.parameters import check_parameters
from sparsight.causes.cells import Cells, Packer
from sparsight.causes.folds import infer_all
from sparsight.causes.inputs import TrainingRows, check_rows, check_size, compared_rows
from sparsight.causes.jobs import run_jobs
from sparsight.causes.maximal_causes import MAX_CANDIDATES, BinaryMaximalCauses
from sparsight.causes.truncated.fitting import TruncatedFitter
from sparsight.causes.truncated.inference import TruncatedInference, Truncation
from sparsight.causes.truncated.pruning import similarities
from sparsight.causes.truncated.tables import Parameters

_HELD_OUT_SHARE = 0.25
_MIN_ROWS = 8
_LEAST_ERROR = 0.003  # nats; equal rows have no error of their own
_FIRST_COUNT = 8
_POLISHED_ROWS = 24_000
# Of what an average cause gains. Among many numbers, one beats the standard error by chance.
_NEGLIGIBLE_SHARE = 0.08
# More candidates than in training keep the bound from favouring few causes.
_SCORING_CANDIDATES = 12


@dataclass(frozen=True)
class Selection:
    """The outcome of `select_causes`.

    Attributes
    ----------
    n_components : int
        The number of causes that was chosen.
    model : BinaryMaximalCauses
        The model with that number, fitted to all rows.
    scores : DataFrame
        A row for each number tried: its median held-out `score` over the restarts and their `spread`, how far it is
        `behind` the best number and the `error` of that, and how well the restarts agree on the causes (`stability`).
    stability : ndarray of shape (n_components,)
        Each cause's mean cosine with its match in the other restarts. It shows whether the search for an optimum is
        repeatable. Whether a cause is real is for `bootstrap` to say.

    Examples
    --------
    >>> from sparsight.causes import select_causes
    >>> rows = [[1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0]] * 30
    >>> select_causes(rows, counts=[1, 2], n_restarts=1).scores.index.tolist()
    [1, 2]
    """

    n_components: int
    model: BinaryMaximalCauses
    scores: pd.DataFrame
    stability: np.ndarray


def select_causes(
    X: Any,
    model: BinaryMaximalCauses | None = None,
    *,
    counts: Iterable[int] | None = None,
    max_components: int = 64,
    n_restarts: int = 3,
    validation: Any = None,
) -> Selection:
    """Find the fewest causes, at least one, for a `BinaryMaximalCauses` whose held-out score is as good as any.

    As good means within a standard error of the best, plus 8% of what an average cause gains. `CauseModel` makes a
    wider choice, which includes groups and no structure at all.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        The comparison uses at most 25,000 rows.
    model : BinaryMaximalCauses, optional
        It gives every other setting, such as `random_state`.
    counts : list of int, optional
        The numbers to try. By default the number doubles while that helps, and is then bisected. Smaller models are
        pruned from larger ones.
    max_components : int, default=64
        Where the doubling ends.
    n_restarts : int, default=3
        The fits for each number.
    validation : array, sparse matrix or DataFrame, optional
        The rows to score. By default a quarter of `X` is held out.

    Returns
    -------
    Selection

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses
    >>> from sparsight.causes import select_causes
    >>> rows = [[1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0]] * 30
    >>> select_causes(rows, BinaryMaximalCauses(random_state=0), counts=[1, 2, 3], n_restarts=1).n_components
    2
    """
    model = BinaryMaximalCauses() if model is None else clone(model)
    check_scalar(n_restarts, "n_restarts", Integral, min_val=1)
    listed = [max_components] if counts is None else sorted(set(counts))
    if not listed or not all(isinstance(count, Integral) and count >= 1 for count in listed):
        raise ValueError("The numbers of causes to try must be one or more whole numbers, each at least 1.")
    settings = model.get_params()
    check_parameters(BinaryMaximalCauses._constraints, settings, type(model).__name__)
    require(min(model.n_candidates, listed[-1]) <= MAX_CANDIDATES, f"n_candidates can be at most {MAX_CANDIDATES}.")
    rng = check_random_state(model.random_state)
    with runner_for(X, model.n_jobs, model.client) as runner:
        training, held_out = _split(runner, clone(model), X, validation, rng)
        check_size(listed[-1], training.n_columns)
        fitter = TruncatedFitter.of(settings, Truncation(int(model.n_candidates), model.search == "climb"))
        job = partial(_fit_and_score, fitter, TrainingRows.in_memory(runner, training), held_out)
        trials = _Trials(runner, job, rng.randint(2**31 - 1, size=n_restarts).tolist())
        if counts is None:
            trials.search(max_components)
        else:
            trials.run(listed)
    chosen = trials.choice()
    parent, start = trials.best(chosen), BinaryMaximalCauses(chosen)
    (start.components_, start.priors_, start.background_), start.n_features_in_ = parent.parameters, training.n_columns
    model.set_params(n_components=chosen).fit(X, start=start)
    final = Parameters(model.components_, model.priors_, model.background_)
    others = [fit for fit in trials.fits[chosen] if fit is not parent] or [parent]
    stability = np.mean([_matches(final, fit.parameters) for fit in others], axis=0)
    return Selection(chosen, model, trials.table(), stability)


def _split(runner: Runner, model: BinaryMaximalCauses, X: Any, validation: Any, rng: Any) -> tuple[Cells, Cells]:
    def sample(rows: Any, reset: bool) -> Cells:
        source = check_rows(model, rows, reset)
        return compared_rows(runner, source, None, Packer(model.threshold, getattr(model, "feature_names_in_", None)))

    cells = sample(X, reset=True)
    if validation is not None:
        return cells, sample(validation, reset=False)
    if cells.shape[0] < _MIN_ROWS:
        raise ValueError(f"Choosing the number of causes takes at least {_MIN_ROWS} rows. Give the number yourself.")
    is_held_out = rng.permutation(cells.shape[0]) < _HELD_OUT_SHARE * cells.shape[0]
    return cells[~is_held_out], cells[is_held_out]


class _Trial(NamedTuple):
    n_causes: int
    seed: int
    trained: Parameters | None  # the model to prune


class _Fit(NamedTuple):
    parameters: Parameters
    scores: np.ndarray  # of the held-out rows


def _fit_and_score(fitter: TruncatedFitter, rows: TrainingRows, held_out: Cells, runner: Runner, trial: _Trial) -> _Fit:
    n_causes, seed, trained = trial
    fitter = replace(fitter, n_causes=n_causes)
    if trained is None:
        trained = fitter.fit(runner, rows, seed)
    # Every number ends with the same few steps on all rows, so that the noise of batches decides nothing.
    n_steps = min(fitter.max_iter, max(2, _POLISHED_ROWS // rows.source.shape[0]))
    parameters = replace(fitter, batch_size=None, max_iter=n_steps, rho=(np.inf, np.inf)).fit(
        runner, rows, seed, trained
    )
    truncation = Truncation(max(fitter.truncation.n_candidates, _SCORING_CANDIDATES))
    return _Fit(parameters, infer_all(runner, held_out, TruncatedInference.of(parameters, truncation)).scores)


class _Trials:
    """The restarts for each number of causes tried so far.

    A restart fits the largest number from scratch, and prunes that to all the others. A model with causes to spare
    seldom misses one, so this is both faster than a start for each number and less likely to end in a local optimum.
    """

    def __init__(self, runner: Runner, job: Any, seeds: list[int]) -> None:
        self.runner, self.job, self.seeds = runner, job, seeds
        self.fits: dict[int, list[_Fit]] = {}

    def run(self, counts: list[int], n_restarts: int | None = None) -> None:
        """Make the restarts that these numbers lack, by pruning the next larger number's if there is one."""
        for count in sorted(set(counts), reverse=True):
            larger = min((other for other in self.fits if other > count), default=None)
            fits = self.fits.setdefault(count, [])
            trials = [
                _Trial(count, seed, None if larger is None else self.fits[larger][restart].parameters)
                for restart, seed in enumerate(self.seeds[:n_restarts])
            ]
            fits += run_jobs(self.runner, self.job, trials[len(fits) :], f"Trying {count} causes")

    def search(self, most: int) -> None:
        top = self._find_top(most)
        self.run([*self.fits, *(top >> halvings for halvings in range(top.bit_length()))])
        while True:  # halve the gaps beside the choice: the lower one to nothing, and the upper to a sixth of it
            chosen = self.choice()
            below = max((count for count in self.fits if count < chosen), default=chosen)
            above = min((count for count in self.fits if count > chosen), default=chosen)
            if chosen - below <= 1 and above - chosen <= max(1, chosen // 6):
                return
            self.run([(chosen + (below if chosen - below > 1 else above)) // 2])

    def _find_top(self, most: int) -> int:
        """Double the number, with one restart, until it has causes to spare or scores worse than before."""
        top, score_before = min(_FIRST_COUNT, most), -np.inf
        while True:
            before, self.fits, fewer = self.fits, {}, max(1, top * 3 // 4)
            self.run([top, fewer, 1], n_restarts=1)
            table = self.table()
            if table["score"].max() < score_before:
                self.fits = before
                return max(before)
            # At the rate at which the last quarter of the causes gained, would a doubling be chosen?
            if top == most or table["behind"][fewer] <= np.log2(top / fewer) * _margins(table)[fewer]:
                return top
            top, score_before = min(2 * top, most), table["score"].max()

    def choice(self) -> int:
        table = self.table()
        return int(table.index[table["behind"] <= _margins(table)][0])

    def best(self, count: int) -> _Fit:
        return max(self.fits[count], key=lambda fit: fit.scores.mean())

    def table(self) -> pd.DataFrame:
        # The median restart stands for its number: it is what one fit can be expected to reach.
        typical = {n: sorted(fits, key=lambda fit: fit.scores.mean())[len(fits) // 2] for n, fits in self.fits.items()}
        best = max((fit.scores for fit in typical.values()), key=np.mean)
        rows = {}
        for count, fit in sorted(typical.items()):
            others = [_matches(fit.parameters, other.parameters) for other in self.fits[count] if other is not fit]
            rows[count] = {
                "score": fit.scores.mean(),
                "spread": np.std([restart.scores.mean() for restart in self.fits[count]]),
                "behind": np.mean(best - fit.scores),
                "error": np.std(best - fit.scores) / np.sqrt(len(best)),
                "stability": np.mean(others) if others else np.nan,
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("n_components")


def _margins(table: pd.DataFrame) -> pd.Series:
    """How far each number may be behind the best, and still count as being as good."""
    return np.maximum(table["error"], _LEAST_ERROR) + _NEGLIGIBLE_SHARE * table["behind"].max() / table.index


def _matches(first: Parameters, second: Parameters) -> np.ndarray:
    """The similarity of each cause of one model to its partner in the other, in the best pairing."""
    similarity = similarities(first, second)
    return similarity[linear_sum_assignment(similarity, maximize=True)]
