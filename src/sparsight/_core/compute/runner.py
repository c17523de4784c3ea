"""The chunk runner: puts serial kernels on all cores.

Chunks never depend on the number of workers and their results are combined in order, so neither do the results.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, Self, TypeVar

import numpy as np
from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from sparsight._core.compute.rows import Batch, RowSource

Result = TypeVar("Result")
Sums = tuple[Any, ...]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _count_workers(n_jobs: int | None) -> int:
    return int(effective_n_jobs(-1 if n_jobs is None else n_jobs))


class _SerialBlas:
    """Holds BLAS to one thread. The setting is the whole process's, so the last caller to leave restores it."""

    def __init__(self) -> None:
        self.callers = 0
        self.new_lock()

    def new_lock(self) -> None:
        self.lock = threading.Lock()

    def __enter__(self) -> None:
        with self.lock:
            if self.callers == 0:
                self.limit = _blas().limit(limits=1)
            self.callers += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.callers -= 1
            if self.callers == 0:
                self.limit.restore_original_limits()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.new_lock)


def add_up(parts: Iterable[Sums]) -> Sums:
    """Add tuples of arrays and numbers in order, in the first one's arrays. Empty tuples count as nothing."""
    sums: list[Any] = []
    for part in parts:
        if not sums:
            sums = list(part)
            continue
        for index, value in enumerate(part):
            sums[index] += value
    return tuple(sums)


def sum_stripe(
    work: Callable[..., Sums], source: RowSource, first_row: int, batch: Batch, stripe: int, max_rows: int, *args: Any
) -> Sums:
    """Add `work` over one stripe's share of a batch. The stripe starts at `first_row` of `source`."""
    return add_up(work(source[rows + first_row], *args) for rows in batch.pieces(stripe, max_rows))


class Runner:
    """Runs work on threads that live as long as the `with` block, which keeps forks and concurrent callers safe.

    Work that reads rows is a module-level function `work(block, *args)`, so that a cluster can run it as well.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_workers = _count_workers(n_jobs)
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        serial_blas.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._pool is not None:
                self._pool.shutdown(cancel_futures=True)
                self._pool = None
        finally:
            serial_blas.__exit__()

    def map(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """Yield `work(item)` in order, working only a few items ahead so that memory stays flat."""
        if self.n_workers == 1 or (isinstance(items, range | list) and len(items) < 2):
            yield from map(work, items)
            return
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.n_workers)
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(work, item))
            if len(pending) > 2 * self.n_workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def spread(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """Like `map`, for whole jobs that can be pickled, and so can run on another machine."""
        return self.map(work, items)

    def each(self, work: Callable[..., Result], source: RowSource, chunk_rows: int, *args: Any) -> Iterator[Result]:
        """Yield `work(block, *args)` for consecutive blocks of `chunk_rows` rows."""
        starts = range(0, source.shape[0], chunk_rows)
        return self.map(lambda start: work(source[start : start + chunk_rows], *args), starts)

    def total(self, work: Callable[..., Sums], source: RowSource, batch: Batch, max_rows: int, *args: Any) -> Sums:
        """Add up `work(block, *args)`, a tuple of new arrays and numbers, over a batch in blocks of ≤ `max_rows`."""

        def one_stripe(stripe: int) -> Sums:
            return sum_stripe(work, source, batch.bounds(stripe)[0], batch, stripe, max_rows, *args)

        return add_up(self.map(one_stripe, range(batch.n_stripes)))

    def take(self, source: RowSource, rows: np.ndarray) -> Any:
        """A few rows in this process's memory, such as a sample to start from."""
        return source[rows]
