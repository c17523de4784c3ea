"""The chunk runner on a Dask cluster: the same stripes and kernels, added up in the same order.

Rows stay on the workers. A step sends the parameters out, and gets each stripe's statistics back.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from itertools import pairwise
from typing import Any, Self

import numpy as np

from sparsight._core.compute.rows import Batch, RowSource, is_dask, is_on_disk, is_streamed
from sparsight._core.compute.runner import Result, Runner, Sums, add_up, serial_blas, sum_stripe
from sparsight._core.progress import task

try:
    import dask
    from distributed import Client, get_client
except ImportError as error:
    raise ImportError("Clusters and Dask arrays need the dask extra: pip install 'sparsight[dask]'") from error

CONNECT_SECONDS = 10
_LOCAL_ROWS = 8192  # training's own samples are no larger, and are not worth sending
_TASK_ROWS = 16_384
_ATTEMPTS = 3


class _Parcel:
    """Keeps Dask from looking through a value for tasks, and from rebuilding its tuples."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


def _stripe_task(source: RowSource, first_row: int, stripe: int, step: tuple[Any, ...]) -> Sums:
    work, batch, max_rows, args = step
    with serial_blas:
        return sum_stripe(work, source, first_row, batch, stripe, max_rows, *args)


def _blocks_task(source: RowSource, starts: range, job: tuple[Any, ...]) -> list[Any]:
    work, args = job
    with serial_blas:
        return [work(source[start : start + starts.step], *args) for start in starts]


def _job_task(item: Any, work: Callable[[Any], Result]) -> Result:
    with serial_blas:
        return work(item)


