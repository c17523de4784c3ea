"""Observed counts in the rows of each cause and group."""

import numpy as np

from sparsight._core.compute.runner import Runner, add_up
from sparsight.causes.cells import Cells
from sparsight.causes.evidence.records import Counts
from sparsight.causes.features import feature_chances
from sparsight.causes.questions import Questions
from sparsight.causes.results import Inference


def count_members(runner: Runner, rows: Cells, inference: Inference) -> Counts:
    n_rows, yes, missing = add_up(runner.each(_count_block, rows, inference.block_rows, inference))
    asked = np.maximum(n_rows[:, None] - missing, yes)
    return Counts(float(rows.weights.sum()), n_rows, yes.astype(np.float32), asked.astype(np.float32))


def _count_block(cells: Cells, inference: Inference) -> tuple[np.ndarray, ...]:
    posterior = inference.infer(cells)
    in_group = np.arange(posterior.groups.shape[1]) == posterior.groups.argmax(axis=1, keepdims=True)
    members = np.hstack([posterior.causes > 0.5, in_group]) * cells.weights[:, None]
    return members.sum(axis=0), *(members.T @ matrix for matrix in cells.matrices())


def feature_counts(counts: Counts, questions: Questions) -> tuple[np.ndarray, np.ndarray]:
    """The share of each unit's rows that have each feature, and how many of them have its column observed."""
    shares = feature_chances(questions, counts.yes.astype(np.float64) / np.maximum(counts.asked, 1e-30))
    return shares, np.repeat(counts.asked[:, questions.firsts[:-1]], np.diff(questions.first_outcomes), axis=1)
