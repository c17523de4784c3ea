"""Files that name the items that are present: a basket on each line, or an ID and one item on each line."""

import re

import numpy as np
from scipy import sparse

from sparsight.io import limits
from sparsight.io.cells import Cells
from sparsight.io.choosing import choose
from sparsight.io.columns import column_names
from sparsight.io.expected import Expected
from sparsight.io.folders import natural_order
from sparsight.io.grid import find_grid
from sparsight.io.header import row_on_line
from sparsight.io.meanings import BLANK, TEXT, UNKNOWN, Meanings, is_id_heading, item_key, name_key, tidy_name
from sparsight.io.options import TableOptions
from sparsight.io.table import Table, numbered
from sparsight.io.wording import count, some_of

_ITEM_HEADING = re.compile(
    r"(?i)(items?|item\(s\)|products?|articles?|sku|basket|v|column)[ _.]?([0-9]*|name|id|description)"
)


def read_baskets(cells: Cells, meanings: Meanings, options: TableOptions, expected: Expected | None) -> Table:
    """Each line is a basket. Only the first column can be an ID."""
    rows = np.flatnonzero(cells.filled)
    n_above, header = _above_baskets(cells, meanings, rows, options.header)
    rows = rows[n_above:]
    if not len(rows):
        raise ValueError("it has a header but no baskets. If that line is a basket, give --header 0.")
    is_kept = np.zeros(len(cells.lengths), bool)
    is_kept[rows] = True
    is_item = np.repeat(is_kept, cells.lengths) & (meanings.kinds[cells.codes] & (BLANK | UNKNOWN) == 0)
    firsts = cells.codes[cells.starts[rows]]
    names = column_names(header, len(header)) if header else [numbered(0)]
    if options.id is not None and choose(names, [options.id], "--id") != [0]:
        raise ValueError("only the first column of baskets can be the ID. Give --id 1.")
    has_id = options.id is not None or _starts_with_id(cells, meanings, rows, header, expected)
    starts_with_count = not has_id and len(rows) > 3 and (meanings.numbers[firsts] == cells.filled[rows] - 1).all()
    if has_id or starts_with_count:
        is_item[cells.starts[rows]] = False
    row_of_cell = np.repeat(np.cumsum(is_kept, dtype=np.int32) - 1, cells.lengths)
    values, items = _incidence(cells, row_of_cell[is_item], cells.codes[is_item], len(rows))
    table = Table(values, items, lists_items=True)
    if has_id:
        id_name = header[0] if header and header[0] else "id"
        table = Table(values, items, cells.texts(firsts), id_name, lists_items=True).noting(id=id_name)
    notes = [f"skipped {count(n_above, cells.place)} above the baskets"] if n_above else []
    return table.noting(*notes, *(["left out the item counts"] if starts_with_count else []))


def read_pairs(cells: Cells, meanings: Meanings, options: TableOptions, expected: Expected | None) -> Table:
    """Lines with the same ID are one basket, wherever in the file they are."""
    header_line = _pairs_header(cells, meanings, options, expected) if options.header is None else options.header
    grid = find_grid(cells, meanings, TableOptions(header=header_line))
    names = column_names(grid.header, grid.codes.shape[1])
    saved = (expected.id, expected.item) if expected is not None and expected.layout == "pairs" else (None, None)
    wanted = [
        given or (name if name in names else None)
        for given, name in zip((options.id, options.item), saved, strict=True)
    ]
    id_column, item_column = (
        None if name is None else choose(names, [name], flag)[0]
        for name, flag in zip(wanted, ("--id", "--item"), strict=True)
    )
    if len(names) == 2:
        if id_column is None:
            is_reversed = item_column == 0 or (
                _ITEM_HEADING.fullmatch(names[0]) and not _ITEM_HEADING.fullmatch(names[1])
            )
            id_column = 1 if (is_reversed and grid.header is not None) or item_column == 0 else 0
        item_column = 1 - id_column if item_column is None else item_column
    if id_column is None or item_column is None or id_column == item_column:
        raise ValueError(f"pairs need two columns, and it has {some_of(names, 8)}. Name them with --id and --item.")
    ids, items = grid.codes[:, id_column], grid.codes[:, item_column]
    if (lacks_id := grid.kinds(id_column) & (BLANK | UNKNOWN) > 0).any():
        raise ValueError(f"{cells.place} {grid.lines[lacks_id.argmax()]} has no ID. Fill it in, or delete the line.")
    _, first_rows, basket_of_row = np.unique(ids, return_index=True, return_inverse=True)
    order = np.argsort(first_rows)  # baskets stay in the order of the file
    is_item = meanings.kinds[items] & (BLANK | UNKNOWN) == 0
    values, item_names = _incidence(cells, np.argsort(order)[basket_of_row][is_item], items[is_item], len(order))
    first_rows = first_rows[order]
    labels = {names[at]: cells.texts(grid.codes[first_rows, at]) for at in choose(names, options.label, "--label")}
    id_name = "id" if grid.header is None else names[id_column]
    table = Table(values, item_names, cells.texts(ids[first_rows]), id_name, labels, lists_items=True)
    return table.noting(f"from {count(len(ids), 'pair')}", *grid.notes, id=names[id_column], item=names[item_column])


