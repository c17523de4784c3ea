"""StepMix at its best size and smoothing.

StepMix has no smoothing, and gives a probability of 0 to what a class has not seen. So its classes' rates are shrunk
toward the column's by some pseudo-counts, and their number is chosen on validation rows along with the size. Its
searches are slow: set SPARSIGHT_BENCHMARK_CACHE to a folder to keep them, with the times that they took.
"""

import os
import time
import warnings
from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from benchmarks.causes_data import hide, level_numbers, splits

kept = joblib.Memory(os.environ.get("SPARSIGHT_BENCHMARK_CACHE"), verbose=0).cache
PSEUDO_COUNTS = (0.1, 0.3, 1, 3, 10, 30, 100)
MANY_CELLS = 1_000_000  # larger tables get fewer iterations
DOUBLING, FINE = (2, 4, 8, 16, 32, 64, 128, 256), (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


def stepmix(n_classes, numbers, **settings):
    """Its default tolerance of 1e-10 takes several times as long as this one."""
    from stepmix import StepMix

    measurement = ("categorical" if np.nanmax(numbers) > 1 else "bernoulli") + "_nan" * bool(np.isnan(numbers).any())
    settings = {
        "measurement": measurement,
        "abs_tol": 1e-4,
        "max_iter": 200,
        "random_state": 0,
        "progress_bar": 0,
    } | settings
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        return StepMix(n_classes, **settings).fit(numbers)


def one_hot(frame):
    numbers, sizes = level_numbers(frame)
    return (np.repeat(numbers, sizes, axis=1) == np.concatenate([np.arange(size) for size in sizes])).astype(np.float32)


@dataclass
class LatentClasses:
    shares: np.ndarray
    rates: np.ndarray  # (classes, levels of all columns)

    @classmethod
    def smoothed(cls, members, frame, pseudo_counts):
        sizes = level_numbers(frame[:1])[1]

        def normalised(counts):
            return counts / np.repeat(np.add.reduceat(counts, np.cumsum(sizes) - sizes, axis=-1), sizes, axis=-1)

        counts = members.T @ one_hot(frame)
        rates = normalised(counts + pseudo_counts * normalised(counts.sum(axis=0) + 0.5))
        return cls((members.sum(axis=0) + 0.5) / (members.sum() + members.shape[1] / 2), rates)

    def joint(self, frame):
        return one_hot(frame) @ np.log(self.rates.T) + np.log(self.shares)

    def score_samples(self, frame):
        return logsumexp(self.joint(frame), axis=1)

    def predict_proba(self, frame):
        return softmax(self.joint(frame), axis=1)

    def level_chances(self, frame):
        return self.predict_proba(frame) @ self.rates


def imputation_losses(level_chances, frame, seed):
    """Each row's summed log loss on its hidden cells, over the mean number of those in a row."""
    gapped, is_hidden = hide(frame, seed)
    truth = one_hot(frame.where(is_hidden))
    return -(truth * np.log(np.maximum(level_chances(gapped), 1e-300))).sum(axis=1) / is_hidden.sum(axis=1).mean()


def search(train, validation, sizes, goals, **settings):
    """For each goal, the best model refitted to both sets of rows; and the CPU seconds spent inside StepMix."""
    both, best, seconds, fits = pd.concat([train, validation]), {}, 0.0, {}
    settings = {"max_iter": 60 if train.size > MANY_CELLS else 200} | settings

    def members(n_classes, frame):
        nonlocal seconds
        numbers, coding = level_numbers(frame)[0], {}
        if numbers.max() > 1:  # complete categories: StepMix would otherwise encode them anew at every step
            numbers = one_hot(frame).astype(float)
            known = {"integer_codes": False, "max_n_outcomes": 1, "total_outcomes": numbers.shape[1]}
            coding = {"measurement": "categorical", "measurement_params": known}
        start = time.process_time()
        fitted = stepmix(n_classes, numbers, **coding, **settings)
        seconds += time.process_time() - start
        return fitted.predict_proba(numbers)

    for place, n_classes in enumerate(sizes):
        found = members(n_classes, train)
        for pseudo_counts in PSEUDO_COUNTS:
            model = LatentClasses.smoothed(found, train, pseudo_counts)
            for name, goal in goals.items():
                best[name] = max(best.get(name, (-np.inf,)), (goal(model, validation), place, pseudo_counts))
        if place >= max(chosen for _, chosen, _ in best.values()) + (1 if sizes is DOUBLING else 3):
            break
    for place in {place for _, place, _ in best.values()}:
        fits[place] = members(sizes[place], both)
    models = {name: LatentClasses.smoothed(fits[place], both, counts) for name, (_, place, counts) in best.items()}
    return models, seconds, n_classes


GOALS = {
    "likelihood": lambda model, rows: model.score_samples(rows).mean(),
    "imputation": lambda model, rows: -imputation_losses(model.level_chances, rows, 1).mean(),
}


@kept
def best_classes(name, is_large):
    """The models for each goal, the seconds, and the most classes tried. Small tables get more sizes and starts."""
    train, validation, _ = splits(name)
    if is_large:
        return search(train, validation, DOUBLING, {"likelihood": GOALS["likelihood"]})
    return search(train, validation, FINE, GOALS, n_init=3 if train.size < 100_000 else 1)
