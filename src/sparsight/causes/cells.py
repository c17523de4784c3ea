"""Rows of yes/no data, kept as lists of the cells that are not 0."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from sparsight._core.compute.rows import RowSource

_CELLS_PER_CHUNK = 1 << 20


@dataclass(frozen=True)
class Cells:
    """Row n is `codes[starts[n]:stops[n]]`: d for a 1 in column d, and `n_columns` + d if that cell is missing.

    Selecting rows shares `codes`, so a batch costs nothing to make.
    """

    codes: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    weights: np.ndarray
    n_columns: int
    has_missing: bool  # anywhere in `codes`

    @classmethod
    def of(cls, codes: np.ndarray, lengths: np.ndarray, n_columns: int) -> Self:
        """Rows of weight 1 that follow each other in `codes`."""
        stops = np.cumsum(lengths, dtype=np.int64)
        has_missing = bool(codes.max(initial=0) >= n_columns)
        return cls(codes, stops - lengths, stops, np.ones(len(stops)), n_columns, has_missing)

    @classmethod
    def joined(cls, parts: list["Cells"]) -> "Cells":
        codes, lengths = (
            np.concatenate([part.listed()[1] for part in parts]),
            np.concatenate([part.lengths for part in parts]),
        )
        return replace(
            cls.of(codes, lengths, parts[0].n_columns), weights=np.concatenate([part.weights for part in parts])
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts), self.n_columns

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    def __getitem__(self, rows: Any) -> "Cells":
        starts, stops, weights = (np.ascontiguousarray(part[rows]) for part in (self.starts, self.stops, self.weights))
        return Cells(self.codes, starts, stops, weights, self.n_columns, self.has_missing)

    def reweighted(self, weights: np.ndarray) -> "Cells":
        """With these weights, and without the rows that get none."""
        return replace(self, weights=weights.astype(np.float64))[weights > 0]

    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the code of every cell, in order."""
        lengths = self.lengths
        rows = np.repeat(np.arange(len(lengths)), lengths)
        return rows, self.codes[np.arange(len(rows)) + (self.stops - np.cumsum(lengths))[rows]]

    def matrices(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The cells that are 1 and the cells that are missing, as 0/1 matrices."""
        _, codes = self.listed()
        ends = np.concatenate([[0], np.cumsum(self.lengths)])
        both = sparse.csr_array((np.ones(len(codes)), codes, ends), (self.shape[0], 2 * self.n_columns))
        return both[:, : self.n_columns], both[:, self.n_columns :]

    def distinct(self) -> "Cells":
        """Each different row once, with the total weight of its copies, in an order that depends on content alone."""
        totals: dict[bytes, float] = {}
        for start, stop, weight in zip(self.starts.tolist(), self.stops.tolist(), self.weights.tolist(), strict=True):
            if weight > 0:
                row = self.codes[start:stop].tobytes()
                totals[row] = totals.get(row, 0.0) + weight
        rows = sorted(totals)
        lengths = np.array([len(row) // self.codes.itemsize for row in rows], np.int64)
        merged = Cells.of(np.frombuffer(bytearray().join(rows), np.uint32), lengths, self.n_columns)
        return replace(merged, weights=np.array([totals[row] for row in rows]))


Pack = Callable[[Any], Cells]  # checks a block of a user's rows, and turns it into `Cells`


def as_cells(block: Cells) -> Cells:
    """The `Pack` for rows that are packed already."""
    return block


@dataclass(frozen=True)
class Packer:
    """Checks a block of rows, dense or sparse, and turns it into `Cells`."""

    threshold: float | None = None
    column_names: np.ndarray | None = None

    def __call__(self, block: Any) -> Cells:
        if isinstance(block, Cells):
            return block
        n_rows, n_columns = block.shape
        if sparse.issparse(block):
            return self._pack_sparse(sparse.csr_array(block))
        step = max(1, _CELLS_PER_CHUNK // n_columns)
        parts = [self._pack_dense(np.asarray(block[start : start + step])) for start in range(0, max(n_rows, 1), step)]
        codes, lengths = (np.concatenate(part) for part in zip(*parts, strict=True))
        return Cells.of(codes, lengths, n_columns)

    def _pack_dense(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n_rows, n_columns = block.shape
        if block.dtype.kind not in "biuf":
            raise ValueError(f"The rows hold values of type {block.dtype}. Convert them to the numbers 0 and 1.")
        is_listed = block != 0 if self.threshold is None else (block > self.threshold) | ~np.isfinite(block)
        places = np.flatnonzero(is_listed)
        lengths = np.diff(np.searchsorted(places, np.arange(n_rows + 1) * n_columns))
        columns = places - np.repeat(np.arange(n_rows) * n_columns, lengths)
        return self._encode(block.ravel()[places], columns, n_columns), lengths

    def _pack_sparse(self, block: sparse.csr_array) -> Cells:
        if self.threshold is not None and self.threshold < 0:
            raise ValueError("A negative threshold would turn every empty cell into 1. Pass dense rows instead.")
        try:
            block.check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"The sparse matrix is malformed ({error}). Build it again.") from error
        if not block.has_canonical_format:
            block = block.copy()
            block.sum_duplicates()
        values = block.data
        is_listed = values != 0 if self.threshold is None else (values > self.threshold) | ~np.isfinite(values)
        places = np.flatnonzero(is_listed)
        codes = self._encode(values[places], block.indices[places], block.shape[1])
        return Cells.of(codes, np.diff(np.searchsorted(places, block.indptr)), block.shape[1])

    def _encode(self, values: np.ndarray, columns: np.ndarray, n_columns: int) -> np.ndarray:
        is_missing = np.isnan(values)
        is_wrong = np.isinf(values) if self.threshold is not None else (values != 1) & ~is_missing
        if is_wrong.any():
            first = is_wrong.argmax()
            name = columns[first] if self.column_names is None else repr(self.column_names.item(columns[first]))
            remedy = (
                "Replace infinity by a number, or by NaN for a missing cell."
                if np.isinf(values[first])
                else "Cells must be 0, 1 or NaN: recode the column, or set a threshold above which a cell is 1."
            )
            raise ValueError(f"Column {name} holds the value {values[first]:g}. {remedy}")
        codes = columns.astype(np.uint32)
        codes[is_missing] += np.uint32(n_columns)
        return codes


@dataclass(frozen=True)
class Weighted:
    """A row source too large to pack at once, with a weight for each row."""

    source: RowSource
    weights: np.ndarray
    pack: Pack

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __getitem__(self, rows: Any) -> Cells:
        return replace(self.pack(self.source[rows]), weights=np.ascontiguousarray(self.weights[rows]))
