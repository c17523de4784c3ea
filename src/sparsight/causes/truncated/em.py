"""One step of EM: statistics from a batch, and parameters from statistics."""

from dataclasses import dataclass

import numpy as np

from sparsight._core.compute.rows import Batch, RowSource, one_pass
from sparsight._core.compute.runner import Runner
from sparsight.causes.training import Expectation, Statistics
from sparsight.causes.truncated.inference import LearningTables, Sums, Truncation, sum_block
from sparsight.causes.truncated.tables import MAX_PROBABILITY, MIN_COLUMNS_TO_MERGE, MIN_PROBABILITY, Parameters

# Pseudo-counts. A column's background starts from a few rows at the column's mean, and its weights from the
# background. Both also get a fraction of a 0, and the background of a 1, so that no cell is ever impossible.
_BACKGROUND_ROWS, _CAUSE_ROWS, _FRACTION = 3.0, 1.5, 0.2
_MOST_POOLED_HITS = 10
# What a weight must gain over the background: in nats, and as a share of all that its cause's weights gain.
_MIN_EVIDENCE, _MIN_EVIDENCE_SHARE = 0.02, 2.5e-5
_MAX_LOST_SHARE = 0.02  # by all the weights of a cause that fall short of that
# On a wide table, a column rarer than this keeps two causes at most, so that it can share its slot.
_RARE = 2e-3
# The paper's C divides by W (1 − W). Without a margin, one weight that reaches 1 drags the others after it.
_PLAIN_MARGIN = 0.01
_MICROSECONDS_PER_TASK = 5000


@dataclass(frozen=True)
class TruncatedLearner:
    """The steps of EM for the paper's model. A finite rho softens the maximum, and is annealed from first to last."""

    truncation: Truncation
    total_weight: float
    first_rho: float = np.inf
    last_rho: float = np.inf
    smoothing: bool = True

    def stripe_rows(self, parameters: Parameters) -> int:
        return stripe_rows(self.truncation, *parameters.components.shape)

    def expect(
        self, runner: Runner, source: RowSource, parameters: Parameters, batch: Batch | None, progress: float
    ) -> Expectation:
        rho = self.first_rho
        if rho != self.last_rho:
            rho *= (self.last_rho / rho) ** progress
        return expect(runner, source, parameters, self.truncation, batch, rho)

    def maximise(self, statistics: Statistics, previous: Parameters) -> Parameters:
        if self.smoothing:
            return maximise(statistics, self.total_weight, is_hard=bool(np.isinf(self.last_rho)))
        return plain_ratios(statistics, previous)


