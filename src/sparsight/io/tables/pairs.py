"""Long tables with an ID and one item on each line."""

import numpy as np

from sparsight.io.tables.cells import Cells
from sparsight.io.tables.choosing import choose
from sparsight.io.tables.columns import column_names
from sparsight.io.tables.expected import Expected
from sparsight.io.tables.grid import find_grid
from sparsight.io.tables.items import are_numbered, incidence, occur_once
from sparsight.io.tables.meanings import (
    BLANK,
    TEXT,
    UNKNOWN,
    Meanings,
    is_id_heading,
    is_item_heading,
)
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.table import Table
from sparsight.io.wording import count, some_of


def read_pairs(cells: Cells, meanings: Meanings, options: TableOptions, expected: Expected | None) -> Table:
    """Lines with the same ID are one basket, wherever in the file they are."""
    header_line = _pairs_header(cells, meanings, options, expected) if options.header is None else options.header
    grid = find_grid(cells, meanings, TableOptions(header=header_line))
    names = column_names(grid.header, grid.codes.shape[1])
    id_column, item_column = _pair_columns(names, grid.header is not None, options, expected)
    ids, items = grid.codes[:, id_column], grid.codes[:, item_column]
    if (lacks_id := grid.kinds(id_column) & (BLANK | UNKNOWN) > 0).any():
        raise ValueError(f"{cells.place} {grid.lines[lacks_id.argmax()]} has no ID. Fill it in, or delete the line.")
    _, first_rows, basket_of_row = np.unique(ids, return_index=True, return_inverse=True)
    order = np.argsort(first_rows)  # baskets stay in the order of the file
    is_item = meanings.kinds[items] & (BLANK | UNKNOWN) == 0
    values, item_names = incidence(cells, np.argsort(order)[basket_of_row][is_item], items[is_item], len(order))
    first_rows = first_rows[order]
    labels = {names[at]: cells.texts(grid.codes[first_rows, at]) for at in choose(names, options.label, "--label")}
    id_name = "id" if grid.header is None else names[id_column]
    table = Table(values, item_names, cells.texts(ids[first_rows]), id_name, labels, lists_items=True)
    return table.noting(f"from {count(len(ids), 'pair')}", *grid.notes, id=names[id_column], item=names[item_column])


def _pair_columns(
    names: list[str], is_named: bool, options: TableOptions, expected: Expected | None
) -> tuple[int, int]:
    """The columns of the IDs and of the items: as given, as in training, or the only two."""
    id_name, item_name = options.id, options.item
    if expected is not None and expected.layout == "pairs" and {expected.id, expected.item} <= set(names):
        id_name, item_name = id_name or expected.id, item_name or expected.item
    ids = choose(names, [id_name] if id_name else [], "--id")
    items = choose(names, [item_name] if item_name else [], "--item")
    if len(names) == 2:
        is_reversed = is_named and is_item_heading(names[0]) and not is_item_heading(names[1])
        ids = ids or [1 - items[0] if items else int(is_reversed)]
        items = items or [1 - ids[0]]
    if len(ids) != 1 or len(items) != 1 or ids == items:
        raise ValueError(f"pairs need two columns, and it has {some_of(names, 8)}. Name them with --id and --item.")
    return ids[0], items[0]


def _pairs_header(cells: Cells, meanings: Meanings, options: TableOptions, expected: Expected | None) -> int:
    """The line of the header, or 0. Both columns may be text, so the first full line is judged by its words."""
    rows = np.flatnonzero(cells.filled)
    is_full = cells.filled[rows[:50]] >= np.median(cells.filled[rows[:1000]])
    row, below = rows[is_full.argmax()], rows[is_full.argmax() + 1 :][:50]
    codes = cells.row(row)
    words = cells.texts(codes[codes > 0])
    named = {options.id, options.item, *((expected.id, expected.item) if expected is not None else ())}
    if not len(below) or not (meanings.kinds[codes[codes > 0]] & TEXT).all():
        return 0
    sample = cells.matrix(below)
    is_unlike = any(
        are_numbered(cells, sample[:, at]) and not are_numbered(cells, codes[at : at + 1])
        for at in np.flatnonzero(codes[: sample.shape[1]])
    )
    is_heading = any(word in named or is_id_heading(word) or is_item_heading(word) for word in words)
    if not occur_once(cells, np.array([row])):
        return int(cells.lines[row]) if is_unlike else 0
    if is_unlike or is_heading or len(words) > 2:
        return int(cells.lines[row])
    if are_numbered(cells, codes[:1]):
        return 0
    raise ValueError(
        f"{cells.place} {cells.lines[row]} ({some_of(words)}) may be a header or a pair. "
        f"Give --header {cells.lines[row]} or --header 0."
    )