def _incidence(cells: Cells, rows: np.ndarray, codes: np.ndarray, n_rows: int) -> tuple[sparse.csr_array, list[str]]:
    """The 0/1 matrix of (row, item) pairs, and the items in natural order, each in its commonest spelling."""
    uses = np.bincount(codes)
    used = np.flatnonzero(uses)
    used = used[np.argsort(uses[used], kind="stable")]
    limits.check_shape(n_rows, len(used))
    keys = [item_key(word) for word in cells.texts(used)]
    spelling = dict(zip(keys, map(tidy_name, cells.texts(used)), strict=True))
    column_of_key = {key: at for at, key in enumerate(sorted(spelling, key=natural_order))}
    column_of_code = np.zeros(len(uses), np.int32)
    column_of_code[used] = [column_of_key[key] for key in keys]
    places = (rows.astype(np.int32, copy=False), column_of_code[codes])
    matrix = sparse.csr_array((np.ones(len(codes), np.float32), places), (n_rows, len(spelling)))
    matrix.data[:] = 1  # an item bought twice is present
    return matrix, [spelling[key] for key in column_of_key]


def _above_baskets(
    cells: Cells, meanings: Meanings, rows: np.ndarray, header_line: int | None
) -> tuple[int, list[str] | None]:
    """How many rows come before the first basket, and the header among them.

    Any line could be a basket, so a title must show itself: by a #, by an empty line below it, or by being words above
    numbers.
    """
    if header_line is not None:
        row = row_on_line(cells, header_line) if header_line else None
        return (0, None) if row is None else (int(np.searchsorted(rows, row)) + 1, cells.texts(cells.row(row)))
    if cells.has_header:
        return 1, cells.texts(cells.row(0))
    top = [cells.row(row) for row in rows[:10]]
    n_above = 0
    is_numbered = not any((meanings.kinds[cells.row(row)] & TEXT).any() for row in rows[len(rows) // 2 :][:50])
    gaps = np.flatnonzero(np.diff(rows) > 1)
    for at, codes in enumerate(top[:-1]):
        words = cells.texts(codes[codes > 0])
        if any(map(_ITEM_HEADING.fullmatch, words)) and _is_header_of_baskets(cells, rows[at], words):
            return at + 1, cells.texts(codes)
        is_comment = at == n_above and words[0].startswith(("# ", "%"))
        is_set_apart = (
            len(gaps) and at == gaps[0] < 4 and len(gaps) < len(rows) / 4 and _occur_once(cells, rows[: at + 1])
        )
        if is_comment or is_set_apart or (is_numbered and at == n_above and (meanings.kinds[codes] & TEXT).any()):
            n_above = at + 1
    if n_above == 0 and _stands_out(cells, meanings, rows):
        line, words = cells.lines[rows[0]], cells.texts(top[0][top[0] > 0])
        raise ValueError(
            f"{cells.place} {line} ({some_of(words)}) shares no item with any other, so it may be a title or a header. "
            f"Give --header {line} to skip it, or --header 0 if it is a basket."
        )
    return n_above, None


def _stands_out(cells: Cells, meanings: Meanings, rows: np.ndarray) -> bool:
    """Whether the first row is words found nowhere else, in a file where hardly any other row is."""
    if len(rows) < 8 or not (meanings.kinds[cells.row(rows[0])] & TEXT).any():
        return False
    is_repeated = np.bincount(cells.codes) > 1
    is_repeated[0] = False
    is_alone = np.array([not is_repeated[cells.row(row)].any() for row in rows[:1000]])
    return bool(is_alone[0] and is_alone[1:].mean() < 0.05)


def _is_header_of_baskets(cells: Cells, row: int, words: list[str]) -> bool:
    are_headings = all(_ITEM_HEADING.fullmatch(word) for word in words[1:])
    return are_headings and _occur_once(cells, np.array([row]))


def _occur_once(cells: Cells, rows: np.ndarray) -> bool:
    """Whether the words of these rows are found nowhere else, which items of a basket nearly always are."""
    codes = np.concatenate([cells.row(row) for row in rows])
    return np.count_nonzero(np.isin(cells.codes, codes[codes > 0])) == np.count_nonzero(codes)


def _starts_with_id(
    cells: Cells, meanings: Meanings, rows: np.ndarray, header: list[str] | None, expected: Expected | None
) -> bool:
    firsts = cells.codes[cells.starts[rows]]
    if len(np.unique(firsts)) < len(rows) or cells.filled[rows].max() < 2:
        return False
    if header is not None and len(header) > 1:
        return is_id_heading(header[0]) or not _ITEM_HEADING.fullmatch(header[0])
    if expected is not None and expected.layout == "baskets":
        is_known = [name_key(word) in expected.known_names for word in cells.texts(firsts)]
        if expected.id is not None:
            return not all(is_known) or bool((meanings.kinds[firsts] & TEXT == 0).all())
        if any(is_known):
            return False
    if len(rows) >= 20 and (np.diff(meanings.numbers[firsts]) == 1).all():
        return True
    uses = np.bincount(cells.codes)
    uses[0] = 0
    return bool((uses[firsts] == 1).all() and uses.max() > 1 and (len(rows) >= 20 or _are_numbered(cells, firsts)))


def _are_numbered(cells: Cells, codes: np.ndarray) -> bool:
    return all(re.search(r"[0-9]", word) for word in cells.texts(codes))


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
        _are_numbered(cells, sample[:, at]) and not _are_numbered(cells, codes[at : at + 1])
        for at in np.flatnonzero(codes[: sample.shape[1]])
    )
    is_heading = any(word in named or is_id_heading(word) or _ITEM_HEADING.fullmatch(word) for word in words)
    if not _occur_once(cells, np.array([row])):
        return int(cells.lines[row]) if is_unlike else 0
    if is_unlike or is_heading or len(words) > 2:
        return int(cells.lines[row])
    if _are_numbered(cells, codes[:1]):
        return 0
    raise ValueError(
        f"{cells.place} {cells.lines[row]} ({some_of(words)}) may be a header or a pair. "
        f"Give --header {cells.lines[row]} or --header 0."
    )
