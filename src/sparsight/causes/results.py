"""What the estimators' methods return for one block of rows."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from sparsight.causes.cells import Cells
from sparsight.causes.questions import Questions

Predict = Literal["none", "listed", "all"]


class Posterior(NamedTuple):
    """What is inferred about each row of a block."""

    cells: Cells
    scores: np.ndarray
    groups: np.ndarray  # (rows, groups): P(group)
    causes: np.ndarray  # (rows, causes): P(on)
    states: np.ndarray  # (rows, causes) of 0 and 1
    predictions: np.ndarray  # P(cell = 1 | the row's other columns), for the cells asked for

    @classmethod
    def joined(cls, cells: Cells, blocks: Iterable["Posterior"]) -> "Posterior":
        return cls(cells, *map(np.concatenate, list(zip(*blocks, strict=True))[1:]))


class Inference(Protocol):
    """A model, ready to work on blocks of rows. It can be pickled, and so sent to a cluster."""

    @property
    def block_rows(self) -> int: ...

    def infer(self, cells: Cells, predict: Predict = "none", asked_after: np.ndarray | None = None) -> Posterior:
        """Also predict no cells, those that `Cells.listed` gives, or all as (rows, questions).

        With `Questions.asked_after`, a question is predicted given that it is asked, and from other columns alone.
        """


class RankedCells(NamedTuple):
    """A few cells for each row, best first.

    Attributes
    ----------
    columns : ndarray of shape (n_rows, count)
        The cells' column numbers. Where a row has too few cells, the rest are −1.
    probabilities : ndarray of shape (n_rows, count)
        Their probabilities, and NaN beside a −1.

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses
    >>> model = BinaryMaximalCauses(1, random_state=0).fit([[1, 1, 0], [0, 0, 0]] * 30)
    >>> model.recommend([[1, 0, 0]], count=3).columns.tolist()
    [[1, 2, -1]]
    """

    columns: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def joined(cls, blocks: Iterable["RankedCells"], _: int) -> "RankedCells":
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))


def stacked(blocks: Iterator[Any], n_rows: int) -> Any:
    """Blocks of rows as one. Dense ones are written in place as they come, which halves the memory."""
    first = next(blocks)
    if sparse.issparse(first):
        return sparse.vstack([first, *blocks], format="csr")
    whole, start = np.empty((n_rows, *first.shape[1:]), first.dtype), 0
    for block in chain([first], blocks):
        whole[start : start + len(block)] = block
        start += len(block)
    return whole


def posterior_part(block: Any, questions: Questions, inference: Inference, part: str) -> np.ndarray:
    """One field of the `Posterior`, or for "units" the causes' chances and then the groups'."""
    posterior = inference.infer(questions(block))
    return np.hstack([posterior.causes, posterior.groups]) if part == "units" else getattr(posterior, part)


def outcome_chances(block: Any, questions: Questions, inference: Inference) -> np.ndarray:
    return questions.outcome_chances(inference.infer(questions(block), "all", questions.asked_after).predictions)


def imputed(block: Any, questions: Questions, inference: Inference) -> np.ndarray | sparse.csr_array:
    """The block with its missing cells predicted, and its yes/no cells as 0 and 1. It is sparse if the block is."""
    if questions.levels:
        given = np.array(block.toarray() if sparse.issparse(block) else block, np.float64)
        is_missing = np.isnan(given)
        if questions.threshold is not None:
            given[:, questions.is_yes_no] = given[:, questions.is_yes_no] > questions.threshold
        whole = np.where(is_missing, questions.typical_values(outcome_chances(block, questions, inference)), given)
        return sparse.csr_array(whole) if sparse.issparse(block) else whole
    posterior, width = inference.infer(questions(block), "listed"), questions.n_columns
    predictions = posterior.predictions[posterior.cells.listed()[1] >= width]
    rows, codes = questions.reverse(posterior.cells).listed()
    values, is_missing = np.ones(len(codes)), codes >= width
    values[is_missing] = np.where(
        np.isin(codes[is_missing] - width, questions.reversed_columns), 1 - predictions, predictions
    )
    filled = sparse.csr_array(
        (values, (rows.astype(np.int32), (codes % width).astype(np.int32))), posterior.cells.shape
    )
    return filled if sparse.issparse(block) else filled.toarray()


def odd_cells(block: Any, questions: Questions, inference: Inference, count: int) -> RankedCells:
    """The observed cells whose values are least likely given the rest of their row."""
    posterior = inference.infer(questions(block), "all", questions.asked_after)
    (rows, codes), width = posterior.cells.listed(), posterior.cells.n_columns
    likelihoods, listed = 1 - posterior.predictions, (rows, codes % width)
    likelihoods[listed] = np.where(codes < width, posterior.predictions[listed], np.nan)
    if questions.levels:  # a question that was not reached costs nothing
        likelihoods[np.isnan(likelihoods) & (questions.asked_after >= 0)] = 1
        likelihoods = np.multiply.reduceat(likelihoods, questions.firsts[:-1], axis=1)
    return _lowest(likelihoods, count)


def recommendations(block: Any, questions: Questions, inference: Inference, count: int) -> RankedCells:
    """The yes/no cells that are not 1 but that the rest of their row makes most likely to be."""
    posterior = inference.infer(questions(block), "all", questions.asked_after)
    rows, codes = questions.reverse(posterior.cells).listed()
    is_one, costs = codes < posterior.cells.n_columns, -posterior.predictions
    costs[:, questions.firsts[questions.reversed_columns]] = -1 - costs[:, questions.firsts[questions.reversed_columns]]
    costs[rows[is_one], codes[is_one]] = np.nan
    if questions.levels:
        costs = np.where(questions.is_yes_no, costs[:, questions.firsts[:-1]], np.nan)
    columns, negated = _lowest(costs, count)
    return RankedCells(columns, -negated)


def _lowest(values: np.ndarray, count: int) -> RankedCells:
    count = min(count, values.shape[1])
    columns = np.sort(np.argpartition(values, count - 1, axis=1)[:, :count], axis=1)  # NaN sorts last
    columns = np.take_along_axis(columns, np.take_along_axis(values, columns, 1).argsort(axis=1, kind="stable"), 1)
    lowest = np.take_along_axis(values, columns, 1)
    return RankedCells(np.where(np.isnan(lowest), -1, columns), lowest)
