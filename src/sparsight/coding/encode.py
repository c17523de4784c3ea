"""Coding signals with a given dictionary."""

from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints

from sparsight.coding.atoms import Atoms, prepare
from sparsight.coding.codes import Coder, Codes, chunk_rows, stack
from sparsight.coding.greedy import GreedyCoder
from sparsight.coding.signals import as_block, as_rows, precision
from sparsight.progress import task
from sparsight.rows import RowSource
from sparsight.runner import Runner

COUNT = Interval(Integral, 1, 2**31, closed="left")
CODER_CONSTRAINTS: dict[str, list[Any]] = {
    "method": [StrOptions({"greedy"})],
    "n_nonzero": [COUNT, None],
    "penalty": [Interval(Real, 0, None, closed="left"), None],
    "max_error": [Interval(Real, 0, None, closed="left"), None],
    "positive": ["boolean"],
}


def default_nonzero(n_features: int) -> int:
    return max(1, round(n_features / 10))


@lru_cache(maxsize=64, typed=True)  # checking the settings takes longer than coding a signal
def make_coder(n_features: int, **settings: Any) -> Coder:
    """The coder that a value for each of `CODER_CONSTRAINTS` describes."""
    validate_parameter_constraints(CODER_CONSTRAINTS, settings, "sparse_encode")
    n_nonzero, penalty, max_error = settings["n_nonzero"], settings["penalty"], settings["max_error"]
    if n_nonzero is None and penalty is None and max_error is None:
        n_nonzero = default_nonzero(n_features)
    return GreedyCoder(n_nonzero and int(n_nonzero), float(penalty or 0), float(max_error or 0), settings["positive"])


def encode_block(rows: Any, coder: Coder, atoms: Atoms) -> Codes:
    return coder.encode(as_block(rows, atoms.dtype), atoms)


def encode_rows(source: RowSource, coder: Coder, atoms: Atoms, n_jobs: int | None) -> sparse.csr_array:
    """The codes of all rows."""
    n_rows, max_rows = source.shape[0], chunk_rows(coder, atoms)
    if n_rows <= max_rows and isinstance(source, np.ndarray):
        return encode_block(source, coder, atoms).to_csr(atoms.n_atoms)
    blocks = []
    with Runner(n_jobs) as runner, task("Coding", n_rows) as advance:
        for codes in runner.each(encode_block, source, max_rows, coder, atoms):
            blocks.append(codes)
            advance(len(codes.starts) - 1)
    return stack(blocks).to_csr(atoms.n_atoms)


def sparse_encode(
    X: Any,
    dictionary: Any,
    *,
    n_nonzero: int | None = None,
    penalty: float | None = None,
    max_error: float | None = None,
    positive: bool = False,
    method: str = "greedy",
    n_jobs: int | None = None,
) -> sparse.csr_array:
    """Find for each row x of `X` a sparse code z with x ≈ z @ dictionary."""
    X, dictionary = as_rows(X, "X"), as_rows(dictionary, "dictionary")
    if X.shape[1] != dictionary.shape[1]:
        raise ValueError(
            f"The signals have {X.shape[1]} features, but the atoms have {dictionary.shape[1]}. "
            "Signals and atoms must both be rows: transpose an array that holds them in columns."
        )
    coder = make_coder(
        X.shape[1], method=method, n_nonzero=n_nonzero, penalty=penalty, max_error=max_error, positive=positive
    )
    return encode_rows(X, coder, prepare(dictionary, precision(X)), n_jobs)
