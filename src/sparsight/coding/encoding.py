"""Coding signals with a given dictionary."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from sparsight._core.checks import require
from sparsight._core.compute.placement import runner_for
from sparsight._core.compute.rows import RowSource
from sparsight._core.parameters import (
    BOOLEAN,
    COUNT,
    NONE,
    Constraints,
    check_parameters,
    one_of,
    real,
    whole,
)
from sparsight._core.progress import collect
from sparsight.coding.atoms import Atoms, prepare
from sparsight.coding.codes import Coder, Codes, chunk_rows, stack
from sparsight.coding.focuss import MOST_RESTARTS, PLAIN_STEPS, FocussCoder
from sparsight.coding.greedy import GreedyCoder
from sparsight.coding.signals import as_block, as_rows, precision

MAX_FOCUSS_STEPS = 10_000
DIVERSITY = real(0, 1)
CODER_CONSTRAINTS: Constraints = {
    "method": one_of("greedy", "focuss"),
    "n_nonzero": COUNT | NONE,
    "penalty": real(0) | NONE,
    "max_error": real(0) | NONE,
    "positive": BOOLEAN,
    "p": DIVERSITY,
    "lambda_max": real(0) | NONE,
    "focuss_steps": whole(1, MAX_FOCUSS_STEPS) | NONE,
}


def default_nonzero(n_features: int) -> int:
    return max(1, round(n_features / 10))


@lru_cache(maxsize=64, typed=True)  # checking the settings takes longer than coding a signal
def make_coder(n_features: int, **settings: Any) -> Coder:
    """The coder that a value for each of `CODER_CONSTRAINTS` describes."""
    check_parameters(CODER_CONSTRAINTS, settings, "sparse_encode")
    greedy, positive = settings["method"] == "greedy", bool(settings["positive"])
    count, penalty, max_error, lambda_max = (settings[k] for k in ("n_nonzero", "penalty", "max_error", "lambda_max"))
    require(greedy or max_error is None, 'FOCUSS cannot stop at max_error. Give n_nonzero, or use method="greedy".')
    require(not greedy or lambda_max is None, 'lambda_max belongs to method="focuss". Use that, or give a penalty.')
    if count is None and penalty is None and max_error is None and lambda_max is None:
        count = default_nonzero(n_features)
    count, penalty = count and int(count), float(penalty or 0)
    if greedy:
        return GreedyCoder(count, penalty, float(max_error or 0), positive)
    lambda_max = None if lambda_max is None else float(lambda_max)
    n_restarts = MOST_RESTARTS if settings["focuss_steps"] is None and lambda_max is None else 0
    n_steps = int(settings["focuss_steps"] or PLAIN_STEPS)
    return FocussCoder(count, penalty, positive, float(settings["p"]), lambda_max, n_steps, n_restarts)


def encode_block(rows: Any, coder: Coder, atoms: Atoms) -> Codes:
    return coder.encode(as_block(rows, atoms.dtype), atoms)


def encode_rows(
    source: RowSource, coder: Coder, atoms: Atoms, n_jobs: int | None, client: Any = None
) -> sparse.csr_array:
    """The codes of all rows."""
    n_rows, max_rows = source.shape[0], chunk_rows(coder, atoms)
    if n_rows <= max_rows and isinstance(source, np.ndarray):
        return encode_block(source, coder, atoms).to_csr(atoms.n_atoms)
    with runner_for(source, n_jobs, client) as runner:
        blocks = collect("Coding", runner.each(encode_block, source, max_rows, coder, atoms), n_rows / max_rows)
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
    p: float = 0.5,
    lambda_max: float | None = None,
    focuss_steps: int | None = None,
    n_jobs: int | None = None,
) -> sparse.csr_array:
    """Find for each row x of `X` a sparse code z with x ≈ z @ dictionary. A NaN or masked value is missing.

    A code ends at whichever of `n_nonzero`, `penalty` and `max_error` it meets first. With none of them, `n_nonzero`
    is a tenth of the number of features.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The signals; may be sparse, memory-mapped or in shards. float32 is coded as such, all else as float64.
    dictionary : array-like of shape (n_components, n_features)
        The atoms, of any length. The last few dictionaries stay prepared, so repeated calls are cheap.
    n_nonzero : int, optional
        The most atoms in a code.
    penalty : float, optional
        The price of an atom, in |x − z @ dictionary|² / 2 + penalty · nnz(z).
    max_error : float, optional
        The squared error |x − z @ dictionary|² that is good enough, less in proportion for a signal with gaps.
        For the greedy method only.
    positive : bool, default=False
        Whether codes must be non-negative.
    method : {"greedy", "focuss"}, default="greedy"
        Order-recursive forward selection, or FOCUSS (with `positive`, FOCUSS+).
    p : float, default=0.5
        FOCUSS's diversity measure Σ |z|^p.
    lambda_max : float, optional
        FOCUSS's regularisation, on the papers' scale of atoms of length 1 / √n_components. Given alone, the result is
        the plain iteration's. By default it adapts to each signal's noise.
    focuss_steps : int, optional
        Make exactly this many FOCUSS iterations, with a `lambda_max` that by default follows from `n_nonzero` or
        `penalty` alone. Without it there are 15, and then restarts while they help, unless `lambda_max` is given.
    n_jobs : int, optional
        The number of threads; all cores by default. It does not change the result.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_components)

    Examples
    --------
    >>> from sparsight import sparse_encode
    >>> sparse_encode([[0.0, 3.0, 3.0]], [[1, 0, 0], [0, 1, 0], [0, 1, 1]], n_nonzero=1).toarray().round(6).tolist()
    [[0.0, 0.0, 3.0]]
    """
    X, dictionary = as_rows(X, "X"), as_rows(dictionary, "dictionary")
    if X.shape[1] != dictionary.shape[1]:
        raise ValueError(
            f"The signals have {X.shape[1]} features, but the atoms have {dictionary.shape[1]}. "
            "Signals and atoms must both be rows: transpose an array that holds them in columns."
        )
    coder = make_coder(
        X.shape[1],
        method=method,
        n_nonzero=n_nonzero,
        penalty=penalty,
        max_error=max_error,
        positive=positive,
        p=p,
        lambda_max=lambda_max,
        focuss_steps=focuss_steps,
    )
    return encode_rows(X, coder, prepare(dictionary, precision(X)), n_jobs)
