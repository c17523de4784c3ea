"""From a path to a table: open the file, find its layout, work out the plan and apply it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
from scipy import sparse

from sparsight._core.compute.rows import is_streamed
from sparsight._core.persist.safe_write import PathLike
from sparsight.io import limits
from sparsight.io.tables.baskets import read_baskets
from sparsight.io.tables.binary import check_finite, make_binary
from sparsight.io.tables.cells import RawCells, Rectangle
from sparsight.io.tables.columns import read_columns
from sparsight.io.tables.effects import check_options_apply, check_words_occur
from sparsight.io.tables.files import naming_errors
from sparsight.io.tables.layout import holds_baskets
from sparsight.io.tables.long_form import excluded, find_long_form
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import choose, column_names
from sparsight.io.tables.options import PLAIN, TableOptions
from sparsight.io.tables.pairs import read_pairs
from sparsight.io.tables.plan import LEVELS, ColumnPlan, Wanted
from sparsight.io.tables.rectangle import find_rectangle, is_pan_genome, transposed
from sparsight.io.tables.sources import ABOUT_WORDS, open_source
from sparsight.io.tables.table import Table
from sparsight.io.tables.typed import cells_of
from sparsight.io.wording import count, some_of


def read_table(
    path: PathLike, options: TableOptions = PLAIN, *, like: Any = None, levels: bool = False, **more_options: Any
) -> Table:
    """Read yes/no data from a table, baskets, long form, a survey export or an array.

    Parameters
    ----------
    path : str or Path
        A file, or a folder of shards, of images, of Parquet files or from 10x Genomics.
    options : TableOptions, optional
        What the file does not tell by itself.
    like : fitted estimator, optional
        Read the file as this model's training table was read, and give it the model's columns in the model's order.
    levels : bool, default=False
        Keep categories, ordered answers and counts as such, for `CauseModel`. Otherwise they need an option.
    **more_options
        Fields of `TableOptions`, as keywords.

    Returns
    -------
    Table

    Raises
    ------
    ValueError
        If the file can be read in two ways, or an option has no effect. The message names the options that settle it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from sparsight.io import read_table
    >>> _ = Path("visits.csv").write_text("patient,symptom,present\\nann,fever,yes\\nann,rash,no\\nbob,rash,yes\\n")
    >>> read_table("visits.csv").to_frame()  # doctest: +NORMALIZE_WHITESPACE
             fever  rash
    patient
    ann        1.0   0.0
    bob        0.0   1.0
    """
    return _read(path, replace(options, **more_options), like, "levels" if levels else "yes/no")


def read_signals(path: PathLike, options: TableOptions = PLAIN, *, like: Any = None, **more_options: Any) -> Table:
    """Read rows of real numbers from the same formats as `read_table`, apart from baskets and long form.

    Parameters
    ----------
    path, options, like, **more_options
        As for `read_table`.

    Returns
    -------
    Table
        Its values are NaN where a cell is missing.

    Examples
    --------
    >>> from pathlib import Path
    >>> from sparsight.io import read_signals
    >>> _ = Path("spectra.csv").write_text("sample;red;green\\ns1;0,25;1,5\\n")
    >>> read_signals("spectra.csv").values
    array([[0.25, 1.5 ]])
    """
    return _read(path, replace(options, **more_options), like, "numbers")


def _read(path: PathLike, given: TableOptions, like: Any, wanted: Wanted) -> Table:
    model = None if like is None else ModelInputs.of(like)
    with naming_errors(path):
        file_format, source, options = open_source(Path(path), given, model)
        if isinstance(source, Table):
            table = _from_numbers(source.noting(format=file_format, options=options), model, wanted)
        else:
            notes, separator, is_rtab = source.notes, source.separator, ".rtab" in Path(path).name.lower()
            laid_out = _laid_out(source, options, model, wanted)
            del source  # what it has worked out about its lines takes more memory than its cells
            table = laid_out if isinstance(laid_out, Table) else _from_rows(laid_out, options, model, wanted, is_rtab)
            table = table.noting(*notes, separator=separator)
        table = table.noting(format=file_format)
        is_models_own = given.threshold is not None and given.threshold == getattr(like, "threshold", None)
        check_options_apply(replace(given, threshold=None) if is_models_own else given, table, wanted, model)
        if model is not None:
            table = model.align(table)
        elif options.min_count:
            table = _without_rare(table, options.min_count)
        _check_not_empty(table)
    if given.one_hot == ("all",) and not table.plan.named("one-hot"):
        table = table.noting("no column needed one-hot coding")
    takes_numbers = table.plan.layout == "table" or table.plan.named("value")
    if options.threshold is not None and wanted != "numbers" and takes_numbers:
        table = table.noting(f"numbers above {options.threshold:g} are yes")
    return table


def _laid_out(cells: RawCells, options: TableOptions, model: ModelInputs | None, wanted: Wanted) -> Table | Rectangle:
    """The baskets, or else the rows of data."""
    if not cells.codes.any():
        raise ValueError("it is empty.")
    if model is None:
        check_words_occur(options, cells)
    cells = replace(cells, words=cells.words.meaning(options))
    if wanted != "numbers" and holds_baskets(cells, options, model):
        return _excluding(read_baskets(cells, options, model), options.exclude)
    return find_rectangle(cells, options, model)


def _from_rows(
    data: Rectangle, options: TableOptions, model: ModelInputs | None, wanted: Wanted, is_rtab: bool
) -> Table:
    has_genes_as_rows = (is_rtab or is_pan_genome(data)) and not (model and model.share_known(data.names))
    if options.transpose or (has_genes_as_rows and options.transpose is None):
        data, options = transposed(data, options, wanted)
    elif wanted != "numbers" and (form := find_long_form(data, options, model)):
        columns = [data.names[at] for at in excluded(data, options)]
        return _excluding(read_pairs(data, form, options, model, wanted), options.exclude, columns)
    return read_columns(data, options, model, wanted)


def _from_numbers(table: Table, model: ModelInputs | None, wanted: Wanted) -> Table:
    _check_not_empty(table)
    if _needs_cells(table, model, wanted):
        return _through_cells(table, model, wanted)
    options, names = table.plan.options, table.feature_names
    if model is not None and model.features is not None:
        table = model.align(table)  # first, as the model may have left out columns that are not yes/no
    else:
        table = _excluding(table, options.exclude)
    if table.column_names is not None and not table.lists_items and model is None:
        kept, plain = set(table.column_names), ColumnPlan("", "number" if wanted == "numbers" else "yes/no")
        columns = tuple(ColumnPlan(name, plain.role if name in kept else "left out") for name in names)
        table = table.noting(columns=columns, had_header=names != column_names(None, len(names)))
    if wanted != "numbers":
        return make_binary(table, options, model is None, None if model is None else model.plan.image_threshold)
    if not is_streamed(table.values):
        check_finite(table.values.data if sparse.issparse(table.values) else table.values)
    return table


def _needs_cells(table: Table, model: ModelInputs | None, wanted: Wanted) -> bool:
    """Whether the columns of a matrix need roles, as for one-hot coding or for counts."""
    options, values, is_h5ad = table.plan.options, table.values, table.plan.format == "h5ad"
    if options.given.keys() & (ABOUT_WORDS - {"label"} if is_h5ad else ABOUT_WORDS):  # its labels are beside the matrix
        return True
    if model is not None:
        return bool(model.plan.named("one-hot", *LEVELS))
    if wanted != "levels" or options.threshold is not None or table.image_shape or is_h5ad:
        return False
    return isinstance(values, np.ndarray) and bool(((values != 0) & (values != 1) & (values == values)).any())


def _through_cells(table: Table, model: ModelInputs | None, wanted: Wanted) -> Table:
    if is_streamed(table.values):
        raise ValueError("streamed rows take no options but --threshold. Save them as the model needs them.")
    limits.check_cells(*table.shape)
    dense, options = table.values.toarray() if sparse.issparse(table.values) else table.values, table.plan.options
    cells, plainly = cells_of(list(map(pa.array, dense.T)), table.column_names), replace(options, transpose=None)
    data = cast(Rectangle, _laid_out(cells, replace(plainly, layout="table"), model, wanted))
    read = _from_rows(data, plainly if options.item else replace(plainly, layout="table"), model, wanted, False)
    read = read.noting(*table.plan.notes, options=replace(read.plan.options, transpose=options.transpose))
    if options.item:  # the lines have become other rows
        return read
    read = replace(read, labels=table.labels | read.labels)
    return read if read.row_names else replace(read, row_names=table.row_names, id_name=table.id_name)


def _excluding(table: Table, given: Sequence[str], gone: Sequence[str] = ()) -> Table:
    """The table without the columns or items that --exclude names, apart from those that are `gone` already."""
    if not given:
        return table
    names = table.feature_names
    chosen = [at for at in choose([*names, *gone], given, "--exclude", not table.lists_items) if at < len(names)]
    table = table.keeping(np.setdiff1d(np.arange(len(names)), chosen))
    is_in_plan = not (table.lists_items or table.plan.columns)  # as the columns of an array are about to be
    return table if is_in_plan or not chosen else table.noting(f"left out {some_of([names[at] for at in chosen])}")


def _without_rare(table: Table, min_count: int) -> Table:
    if is_streamed(table.values):
        raise ValueError("--min-count does not apply to streamed rows. Save them without the rare columns.")
    is_common = np.asarray((table.values == 1).sum(axis=0)).ravel() >= min_count
    is_common |= np.isin(table.column_names or "", table.plan.named(*LEVELS))
    if not is_common.any():
        raise ValueError(f"nothing is yes in {min_count:,} rows or more. Lower --min-count.")
    rare = count(int(np.sum(~is_common)), "rare item" if table.lists_items else "rare column")
    return table.keeping(np.flatnonzero(is_common)).noting(f"left out {rare}")


def _check_not_empty(table: Table) -> None:
    if 0 in table.shape:
        raise ValueError(f"it has {count(table.shape[0], 'row')} and {count(table.shape[1], 'column')} to use.")