class ClusterRunner(Runner):
    """`client` is a Dask client or a scheduler's address."""

    def __init__(self, n_jobs: int | None, client: Any) -> None:
        super().__init__(n_jobs)
        self.client = client
        self._cleanup = ExitStack()
        self._placed: tuple[Any, int, list[tuple[Any, int]]] | None = None

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self.client = self._connect(cleanup)
            with task("Waiting for a worker"):
                self.client.wait_for_workers(1)
            self._cleanup = cleanup.pop_all()
        return super().__enter__()

    def __exit__(self, *details: object) -> None:
        self._placed = None
        with self._cleanup:
            super().__exit__(*details)

    def _connect(self, cleanup: ExitStack) -> Any:
        if isinstance(self.client, str):
            try:
                return cleanup.enter_context(Client(self.client, timeout=CONNECT_SECONDS, set_as_default=False))
            except (OSError, ValueError) as error:
                raise ConnectionError(
                    f"Cannot reach a Dask scheduler at {self.client}: {error}. "
                    "Start one with 'dask scheduler', and give the address that it prints."
                ) from error
        if not isinstance(self.client, Client):
            raise ValueError(f"client must be a Dask client or a scheduler's address, not {self.client!r}.")
        return self.client

    def _send(self, value: Any) -> Any:
        """As a task rather than scattered, so that the scheduler can make it again if a worker dies."""
        return self.client.submit(_Parcel.open, _Parcel(value), pure=False)

    def _cut(self, source: Any, edges: list[int]) -> list[Any]:
        """A Dask array's rows between the edges, as one delayed NumPy array each."""
        return list(source.rechunk((tuple(np.diff(edges).tolist()), -1)).to_delayed().ravel())

    def _stripes(self, source: RowSource, batch: Batch) -> list[tuple[Any, int]]:
        """For each stripe, the rows on a worker that hold it, and its first row there."""
        if self._placed is None or self._placed[0] is not source or self._placed[1] != batch.n_stripes:
            bounds = [batch.bounds(stripe) for stripe in range(batch.n_stripes)]
            if is_on_disk(source):
                files = self._send(source)
                stripes = [(files, start) for start, _ in bounds]
            elif is_dask(source):
                stripes = [(part, 0) for part in self.client.compute(self._cut(source, [0, *(b[1] for b in bounds)]))]
            else:
                stripes = [(self.client.scatter([source[start:stop]], hash=False)[0], 0) for start, stop in bounds]
            self._placed = source, batch.n_stripes, stripes
        return self._placed[2]

    def total(self, work: Callable[..., Sums], source: RowSource, batch: Batch, max_rows: int, *args: Any) -> Sums:
        if not is_streamed(source) and source.shape[0] <= _LOCAL_ROWS:
            return super().total(work, source, batch, max_rows, *args)
        step = self._send((work, batch, max_rows, args))
        for _ in range(_ATTEMPTS):
            rows, first_rows = zip(*self._stripes(source, batch), strict=True)
            futures = self.client.map(_stripe_task, rows, first_rows, range(len(rows)), step=step, pure=False)
            try:
                return add_up(map(_writable, self.client.gather(futures)))
            except CancelledError:  # scattered rows die with their worker; all others are made again by Dask
                self._placed = None
        raise ConnectionError("The cluster keeps losing its workers. Check their logs and memory limits.")

    def each(self, work: Callable[..., Result], source: RowSource, chunk_rows: int, *args: Any) -> Iterator[Result]:
        if not (is_dask(source) or is_on_disk(source)):  # rows that are here cost more to send than to work on
            yield from super().each(work, source, chunk_rows, *args)
            return
        n_rows, job = source.shape[0], self._send((work, args))
        edges = [*range(0, n_rows, max(_TASK_ROWS // chunk_rows, 1) * chunk_rows), n_rows]
        spans = [range(start, stop, chunk_rows) for start, stop in pairwise(edges)]
        if is_dask(source):
            parts = zip(self._cut(source, edges), spans, strict=True)
            tasks = [
                dask.delayed(_blocks_task)(part, range(0, span.stop - span.start, chunk_rows), job)
                for part, span in parts
            ]
            futures = self.client.compute(tasks)
        else:
            futures = self.client.map(_blocks_task, [self._send(source)] * len(spans), spans, job=job, pure=False)
        while futures:
            yield from futures.pop(0).result()

    def spread(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        futures = self.client.map(_job_task, list(items), work=self._send(work), pure=False)
        return (future.result() for future in futures)

    def take(self, source: RowSource, rows: np.ndarray) -> Any:
        return self.client.compute(source[rows]).result() if is_dask(source) else source[rows]


def _writable(sums: Sums) -> Sums:
    """Arrays that arrive may be read-only, or shared with a worker in this process."""
    return tuple(np.array(part) if isinstance(part, np.ndarray) else part for part in sums)


class _SpoolingRunner(Runner):
    """Runs a Dask array on this machine's cores. Batches are scattered, so it is first computed into a file."""

    def __init__(self, n_jobs: int | None, array: Any) -> None:
        super().__init__(n_jobs)
        with tempfile.TemporaryFile() as file, task("Computing the Dask array"):
            self.array, self.spooled = array, np.memmap(file, array.dtype, "w+", shape=array.shape)
            array.store(self.spooled, lock=False, scheduler="threads")

    def _local(self, source: RowSource) -> RowSource:
        return self.spooled if source is self.array else source

    def total(self, work: Callable[..., Sums], source: RowSource, batch: Batch, max_rows: int, *args: Any) -> Sums:
        return super().total(work, self._local(source), batch, max_rows, *args)

    def each(self, work: Callable[..., Result], source: RowSource, chunk_rows: int, *args: Any) -> Iterator[Result]:
        return super().each(work, self._local(source), chunk_rows, *args)

    def take(self, source: RowSource, rows: np.ndarray) -> Any:
        return self._local(source)[rows]


def dask_runner(data: Any, n_jobs: int | None, client: Any) -> Runner:
    """On `client`, or else on Dask's current client, or else here: no scheduler is ever started unasked."""
    if is_dask(data) and (not hasattr(data, "rechunk") or np.isnan(data.shape).any()):
        raise ValueError("Give a Dask array with known chunk sizes: see compute_chunk_sizes and to_dask_array.")
    if client is None:
        try:
            client = get_client()
        except ValueError:
            return _SpoolingRunner(n_jobs, data)
    return ClusterRunner(n_jobs, client)
