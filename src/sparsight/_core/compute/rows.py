"""Row sources, and the order in which training reads them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

MAX_STRIPES = 32
_GOLDEN = (math.sqrt(5) - 1) / 2


class RowSource(Protocol):
    """What training loops read. Arrays, memory maps, CSR matrices and folders of shards all meet it."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any, /) -> Any:
        """Return the rows at a slice or at ascending indices, in memory."""


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__")


def is_on_disk(data: object) -> bool:
    """Whether `data` is only a list of files, such as shards, which a worker can open for itself."""
    return getattr(data, "streamed", False) is True


def is_streamed(data: object) -> bool:
    """Whether `data` may not fit in memory, so that it must be validated and converted chunk by chunk."""
    return isinstance(data, np.memmap) or is_dask(data) or is_on_disk(data)


@dataclass(frozen=True)
class Batch:
    """The rows of one training step, described in a few numbers so that it can travel to a worker.

    The rows are cut into equal stripes, and a step takes its share of each, evenly spread. So every batch is a
    stratified sample even of sorted rows, no permutation is held in memory, and a stripe can live on one worker.
    """

    n_rows: int
    n_stripes: int = 1
    step: int = 0
    n_steps: int = 1
    seed: int = 0

    def bounds(self, stripe: int) -> tuple[int, int]:
        """The first row of a stripe, and the first after it."""
        return self.n_rows * stripe // self.n_stripes, self.n_rows * (stripe + 1) // self.n_stripes

    def pieces(self, stripe: int, max_rows: int) -> Iterator[np.ndarray]:
        """This step's rows of a stripe, counted from the stripe's start, in ascending arrays of at most `max_rows`."""
        start, stop = self.bounds(stripe)
        length = stop - start
        first, last = length * self.step // self.n_steps, length * (self.step + 1) // self.n_steps
        stride, offset = (1, 0) if self.n_steps == 1 else _scatter(length, self.seed + stripe)
        for at in range(first, last, max_rows):
            rows = (np.arange(min(max_rows, last - at)) * stride + (at * stride + offset) % length) % length
            rows.sort()
            yield rows


def _scatter(length: int, seed: int) -> tuple[int, int]:
    """A stride and an offset that visit 0 ... length − 1 once each, with any run of visits evenly spread."""
    mixed = (seed + 1) * 0x9E3779B97F4A7C15 % 2**64 >> 16
    stride = max(1, int(length * _GOLDEN) + mixed % 16)
    while math.gcd(stride, length) != 1:
        stride += 1
    return stride, (mixed >> 4) % max(length, 1)


def one_pass(n_rows: int, batch_size: int | None, seed: int, stripe_rows: int) -> Iterator[Batch]:
    """Batches of about `batch_size` rows (None: all) that visit each row once, in an order set by `seed`.

    `stripe_rows` is the least number of rows that is worth a task of its own.
    """
    n_steps = 1 if batch_size is None else max(1, round(n_rows / batch_size))
    worthwhile = max(1, min(n_rows // n_steps // stripe_rows, MAX_STRIPES))
    n_stripes = 1 << (worthwhile.bit_length() - 1)  # a power of two divides evenly over the usual core counts
    return (Batch(n_rows, n_stripes, step, n_steps, seed * MAX_STRIPES) for step in range(n_steps))


def spread_rows(n_rows: int, count: int, seed: int) -> np.ndarray:
    """At most `count` ascending row numbers: one at random from each of `count` equal parts."""
    if count >= n_rows:
        return np.arange(n_rows)
    edges = np.arange(count + 1) * n_rows // count
    return np.random.default_rng(seed).integers(edges[:-1], edges[1:])
