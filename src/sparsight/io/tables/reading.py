"""From a path to a table: what is common to all formats."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sparsight._core.compute.rows import is_streamed
from sparsight._core.persist.safe_write import PathLike
from sparsight.io import limits
from sparsight.io.tables.baskets import read_baskets
from sparsight.io.tables.binary import check_finite, make_binary
from sparsight.io.tables.cells import Cells
from sparsight.io.tables.choosing import choose
from sparsight.io.tables.columns import column_names, read_columns
from sparsight.io.tables.expected import Expected
from sparsight.io.tables.files import naming_errors
from sparsight.io.tables.grid import find_grid
from sparsight.io.tables.layout import find_layout
from sparsight.io.tables.meanings import Meanings
from sparsight.io.tables.options import PLAIN, TableOptions
from sparsight.io.tables.pairs import read_pairs
from sparsight.io.tables.sheets import array_as_cells
from sparsight.io.tables.sources import needs_words, open_source
from sparsight.io.tables.table import Table
from sparsight.io.wording import count, some_of


def read_table(path: PathLike, options: TableOptions = PLAIN, *, like: Any = None, **more_options: Any) -> Table:
    """Read yes/no data from any format in docs/inputs.md. What is ambiguous raises a ValueError naming the option.

    Options come as a `TableOptions` or as keywords: `read_table("zoo.csv", exclude=["legs"])`. With `like`, a fitted
    model, the file is read as the model's training table was, and gets the model's columns in the model's order.
    """
    expected = None if like is None else Expected.by(like)
    with naming_errors(path):
        return _read(Path(path), replace(options, **more_options), expected, real=False)


def read_signals(path: PathLike, options: TableOptions = PLAIN, *, like: Any = None, **more_options: Any) -> Table:
    """Read real-valued rows (NaN = missing) from the same formats as `read_table`, apart from baskets and pairs."""
    expected = None if like is None else Expected.by(like)
    with naming_errors(path):
        return _read(Path(path), replace(options, **more_options), expected, real=True)


def _read(path: Path, options: TableOptions, expected: Expected | None, real: bool) -> Table:
    file_format, source, options = open_source(path, options, expected, real)
    if isinstance(source, Cells):
        table = _interpret(source, options, expected, real)
    else:
        table = _from_numbers(source, options, expected, real)
    if expected is not None:
        table = expected.align(table)
    elif options.min_count:
        table = _without_rare(table, options.min_count)
    _check_not_empty(table)
    if options.threshold is not None and not real:
        table = table.noting(f"numbers above {options.threshold:g} are yes")
    if table.image_shape is not None:
        table = table.noting(image_shape=list(table.image_shape))
    given = {name: value for name, value in asdict(options).items() if value not in (None, ())}
    return table.noting(format=file_format, options=given | table.answers.get("options", {}))


def _interpret(cells: Cells, options: TableOptions, expected: Expected | None, real: bool) -> Table:
    if not cells.filled.any():
        raise ValueError("it is empty.")
    meanings = Meanings.of(cells, options)
    layout = "table" if real else find_layout(cells, meanings, options, expected)
    if layout == "table":
        grid = find_grid(cells, meanings, options, expected)
        return read_columns(grid, options, expected, real).noting(layout=layout)
    if options.transpose or options.one_hot or (options.label and layout == "baskets"):
        raise ValueError(f"it holds {layout}, to which --transpose, --one-hot and --label do not apply.")
    table = (read_baskets if layout == "baskets" else read_pairs)(cells, meanings, options, expected)
    separator = {} if cells.separator is None else {"separator": cells.separator}
    return _excluding(table, options).noting(layout=layout, **separator)


def _from_numbers(table: Table, options: TableOptions, expected: Expected | None, real: bool) -> Table:
    _check_not_empty(table)
    if needs_words(options, expected):
        if is_streamed(table.values):
            raise ValueError("streamed rows take no options but --threshold. Save them as the model needs them.")
        limits.check_cells(*table.shape)
        dense = table.values.toarray() if sparse.issparse(table.values) else table.values
        plainly = replace(options, layout="table", transpose=None, header=None)
        read = _interpret(array_as_cells(dense, table.column_names), plainly, expected, real)
        read = replace(read, labels=table.labels | read.labels)
        return read if read.row_names else replace(read, row_names=table.row_names, id_name=table.id_name)
    names = column_names(table.column_names, table.shape[1])
    if expected is not None and expected.features is not None:
        table = expected.align(table)  # first, as the model may have left out columns that are not yes/no
    else:
        table = _excluding(table, options)
    if table.column_names is not None:
        table = table.noting(columns=names, had_header=names != column_names(None, len(names)))
    if not real:
        return make_binary(table, options, expected is None, None if expected is None else expected.image_threshold)
    if not is_streamed(table.values):
        check_finite(table.values.data if sparse.issparse(table.values) else table.values)
    return table


def _excluding(table: Table, options: TableOptions) -> Table:
    if not options.exclude:
        return table
    names = column_names(table.column_names, table.shape[1])
    excluded = choose(names, options.exclude, "--exclude", by_number=not table.lists_items)
    table = table.keeping(np.setdiff1d(np.arange(len(names)), excluded))
    return table.noting(f"left out {some_of([names[at] for at in excluded])}")


def _without_rare(table: Table, min_count: int) -> Table:
    if is_streamed(table.values):
        raise ValueError("--min-count does not apply to streamed rows. Save them without the rare columns.")
    is_common = np.asarray((table.values == 1).sum(axis=0)).ravel() >= min_count
    if not is_common.any():
        raise ValueError(f"nothing is yes in {min_count:,} rows or more. Lower --min-count.")
    rare = count(int(np.sum(~is_common)), "rare item" if table.lists_items else "rare column")
    return table.keeping(np.flatnonzero(is_common)).noting(f"left out {rare}")


def _check_not_empty(table: Table) -> None:
    if 0 in table.shape:
        raise ValueError(f"it has {count(table.shape[0], 'row')} and {count(table.shape[1], 'column')} to use.")