def stripe_rows(truncation: Truncation, n_causes: int, n_columns: int) -> int:
    """The fewest rows that are worth a task, which must also clear its own copy of the statistics."""
    return max(int(_MICROSECONDS_PER_TASK / truncation.row_cost(n_causes, n_columns)), n_columns // 12, 16)


def expect(
    runner: Runner,
    source: RowSource,
    parameters: Parameters,
    truncation: Truncation,
    batch: Batch | None = None,
    rho: float = np.inf,
) -> Expectation:
    """The E-step over a batch, or over all rows."""
    shape = parameters.components.shape
    if batch is None:
        batch = next(one_pass(source.shape[0], None, 0, stripe_rows(truncation, *shape)))
    learner = LearningTables.of(parameters, truncation, rho)
    sums = Sums(*runner.total(sum_block, source, batch, truncation.block_rows(*shape), learner))
    hits = np.ascontiguousarray(sums.ones.T)
    trials = np.maximum(sums.shared.take(learner.tables.slot_of, axis=1) - sums.missing.T, hits)
    weight = max(sums.weight, 1e-300)  # a batch may hold only rows of weight 0
    # Without cause h, p(y) becomes p(y) · P(h is off | y) / (1 − π_h).
    usefulness = sums.need / weight + np.log1p(-parameters.priors)
    return Expectation(Statistics(float(sums.weight), sums.activity, hits, trials), sums.bound / weight, usefulness)


def maximise(statistics: Statistics, total_weight: float, is_hard: bool = True) -> Parameters:
    """The M-step: each weight is its hits over its trials, with pseudo-counts.

    Statistics from a part of the rows get the same part of the pseudo-counts, which would otherwise erase rare causes.
    """
    weight, activity, hits, trials = statistics
    unit = min(1.0, float(weight / total_weight))
    means = (hits.sum(axis=0, dtype=np.float64) + unit * _FRACTION) / (trials.sum(axis=0) + unit)
    background = hits[-1] + unit * (_BACKGROUND_ROWS * means + _FRACTION)
    background /= trials[-1] + unit * (_BACKGROUND_ROWS + 2 * _FRACTION)
    np.clip(background, MIN_PROBABILITY, MAX_PROBABILITY, out=background)
    hits, trials = _pool_over_columns(hits[:-1], trials[:-1], means, unit)
    components = hits + (unit * _CAUSE_ROWS * background).astype(np.float32)
    components /= trials + unit * (_CAUSE_ROWS + _FRACTION)
    priors = np.clip((activity + 0.5) / (weight + 1), MIN_PROBABILITY, MAX_PROBABILITY)
    if is_hard:
        components = _keep_evident(components, priors, background, trials / unit)
    return Parameters(np.clip(components, MIN_PROBABILITY, MAX_PROBABILITY, dtype=np.float64), priors, background)


def plain_ratios(statistics: Statistics, previous: Parameters) -> Parameters:
    """The paper's own M-step, with no pseudo-counts and no background. A weight that got no credit stays as it was."""
    weight, activity, hits, trials = statistics
    components = np.divide(hits[:-1], trials[:-1], out=previous.components.copy(), where=trials[:-1] > 0)
    bounds = MIN_PROBABILITY, MAX_PROBABILITY
    floor = np.full_like(previous.background, MIN_PROBABILITY)
    return Parameters(np.clip(components, _PLAIN_MARGIN, 1 - _PLAIN_MARGIN), np.clip(activity / weight, *bounds), floor)


def _pool_over_columns(
    hits: np.ndarray, trials: np.ndarray, means: np.ndarray, unit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Add pseudo-counts to the causes that lift all columns about alike, such as "a large basket" (empirical Bayes).

    A cause's lifts over the column means get a gamma prior, fitted by moments. That of a sharp part has its mode at 0,
    and adds nothing.
    """
    expected = trials * means.astype(np.float32)
    lift = (hits.sum(axis=1, keepdims=True) + unit) / (expected.sum(axis=1, keepdims=True) + unit)
    scatter = ((np.square(hits - lift * expected) - hits) / (expected + 1)).sum(axis=1, keepdims=True)
    variance = scatter / ((expected * expected / (expected + 1)).sum(axis=1, keepdims=True) + 1e-9)
    strength = np.clip((lift * lift / np.maximum(variance, 1e-9) - 1) / 2, 0, _MOST_POOLED_HITS)
    if not strength.any():
        return hits, trials
    centre = np.minimum(lift * means.astype(np.float32), 0.9)
    extra_hits = unit * strength * np.square(1 - centre)  # counts are Poisson only where they are rare
    return hits + extra_hits, trials + extra_hits / centre


def _keep_evident(components: np.ndarray, priors: np.ndarray, background: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Set to the background every weight that is below it, or barely above it. Sparse causes are faster."""
    excess = np.maximum(components - background.astype(np.float32), 0)
    middle = background.astype(np.float32) + excess / 3
    evidence = trials * excess * excess / (2 * middle * (1 - middle))  # close to the gain in log likelihood
    share = min(_MIN_EVIDENCE_SHARE, _MAX_LOST_SHARE / len(background))
    is_kept = evidence > np.maximum(share * evidence.sum(axis=1, keepdims=True), _MIN_EVIDENCE)
    if len(background) >= MIN_COLUMNS_TO_MERGE and len(priors) > 2:
        crowded = np.flatnonzero((background + priors.astype(np.float32) @ excess < _RARE) & (is_kept.sum(axis=0) > 2))
        ranked = evidence[:, crowded]
        is_kept[:, crowded] = ranked > np.partition(ranked, -3, axis=0)[-3]
    return np.where(is_kept, components, background)
